"""The driver of a humanoid's bus: its servos, with no cap on their speed, and the OpenCR board that powers them.

If the program dies, the servos' watchdogs stop them but leave their torque on. The board has no watchdog, so only its
Reset button, or the main switch, then makes the robot limp.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel.opencr import (
    OPENCR_ID,
    OPENCR_REPORT_SPAN,
    OpenCR,
    tilt_problem,
    verifiable_signs,
)
from asobi.hardware.devices.dynamixel.servos import Servos
from asobi.hardware.devices.dynamixel.tables import MODELS, ControlTable1, ControlTable2, Register, StatusPacket
from asobi.hardware.devices.interface import Fault, JointGoal, JointState, TrunkState
from asobi.hardware.devices.link import patience
from asobi.rigs.parts import Servo, ServoBus

_LATENCY_ATTEMPTS = 5  # reads, of which one must fit in the period
_TILT_SAMPLES = 4
_TILT_SAMPLE_PERIOD = 0.01  # s
_SETTLING_TIMEOUT = 3.0  # s for a robot that has just been stood up, and for the board's filter; assumed
_DISCHARGE_TIME = 0.5  # s without power after which a servo is sure to restart; assumed
_BOOT_TIMEOUT = 2.0  # s; four times as long as ROBOTIS's Dynamixel2Arduino waits after this board powers its servos
_BOOT_POLL_PERIOD = 0.05  # s between pings
_FIRMWARE_1_MODELS = {model.name for model in MODELS.values() if model.table is ControlTable1}


class Humanoid(Servos):
    """The servos and the IMU of an OP3.

    Connecting powers the servos, which stay limp. A `stop` after a fault of the bus cuts that power, because a servo
    that does not answer may not receive either. The next `enable` restores it.

    `tilt_signs` turn the board's roll and pitch into the body's. The default follows from the board's mounting, but is
    unverified.
    """

    _reads_voltage = True
    _exchange_finished = False  # whether the last exchange on the bus is known to have run to its end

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
        self._tilt_signs = tilt_signs
        self._ids = {servo.id for servo in servos.values()}
        super().__init__(name, bus, servos, period, clock, max_speed=math.inf)
        self.description += f"; OpenCR (id {OPENCR_ID}) at {self.trunk.voltage:.1f} V; the watchdogs leave torque on"

    @property
    def trunk(self) -> TrunkState:
        """The IMU's reading, from the last `read` in which the board's report was accepted.

        The voltage is the first servo's, because the board's would take up to a second to show a flat battery.
        """
        return replace(self._board.state, voltage=self._joints[0].voltage)

    def check_tilt(self) -> tuple[bool, bool]:
        """Wait until the robot rests, and raise `Fault` if the board's roll and pitch disagree with its accelerometer.

        Return whether that verified the sign of the roll, and of the pitch. Each needs a lean of over 5° that way.
        `enable` also runs this check.
        """
        deadline = self._clock.now() + _SETTLING_TIMEOUT
        while problem := tilt_problem([self._sample_imu() for _ in range(_TILT_SAMPLES)]):
            if self._clock.now() > deadline:
                raise self._board.fault(problem)
        return verifiable_signs(self.trunk)

    def read(self) -> Sequence[JointState]:
        self._exchange_finished = False  # stays false if an exception interrupts the exchange
        states = super().read()
        self._exchange_finished = self.all_replied
        return states

    def write(self, goals: Sequence[JointGoal]) -> None:
        was_finished = self._exchange_finished
        self._exchange_finished = False
        super().write(goals)
        self._exchange_finished = was_finished

    def stop(self) -> None:
        super().stop()
        if self._fault:
            with suppress(Fault):
                self._board.cut_power()

    def _connect_other_devices(self) -> dict[int, Register]:
        self._board = OpenCR(self._name, self._bus, self._clock, self._tilt_signs, patience(self._period))
        self._board.power_up()
        self._wait_for_boot()
        # The board answers first in a Bulk Read, or it would wait in vain for servos that have lost their power.
        return {OPENCR_ID: OPENCR_REPORT_SPAN}

    def _disconnect(self) -> None:
        if not self.confirmed_limp:
            with suppress(Fault):
                self._board.cut_power()
                self._bus.drain(self._period)
        super()._disconnect()

    def _configure(self, was_configured: bool) -> bool:
        self._exchange_finished = False
        if self._fault:
            self._bus.drain(_DISCHARGE_TIME)
        self._board.power_up()
        kept_power = was_configured and self._try_reuse_configuration()
        if not kept_power:
            self._wait_for_boot()
            super()._configure(was_configured)
            self._check_latency()
        self.check_tilt()
        return kept_power

    def _stop_repeats(self) -> int:
        # The full number of repeats for twenty servos would fill half a tick.
        return 2 if self._exchange_finished else super()._stop_repeats()

    def _handle_reports(self, reports: Mapping[int, StatusPacket], requested_at: float, received_at: float) -> None:
        first_joint = self._joints[0]
        report = reports.get(first_joint.id)
        # The board has no clock, so the servo that answers next has to show that the replies are not old ones.
        if report is None or not first_joint.timing_problem(first_joint.times_of(report, requested_at, received_at)):
            self._board.handle_report(reports.get(OPENCR_ID), requested_at, received_at)
        super()._handle_reports(reports, requested_at, received_at)

    def _wire_time_per_tick(self) -> float:
        """In the longest tick, every joint is switched on and gets a new cap."""
        extra_registers = (ControlTable2.output_cap, ControlTable2.torque_enable)
        extra_time = sum(self._bus.write_time(register, len(self._joints)) for register in extra_registers)
        return super()._wire_time_per_tick() + extra_time

    def _wait_for_boot(self) -> None:
        """Wait until every servo has answered. If one never does, the caller's next step raises a fault for it."""
        deadline = self._clock.now() + _BOOT_TIMEOUT
        silent = self._ids - self._bus.ping(sorted(self._ids))
        while silent and self._clock.now() < deadline:
            self._clock.sleep(_BOOT_POLL_PERIOD)
            silent -= self._bus.ping(sorted(silent))

    def _try_reuse_configuration(self) -> bool:
        """Return whether every servo is still configured. If so, reset each goal to the present position.

        This saves a thousand packets between shots.
        """
        reports = self._bus.read_group(self._report_spans)
        if len(reports) < len(self._report_spans):
            return False
        for joint in self._joints:
            report = reports[joint.id]
            led_on = report.unsigned(ControlTable2.led)
            torque_on = report.unsigned(ControlTable2.torque_enable)
            if not led_on or torque_on or report.signed(ControlTable2.bus_watchdog) < 0:
                return False
        goals = {
            joint: joint.nearest_valid_goal(reports[joint.id].signed(ControlTable2.present_position))
            for joint in self._joints
        }
        self._sync_write(ControlTable2.goal_position, goals)
        return True

    def _check_latency(self) -> None:
        """Raise `Fault` if a read does not fit in the period. The USB adapter can slow it more than the baud does."""
        for _ in range(_LATENCY_ATTEMPTS):
            requested_at = self._clock.now()
            self._bus.read_group(self._report_spans)
            duration = self._clock.now() - requested_at
            if duration <= self._period:
                return
        raise Fault(
            self._name,
            f"a read takes {duration * 1000:.0f} ms, but one is due every {self._period * 1000:g} ms; "
            "set the USB adapter's latency_timer to 1",
        )

    def _sample_imu(self) -> TrunkState:
        self._clock.sleep(_TILT_SAMPLE_PERIOD)
        return self._board.read()


def _check_rig(name: str, bus: ServoBus, servos: Mapping[str, Servo]) -> None:
    if bus.protocol != 2:
        raise Fault(name, f"the OpenCR speaks only protocol 2, but the rig says {bus.protocol}")
    if not servos:
        raise Fault(name, "the rig names no servos")
    for role, servo in servos.items():
        if servo.id == OPENCR_ID:
            raise Fault(name, f"{role} has the id {servo.id}, which is the OpenCR's")
        if servo.model in _FIRMWARE_1_MODELS:
            raise Fault(name, f"{role} is an {servo.model} with 1.0 firmware, which cannot speak the OpenCR's protocol")
