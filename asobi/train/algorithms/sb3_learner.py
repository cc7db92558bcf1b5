"""A Stable-Baselines3 model, built from a recipe: its actor as a stored network, and its whole state as tensors."""

import os
from math import log
from typing import Any, Literal

import numpy as np
import torch
from gymnasium.spaces import Discrete
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize
from torch import nn

from asobi.core.records import Floats
from asobi.envs.task import Task
from asobi.policies.network import Architecture, Network
from asobi.train.algorithms.mirror import Mirror, tie_weights
from asobi.train.checkpoint import LearnerState
from asobi.train.recipes import PpoRecipe, RewardRecipe, SacRecipe

OBSERVATION_CLIP = 10.0
LOG_STD = -0.5  # of PPO's exploration at the start
IMITATED_LOG_STD = -1.5  # of exploration around an imitated policy
SAC_RANDOM_STEPS = 10_000  # of random actions before a new actor starts to act
SAC_TEMPERATURE = 0.02  # at the start; SB3's 1.0 outweighs rewards of this size

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "silu": nn.SiLU}
_REPLAY_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


def use_one_thread() -> None:
    """Limit torch to one thread. These networks are too small to gain from more, and lose much on a busy machine."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)


class Learner:
    """An SB3 `model`, with the `env` that normalises its observations.

    `actor` is the model's deterministic policy, before its output is bounded. `imitates` says whether it will start by
    imitating another policy, after which it explores less.
    """

    def __init__(self, env: VecEnv, recipe: RewardRecipe, seed: int, imitates: bool) -> None:
        use_one_thread()
        torch.distributions.Distribution.set_default_validate_args(False)
        self.recipe = recipe
        self.env = VecNormalize(VecMonitor(env), norm_reward=False, clip_obs=OBSERVATION_CLIP)
        shared: dict[str, Any] = {
            "learning_rate": LinearSchedule(recipe.learning_rate, 0.0, 1.0),
            "gamma": recipe.gamma,
            "seed": seed,
            "device": "cpu",
        }
        network = {
            "net_arch": list(recipe.network),
            "activation_fn": ACTIVATIONS[recipe.activation],
            "optimizer_kwargs": {"fused": True, "eps": 1e-5},
        }
        self._mirror: Mirror | None = None
        self.model: PPO | SAC
        if isinstance(recipe, PpoRecipe):
            log_std = IMITATED_LOG_STD if imitates else LOG_STD
            if recipe.exploration:
                log_std = log(recipe.exploration)
            self.model = PPO(
                "MlpPolicy",
                self.env,
                n_steps=recipe.rollout,
                batch_size=min(recipe.batch_size, recipe.rollout * recipe.envs),
                n_epochs=recipe.epochs,
                gae_lambda=recipe.gae_lambda,
                ent_coef=recipe.entropy,
                policy_kwargs={**network, "log_std_init": log_std},
                **shared,
            )
            self.actor = nn.Sequential(*self.model.policy.mlp_extractor.policy_net, self.model.policy.action_net)
            if recipe.mirror:
                self._make_symmetric(env.get_attr("batch", 0)[0].task)
        else:
            assert isinstance(recipe, SacRecipe)
            self.model = SAC(
                "MlpPolicy",
                self.env,
                batch_size=recipe.batch_size,
                buffer_size=recipe.replay,
                gradient_steps=recipe.updates,
                tau=recipe.tau,
                learning_starts=0 if imitates else SAC_RANDOM_STEPS,
                ent_coef=f"auto_{SAC_TEMPERATURE}",
                policy_kwargs=network,
                **shared,
            )
            self.actor = nn.Sequential(*self.model.actor.latent_pi, self.model.actor.mu)
            if imitates:
                log_std_layer: Any = self.model.actor.log_std
                nn.init.zeros_(log_std_layer.weight)
                nn.init.constant_(log_std_layer.bias, IMITATED_LOG_STD)

    def _make_symmetric(self, task: Task) -> None:
        policy: Any = self.model.policy
        self._mirror = Mirror.of(task.observation_layout, task)
        tie_weights(self.actor, self._mirror, Mirror.of(task.action_layout, task))
        tie_weights([*policy.mlp_extractor.value_net, policy.value_net], self._mirror, Mirror.reversing(1))

    def fit_normalisation(self, observations: Floats) -> None:
        """Fit the normalisation to these observations, and to their mirror images if the networks are tied."""
        statistics: Any = self.env.obs_rms
        statistics.update(observations.astype(np.float64))
        if self._mirror:
            statistics.update(observations[:, self._mirror.sources] * self._mirror.signs.double().numpy())

    @property
    def output(self) -> Literal["argmax", "tanh", "clip"]:
        """How the actor's output becomes an action."""
        if isinstance(self.env.action_space, Discrete):
            return "argmax"
        return "tanh" if isinstance(self.model, SAC) else "clip"

    def network(self) -> Network:
        """The present actor, with its normalisation."""
        statistics: Any = self.env.obs_rms
        arrays = {
            "observation.mean": statistics.mean.copy(),
            "observation.std": np.sqrt(statistics.var + self.env.epsilon),
        }
        layers = [layer for layer in self.actor if isinstance(layer, nn.Linear)]
        for index, layer in enumerate(layers):
            arrays[f"layers.{index}.weight"] = layer.weight.detach().numpy().copy()
            arrays[f"layers.{index}.bias"] = layer.bias.detach().numpy().copy()
        architecture = Architecture(
            layers=len(layers),
            activation=self.recipe.activation,
            output=self.output,
            observation_clip=self.env.clip_obs,
        )
        return Network(architecture, arrays)

    def state(self) -> LearnerState:
        """All that learning has changed, as tensors and plain values."""
        model = self.model
        statistics: Any = self.env.obs_rms
        state: LearnerState = {
            "steps": model.num_timesteps,
            "parameters": model.get_parameters(),  # the networks and their optimisers
            "normalisation": {
                name: torch.tensor(np.asarray(getattr(statistics, name))) for name in ("mean", "var", "count")
            },
        }
        if isinstance(model, SAC):
            replay: Any = model.replay_buffer
            assert model.log_ent_coef is not None
            state["temperature"] = model.log_ent_coef
            state["replay"] = {
                name: torch.from_numpy(getattr(replay, name)[: replay.size()]) for name in _REPLAY_ARRAYS
            }
            state["replay_position"] = replay.pos
        return state

    def restore(self, state: LearnerState) -> None:
        model = self.model
        model.num_timesteps = state["steps"]
        model.set_parameters(state["parameters"], device="cpu")
        for name, value in state["normalisation"].items():
            setattr(self.env.obs_rms, name, value.numpy()[()])
        if isinstance(model, SAC):
            replay: Any = model.replay_buffer
            assert model.log_ent_coef is not None
            model.log_ent_coef.data.copy_(state["temperature"].data)
            for name, values in state["replay"].items():
                getattr(replay, name)[: len(values)] = values.numpy()
            replay.pos = state["replay_position"]
            replay.full = len(state["replay"]["rewards"]) == replay.buffer_size
