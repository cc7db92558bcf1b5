"""What ping-pong's task and its worlds exchange. A command is the `StoredRacket` that the step is to end with.

What the parts of ping-pong agree on.
"""

from typing import Annotated

from asobi.core.random_streams import Stream
from asobi.core.records import Record, Rows
from asobi.envs.task import Outcome
from asobi.physics.table_tennis.ball import StoredBall
from asobi.physics.table_tennis.racket import StoredRacket
from asobi.physics.vectors import Triple

PERIOD = 0.01  # s, of the racket's commands
SIGHTINGS = 8  # in one step, at most
ON_TARGET = 0.25  # m from the spot

STEREO = ("left", "right")
CAMERAS = (*STEREO, "player")

SHOT_STREAM, MATERIAL_STREAM, TARGET_STREAM, CONTACT_STREAM, SENSOR_STREAM = range(5)

IN_PLAY, RETURNED, LOST = range(3)
"""A ball's fates."""


class Target(Record):
    x: float  # m
    y: float
    speed: float  # m/s along the table's top, as it lands
    spin: float  # rad/s of topspin


class Stroke(Record):
    """The player's racket as it meets the ball."""

    marked: bool  # its markers face the camera. A recorded ball comes with no racket.
    normal: Triple
    velocity: Triple  # m/s


class Scenario(Record):
    """An episode begins as the ball leaves the player's racket."""

    ball: StoredBall
    stroke: Stroke
    materials: Annotated[Rows[float], 6]  # the fields of `Materials`
    contact: Stream  # for the scatter of the robot's stroke
    target: Target


class Sighting(Record):
    stamp: float  # s, when the frames were exposed, less the racket's `delay`
    position: Triple  # m


class Sensed(Record):
    time: float  # s since the episode began
    count: int  # of sightings that arrived in this step, the oldest first
    sightings: Annotated[Rows[Sighting], SIGHTINGS]
    stroke_seen: bool  # from when the player's racket has been found
    stroke_normal: Triple


class Truth(Record):
    time: float  # s
    ball: StoredBall
    racket: StoredRacket
    bounces: int  # on the robot's half, before the hit
    hit: bool
    nearest: float  # m between the ball and the middle of the racket since the bounce, until the hit
    fate: int
    landing: StoredBall  # as the ball that was hit first fell to the table's level


class Report(Outcome):
    success: bool
    returned: bool
    hit: bool
    landing_error: float
    speed_error: float
    spin_error: float
    reward_miss: float
    reward_hit: float
    reward_returned: float
    reward_accuracy: float
    reward_speed_error: float
    reward_spin_error: float


class Weights(Record):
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
    """The options as kernels read them."""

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
    error: float  # m, that the filter expects of a sighting
    latency: float  # s from an exposure until the racket can act on it
    reward_weights: Weights
