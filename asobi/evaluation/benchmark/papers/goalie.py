"""The goalie paper's figures beside ours."""

from collections.abc import Iterator
from math import sqrt

import numpy as np
from scipy.special import ellipk, ellipkinc

from asobi.evaluation.benchmark.papers import NOT_CHECKABLE, Comparison, reproduction_status
from asobi.evaluation.evaluate import evaluate
from asobi.physics.vectors import GRAVITY

GOALIE_HEIGHT = 0.6  # m, from the paper
GOALIE_LEAN = 0.1  # rad from upright at the start of a fall, from the paper
MIN_DIVE_EPISODES = 20
DIVE_EPISODE_DIVISOR = 20  # a dive is slow to simulate, so this many times fewer episodes are played


def figures(episodes: int) -> Iterator[Comparison]:
    free_fall_time = sqrt(2 * GOALIE_HEIGHT / GRAVITY)
    for fall, papers_time, time in (("Free fall", 0.35, free_fall_time), ("A pendulum's fall", 0.87, _pendulum_time())):
        yield Comparison(
            figure=f"{fall}, from its equations",
            paper=f"{papers_time} s",
            ours=f"{time:.3f} s",
            status=reproduction_status(round(time, 2) == papers_time),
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
