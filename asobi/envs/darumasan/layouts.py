"""Darumasan's observations and actions."""

from math import pi
from typing import Annotated

from asobi.core.layout import Quantity
from asobi.core.records import Record, Rows, Single
from asobi.envs.darumasan.options import LAXEST, STRICTEST
from asobi.envs.darumasan.state import FREEZE_SCANS, MAX_PLAYERS, PERIOD, THREE_STEPS

SIGHT = 10.0  # m, at which a distance is clipped
FAR = 0.5  # m, at which a movement is clipped
AHEAD = 2.0  # m, at which the room ahead is clipped
FREEZE = FREEZE_SCANS * PERIOD  # s
LONGEST_ARM = 0.7  # m
NEAREST = 2.5  # 1/m, at which nearness is clipped


def _shift(meaning: str) -> Quantity:
    return Quantity("m", -FAR, FAR, meaning)


def _size(meaning: str, unit: str = "m") -> Quantity:
    return Quantity(unit, 0, FAR, meaning)


def _share(meaning: str) -> Quantity:
    return Quantity("", 0, 1, meaning)


class JudgeAction(Record):
    players: Annotated[
        Rows[Annotated[Single, Quantity("", -1, 1, "above 0 calls the player in this slot out, for good")]], MAX_PLAYERS
    ]


class Outline(Record):
    """Shifts are from the first scan that showed the player: x away from the lidar, and y to its left."""

    watched: Annotated[Single, _share("1 if the slot holds a player, who keeps it; else all is 0")]
    called: Annotated[Single, _share("1 once they are called out")]
    distance: Annotated[Single, Quantity("m", 0, SIGHT, "from the lidar, at first")]
    since: Annotated[Single, Quantity("s", 0, FREEZE, "into the freeze, when they were first seen")]
    centre_x: Annotated[Single, _shift("of the mean of all their returns, arms and all")]
    centre_y: Annotated[Single, _shift("and to the left")]
    centre_peak: Annotated[Single, _size("the farthest that it has been: the left side of equation 1")]
    right: Annotated[Single, _shift("of the outline's right end, to the left")]
    left: Annotated[Single, _shift("and of its left end")]
    width: Annotated[Single, Quantity("m", 0, 2 * FAR, "that the returns covered at first")]
    growth: Annotated[Single, _shift("in what they cover now")]
    torso_x: Annotated[Single, _shift("of the part of the outline that has kept its shape, smoothed a little")]
    torso_y: Annotated[Single, _shift("and to the left")]
    torso_peak: Annotated[Single, _size("the farthest that it has been")]
    torso_peak_y: Annotated[Single, _size("how much of that was sideways, which a lidar measures less well")]
    slow_peak: Annotated[Single, _size("the farthest with more smoothing")]
    raw_peak: Annotated[Single, _size("and with none")]
    top_speed: Annotated[Single, _size("of that part, which tells a step from a lean", "m/s")]
    agreement: Annotated[Single, _share("of the first outline that is in view, the share that has kept its shape")]
    hidden: Annotated[Single, _share("the share of it that something hides")]
    peak_agreement: Annotated[Single, _share("`agreement` at the time of `torso_peak`")]
    peak_hidden: Annotated[Single, _share("`hidden` at that time")]
    lost: Annotated[Single, Quantity("s", 0, FREEZE, "in all, for which too little of the outline kept its shape")]


class Freeze(Record):
    strictness: Annotated[Single, Quantity("m", STRICTEST, LAXEST, "that a torso may move")]
    time: Annotated[Single, Quantity("s", 0, FREEZE, "into the freeze")]
    last_call: Annotated[Single, _share("1 if the next action is the freeze's last")]


class JudgeObservation(Record):
    freeze: Freeze
    players: Annotated[Rows[Outline], MAX_PLAYERS]


class ApproachAction(Record):
    speed: Annotated[Single, Quantity("", -1, 1, "of the top speed; below 0 it stops, as the lidar cannot see behind")]
    turn_rate: Annotated[Single, Quantity("", -1, 1, "of the top turn rate, anticlockwise")]
    arm: Annotated[Single, Quantity("", -1, 1, "of the longest extension; under 60 mm, the arm is drawn in")]


class Robot(Record):
    speed: Annotated[Single, Quantity("m/s", -3, 3, "forward, by odometry; below 0 only if it rocks or is pushed")]
    turn_rate: Annotated[Single, Quantity("rad/s", -6, 6, "anticlockwise, by odometry")]
    heading: Annotated[Single, Quantity("rad", -pi, pi, "from facing the field, anticlockwise")]
    extension: Annotated[Single, Quantity("m", 0, LONGEST_ARM, "of the arm")]
    travel_left: Annotated[Single, Quantity("m", 0, THREE_STEPS, "of the three steps")]
    deepest: Annotated[Single, _shift("that the arm has been sent beyond the target's surface at the lidar's height")]
    returning: Annotated[Single, _share("1 once it has turned for home or given up, or the target has stepped away")]


class Place(Record):
    """In the robot's frame: x forward, y to the left."""

    known: Annotated[Single, _share("1 if there is a target to go for, or once the observer is found or given up on")]
    x: Annotated[Single, Quantity("m", -SIGHT, SIGHT, "ahead")]
    y: Annotated[Single, Quantity("m", -SIGHT, SIGHT, "to the left")]
    distance: Annotated[Single, Quantity("m", 0, SIGHT, "from the middle of the robot")]
    bearing: Annotated[Single, Quantity("rad", -pi, pi, "anticlockwise")]


class Other(Record):
    near_x: Annotated[Single, Quantity("1/m", -NEAREST, NEAREST, "x / distance² of the nearest others; 0 if absent")]
    near_y: Annotated[Single, Quantity("1/m", -NEAREST, NEAREST, "y / distance²")]


class ApproachObservation(Record):
    robot: Robot
    target: Place
    gap: Annotated[Single, Quantity("m", -FAR, AHEAD, "from the drawn-in tip to the target, by the three-point range")]
    home: Place
    clear_ahead: Annotated[Single, Quantity("m", 0, AHEAD, "to the centre of the nearest person who is in the way")]
    others: Annotated[Rows[Other], 2]


class Turn(Record):
    judge: Annotated[Single, _share("1 while the players are to keep still: `judge` is then observed and obeyed")]
    approach: Annotated[Single, _share('1 from "Stop!" until the robot is home: likewise `approach`')]


class GameObservation(Record):
    turn: Turn
    judge: JudgeObservation
    approach: ApproachObservation


class GameAction(Record):
    judge: JudgeAction
    approach: ApproachAction
