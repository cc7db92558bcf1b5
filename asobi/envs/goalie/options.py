"""The options of the two goalie environments."""

from typing import Annotated, Literal

from pydantic import Field

from asobi.core.options import Delay, Scale, Span, Weights
from asobi.envs.pacing import ActionRepeat, PacingOptions, TimeLimit
from asobi.rigs.file import rig_validator
from asobi.rigs.goalie import GoalieRig

Distance = Annotated[float, Field(ge=0.8, le=6)]
Speed = Annotated[float, Field(ge=0.1, le=6)]
Deceleration = Annotated[float, Field(ge=0.1, le=2)]
Aim = Annotated[float, Field(ge=0, le=2)]
Linger = Annotated[float, Field(ge=0.5, le=3)]


class RewardWeights(Weights):
    """The weights of the reward terms that both environments have."""

    goal: float = -1.0
    """Given once, when the whole ball is over the goal line."""
    needless_dive: float = -0.5
    """Given once, for a dive when standing or squatting would have let in no goal."""
    head_contact: float = -1.0
    """Given once, when the head touches the floor or a post."""
    dive: float = -0.02
    """Given once, for any dive."""


class DiveWeights(RewardWeights):
    """GoalieDive also scores the quality of the dive."""

    needless_dive: float = -1.0
    """Given once, for a dive when standing or squatting would have let in no goal."""
    dive_time: float = -0.5
    """Given for each second of `dive_time` between the paper's free fall, 0.35 s, and twice that."""
    impact: float = -0.0004
    """Given for each newton of `impact`."""
    gear_load: float = -0.003
    """Given for each newton metre of `gear_load`."""
    gear_peak: float = -0.05
    """Given for each newton metre of `gear_peak`."""
    stiff_landing: float = -0.1
    """Given once, if the servos are on as the robot lands."""
    cleared: float = 0.03
    """Given once, for a saved ball that will come to rest outside the goal area."""
    progress: float = 4.0
    """Given for each metre that the head gains, sideways or down, on where a shot that needs a dive will arrive."""
    down: float = -2.0
    """Given for each second that the robot is down, while a shot that needs no dive is on its way to the line."""


class GoalieOptions(PacingOptions):
    """The options that both environments take, with the defaults of Goalie."""

    time_limit: TimeLimit = 12.0
    """The seconds after which an episode is truncated, however few steps it has taken."""
    rig: Annotated[GoalieRig, rig_validator("goalie")] = GoalieRig()
    """A rig file, or its settings as a dictionary: the body, its keyframes and its camera. The default is the OP3."""
    goal_width: Annotated[float, Field(ge=0.5, le=3)] = 1.5
    """The distance between the posts, in m. Today's leagues have 2.6."""
    posts: bool = True
    """Whether the goal has posts, which the ball and the robot can hit."""
    ball_diameter: Annotated[float, Field(ge=0.1, le=0.25)] = 0.14
    """The ball's diameter, in m."""
    ball: Literal["white", "orange"] = "white"
    """The ball's colour in rendered frames."""
    distance: Annotated[tuple[Distance, Distance], *Span] = (1.0, 4.0)
    """The distance from which the ball is kicked, in m, or a range to sample from."""
    speed: Annotated[tuple[Speed, Speed], *Span] = (0.5, 4.0)
    """The ball's speed at the kick, in m/s, or a range."""
    aim: Annotated[tuple[Aim, Aim], *Span] = (0.0, 1.3)
    """How far to either side a shot is aimed, or a range: 0 is at the robot, and 1 is at a post."""
    deceleration: Annotated[tuple[Deceleration, Deceleration], *Span] = (0.2, 0.4)
    """The rolling ball's deceleration, in m/s², or a range. It depends on the floor."""
    linger: Linger = 1.0
    """The shortest time from the decision to the end of the episode, in s."""
    noise: Scale = 1.0
    """Scales all sensor error, including the error in the camera's aim and its missed detections."""
    pixel_error: Annotated[float, Field(ge=0, le=5)] = 0.3
    """The least error of the ball's detected centre, in pixels. It counts if the rig's `camera.pixel_error` is less."""
    latency: Delay = 0.0
    """An extra delay of the camera's frames, in s. It is added to the rig's `camera.latency`."""
    randomize: Scale = 1.0
    """Scales how much the robot's mass, its servos' strength and delay, and the floor's friction vary by episode."""
    body_variation: Annotated[float, Field(ge=0, le=3)] = 1.0
    """Scales how much its size, its links' shapes and masses, its joints' stops, its servos and the turf vary too."""
    reward_weights: RewardWeights = RewardWeights()
    """The weight of each reward term, such as `{"needless_dive": -1}`."""


class DecisionOptions(GoalieOptions):
    """The options of Goalie."""

    observation: Literal["tracks", "pixels"] = "tracks"
    """Whether to observe the tracked ball, or a small image of the camera's view. The shipped policies need tracks."""


class DiveOptions(GoalieOptions):
    """The options of GoalieDive."""

    action_repeat: ActionRepeat = 2
    """The number of ticks, of 20 ms, for which each action is held."""
    linger: Linger = 1.8
    """The shortest time from the decision to the end of the episode, in s. It leaves time to clear the ball."""
    reward_weights: DiveWeights = DiveWeights()
    """The weight of each reward term, such as `{"impact": 0}`."""
