"""The options of the two tag environments."""

from math import pi, radians
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from asobi.core.options import Delay, Keywords, Listed, Scale, Span, Weights
from asobi.envs.tag.state import MAX_PEOPLE, SCAN_PERIOD
from asobi.rigs.file import rig_for
from asobi.rigs.tag import TagRig

Speed = Annotated[float, Field(ge=0.05, le=4)]
Speeds = Annotated[tuple[Speed, Speed], *Span]
Count = Annotated[int, Field(ge=1, le=MAX_PEOPLE)]
Behaviour = Literal["wander", "flee", "charge"]


class RewardWeights(Weights):
    touch: float = 0.5
    """Once, at the first touch."""
    success: float = 2.0
    """Once, at the end of a clean getaway."""
    emergency_stop: float = -1.0
    """Once, when anybody comes within 0.5 m."""
    time: float = -0.02
    """For each second."""
    approach: float = 0.1
    """For each metre gained on the nearest player before the touch, down to arm's reach. Ground lost is paid back."""


class TagOptions(Keywords):
    rig: Annotated[TagRig, rig_for("tag")] = TagRig()
    """A rig file, or its settings as a dictionary: the robot and the field. Without it, the paper's."""
    touch: Literal["paper", "contact"] = "paper"
    """What counts as a touch in `fast`: the paper's sector, or a model of a body against the arm, as in `bullet`."""
    noise: Scale = 0.0
    """Scales all sensor error, dropouts included."""
    latency: Delay = 0.0
    """Seconds by which scans and the feeling of a touch arrive late."""
    randomize: Scale = 0.0
    """Scales the spread between episodes of the robot's accelerations, its speed and the players' widths."""
    reward_weights: RewardWeights = RewardWeights()
    """Weights by term, such as `{"time": 0}`."""


class PaperOptions(TagOptions):
    control_period: Annotated[float, Field(ge=SCAN_PERIOD, le=0.5)] = 0.1
    """Seconds in a step. The paper's is 0.025."""
    player_speed: Speeds | None = None
    """m/s, or a range. Without it: 0.5, 0.6 or 0.75 on random paths, 0.74 on real ones, as recorded on tracks."""
    path: Literal["random", "straight", "curve", "zigzag"] = "random"
    """The simulation's random four legs, or one of the real experiments' paths."""
    start: Literal["left", "right"] | None = None
    """On a real path, the side of the player that the robot sets out for. Without it, either."""
    tracks: Path | None = None
    """A table of recorded people to replay, one an episode."""
    linger: Annotated[float, Field(ge=0, le=60)] = 10.0
    """Seconds that the player stands at the end of the path before an episode with no touch is truncated."""
    detection_range: Annotated[float, Field(gt=0, le=15)] = 4.0
    """The robot waits until a player is within this many metres, and within `detection_angle`."""
    detection_angle: Annotated[float, Field(gt=0, le=pi)] = radians(60)
    """Radians either side of straight ahead."""

    @model_validator(mode="after")
    def _one_kind_of_path(self) -> Self:
        if self.tracks is not None and self.path != "random":
            raise ValueError("give either tracks or path, not both")
        if self.start is not None and self.path == "random":
            raise ValueError("start needs a real path: set path to straight, curve or zigzag")
        return self


class ArenaOptions(TagOptions):
    touch: Literal["paper", "contact"] = "contact"
    """What counts as a touch in `fast`: the paper's sector, or a model of a body against the arm, as in `bullet`."""
    noise: Scale = 1.0
    """Scales all sensor error, dropouts included."""
    latency: Delay = 0.05
    """Seconds by which scans and the feeling of a touch arrive late."""
    randomize: Scale = 1.0
    """Scales the spread between episodes of the robot's accelerations, its speed and the players' widths."""
    players: Annotated[tuple[Count, Count], *Span] = (1, 3)
    """How many play, or a range to draw from."""
    player_speed: Speeds = (0.4, 1.0)
    """Each player's top speed in m/s, or a range to draw from."""
    behaviours: Annotated[tuple[Behaviour, ...], Listed, Field(min_length=1)] = ("wander", "flee", "charge")
    """Each player draws one of these for the episode."""
    observation: Literal["tracks", "lidar"] = "tracks"
    """Tracked players and the walls, or raw ranges. The baselines and `learned` need tracks."""
