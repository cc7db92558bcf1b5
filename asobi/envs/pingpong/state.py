"""The constants and records that ping-pong's task and its worlds share.

The task gives a world a `Scenario` at each reset, and a command at each step. The command is the `StoredRacket` that
the racket should be at the end of the step. The world gives back `Sensed` and `Truth`.
"""

from typing import Annotated

from asobi.core.random_streams import Stream
from asobi.core.records import Record, Rows
from asobi.envs.task import Outcome
from asobi.physics.table_tennis.ball import StoredBall
from asobi.physics.table_tennis.racket import StoredRacket
from asobi.physics.vectors import StoredVec

CONTROL_PERIOD = 0.01  # s between the racket's commands
MAX_SIGHTINGS = 8  # in one step
TARGET_RADIUS = 0.25  # m from the target, within which a return is a success

# The cameras, by their names in the rig. The stereo pair tracks the ball, and `player` watches the player's racket.
STEREO_CAMERAS = ("left", "right")
CAMERAS = (*STEREO_CAMERAS, "player")

# The purposes of an episode's random streams.
SHOT_STREAM, MATERIAL_STREAM, TARGET_STREAM, CONTACT_STREAM, SENSOR_STREAM = range(5)

# The values of `Truth.ball_status`.
IN_PLAY, RETURNED, LOST = range(3)


class Target(Record):
    """Where and how the robot's return should land."""

    x: float  # m
    y: float  # m
    speed: float  # m/s, horizontal
    spin: float  # rad/s of topspin


class PlayerStroke(Record):
    """The player's racket at the moment that it hits the ball."""

    markers_visible: bool  # its markers face the camera. This is false for a measured ball, which has no racket.
    normal: StoredVec
    velocity: StoredVec  # m/s


class Scenario(Record):
    """What is sampled for one episode. The episode begins as the ball leaves the player's racket."""

    ball: StoredBall
    stroke: PlayerStroke
    materials: Annotated[Rows[float], 6]  # the fields of `Materials`, in order
    contact_stream: Stream  # for the random error of the robot's stroke
    target: Target


class Sighting(Record):
    """One measurement of the ball's position by the stereo cameras."""

    stamp: float  # s, when the frames were exposed, minus the racket's `delay`
    position: StoredVec  # m


class Sensed(Record):
    """What the cameras delivered in one step."""

    time: float  # s since the episode began
    count: int  # the number of sightings that arrived in this step
    sightings: Annotated[Rows[Sighting], MAX_SIGHTINGS]  # the oldest first
    stroke_seen: bool  # true from when the player's racket has been found
    stroke_normal: StoredVec  # the normal of the player's racket as it hit the ball


class Truth(Record):
    """What really happened. The reward and the metrics are computed from it."""

    time: float  # s since the episode began
    ball: StoredBall
    racket: StoredRacket
    bounces: int  # on the robot's half, before the hit
    hit: bool  # the robot's racket has touched the ball
    miss_distance: float  # m, the least between the ball and the middle of the racket, from the bounce until the hit
    ball_status: int  # `IN_PLAY`, `RETURNED` or `LOST`
    landing: StoredBall  # the ball as it first fell to the table's level after the hit


class Report(Outcome):
    """The metrics and the reward terms. docs/pingpong.md defines them."""

    success: bool
    returned: bool
    hit: bool
    landing_error: float  # m
    speed_error: float  # m/s
    spin_error: float  # rad/s
    cost: float  # always 0, since nobody is within the racket's reach
    reward_miss: float
    reward_hit: float
    reward_returned: float
    reward_accuracy: float
    reward_speed_error: float
    reward_spin_error: float


class WeightsRecord(Record):
    """The option `reward_weights`, for kernels."""

    miss: float
    hit: float
    returned: float
    accuracy: float
    speed_error: float
    spin_error: float


class Range(Record):
    low: float
    high: float


class Settings(Record):
    """The options as kernels read them. The fields are filled by name from `ReturnOptions`."""

    target_x: Range
    target_y: Range
    target_speed: Range
    target_spin: Range
    stroke_seen: float
    follow_return: bool
    estimate_spin: bool
    noise: float
    contact_noise: float
    randomize: float
    sighting_std: float  # m on each axis, the measurement noise that the filter assumes
    latency: float  # s from an exposure until the racket can act on it. This is the total, and not the option.
    reward_weights: WeightsRecord
