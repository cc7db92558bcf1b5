"""The OP3's OpenCR board: the servos' power switch, an IMU and four buttons. From ROBOTIS's firmware opencr_op3.

Checks an IMU's own roll and pitch against its accelerometer, which at rest points straight up.
"""

import math
import struct
from collections.abc import Sequence

import numpy as np

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel.bus import UNHEARD, Bus
from asobi.hardware.devices.dynamixel.tables import MODEL_NUMBER, VOLTAGE_UNIT, Register, Reply
from asobi.hardware.devices.interface import Fault, TrunkState, Vector

GRAVITY = 9.80665  # m/s², the standard g
# All assumed.
_TOLERANCE = math.radians(5)
_RESTING_TURN_RATE = 0.3  # rad/s, which allows for the hands that hold it
_RESTING_FORCE = 1.5  # m/s² either side of g


def doubt_tilt(states: Sequence[TrunkState]) -> str | None:
    """What is wrong with some states in a row, if they do not show the two agreeing at rest."""
    for state in states:
        turn_rate = math.hypot(*state.turn_rate)
        force = math.hypot(*state.specific_force)
        if turn_rate > _RESTING_TURN_RATE or abs(force - GRAVITY) > _RESTING_FORCE:
            return f"is not at rest: it reads {turn_rate:.1f} rad/s and {force:.1f} m/s²; hold the robot still"
    x, y, z = np.mean([state.specific_force for state in states], axis=0).tolist()
    roll = states[-1].roll
    pitch = states[-1].pitch
    if _apart(vertical(roll, pitch), (x, y, z)) <= _TOLERANCE:
        return None
    flips = {"its roll": (-roll, pitch), "its pitch": (roll, -pitch), "both": (-roll, -pitch)}
    cure = next((name for name, angles in flips.items() if _apart(vertical(*angles), (x, y, z)) <= _TOLERANCE), None)
    given = _degrees(roll, pitch)
    felt = _degrees(math.atan2(y, z), math.atan2(-x, math.hypot(y, z)))
    advice = f"reverse the sign of {cure}" if cure else "check its mounting and its offsets"
    return f"gives a roll and pitch of {given}, but its accelerometer gives {felt}; {advice}"


def signs_shown(state: TrunkState) -> tuple[bool, bool]:
    """Whether it leans far enough for a wrong sign of its roll, and of its pitch, to be sure to disagree."""
    roll = state.roll
    pitch = state.pitch
    up = vertical(roll, pitch)
    return _apart(up, vertical(-roll, pitch)) > 2 * _TOLERANCE, _apart(up, vertical(roll, -pitch)) > 2 * _TOLERANCE


def vertical(roll: float, pitch: float) -> Vector:
    """In the body's frame. Directions are compared and not angles, because a robot on its face has no roll."""
    return -math.sin(pitch), math.sin(roll) * math.cos(pitch), math.cos(roll) * math.cos(pitch)


def _apart(one: Vector, other: Vector) -> float:
    return math.atan2(np.linalg.norm(np.cross(one, other)), np.dot(one, other))


def _degrees(roll: float, pitch: float) -> str:
    return f"{round(math.degrees(roll))}° and {round(math.degrees(pitch))}°"


ID = 200
# From the power switch to the end of the table. The firmware's byte stuffing spoils the last two bytes of a reply, or
# leaves them unstuffed, under a good CRC. So the report runs on for three bytes that are not used.
REPORT = Register(24, 27)
_FIELDS = struct.Struct("<B5xBB6h2h3x")  # power, buttons, voltage, gyro and accelerometer, roll and pitch
_SENSORS = slice(8, 20)  # of the report's bytes
_MODEL = 0x7400
_POWER = Register(24, 1)
_POWER_TRIES = 5  # as in the maker's start-up
_POWER_RETRY_TIME = 0.1  # s, likewise
_RESET = 8
_GYRO_UNIT = math.radians(2000) / 32800  # rad/s
_FORCE_UNIT = 2 * GRAVITY / 32768  # m/s²
_ANGLE_UNIT = math.radians(0.1)
_LARGEST_ANGLE = 2000  # in that unit: half a turn, and some more for the board's offsets


class Board:
    """`signs` turn its roll and pitch into the body's. `patience` is the seconds for which it may say nothing new."""

    state: TrunkState
    """The last that could be believed. Its voltage is a mean over a second."""

    def __init__(self, device: str, bus: Bus, clock: Clock, signs: tuple[int, int], patience: float) -> None:
        self._device = device
        self._bus = bus
        self._clock = clock
        self._signs = signs
        self._patience = patience
        self._sensors = b""
        self._misses = 0
        reply = bus.read(ID, MODEL_NUMBER)
        if reply is None:
            raise self.fault("does not answer. Check the power switch, and the baud (an OP3 is at 2000000)")
        if (number := reply.unsigned(MODEL_NUMBER)) != _MODEL:
            raise self.fault(f"has the model number {number}, but with the OP3's firmware it would be {_MODEL}")

    def fault(self, problem: str) -> Fault:
        return Fault(self._device, f"the OpenCR (id {ID}) {problem}")

    def power_up(self) -> None:
        """Switch the servos' power on. Those that had none start limp, and take a while to answer."""
        for _ in range(_POWER_TRIES):
            if self._fetch(_POWER).unsigned(_POWER) == 1:
                break
            self._bus.write_group(_POWER, {ID: _POWER.encode(1)})
            self._bus.drain(_POWER_RETRY_TIME)
        self._sensors = b""
        self.read()

    def cut_power(self) -> None:
        self._bus.write_group(_POWER, {ID: _POWER.encode(0)})

    def read(self) -> TrunkState:
        """Ask it alone."""
        asked = self._clock.now()
        self.take(self._fetch(REPORT), asked, self._clock.now())
        return self.state

    def take(self, report: Reply | None, asked: float, answered: float) -> None:
        """Believe a report, or count it as missed. A run of misses is a fault."""
        if doubt := self._believe(report, asked):
            self._misses += 1
            if not self._sensors or (self._misses > 1 and answered - self.state.time > self._patience):
                raise self.fault(doubt)

    def _believe(self, report: Reply | None, time: float) -> str | None:
        if report is None:
            return UNHEARD
        if report.error:
            return f"answers with the error byte {report.error:#04x}"
        power, buttons, voltage, turn_x, turn_y, turn_z, x, y, z, roll, pitch = _FIELDS.unpack(report.data)
        if buttons & _RESET:
            raise self.fault("has its Reset button down, which cuts the servos' power")
        if power != 1:
            raise self.fault("has the servos' power off; its Reset button was held, or its own power dipped")
        if max(abs(roll), abs(pitch)) > _LARGEST_ANGLE:
            return f"gives a roll of {roll / 10:.0f}° and a pitch of {pitch / 10:.0f}°, which cannot be"
        if report.data[_SENSORS] == self._sensors:  # it has no clock to go by, but a live sensor is never this quiet
            return "has a frozen IMU: its readings do not change"
        self._sensors = report.data[_SENSORS]
        self._misses = 0
        self.state = TrunkState(
            time=time,
            turn_rate=(-turn_x * _GYRO_UNIT, -turn_y * _GYRO_UNIT, turn_z * _GYRO_UNIT),  # the board faces backwards
            specific_force=(-x * _FORCE_UNIT, -y * _FORCE_UNIT, z * _FORCE_UNIT),
            roll=self._signs[0] * roll * _ANGLE_UNIT,
            pitch=self._signs[1] * pitch * _ANGLE_UNIT,
            voltage=voltage * VOLTAGE_UNIT,
        )
        return None

    def _fetch(self, span: Register) -> Reply:
        reply = self._bus.read(ID, span)
        if reply is None:
            raise self.fault("has stopped answering")
        return reply
