"""One servo as a joint: its units, and whether a report from it can be believed."""

import math
from typing import NamedTuple

from asobi.hardware.devices.dynamixel.tables import CENTRE, STEP, TURN, VOLTAGE_UNIT, Model, Reply, Table1, Table2
from asobi.hardware.devices.interface import Fault, JointState
from asobi.rigs.parts import Servo

# Bits of Hardware Error Status. The error byte of protocol 1.0 has three of them in the same places.
_ALARMS = {0x01: "voltage", 0x04: "overheating", 0x08: "encoder", 0x10: "electrical", 0x20: "overload"}
_ALARMS_1 = 0x25
_TICK_WRAP = 32.768  # s
_TICK_SLACK = 0.008  # s by which a servo's time may stray from the host's between two reports; assumed
_TICK_DRIFT = 0.05  # and the share of the interval that it may stray besides
_TICK_LEAD = 0.2  # s by which it may be ahead, which shows only that the earlier report was the late one


class Stamp(NamedTuple):
    """A report was made between `asked` and `answered`, when the servo's own clock read `tick`. All are in s."""

    asked: float
    answered: float
    tick: float


class ServoJoint:
    state: JointState
    """The last that could be believed."""
    stamp: Stamp
    voltage: float
    """V of its supply, if its reports reach that far."""

    def __init__(self, device: str, label: str, servo: Servo, model: Model, eeprom: Reply, multi_turn: bool) -> None:
        self.multi_turn = multi_turn
        self.id = servo.id
        self.label = label
        self.model = model
        self.eeprom = eeprom
        self._device = device
        self._sign = servo.sign
        self._offset = math.radians(servo.offset)
        self.report = model.table.report
        """The registers that each read asks for."""
        self.firmware = eeprom.unsigned(model.table.firmware)
        self.has_watchdog = model.table is Table2 and self.firmware >= Table2.WATCHDOG_SINCE
        self.has_tick = self.firmware >= model.table.TICK_SINCE
        self.speed_cap = self.misses = 0
        # What the servo was last seen to hold, or has been told since.
        self.torque_on = False
        self.output_cap = 0
        self._position = CENTRE

    def fault(self, problem: str) -> Fault:
        return Fault(self._device, f"{self.label} {problem}")

    def report_voltage(self) -> None:
        """Have every report include the supply's voltage."""
        voltage = self.model.table.voltage
        if not self.report.holds(voltage):
            self.report = self.report.through(voltage)

    def reachable(self, position: float) -> int:
        """The nearest goal that the servo would not refuse."""
        table = self.model.table
        if self.multi_turn:
            if abs(position) > table.FARTHEST:  # a goal cut short would look like a hard stop
                raise self.fault("has run out of turns to count; cycle its power")
            return round(position)
        low = self.eeprom.unsigned(table.min_position)
        high = self.eeprom.unsigned(table.max_position)
        return round(min(max(position, low), high))

    def cap_for(self, torque: float) -> int:
        table = self.model.table
        cap = max(torque, 0.0) / self.model.stall_torque * table.FULL_OUTPUT
        return int(min(cap, self.eeprom.unsigned(table.output_limit)))

    def goal_for(self, angle: float, cap: int) -> bytes:
        """What to write to the table's `goal`."""
        if cap and not self.torque_on and not self.multi_turn and not 0 <= self._position < TURN:
            # Torque would fold the position back into one turn, and the joint would swing the long way round.
            raise self.fault("has been turned past the end of its range; turn it back")
        position = self.reachable(CENTRE + (self._sign * angle + self._offset) / STEP)
        data = self.model.table.goal_position.encode(position)
        if self.model.table is Table1:
            data += Table1.speed_cap.encode(self.speed_cap) + Table1.output_cap.encode(cap)
        return data

    def check_alarms(self, report: Reply) -> None:
        bits = report.unsigned(Table2.hardware_error) if self.model.table is Table2 else report.error & _ALARMS_1
        if bits:
            causes = ", ".join(cause for bit, cause in _ALARMS.items() if bits & bit) or f"{bits:#04x}"
            raise self.fault(f"has an alarm ({causes}); remove the cause and cycle its power")

    def check_set_up(self, report: Reply) -> None:
        if not report.unsigned(self.model.table.led):  # lit by the set-up, and dark after a restart
            raise self.fault("has restarted; its power may have dipped")
        if self.has_watchdog and report.signed(Table2.watchdog) < 0:
            raise self.fault("was stopped by its bus watchdog; the program fell behind")

    def doubt_time(self, stamp: Stamp) -> str | None:
        """What is wrong, if the servo's clock has not kept step with the host's since the last good report."""
        if not self.has_tick:
            return None
        if stamp.tick == self.stamp.tick:
            return "is frozen: its clock has stopped"
        least = stamp.asked - self.stamp.answered
        most = stamp.answered - self.stamp.asked
        slack = _TICK_SLACK + _TICK_DRIFT * most
        if (stamp.tick - self.stamp.tick - least + slack) % _TICK_WRAP <= most - least + 2 * slack + _TICK_LEAD:
            return None
        return "has restarted; its power may have dipped" if stamp.tick < most else "answers late"

    def note_switches(self, report: Reply) -> bool:
        """Whether the servo is as it was told. If not, a write was lost, and the next makes up for it."""
        table = self.model.table
        told = (self.torque_on, self.output_cap)
        self.torque_on = bool(report.unsigned(table.torque_enable))
        self.output_cap = report.unsigned(table.output_cap)
        return (self.torque_on, self.output_cap) == told

    def stamp_of(self, report: Reply, asked: float, answered: float) -> Stamp:
        return Stamp(asked, answered, report.unsigned(self.model.table.tick) / 1000)

    def believe(self, report: Reply, stamp: Stamp) -> None:
        model = self.model
        table = self.model.table
        self.stamp = stamp
        self.misses = 0
        self._position = report.signed(table.position)
        if self.report.holds(table.voltage):
            self.voltage = report.unsigned(table.voltage) * VOLTAGE_UNIT
        self.state = JointState(
            angle=self._sign * ((self._position - CENTRE) * STEP - self._offset),
            speed=self._sign * table.directed(report, table.speed) * table.SPEED_UNIT,
            torque=self._sign * table.directed(report, table.effort) / model.stall_effort * model.stall_torque,
        )
