"""The full control table of each model of servo, and its motor's figures at 12 V, from ROBOTIS's e-Manual."""

from dataclasses import dataclass
from typing import NamedTuple

from asobi.rigs.parts import ServoModel


class Register(NamedTuple):
    """One entry of a control table."""

    address: int
    size: int  # bytes
    default: int = 0
    write_range: tuple[int, int] | None = None
    """The lowest and the highest value that may be written, or None if the register is read-only."""
    signed: bool = False


@dataclass(frozen=True)
class Model:
    """A model of servo."""

    registers: dict[str, Register]
    stall_torque: float  # N m
    no_load_rpm: float
    stall_load: float  # what the load or current register reads at the stall torque


# These are common values of `write_range`.
_FLAG = (0, 1)
_BYTE = (0, 255)
_GAIN_1 = (0, 254)
_GAIN_2 = (0, 16383)
_TEN_BITS = (0, 1023)
_ONE_TURN = (0, 4095)
_PWM = (-885, 885)


def _table_1(model_number: int, **extra_registers: Register) -> dict[str, Register]:
    """Return the control table of 1.0 firmware."""
    return {
        "model": Register(0, 2, model_number),
        "firmware": Register(2, 1, 41),
        "id": Register(3, 1, 1, (0, 253)),
        "baud": Register(4, 1, 34, (0, 254)),
        "return_delay": Register(5, 1, 250, (0, 254)),
        "min_position": Register(6, 2, 0, _ONE_TURN),
        "max_position": Register(8, 2, 4095, _ONE_TURN),
        "temperature_limit": Register(11, 1, 80, (0, 99)),
        "min_voltage": Register(12, 1, 60, (50, 250)),
        "max_voltage": Register(13, 1, 160, (50, 250)),
        "max_torque": Register(14, 2, 1023, _TEN_BITS),
        "status_return_level": Register(16, 1, 2, (0, 2)),
        "alarm_led": Register(17, 1, 36, (0, 127)),
        "shutdown": Register(18, 1, 36, (0, 127)),
        "multi_turn_offset": Register(20, 2, 0, (-24576, 24576), signed=True),
        "resolution_divider": Register(22, 1, 1, (1, 4)),
        "torque_enable": Register(24, 1, 0, _FLAG),
        "led": Register(25, 1, 0, _FLAG),
        "d_gain": Register(26, 1, 0, _GAIN_1),
        "i_gain": Register(27, 1, 0, _GAIN_1),
        "p_gain": Register(28, 1, 32, _GAIN_1),
        "goal_position": Register(30, 2, 0, (-28672, 28672), signed=True),
        "moving_speed": Register(32, 2, 0, (0, 2047)),
        "torque_limit": Register(34, 2, 1023, _TEN_BITS),
        "position": Register(36, 2, signed=True),
        "speed": Register(38, 2),
        "load": Register(40, 2),
        "voltage": Register(42, 1, 120),
        "temperature": Register(43, 1, 35),
        "registered": Register(44, 1),
        "moving": Register(46, 1),
        "lock": Register(47, 1, 0, (1, 1)),
        "punch": Register(48, 2, 0, _TEN_BITS),
        "tick": Register(50, 2),
        "goal_acceleration": Register(73, 1, 0, (0, 254)),
        **extra_registers,
    }


def _table_2(model_number: int, p_gain: int, velocity_limit: int, current_limit: int = 0) -> dict[str, Register]:
    """Return the control table of 2.0 firmware. A model with no `current_limit` has no current sensor."""
    current_registers = {
        "current_limit": Register(38, 2, current_limit, (0, current_limit)),
        "goal_current": Register(102, 2, current_limit, (-current_limit, current_limit), signed=True),
    }
    return {
        "model": Register(0, 2, model_number),
        "model_information": Register(2, 4),
        "firmware": Register(6, 1, 45),
        "id": Register(7, 1, 1, (0, 252)),
        "baud": Register(8, 1, 1, (0, 7)),
        "return_delay": Register(9, 1, 250, (0, 254)),
        "drive_mode": Register(10, 1, 0, (0, 13)),
        "operating_mode": Register(11, 1, 3, (0, 16)),
        "secondary_id": Register(12, 1, 255, _BYTE),
        "protocol": Register(13, 1, 2, (1, 2)),
        "homing_offset": Register(20, 4, 0, (-1044479, 1044479), signed=True),
        "moving_threshold": Register(24, 4, 10, _TEN_BITS),
        "temperature_limit": Register(31, 1, 80, (0, 100)),
        "max_voltage": Register(32, 2, 160, (95, 160)),
        "min_voltage": Register(34, 2, 95, (95, 160)),
        "pwm_limit": Register(36, 2, 885, (0, 885)),
        "acceleration_limit": Register(40, 4, 32767, (0, 32767)),
        "velocity_limit": Register(44, 4, velocity_limit, _TEN_BITS),
        "max_position": Register(48, 4, 4095, _ONE_TURN),
        "min_position": Register(52, 4, 0, _ONE_TURN),
        "shutdown": Register(63, 1, 52, (0, 63)),
        "torque_enable": Register(64, 1, 0, _FLAG),
        "led": Register(65, 1, 0, _FLAG),
        "status_return_level": Register(68, 1, 2, (0, 2)),
        "registered": Register(69, 1),
        "hardware_error": Register(70, 1),
        "velocity_i_gain": Register(76, 2, 1920, _GAIN_2),
        "velocity_p_gain": Register(78, 2, 100, _GAIN_2),
        "d_gain": Register(80, 2, 0, _GAIN_2),
        "i_gain": Register(82, 2, 0, _GAIN_2),
        "p_gain": Register(84, 2, p_gain, _GAIN_2),
        "feedforward_2nd_gain": Register(88, 2, 0, _GAIN_2),
        "feedforward_1st_gain": Register(90, 2, 0, _GAIN_2),
        "bus_watchdog": Register(98, 1, 0, (0, 127), signed=True),
        "goal_pwm": Register(100, 2, 885, _PWM, signed=True),
        "goal_velocity": Register(104, 4, 0, (-1023, 1023), signed=True),
        "profile_acceleration": Register(108, 4, 0, (0, 32767)),
        "profile_velocity": Register(112, 4, 0, (0, 32767)),
        "goal_position": Register(116, 4, 0, (-1048575, 1048575), signed=True),
        "tick": Register(120, 2),
        "moving": Register(122, 1),
        "moving_status": Register(123, 1),
        "pwm": Register(124, 2, signed=True),
        "load": Register(126, 2, signed=True),
        "speed": Register(128, 4, signed=True),
        "position": Register(132, 4, signed=True),
        "velocity_trajectory": Register(136, 4, signed=True),
        "position_trajectory": Register(140, 4, signed=True),
        "voltage": Register(144, 2, 120),
        "temperature": Register(146, 1, 35),
        **(current_registers if current_limit else {}),
    }


def _table_x540(model_number: int, velocity_limit: int) -> dict[str, Register]:
    """Return the control table of an XM540 or an XH540. It has three external ports, and no Acceleration Limit."""
    registers = _table_2(model_number, 800, velocity_limit, 2047)
    del registers["acceleration_limit"]
    for index in range(3):
        registers[f"external_port_mode_{index + 1}"] = Register(56 + index, 1, 3, (0, 3))
        registers[f"external_port_data_{index + 1}"] = Register(152 + 2 * index, 2, 0, _FLAG)  # the range is assumed
    return registers


_TORQUE_CONTROL = {
    "current": Register(68, 2, 2048, _ONE_TURN),
    "torque_mode": Register(70, 1, 0, _FLAG),
    "goal_torque": Register(71, 2, 0, (0, 2047)),
}

MODELS: dict[ServoModel, Model] = {
    "MX-28": Model(_table_1(29), 2.5, 55, 1023),
    "MX-64": Model(_table_1(310, **_TORQUE_CONTROL), 6.0, 63, 1023),
    "MX-106": Model(_table_1(320, drive_mode=Register(10, 1, 0, (0, 3)), **_TORQUE_CONTROL), 8.4, 45, 1023),
    "MX-28(2.0)": Model(_table_2(30, 850, 380), 2.5, 55, 1000),
    "MX-64(2.0)": Model(_table_2(311, 850, 435, 1941), 6.0, 63, 4100 / 3.36),  # mA at stall / mA per unit
    "MX-106(2.0)": Model(_table_2(321, 850, 360, 2047), 8.4, 45, 5200 / 3.36),
    "XM430-W350": Model(_table_2(1020, 800, 200, 1193), 4.1, 46, 2300 / 2.69),
    "XM540-W150": Model(_table_x540(1130, 230), 7.3, 53, 4400 / 2.69),
    "XM540-W270": Model(_table_x540(1120, 128), 10.6, 30, 4400 / 2.69),
    "XH540-W150": Model(_table_x540(1110, 300), 7.1, 70, 4900 / 2.69),
    "XH540-W270": Model(_table_x540(1100, 167), 9.9, 39, 4900 / 2.69),
}
