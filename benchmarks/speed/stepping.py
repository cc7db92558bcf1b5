"""Measures steps per second through `gymnasium.make` and `make_vec`, with random actions and including resets."""

import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import cycle, islice
from multiprocessing import get_context
from typing import Any

import gymnasium as gym
import numpy as np

from asobi.core.registry import Entry
from tests.support.memory import resident_megabytes

CARTPOLE = "CartPole-v1"
PANDA = "panda_gym:PandaReach-v3"
DIVE = "asobi/GoalieDive-v0"
BATCH = 1024
SIZES = (1, 16, 256, 4096, 65_536)
ROUNDS = 5
ROUND_SECONDS = 0.3  # at least
TARGETS = {  # the target ratios to CartPole's speed, at `BATCH`
    "Tag-v0": 0.4,
    "TagArena-v0": 0.15,
    "DarumasanJudge-v0": 0.02,
    "DarumasanApproach-v0": 0.1,
    "Goalie-v0": 0.3,
    "PingPong-v0": 0.04,
    "PingPongRally-v0": 0.2,
}

Table = Iterator[list[str]]


class Stepper:
    """Times the steps of one environment, or of a vector of `batch`. Making and compiling it are not timed."""

    def __init__(self, env_id: str, batch: int | None = None, **options: Any) -> None:
        self._batch = batch
        self._steps = 0
        self._seconds = 0.0
        self._env: Any = (
            gym.make_vec(env_id, batch, "vector_entry_point", **options) if batch else gym.make(env_id, **options)
        )
        self._env.reset(seed=0)
        self._env.action_space.seed(0)
        pool = np.clip(2**18 // (batch or 1), 4, 4096)
        self._actions = cycle([self._env.action_space.sample() for _ in range(pool)])
        self._take(1)

    def _take(self, steps: int) -> None:
        env = self._env
        single = not self._batch
        for action in islice(self._actions, steps):
            _, _, terminated, truncated, _ = env.step(action)
            if single and (terminated or truncated):
                env.reset()

    def run(self, seconds: float, least: int = 1) -> None:
        """Take steps for at least `seconds` of CPU time, and at least `least` steps."""
        start = time.process_time()
        steps = 0
        while steps < least or time.process_time() < start + seconds:
            more = max(steps // 4, 1)
            self._take(more)
            steps += more
        self._steps += steps
        self._seconds += time.process_time() - start

    @property
    def speed(self) -> float:
        return self._steps * (self._batch or 1) / self._seconds

    def close(self) -> None:
        self._env.close()


def compare_speeds(ours: Stepper, peer: Stepper, steps: int, rounds: int = ROUNDS) -> list[str]:
    """Return our speed over at least `steps` steps, and its ratio to the peer's.

    The two take turns, so that other load on the machine slows both.
    """
    with closing(ours), closing(peer):
        for _ in range(rounds):
            ours.run(ROUND_SECONDS, steps // rounds)
            peer.run(ROUND_SECONDS)
    return [f"{rounded(ours.speed):,.0f}", f"{rounded(ours.speed / peer.speed, 2):g}"]


def rounded(value: float, digits: int = 3) -> float:
    return float(np.format_float_positional(value, digits, fractional=False))


def fast_table(entries: list[Entry]) -> Table:
    yield ["`fast`, steps a second", "single", "÷ CartPole", f"vector of {BATCH:,}", "÷ CartPole", "target"]
    for entry in entries:
        variants: list[dict[str, Any]] = [{}, {"observation": "lidar"}] if entry.name == "TagArena-v0" else [{}]
        for options in variants:
            single = compare_speeds(Stepper(entry.id, **options), Stepper(CARTPOLE), 1000)
            vector = compare_speeds(
                Stepper(entry.id, BATCH, **options), Stepper(CARTPOLE, BATCH), 100 if entry.id == DIVE else 500
            )
            target = "" if options else TARGETS.get(entry.name, "")
            yield [", ".join([f"`{entry.name}`", *options.values()]), *single, *vector, f"{target}"]


def bullet_table(entries: list[Entry]) -> Table:
    yield ["`bullet`, steps a second", "single", "÷ PandaReach"]
    for entry in entries:
        steps = 30 if entry.name == "PingPongRally-v0" else 600
        yield [f"`{entry.name}`", *compare_speeds(Stepper(entry.id, backend="bullet"), Stepper(PANDA), steps)]


def _batch_row(env_id: str) -> list[str]:
    cells = []
    megabytes = []
    for size in SIZES:
        ours = Stepper(env_id, size)
        megabytes.append(resident_megabytes())
        steps = min(SIZES[-1] * 2 // size, 100) if env_id == DIVE else 100
        cells.append("{} ({})".format(*compare_speeds(ours, Stepper(CARTPOLE, size), steps, rounds=2)))
    return [*cells, f"{megabytes[0]:.0f}", f"{megabytes[-1]:.0f}"]


def batch_table(entries: list[Entry]) -> Table:
    """Yield the speeds by batch size. Each row is from a new process, so that its memory can be measured."""
    yield ["steps a second (÷ CartPole)", *map("{:,}".format, SIZES), "MB at 1", f"MB at {SIZES[-1]:,}"]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for env_id in (*(entry.id for entry in entries), CARTPOLE):
            yield [f"`{env_id.removeprefix('asobi/')}`", *pool.submit(_batch_row, env_id).result()]
