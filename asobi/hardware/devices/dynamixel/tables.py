"""The registers that the driver uses, and what tells the models apart."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from asobi.rigs.parts import ServoModel

TURN = 4096  # steps
CENTRE = 2048  # steps
STEP = math.tau / TURN  # rad
RATED_VOLTAGE = 12.0  # V, at which a model's figures hold
VOLTAGE_UNIT = 0.1  # V
_RPM = math.tau / 60  # rad/s
_CLOCKWISE = 1024  # the sign bit of a speed or a load in 1.0 firmware


class Register(NamedTuple):
    """One register, or a run of them."""

    address: int
    size: int

    def through(self, last: "Register") -> "Register":
        return Register(self.address, last.address + last.size - self.address)

    def holds(self, other: "Register") -> bool:
        return self.address <= other.address < self.address + self.size

    def encode(self, value: int) -> bytes:
        return value.to_bytes(self.size, "little", signed=value < 0)


class Reply(NamedTuple):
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


class Table1:
    """MX servos with 1.0 firmware."""

    FULL_OUTPUT = 1023
    DUTY_PER_GAIN = 0.158  # for each radian of error; measured by Rhoban's bam
    SPEED_UNIT = 0.114 * _RPM
    FASTEST = 1023
    FARTHEST = 7 * TURN  # steps either way, in multi-turn mode
    TICK_SINCE = 40  # firmware version

    firmware = Register(2, 1)
    return_delay = Register(5, 1)
    min_position = Register(6, 2)  # CW Angle Limit
    max_position = Register(8, 2)  # CCW Angle Limit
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
    position = Register(36, 2)
    speed = Register(38, 2)
    effort = Register(40, 2)  # Present Load
    voltage = Register(42, 1)
    tick = Register(50, 2)
    torque_mode = Register(70, 1)  # MX-64 only
    acceleration_cap = Register(73, 1)  # Goal Acceleration

    eeprom = MODEL_NUMBER.through(output_limit)
    report = torque_enable.through(tick)
    goal = goal_position.through(output_cap)

    @staticmethod
    def directed(reply: Reply, register: Register) -> int:
        """A speed or an effort, positive anticlockwise."""
        value = reply.unsigned(register)
        return _CLOCKWISE - value if value & _CLOCKWISE else value


class Table2:
    """X servos, and MX servos with 2.0 firmware, in whichever protocol they are set to speak."""

    FULL_OUTPUT = 885
    DUTY_PER_GAIN = 1 / (128 * FULL_OUTPUT * STEP)  # for each radian of error
    SPEED_UNIT = 0.229 * _RPM
    TICK_SINCE = 0  # firmware version
    WATCHDOG_SINCE = 38  # firmware version
    WATCHDOG_UNIT = 0.02  # s
    LONGEST_WATCHDOG = 127
    POSITION_MODE = 3
    MULTI_TURN_MODE = 4
    FARTHEST = 256 * TURN - 1

    firmware = Register(6, 1)
    return_delay = Register(9, 1)
    drive_mode = Register(10, 1)
    operating_mode = Register(11, 1)
    output_limit = Register(36, 2)  # PWM Limit
    speed_limit = Register(44, 4)  # Velocity Limit
    max_position = Register(48, 4)
    min_position = Register(52, 4)
    torque_enable = Register(64, 1)
    led = Register(65, 1)
    hardware_error = Register(70, 1)
    d_gain = Register(80, 2)
    i_gain = Register(82, 2)
    p_gain = Register(84, 2)
    watchdog = Register(98, 1)
    output_cap = Register(100, 2)  # Goal PWM
    acceleration_cap = Register(108, 4)  # Profile Acceleration
    speed_cap = Register(112, 4)  # Profile Velocity
    goal_position = Register(116, 4)
    tick = Register(120, 2)
    effort = Register(126, 2)  # Present Load or Present Current
    speed = Register(128, 4)
    position = Register(132, 4)
    voltage = Register(144, 2)

    eeprom = MODEL_NUMBER.through(min_position)
    report = torque_enable.through(position)
    # Not from Goal PWM on: the MX-28 has a hole between the two, and the manual says that writes to holes fail.
    goal = goal_position

    @staticmethod
    def directed(reply: Reply, register: Register) -> int:
        return reply.signed(register)


Table = type[Table1] | type[Table2]


@dataclass(frozen=True)
class Model:
    name: ServoModel
    table: Table
    stall_torque: float  # N m at 12 V
    stall_effort: float  # what the effort register reads then
    p_gain: int  # the factory's
    free_speed: float  # rad/s at 12 V

    @property
    def back_emf(self) -> float:
        """N m s/rad: the torque that it loses with speed, and so regains when it is stopped dead."""
        return self.stall_torque / self.free_speed


MODELS = {
    29: Model("MX-28", Table1, 2.5, 1023, 32, 55 * _RPM),
    310: Model("MX-64", Table1, 6.0, 1023, 32, 63 * _RPM),
    30: Model("MX-28(2.0)", Table2, 2.5, 1000, 850, 55 * _RPM),
    311: Model("MX-64(2.0)", Table2, 6.0, 4100 / 3.36, 850, 63 * _RPM),  # mA at stall / mA per unit
    1020: Model("XM430-W350", Table2, 4.1, 2300 / 2.69, 800, 46 * _RPM),
}
"""By model number."""
