"""The compiled batch as a Stable-Baselines3 vector environment."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError, needs_extra
from asobi.core.records import Indices
from asobi.envs.task import Image
from asobi.envs.vector import GameVectorEnv

with needs_extra("train"):
    from stable_baselines3.common.vec_env import VecMonitor
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvObs, VecEnvStepReturn


class Sb3VecEnv(VecEnv):
    """Behaves as `DummyVecEnv` does, except that attributes belong to the whole batch and not to one environment."""

    def __init__(self, env: GameVectorEnv) -> None:
        self.env = env
        self.batch = env.batch
        self._actions: NDArray[Any] = np.empty(0)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> VecEnvObs:
        if any(options != self._options[0] for options in self._options):
            raise AsobiError("the environments of a compiled batch share their options, so give set_options one dict")
        observations, _ = self.env.reset(seed=self._seeds, options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, terminated, truncated = self.env.advance(self._actions)
        dones = terminated | truncated
        observations = self.batch.task.observations.shaped
        ended = np.flatnonzero(dones)
        infos = self._infos(ended)
        for row in ended.tolist():
            infos[row]["TimeLimit.truncated"] = not terminated[row]
            infos[row]["terminal_observation"] = observations[row].copy()
            if "success" in infos[row]:
                infos[row]["is_success"] = infos[row]["success"]  # SB3 logs its mean as `success_rate`
        if len(ended):
            self.env.restart(ended)
        return observations.copy(), rewards.astype(np.float32), dones, infos

    def _infos(self, ended: Indices) -> list[dict[str, Any]]:
        return [self._info(row) for row in range(self.num_envs)]

    def _info(self, row: int) -> dict[str, Any]:
        info = self.batch.report(row)[-1]
        info["TimeLimit.truncated"] = False
        return info

    def get_images(self) -> list[Image | None]:
        return list(self.env.render() or [None] * self.num_envs)

    def close(self) -> None:
        self.env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        options = self.batch.task.options
        owner = options if attr_name in type(options).model_fields else self.env
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Change an option, in each environment from its next reset on."""
        self.env_method("set_options", indices=indices, **{attr_name: value})

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call `state` or `set_options`. The batch has no other methods of single environments."""
        rows = list(self._get_indices(indices))
        if method_name == "state":
            return list(self.env.state()[rows])
        if method_name != "set_options":
            raise AsobiError(f"cannot call {method_name}: a compiled batch has no single environments")
        if len(set(rows)) < self.num_envs:
            raise AsobiError(f"the environments of a compiled batch share {', '.join(kwargs)}, so leave out indices")
        self.env.set_options(*args, **kwargs)
        return [None] * self.num_envs

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class TrainingVecEnv(Sb3VecEnv):
    """Gives an `info` only where an episode ends, because building one for each step costs more than the step."""

    def __init__(self, env: GameVectorEnv) -> None:
        super().__init__(env)
        self.on_episodes_ended: Callable[[Indices, NDArray[np.float64], NDArray[np.float64]], None] | None = None
        """Called with the rows, the returns and the costs of the episodes that have ended, before they are reset."""
        self._returns = np.zeros(env.num_envs)
        self._costs = np.zeros(env.num_envs)

    def _infos(self, ended: Indices) -> list[dict[str, Any]]:
        self._returns += self.batch.task.reports["reward"]
        self._costs += self.batch.costs
        if len(ended) and self.on_episodes_ended:
            self.on_episodes_ended(ended, self._returns[ended], self._costs[ended])
        self._returns[ended] = 0
        self._costs[ended] = 0
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        for row in ended.tolist():
            infos[row] = self._info(row)
        return infos


def make_sb3_vec(env_id: str, num_envs: int, **keywords: Any) -> VecEnv:
    """`num_envs` environments in one compiled batch, for Stable-Baselines3. It needs the `train` extra.

    `keywords` are those of `gymnasium.make`: the environment's options, `backend`, `render_mode`, `max_episode_steps`.
    There is also `threads`, the most threads to play on. The `info` that ends an episode has its statistics.
    """
    return VecMonitor(Sb3VecEnv(GameVectorEnv(env_id, num_envs, **keywords)))
