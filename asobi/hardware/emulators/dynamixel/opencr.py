"""The emulator of the OP3's OpenCR board and the servos that it powers, written from ROBOTIS's firmware opencr_op3."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from random import Random
from typing import Literal

from asobi.hardware.emulators.dynamixel.bus import ServoBusEmulator
from asobi.hardware.emulators.dynamixel.packets import Error, InstructionError, Protocol2
from asobi.hardware.emulators.dynamixel.servo import BusDevice
from asobi.hardware.emulators.dynamixel.tables import Register
from asobi.hardware.emulators.interface import Imu, Joint
from asobi.rigs.parts import Servo, ServoBus

Button = Literal["mode", "start", "user", "reset"]

_BUTTON_BITS = {"mode": 1, "start": 2, "user": 4, "reset": 8}
_RESET_HOLD_TIME = 0.1  # s after which the Reset button cuts the servos' power
_GYRO_COUNTS = 32800 / math.radians(2000)  # for each rad/s
_ACCELEROMETER_COUNTS = 32768 / (2 * 9.80665)  # for each m/s²
_ANGLE_COUNTS = 1800 / math.pi  # for each rad
_GYRO_NOISE = 0.002  # rad/s, one standard deviation; assumed
_ACCELEROMETER_NOISE = 0.02  # m/s², one standard deviation; assumed
_VOLTAGE_SAMPLES = 10  # in the mean that the board reports
_VOLTAGE_SAMPLE_PERIOD = 0.101  # s
_AXIS_SIGNS = {"x": -1, "y": -1, "z": 1}  # the board faces backwards
_RAM_START = 24  # an address

_BYTE = (0, 255)
_UINT16 = (0, 65535)
_INT16 = (-32768, 32767)
_IMU_REGISTERS = ("gyro_x", "gyro_y", "gyro_z", "acc_x", "acc_y", "acc_z", "roll", "pitch", "yaw")
_REGISTERS = {
    "model": Register(0, 2, 0x7400),
    "firmware": Register(2, 1, 2),  # assumed
    "id": Register(3, 1, 200, _BYTE),
    "baud": Register(4, 1, 4, _BYTE),
    "return_delay": Register(5, 1, 0, _BYTE),
    "status_return_level": Register(16, 1, 2, _BYTE),
    "roll_offset": Register(18, 2, 0, _INT16, signed=True),
    "pitch_offset": Register(20, 2, 0, _INT16, signed=True),
    "yaw_offset": Register(22, 2, 0, _INT16, signed=True),
    "power": Register(24, 1, 0, _BYTE),
    "leds": Register(25, 1, 0, _BYTE),
    "colour": Register(26, 2, 0x1F, _UINT16),
    "buzzer": Register(28, 2, 0, _UINT16),
    "buttons": Register(30, 1),
    "voltage": Register(31, 1),
    **{name: Register(32 + 2 * index, 2, signed=True) for index, name in enumerate(_IMU_REGISTERS)},
    "imu_control": Register(50, 1, 0, _BYTE),
}


class _OpenCRFraming(Protocol2):
    """Protocol 2.0 with the firmware's bug in byte stuffing.

    Its `dxlAddStuffing` leaves out the last two bytes of the data, so stuffing does not move them along. Whatever the
    transmit buffer already held is sent in their place. The CRC is computed afterwards, and so is valid.
    """

    def __init__(self) -> None:
        super().__init__()
        self._transmit_buffer = bytearray()

    def status_packet(self, id: int, error: Error, alarms: int, data: bytes) -> bytes:
        packet = super().status_packet(id, error, alarms, data)
        self._transmit_buffer[: len(packet) - self._BODY_START] = packet[self._BODY_START :]
        return packet

    def _stuff(self, body: bytes) -> bytes:
        self._transmit_buffer[: len(body)] = body
        stuffed = super()._stuff(body[:-2])
        return stuffed + self._transmit_buffer[len(stuffed) : len(stuffed) + 2].ljust(2, b"\0")


class EmulatedOpenCR(BusDevice):
    """The board. Its roll, pitch and yaw are the true ones minus their offsets, with no filter and no calibration.

    Args:
        imu: The simulated trunk.
        voltage: The battery's voltage, in V.
        switch_servos: Is called when the board turns the servos' power on (True) or off (False).
        random: The source of the sensors' noise.
    """

    signs = (-1, -1)
    """The signs of the board's roll and pitch against the body's. They follow from its mounting, but are unverified."""

    def __init__(self, imu: Imu, voltage: float, switch_servos: Callable[[bool], None], random: Random) -> None:
        super().__init__(_REGISTERS)
        self.framing = _OpenCRFraming()
        self.voltage = voltage
        """The battery's voltage, in V. The board's register has the mean of the last second."""
        self._voltage_samples = deque([voltage] * _VOLTAGE_SAMPLES, _VOLTAGE_SAMPLES)
        self._sampled_at = -math.inf
        self._imu = imu
        self._switch_servos = switch_servos
        self._random = random
        self._now = 0.0
        self._booted_at = 0.0
        self._power_cut_at = math.inf
        self._servos_powered = False

    def press(self, button: Button) -> None:
        """Hold a button down until `release`."""
        self["buttons"] |= _BUTTON_BITS[button]
        if button == "reset":
            self._power_cut_at = self._now + _RESET_HOLD_TIME

    def release(self) -> None:
        """Release every button."""
        self["buttons"] = 0
        self._power_cut_at = math.inf

    def brown_out(self, silence: float = 0.01) -> None:
        """Restart with the RAM reset, which turns the servos off, and receive nothing for `silence` seconds."""
        self._restore_defaults(_RAM_START)
        self._booted_at = self._now + silence
        self._voltage_samples.extend([0.0] * _VOLTAGE_SAMPLES)
        self._update_servo_power()

    def receives(self, protocol: int, time: float) -> bool:
        self.advance(time)
        return protocol == 2 and time >= self._booted_at and not self.silent

    def advance(self, now: float) -> None:
        self._now = max(now, self._now)
        self._sampled_at = max(self._sampled_at, now - _VOLTAGE_SAMPLES * _VOLTAGE_SAMPLE_PERIOD)
        while self._sampled_at + _VOLTAGE_SAMPLE_PERIOD <= now:
            self._sampled_at += _VOLTAGE_SAMPLE_PERIOD
            self._voltage_samples.append(self.voltage)
        if now >= self._power_cut_at:
            self["power"] = 0
            self._power_cut_at = math.inf
            self._update_servo_power()

    def read(self, address: int, count: int) -> bytes:
        if address >= len(self._memory):
            raise InstructionError(Error.LENGTH)
        self["voltage"] = round(10 * sum(self._voltage_samples) / _VOLTAGE_SAMPLES)
        if not self.frozen:
            self._read_imu()
        return bytes(self._memory[address : address + count]).ljust(count, b"\0")

    def write(self, address: int, data: bytes) -> None:
        """Bytes that cannot be written are skipped, with no error."""
        memory = self._memory[:address] + data + self._memory[address + len(data) :]
        for name, (start, size, _, write_range, _) in self._registers.items():
            overlaps = address - size < start < address + len(data)
            if write_range and overlaps:
                self[name] = int.from_bytes(memory[start : start + size], "little")
        self._update_servo_power()

    def _update_servo_power(self) -> None:
        powered = self["power"] == 1
        if powered != self._servos_powered:
            self._servos_powered = powered
            self._switch_servos(powered)

    def _read_imu(self) -> None:
        turn_rate, force, rotation = (array.tolist() for array in self._imu.inertial())
        self._set_sensor("gyro", turn_rate, _GYRO_NOISE, _GYRO_COUNTS)
        self._set_sensor("acc", force, _ACCELEROMETER_NOISE, _ACCELEROMETER_COUNTS)
        x, y, z = rotation[2]  # the world's up, in the body's frame
        angles = {
            "roll": self.signs[0] * math.atan2(y, z),
            "pitch": self.signs[1] * math.atan2(-x, math.hypot(y, z)),
            "yaw": math.atan2(rotation[1][0], rotation[0][0]),
        }
        for name, angle in angles.items():
            self[name] = round(angle * _ANGLE_COUNTS) - self[f"{name}_offset"]

    def _set_sensor(self, sensor: str, true_values: list[float], noise: float, counts_per_unit: float) -> None:
        """Set the three registers of the gyro or the accelerometer."""
        for (axis, sign), value in zip(_AXIS_SIGNS.items(), true_values, strict=True):
            reading = round(self._random.gauss(sign * value, noise) * counts_per_unit)
            self[f"{sensor}_{axis}"] = min(max(reading, _INT16[0]), _INT16[1])


class HumanoidEmulator(ServoBusEmulator):
    """A servo bus with an OpenCR on it. The servos start without power.

    `voltage` is the battery's, in V. The servos' torque is proportional to it.
    """

    def __init__(
        self, bus: ServoBus, servos: Sequence[tuple[Servo, Joint]], imu: Imu, seed: int = 0, voltage: float = 12.0
    ) -> None:
        super().__init__(bus, servos, seed)
        self.board = EmulatedOpenCR(imu, voltage, self._switch_servos, Random(f"board {seed}"))
        self._devices.append(self.board)
        self._servo_decivolts = 0
        self._switch_servos(False)

    def advance(self, now: float) -> None:
        decivolts = round(10 * self.board.voltage)
        if decivolts != self._servo_decivolts:
            self._servo_decivolts = decivolts
            for servo in self.servos.values():
                servo["voltage"] = decivolts
        super().advance(now)

    def _switch_servos(self, on: bool) -> None:
        for servo in self.servos.values():
            servo.brown_out(servo.boot_time if on else math.inf)
            servo.advance(0.0)  # no time passes, but the joint goes limp at once
