"""The policy that acts at random."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.layout import Choice
from asobi.envs.task import Task


class RandomPolicy:
    """Uniform actions, whatever `deterministic` says. One `seed` gives one sequence, so results repeat."""

    def __init__(self, task: Task, seed: int = 0) -> None:
        self._layout = task.action_layout
        self._generator = np.random.default_rng(seed)

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], None]:
        """See `asobi.Policy`."""
        shape = (*np.shape(observation)[:-1], *self._layout.shape)
        if isinstance(self._layout, Choice):
            return self._generator.integers(len(self._layout.names), size=shape), None
        return self._generator.uniform(-1, 1, shape).astype(np.float32), None
