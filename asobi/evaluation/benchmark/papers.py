"""The figures of each game's paper beside ours, for `asobi bench --papers`. The docs' results pages go further.

A game's manifest names its function as `paper_figures`. The function takes a number of episodes, measures our figures,
and yields a `Comparison` for each.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import sqrt
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from scipy.special import ellipk, ellipkinc

from asobi.evaluation.evaluate import evaluate
from asobi.physics.vectors import GRAVITY
from asobi.policies.loading import load_policy

REPRODUCED = "reproduced"
NOT_REPRODUCED = "not reproduced"
FITTED = "fitted"  # we tuned the simulation to agree, so the agreement is no evidence
NOT_CHECKABLE = "not checkable"

TAG_TRIAL_SPEED = 0.74  # m/s, of the player in the paper's trials on the real robot
TAG_TRIAL_PERIOD = 0.025  # s between actions in those trials
GOALIE_HEIGHT = 0.6  # m, from the paper
GOALIE_LEAN = 0.1  # rad from upright at the start of a fall, from the paper
MIN_DIVE_EPISODES = 20
DIVE_EPISODE_DIVISOR = 20  # a dive is slow to simulate, so this many times fewer episodes are played
BEGINNER_BALL_SPEED = 3.2  # m/s, the speed at which `fixed` suits beginners best


class Comparison(NamedTuple):
    """One figure: what it is, the paper's value, our value, and one of the four statuses above."""

    figure: str
    paper: str
    ours: str
    status: str


@dataclass(frozen=True)
class PaperResult:
    """A `Comparison` with the name of its game, as `results.json` holds it."""

    game: str
    figure: str
    paper: str
    ours: str
    status: str


def compare_with_paper(game: str, paper_figures: str, episodes: int) -> list[PaperResult]:
    """Measure one game's figures. `paper_figures` is the `module:name` from its manifest."""
    comparisons: Iterator[Comparison] = resolve_name(paper_figures)(episodes)
    return [
        PaperResult(game, figure, paper, ours.replace("%", " %"), status) for figure, paper, ours, status in comparisons
    ]


def tag_figures(episodes: int) -> Iterator[Comparison]:
    touch_rates = {
        policy: evaluate("Tag-v0", policy, episodes).episodes["touch"].mean()
        for policy in ("go-round", "parallel", "onward")
    }
    yield Comparison(
        figure="Who touches most, in simulation",
        paper="go-round",
        ours=", ".join(f"{policy} {rate:.0%}" for policy, rate in touch_rates.items()),
        status=_status(touch_rates["go-round"] == max(touch_rates.values())),
    )
    better = max(("parallel", "onward"), key=lambda policy: touch_rates[policy])
    yield Comparison(
        figure="Which of the older two touches more",
        paper="parallel",
        ours=better,
        status=FITTED if better == "parallel" else NOT_REPRODUCED,
    )
    for policy, papers_touches in (("go-round", 6), ("parallel", 4)):
        touches = _touches_in_six_trials(policy)
        yield Comparison(
            figure=f"Touches by {policy} at {TAG_TRIAL_SPEED} m/s, on our guesses at the real trials' paths",
            paper=f"{papers_touches} of 6",
            ours=f"{touches} of 6",
            status=_status(touches == papers_touches),
        )


def _touches_in_six_trials(policy: str) -> int:
    touches = 0
    for path, side in product(("straight", "curve", "zigzag"), ("left", "right")):
        trial = evaluate(
            "Tag-v0", policy, 1, player_speed=TAG_TRIAL_SPEED, control_period=TAG_TRIAL_PERIOD, path=path, start=side
        )
        touches += int(trial.episodes["touch"][0])
    return touches


def darumasan_figures(episodes: int) -> Iterator[Comparison]:
    for millimetres, papers_accuracy in ((40, "79 %, 11 of 14"), (80, "81 %, 13 of 16")):
        judging = evaluate("DarumasanJudge-v0", "threshold", episodes, strictness=millimetres / 1000).episodes
        yield Comparison(
            figure=f"The judge's accuracy at {millimetres} mm, by episode",
            paper=papers_accuracy,
            ours=f"{np.nanmean(judging['accuracy']):.0%}",
            status=FITTED,
        )
    approaches = evaluate("DarumasanApproach-v0", "approach", episodes).episodes
    touched = approaches["touch"]
    force = np.median(approaches["peak_force"][touched]) if touched.any() else np.nan
    yield Comparison("The force of a touch", "0.9 to 2.0 N", f"{force:.1f} N at the median", FITTED)


def goalie_figures(episodes: int) -> Iterator[Comparison]:
    free_fall_time = sqrt(2 * GOALIE_HEIGHT / GRAVITY)
    for fall, papers_time, time in (("Free fall", 0.35, free_fall_time), ("A pendulum's fall", 0.87, _pendulum_time())):
        yield Comparison(
            figure=f"{fall}, from its equations",
            paper=f"{papers_time} s",
            ours=f"{time:.3f} s",
            status=_status(round(time, 2) == papers_time),
        )
    dive_episodes = max(episodes // DIVE_EPISODE_DIVISOR, MIN_DIVE_EPISODES)
    dive_times = evaluate("GoalieDive-v0", "keyframes", dive_episodes).episodes["dive_time"]
    yield Comparison(
        figure="The dive, by another body with our angles",
        paper="0.64 s",
        ours=f"{np.nanmean(dive_times):.2f} s",
        status=NOT_CHECKABLE,
    )


def _pendulum_time() -> float:
    """The seconds that an inverted pendulum takes to fall from the goalie's lean to the horizontal, in closed form."""
    parameter = np.cos(GOALIE_LEAN / 2) ** 2  # of the elliptic integrals
    amplitude = np.arcsin(sqrt(0.5 / parameter))
    return float(sqrt(GOALIE_HEIGHT / GRAVITY) * (ellipk(parameter) - ellipkinc(amplitude, parameter)))


def pingpong_figures(episodes: int) -> Iterator[Comparison]:
    without_spin = evaluate("PingPong-v0", "planner", episodes, estimate_spin=False).episodes
    with_spin = evaluate("PingPong-v0", "planner", episodes, estimate_spin=True).episodes
    gain = np.nanmedian(without_spin["landing_error"]) - np.nanmedian(with_spin["landing_error"])
    yield Comparison(
        figure="Accuracy gained by estimating spin (OMRON, 2019), on other balls",
        paper="36.5 cm",
        ours=f"{100 * gain:.1f} cm",
        status=NOT_CHECKABLE,
    )
    fixed_policy = load_policy("fixed", "PingPongRally-v0", speed=BEGINNER_BALL_SPEED)
    with_meta_ai = evaluate("PingPongRally-v0", "meta-ai", episodes, level="beginner").episodes
    without_meta_ai = evaluate("PingPongRally-v0", fixed_policy, episodes, level="beginner").episodes
    for metric, papers_percent in (("arousal", 96), ("motivation", 81), ("pleasure", 37)):
        proportion = np.mean(with_meta_ai[metric] > without_meta_ai[metric])
        same_majority = (proportion > 0.5) == (papers_percent > 50)
        yield Comparison(
            figure=f"Beginners with more {metric} under the Meta-AI",
            paper=f"{papers_percent} %",
            ours=f"{proportion:.0%}",
            status=FITTED if same_majority else NOT_REPRODUCED,
        )


def _status(agrees: bool) -> str:
    return REPRODUCED if agrees else NOT_REPRODUCED
