"""A humanoid's bus: its servos, with no cap on their speed, and the OpenCR board that powers them.

If the program dies, the servos' watchdogs stop them but leave their torque on. The board has no watchdog, so only its
Reset button, or the main switch, then makes the robot limp.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel import opencr
from asobi.hardware.devices.dynamixel.opencr import doubt_tilt, signs_shown
from asobi.hardware.devices.dynamixel.servos import Servos, write_each
from asobi.hardware.devices.dynamixel.tables import MODELS, Register, Reply, Table1, Table2
from asobi.hardware.devices.interface import Fault, JointGoal, JointState, TrunkState
from asobi.hardware.devices.link import patience
from asobi.rigs.parts import Servo, ServoBus

_TIMED_READS = 5
_TILT_SAMPLES, _TILT_INTERVAL = 4, 0.01  # and s
_SETTLING_TIME = 3.0  # s for a robot that has just been stood up, and for the board's filter; assumed
_DISCHARGE_TIME = 0.5  # s without power after which a servo is sure to restart; assumed
_BOOT_TIMEOUT = 2.0  # s; four times as long as ROBOTIS's Dynamixel2Arduino waits after this board powers its servos
_BOOT_POLL = 0.05  # s between pings
_FIRMWARE_1 = {model.name for model in MODELS.values() if model.table is Table1}


class Humanoid(Servos):
    """`tilt_signs` turn the board's roll and pitch into the body's. They follow from its mounting, but are unverified.

    Connecting powers the servos, which stay limp. A `stop` after a fault of the bus cuts that power, because a servo
    that cannot be heard may not hear either, and the next `enable` brings it back.
    """

    _watches_supply = True
    _in_step = False  # whether the last exchange is known to have run to its end

    def __init__(
        self,
        name: str,
        bus: ServoBus,
        servos: Mapping[str, Servo],
        period: float,
        clock: Clock,
        *,
        tilt_signs: tuple[int, int] = (-1, -1),
    ) -> None:
        _check_rig(name, bus, servos)
        self._signs = tilt_signs
        self._ids = {servo.id for servo in servos.values()}
        super().__init__(name, bus, servos, period, clock, max_speed=math.inf)
        self.description += f"; OpenCR (id {opencr.ID}) at {self.trunk.voltage:.1f} V; the watchdogs leave torque on"

    @property
    def trunk(self) -> TrunkState:
        """As of the last `read` in which the board could be believed.

        The voltage is the first servo's, because the board's would take up to a second to show a flat battery.
        """
        return replace(self._board.state, voltage=self._joints[0].voltage)

    def check_tilt(self) -> tuple[bool, bool]:
        """Wait for rest, and raise `Fault` if the board's roll and pitch disagree with its accelerometer.

        Returns whether that proved the sign of each, which takes a lean of over 5° that way. `enable` checks too.
        """
        deadline = self._clock.now() + _SETTLING_TIME
        while doubt := doubt_tilt([self._sample() for _ in range(_TILT_SAMPLES)]):
            if self._clock.now() > deadline:
                raise self._board.fault(doubt)
        return signs_shown(self.trunk)

    def read(self) -> Sequence[JointState]:
        self._in_step = False
        states = super().read()
        self._in_step = self.heard
        return states

    def write(self, goals: Sequence[JointGoal]) -> None:
        in_step = self._in_step
        self._in_step = False
        super().write(goals)
        self._in_step = in_step

    def stop(self) -> None:
        super().stop()
        if self._fault:
            with suppress(Fault):
                self._board.cut_power()

    def _connect(self) -> dict[int, Register]:
        self._board = opencr.Board(self._name, self._bus, self._clock, self._signs, patience(self._period))
        self._board.power_up()
        self._wait_for_boot()
        return {opencr.ID: opencr.REPORT}  # first, or it would wait in vain for servos that have lost their power

    def _disconnect(self) -> None:
        if not self.released:
            with suppress(Fault):
                self._board.cut_power()
                self._bus.drain(self._period)
        super()._disconnect()

    def _prepare(self, was_set_up: bool) -> bool:
        self._in_step = False
        if self._fault:
            self._bus.drain(_DISCHARGE_TIME)
        self._board.power_up()
        kept_power = was_set_up and self._ready_again()
        if not kept_power:
            self._wait_for_boot()
            super()._prepare(was_set_up)
            self._check_latency()
        self.check_tilt()
        return kept_power

    def _wait_for_boot(self) -> None:
        """Wait until every servo has answered. One that never does is named by the step that follows."""
        deadline = self._clock.now() + _BOOT_TIMEOUT
        silent = self._ids - self._bus.ping(sorted(self._ids))
        while silent and self._clock.now() < deadline:
            self._clock.sleep(_BOOT_POLL)
            silent -= self._bus.ping(sorted(silent))

    def _ready_again(self) -> bool:
        """Whether the set-up still stands, which spares a thousand packets between shots. If so, forget the goals."""
        reports = self._bus.read_group(self._reports)
        if len(reports) < len(self._reports):
            return False
        own = {joint: reports[joint.id] for joint in self._joints}
        for report in own.values():
            lit = report.unsigned(Table2.led)
            holding = report.unsigned(Table2.torque_enable)
            if not lit or holding or report.signed(Table2.watchdog) < 0:
                return False
        here = {joint: joint.reachable(report.signed(Table2.position)) for joint, report in own.items()}
        write_each(self._bus, Table2.goal_position, here)
        return True

    def _check_latency(self) -> None:
        """The adapter can slow the bus more than the baud does."""
        for _ in range(_TIMED_READS):
            asked = self._clock.now()
            self._bus.read_group(self._reports)
            if (taken := self._clock.now() - asked) <= self._period:
                return
        raise Fault(
            self._name,
            f"a read takes {taken * 1000:.0f} ms, but one is due every {self._period * 1000:g} ms; "
            "set the USB adapter's latency_timer to 1",
        )

    def _sample(self) -> TrunkState:
        self._clock.sleep(_TILT_INTERVAL)
        return self._board.read()

    def _stop_repeats(self) -> int:
        return 2 if self._in_step else super()._stop_repeats()  # twenty servos' repeats would fill half a tick

    def _take_all(self, reports: Mapping[int, Reply], asked: float, answered: float) -> None:
        first = self._joints[0]
        report = reports.get(first.id)
        # The board has no clock, so the servo that answers next has to show that the replies are not old ones.
        if report is None or not first.doubt_time(first.stamp_of(report, asked, answered)):
            self._board.take(reports.get(opencr.ID), asked, answered)
        super()._take_all(reports, asked, answered)

    def _tick_time(self) -> float:
        """In the longest tick every joint is switched on, with a new cap."""
        extra = (Table2.output_cap, Table2.torque_enable)
        return super()._tick_time() + sum(self._bus.write_time(register, len(self._joints)) for register in extra)


def _check_rig(name: str, bus: ServoBus, servos: Mapping[str, Servo]) -> None:
    if bus.protocol != 2:
        raise Fault(name, f"the OpenCR speaks only protocol 2, but the rig says {bus.protocol}")
    if not servos:
        raise Fault(name, "the rig names no servos")
    for role, servo in servos.items():
        if servo.id == opencr.ID:
            raise Fault(name, f"{role} has the id {servo.id}, which is the OpenCR's")
        if servo.model in _FIRMWARE_1:
            raise Fault(name, f"{role} is an {servo.model} with 1.0 firmware, which cannot speak the OpenCR's protocol")
