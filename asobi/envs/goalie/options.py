"""The options of the two goalie environments."""

from typing import Annotated, Literal

from pydantic import Field

from asobi.core.options import Delay, Keywords, Scale, Span, Weights
from asobi.rigs.file import rig_for
from asobi.rigs.goalie import GoalieRig

Distance = Annotated[float, Field(ge=0.8, le=6)]
Speed = Annotated[float, Field(ge=0.1, le=6)]
Deceleration = Annotated[float, Field(ge=0.1, le=2)]
Aim = Annotated[float, Field(ge=0, le=2)]
Linger = Annotated[float, Field(ge=0.5, le=3)]


class RewardWeights(Weights):
    goal: float = -1.0
    """Once, when the ball is wholly over the line."""
    needless_dive: float = -0.5
    """Once, for a dive when standing or squatting would have let in no goal."""
    head_contact: float = -1.0
    """Once, when the head meets the floor."""
    dive: float = -0.02
    """Once, for any dive."""


class DiveWeights(RewardWeights):
    dive_time: float = -0.5
    """For each second of `dive_time` between the paper's free fall, 0.35 s, and twice that."""
    impact: float = -0.0004
    """For each newton of `impact`."""
    gear_load: float = -0.003
    """For each newton metre of `gear_load`."""
    cleared: float = 0.03
    """Once, for a saved ball that will come to rest outside the goal area."""


class GoalieOptions(Keywords):
    rig: Annotated[GoalieRig, rig_for("goalie")] = GoalieRig()
    """A rig file, or its settings as a dictionary: the body, its keyframes and its camera. Without it, the OP3."""
    goal_width: Annotated[float, Field(ge=0.5, le=3)] = 1.5
    """Metres between the posts. Today's leagues have 2.6."""
    ball_diameter: Annotated[float, Field(ge=0.1, le=0.25)] = 0.14
    """Metres."""
    ball: Literal["white", "orange"] = "white"
    """Its colour, where frames are rendered."""
    distance: Annotated[tuple[Distance, Distance], *Span] = (1.0, 4.0)
    """Metres from which a shot comes, or a range to draw from."""
    speed: Annotated[tuple[Speed, Speed], *Span] = (0.5, 4.0)
    """m/s at the kick, or a range."""
    aim: Annotated[tuple[Aim, Aim], *Span] = (0.0, 1.3)
    """How far to either side a shot is aimed, or a range: 0 is the robot, and 1 a post."""
    deceleration: Annotated[tuple[Deceleration, Deceleration], *Span] = (0.2, 0.4)
    """m/s² of the rolling ball, which the floor decides, or a range."""
    linger: Linger = 1.0
    """Seconds from the decision for which an episode lasts at least."""
    noise: Scale = 1.0
    """Scales all sensor error, the camera's aim and its misses included."""
    latency: Delay = 0.0
    """Seconds by which frames arrive late, beyond the rig's own `camera.latency`."""
    randomize: Scale = 1.0
    """Scales the spread between episodes of the robot's mass, its servos' strength and delay, and the floor's grip."""
    reward_weights: RewardWeights = RewardWeights()
    """Weights by term, such as `{"needless_dive": -1}`."""


class DiveOptions(GoalieOptions):
    linger: Linger = 1.8
    """Seconds from the decision for which an episode lasts at least, so that there is time to clear the ball."""
    reward_weights: DiveWeights = DiveWeights()
    """Weights by term, such as `{"impact": 0}`."""
