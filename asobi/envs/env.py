"""The one Gymnasium environment: a batch of one."""

from typing import Any

import gymnasium as gym
import numpy as np

from asobi.core.layout import Layout
from asobi.core.records import Floats
from asobi.envs.batch import RENDER_MODES, Batch, check_render_mode
from asobi.envs.pacing import step_period
from asobi.envs.saved_state import SavedState
from asobi.envs.task import Image


class GameEnv(gym.Env[Floats, Any]):
    """Any asobi environment. Make one with `gymnasium.make`, which adds the time limit."""

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, env_id: str, backend: str = "fast", render_mode: str | None = None, **options: Any) -> None:
        self.render_mode = check_render_mode(render_mode)
        self.batch = Batch(env_id, 1, backend, options)
        task = self.batch.task
        self.metadata = {**self.metadata, "render_fps": 1 / step_period(task)}
        self.observation_space = task.observation_layout.space()
        self.action_space = task.action_layout.space()
        self._action_shape = task.action_layout.shape
        self._steps = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        """`options` are as for `set_options`, and so hold for later episodes too."""
        if options:
            self.batch.set_options(options)
        if seed is not None:
            self.batch.seed(0, seed)
            super().reset(seed=int(seed))
        self.batch.reset(self.batch.all_rows)
        self._steps = 0
        return self.batch.task.observations.shaped[0].copy(), {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        batch = self.batch
        batch.step(action, self._action_shape)
        self._steps += 1
        reward, terminated, truncated, info = batch.report(0)
        if terminated or truncated:
            batch.world.finish()
        return batch.task.observations.shaped[0].copy(), reward, terminated, truncated, info

    def set_options(self, **options: Any) -> None:
        """Change some of the environment's options, from the next reset on."""
        self.batch.set_options(options)

    @property
    def state_layout(self) -> Layout:
        """The names and units of the elements of `state()`."""
        return self.batch.state_layout

    def state(self) -> Floats:
        """The true state, for critics and analysis. A policy that reads it cannot be deployed."""
        state: Floats = self.batch.true_states()[0]
        return state

    def get_state(self) -> SavedState:
        """All that decides how this episode and the later ones go on, for `set_state`."""
        reports = self.batch.task.reports
        finished = (reports["terminated"] | reports["truncated"]) & (self._steps > 0)
        return self.batch.save(np.array([self._steps]), finished)

    def set_state(self, state: SavedState) -> Floats:
        """Go on from a saved state, and return its observation.

        Wrappers are not restored. The `TimeLimit` of `gymnasium.make` counts on, and must have been reset once.
        """
        self.batch.restore(state)
        self._steps = int(state.steps[0])
        observation: Floats = self.batch.task.observations.shaped[0].copy()
        return observation

    def render(self) -> Image | None:
        return self.batch.draw(0) if self.render_mode else None

    def close(self) -> None:
        self.batch.close()
