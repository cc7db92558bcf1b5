"""Measured balls, from DeepMind's JSON or from a table. See docs/pingpong.md."""

import json
from collections.abc import Callable
from functools import lru_cache
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.core.records import Flags, Rows
from asobi.core.table import parse_table, read_text
from asobi.envs.pingpong.scenario import is_legal
from asobi.physics.table_tennis.ball import HEIGHT, NOMINAL, StoredBall, load_ball

States = NDArray[np.float64]
Blame = Callable[[int, str], AsobiError]

COLUMNS = {f"{kind}{axis}": unit for kind, unit in (("", "m"), ("v", "m/s"), ("w", "rad/s")) for axis in "xyz"}
KEYS = [f"{kind}_{axis}" for kind in ("pos", "vel", "w_vel") for axis in "xyz"]
LIMITS = {"m": 10.0, "m/s": 60.0, "rad/s": 2000.0}
"""On each axis. No stroke comes near them, and within them every flight soon ends."""


class Recorded(NamedTuple):
    balls: Rows[StoredBall]
    """The legal ones, shuffled so that any run of them is a fair sample."""
    illegal: int


@kernel
def _judge(balls: Rows[StoredBall], legal: Flags) -> None:
    for row in range(len(balls)):
        legal[row] = is_legal(load_ball(balls[row]), NOMINAL)


def as_balls(states: States) -> Any:
    return np.ascontiguousarray(states).view(StoredBall.dtype)[:, 0]


def legal(states: States) -> Flags:
    _judge(as_balls(states), flags := np.zeros(len(states), np.bool_))
    return flags


def towards_the_robot(states: States) -> States:
    """A ball that travels towards +y is turned half round the table."""
    return np.where(states[:, 4:5] > 0, states * np.tile([-1, -1, 1], 3), states)


def read_balls(path: Path) -> Recorded:
    balls, illegal = _parse(path, read_text(path.expanduser()))
    return Recorded(balls.copy(), illegal)


@lru_cache(maxsize=2)
def _parse(path: Path, text: str) -> Recorded:
    states, blame = (_from_json if path.suffix.lower() == ".json" else _from_table)(path, text)
    _check(states, blame)
    states = towards_the_robot(states)
    kept = states[legal(states)]
    if not len(kept):
        raise AsobiError(
            f"{path}: none of its {len(states)} balls would cross the net and bounce on the table; "
            "positions must be from the middle of the table's top"
        )
    return Recorded(as_balls(np.random.default_rng(0).permutation(kept)), len(states) - len(kept))


def _from_table(path: Path, text: str) -> tuple[States, Blame]:
    start = text[:100_000].casefold()
    names = KEYS if sum(key in start for key in KEYS) > len(KEYS) / 2 else list(COLUMNS)
    table = parse_table(path, text, dict(zip(names, COLUMNS.values(), strict=True)))
    return np.column_stack([table.numbers(name) for name in names]), table.error


def _from_json(path: Path, text: str) -> tuple[States, Blame]:
    def blame(row: int, cause: str) -> AsobiError:
        return AsobiError(f"{path}, ball {row + 1} of {len(balls)}: {cause}")

    try:
        balls = json.loads(text, parse_int=float)
    except (json.JSONDecodeError, RecursionError) as error:
        raise AsobiError(f"{path} is not JSON: {error}") from error
    if not (isinstance(balls, list) and balls):
        raise AsobiError(f"{path} must hold a list of one or more balls, each an object with {', '.join(KEYS)}")
    for row, ball in enumerate(balls):
        if not isinstance(ball, dict):
            raise blame(row, f"it must be an object with {', '.join(KEYS)}")
        for key in KEYS:
            if key not in ball:
                raise blame(row, f"no value for {key}")
            if not (isinstance(ball[key], float) and isfinite(ball[key])):
                raise blame(row, f"{key} is {json.dumps(ball[key]):.40}, which is not a number")
    return np.array([[ball[key] for key in KEYS] for ball in balls]), blame


def _check(states: States, blame: Blame) -> None:
    if len(beyond := np.argwhere(np.abs(states) > [LIMITS[unit] for unit in COLUMNS.values()])):
        row, column = beyond[0]
        name, unit = list(COLUMNS.items())[column]
        raise blame(row, f"{name} is {states[row, column]:g}, which is beyond {LIMITS[unit]:g}; it must be in {unit}")
    _, _, z, vx, vy, *_ = states.T
    for suspects, cause in (
        (np.abs(vx) > np.abs(vy), "fly along x; x must be across the table, and y along it"),
        (z > HEIGHT, f"start over {HEIGHT} m up; z must be from the table's top, not from the floor"),
    ):
        if suspects.mean() > 0.75:
            raise blame(int(suspects.argmax()), f"{suspects.sum()} of the {len(states)} balls {cause}")
