"""Compares the ball's contact in Goalie's fast world with PyBullet's and MuJoCo's, and fits the model of it.

    python -m benchmarks.goalie_contact [--shots N] [--fit]

Every world plays the same shots with the same moves at the same times, so perception has no part in the result.
`--fit` searches for `asobi.envs.goalie.ball_contact.FITTED_CONTACT` on other shots than those that it then compares.
A shot takes PyBullet about a quarter of a second.
"""

import argparse
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import differential_evolution

from asobi.core.random_streams import Key
from asobi.core.records import Rows
from asobi.core.seeds import training_seed
from asobi.envs.goalie import fast
from asobi.envs.goalie.ball_contact import FITTED_CONTACT, ContactModel
from asobi.envs.goalie.bullet_engine import BulletEngine
from asobi.envs.goalie.physics_world import MujocoWorld
from asobi.envs.goalie.state import HOLD, LEFT, RIGHT, SQUAT
from asobi.envs.goalie.task import DecisionTask
from asobi.evaluation.tables import markdown_table

OPTIONS = {"aim": (0.0, 1.0), "speed": (1.2, 4.0)}
LEAD_TIMES = (0.1, 1.0)  # s from the decision until the ball arrives
SQUAT_LIMITS = (0.1, 0.35)  # m from the middle, within which a shot gets a squat and not a dive
HOLD_SHARE = 0.25  # of those shots, which the robot stands still for
BATCH = 50
MAX_FRAMES = 360
BOUNDS = {
    "body_restitution": (0.0, 0.8),
    "arm_restitution": (-0.3, 0.8),
    "friction": (0.0, 1.2),
    "radius_share": (0.7, 1.0),
    "arm_firmness": (2.0, 40.0),
}
HEAD_CHANCES = ("trip_chance", "knock_chance")
HEAD_SHOTS = 50_000  # in the table, whose head contacts are rare and random
GROUP_WEIGHT = 10  # of the error in each group's rate, beside the share of single shots that differ
OUTCOME = np.dtype([("move", int), ("is_early", bool), ("is_fast", bool), ("goal", bool), ("head_contact", bool)])

Outcomes = NDArray[np.void]


class BulletWorldWithoutFrames(MujocoWorld):
    engine_type = BulletEngine


def play(world_type: Callable[[DecisionTask], Any], purpose: str, shots: int, batch: int) -> Outcomes:
    """Play that many shots, with moves and times that are random but sensible."""
    task = DecisionTask(batch, OPTIONS)
    world = world_type(task)
    rows = np.arange(batch)
    keys = Key.zeros(batch)
    draws = np.random.default_rng(training_seed(0, purpose)).random((shots, 3))
    outcomes = np.zeros(shots, OUTCOME)
    for start in range(0, shots, batch):
        keys["seed"] = training_seed(0, purpose) + start + rows
        world.reset(rows, keys, task.reset(rows, keys))
        task.observe(rows, world.sensed)
        shot = task.scenarios["shot"]
        lead_draws, limit_draws, hold_draws = draws[start + rows].T
        leads = np.interp(lead_draws, (0, 1), LEAD_TIMES)
        is_near = np.abs(shot["crossing"]) < np.interp(limit_draws, (0, 1), SQUAT_LIMITS)
        near_moves = np.where(hold_draws < HOLD_SHARE, HOLD, SQUAT)
        moves = np.where(is_near, near_moves, np.where(shot["crossing"] > 0, LEFT, RIGHT))
        for _ in range(MAX_FRAMES):
            is_due = world.truth["time"] >= shot["arrival"] - leads
            world.step(task.command((moves * is_due).astype(np.float32)[:, None]))
            task.observe(rows, world.sensed)
            task.score(world.truth)
            if task.reports["terminated"].all():
                break
        played = outcomes[start : start + batch]
        played["move"] = np.minimum(moves, LEFT)
        played["is_early"] = lead_draws > 0.5
        played["is_fast"] = shot["kick"]["speed"] > np.mean(OPTIONS["speed"])
        played["goal"] = task.referees["goal"]
        played["head_contact"] = task.reports["head_contact"]
    world.close()
    return outcomes


def play_fast(model: Rows[ContactModel], purpose: str, shots: int) -> Outcomes:
    with patch.object(fast, "FITTED_CONTACT", model):
        return play(fast.FastWorld, purpose, shots, shots)


def mismatch(modelled: Outcomes, true: Outcomes) -> float:
    """The share of shots that end differently, and the error in the goals of each group of similar shots."""
    groups = 4 * true["move"] + 2 * true["is_early"] + true["is_fast"]
    errors = modelled["goal"].astype(int) - true["goal"]
    return float((np.abs(errors).sum() + GROUP_WEIGHT * np.abs(np.bincount(groups, errors)).sum()) / len(true))


def fit(model: Rows[ContactModel], true: Outcomes) -> None:
    """Change the figures in `BOUNDS` to give the true goals, and scale `HEAD_CHANCES` to give the true rate."""

    def loss(values: NDArray[np.float64]) -> float:
        for name, value in zip(BOUNDS, values, strict=True):
            model[name] = value
        return mismatch(play_fast(model, "contact fit", len(true)), true)

    loss(differential_evolution(loss, list(BOUNDS.values()), maxiter=20, popsize=8, seed=0, polish=False).x)
    modelled_rate = play_fast(model, "contact fit", HEAD_SHOTS)["head_contact"].mean()
    for name in HEAD_CHANCES:
        model[name] *= true["head_contact"].mean() / modelled_rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shots", type=int, default=2000)
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    shots = BATCH * max(arguments.shots // BATCH, 1)
    model = FITTED_CONTACT.copy()
    if arguments.fit:
        fit(model, play(BulletWorldWithoutFrames, "contact fit", shots, BATCH))
        print(", ".join(f"{name}={model[name][0]:.3g}" for name in (*BOUNDS, *HEAD_CHANCES)))
    results = {
        "PyBullet": play(BulletWorldWithoutFrames, "contact check", shots, BATCH),
        "MuJoCo": play(MujocoWorld, "contact check", shots, BATCH),
        "table": play_fast(model, "contact check", shots),
    }
    rows = [["", "goals: standing", "squatting", "diving", "head contacts", "ends as in PyBullet"]]
    for name, outcomes in results.items():
        goals = [outcomes["goal"][outcomes["move"] == move].mean() for move in (HOLD, SQUAT, LEFT)]
        agreement = (outcomes["goal"] == results["PyBullet"]["goal"]).mean()
        rows.append([name, *(f"{100 * share:.1f} %" for share in (*goals, outcomes["head_contact"].mean(), agreement))])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
