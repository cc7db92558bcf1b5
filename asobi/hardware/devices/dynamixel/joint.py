"""The driver's view of one servo: it converts units, and checks whether the servo's reports can be trusted.

A report is the status packet that the servo returns on every tick.
"""

import math
from typing import NamedTuple

from asobi.hardware.devices.dynamixel.tables import (
    CENTRE_POSITION,
    STEP_ANGLE,
    STEPS_PER_TURN,
    VOLTAGE_UNIT,
    ControlTable1,
    ControlTable2,
    Model,
    StatusPacket,
)
from asobi.hardware.devices.interface import Fault, JointState
from asobi.rigs.parts import Servo

# The bits of Hardware Error Status.
_ALARMS = {0x01: "voltage", 0x04: "overheating", 0x08: "encoder", 0x10: "electrical", 0x20: "overload"}
_PROTOCOL_1_ALARM_MASK = 0x25  # the error byte of protocol 1.0 has three of those bits, in the same places

# The Realtime Tick is the servo's own clock. Between two reports it must advance as the host's clock does.
_TICK_WRAP = 32.768  # s
_TICK_TOLERANCE = 0.008  # s by which the two clocks may differ; assumed
_TICK_DRIFT = 0.05  # the fraction of the interval by which they may differ in addition
_TICK_MAX_LEAD = 0.2  # s by which the servo may be ahead, which shows only that the earlier report was the late one


class ReportTimes(NamedTuple):
    """The times of a report, in seconds."""

    requested_at: float  # on the host's clock
    received_at: float  # on the host's clock
    tick: float  # on the servo's clock


class ServoJoint:
    """One servo. `device` and `label` name it in a `Fault`. This class does not use the bus."""

    state: JointState
    """The state in the last accepted report."""
    times: ReportTimes
    """The times of that report."""
    voltage: float
    """The supply in volts. It is set only if `report_span` includes that register."""

    def __init__(
        self, device: str, label: str, servo: Servo, model: Model, eeprom: StatusPacket, multi_turn: bool
    ) -> None:
        self.multi_turn = multi_turn
        self.id = servo.id
        self.label = label
        self.model = model
        self.eeprom = eeprom
        self._device = device
        self._sign = servo.sign
        self._offset = math.radians(servo.offset)
        self.report_span = model.table.report_span
        """The registers that each read asks for."""
        self.firmware = eeprom.unsigned(model.table.firmware_version)
        self.has_watchdog = model.table is ControlTable2 and self.firmware >= ControlTable2.FIRST_FIRMWARE_WITH_WATCHDOG
        self.has_tick = self.firmware >= model.table.FIRST_FIRMWARE_WITH_TICK
        self.speed_cap = 0
        self.bad_reports = 0  # in a row
        # These two hold what the servo last reported, or what was written to it since.
        self.torque_on = False
        self.output_cap = 0
        self._position = CENTRE_POSITION

    def fault(self, problem: str) -> Fault:
        """Return a `Fault` whose message starts with this servo's label."""
        return Fault(self._device, f"{self.label} {problem}")

    def include_voltage_in_reports(self) -> None:
        register = self.model.table.present_voltage
        if not self.report_span.contains(register):
            self.report_span = self.report_span.through(register)

    def nearest_valid_goal(self, position: float) -> int:
        """Return the nearest Goal Position, in steps, that the servo would not refuse."""
        table = self.model.table
        if self.multi_turn:
            if abs(position) > table.MULTI_TURN_LIMIT:  # a clipped goal would look like a hard stop
                raise self.fault("has run out of turns to count; cycle its power")
            return round(position)
        low = self.eeprom.unsigned(table.min_position)
        high = self.eeprom.unsigned(table.max_position)
        return round(min(max(position, low), high))

    def output_cap_for(self, torque: float) -> int:
        """Return the value of the register `output_cap` that limits the stall torque to `torque`, in N m."""
        table = self.model.table
        cap = max(torque, 0.0) / self.model.stall_torque * table.FULL_OUTPUT
        return int(min(cap, self.eeprom.unsigned(table.output_limit)))

    def encode_goal(self, angle: float, output_cap: int) -> bytes:
        """Return the bytes for the table's `goal_span`. `angle` is in radians."""
        if output_cap and not self.torque_on and not self.multi_turn and not 0 <= self._position < STEPS_PER_TURN:
            # Turning the torque on would wrap the position into one turn, and the joint would swing the long way round.
            raise self.fault("has been turned past the end of its range; turn it back")
        position = self.nearest_valid_goal(CENTRE_POSITION + (self._sign * angle + self._offset) / STEP_ANGLE)
        data = self.model.table.goal_position.encode(position)
        if self.model.table is ControlTable1:
            data += ControlTable1.speed_cap.encode(self.speed_cap) + ControlTable1.output_cap.encode(output_cap)
        return data

    def check_alarms(self, report: StatusPacket) -> None:
        """Raise `Fault` if the report shows a hardware error."""
        if self.model.table is ControlTable2:
            bits = report.unsigned(ControlTable2.hardware_error_status)
        else:
            bits = report.error & _PROTOCOL_1_ALARM_MASK
        if bits:
            causes = ", ".join(cause for bit, cause in _ALARMS.items() if bits & bit) or f"{bits:#04x}"
            raise self.fault(f"has an alarm ({causes}); remove the cause and cycle its power")

    def check_still_configured(self, report: StatusPacket) -> None:
        """Raise `Fault` if the servo has restarted, or its watchdog has tripped."""
        if not report.unsigned(self.model.table.led):  # `configure_servo` lights the LED, and a restart turns it off
            raise self.fault("has restarted; its power may have dipped")
        if self.has_watchdog and report.signed(ControlTable2.bus_watchdog) < 0:
            raise self.fault("was stopped by its bus watchdog; the program fell behind")

    def timing_problem(self, times: ReportTimes) -> str | None:
        """Return what is wrong, if the servo's clock has not kept step with the host's since the last good report."""
        if not self.has_tick:
            return None
        if times.tick == self.times.tick:
            return "is frozen: its clock has stopped"
        # By the host's clock, the interval between the two reports lies between these bounds.
        shortest = times.requested_at - self.times.received_at
        longest = times.received_at - self.times.requested_at
        tolerance = _TICK_TOLERANCE + _TICK_DRIFT * longest
        beyond_lower_bound = (times.tick - self.times.tick - shortest + tolerance) % _TICK_WRAP
        if beyond_lower_bound <= longest - shortest + 2 * tolerance + _TICK_MAX_LEAD:
            return None
        return "has restarted; its power may have dipped" if times.tick < longest else "answers late"

    def update_torque_settings(self, report: StatusPacket) -> bool:
        """Copy `torque_on` and `output_cap` from the report, and return whether they were as last written.

        If they were not, a write was lost, and the next write sends them again.
        """
        table = self.model.table
        expected = (self.torque_on, self.output_cap)
        self.torque_on = bool(report.unsigned(table.torque_enable))
        self.output_cap = report.unsigned(table.output_cap)
        return (self.torque_on, self.output_cap) == expected

    def times_of(self, report: StatusPacket, requested_at: float, received_at: float) -> ReportTimes:
        return ReportTimes(requested_at, received_at, report.unsigned(self.model.table.realtime_tick) / 1000)

    def accept(self, report: StatusPacket, times: ReportTimes) -> None:
        """Update the state from a report that has passed the checks."""
        model = self.model
        table = self.model.table
        self.times = times
        self.bad_reports = 0
        self._position = report.signed(table.present_position)
        if self.report_span.contains(table.present_voltage):
            self.voltage = report.unsigned(table.present_voltage) * VOLTAGE_UNIT
        self.state = JointState(
            angle=self._sign * ((self._position - CENTRE_POSITION) * STEP_ANGLE - self._offset),
            speed=self._sign * table.anticlockwise(report, table.present_speed) * table.SPEED_UNIT,
            torque=self._sign * table.anticlockwise(report, table.present_load) / model.stall_load * model.stall_torque,
        )
