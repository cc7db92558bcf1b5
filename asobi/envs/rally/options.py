"""The options of `PingPongRally-v0`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from asobi.core.options import Delay, Keywords, Listed, NamesCode, NamesPolicy, Scale, Weights
from asobi.envs.rally.players import BUILT_IN
from asobi.rigs.file import rig_validator
from asobi.rigs.pingpong import PingPongRig

Level = Literal["beginner", "intermediate", "advanced", "super-advanced"]


class RewardWeights(Weights):
    """The weight of each reward term. `rules.score` computes the terms."""

    motivation: float = 10.0
    """The weight of the change in the player's `motivation`."""
    pleasure: float = 3.0
    """The weight of the player's `pleasure`, times the exchange's fraction of five minutes."""


class RallyOptions(Keywords):
    """The keywords that `gym.make("asobi/PingPongRally-v0", ...)` accepts."""

    rig: Annotated[PingPongRig, rig_validator("pingpong")] = PingPongRig()
    """A rig file, or its settings as a dictionary. `fast` does not depend on it."""
    duration: Annotated[float, Field(ge=1, le=600)] = 300.0
    """The seconds of play in an episode."""
    level: Annotated[tuple[Level, ...], Listed, Field(min_length=1)] = (
        "beginner",
        "intermediate",
        "advanced",
        "super-advanced",
    )
    """The levels that the player is sampled from, in the proportions of the paper's 8, 12, 5 and 5 people."""
    players: Annotated[str, NamesCode(built_in=tuple(BUILT_IN))] = "flow"
    """The model of the player: `flow`, `varied`, `surprise`, `moods`, `held-out`, or your own as `module:name`."""
    emotion: Path | None = None
    """A file from `asobi fit emotion`, which replaces the assumed map from signals to emotions."""
    returner: Annotated[str, NamesPolicy("PingPong-v0")] = "planner"
    """In `bullet` and `robot`, this plays each return. It is a policy of `PingPong-v0`, or a file for any version."""
    skill: Path | None = None
    """In `bullet` and `robot`: a file from `asobi fit skill`, which replaces the models fitted to simulated swings."""
    hand: Literal["left", "right"] | None = None
    """In `bullet` and `robot`: the player's racket hand. By default it is inferred from their swings."""
    faces: Annotated[str | None, NamesCode()] = None
    """In `bullet` and `robot`: a reader of faces, as `module:name`, which replaces OpenCV's cascades."""
    noise: Scale = 1.0
    """Scales all sensor error."""
    latency: Delay = 0.0
    """The seconds by which the frames of the face camera arrive late."""
    randomize: Scale = 1.0
    """Scales how much personality traits vary between players."""
    reward_weights: RewardWeights = RewardWeights()
    """The weights of the reward terms by name, such as `{"pleasure": 0}`."""
