"""The driver of the OP3's OpenCR board, which has the servos' power switch, an IMU and four buttons.

The facts are from ROBOTIS's firmware opencr_op3. The functions at the end check the IMU's own roll and pitch against
its accelerometer, which at rest points straight up.
"""

import math
import struct
from collections.abc import Sequence

import numpy as np

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel.bus import NO_REPLY_MESSAGE, Bus
from asobi.hardware.devices.dynamixel.tables import MODEL_NUMBER, VOLTAGE_UNIT, Register, StatusPacket
from asobi.hardware.devices.interface import Fault, TrunkState, Vector

OPENCR_ID = 200
# A report runs from the power switch to the end of the table, so it ends with three bytes that are not used. That is
# because the firmware's byte stuffing corrupts the last two bytes of a reply, or leaves them unstuffed, under a good
# CRC.
OPENCR_REPORT_SPAN = Register(24, 27)
_REPORT_FIELDS = struct.Struct("<B5xBB6h2h3x")  # power, buttons, voltage, gyro and accelerometer, roll and pitch
_IMU_BYTES = slice(8, 20)  # the gyro and the accelerometer in a report
_OPENCR_MODEL_NUMBER = 0x7400
_SERVO_POWER = Register(24, 1)
_POWER_ATTEMPTS = 5  # as in the maker's start-up
_POWER_RETRY_DELAY = 0.1  # s, likewise
_RESET_BUTTON_BIT = 8
_GRAVITY = 9.80665  # m/s², the standard g
_GYRO_UNIT = math.radians(2000) / 32800  # rad/s
_ACCELEROMETER_UNIT = 2 * _GRAVITY / 32768  # m/s²
_ANGLE_UNIT = math.radians(0.1)
_MAX_ANGLE = 2000  # in that unit: half a turn, and some more for the board's offsets

# The thresholds of the tilt check are all assumed.
_TILT_TOLERANCE = math.radians(5)
_MAX_RESTING_TURN_RATE = 0.3  # rad/s, which allows for the hands that hold the robot
_RESTING_GRAVITY_TOLERANCE = 1.5  # m/s² either side of g


class OpenCR:
    """The board, on the servos' bus.

    Args:
        device: The name of the device in a `Fault`.
        bus: The servos' bus.
        clock: The clock that stamps the readings.
        tilt_signs: The factors, 1 or -1, that turn the board's roll and pitch into the body's.
        timeout: The seconds for which the board may give no good report.
    """

    state: TrunkState
    """The last accepted reading. Its voltage is a mean over a second."""

    def __init__(self, device: str, bus: Bus, clock: Clock, tilt_signs: tuple[int, int], timeout: float) -> None:
        self._device = device
        self._bus = bus
        self._clock = clock
        self._tilt_signs = tilt_signs
        self._timeout = timeout
        self._last_imu_bytes = b""  # empty until the first good report after `power_up`
        self._bad_reports = 0  # in a row
        reply = bus.read(OPENCR_ID, MODEL_NUMBER)
        if reply is None:
            raise self.fault("does not answer. Check the power switch, and the baud (an OP3 is at 2000000)")
        number = reply.unsigned(MODEL_NUMBER)
        if number != _OPENCR_MODEL_NUMBER:
            raise self.fault(
                f"has the model number {number}, but with the OP3's firmware it would be {_OPENCR_MODEL_NUMBER}"
            )

    def fault(self, problem: str) -> Fault:
        """Return a `Fault` whose message starts with the board's name."""
        return Fault(self._device, f"the OpenCR (id {OPENCR_ID}) {problem}")

    def power_up(self) -> None:
        """Switch the servos' power on. Servos that had no power start limp, and take a while to answer."""
        for _ in range(_POWER_ATTEMPTS):
            if self._read_or_fault(_SERVO_POWER).unsigned(_SERVO_POWER) == 1:
                break
            self._bus.write_group(_SERVO_POWER, {OPENCR_ID: _SERVO_POWER.encode(1)})
            self._bus.drain(_POWER_RETRY_DELAY)
        self._last_imu_bytes = b""
        self.read()

    def cut_power(self) -> None:
        """Switch the servos' power off."""
        self._bus.write_group(_SERVO_POWER, {OPENCR_ID: _SERVO_POWER.encode(0)})

    def read(self) -> TrunkState:
        """Read the board by itself, without the servos."""
        requested_at = self._clock.now()
        report = self._read_or_fault(OPENCR_REPORT_SPAN)
        self.handle_report(report, requested_at, self._clock.now())
        return self.state

    def handle_report(self, report: StatusPacket | None, requested_at: float, received_at: float) -> None:
        """Accept a report, or count it as bad. Raise `Fault` if the first is bad, or if they are bad for too long."""
        problem = self._try_accept(report, requested_at)
        if problem:
            self._bad_reports += 1
            if not self._last_imu_bytes or (self._bad_reports > 1 and received_at - self.state.time > self._timeout):
                raise self.fault(problem)

    def _try_accept(self, report: StatusPacket | None, time: float) -> str | None:
        """Accept a report, or return what is wrong with it. A loss of the servos' power raises `Fault` at once."""
        if report is None:
            return NO_REPLY_MESSAGE
        if report.error:
            return f"answers with the error byte {report.error:#04x}"
        power, buttons, voltage, gyro_x, gyro_y, gyro_z, x, y, z, roll, pitch = _REPORT_FIELDS.unpack(report.data)
        if buttons & _RESET_BUTTON_BIT:
            raise self.fault("has its Reset button down, which cuts the servos' power")
        if power != 1:
            raise self.fault("has the servos' power off; its Reset button was held, or its own power dipped")
        if max(abs(roll), abs(pitch)) > _MAX_ANGLE:
            return f"gives a roll of {roll / 10:.0f}° and a pitch of {pitch / 10:.0f}°, which cannot be"
        # The board has no clock to check, but a live sensor's noise never repeats exactly.
        if report.data[_IMU_BYTES] == self._last_imu_bytes:
            return "has a frozen IMU: its readings do not change"
        self._last_imu_bytes = report.data[_IMU_BYTES]
        self._bad_reports = 0
        self.state = TrunkState(
            time=time,
            turn_rate=(-gyro_x * _GYRO_UNIT, -gyro_y * _GYRO_UNIT, gyro_z * _GYRO_UNIT),  # the board faces backwards
            specific_force=(-x * _ACCELEROMETER_UNIT, -y * _ACCELEROMETER_UNIT, z * _ACCELEROMETER_UNIT),
            roll=self._tilt_signs[0] * roll * _ANGLE_UNIT,
            pitch=self._tilt_signs[1] * pitch * _ANGLE_UNIT,
            voltage=voltage * VOLTAGE_UNIT,
        )
        return None

    def _read_or_fault(self, span: Register) -> StatusPacket:
        reply = self._bus.read(OPENCR_ID, span)
        if reply is None:
            raise self.fault("has stopped answering")
        return reply


def up_vector(roll: float, pitch: float) -> Vector:
    """Return the unit vector that points up, in the frame of a body with this roll and pitch in radians."""
    return -math.sin(pitch), math.sin(roll) * math.cos(pitch), math.cos(roll) * math.cos(pitch)


def tilt_problem(states: Sequence[TrunkState]) -> str | None:
    """Return what is wrong, unless consecutive `states` are at rest, with a tilt that agrees with the accelerometer.

    Directions are compared, and not angles, because a robot that lies on its face has no defined roll.
    """
    for state in states:
        turn_rate = math.hypot(*state.turn_rate)
        force = math.hypot(*state.specific_force)
        if turn_rate > _MAX_RESTING_TURN_RATE or abs(force - _GRAVITY) > _RESTING_GRAVITY_TOLERANCE:
            return f"is not at rest: it reads {turn_rate:.1f} rad/s and {force:.1f} m/s²; hold the robot still"
    x, y, z = np.mean([state.specific_force for state in states], axis=0).tolist()
    roll = states[-1].roll
    pitch = states[-1].pitch
    if _angle_between(up_vector(roll, pitch), (x, y, z)) <= _TILT_TOLERANCE:
        return None
    advice = "check its mounting and its offsets"
    sign_flips = {"its roll": (-roll, pitch), "its pitch": (roll, -pitch), "both": (-roll, -pitch)}
    for name, angles in sign_flips.items():
        if _angle_between(up_vector(*angles), (x, y, z)) <= _TILT_TOLERANCE:
            advice = f"reverse the sign of {name}"
            break
    reported = _format_degrees(roll, pitch)
    measured = _format_degrees(math.atan2(y, z), math.atan2(-x, math.hypot(y, z)))
    return f"gives a roll and pitch of {reported}, but its accelerometer gives {measured}; {advice}"


def verifiable_signs(state: TrunkState) -> tuple[bool, bool]:
    """Whether the body leans far enough for `tilt_problem` to catch a wrong sign of the roll, and of the pitch."""
    up = up_vector(state.roll, state.pitch)
    roll_is_verifiable = _angle_between(up, up_vector(-state.roll, state.pitch)) > 2 * _TILT_TOLERANCE
    pitch_is_verifiable = _angle_between(up, up_vector(state.roll, -state.pitch)) > 2 * _TILT_TOLERANCE
    return roll_is_verifiable, pitch_is_verifiable


def _angle_between(first: Vector, second: Vector) -> float:
    return math.atan2(np.linalg.norm(np.cross(first, second)), np.dot(first, second))


def _format_degrees(roll: float, pitch: float) -> str:
    return f"{round(math.degrees(roll))}° and {round(math.degrees(pitch))}°"
