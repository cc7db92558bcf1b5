"""The options of `PingPong`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from asobi.core.options import Delay, Listed, Scale, Span, Weights
from asobi.envs.pacing import ActionRepeat, PacingOptions, TimeLimit
from asobi.rigs.file import rig_validator
from asobi.rigs.pingpong import PingPongRig

Level = Literal["beginner", "amateur", "elite"]
TargetX = Annotated[float, Field(ge=-0.75, le=0.75)]
TargetY = Annotated[float, Field(ge=0.3, le=1.35)]
TargetSpeed = Annotated[float, Field(ge=1.5, le=10)]
TargetSpin = Annotated[float, Field(ge=-200, le=400)]


def _boolean_to_scale(value: object) -> object:
    """Turn `true` into 1 and `false` into 0, also as the text that `--set` gives. Leave any other value as it is."""
    return {"true": 1.0, "false": 0.0}.get(str(value).lower(), value)


class RewardWeights(Weights):
    """The weight of each reward term. `rules._score_episode` computes the terms."""

    miss: float = -0.5
    """The reward for each metre, up to one, by which the middle of the racket missed the ball."""
    hit: float = 0.2
    """The reward for hitting the ball after one bounce."""
    returned: float = 1.0
    """The reward for a legal return."""
    accuracy: float = 3.0
    """The reward for any hit, legal or not, times 1 / (1 + d / 0.25 m). The landing error d is measured where the ball
    falls to the table's level."""
    speed_error: float = -0.1
    """The reward for each m/s of `speed_error`, up to 3."""
    spin_error: float = -0.001
    """The reward for each rad/s of `spin_error`, up to 300."""


class ReturnOptions(PacingOptions):
    """The keywords that `gym.make("asobi/PingPong-v1", ...)` accepts."""

    action_repeat: ActionRepeat = 3
    """The number of ticks, of 10 ms, for which each action is held."""
    time_limit: TimeLimit = 5.0
    """The seconds after which an episode is truncated, however few steps it has taken."""
    rig: Annotated[PingPongRig, rig_validator("pingpong")] = PingPongRig()
    """A rig file, or its settings as a dictionary. It gives the racket's reach and limits, and the cameras."""
    level: Annotated[tuple[Level, ...], Listed, Field(min_length=1, max_length=8)] = ("amateur",)
    """The level of the player who hits the ball: `beginner`, `amateur` or `elite`, or several to sample from."""
    balls: Path | None = None
    """A file of measured balls, which are played in place of those of `level`."""
    target_x: Annotated[tuple[TargetX, TargetX], *Span] = (-0.45, 0.45)
    """Where the return should land across the table, in metres, or a range to sample from."""
    target_y: Annotated[tuple[TargetY, TargetY], *Span] = (0.65, 0.95)
    """Where the return should land along the table, in metres from the net, or a range."""
    target_speed: Annotated[tuple[TargetSpeed, TargetSpeed], *Span] = (2.8, 4.2)
    """The return's horizontal speed as it lands, in m/s, or a range. It leaves the racket about 1.5 times as fast."""
    target_spin: Annotated[tuple[TargetSpin, TargetSpin], *Span] = (0.0, 80.0)
    """The return's topspin in rad/s, or a range."""
    stroke_seen: Annotated[float, Field(ge=0, le=1)] = 0.7
    """The fraction of the player's strokes in which the camera can see the markers on their racket."""
    estimate_spin: bool = True
    """If false, the filter assumes that the ball has no spin."""
    follow_return: bool = True
    """If false, a simulated episode ends at the hit, with the same score. That makes training faster."""
    contact_noise: Annotated[Scale, BeforeValidator(_boolean_to_scale)] = 0.0
    """Scales the random error of the robot's stroke. 1, or `True`, gives the error of real contacts."""
    noise: Scale = 1.0
    """Scales all sensor error."""
    latency: Delay = 0.0
    """The seconds by which frames arrive late, in addition to the cameras' own `latency`."""
    randomize: Scale = 1.0
    """Scales how much drag, Magnus force, restitutions and friction vary between episodes."""
    reward_weights: RewardWeights = RewardWeights()
    """The weights of the reward terms by name, such as `{"spin_error": 0}`."""
