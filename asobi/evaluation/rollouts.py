"""Every step of whole episodes, for datasets. A policy plays the episodes, or they come from a robot's recording."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.policy import Policy, act
from asobi.core.records import Flags, Floats, Indices
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.replay import Replay


@dataclass(frozen=True)
class Rollout:
    """One episode. It has one more observation than steps. Its last step terminates, or truncates, or both."""

    observations: Floats
    actions: NDArray[Any]
    """These keep the dtype that the policy or the recording gave them."""
    rewards: NDArray[np.float64]
    terminations: Flags
    truncations: Flags
    seed: int | None = None
    """The seed for `reset` that starts this episode again. A recorded episode has none."""


class _Transitions(NamedTuple):
    """Steps from the episodes of a batch. `rows` has the row of the batch that each step belongs to."""

    rows: Indices
    next_observations: Floats
    actions: NDArray[Any]
    rewards: NDArray[np.float64]
    terminations: Flags
    truncations: Flags


def play_rollouts(env: GameVectorEnv, policy: Policy, seeds: range) -> Iterator[Rollout]:
    """Play the first episode of each seed, one batch at a time, and yield the episodes in the order of the seeds."""
    for start in range(0, len(seeds), env.num_envs):
        yield from _play_batch(env, policy, seeds[start : start + env.num_envs])


def _play_batch(env: GameVectorEnv, policy: Policy, seeds: range) -> Iterator[Rollout]:
    first_observations, _ = env.reset(seed=seeds.start)
    observations = first_observations.copy()
    state = None
    rows = np.arange(len(seeds))  # the rows whose episodes have not ended
    steps: list[_Transitions] = []
    while len(rows):
        episode_start = np.full(env.num_envs, len(steps) == 0)
        actions, state = act(policy, observations, state, episode_start)
        rewards, terminated, truncated = env.advance(actions)
        observations = env.batch.task.observations.flat.copy()
        actions = np.asarray(actions)
        steps.append(
            _Transitions(rows, observations[rows], actions[rows], rewards[rows], terminated[rows], truncated[rows])
        )
        ended = terminated | truncated
        rows = rows[~ended[rows]]

    transitions = _Transitions(*(np.concatenate(column) for column in zip(*steps, strict=True)))
    # A stable sort groups the transitions by row, and keeps those of each row in order of time.
    order = np.argsort(transitions.rows, kind="stable")
    episode_ends = np.cumsum(np.bincount(transitions.rows))
    for row, indices in enumerate(np.split(order, episode_ends[:-1])):
        yield Rollout(
            observations=np.vstack([first_observations[row], transitions.next_observations[indices]]),
            actions=transitions.actions[indices],
            rewards=transitions.rewards[indices],
            terminations=transitions.terminations[indices],
            truncations=transitions.truncations[indices],
            seed=seeds[row],
        )


class RecordedRollouts:
    """An iterable of a recording's episodes. As in a replay, the observations are computed again from the raw data."""

    def __init__(self, replay: Replay) -> None:
        from asobi.hardware.recording.recorder import read_outcomes  # this needs the `record` extra

        recording = replay.recording
        if recording.header["dry_run"]:
            raise AsobiError(f"{recording.path} is of a dry run, so its actions are not what moved the robot")
        self._replay = replay
        self._outcomes = read_outcomes(recording)
        if not any(self._outcomes):
            raise AsobiError(f"{recording.path} holds no whole step with its action")

    def __iter__(self) -> Iterator[Rollout]:
        action_shape = self._replay.env.batch.task.action_layout.shape
        policy = _RecordedPolicy(self._outcomes, action_shape)
        episode_of_step = np.array([step["episode"] for step in self._replay.steps(policy)])
        episode_starts = np.flatnonzero(np.diff(episode_of_step)) + 1
        for indices in np.split(np.arange(len(episode_of_step)), episode_starts):
            outcomes = [self._outcomes[index] for index in indices[:-1]]  # no action follows the last observation
            if not outcomes:
                continue
            terminations = np.array([outcome.terminated for outcome in outcomes])
            truncations = np.array([outcome.truncated for outcome in outcomes])
            if not terminations[-1]:
                truncations[-1] = True  # the time limit, a fault or the operator ended the episode
            yield Rollout(
                observations=np.array([policy.observations[index] for index in indices]),
                actions=np.array([outcome.action for outcome in outcomes]).reshape(-1, *action_shape),
                rewards=np.array([outcome.reward for outcome in outcomes]),
                terminations=terminations,
                truncations=truncations,
            )


class _RecordedPolicy:
    """Repeats the recorded actions, and keeps the observations that it is given, which depend on those actions."""

    def __init__(self, outcomes: list[Any], action_shape: tuple[int, ...]) -> None:
        """`outcomes` has a ROS message for each step, or None for a step that has no action."""
        self._outcomes = outcomes
        self._batch_shape = (1, *action_shape)
        self.observations: list[Floats] = []

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], None]:
        """See `asobi.Policy`."""
        outcome = self._outcomes[len(self.observations)]
        self.observations.append(observation[0])
        if outcome is None:
            return np.zeros(self._batch_shape), None
        return outcome.action.reshape(self._batch_shape), None
