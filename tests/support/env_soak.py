"""TODO"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured as plain

from asobi.core.seeds import training_seed
from asobi.envs.goalie.state import MOVES
from asobi.envs.rally.state import MAX_SPEED, MAX_X, MIN_SPEED
from tests.support.memory import resident

BATCH = 1024
HOLD = 25
ROUNDING = 1e-6


def within(values: Any, low: Any, high: Any) -> bool:
    """NaN is not."""
    return bool(((low - ROUNDING <= values) & (values <= high + ROUNDING)).all())


def _tag(task: Any, twists: Any) -> bool:
    speed = task.rig.base.max_speed
    turn_rate = np.radians(task.rig.base.max_turn_rate)
    return within(twists["speed"], 0, speed) and within(twists["turn_rate"], -turn_rate, turn_rate)


def _darumasan(task: Any, commands: Any) -> bool:
    return _tag(task, commands["twist"]) and within(commands["extension"], 0, task.rig.arm.max_extension)


def _goalie(task: Any, commands: Any) -> bool:
    if task.action_layout.shape:
        return within(commands["goals"], task.settings["low"], task.settings["high"])
    return within(commands["move"], 0, len(MOVES) - 1)


def _pingpong(task: Any, rackets: Any) -> bool:
    bat = task.rig.racket
    tilt = np.radians(task.rig.racket.max_tilt)
    return (
        within(plain(rackets["position"]), *np.transpose([bat.x, bat.y, bat.z]))
        and within(np.linalg.norm(plain(rackets["velocity"]), axis=1), 0, bat.max_speed)
        and within(plain(rackets[["yaw", "pitch"]]), -tilt, tilt)
    )


def _rally(task: Any, returns: Any) -> bool:
    return within(returns["speed"], MIN_SPEED, MAX_SPEED) and within(returns["x"], -MAX_X, MAX_X)


SAFE: dict[str, Callable[[Any, Any], bool]] = {
    "tag": _tag,
    "darumasan": _darumasan,
    "goalie": _goalie,
    "pingpong": _pingpong,
    "rally": _rally,
}
"""By the task's folder: whether a batch of its commands is within the limits."""


def random_actions(space: Any, size: int, random: np.random.Generator) -> Iterator[Any]:
    def draw() -> Any:
        if space.shape:
            return random.uniform(-1.2, 1.2, (size, *space.shape))
        return random.integers(space.n, size=size) * (random.random(size) < 0.1)  # a move is for good

    for step in count():
        if not step % HOLD:
            held = draw()
        actions = draw()
        actions[1::2] = held[1::2]
        yield actions


class Soaked(NamedTuple):
    steps: int
    episodes: int
    faults: Counter[str]
    """Steps of the batch with each kind."""
    growth: float  # MB, after the first tenth


def soak(env_id: str, steps: int, size: int = BATCH, run: int = 0) -> Soaked:
    faults = Counter[str]()
    episodes = 0
    env: Any
    with closing(gym.make_vec(env_id, size, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)) as env:
        task = env.batch.task
        step = env.batch.world.step
        space = env.single_observation_space
        is_safe = SAFE[type(task).__module__.split(".")[2]]

        def watched(commands: Any) -> None:
            faults["unsafe"] += not is_safe(task, commands)
            step(commands)

        env.batch.world.step = watched
        rounds = -(-steps // size)
        env.reset(seed=(seed := training_seed(run, "soak")))
        actions = random_actions(env.single_action_space, size, np.random.default_rng(seed))
        for number in range(rounds):
            if number == rounds // 10:
                before = resident()
            observations, rewards, terminated, truncated, _ = env.step(next(actions))
            faults["NaN or out of bounds"] += not (
                within(observations, space.low, space.high) and np.isfinite(rewards).all()
            )
            episodes += int((terminated | truncated).sum())
        return Soaked(rounds * size, episodes, faults, resident() - before)
