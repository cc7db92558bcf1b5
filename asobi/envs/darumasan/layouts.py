"""The layouts of darumasan's observations and actions. `observations.py` fills the observations."""

from math import pi
from typing import Annotated

from asobi.core.layout import Quantity
from asobi.core.records import Record, Rows, Single
from asobi.envs.darumasan.options import MAX_STRICTNESS, MIN_STRICTNESS
from asobi.envs.darumasan.state import FREEZE_SCANS, MAX_PLAYERS, PERIOD, THREE_STEPS

FREEZE_TIME = FREEZE_SCANS * PERIOD  # s

# Observations are clipped to these bounds.
MAX_DISTANCE = 10.0  # m to a person or to home
MAX_SHIFT = 0.5  # m of movement
MAX_CLEARANCE = 2.0  # m of free space ahead
MAX_EXTENSION = 0.7  # m of the arm
MAX_NEARNESS = 2.5  # 1/m, the inverse of the distance to a person


def _shift(meaning: str) -> Quantity:
    return Quantity("m", -MAX_SHIFT, MAX_SHIFT, meaning)


def _magnitude(meaning: str, unit: str = "m") -> Quantity:
    return Quantity(unit, 0, MAX_SHIFT, meaning)


def _zero_to_one(meaning: str) -> Quantity:
    return Quantity("", 0, 1, meaning)


def _control(meaning: str) -> Quantity:
    return Quantity("", -1, 1, meaning)


class JudgeAction(Record):
    players: Annotated[
        Rows[Annotated[Single, _control("above 0 calls out the player in this slot, which cannot be undone")]],
        MAX_PLAYERS,
    ]


class PlayerObservation(Record):
    """How one player has moved during a freeze.

    A shift is measured from the first scan that showed the player, with x away from the lidar and y to its left. The
    centre is the mean of all the player's returns, and the torso is the part of their outline that has kept its shape.
    """

    watched: Annotated[Single, _zero_to_one("1 if the slot holds a player, who keeps it; otherwise every field is 0")]
    called: Annotated[Single, _zero_to_one("1 once the player has been called out")]
    distance: Annotated[Single, Quantity("m", 0, MAX_DISTANCE, "the distance from the lidar when first seen")]
    since: Annotated[Single, Quantity("s", 0, FREEZE_TIME, "the time in the freeze when the player was first seen")]
    centre_x: Annotated[Single, _shift("the shift in x of the centre, the mean of all returns including the arms")]
    centre_y: Annotated[Single, _shift("the shift in y of the centre")]
    centre_peak: Annotated[Single, _magnitude("the centre's largest shift so far, the left side of equation 1")]
    right: Annotated[Single, _shift("the shift in y of the outline's right end")]
    left: Annotated[Single, _shift("the shift in y of the outline's left end")]
    width: Annotated[Single, Quantity("m", 0, 2 * MAX_SHIFT, "the width that the returns covered when first seen")]
    growth: Annotated[Single, _shift("the change in that width")]
    torso_x: Annotated[Single, _shift("the lightly smoothed shift in x of the torso, the part that kept its shape")]
    torso_y: Annotated[Single, _shift("the lightly smoothed shift in y of the torso")]
    torso_peak: Annotated[Single, _magnitude("the torso's largest shift so far")]
    torso_peak_y: Annotated[Single, _magnitude("the sideways part of `torso_peak`, which a lidar measures less well")]
    slow_peak: Annotated[Single, _magnitude("the torso's largest shift, with more smoothing")]
    raw_peak: Annotated[Single, _magnitude("the torso's largest shift, with no smoothing")]
    top_speed: Annotated[Single, _magnitude("the torso's highest speed, which separates a step from a lean", "m/s")]
    agreement: Annotated[Single, _zero_to_one("the fraction of the first outline in view that has kept its shape")]
    hidden: Annotated[Single, _zero_to_one("the fraction of the first outline that is hidden")]
    peak_agreement: Annotated[Single, _zero_to_one("`agreement` at the time of `torso_peak`")]
    peak_hidden: Annotated[Single, _zero_to_one("`hidden` at the time of `torso_peak`")]
    lost: Annotated[Single, Quantity("s", 0, FREEZE_TIME, "the total time when too little of the outline matched")]


class FreezeObservation(Record):
    strictness: Annotated[Single, Quantity("m", MIN_STRICTNESS, MAX_STRICTNESS, "how far a torso may move")]
    time: Annotated[Single, Quantity("s", 0, FREEZE_TIME, "the time since the freeze began")]
    last_call: Annotated[Single, _zero_to_one("1 if the next action is the last of the freeze")]


class JudgeObservation(Record):
    freeze: FreezeObservation
    players: Annotated[Rows[PlayerObservation], MAX_PLAYERS]


class ApproachAction(Record):
    speed: Annotated[Single, _control("a fraction of the top speed; below 0 stops, as the lidar cannot see behind")]
    turn_rate: Annotated[Single, _control("a fraction of the top turn rate, anticlockwise")]
    arm: Annotated[Single, _control("a fraction of the longest extension; a goal under 60 mm retracts the arm")]


class RobotObservation(Record):
    speed: Annotated[Single, Quantity("m/s", -3, 3, "forward, by odometry; below 0 only if it rocks or is pushed")]
    turn_rate: Annotated[Single, Quantity("rad/s", -6, 6, "anticlockwise, by odometry")]
    heading: Annotated[Single, Quantity("rad", -pi, pi, "anticlockwise; 0 faces the field")]
    extension: Annotated[Single, Quantity("m", 0, MAX_EXTENSION, "how far the arm is out")]
    travel_left: Annotated[Single, Quantity("m", 0, THREE_STEPS, "how much of the three steps is left")]
    deepest: Annotated[Single, _shift("the farthest that the arm was sent past the target's surface at lidar height")]
    returning: Annotated[Single, _zero_to_one("1 once it has turned for home or given up, or the target stepped away")]


class PlaceObservation(Record):
    """The target or home, in the robot's frame."""

    known: Annotated[Single, _zero_to_one("1 if there is a target; for home, once the observer is found or given up")]
    x: Annotated[Single, Quantity("m", -MAX_DISTANCE, MAX_DISTANCE, "the distance ahead")]
    y: Annotated[Single, Quantity("m", -MAX_DISTANCE, MAX_DISTANCE, "the distance to the left")]
    distance: Annotated[Single, Quantity("m", 0, MAX_DISTANCE, "the distance from the robot's centre")]
    bearing: Annotated[Single, Quantity("rad", -pi, pi, "anticlockwise from straight ahead")]


class BystanderObservation(Record):
    """A person other than the target, in the robot's frame."""

    near_x: Annotated[
        Single, Quantity("1/m", -MAX_NEARNESS, MAX_NEARNESS, "x / distance² of the two nearest others; 0 if absent")
    ]
    near_y: Annotated[Single, Quantity("1/m", -MAX_NEARNESS, MAX_NEARNESS, "y / distance² of the same people")]


class ApproachObservation(Record):
    robot: RobotObservation
    target: PlaceObservation
    gap: Annotated[
        Single,
        Quantity("m", -MAX_SHIFT, MAX_CLEARANCE, "from the retracted tip to the target, by the three-point range"),
    ]
    home: PlaceObservation
    clear_ahead: Annotated[
        Single, Quantity("m", 0, MAX_CLEARANCE, "the distance to the centre of the nearest person in the way")
    ]
    others: Annotated[Rows[BystanderObservation], 2]


class Turn(Record):
    """Which part of the whole game's observation is filled, and which part of its action is obeyed."""

    judge: Annotated[Single, _zero_to_one("1 during a freeze, when the `judge` part is observed and obeyed")]
    approach: Annotated[Single, _zero_to_one('1 from "Stop!" until the robot is home, for the `approach` part')]


class GameObservation(Record):
    turn: Turn
    judge: JudgeObservation
    approach: ApproachObservation


class GameAction(Record):
    judge: JudgeAction
    approach: ApproachAction


_NEGATED_IN_MIRROR = ("turn_rate", "heading", "bearing", "y", "near_y", "centre_y", "torso_y", "right", "left")
_OTHER_SIDE = {"left": "right", "right": "left"}


def mirrored(name: str) -> tuple[str, float]:
    """The field that takes the place of `name` when left and right are exchanged, and the sign with which it does."""
    owner, dot, field = name.rpartition(".")
    return owner + dot + _OTHER_SIDE.get(field, field), -1.0 if field in _NEGATED_IN_MIRROR else 1.0
