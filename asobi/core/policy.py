"""What a policy is."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError


@runtime_checkable
class Policy(Protocol):
    """Anything with Stable-Baselines3's `predict`: a baseline, a stored network, an SB3 model, or your own class."""

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], Any]:
        """Return `(action, state)` for one observation, or for a batch of them.

        Pass the returned `state` back in at the next step. `None` starts every episode afresh, and `episode_start`
        marks the rows of a batch that start afresh.
        """
        ...


def as_batch(observation: NDArray[Any], width: int) -> NDArray[np.float32]:
    """One observation or many as a `(batch, width)` array."""
    batch = np.atleast_2d(np.asarray(observation, np.float32))
    if batch.shape[1:] != (width,):
        raise AsobiError(f"this policy takes observations of {width} numbers, not of shape {np.shape(observation)}")
    return batch


def act(
    policy: Policy, observations: NDArray[Any], state: Any, episode_start: NDArray[Any]
) -> tuple[NDArray[Any], Any]:
    """Ask a policy that may be a user's own for a batch of deterministic actions."""
    answer = policy.predict(observations, state, episode_start, deterministic=True)
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise AsobiError(f"{type(policy).__name__}.predict must return (action, state), not {type(answer).__name__}")
    return answer
