"""What the two firmwares share: a table of registers, and a motor that pulls a joint towards a moving target.

Anything that answers on a servo bus: a table of registers.

Where the 1.0 firmware of the MX servos and the 2.0 firmware differ.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from random import Random
from typing import Literal

from asobi.hardware.emulators.dynamixel.packets import Error, Framing, Refusal
from asobi.hardware.emulators.dynamixel.tables import MODELS, Register
from asobi.hardware.emulators.interface import Joint
from asobi.rigs.parts import Servo


class Node(ABC):
    """`node["id"]` gets or sets a register behind the firmware's back."""

    silent = False
    """It neither hears nor answers, as if its data wire were cut."""
    frozen = False
    """It answers with its last readings."""
    alarms = 0
    framing: Framing | None = None
    """What builds its replies, if its firmware departs from the protocol."""

    def __init__(self, registers: Mapping[str, Register]) -> None:
        self._registers = registers
        self._memory = bytearray(max(register.address + register.size for register in registers.values()))
        self._values: dict[str, int] = {}  # the same as numbers, because decoding them would be most of a tick's work
        self._reset(0)

    def __getitem__(self, name: str) -> int:
        return self._values[name]

    def __setitem__(self, name: str, value: int) -> None:
        self._settled = False
        if value != self._values.get(name):
            address, size, _, _, signed = self._registers[name]
            self._memory[address : address + size] = data = (value % (1 << 8 * size)).to_bytes(size, "little")
            self._values[name] = int.from_bytes(data, "little", signed=signed)

    def _reset(self, start: int) -> None:
        for name, register in self._registers.items():
            if register.address >= start:
                self[name] = register.default

    @abstractmethod
    def hears(self, protocol: int, moment: float) -> bool:
        """Whether it takes in a packet that ends at `moment`."""

    @abstractmethod
    def read(self, address: int, count: int) -> bytes: ...

    @abstractmethod
    def write(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def run(self, now: float) -> None:
        """Do whatever time alone brings about."""


Alarm = Literal["voltage", "overheating", "overload"]

TURN = 4096  # steps
RPM = math.tau / 60  # rad/s
_STEP = math.tau / TURN  # rad
_CENTRE = 2048
_TICKS = 32768  # ms after which the Realtime Tick starts again
_ALARM_BITS = {"voltage": 0x01, "overheating": 0x04, "overload": 0x20}  # the same in both firmwares
_EFFORT_NOISE = 0.01  # of the stall torque, one standard deviation; assumed
_RATED_VOLTAGE = 120  # tenths of a volt
_LIMP = (0.0, 0.0, 0.0)


class EmulatedServo(Node):
    """Only position control moves the joint."""

    boot_time = 0.5
    """s from power-on until it answers. ROBOTIS's Dynamixel2Arduino waits this long on an OpenCR."""

    def __init__(self, servo: Servo, joint: Joint, random: Random) -> None:
        self._sign = servo.sign
        self._offset = math.radians(servo.offset)
        self._joint = joint
        self._random = random
        self._model = MODELS[servo.model]
        super().__init__(self._model.registers)
        self._names = {register.address: name for name, register in self._registers.items()}
        self._ram = self._registers["torque_enable"].address
        self._now = 0.0
        self._pull: tuple[float, float, float] | None = None
        self["id"] = servo.id
        self.brown_out(0.0)

    def alarm(self, kind: Alarm) -> None:
        """Raise an alarm whose cause stays until the next restart."""
        self.alarms |= _ALARM_BITS[kind]
        self._shut_down()

    def brown_out(self, silence: float = 0.01) -> None:
        """Restart with the RAM reset, deaf for `silence` seconds."""
        voltage = self["voltage"]
        self._reset(self._ram)
        self["voltage"] = voltage
        self.alarms = 0
        self._started = self._last_packet = self._now + silence
        self._staged: dict[str, int] = {}
        self._target: float | None = None  # steps; None while the motor is off
        self._fold()
        self["goal_position"] = round(self._position())
        self._power_up()

    def hears(self, protocol: int, moment: float) -> bool:
        """Whether it takes in a packet that ends at `moment`. Any such packet feeds the watchdog."""
        self.run(moment)
        if self.silent or moment < self._started or protocol != self._protocol():
            return False
        self._last_packet = moment
        return True

    def read(self, address: int, count: int) -> bytes:
        if address + count > len(self._memory):
            raise Refusal(Error.ACCESS)
        if not self.frozen:
            _, speed, torque = self._joint.state()
            share = self._sign * torque / self._model.stall_torque
            if self._target is not None:
                share += self._random.gauss(0.0, _EFFORT_NOISE)
            self["tick"] = int((self._now - self._started) * 1000) % _TICKS
            self._report(round(self._position()), self._sign * speed / RPM, min(max(share, -1.0), 1.0))
        return bytes(self._memory[address : address + count])

    def write(self, address: int, data: bytes) -> None:
        self._apply(self._checked(address, data))

    def stage(self, address: int, data: bytes) -> None:
        self._staged = self._checked(address, data)
        self["registered"] = 1

    def act(self) -> None:
        if not self["registered"]:
            raise Refusal(Error.INSTRUCTION)
        self["registered"] = 0
        self._apply(self._staged)

    def clear_turns(self) -> None:
        if self._target not in (None, self["goal_position"]):
            raise Refusal(Error.FAILED)
        self._fold()
        self._target, self["goal_position"] = None, round(self._position())

    def run(self, now: float) -> None:
        """Move the target on to where the speed cap lets it be by `now`."""
        before = self._now
        if before < self._started:  # it counts no turns without power
            self.clear_turns()
        if now > before:
            self._now = now
        if not self._settled:
            self._move(self._now - before)

    def _move(self, elapsed: float) -> None:
        duty_per_radian, max_duty, rpm = self._drive()
        pull = _LIMP
        if max_duty:
            goal = self["goal_position"]
            stall = self._model.stall_torque * (self["voltage"] / _RATED_VOLTAGE)
            reach = min(rpm, self._model.free_speed) * RPM / _STEP * elapsed if rpm else math.inf
            start = self._position() if self._target is None else self._target
            self._target = min(max(goal, start - reach), start + reach)
            angle = (self._target + self._turns * TURN - _CENTRE) * _STEP - self._offset
            pull = (self._sign * angle, duty_per_radian * stall, max_duty * stall)
            self._settled = self._target == goal
        else:
            self._target = None
            self._settled = True
        if pull != self._pull:
            self._pull = pull
            self._joint.hold(*pull)

    def _position(self) -> float:
        return _CENTRE + (self._sign * self._joint.state()[0] + self._offset) / _STEP - self._turns * TURN

    def _fold(self) -> None:
        self._turns = 0
        self._turns = round(self._position()) // TURN

    def _checked(self, address: int, data: bytes) -> dict[str, int]:
        values = {}
        while data:
            name = self._names.get(address)
            if name is None or (address < self._ram and self._locked()):
                raise Refusal(Error.ACCESS)
            _, size, _, accepts, signed = self._registers[name]
            if accepts is None:
                raise Refusal(Error.ACCESS)
            if len(data) < size:
                raise Refusal(Error.LENGTH)
            values[name] = value = int.from_bytes(data[:size], "little", signed=signed)
            if not accepts[0] <= value <= accepts[1]:
                raise Refusal(Error.RANGE)
            self._check(name, value)
            address = address + size
            data = data[size:]
        return values

    def _apply(self, values: dict[str, int]) -> None:
        for name, value in values.items():
            self._store(name, value)
        self._shut_down()

    @abstractmethod
    def _protocol(self) -> int: ...

    @abstractmethod
    def _power_up(self) -> None: ...

    @abstractmethod
    def _locked(self) -> bool:
        """Whether the EEPROM refuses writes."""

    @abstractmethod
    def _check(self, name: str, value: int) -> None:
        """Raise `Refusal` if other registers rule the value out."""

    @abstractmethod
    def _store(self, name: str, value: int) -> None: ...

    @abstractmethod
    def _shut_down(self) -> None:
        """Do what the alarms call for."""

    @abstractmethod
    def _drive(self) -> tuple[float, float, float]:
        """The duty per radian of error, the most duty, and the speed cap in rpm, which is 0 if there is none."""

    @abstractmethod
    def _report(self, position: int, rpm: float, share: float) -> None:
        """Set the readings. `share` is of the stall torque."""


class Firmware1(EmulatedServo):
    _DUTY_PER_GAIN = 0.158  # per radian of error; Rhoban's bam, identified on a bench
    _FULL = 1023
    _CLOCKWISE = 1024
    _SPEED_UNIT = 0.114  # rpm

    def _protocol(self) -> int:
        return 1

    def _power_up(self) -> None:
        self["torque_limit"] = self["max_torque"]

    def _locked(self) -> bool:
        return bool(self["lock"])

    def _multi_turn(self) -> bool:
        return self["min_position"] == self["max_position"] == TURN - 1

    def _check(self, name: str, value: int) -> None:
        bounded = name == "goal_position" and not self._multi_turn()
        if bounded and not self["min_position"] <= value <= self["max_position"]:
            raise Refusal(Error.LIMIT)

    def _store(self, name: str, value: int) -> None:
        self[name] = value
        if name == "goal_position":  # users report this; the manual does not mention it
            self["torque_enable"] = 1
        if self._target is None and not self._multi_turn():
            self._fold()

    def _shut_down(self) -> None:
        if self.alarms & self["shutdown"]:
            self["torque_limit"] = 0

    def _drive(self) -> tuple[float, float, float]:
        on = self["torque_enable"] and self["max_position"] > 0  # at 0 it is a wheel
        max_duty = on * self["torque_limit"] / self._FULL
        return self._DUTY_PER_GAIN * self["p_gain"], max_duty, self["moving_speed"] * self._SPEED_UNIT

    def _report(self, position: int, rpm: float, share: float) -> None:
        self["position"] = position if self._multi_turn() else position % TURN
        for name, value in ("speed", rpm / self._SPEED_UNIT), ("effort", share * self._model.stall_effort):
            self[name] = min(round(abs(value)), self._FULL) + self._CLOCKWISE * (value < 0)
        self["moving"] = self._target not in (None, self["goal_position"])


class Firmware2(EmulatedServo):
    _DUTY_PER_GAIN = 4.60 / 800  # per radian of error: the gain / 128 is in PWM units per step
    _FULL = 885
    _SPEED_UNIT = 0.229  # rpm
    _WATCHDOG_UNIT = 0.02  # s
    _TRIPPED = -1
    _ONE_TURN_MODE = 3
    _POSITION_MODES = (3, 4, 5)
    _GOALS = ("goal_pwm", "goal_current", "goal_velocity", "goal_position")

    def run(self, now: float) -> None:
        timeout = self._values["bus_watchdog"] * self._WATCHDOG_UNIT
        if 0 < timeout < now - self._last_packet and self._target is not None:
            self["bus_watchdog"] = self._TRIPPED
            self._target = self["goal_position"] = round(self._position())
        super().run(now)

    def _protocol(self) -> int:
        return self["protocol"]

    def _power_up(self) -> None:
        self["goal_pwm"] = self["pwm_limit"]

    def _locked(self) -> bool:
        return bool(self["torque_enable"])

    def _check(self, name: str, value: int) -> None:
        if name in self._GOALS and self["bus_watchdog"] == self._TRIPPED:
            raise Refusal(Error.RANGE)
        bounded = name == "goal_position" and self["operating_mode"] == self._ONE_TURN_MODE
        if bounded and not self["min_position"] <= value <= self["max_position"]:
            raise Refusal(Error.LIMIT)
        if name == "goal_pwm" and abs(value) > self["pwm_limit"]:
            raise Refusal(Error.LIMIT)

    def _store(self, name: str, value: int) -> None:
        changed = value != self[name]
        self[name] = value
        if changed and name == "operating_mode":
            for reset in "p_gain", "i_gain", "d_gain", "profile_acceleration", "profile_velocity":
                self[reset] = self._registers[reset].default
            self._power_up()
        starts = changed and value and name in ("operating_mode", "torque_enable")
        if starts and self["operating_mode"] == self._ONE_TURN_MODE:
            self._fold()

    def _shut_down(self) -> None:
        self["hardware_error"] = self.alarms
        if self.alarms & self["shutdown"]:
            self["torque_enable"] = 0

    def _drive(self) -> tuple[float, float, float]:
        on = self["torque_enable"] and self["operating_mode"] in self._POSITION_MODES
        max_duty = on * abs(self["goal_pwm"]) / self._FULL
        return self._DUTY_PER_GAIN * self["p_gain"], max_duty, self["profile_velocity"] * self._SPEED_UNIT

    def _report(self, position: int, rpm: float, share: float) -> None:
        self["position"] = position
        self["speed"] = round(rpm / self._SPEED_UNIT)
        self["effort"] = round(share * self._model.stall_effort)
        self["pwm"] = round(share * self._FULL)
        self["moving"] = abs(self["speed"]) > self["moving_threshold"]
