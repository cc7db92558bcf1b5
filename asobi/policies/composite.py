"""A policy for a game of several parts, made of a policy for each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.layout import Layout
from asobi.core.policy import Policy, act, as_batch
from asobi.core.records import Floats
from asobi.envs.batch import Batch
from asobi.envs.env import GameEnv
from asobi.envs.task import Task


def parts_of(game: Batch) -> dict[str, GameEnv]:
    """An environment for each part, with the game's own robot."""
    rig = game.task.options.model_dump()["rig"]
    return {part: GameEnv(env_id, rig=rig) for part, env_id in game.entry.parts.items()}


def _columns(layout: Layout, part: str) -> list[int]:
    return [index for index, name in enumerate(layout.fields) if name.startswith(f"{part}.")]


class Composite:
    """Each part sees and commands its own share, while `turn.PART` is 1. Each of its turns is an episode to it."""

    def __init__(self, task: Task, parts: Mapping[str, Policy]) -> None:
        self._parts = dict(parts)
        self._observation = task.observation_layout
        self._action = task.action_layout
        self._shares = {
            part: (
                self._observation.index(f"turn.{part}"),
                _columns(self._observation, part),
                _columns(self._action, part),
            )
            for part in parts
        }

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[Floats, Any]:
        """See `asobi.Policy`."""
        batch = as_batch(observation, len(self._observation))
        actions = np.zeros((len(batch), len(self._action)), np.float32)
        states = {}
        going_on = np.ones(len(batch), np.bool_) if episode_start is None else ~np.asarray(episode_start, np.bool_)
        for part, (turn, seen, commanded) in self._shares.items():
            playing = batch[:, turn] > 0
            own, played = state[part] if state else (None, np.zeros_like(playing))
            if playing.any():
                action, own = act(self._parts[part], batch[:, seen], own, ~(played & going_on))
                actions[:, commanded] = action * playing[:, None]
            states[part] = (own, playing)
        return (actions if np.ndim(observation) == 2 else actions[0]), states
