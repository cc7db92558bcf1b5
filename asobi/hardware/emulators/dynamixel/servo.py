"""An emulated servo: a control table, and a motor that pulls a joint towards a moving target.

`BusDevice` is anything that has a control table, and `EmulatedServo` is what all servos share. `Firmware1` and
`Firmware2` add what differs between the 1.0 firmware of the MX servos and the 2.0 firmware.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from random import Random
from typing import Literal

from asobi.hardware.emulators.dynamixel.packets import Error, Framing, InstructionError
from asobi.hardware.emulators.dynamixel.tables import MODELS, Register
from asobi.hardware.emulators.interface import Joint
from asobi.rigs.parts import Servo

Alarm = Literal["voltage", "overheating", "overload"]

RPM = math.tau / 60  # rad/s
_STEPS_PER_TURN = 4096
_STEP_ANGLE = math.tau / _STEPS_PER_TURN  # rad
_CENTRE_POSITION = 2048  # steps
_TICK_WRAP = 32768  # ms after which the Realtime Tick starts again
_ALARM_BITS = {"voltage": 0x01, "overheating": 0x04, "overload": 0x20}  # the same in both firmwares
_LOAD_NOISE = 0.01  # of the stall torque, one standard deviation; assumed
_RATED_VOLTAGE = 120  # tenths of a volt
_LIMP = (0.0, 0.0, 0.0)  # the arguments of `Joint.hold`


class BusDevice(ABC):
    """A device on a servo bus. `device["id"]` gets or sets a register directly, with none of the firmware's checks."""

    silent = False
    """The device neither receives nor answers, as if its data wire were cut."""
    frozen = False
    """The device answers with its last readings."""
    alarms = 0
    """The bits of its hardware errors."""
    framing: Framing | None = None
    """Builds the device's replies, if its firmware departs from the protocol."""

    def __init__(self, registers: Mapping[str, Register]) -> None:
        self._registers = registers
        self._memory = bytearray(max(register.address + register.size for register in registers.values()))
        self._values: dict[str, int] = {}  # a cache, because decoding the memory would be most of a tick's work
        self._restore_defaults(0)

    def __getitem__(self, name: str) -> int:
        return self._values[name]

    def __setitem__(self, name: str, value: int) -> None:
        self._settled = False  # any register may change what a servo's motor does
        if value != self._values.get(name):
            address, size, _, _, signed = self._registers[name]
            data = (value % (1 << 8 * size)).to_bytes(size, "little")
            self._memory[address : address + size] = data
            self._values[name] = int.from_bytes(data, "little", signed=signed)

    def _restore_defaults(self, first_address: int) -> None:
        for name, register in self._registers.items():
            if register.address >= first_address:
                self[name] = register.default

    @abstractmethod
    def receives(self, protocol: int, time: float) -> bool:
        """Advance to `time`, and return whether the device receives a packet of this protocol that ends then."""

    @abstractmethod
    def read(self, address: int, count: int) -> bytes:
        """Carry out a Read instruction."""

    @abstractmethod
    def write(self, address: int, data: bytes) -> None:
        """Carry out a Write instruction."""

    @abstractmethod
    def advance(self, now: float) -> None:
        """Let time pass until `now`, in seconds."""


class EmulatedServo(BusDevice):
    """A servo that drives a simulated joint. Only position control is emulated."""

    boot_time = 0.5
    """The seconds from power-on until the servo answers. ROBOTIS's Dynamixel2Arduino waits this long on an OpenCR."""

    def __init__(self, servo: Servo, joint: Joint, random: Random) -> None:
        self._sign = servo.sign
        self._offset = math.radians(servo.offset)
        self._joint = joint
        self._random = random
        self._model = MODELS[servo.model]
        super().__init__(self._model.registers)
        self._names_by_address = {register.address: name for name, register in self._registers.items()}
        self._ram_start = self._registers["torque_enable"].address
        self._now = 0.0
        self._last_hold: tuple[float, float, float] | None = None  # the last arguments of `Joint.hold`
        self["id"] = servo.id
        self.brown_out(0.0)

    def alarm(self, kind: Alarm) -> None:
        """Raise an alarm, whose cause lasts until the next restart."""
        self.alarms |= _ALARM_BITS[kind]
        self._apply_alarms()

    def brown_out(self, silence: float = 0.01) -> None:
        """Restart with the RAM reset, and receive nothing for `silence` seconds."""
        voltage = self["voltage"]
        self._restore_defaults(self._ram_start)
        self["voltage"] = voltage
        self.alarms = 0
        self._booted_at = self._now + silence
        self._last_packet_at = self._booted_at
        self._registered_write: dict[str, int] = {}
        self._target: float | None = None  # steps, on the way to the goal; None while the motor is off
        self._wrap_position()
        self["goal_position"] = round(self._position())
        self._load_output_limit()

    def receives(self, protocol: int, time: float) -> bool:
        """Any packet that the servo receives also feeds its watchdog."""
        self.advance(time)
        if self.silent or time < self._booted_at or protocol != self._protocol():
            return False
        self._last_packet_at = time
        return True

    def read(self, address: int, count: int) -> bytes:
        if address + count > len(self._memory):
            raise InstructionError(Error.ACCESS)
        if not self.frozen:
            _, speed, torque = self._joint.state()
            load = self._sign * torque / self._model.stall_torque
            if self._target is not None:
                load += self._random.gauss(0.0, _LOAD_NOISE)
            self["tick"] = int((self._now - self._booted_at) * 1000) % _TICK_WRAP
            self._set_readings(round(self._position()), self._sign * speed / RPM, min(max(load, -1.0), 1.0))
        return bytes(self._memory[address : address + count])

    def write(self, address: int, data: bytes) -> None:
        self._apply_write(self._parse_write(address, data))

    def reg_write(self, address: int, data: bytes) -> None:
        """Carry out a Reg Write instruction, which keeps a write for the next Action."""
        self._registered_write = self._parse_write(address, data)
        self["registered"] = 1

    def action(self) -> None:
        """Carry out an Action instruction."""
        if not self["registered"]:
            raise InstructionError(Error.INSTRUCTION)
        self["registered"] = 0
        self._apply_write(self._registered_write)

    def clear_turns(self) -> None:
        """Carry out a Clear instruction, which resets the count of turns. It fails while the servo is moving."""
        if self._target not in (None, self["goal_position"]):
            raise InstructionError(Error.FAILED)
        self._wrap_position()
        self._target = None
        self["goal_position"] = round(self._position())

    def advance(self, now: float) -> None:
        before = self._now
        if before < self._booted_at:  # the servo counts no turns without power
            self.clear_turns()
        if now > before:
            self._now = now
        if not self._settled:
            self._update_motor(self._now - before)

    def _update_motor(self, elapsed: float) -> None:
        """Move the target towards the goal as far as the speed cap allows, and pull the joint towards the target."""
        duty_per_radian, max_duty, max_rpm = self._motor_settings()
        hold = _LIMP
        if max_duty:
            goal = self["goal_position"]
            stall_torque = self._model.stall_torque * (self["voltage"] / _RATED_VOLTAGE)
            max_steps = min(max_rpm, self._model.no_load_rpm) * RPM / _STEP_ANGLE * elapsed if max_rpm else math.inf
            start = self._position() if self._target is None else self._target
            self._target = min(max(goal, start - max_steps), start + max_steps)
            angle = (self._target + self._dropped_turns * _STEPS_PER_TURN - _CENTRE_POSITION) * _STEP_ANGLE
            hold = (self._sign * (angle - self._offset), duty_per_radian * stall_torque, max_duty * stall_torque)
            self._settled = self._target == goal
        else:
            self._target = None
            self._settled = True
        if hold != self._last_hold:
            self._last_hold = hold
            self._joint.hold(*hold)

    def _position(self) -> float:
        """Return the joint's position in steps, as the servo counts it."""
        angle = self._sign * self._joint.state()[0] + self._offset
        return _CENTRE_POSITION + angle / _STEP_ANGLE - self._dropped_turns * _STEPS_PER_TURN

    def _wrap_position(self) -> None:
        """Drop whole turns from the count, so that the position lies within the first turn."""
        self._dropped_turns = 0  # so that the next line gets the position with all of its turns
        self._dropped_turns = round(self._position()) // _STEPS_PER_TURN

    def _parse_write(self, address: int, data: bytes) -> dict[str, int]:
        """Return the values that a write gives, by register. Raise `InstructionError` if the servo refuses any."""
        values = {}
        while data:
            name = self._names_by_address.get(address)
            if name is None or (address < self._ram_start and self._eeprom_is_locked()):
                raise InstructionError(Error.ACCESS)
            _, size, _, write_range, signed = self._registers[name]
            if write_range is None:
                raise InstructionError(Error.ACCESS)
            if len(data) < size:
                raise InstructionError(Error.LENGTH)
            value = int.from_bytes(data[:size], "little", signed=signed)
            if not write_range[0] <= value <= write_range[1]:
                raise InstructionError(Error.RANGE)
            self._check_limits(name, value)
            values[name] = value
            address += size
            data = data[size:]
        return values

    def _apply_write(self, values: dict[str, int]) -> None:
        for name, value in values.items():
            self._store(name, value)
        self._apply_alarms()

    @abstractmethod
    def _protocol(self) -> int:
        """Return the version of the protocol that the servo speaks."""

    @abstractmethod
    def _load_output_limit(self) -> None:
        """Copy the EEPROM's limit on the output to the RAM, as happens at power-up."""

    @abstractmethod
    def _eeprom_is_locked(self) -> bool:
        """Whether the EEPROM refuses writes."""

    @abstractmethod
    def _check_limits(self, name: str, value: int) -> None:
        """Raise `InstructionError` if other registers rule the value out."""

    @abstractmethod
    def _store(self, name: str, value: int) -> None:
        """Set a register, with the side effects that the write has."""

    @abstractmethod
    def _apply_alarms(self) -> None:
        """Shut the motor down if the register Shutdown selects one of the present alarms."""

    @abstractmethod
    def _motor_settings(self) -> tuple[float, float, float]:
        """Return the duty per radian of error, the highest duty, and the speed cap in rpm, which is 0 for none."""

    @abstractmethod
    def _set_readings(self, position: int, rpm: float, load: float) -> None:
        """Set the read-only registers. `position` is in steps, and `load` is a fraction of the stall torque."""


class Firmware1(EmulatedServo):
    """An MX servo with 1.0 firmware."""

    _DUTY_PER_GAIN = 0.158  # per radian of error; Rhoban's bam, identified on a bench
    _FULL_SCALE = 1023  # of a torque limit, a speed or a load
    _CLOCKWISE_BIT = 1024
    _SPEED_UNIT = 0.114  # rpm

    def _protocol(self) -> int:
        return 1

    def _load_output_limit(self) -> None:
        self["torque_limit"] = self["max_torque"]

    def _eeprom_is_locked(self) -> bool:
        return bool(self["lock"])

    def _is_multi_turn(self) -> bool:
        return self["min_position"] == self["max_position"] == _STEPS_PER_TURN - 1

    def _check_limits(self, name: str, value: int) -> None:
        is_limited = name == "goal_position" and not self._is_multi_turn()
        if is_limited and not self["min_position"] <= value <= self["max_position"]:
            raise InstructionError(Error.LIMIT)

    def _store(self, name: str, value: int) -> None:
        self[name] = value
        if name == "goal_position":  # users report that a goal turns the torque on; the manual does not mention it
            self["torque_enable"] = 1
        if self._target is None and not self._is_multi_turn():
            self._wrap_position()

    def _apply_alarms(self) -> None:
        if self.alarms & self["shutdown"]:
            self["torque_limit"] = 0

    def _motor_settings(self) -> tuple[float, float, float]:
        is_on = self["torque_enable"] and self["max_position"] > 0  # a limit of 0 selects wheel mode
        max_duty = self["torque_limit"] / self._FULL_SCALE if is_on else 0.0
        return self._DUTY_PER_GAIN * self["p_gain"], max_duty, self["moving_speed"] * self._SPEED_UNIT

    def _set_readings(self, position: int, rpm: float, load: float) -> None:
        self["position"] = position if self._is_multi_turn() else position % _STEPS_PER_TURN
        self["speed"] = self._sign_and_magnitude(rpm / self._SPEED_UNIT)
        self["load"] = self._sign_and_magnitude(load * self._model.stall_load)
        self["moving"] = self._target not in (None, self["goal_position"])

    def _sign_and_magnitude(self, value: float) -> int:
        magnitude = min(round(abs(value)), self._FULL_SCALE)
        return magnitude + self._CLOCKWISE_BIT if value < 0 else magnitude


class Firmware2(EmulatedServo):
    """An X servo, or an MX servo with 2.0 firmware."""

    _DUTY_PER_GAIN = 4.60 / 800  # per radian of error: the gain / 128 is in PWM units per step
    _FULL_PWM = 885
    _SPEED_UNIT = 0.229  # rpm
    _WATCHDOG_UNIT = 0.02  # s
    _WATCHDOG_TRIPPED = -1
    _SINGLE_TURN_MODE = 3
    _POSITION_MODES = (3, 4, 5)  # position, extended position, and current-based position control
    _GOAL_REGISTERS = ("goal_pwm", "goal_current", "goal_velocity", "goal_position")
    _RESET_BY_MODE_CHANGE = ("p_gain", "i_gain", "d_gain", "profile_acceleration", "profile_velocity")

    def advance(self, now: float) -> None:
        timeout = self._values["bus_watchdog"] * self._WATCHDOG_UNIT
        if 0 < timeout < now - self._last_packet_at and self._target is not None:
            self["bus_watchdog"] = self._WATCHDOG_TRIPPED
            position = round(self._position())
            self._target = position
            self["goal_position"] = position
        super().advance(now)

    def _protocol(self) -> int:
        return self["protocol"]

    def _load_output_limit(self) -> None:
        self["goal_pwm"] = self["pwm_limit"]

    def _eeprom_is_locked(self) -> bool:
        return bool(self["torque_enable"])

    def _check_limits(self, name: str, value: int) -> None:
        if name in self._GOAL_REGISTERS and self["bus_watchdog"] == self._WATCHDOG_TRIPPED:
            raise InstructionError(Error.RANGE)
        is_limited = name == "goal_position" and self["operating_mode"] == self._SINGLE_TURN_MODE
        if is_limited and not self["min_position"] <= value <= self["max_position"]:
            raise InstructionError(Error.LIMIT)
        if name == "goal_pwm" and abs(value) > self["pwm_limit"]:
            raise InstructionError(Error.LIMIT)

    def _store(self, name: str, value: int) -> None:
        changed = value != self[name]
        self[name] = value
        if changed and name == "operating_mode":
            for other in self._RESET_BY_MODE_CHANGE:
                self[other] = self._registers[other].default
            self._load_output_limit()
        starts_control = changed and value and name in ("operating_mode", "torque_enable")
        if starts_control and self["operating_mode"] == self._SINGLE_TURN_MODE:
            self._wrap_position()

    def _apply_alarms(self) -> None:
        self["hardware_error"] = self.alarms
        if self.alarms & self["shutdown"]:
            self["torque_enable"] = 0

    def _motor_settings(self) -> tuple[float, float, float]:
        is_on = self["torque_enable"] and self["operating_mode"] in self._POSITION_MODES
        max_duty = abs(self["goal_pwm"]) / self._FULL_PWM if is_on else 0.0
        return self._DUTY_PER_GAIN * self["p_gain"], max_duty, self["profile_velocity"] * self._SPEED_UNIT

    def _set_readings(self, position: int, rpm: float, load: float) -> None:
        self["position"] = position
        self["speed"] = round(rpm / self._SPEED_UNIT)
        self["load"] = round(load * self._model.stall_load)
        self["pwm"] = round(load * self._FULL_PWM)
        self["moving"] = abs(self["speed"]) > self["moving_threshold"]
