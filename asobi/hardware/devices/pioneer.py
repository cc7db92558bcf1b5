"""A Pioneer 3-DX on a serial line.

Commands to a Pioneer, paced for a line so slow that a speed and a turn rate take 19 ms.

A Pioneer's state from its status packets, which carry no time, and only the low bits of the position.
"""

from collections.abc import Iterator
from contextlib import suppress
from math import degrees, inf, isfinite, radians, remainder, tau

from asobi.hardware.clock import Clock
from asobi.hardware.devices.arcos import SYNC0, SYNC1, SYNC2, Command, Status, Unpacker, packet
from asobi.hardware.devices.interface import BaseState, Fault
from asobi.hardware.devices.link import Link, byte_time, patience
from asobi.hardware.devices.stall import StallDetector, is_frozen
from asobi.rigs.parts import WheeledBase

_RESEND_TIME = 0.2  # s; nothing is acknowledged, so this mends a lost command as well as feeding the watchdog
_SILENCE = 0.5  # s after which the watchdog may have tripped: it is a setting, 2 s by default, and ARIA counts on this
_BRAKING_BACKLOG = 20  # bytes that a lower speed may follow: a speed and a turn rate have 18


class Commands:
    def __init__(self, link: Link, clock: Clock, byte_time: float) -> None:
        self._link = link
        self._clock = clock
        self._byte_time = byte_time
        self._free = -inf  # when the line will have carried all that was written
        self._stopped = -inf  # when it will have carried the last STOP
        self._values = {Command.VEL: 0, Command.RVEL: 0}
        self._sent = dict.fromkeys(self._values, -inf)

    def send(self, command: int, argument: int | None = None) -> None:
        data = packet(command, argument)
        self._link.write(data)
        self._free = max(self._free, self._clock.now()) + len(data) * self._byte_time

    def wait(self) -> None:
        """Until all that was written has gone."""
        self._clock.sleep(self._free - self._clock.now())

    def stop(self) -> None:
        if self._clock.now() < self._stopped == self._free:
            return
        self.send(Command.STOP)
        self._stopped = self._free
        self._values = dict.fromkeys(self._values, 0)

    def set_speeds(self, speed: int, turn_rate: int) -> None:
        """In mm/s and degrees/s. What a busy line cannot take is dropped, since the next call will know better."""
        now = self._clock.now()
        backlog = self._free - now
        if backlog < -_SILENCE:
            self.stop()  # once the watchdog has tripped, any other packet would resume the old speeds
        for command, value in (Command.VEL, speed), (Command.RVEL, turn_rate):
            old = self._values[command]
            if value * old < old * old:  # braking
                goes = value == 0 or backlog <= _BRAKING_BACKLOG * self._byte_time
            else:
                goes = backlog <= 0 and (value != old or now - self._sent[command] >= _RESEND_TIME)
            if goes:
                self.send(command, value)
                self._values[command] = value
                self._sent[command] = now


PERIOD = 0.1  # s between status packets, the firmware's default
_POSITION_WRAP, _HEADING_WRAP = 2**15, 4096  # counts
_CATCH_UP = 0.025  # s a packet; it forgives a lost one after four more
_ROLLING = 30  # mm/s, at which a wheel must change the pose within a period


class Odometry:
    def __init__(self, unit: float, byte_time: float, first: Status, now: float) -> None:
        self._unit = unit
        self._byte_time = byte_time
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
        behind = self._arrival - self._counted
        self._counted = self._arrival
        return behind > _CATCH_UP

    def state(self, now: float) -> BaseState:
        if now - self._counted > patience(PERIOD):
            raise Fault("base", f"its status packets are {now - self._counted:.2f} s behind: lost, garbled or late")
        if now - self._alive > patience(PERIOD):
            raise Fault("base", "it is frozen: the odometry stands still while the wheels turn")
        return self._state

    def _follow(self, status: Status, arrival: float) -> None:
        old = self.status
        self.status = status
        self._counts += complex(*(remainder(status.pose[axis] - old.pose[axis], _POSITION_WRAP) for axis in (0, 1)))
        arrival = max(self._alive, arrival)
        before = self._latest
        self._latest = self._measured(arrival)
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


_POSITION_UNITS = {"p3dx-sh": 0.001, "p3dx": 0.000485}  # m, by subclass, from ARIA's parameter files
_BOTH_BUMPERS = 3
_SYNC_ATTEMPTS = 3
_REPLY_TIME = 0.3  # s
_ENABLE_TIME = 1.0  # s
_CLOSE_TIME = 0.1  # s between turning the motors off and closing, as in ARIA
_POLL = 0.001  # s between reads while waiting
_CREEP = (0.05, radians(10))  # m/s and rad/s; commands from these up must soon show in the odometry
_PROGRESS = (0.003, radians(0.5))  # m and rad by which they show: a few counts
_START_TIME = 0.5  # s in which they must


class Pioneer:
    def __init__(self, rig: WheeledBase, clock: Clock) -> None:
        self._clock = clock
        self._byte_time = byte_time(rig.baud)
        self._max_speed = round(1000 * rig.max_speed)
        self._max_turn_rate = round(rig.max_turn_rate)
        self._unpacker = Unpacker()
        self._enabled = False
        self._alarm = ""
        self._stall = StallDetector(_CREEP, _PROGRESS, _START_TIME)
        self._link = Link("base", rig.port, rig.baud)
        self._commands = Commands(self._link, clock, self._byte_time)
        try:
            unit = self._identify(self._synchronise(rig))
            self._configure(rig)
            self._odometry = Odometry(unit, self._byte_time, self._first_status(), clock.now())
            self._looked = clock.now()
            self._alarm = self._alarm_in(self._odometry.status)
            self.read()
        except BaseException:
            self.close()
            raise

    def read(self) -> BaseState:
        after = self._looked
        self._looked = self._clock.now()
        statuses = [status for status in map(Status.parse, self._unpacker.feed(self._link.read())) if status]
        now = self._clock.now()
        if statuses:
            self._odometry.update(statuses, after, now)
            self._alarm = next(filter(None, map(self._alarm_in, statuses)), "")
        if self._alarm:
            raise Fault("base", self._alarm)
        state = self._odometry.state(now)
        # A base that froze at rest reports wheels at rest, so only the commands show it up.
        if self._stall.is_stalled(state):
            raise Fault("base", "it is frozen or stuck: the odometry stands still while it is told to move")
        return state

    def enable(self) -> None:
        self.stop()
        self._enabled = False
        self._alarm = self._alarm_in(self._odometry.status)
        if self._odometry.forgive():  # only a prompt answer shows that packets were lost, and are not queued somewhere
            self._switch_motors(True, _ENABLE_TIME)
            self._switch_motors(False, _REPLY_TIME)
        self._switch_motors(True, _ENABLE_TIME)
        self._enabled = True

    def drive(self, speed: float, turn_rate: float) -> None:
        if not (isfinite(speed) and isfinite(turn_rate)):
            self.stop()
            raise Fault("base", f"it cannot drive at {speed} m/s and {turn_rate} rad/s")
        if self._enabled:
            forward = _capped(1000 * speed, self._max_speed)
            turn = _capped(degrees(turn_rate), self._max_turn_rate)
            self._commands.set_speeds(forward, turn)
            self._stall.command(forward / 1000, radians(turn), self._clock.now())

    def stop(self) -> None:
        self._stall.command(0.0, 0.0, self._clock.now())
        with suppress(Fault):
            self._commands.stop()

    def close(self) -> None:
        self._enabled = False
        try:
            with suppress(Fault):
                self._hang_up()
        finally:
            self._link.close()

    def _switch_motors(self, on: bool, timeout: float) -> None:
        self.read()
        self._commands.send(Command.ENABLE, int(on))
        self._commands.wait()
        sent = self._clock.now()
        try:
            while self.read().time < sent or self._odometry.status.motors_on != on:
                if self._clock.now() > sent + timeout:
                    raise Fault("base", "its motors do not come on" if on else "its status packets come late")
                self._clock.sleep(_POLL)
        except Fault:
            self._commands.send(Command.ENABLE, 0)
            raise

    def _hang_up(self) -> None:
        self._commands.stop()
        self._commands.send(Command.ENABLE, 0)
        self._clock.sleep(_CLOSE_TIME)
        self._commands.send(Command.CLOSE, 1)
        self._commands.wait()

    def _synchronise(self, rig: WheeledBase) -> bytes:
        # On a connection that was left open SYNC0 is a pulse, which would resume the speed that the watchdog stopped.
        self._commands.stop()
        for _ in range(_SYNC_ATTEMPTS):
            if self._sync(SYNC0) and self._sync(SYNC1) and (identity := self._sync(SYNC2)):
                return identity
            self._hang_up()
            self._clock.sleep(PERIOD)
            self._link.read()
        raise Fault("base", f"no Pioneer answers on {rig.port} at {rig.baud} baud")

    def _sync(self, step: int) -> bytes | None:
        self._commands.send(step)
        return next((payload for payload in self._arriving() if payload[0] == step), None)

    def _identify(self, identity: bytes) -> float:
        """The unit of its position."""
        name, family, subclass, *_ = (identity[1:] + b"\0\0").decode("ascii", "replace").split("\0")
        if subclass.lower() not in _POSITION_UNITS:
            raise Fault("base", f"its subclass is {subclass!r}, and only {' and '.join(_POSITION_UNITS)} are known")
        self.description = f"{family} {subclass}, named {name}"
        return _POSITION_UNITS[subclass.lower()]

    def _configure(self, rig: WheeledBase) -> None:
        acceleration = round(1000 * rig.acceleration)
        turn_acceleration = round(rig.turn_acceleration)
        for command, argument in (
            (Command.OPEN, 1),
            (Command.ENABLE, 0),
            (Command.SONAR, 0),
            (Command.BUMPSTALL, _BOTH_BUMPERS),
            (Command.SETV, self._max_speed),
            (Command.SETRV, self._max_turn_rate),
            (Command.SETA, acceleration),
            (Command.SETA, -acceleration),
            (Command.SETRA, turn_acceleration),
            (Command.SETRA, -turn_acceleration),
        ):
            self._commands.send(command, argument)
        self._commands.wait()

    def _first_status(self) -> Status:
        self._link.read()  # there is no telling when these came
        for status in filter(None, map(Status.parse, self._arriving())):
            return status
        raise Fault("base", "it connects, but sends no status packets")

    def _arriving(self) -> Iterator[bytes]:
        deadline = self._clock.now() + _REPLY_TIME
        while self._clock.now() < deadline:
            self._clock.sleep(_POLL)
            yield from self._unpacker.feed(self._link.read())

    def _alarm_in(self, status: Status) -> str:
        alarms = (
            (status.stop_switch, "its emergency-stop switch is pressed"),
            (status.bumped, "a bumper is pressed"),
            (status.stalled, "a wheel has stalled"),
            (self._enabled and not status.motors_on, "its motors have gone off"),
        )
        return next((message for raised, message in alarms if raised), "")


def _capped(value: float, cap: int) -> int:
    return round(min(max(value, -cap), cap))
