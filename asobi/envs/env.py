"""The one Gymnasium environment: a batch of one."""

from typing import Any

import gymnasium as gym

from asobi.core.records import Floats
from asobi.envs.batch import RENDER_MODES, Batch, check_render_mode, check_reset_options
from asobi.envs.pacing import step_period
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

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        check_reset_options(options)
        if seed is not None:
            self.batch.seed(0, seed)
            super().reset(seed=int(seed))
        self.batch.reset(self.batch.all_rows)
        return self.batch.task.observations.flat[0].copy(), {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        batch = self.batch
        batch.step(action, self._action_shape)
        reward, terminated, truncated, info = batch.report(0)
        if terminated or truncated:
            batch.world.finish()
        return batch.task.observations.flat[0].copy(), reward, terminated, truncated, info

    def render(self) -> Image | None:
        return self.batch.draw(0) if self.render_mode else None

    def close(self) -> None:
        self.batch.world.close()
