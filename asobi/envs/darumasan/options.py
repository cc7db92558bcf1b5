"""The options of the three darumasan environments."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from asobi.core.options import Delay, Keywords, Listed, Scale, Span, Weights
from asobi.envs.darumasan.state import MAX_PLAYERS
from asobi.rigs.darumasan import DarumasanRig
from asobi.rigs.file import rig_for

STRICTEST, LAXEST = 0.02, 0.3  # m

Count = Annotated[int, Field(ge=1, le=MAX_PLAYERS)]
Chance = Annotated[float, Field(ge=0, le=1)]
Posture = Literal["away", "facing", "bending"]


def _in_metres(line: float) -> float:
    if not STRICTEST <= line <= LAXEST:
        raise ValueError(f"give it in metres, from {STRICTEST} to {LAXEST}; 80 mm is 0.08")
    return line


Near = Annotated[float, Field(ge=0.9, le=8)]
Far = Annotated[float, Field(ge=3, le=8)]
Line = Annotated[float, AfterValidator(_in_metres)]


class JudgeWeights(Weights):
    right: float = 1.0
    """At the end of a freeze, for the share of the scored players who were judged rightly."""
    false_out: float = -2.0
    """Likewise, for those who were called out and kept still."""
    missed: float = -1.0
    """Likewise, for those who moved and were not called."""
    delay: float = -0.02
    """Likewise, for each second from a move until its call."""


class ApproachWeights(Weights):
    touch: float = 1.0
    """Once, when a player is touched or steps away."""
    success: float = 4.0
    """Once, at the end."""
    unsafe: float = -8.0
    """Once, for a collision, a push above 20 N, or a touch at the neck or head."""
    time: float = -0.1
    """For each second."""
    progress: float = 0.3
    """For each metre gained on the nearest player, and afterwards on the observer's spot. Ground lost is paid back."""
    force: float = -0.3
    """For each newton by which the peak force passes 2 N, the most in the paper's Table 3."""
    crowding: float = -2.0
    """For each second spent driving so near somebody that a real robot's supervisor would be braking."""
    return_error: float = -1.0
    """At the end, for each metre from the observer's spot."""


class GameWeights(JudgeWeights):
    right: float = 0.0
    """At the end of a freeze, for the share of the scored players who were judged rightly."""
    success: float = 4.0
    """Once, at the end."""
    unsafe: float = -8.0
    """Once, for a collision, a push above 20 N, or a touch at the neck or head."""
    time: float = -0.005
    """For each second."""
    missed: float = -4.0
    """Likewise, for those who moved and were not called."""


class DarumasanOptions(Keywords):
    rig: Annotated[DarumasanRig, rig_for("darumasan")] = DarumasanRig()
    """A rig file, or its settings as a dictionary: the robot, the field, and the players' heights."""
    players: Annotated[tuple[Count, Count], *Span] = (1, 4)
    """How many play, or a range to draw from."""
    noise: Scale = 1.0
    """Scales all sensor error, dropouts included."""
    latency: Delay = 0.025
    """Seconds by which scans arrive late."""
    randomize: Scale = 1.0
    """Scales the spread between episodes of the robot's accelerations, its speed, its arm, and the players' widths."""


class Freezing(DarumasanOptions):
    strictness: Annotated[tuple[Line, Line], *Span] = (0.08, 0.08)
    """Metres that a torso may move before the referee calls it out, or a range to draw from."""
    fidget: Chance = 0.45
    """The chance that a player moves an arm during a freeze. It is fitted to the accuracy of the paper's judge."""


class Dodging(DarumasanOptions):
    postures: Annotated[tuple[Posture, ...], Listed, Field(min_length=1)] = ("away", "facing", "bending")
    """After "Stop!", each player draws one of the paper's three: facing away, facing the robot, or bending back."""
    step_away: Chance = 0.15
    """The chance that a player steps away from the arm."""
    lapses: Chance = 0.0
    """The chance that the observer either never comes to the spot, or is up to 8 s late in making room."""
    call_distance: Annotated[float, Field(ge=0, le=2)] = 0.0
    """Above 0, the arm stays in, and the robot calls its target out from so many metres. A real robot sets it."""


class JudgeOptions(Freezing):
    distance: Annotated[tuple[Near, Near], *Span] = (0.9, 5.5)
    """Metres from the observer's spot to each player at the start, or a range to draw from."""
    reward_weights: JudgeWeights = JudgeWeights()
    """Weights by term, such as `{"delay": 0}`."""


class ApproachOptions(Dodging):
    distance: Annotated[tuple[Near, Near], *Span] = (2.2, 5.5)
    """Metres from the observer's spot to each player at the start, or a range to draw from."""
    reward_weights: ApproachWeights = ApproachWeights()
    """Weights by term, such as `{"time": 0}`."""


class GameOptions(Dodging, Freezing):
    distance: Annotated[tuple[Far, Far], *Span] = (4.5, 5.5)
    """Metres from the observer's spot to each player at the start, or a range to draw from. The paper's is 5."""
    reward_weights: GameWeights = GameWeights()
    """Weights by term, such as `{"time": 0}`."""
