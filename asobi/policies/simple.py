"""The policies that ignore the observation, `random` and `constant`, and one that adds noise to another's actions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.layout import Choice, checked_action
from asobi.core.policy import Policy, act
from asobi.envs.task import Task


def _batch_shape(observation: NDArray[Any], task: Task) -> tuple[int, ...]:
    return np.shape(observation)[: -len(task.observation_layout.shape)]


class RandomPolicy:
    """Samples uniform actions, whatever `deterministic` says. The same `seed` gives the same sequence of actions."""

    def __init__(self, task: Task, seed: int = 0) -> None:
        self._task = task
        self._generator = np.random.default_rng(seed)

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], None]:
        """See `asobi.Policy`."""
        layout = self._task.action_layout
        shape = (*_batch_shape(observation, self._task), *layout.shape)
        if isinstance(layout, Choice):
            return self._generator.integers(len(layout.names), size=shape), None
        return self._generator.uniform(-1, 1, shape).astype(np.float32), None


class ConstantPolicy:
    """Always gives `action`, which for a choice is its index alone."""

    def __init__(self, task: Task, action: Sequence[float]) -> None:
        layout = task.action_layout
        self._task = task
        self._action = checked_action([action] if layout.shape else action, layout).reshape(layout.shape)
        self._dtype = np.float32 if layout.shape else np.int64

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], None]:
        """See `asobi.Policy`."""
        shape = (*_batch_shape(observation, self._task), *self._action.shape)
        return np.full(shape, self._action, self._dtype), None


class NoisyPolicy:
    """Spoils a policy's actions by a different amount in each episode, which is uniform from 0 to `max_noise`.

    The amount is the standard deviation of Gaussian noise, or for a choice the probability of a random one.
    It takes only batches.
    """

    def __init__(self, policy: Policy, task: Task, max_noise: float, seed: int) -> None:
        self._policy = policy
        self._layout = task.action_layout
        self._max_noise = max_noise
        self._generator = np.random.default_rng(seed)

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], Any]:
        """See `asobi.Policy`. The `state` is the policy's own, and each episode's amount."""
        random = self._generator
        count = len(observation)
        starts = np.full(count, state is None) if episode_start is None else episode_start
        new_amounts = random.uniform(0, self._max_noise, count)
        own_state, amounts = state or (None, new_amounts)
        amounts = np.where(starts, new_amounts, amounts)
        actions, own_state = act(self._policy, observation, own_state, starts)
        if isinstance(self._layout, Choice):
            others = random.integers(len(self._layout.names), size=count)
            return np.where(random.random(count) < amounts, others, actions), (own_state, amounts)
        noisy = np.clip(actions, -1, 1) + amounts[:, None] * random.standard_normal(np.shape(actions))
        return noisy.clip(-1, 1).astype(np.float32), (own_state, amounts)
