"""A policy for an environment that has several parts. It holds one policy for each part."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asobi.core.layout import Layout
from asobi.core.policy import Policy, act, as_batch
from asobi.core.records import Flags, Floats
from asobi.envs.batch import Batch
from asobi.envs.env import GameEnv
from asobi.envs.task import Task


class _Part(NamedTuple):
    policy: Policy
    turn_column: int
    """The column of the observation `turn.PART`."""
    observation_columns: list[int]
    action_columns: list[int]


class Composite:
    """Each part's policy acts while the observation `turn.PART` is 1, and sees each turn as a new episode.

    A part sees only the observations whose names start with `PART.`, and sets only the actions that do.
    The `state` of `predict` holds, for each part, its policy's state and the rows in which it acted at the last step.
    """

    def __init__(self, task: Task, policies: Mapping[str, Policy]) -> None:
        self._observation_size = len(task.observation_layout)
        self._action_size = len(task.action_layout)
        self._parts = {
            name: _Part(
                policy=policy,
                turn_column=task.observation_layout.index(f"turn.{name}"),
                observation_columns=_columns_of_part(task.observation_layout, name),
                action_columns=_columns_of_part(task.action_layout, name),
            )
            for name, policy in policies.items()
        }

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[Floats, dict[str, tuple[Any, Flags]]]:
        """See `asobi.Policy`."""
        observations = as_batch(observation, self._observation_size)
        actions = np.zeros((len(observations), self._action_size), np.float32)
        if episode_start is None:
            same_episode = np.ones(len(observations), np.bool_)
        else:
            same_episode = ~np.asarray(episode_start, np.bool_)
        next_state = {}
        for name, part in self._parts.items():
            is_active = observations[:, part.turn_column] > 0
            if state:
                part_state, was_active = state[name]
            else:
                part_state = None
                was_active = np.zeros_like(is_active)
            if is_active.any():
                turn_start = ~(was_active & same_episode)
                action, part_state = act(part.policy, observations[:, part.observation_columns], part_state, turn_start)
                actions[:, part.action_columns] = action * is_active[:, None]
            next_state[name] = (part_state, is_active)
        is_batch = np.ndim(observation) == 2
        return (actions if is_batch else actions[0]), next_state


def make_part_envs(batch: Batch) -> dict[str, GameEnv]:
    """Make the environment of each part of `batch`'s environment, with the same rig."""
    rig = batch.task.options.model_dump()["rig"]
    return {part: GameEnv(env_id, rig=rig) for part, env_id in batch.entry.parts.items()}


def _columns_of_part(layout: Layout, part: str) -> list[int]:
    return [index for index, name in enumerate(layout.fields) if name.startswith(f"{part}.")]
