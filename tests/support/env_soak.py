"""Takes random steps in a fast environment, and looks for a NaN, a memory leak, or a command outside the limits."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from asobi.core.seeds import training_seed
from asobi.envs.goalie.state import MOVES
from asobi.envs.rally.state import MAX_SPEED, MAX_X, MIN_SPEED
from tests.support.memory import resident_megabytes

BATCH = 1024
HOLD_STEPS = 25
ROUNDING = 1e-6


def within(values: Any, low: Any, high: Any) -> bool:
    """Return whether all the values are within the bounds. A NaN is not."""
    return bool(((low - ROUNDING <= values) & (values <= high + ROUNDING)).all())


def _twists_in_limits(task: Any, twists: Any) -> bool:
    speed = task.rig.base.max_speed
    turn_rate = np.radians(task.rig.base.max_turn_rate)
    return within(twists["speed"], 0, speed) and within(twists["turn_rate"], -turn_rate, turn_rate)


def _darumasan_in_limits(task: Any, commands: Any) -> bool:
    return _twists_in_limits(task, commands["twist"]) and within(commands["extension"], 0, task.rig.arm.max_extension)


def _goalie_in_limits(task: Any, commands: Any) -> bool:
    if task.action_layout.shape:
        return within(commands["goals"], task.settings["low"], task.settings["high"])
    return within(commands["move"], 0, len(MOVES) - 1)


def _pingpong_in_limits(task: Any, rackets: Any) -> bool:
    racket = task.rig.racket
    tilt = np.radians(task.rig.racket.max_tilt)
    return (
        within(structured_to_unstructured(rackets["position"]), *np.transpose([racket.x, racket.y, racket.z]))
        and within(np.linalg.norm(structured_to_unstructured(rackets["velocity"]), axis=1), 0, racket.max_speed)
        and within(structured_to_unstructured(rackets[["yaw", "pitch"]]), -tilt, tilt)
    )


def _rally_in_limits(task: Any, returns: Any) -> bool:
    return within(returns["speed"], MIN_SPEED, MAX_SPEED) and within(returns["x"], -MAX_X, MAX_X)


COMMAND_CHECKS: dict[str, Callable[[Any, Any], bool]] = {
    "tag": _twists_in_limits,
    "darumasan": _darumasan_in_limits,
    "goalie": _goalie_in_limits,
    "pingpong": _pingpong_in_limits,
    "rally": _rally_in_limits,
}
"""For each task's package, a function that says whether a batch of commands is within the limits."""


def random_actions(space: Any, size: int, random: np.random.Generator) -> Iterator[Any]:
    """Yield batches of actions, up to 20 % beyond their bounds.

    The odd rows hold each action for `HOLD_STEPS` steps, so that the robot reaches its limits.
    """

    def sample() -> Any:
        if space.shape:
            return random.uniform(-1.2, 1.2, (size, *space.shape))
        return random.integers(space.n, size=size) * (random.random(size) < 0.1)  # a move cannot be undone

    for step in count():
        if not step % HOLD_STEPS:
            held = sample()
        actions = sample()
        actions[1::2] = held[1::2]
        yield actions


class SoakResult(NamedTuple):
    steps: int
    episodes: int
    faults: Counter[str]
    """For each kind of fault, the number of batch steps that had it."""
    growth: float  # MB of memory, after the first tenth of the run


def soak(env_id: str, steps: int, size: int = BATCH, run: int = 0) -> SoakResult:
    """Take `steps` steps in total, in a batch of `size` environments. `run` chooses the seed."""
    faults = Counter[str]()
    episodes = 0
    env: Any
    with closing(gym.make_vec(env_id, size, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP, threads=1)) as env:
        task = env.batch.task
        step = env.batch.world.step
        space = env.single_observation_space
        is_safe = COMMAND_CHECKS[type(task).__module__.split(".")[2]]

        def checked_step(commands: Any, *rows: Any) -> None:
            faults["unsafe"] += not is_safe(task, commands)
            step(commands, *rows)

        env.batch.world.step = checked_step
        rounds = -(-steps // size)
        seed = training_seed(run, "soak")
        env.reset(seed=seed)
        actions = random_actions(env.single_action_space, size, np.random.default_rng(seed))
        for number in range(rounds):
            if number == rounds // 10:
                before = resident_megabytes()
            observations, rewards, terminated, truncated, _ = env.step(next(actions))
            faults["NaN or out of bounds"] += not (
                within(observations, space.low, space.high) and np.isfinite(rewards).all()
            )
            episodes += int((terminated | truncated).sum())
        return SoakResult(rounds * size, episodes, faults, resident_megabytes() - before)
