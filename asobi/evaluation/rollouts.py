"""Whole episodes, step by step: played by a policy, or read from a robot's recording."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.policy import Policy, act
from asobi.core.records import Flags, Floats
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.replay import Replay


@dataclass(frozen=True)
class Rollout:
    """There is one more observation than there are steps. The last step terminates, or truncates, or both."""

    observations: Floats
    actions: NDArray[Any]
    rewards: NDArray[np.float64]
    terminations: Flags
    truncations: Flags
    seed: int | None = None
    """What `reset` takes to play it again."""


def played(env: GameVectorEnv, policy: Policy, seeds: range) -> Iterator[Rollout]:
    """The first episode of each seed, a batch at a time."""
    for start in range(0, len(seeds), env.num_envs):
        yield from _played_at_once(env, policy, seeds[start : start + env.num_envs])


def _played_at_once(env: GameVectorEnv, policy: Policy, seeds: range) -> Iterator[Rollout]:
    firsts, _ = env.reset(seed=seeds.start)
    observations = firsts.copy()
    state = None
    rows = np.arange(len(seeds))
    steps: list[list[NDArray[Any]]] = []
    while len(rows):
        actions, state = act(policy, observations, state, np.full(env.num_envs, not steps))
        rewards, terminated, truncated = env.advance(actions)
        observations = env.batch.task.observations.flat.copy()
        columns = observations, np.asarray(actions), rewards, terminated, truncated
        steps.append([rows, *(column[rows] for column in columns)])
        rows = rows[~(terminated | truncated)[rows]]
    owners, *joined = map(np.concatenate, zip(*steps, strict=True))
    places = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
    for first, seed, own in zip(firsts, seeds, places, strict=False):
        seen, done, earned, terminations, truncations = (column[own] for column in joined)
        yield Rollout(np.vstack([first, seen]), done, earned, terminations, truncations, seed)


class Recorded:
    """Iterating gives a recording's episodes. The observations are made again from its raw data, as a replay's are."""

    def __init__(self, replay: Replay) -> None:
        from asobi.hardware.recording.recorder import read_outcomes  # it needs the extra

        recording = replay.recording
        if recording.header["dry_run"]:
            raise AsobiError(f"{recording.path} is of a dry run, so its actions are not what moved the robot")
        self._replay = replay
        self._outcomes = read_outcomes(recording)
        if not any(self._outcomes):
            raise AsobiError(f"{recording.path} holds no whole step with its action")

    def __iter__(self) -> Iterator[Rollout]:
        batch = self._replay.env.batch
        echo = _Echo(self._outcomes, batch.task.action_layout.shape)
        steps = self._replay.steps(echo)
        episodes = np.array([step["episode"] for step in steps])
        for own in np.split(np.arange(len(episodes)), np.flatnonzero(np.diff(episodes)) + 1):
            if outcomes := [self._outcomes[index] for index in own[:-1]]:
                actions, rewards, terminations, truncations = (
                    np.array([getattr(one, name) for one in outcomes])
                    for name in ("action", "reward", "terminated", "truncated")
                )
                truncations[-1] |= not terminations[-1]  # by the time limit, a fault or the operator
                actions = actions.reshape(-1, *batch.task.action_layout.shape)
                yield Rollout(
                    np.array([echo.seen[index] for index in own]), actions, rewards, terminations, truncations
                )


class _Echo:
    """A policy that does what was recorded, since what the robot did is part of what it then observes."""

    def __init__(self, outcomes: list[Any], shape: tuple[int, ...]) -> None:
        self._outcomes = outcomes
        self._shape = (1, *shape)
        self.seen: list[Floats] = []

    def predict(
        self, observation: NDArray[Any], state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> Any:
        outcome = self._outcomes[len(self.seen)]
        self.seen.append(observation[0])
        return outcome.action.reshape(self._shape) if outcome else np.zeros(self._shape), None
