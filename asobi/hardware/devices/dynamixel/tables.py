"""The control tables of the servos, with only the registers that the driver uses, and the figures of each model.

A register has one name in both tables. Where the e-Manual's name differs from it, a comment gives that name.
To add a model, add it to `MODELS` here, to the emulator's own `MODELS`, to `asobi.physics.servo.MOTORS`, and to
`asobi.rigs.parts.ServoModel`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from asobi.rigs.parts import ServoModel

STEPS_PER_TURN = 4096
CENTRE_POSITION = 2048  # steps
STEP_ANGLE = math.tau / STEPS_PER_TURN  # rad
RATED_VOLTAGE = 12.0  # V, at which a model's figures hold
VOLTAGE_UNIT = 0.1  # V
_RPM = math.tau / 60  # rad/s
_CLOCKWISE_BIT = 1024  # the sign bit of a speed or a load in 1.0 firmware


class Register(NamedTuple):
    """One register, or a span of consecutive registers."""

    address: int
    size: int  # bytes

    def through(self, last: "Register") -> "Register":
        """The span from this register up to and including `last`."""
        return Register(self.address, last.address + last.size - self.address)

    def contains(self, other: "Register") -> bool:
        return self.address <= other.address < self.address + self.size

    def encode(self, value: int) -> bytes:
        return value.to_bytes(self.size, "little", signed=value < 0)


class StatusPacket(NamedTuple):
    """A servo's reply to a read: its error byte, and its control table's bytes from `address` on."""

    error: int
    address: int
    data: bytes

    def unsigned(self, register: Register) -> int:
        return int.from_bytes(self._bytes(register), "little")

    def signed(self, register: Register) -> int:
        return int.from_bytes(self._bytes(register), "little", signed=True)

    def _bytes(self, register: Register) -> bytes:
        start = register.address - self.address
        return self.data[start : start + register.size]


MODEL_NUMBER = Register(0, 2)


class ControlTable1:
    """The control table of MX servos with 1.0 firmware."""

    FULL_OUTPUT = 1023  # the `output_cap` of a PWM duty of 100 %
    DUTY_PER_GAIN = 0.158  # for each radian of error; measured by Rhoban's bam
    SPEED_UNIT = 0.114 * _RPM
    MAX_SPEED_CAP = 1023  # in that unit
    MULTI_TURN_LIMIT = 7 * STEPS_PER_TURN  # steps either way
    FIRST_FIRMWARE_WITH_TICK = 40

    firmware_version = Register(2, 1)
    return_delay_time = Register(5, 1)
    min_position = Register(6, 2)  # CW Angle Limit
    max_position = Register(8, 2)  # CCW Angle Limit
    drive_mode = Register(10, 1)  # MX-106 only
    output_limit = Register(14, 2)  # Max Torque
    multi_turn_offset = Register(20, 2)
    resolution_divider = Register(22, 1)
    torque_enable = Register(24, 1)
    led = Register(25, 1)
    d_gain = Register(26, 1)
    i_gain = Register(27, 1)
    p_gain = Register(28, 1)
    goal_position = Register(30, 2)
    speed_cap = Register(32, 2)  # Moving Speed
    output_cap = Register(34, 2)  # Torque Limit
    present_position = Register(36, 2)
    present_speed = Register(38, 2)
    present_load = Register(40, 2)
    present_voltage = Register(42, 1)
    realtime_tick = Register(50, 2)
    torque_control_mode = Register(70, 1)  # MX-64 and MX-106 only
    acceleration_cap = Register(73, 1)  # Goal Acceleration

    eeprom_span = MODEL_NUMBER.through(output_limit)
    report_span = torque_enable.through(realtime_tick)  # read on every tick
    goal_span = goal_position.through(output_cap)  # written on every tick

    @staticmethod
    def anticlockwise(reply: StatusPacket, register: Register) -> int:
        """Decode a speed or a load, as a number that is positive anticlockwise."""
        value = reply.unsigned(register)
        return _CLOCKWISE_BIT - value if value & _CLOCKWISE_BIT else value


class ControlTable2:
    """The control table of X servos, and of MX servos with 2.0 firmware, whichever protocol they are set to speak."""

    FULL_OUTPUT = 885  # the `output_cap` of a PWM duty of 100 %
    DUTY_PER_GAIN = 1 / (128 * FULL_OUTPUT * STEP_ANGLE)  # for each radian of error
    SPEED_UNIT = 0.229 * _RPM
    MULTI_TURN_LIMIT = 256 * STEPS_PER_TURN - 1  # steps either way
    FIRST_FIRMWARE_WITH_TICK = 0
    FIRST_FIRMWARE_WITH_WATCHDOG = 38
    WATCHDOG_UNIT = 0.02  # s
    MAX_WATCHDOG = 127  # in that unit
    POSITION_MODE = 3
    EXTENDED_POSITION_MODE = 4  # multi-turn

    firmware_version = Register(6, 1)
    return_delay_time = Register(9, 1)
    drive_mode = Register(10, 1)
    operating_mode = Register(11, 1)
    output_limit = Register(36, 2)  # PWM Limit
    velocity_limit = Register(44, 4)
    max_position = Register(48, 4)  # Max Position Limit
    min_position = Register(52, 4)  # Min Position Limit
    torque_enable = Register(64, 1)
    led = Register(65, 1)
    hardware_error_status = Register(70, 1)
    d_gain = Register(80, 2)
    i_gain = Register(82, 2)
    p_gain = Register(84, 2)
    bus_watchdog = Register(98, 1)  # negative once it has tripped
    output_cap = Register(100, 2)  # Goal PWM
    acceleration_cap = Register(108, 4)  # Profile Acceleration
    speed_cap = Register(112, 4)  # Profile Velocity
    goal_position = Register(116, 4)
    realtime_tick = Register(120, 2)
    present_load = Register(126, 2)  # Present Load or Present Current
    present_speed = Register(128, 4)  # Present Velocity
    present_position = Register(132, 4)
    present_voltage = Register(144, 2)  # Present Input Voltage

    eeprom_span = MODEL_NUMBER.through(min_position)
    report_span = torque_enable.through(present_position)  # read on every tick
    # This span cannot start at Goal PWM. The MX-28 has a gap between the two, and the manual says that writes to gaps
    # fail.
    goal_span = goal_position  # written on every tick

    @staticmethod
    def anticlockwise(reply: StatusPacket, register: Register) -> int:
        """Decode a speed or a load, as a number that is positive anticlockwise."""
        return reply.signed(register)


ControlTable = type[ControlTable1] | type[ControlTable2]


@dataclass(frozen=True)
class Model:
    """A model of servo."""

    name: ServoModel
    table: ControlTable
    stall_torque: float  # N m at 12 V
    stall_load: float  # what `present_load` reads at the stall torque
    p_gain: int  # the factory default
    no_load_speed: float  # rad/s at 12 V

    @property
    def back_emf(self) -> float:
        """The torque that the motor loses with speed, in N m s/rad. It regains that torque when it is blocked."""
        return self.stall_torque / self.no_load_speed


MODELS = {
    29: Model("MX-28", ControlTable1, 2.5, 1023, 32, 55 * _RPM),
    310: Model("MX-64", ControlTable1, 6.0, 1023, 32, 63 * _RPM),
    320: Model("MX-106", ControlTable1, 8.4, 1023, 32, 45 * _RPM),
    30: Model("MX-28(2.0)", ControlTable2, 2.5, 1000, 850, 55 * _RPM),
    311: Model("MX-64(2.0)", ControlTable2, 6.0, 4100 / 3.36, 850, 63 * _RPM),  # mA at stall / mA per unit
    321: Model("MX-106(2.0)", ControlTable2, 8.4, 5200 / 3.36, 850, 45 * _RPM),
    1020: Model("XM430-W350", ControlTable2, 4.1, 2300 / 2.69, 800, 46 * _RPM),
    1130: Model("XM540-W150", ControlTable2, 7.3, 4400 / 2.69, 800, 53 * _RPM),
    1120: Model("XM540-W270", ControlTable2, 10.6, 4400 / 2.69, 800, 30 * _RPM),
    1110: Model("XH540-W150", ControlTable2, 7.1, 4900 / 2.69, 800, 70 * _RPM),
    1100: Model("XH540-W270", ControlTable2, 9.9, 4900 / 2.69, 800, 39 * _RPM),
}
"""The supported models, by their Model Number. The figures are from ROBOTIS's e-Manual."""
