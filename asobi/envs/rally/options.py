"""The options of `PingPongRally-v0`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from asobi.core.options import Delay, Keywords, Listed, Scale, Weights
from asobi.rigs.file import rig_for
from asobi.rigs.pingpong import PingPongRig

Level = Literal["beginner", "intermediate", "advanced", "super-advanced"]


class RewardWeights(Weights):
    motivation: float = 10.0
    """For the change in `motivation`."""
    pleasure: float = 3.0
    """For `pleasure`, times the exchange's share of five minutes."""


class RallyOptions(Keywords):
    rig: Annotated[PingPongRig, rig_for("pingpong")] = PingPongRig()
    """A rig file, or its settings as a dictionary. `fast` does not depend on it."""
    duration: Annotated[float, Field(ge=1, le=600)] = 300.0
    """Seconds of play."""
    level: Annotated[tuple[Level, ...], Listed, Field(min_length=1)] = (
        "beginner",
        "intermediate",
        "advanced",
        "super-advanced",
    )
    """Those that the player may be of, in the shares of the paper's 8, 12, 5 and 5 people."""
    players: str = "flow"
    """The model of them: `flow`, `surprise`, `moods`, or your own as `module:name`."""
    emotion: Path | None = None
    """A file from `asobi fit emotion`, in place of the assumed map."""
    returner: str = "planner"
    """In `bullet` and `robot`: the policy for `PingPong-v0` that plays each return."""
    skill: Path | None = None
    """There too: a file from `asobi fit skill`, in place of the models of simulated swings."""
    hand: Literal["left", "right"] | None = None
    """There too: the one that the player plays with. Without it, it is found from their swings."""
    faces: str | None = None
    """There too: a reader of faces, as `module:name`, in place of OpenCV's cascades."""
    noise: Scale = 1.0
    """Scales all sensor error."""
    latency: Delay = 0.0
    """Seconds by which the face's frames arrive late."""
    randomize: Scale = 1.0
    """Scales the spread of temperaments between players."""
    reward_weights: RewardWeights = RewardWeights()
    """Weights by term, such as `{"pleasure": 0}`."""
