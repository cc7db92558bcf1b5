"""The balls that players of each level send: a few families, each a normal distribution that `levels.json` gives.

`benchmarks/pingpong_levels.py` fits them. A family's nine features are those of `features`.
"""

import json
from collections.abc import Sequence
from math import cos, exp, sin
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, chance, uniform
from asobi.core.records import Record, Rows
from asobi.physics.table_tennis.ball import Ball
from asobi.physics.vectors import Vec, dot, normal_vec

LEVELS = Path(__file__).with_name("levels.json")
FEATURES = 9


class Family(Record):
    share: float
    mean: Annotated[Rows[float], FEATURES]
    spread: Annotated[Rows[float], FEATURES * FEATURES]  # a square root of the covariance


def features(states: NDArray[np.float64]) -> NDArray[np.float64]:
    """For rows of position, velocity and spin: position, log speed, heading from -y, elevation and spin."""
    vx, vy, vz = states[:, 3:6].T
    course = np.log(np.linalg.norm(states[:, 3:6], axis=1)), np.arctan2(vx, -vy), np.arctan2(vz, np.hypot(vx, vy))
    return np.column_stack([states[:, :3], *course, states[:, 6:]])


def families_of(levels: Sequence[str]) -> Rows[Family]:
    """Each level comes equally often."""
    known = json.loads(LEVELS.read_text(encoding="utf-8"))["levels"]
    rows = [
        (one["share"] / len(levels), one["mean"], np.ravel(one["spread"])) for level in levels for one in known[level]
    ]
    families: Any = np.array(rows, Family.dtype)
    return families  # type: ignore[no-any-return]


@kernel
def pick_family(families: Rows[Family], stream: Stream) -> int:
    left = uniform(stream, 0.0, 1.0)
    for index in range(len(families)):
        left -= families[index].share
        if left < 0:
            return index
    return len(families) - 1


@kernel
def _feature(family: Family, index: int, draws: tuple[Vec, Vec, Vec]) -> float:
    value, spread = family.mean[index], family.spread
    for third, part in enumerate(draws):
        at = index * FEATURES + 3 * third
        value += dot(Vec(spread[at], spread[at + 1], spread[at + 2]), part)
    return value


@kernel
def _three(family: Family, first: int, draws: tuple[Vec, Vec, Vec]) -> Vec:
    return Vec(_feature(family, first, draws), _feature(family, first + 1, draws), _feature(family, first + 2, draws))


@kernel
def draw_ball(family: Family, stream: Stream) -> Ball:
    """It may not be legal. Half are mirrored, so that neither hand is favoured."""
    draws = normal_vec(stream), normal_vec(stream), normal_vec(stream)
    (x, y, z), (pace, heading, rise), spin = (
        _three(family, 0, draws),
        _three(family, 3, draws),
        _three(family, 6, draws),
    )
    side = 1.0 if chance(stream, 0.5) else -1.0
    velocity = exp(pace) * Vec(side * sin(heading) * cos(rise), -cos(heading) * cos(rise), sin(rise))
    return Ball(Vec(side * x, y, z), velocity, Vec(spin.x, side * spin.y, side * spin.z))
