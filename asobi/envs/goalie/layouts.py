"""The layouts of the goalie's observations and actions.

The ball is in the field's frame, with x out from the goal line and y to the left. The origin is the middle of the goal
line, where the robot waits.

`Sighting`, `Forecast` and `Decision` belong to both environments. For `Goalie` alone, add a field to
`GoalieObservation`, and fill it in `observations.observe_goalie`. If a new field changes sign when left and right are
exchanged, list it in `_NEGATED_IN_MIRROR`.
"""

import re
from math import pi
from typing import Annotated

from asobi.core.layout import Quantity
from asobi.core.records import Record, Rows, Single
from asobi.physics.humanoid import JOINT_ROLES

# Observations are clipped to these bounds.
MAX_DISTANCE = 8.0  # m
MAX_SPEED = 8.0  # m/s
MAX_OFFSET = 2.0  # m, along the goal line or across it
MAX_TIME = 2.0  # s
MAX_ANGULAR_SPEED = 20.0  # rad/s

_AXES = ("x", "y", "z")


class Sighting(Record):
    """The ball as it was detected, with no filtering."""

    seen: Annotated[
        Single, Quantity("", 0, 1, "1 if the ball is in the newest frame. Frames after the decision are ignored")
    ]
    x: Annotated[Single, Quantity("m", -MAX_DISTANCE, MAX_DISTANCE, "where the ball was last seen")]
    y: Annotated[Single, Quantity("m", -MAX_DISTANCE, MAX_DISTANCE, "")]
    vx: Annotated[
        Single,
        Quantity("m/s", -MAX_SPEED, MAX_SPEED, "its velocity over the last three frames; 0 unless it is in all three"),
    ]
    vy: Annotated[Single, Quantity("m/s", -MAX_SPEED, MAX_SPEED, "")]


class Forecast(Record):
    """The Kalman filter's estimate of the ball, and what it predicts."""

    x: Annotated[
        Single, Quantity("m", -MAX_DISTANCE, MAX_DISTANCE, "a Kalman filter's estimate, extrapolated to the present")
    ]
    y: Annotated[Single, Quantity("m", -MAX_DISTANCE, MAX_DISTANCE, "")]
    vx: Annotated[Single, Quantity("m/s", -MAX_SPEED, MAX_SPEED, "")]
    vy: Annotated[Single, Quantity("m/s", -MAX_SPEED, MAX_SPEED, "")]
    contact: Annotated[
        Single,
        Quantity("m", -MAX_OFFSET, MAX_OFFSET, "the y at which the ball will cross the line; 0 if it is not coming"),
    ]
    doubt: Annotated[Single, Quantity("m", 0, 1, "the standard deviation of `contact`; 1 if the ball is not coming")]
    arrival: Annotated[
        Single,
        Quantity("s", -MAX_TIME, MAX_TIME, "the time until it crosses, on a nominal floor; the maximum if it will not"),
    ]
    overrun: Annotated[Single, Quantity("m", -MAX_OFFSET, MAX_OFFSET, "how far past the line it would come to rest")]
    rolling: Annotated[Single, Quantity("s", 0, MAX_TIME, "the time from the kick to the last sighting")]


class Decision(Record):
    made: Annotated[Single, Quantity("", 0, 1, "1 once the robot has been commanded to leave its halt pose")]
    since: Annotated[Single, Quantity("s", 0, MAX_TIME, "the time since the decision")]


class GoalieObservation(Record):
    """Goalie's observation."""

    ball: Sighting
    forecast: Forecast
    decision: Decision


_Up = Annotated[Single, Quantity("", -1, 1, "the world's up direction, in the trunk's frame")]
_Spin = Annotated[
    Single, Quantity("rad/s", -MAX_ANGULAR_SPEED, MAX_ANGULAR_SPEED, "the trunk's angular velocity, from its gyro")
]
_JointAngle = Annotated[Single, Quantity("rad", -2 * pi, 2 * pi, "the joints' angles; 0 when standing straight")]
_JointSpeed = Annotated[Single, Quantity("rad/s", -MAX_ANGULAR_SPEED, MAX_ANGULAR_SPEED, "the joints' velocities")]
_JointGoal = Annotated[Single, Quantity("", -1, 1, "target angles: 0 is the halt pose, and ±1 are the joint's limits")]


class DiveObservation(Record):
    """GoalieDive's observation, which adds the IMU and the joints."""

    ball: Sighting
    forecast: Forecast
    decision: Decision
    up: Annotated[Rows[_Up], _AXES]
    spin: Annotated[Rows[_Spin], _AXES]
    angles: Annotated[Rows[_JointAngle], JOINT_ROLES]
    speeds: Annotated[Rows[_JointSpeed], JOINT_ROLES]


class DiveAction(Record):
    """GoalieDive's action."""

    go: Annotated[
        Single, Quantity("", -1, 1, "the decision: the robot keeps its halt pose until this is first above 0")
    ]
    relax: Annotated[Single, Quantity("", -1, 1, "while this is above 0, every servo is switched off")]
    goals: Annotated[Rows[_JointGoal], JOINT_ROLES]


# The columns of a `DiveAction` as a flat vector.
GO_COLUMN = 0
RELAX_COLUMN = 1
FIRST_GOAL_COLUMN = 2


# The fields that change sign when left and right are exchanged: a vector's y, but an angular velocity's x and z.
_NEGATED_IN_MIRROR = {
    *("ball.y", "ball.vy", "forecast.y", "forecast.vy", "forecast.contact", "up.y", "spin.x", "spin.z"),
    *("angles.head_pan", "speeds.head_pan", "goals.head_pan"),
}
_OTHER_SIDE = {"left": "right", "right": "left"}


def mirrored(name: str) -> tuple[str, float]:
    """The field that takes the place of `name` when left and right are exchanged, and the sign with which it does."""
    other_side = re.sub("[a-z]+", lambda word: _OTHER_SIDE.get(word[0], word[0]), name)
    return other_side, -1.0 if name in _NEGATED_IN_MIRROR else 1.0
