"""The layouts of ping-pong's observations and actions. All vectors are in the table's frame."""

from typing import Annotated

from asobi.core.layout import Quantity
from asobi.core.records import Record, Rows, Single

# Estimates are clipped at these bounds.
MAX_POSITION = 5.0  # m
MAX_VELOCITY = 40.0  # m/s
MAX_SPIN = 1500.0  # rad/s
MAX_SPIN_STD = 200.0  # rad/s
MAX_TIME = 1.5  # s
MAX_BOUNCES = 2

AXES = ("x", "y", "z")

_Present = Annotated[Single, Quantity("m", -MAX_POSITION, MAX_POSITION, "predicted forward to the present time")]
_Gap = Annotated[Single, Quantity("m", -MAX_POSITION, MAX_POSITION, "from the racket to the hitting point")]
_Commanded = Annotated[Single, Quantity("m", -MAX_POSITION, MAX_POSITION, "as last commanded")]
_VelocityCommand = Annotated[Single, Quantity("", -1, 1, "the racket's velocity, as a fraction of `max_speed`")]
Position = Annotated[Rows[Annotated[Single, Quantity("m", -MAX_POSITION, MAX_POSITION, "")]], AXES]
Velocity = Annotated[Rows[Annotated[Single, Quantity("m/s", -MAX_VELOCITY, MAX_VELOCITY, "")]], AXES]
Spin = Annotated[Rows[Annotated[Single, Quantity("rad/s", -MAX_SPIN, MAX_SPIN, "")]], AXES]


class BallObservation(Record):
    """The Kalman filter's estimate of the ball."""

    tracked: Annotated[Single, Quantity("", 0, 1, "1 while the filter tracks a ball; otherwise all of `ball` is 0")]
    position: Annotated[Rows[_Present], AXES]
    velocity: Velocity
    spin: Spin
    spin_doubt: Annotated[Single, Quantity("rad/s", 0, MAX_SPIN_STD, "the standard deviation of each spin component")]
    drag: Annotated[Single, Quantity("", 0, 2, "as a fraction of the nominal drag")]
    bounces: Annotated[Single, Quantity("", 0, MAX_BOUNCES, "on the robot's half")]


class HittingPointObservation(Record):
    """The estimated ball, predicted forward to a good point at which to hit it. See `interception`."""

    due: Annotated[Single, Quantity("", 0, 1, "1 if a ball is coming to be hit; otherwise all of `meeting` is 0")]
    time: Annotated[Single, Quantity("s", -MAX_TIME, MAX_TIME, "until the ball, once bounced, is at the hitting point")]
    gap: Annotated[Rows[_Gap], AXES]
    position: Position
    velocity: Velocity
    spin: Spin


class RacketObservation(Record):
    """The robot's racket."""

    position: Annotated[Rows[_Commanded], AXES]
    velocity: Velocity
    yaw: Annotated[Single, Quantity("rad", -1.5, 1.5, "0 faces the player, and positive is towards +x")]
    pitch: Annotated[Single, Quantity("rad", -1.5, 1.5, "positive is upwards")]


class TargetObservation(Record):
    """Where and how the return should land."""

    x: Annotated[Single, Quantity("m", -1, 1, "where the return should land")]
    y: Annotated[Single, Quantity("m", 0, 1.5, "")]
    speed: Annotated[Single, Quantity("m/s", 0, 10, "horizontal, as the return lands")]
    spin: Annotated[Single, Quantity("rad/s", -200, 400, "topspin")]


class Observation(Record):
    """What a policy sees. `observations.fill_observations` fills it."""

    ball: BallObservation
    meeting: HittingPointObservation
    racket: RacketObservation
    target: TargetObservation


class Action(Record):
    """What a policy asks of the racket. `rules.apply_actions` turns it into a command."""

    velocity: Annotated[Rows[_VelocityCommand], AXES]
    yaw: Annotated[Single, Quantity("", -1, 1, "the angle to turn to, as a fraction of `max_tilt`")]
    pitch: Annotated[Single, Quantity("", -1, 1, "")]


def mirrored(name: str) -> tuple[str, float]:
    """Return the field that takes the place of `name` when left and right are exchanged, and its sign."""
    # Spin is an axial vector, so a mirror negates the components that it leaves alone in a position.
    negated = ("spin.y", "spin.z") if "spin." in name else (".x", "yaw")
    sign = -1.0 if name.endswith(negated) else 1.0
    return name, sign
