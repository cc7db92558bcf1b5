"""The driver of the servos on one bus. Each tick has one Bulk Read, and usually one Sync Write."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel.bus import NO_REPLY_MESSAGE, Bus
from asobi.hardware.devices.dynamixel.joint import ServoJoint
from asobi.hardware.devices.dynamixel.setup import configure_servo, find_servos, read_or_fault
from asobi.hardware.devices.dynamixel.tables import ControlTable, ControlTable1, Register, StatusPacket
from asobi.hardware.devices.interface import Fault, JointGoal, JointState
from asobi.hardware.devices.link import patience
from asobi.rigs.parts import Servo, ServoBus

_CLOSE_ATTEMPTS = 3


class Servos:
    """A `JointsDevice` for Dynamixel servos. A fault persists until the next `enable`.

    Args:
        name: The name of the device in a `Fault`.
        bus: The rig's settings of the bus.
        servos: The servos by their roles, such as "left arm". States and goals are in this order.
        period: The seconds between reads.
        clock: The clock through which the driver waits.
        max_speed: The servos' speed limit, in rad/s.
        multi_turn: Whether the joints may go through more than one turn.
    """

    confirmed_limp = False
    """Whether every servo confirmed to `close` that its torque is off."""
    all_replied = False
    """Whether the last read had a reply from every servo."""
    kept_power = False
    """Whether `enable` found that no servo had restarted, and so lost count of its turns, since the last `enable`."""
    _reads_voltage = False  # whether the first servo also reports the supply's voltage, which the whole bus shares

    def __init__(
        self,
        name: str,
        bus: ServoBus,
        servos: Mapping[str, Servo],
        period: float,
        clock: Clock,
        *,
        max_speed: float = 3.0,
        multi_turn: bool = False,
    ) -> None:
        if len({servo.id for servo in servos.values()}) < len(servos):
            ids = ", ".join(f"{role} is {servo.id}" for role, servo in servos.items())
            raise Fault(name, f"ids must differ: {ids}")
        self._name = name
        self._period = period
        self._clock = clock
        self._max_speed = max_speed
        self._enabled = False
        self._closed = False
        self._configured = False
        self._fault: Fault | None = None
        self._bus = Bus(name, bus, clock)
        try:
            self._report_spans = self._connect_other_devices()
            self._joints = find_servos(name, self._bus, bus, servos, multi_turn)
            if self._reads_voltage:
                self._joints[0].include_voltage_in_reports()
            self._report_spans |= {joint.id: joint.report_span for joint in self._joints}
            self._joints_by_table: dict[ControlTable, list[ServoJoint]] = {}
            for joint in self._joints:
                self._joints_by_table.setdefault(joint.model.table, []).append(joint)
            self._check_period(bus.baud)
            self._read_initial_states()
        except BaseException:
            self._bus.close()
            raise
        self.description = f"{'; '.join(map(_describe, self._joints))}; protocol {bus.protocol} at {bus.baud} baud"

    def enable(self) -> None:
        self.stop()
        was_configured = self._configured
        self._configured = False
        kept_power = self._configure(was_configured)
        self._read_initial_states()
        self.kept_power = kept_power
        self._enabled = True
        self._configured = True
        self._fault = None

    def read(self) -> Sequence[JointState]:
        if self._fault:
            raise self._fault
        try:
            requested_at = self._clock.now()
            reports = self._bus.read_group(self._report_spans)
            self.all_replied = len(reports) == len(self._report_spans)
            self._handle_reports(reports, requested_at, self._clock.now())
        except Fault as fault:
            self._fault = fault
            raise
        return [joint.state for joint in self._joints]

    def write(self, goals: Sequence[JointGoal]) -> None:
        if self._fault:
            raise self._fault
        goals_by_joint = dict(zip(self._joints, goals, strict=True))
        for joint, goal in goals_by_joint.items():
            if math.isnan(goal.angle) or math.isnan(goal.max_torque):
                raise joint.fault("was given a goal that is not a number")
        if self._enabled:
            for table, joints in self._joints_by_table.items():
                self._write_goals(table, {joint: goals_by_joint[joint] for joint in joints})

    def stop(self) -> None:
        self._enabled = False
        with suppress(Fault):
            for _ in range(self._stop_repeats()):
                for table, joints in self._joints_by_table.items():
                    self._sync_write(table.torque_enable, dict.fromkeys(joints, 0))
            self._sync_write(ControlTable1.output_cap, dict.fromkeys(self._joints_by_table.get(ControlTable1, []), 0))

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            for _ in range(_CLOSE_ATTEMPTS):
                self.stop()
                with suppress(Fault):
                    self.confirmed_limp = self._all_limp()
                if self.confirmed_limp:
                    break
        finally:
            self._disconnect()

    # Subclasses extend these six methods.

    def _connect_other_devices(self) -> dict[int, Register]:
        """Connect to whatever else is on the bus. Return, by id, what each Bulk Read asks of it before the servos."""
        return {}

    def _disconnect(self) -> None:
        self._bus.close()

    def _configure(self, was_configured: bool) -> bool:
        """Configure the servos. Return whether all of them had kept their last configuration."""
        watchdog_timeout = patience(self._period) + self._period
        were_lit = [configure_servo(self._bus, joint, self._max_speed, watchdog_timeout) for joint in self._joints]
        return was_configured and all(were_lit)

    def _stop_repeats(self) -> int:
        """How many times `stop` sends its packet.

        An interrupted exchange can swallow the packets that follow it, but for no longer than it would have lasted.
        """
        stop_time = self._bus.write_time(ControlTable1.torque_enable, len(self._joints))
        return 2 + int(self._wire_time_per_tick() / stop_time)

    def _handle_reports(self, reports: Mapping[int, StatusPacket], requested_at: float, received_at: float) -> None:
        """Update each joint. Raise `Fault` for one that has given only bad reports for too long."""
        for joint in self._joints:
            problem = self._try_accept(joint, reports.get(joint.id), requested_at, received_at)
            if problem:
                joint.bad_reports += 1
                if joint.bad_reports > 1 and received_at - joint.times.requested_at > patience(self._period):
                    raise joint.fault(problem)

    def _wire_time_per_tick(self) -> float:
        """The seconds that a tick's read and writes take on the wire."""
        writes = (self._bus.write_time(table.goal_span, len(joints)) for table, joints in self._joints_by_table.items())
        return self._bus.read_time(self._report_spans.values()) + sum(writes)

    # Reading.

    def _try_accept(
        self, joint: ServoJoint, report: StatusPacket | None, requested_at: float, received_at: float
    ) -> str | None:
        """Accept a report, or return what is wrong with it. An alarm or a restart raises `Fault` at once."""
        if report is None:
            return NO_REPLY_MESSAGE
        joint.check_alarms(report)
        if report.error:
            return f"answers with the error byte {report.error:#04x}"
        if self._enabled or (self._configured and joint.multi_turn):  # even a limp servo can lose its count of turns
            joint.check_still_configured(report)
        times = joint.times_of(report, requested_at, received_at)
        if problem := joint.timing_problem(times):
            return problem
        as_written = joint.update_torque_settings(report)
        if not as_written and self._enabled:
            return "does not follow its commands"
        joint.accept(report, times)
        return None

    def _read_initial_states(self) -> None:
        for joint in self._joints:
            requested_at = self._clock.now()
            report = read_or_fault(self._bus, joint, joint.report_span)
            joint.check_alarms(report)
            joint.update_torque_settings(report)
            joint.accept(report, joint.times_of(report, requested_at, self._clock.now()))

    def _all_limp(self) -> bool:
        registers = {joint.id: joint.model.table.torque_enable for joint in self._joints}
        replies = self._bus.read_group(registers)
        return all(id in replies and not replies[id].unsigned(register) for id, register in registers.items())

    def _check_period(self, baud: int) -> None:
        needed = self._wire_time_per_tick()
        if needed > self._period:
            raise Fault(
                self._name,
                f"at {baud} baud a read and a write take {needed * 1000:.1f} ms, but they are due every "
                f"{self._period * 1000:g} ms; set the servos and the rig to a higher baud",
            )

    # Writing.

    def _write_goals(self, table: ControlTable, goals: Mapping[ServoJoint, JointGoal]) -> None:
        """Send the goals of the joints that have this control table.

        That usually takes one packet, even when all are limp. A change of a cap or of Torque Enable takes one more.
        """
        caps = {joint: joint.output_cap_for(goal.max_torque) for joint, goal in goals.items()}
        # In 1.0 firmware the cap is sent with the goal, and a goal turns the torque on. So a joint that is going limp
        # gets one last goal, with a cap of 0, and is switched off after it.
        going_limp = {joint for joint, cap in caps.items() if table is ControlTable1 and joint.output_cap and not cap}
        driven = {joint: cap for joint, cap in caps.items() if cap or joint in going_limp}
        goal_data = {joint.id: joint.encode_goal(goals[joint].angle, cap) for joint, cap in driven.items()}
        torque_enables = {
            joint: bool(cap)
            for joint, cap in caps.items()
            if joint.torque_on != bool(cap) or joint in going_limp or not driven
        }

        if table is not ControlTable1:
            changed_caps = {joint: cap for joint, cap in driven.items() if cap != joint.output_cap}
            self._sync_write(table.output_cap, changed_caps)
        self._bus.write_group(table.goal_span, goal_data)
        self._sync_write(table.torque_enable, torque_enables)
        for joint, cap in caps.items():
            joint.torque_on = bool(cap)
            joint.output_cap = driven.get(joint, joint.output_cap)

    def _sync_write(self, register: Register, values: Mapping[ServoJoint, int]) -> None:
        self._bus.write_group(register, {joint.id: register.encode(value) for joint, value in values.items()})


def _describe(joint: ServoJoint) -> str:
    text = f"{joint.label}: {joint.model.name}, firmware {joint.firmware}"
    if not joint.has_watchdog:
        text += ", no watchdog"
    if not joint.has_tick:
        text += ", too old to tell when frozen"
    return text
