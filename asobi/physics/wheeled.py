"""A two-wheeled base that follows speed commands within its acceleration limits."""

from cmath import rect
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, vary
from asobi.core.records import Record
from asobi.physics.geometry import Point, Pose, clamp, direction

# How far each constant varies between episodes at `randomize=1`, as a share either way. Both assumed.
ACCELERATION_SPREAD = 0.2
GAIN_SPREAD = 0.03


class Twist(Record):
    speed: float  # m/s, forward
    turn_rate: float  # rad/s, anticlockwise


class Base(Twist):
    pose: Pose


class Motion(NamedTuple):
    """By odometry, in the field's frame."""

    position: Point  # m
    heading: float  # rad
    speed: float  # m/s
    turn_rate: float  # rad/s

    @property
    def facing(self) -> Point:
        return rect(1.0, self.heading)


class Motors(Record):
    acceleration: float  # m/s²
    turn_acceleration: float  # rad/s²
    gain: float  # the speed reached over the speed commanded


@kernel
def draw_motors(motors: Motors, stream: Stream, acceleration: float, turn_acceleration: float, scale: float) -> None:
    motors.acceleration = vary(stream, acceleration, scale * ACCELERATION_SPREAD)
    motors.turn_acceleration = vary(stream, turn_acceleration, scale * ACCELERATION_SPREAD)
    motors.gain = vary(stream, 1.0, scale * GAIN_SPREAD)


@kernel
def _ramp(value: float, target: float, rate: float, period: float) -> tuple[float, float]:
    """Move `value` towards `target` at `rate`. Returns its final value and its integral over the period."""
    change = clamp(target - value, -rate * period, rate * period)
    final = value + change
    return final, final * period - change * abs(change) / (2.0 * rate)


@kernel
def drive(base: Base, command: Twist, motors: Motors, period: float) -> None:
    """Advance `base` by `period` seconds, along the chord of its arc."""
    base.speed, distance = _ramp(base.speed, motors.gain * command.speed, motors.acceleration, period)
    base.turn_rate, turn = _ramp(base.turn_rate, motors.gain * command.turn_rate, motors.turn_acceleration, period)
    half_turn = direction(0.5 * turn)
    chord = base.pose.facing * half_turn
    base.pose.position += chord * distance
    base.pose.facing = chord * half_turn
