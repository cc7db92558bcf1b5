"""The OP3's OpenCR board and the servos that it powers, after ROBOTIS's firmware opencr_op3."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from random import Random
from typing import Literal

from asobi.hardware.emulators.dynamixel.bus import ServoBusEmulator
from asobi.hardware.emulators.dynamixel.packets import Error, Protocol2, Refusal
from asobi.hardware.emulators.dynamixel.servo import Node
from asobi.hardware.emulators.dynamixel.tables import Register
from asobi.hardware.emulators.interface import Imu, Joint
from asobi.rigs.parts import Servo, ServoBus

Button = Literal["mode", "start", "user", "reset"]

_BUTTON_BITS = {"mode": 1, "start": 2, "user": 4, "reset": 8}
_RESET_HOLD = 0.1  # s
_GYRO_COUNTS = 32800 / math.radians(2000)  # for each rad/s
_FORCE_COUNTS = 32768 / (2 * 9.80665)  # for each m/s²
_ANGLE_COUNTS = 1800 / math.pi  # for each rad
_GYRO_NOISE, _FORCE_NOISE = 0.002, 0.02  # rad/s and m/s², one standard deviation; assumed
_VOLTAGE_SAMPLES = 10  # in the mean that it reports
_VOLTAGE_INTERVAL = 0.101  # s between them
_BODY_START = 7  # bytes of a packet before its instruction
_MOUNT = {"x": -1, "y": -1, "z": 1}  # the board faces backwards
_RAM = 24

_BYTE = (0, 255)
_WORD = (0, 65535)
_SHORT = (-32768, 32767)
_READINGS = [f"{sensor}_{axis}" for sensor in ("gyro", "force") for axis in _MOUNT] + ["roll", "pitch", "yaw"]
_REGISTERS = {
    "model": Register(0, 2, 0x7400),
    "firmware": Register(2, 1, 2),  # assumed
    "id": Register(3, 1, 200, _BYTE),
    "baud": Register(4, 1, 4, _BYTE),
    "return_delay": Register(5, 1, 0, _BYTE),
    "status_return_level": Register(16, 1, 2, _BYTE),
    "roll_offset": Register(18, 2, 0, _SHORT, signed=True),
    "pitch_offset": Register(20, 2, 0, _SHORT, signed=True),
    "yaw_offset": Register(22, 2, 0, _SHORT, signed=True),
    "power": Register(24, 1, 0, _BYTE),
    "leds": Register(25, 1, 0, _BYTE),
    "colour": Register(26, 2, 0x1F, _WORD),
    "buzzer": Register(28, 2, 0, _WORD),
    "buttons": Register(30, 1),
    "voltage": Register(31, 1),
    **{name: Register(32 + 2 * index, 2, signed=True) for index, name in enumerate(_READINGS)},
    "imu_control": Register(50, 1, 0, _BYTE),
}


class _BoardFraming(Protocol2):
    """The firmware's `dxlAddStuffing` leaves out the last two bytes of the data, and the CRC is taken afterwards.

    So stuffing does not move those two along. In their place goes whatever the transmit buffer already held there.
    """

    def __init__(self) -> None:
        super().__init__()
        self._buffer = bytearray()

    def reply(self, id: int, error: Error, alarms: int, data: bytes) -> bytes:
        packet = super().reply(id, error, alarms, data)
        self._buffer[: len(packet) - _BODY_START] = packet[_BODY_START:]
        return packet

    def _stuff(self, body: bytes) -> bytes:
        self._buffer[: len(body)] = body
        moved = super()._stuff(body[:-2])
        return moved + self._buffer[len(moved) : len(moved) + 2].ljust(2, b"\0")


class EmulatedBoard(Node):
    """Its roll, pitch and yaw are the true ones, less their offsets: its filter and its calibrations are left out."""

    signs = (-1, -1)
    """Of its roll and pitch against the body's. These follow from how it is mounted, but nobody has verified them."""

    def __init__(self, imu: Imu, voltage: float, switch: Callable[[bool], None], random: Random) -> None:
        super().__init__(_REGISTERS)
        self.framing = _BoardFraming()
        self.voltage = voltage
        """The battery's, in V. The board's register has the mean of the last second."""
        self._voltages = deque([voltage] * _VOLTAGE_SAMPLES, _VOLTAGE_SAMPLES)
        self._sampled = -math.inf
        self._imu = imu
        self._switch = switch
        self._random = random
        self._now = self._started = 0.0
        self._cut_at = math.inf
        self._powering = False

    def press(self, button: Button) -> None:
        self["buttons"] |= _BUTTON_BITS[button]
        if button == "reset":
            self._cut_at = self._now + _RESET_HOLD

    def release(self) -> None:
        self["buttons"] = 0
        self._cut_at = math.inf

    def brown_out(self, silence: float = 0.01) -> None:
        """Restart with the RAM reset, and so with the servos off, deaf for `silence` seconds."""
        self._reset(_RAM)
        self._started = self._now + silence
        self._voltages.extend([0.0] * _VOLTAGE_SAMPLES)
        self._supply()

    def hears(self, protocol: int, moment: float) -> bool:
        self.run(moment)
        return protocol == 2 and moment >= self._started and not self.silent

    def run(self, now: float) -> None:
        self._now = max(now, self._now)
        self._sampled = max(self._sampled, now - _VOLTAGE_SAMPLES * _VOLTAGE_INTERVAL)
        while self._sampled + _VOLTAGE_INTERVAL <= now:
            self._sampled += _VOLTAGE_INTERVAL
            self._voltages.append(self.voltage)
        if now >= self._cut_at:
            self["power"] = 0
            self._cut_at = math.inf
            self._supply()

    def read(self, address: int, count: int) -> bytes:
        if address >= len(self._memory):
            raise Refusal(Error.LENGTH)
        self["voltage"] = round(10 * sum(self._voltages) / _VOLTAGE_SAMPLES)
        if not self.frozen:
            self._measure()
        return bytes(self._memory[address : address + count]).ljust(count, b"\0")

    def write(self, address: int, data: bytes) -> None:
        """Bytes that cannot be written are passed over, with no error."""
        memory = self._memory[:address] + data + self._memory[address + len(data) :]
        for name, (start, size, _, accepts, _) in self._registers.items():
            if accepts and address - size < start < address + len(data):
                self[name] = int.from_bytes(memory[start : start + size], "little")
        self._supply()

    def _supply(self) -> None:
        if self._powering != (self["power"] == 1):
            self._powering = not self._powering
            self._switch(self._powering)

    def _measure(self) -> None:
        turn_rate, force, rotation = (array.tolist() for array in self._imu.inertial())
        sensors = ("gyro", turn_rate, _GYRO_NOISE, _GYRO_COUNTS), ("force", force, _FORCE_NOISE, _FORCE_COUNTS)
        for sensor, truth, noise, counts in sensors:
            for (axis, sign), value in zip(_MOUNT.items(), truth, strict=True):
                reading = round(self._random.gauss(sign * value, noise) * counts)
                self[f"{sensor}_{axis}"] = min(max(reading, _SHORT[0]), _SHORT[1])
        x, y, z = rotation[2]  # the world's up, in the body's frame
        angles = {
            "roll": self.signs[0] * math.atan2(y, z),
            "pitch": self.signs[1] * math.atan2(-x, math.hypot(y, z)),
            "yaw": math.atan2(rotation[1][0], rotation[0][0]),
        }
        for name, angle in angles.items():
            self[name] = round(angle * _ANGLE_COUNTS) - self[f"{name}_offset"]


class HumanoidEmulator(ServoBusEmulator):
    """The servos start without power. `voltage` is the battery's, and their torque is in proportion to it."""

    def __init__(
        self, bus: ServoBus, servos: Sequence[tuple[Servo, Joint]], imu: Imu, seed: int = 0, voltage: float = 12.0
    ) -> None:
        super().__init__(bus, servos, seed)
        self.board = EmulatedBoard(imu, voltage, self._switch, Random(f"board {seed}"))
        self._nodes.append(self.board)
        self._servo_voltage = 0  # tenths of a volt
        self._switch(False)

    def advance(self, now: float) -> None:
        if (voltage := round(10 * self.board.voltage)) != self._servo_voltage:
            self._servo_voltage = voltage
            for servo in self.servos.values():
                servo["voltage"] = voltage
        super().advance(now)

    def _switch(self, on: bool) -> None:
        for servo in self.servos.values():
            servo.brown_out(servo.boot_time if on else math.inf)
            servo.run(0.0)  # so that its joint is let go at once
