"""The options of `PingPong-v0`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from asobi.core.options import Delay, Keywords, Listed, Scale, Span, Weights
from asobi.rigs.file import rig_for
from asobi.rigs.pingpong import PingPongRig

Level = Literal["beginner", "amateur", "elite"]
Across = Annotated[float, Field(ge=-0.75, le=0.75)]
Along = Annotated[float, Field(ge=0.3, le=1.35)]
Speed = Annotated[float, Field(ge=1.5, le=10)]
Spin = Annotated[float, Field(ge=-200, le=400)]
Switch = BeforeValidator(lambda value: {"true": 1.0, "false": 0.0}.get(str(value).lower(), value))
"""Lets a scale be turned on or off in words, as `--set` gives them."""


class RewardWeights(Weights):
    miss: float = -0.5
    """For each metre, up to one, by which the middle of the racket missed the ball."""
    hit: float = 0.2
    """For a hit after one bounce."""
    returned: float = 1.0
    """For a legal return."""
    accuracy: float = 1.0
    """For a hit, times 1 / (1 + d / 0.25 m), where it falls to the table's level at d from the spot."""
    speed_error: float = -0.1
    """For each m/s of `speed_error`, up to 3."""
    spin_error: float = -0.001
    """For each rad/s of `spin_error`, up to 300."""


class ReturnOptions(Keywords):
    rig: Annotated[PingPongRig, rig_for("pingpong")] = PingPongRig()
    """A rig file, or its settings as a dictionary: the racket's reach and limits, and the cameras."""
    level: Annotated[tuple[Level, ...], Listed, Field(min_length=1, max_length=8)] = ("amateur",)
    """Whose balls come: `beginner`, `amateur` or `elite`; or several to draw from."""
    balls: Path | None = None
    """A file of measured balls, to play in their place."""
    target_x: Annotated[tuple[Across, Across], *Span] = (-0.45, 0.45)
    """The spot to return to, in metres; or a range to draw from."""
    target_y: Annotated[tuple[Along, Along], *Span] = (0.65, 0.95)
    """The same, along the table."""
    target_speed: Annotated[tuple[Speed, Speed], *Span] = (2.8, 4.2)
    """m/s along the table's top as the return lands, or a range. It leaves the racket about half as fast again."""
    target_spin: Annotated[tuple[Spin, Spin], *Span] = (0.0, 80.0)
    """rad/s of topspin, or a range."""
    stroke_seen: Annotated[float, Field(ge=0, le=1)] = 0.7
    """The share of the player's strokes in which the markers on their racket can be seen."""
    estimate_spin: bool = True
    """Without it, the filter takes the spin to be zero."""
    follow_return: bool = True
    """Without it, a simulated episode ends at the hit, with the same score. That is quicker to learn from."""
    contact_noise: Annotated[Scale, Switch] = 0.0
    """Scales the scatter of the robot's stroke; 1, or `True`, is that of real contacts."""
    noise: Scale = 1.0
    """Scales all sensor error."""
    latency: Delay = 0.0
    """Seconds by which frames arrive late, beyond the cameras' own `latency`."""
    randomize: Scale = 1.0
    """Scales the spread between episodes of drag, Magnus force, restitutions and friction."""
    reward_weights: RewardWeights = RewardWeights()
    """Weights by term, such as `{"spin_error": 0}`."""
