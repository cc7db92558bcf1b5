"""Soft actor-critic, which Stable-Baselines3 runs."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from torch import nn

from asobi.core.records import Floats
from asobi.core.seeds import training_seed
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.network import Network
from asobi.train.algorithms import imitation
from asobi.train.algorithms.mirror import Mirror
from asobi.train.algorithms.networks import ACTIVATIONS, OBSERVATION_CLIP, Output, stored_network
from asobi.train.checkpoint import Checkpoint, Curve, LearnerState, Progress
from asobi.train.monitor import Monitor
from asobi.train.recipes import SacRecipe
from asobi.train.run import Run
from asobi.train.sb3_vec_env import TrainingVecEnv

RANDOM_STEPS = 10_000  # of random actions before a new actor starts to act
TEMPERATURE = 0.02  # at the start; SB3's 1.0 outweighs rewards of this size
NEVER = 2**62  # the interval of SB3's own logging, since the monitor logs at each point of the curve instead

_REPLAY_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


class Sac:
    """An SB3 `model`, with the `env` that normalises its observations.

    `actor` is the model's deterministic policy, before its output is bounded. `imitates` says whether it will start by
    imitating another policy, after which it explores less.
    """

    output: Output = "tanh"
    actor_mirror: Mirror | None = None

    def __init__(self, env: VecEnv, recipe: SacRecipe, seed: int, imitates: bool, device: str = "cpu") -> None:
        torch.set_num_threads(1)  # its minibatches are too small to gain from more
        torch.distributions.Distribution.set_default_validate_args(False)
        self.recipe = recipe
        self.env = VecNormalize(env, norm_reward=False, clip_obs=OBSERVATION_CLIP)
        self.model = SAC(
            "MlpPolicy",
            self.env,
            learning_rate=LinearSchedule(recipe.learning_rate, 0.0, 1.0),
            gamma=recipe.gamma,
            batch_size=recipe.batch_size,
            buffer_size=recipe.replay,
            gradient_steps=recipe.updates,
            tau=recipe.tau,
            learning_starts=0 if imitates else RANDOM_STEPS,
            ent_coef=f"auto_{TEMPERATURE}",
            policy_kwargs={
                "net_arch": list(recipe.network),
                "activation_fn": ACTIVATIONS[recipe.activation],
                "optimizer_kwargs": {"fused": True, "eps": 1e-5},
            },
            seed=seed,
            device=device,
        )
        self.model.set_logger(Logger(None, []))
        self.actor = nn.Sequential(*self.model.actor.latent_pi, self.model.actor.mu)
        if imitates:
            log_std_layer: Any = self.model.actor.log_std
            nn.init.zeros_(log_std_layer.weight)
            nn.init.constant_(log_std_layer.bias, imitation.LOG_STD)

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    def fit_normalisation(self, observations: Floats) -> None:
        statistics: Any = self.env.obs_rms
        statistics.update(observations.astype(np.float64))

    def normalised(self, observations: Floats) -> torch.Tensor:
        return torch.as_tensor(self.env.normalize_obs(observations), device=self.model.device)

    def has_diverged(self) -> bool:
        return not all(weights.isfinite().all() for weights in self.actor[-1].parameters())

    def network(self) -> Network:
        """The present actor, with its normalisation."""
        statistics: Any = self.env.obs_rms
        std = np.sqrt(statistics.var + self.env.epsilon)
        return stored_network(self.actor, self.recipe.activation, self.output, statistics.mean, std)

    def state(self) -> LearnerState:
        """All that learning has changed, as tensors and plain values."""
        model = self.model
        statistics: Any = self.env.obs_rms
        replay: Any = model.replay_buffer
        assert model.log_ent_coef is not None
        return {
            "steps": model.num_timesteps,
            "parameters": model.get_parameters(),  # the networks and their optimisers
            "normalisation": {
                name: torch.tensor(np.asarray(getattr(statistics, name))) for name in ("mean", "var", "count")
            },
            "temperature": model.log_ent_coef,
            "replay": {name: torch.from_numpy(getattr(replay, name)[: replay.size()]) for name in _REPLAY_ARRAYS},
            "replay_position": replay.pos,
        }

    def restore(self, state: LearnerState) -> None:
        model = self.model
        model.num_timesteps = state["steps"]
        model.set_parameters(state["parameters"], device=model.device)
        for name, value in state["normalisation"].items():
            setattr(self.env.obs_rms, name, value.numpy()[()])
        replay: Any = model.replay_buffer
        assert model.log_ent_coef is not None
        model.log_ent_coef.data.copy_(state["temperature"].data)
        for name, values in state["replay"].items():
            getattr(replay, name)[: len(values)] = values.numpy()
        replay.pos = state["replay_position"]
        replay.full = len(state["replay"]["rewards"]) == replay.buffer_size


class _BetweenUpdates(BaseCallback):
    """Reports to the monitor, and holds the actor still during the critics' warm-up."""

    def __init__(self, run: Run, sac: Sac, monitor: Monitor) -> None:
        super().__init__()
        self._run = run
        self._sac = sac
        self._monitor = monitor

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        self._sac.actor.requires_grad_(not imitation.critic_is_warming_up(self._run, self._sac.steps))
        self._monitor.report({name.removeprefix("train/"): value for name, value in self.logger.name_to_value.items()})


def train_sac(run: Run, folder: Path, checkpoint: Checkpoint | None, progress: Progress | None, device: str) -> Curve:
    """The `Trainer` of SAC. A new run with `init` starts by imitating that policy."""
    recipe = run.recipe
    assert isinstance(recipe, SacRecipe)
    env = make_batch_env(run.env, recipe.envs, "fast", run.options)
    steps_taken = checkpoint.learner["steps"] if checkpoint else 0
    seed = training_seed(run.seed, f"train from {steps_taken}")
    sb3_env = TrainingVecEnv(env)
    sac = Sac(sb3_env, recipe, seed % 2**32, run.init is not None, device)
    sac.env.seed(seed)
    if checkpoint:
        sac.restore(checkpoint.learner)
    elif run.init:
        imitation.imitate(sac, imitation.load_teacher(run), run)
    # An imitated actor was fitted to one normalisation of the observations, so that must not change.
    sac.env.training = run.init is None
    monitor = Monitor(run, folder, env.batch, sac, checkpoint, progress)
    sb3_env.on_episodes_ended = partial(monitor.add_episodes, env.batch)
    with monitor.watching():
        if steps_taken < recipe.steps:
            callback = _BetweenUpdates(run, sac, monitor)
            sac.model.learn(recipe.steps - steps_taken, callback, log_interval=NEVER, reset_num_timesteps=False)
    return monitor.curve
