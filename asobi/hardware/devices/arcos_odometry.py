"""A Pioneer's state from its status packets, which carry no time, and only the low bits of the position."""

from math import remainder, tau

from asobi.hardware.devices.arcos import Status
from asobi.hardware.devices.interface import BaseState, Fault
from asobi.hardware.devices.link import patience
from asobi.hardware.devices.stall import is_frozen

PERIOD = 0.1  # s between status packets, the firmware's default
_POSITION_WRAP, _HEADING_WRAP = 2**15, 4096  # counts
_CATCH_UP = 0.025  # s a packet; it forgives a lost one after four more
_ROLLING = 30  # mm/s, at which a wheel must change the pose within a period


class Odometry:
    def __init__(self, unit: float, byte_time: float, first: Status, now: float) -> None:
        self._unit, self._byte_time = unit, byte_time
        self.status = first
        self._counts = complex(*(remainder(count, _POSITION_WRAP) for count in first.pose[:2]))
        self._arrival = now  # of the newest packet
        self._counted = now  # the same, if every packet that is missing is only late
        self._alive = now  # the arrival of the newest that did not look frozen
        self._state = self._latest = self._measured(now)  # the last that did not look frozen, and the last of all

    def update(self, statuses: list[Status], after: float, by: float) -> None:
        """Take packets that came between `after` and `by`. Their steady beat says where in that time the last did."""
        beats = max(len(statuses), round(((after + by) / 2 - self._arrival) / PERIOD))
        self._arrival = min(max(self._arrival + beats * PERIOD, after), by)
        # Packets that flow again after a long gap may all be that late, so only those that were missed make up for it.
        counted = self._counted + len(statuses) * PERIOD
        self._counted = min(counted + _CATCH_UP * (by - counted <= patience(PERIOD)), self._arrival)
        for behind, status in enumerate(statuses, 1 - len(statuses)):
            self._follow(status, self._arrival + behind * PERIOD)

    def forgive(self) -> bool:
        """Take the packets that are missing to be lost, and not late. Returns whether that changes anything."""
        behind, self._counted = self._arrival - self._counted, self._arrival
        return behind > _CATCH_UP

    def state(self, now: float) -> BaseState:
        if now - self._counted > patience(PERIOD):
            raise Fault("base", f"its status packets are {now - self._counted:.2f} s behind: lost, garbled or late")
        if now - self._alive > patience(PERIOD):
            raise Fault("base", "it is frozen: the odometry stands still while the wheels turn")
        return self._state

    def _follow(self, status: Status, arrival: float) -> None:
        old, self.status = self.status, status
        self._counts += complex(*(remainder(status.pose[axis] - old.pose[axis], _POSITION_WRAP) for axis in (0, 1)))
        arrival = max(self._alive, arrival)
        before, self._latest = self._latest, self._measured(arrival)
        rolling = any(map(_kept_rolling, old.wheel_speeds, status.wheel_speeds))
        if not (rolling and is_frozen(before, self._latest, PERIOD)):
            self._alive = arrival
            self._state = self._latest

    def _measured(self, arrival: float) -> BaseState:
        return BaseState(
            time=arrival - self.status.size * self._byte_time,
            position=self._counts * self._unit,
            heading=remainder(self.status.pose[2], _HEADING_WRAP) * tau / _HEADING_WRAP,
            speed=sum(self.status.wheel_speeds) / 2 / 1000,
            turn_rate=self.status.turn_rate,
            voltage=self.status.voltage,
        )


def _kept_rolling(before: int, after: int) -> bool:
    return min(before, after) >= _ROLLING or max(before, after) <= -_ROLLING
