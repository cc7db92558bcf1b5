"""Proximal policy optimisation (Schulman et al., 2017), straight on the batch of environments.

Each iteration plays a rollout in every environment, estimates its advantages, and fits the actor and the critic to it.
Nothing is done in Python for a single environment. The actor and the critic share no weights, so each is fitted on a
thread of its own, which suits such small networks better than splitting their products among threads.
"""

from collections.abc import Callable
from functools import partial
from math import log, sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from asobi.core.records import Floats
from asobi.core.seeds import training_seed
from asobi.core.threads import available_threads, map_in_threads
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.loading import load_policy
from asobi.policies.network import Network
from asobi.train.algorithms import imitation
from asobi.train.algorithms.mirror import Mirror, is_symmetric, tie_weights
from asobi.train.algorithms.networks import OBSERVATION_CLIP, Output, linear_layers, perceptron, stored_network
from asobi.train.algorithms.optimiser import Optimiser
from asobi.train.checkpoint import Checkpoint, Curve, LearnerState, Progress
from asobi.train.monitor import Monitor
from asobi.train.recipes import PpoRecipe
from asobi.train.run import Run

CLIP_RANGE = 0.2  # of the probability ratio
LOG_STD = -0.5  # of the exploration at the start
FIRST_ACTION_GAIN = 0.01  # of the actor's output layer at the start, so that the first policy has no preference
VARIANCE_EPSILON = 1e-8
MIN_BFLOAT16_WIDTH = 128  # of a hidden layer; in a narrower one, converting costs about what it saves


class Normaliser:
    """The running mean and variance of the observations."""

    def __init__(self, width: int, mirror: Mirror | None) -> None:
        self._mirror = mirror
        self.state = {
            "mean": torch.zeros(width, dtype=torch.float64),
            "var": torch.ones(width, dtype=torch.float64),
            "count": torch.tensor(1e-4, dtype=torch.float64),
        }

    @property
    def mean(self) -> NDArray[np.float64]:
        return self.state["mean"].numpy()

    @property
    def std(self) -> NDArray[np.float64]:
        return (self.state["var"] + VARIANCE_EPSILON).sqrt().numpy()

    def update(self, observations: Floats) -> None:
        """Add a batch of observations, and their mirror images if the networks are tied."""
        batch = torch.from_numpy(observations).double()
        if self._mirror:
            batch = torch.cat([batch, batch[:, self._mirror.sources] * self._mirror.signs])
        self.state["count"] += len(batch)
        share = len(batch) / float(self.state["count"])
        batch_mean = batch.mean(0)
        batch_variance = (batch - batch_mean).square_().mean(0)
        shift = batch_mean - self.state["mean"]
        self.state["mean"] += share * shift
        self.state["var"].lerp_(batch_variance, share).add_(share * (1 - share) * shift.square())

    def frozen(self) -> Callable[[Floats], Tensor]:
        """A function that normalises observations with the present statistics."""
        scale = torch.from_numpy(1 / self.std).float()
        mean = torch.from_numpy(self.mean).float()
        return lambda raw: (torch.from_numpy(raw) - mean).mul_(scale).clamp_(-OBSERVATION_CLIP, OBSERVATION_CLIP)


class Rollout(NamedTuple):
    """Each field is indexed by step, and then by environment, unless it says otherwise."""

    observations: Tensor
    """These are normalised. There is one more than there are steps."""
    actions: Tensor
    log_probabilities: Tensor
    rewards: NDArray[np.float64]
    ended: NDArray[np.bool_]
    timed_out: NDArray[np.bool_]
    last_observations: Tensor
    """The observation that ended each episode that timed out, in the order of `timed_out`'s true elements."""


def generalised_advantages(
    rewards: NDArray[np.float64], values: Floats, ended: NDArray[np.bool_], gamma: float, gae_lambda: float
) -> Floats:
    """GAE (Schulman et al., 2016). `values` has one more step than `rewards`."""
    discounts = gamma * ~ended
    advantages = rewards + discounts * values[1:] - values[:-1]
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += gae_lambda * discounts[step] * advantages[step + 1]
    return advantages.astype(np.float32)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("amx_bf16") or capabilities.get("avx512_bf16"))


class Ppo:
    """An actor and a critic, which learn in `env`. A continuous action is Gaussian, and a discrete one categorical."""

    def __init__(self, env: GameVectorEnv, recipe: PpoRecipe, seed: int, log_std: float, device: str = "cpu") -> None:
        task = env.batch.task
        self.recipe = recipe
        self.steps = 0
        self._env = env
        self._device = torch.device(device)
        self._discrete = not task.action_layout.shape
        self.output: Output = "argmax" if self._discrete else "clip"
        self._use_bfloat16 = recipe.precision == "bfloat16" or (
            recipe.precision == "auto" and min(recipe.network) >= MIN_BFLOAT16_WIDTH and has_fast_bfloat16(self._device)
        )

        torch.manual_seed(seed % 2**32)
        inputs = len(task.observation_layout)
        outputs = len(task.action_layout.units())
        self.actor = self._make_network(inputs, outputs, FIRST_ACTION_GAIN)
        self.critic = self._make_network(inputs, 1, 1.0)
        self.log_std = nn.Parameter(torch.full((outputs,), log_std, device=self._device))
        self._mirrors = None
        if recipe.mirror:
            self._mirrors = Mirror.of(task.observation_layout, task), Mirror.of(task.action_layout, task)
            tie_weights(self.actor, *self._mirrors)
            tie_weights(self.critic, self._mirrors[0], Mirror.reversing(1))
        self.normaliser = Normaliser(inputs, self._mirrors[0] if self._mirrors else None)
        self._actor_optimiser = self._make_optimiser(self.actor, [] if self._discrete else [self.log_std])
        self._critic_optimiser = self._make_optimiser(self.critic, [])
        self._returns = np.zeros(env.num_envs)  # of each episode so far
        env.reset(seed=seed)

    def _make_network(self, inputs: int, outputs: int, output_gain: float) -> nn.Sequential:
        network = perceptron([inputs, *self.recipe.network, outputs], self.recipe.activation)
        layers = linear_layers(network)
        for layer in layers:
            nn.init.orthogonal_(layer.weight, output_gain if layer is layers[-1] else sqrt(2))
            nn.init.zeros_(layer.bias)
        return network.to(self._device)

    def _make_optimiser(self, network: nn.Sequential, others: list[nn.Parameter]) -> Optimiser:
        hidden = [layer.weight for layer in linear_layers(network)[:-1]]
        return Optimiser([*others, *network.parameters()], hidden if self.recipe.optimiser == "muon" else [])

    def _forward(self, network: nn.Sequential, observations: Tensor) -> Tensor:
        """The output layer always computes in float32, since an action needs more digits than bfloat16 has."""
        *hidden_layers, output_layer = network
        values = observations
        with torch.autocast(self._device.type, torch.bfloat16, self._use_bfloat16, cache_enabled=False):
            for layer in hidden_layers:
                values = layer(values)
        outputs: Tensor = output_layer(values.float())
        return outputs

    def _log_probabilities(self, outputs: Tensor, actions: Tensor) -> Tensor:
        """Of `actions`, given the actor's `outputs`. A Gaussian's constant term is left out, as it cancels."""
        if self._discrete:
            return outputs.log_softmax(-1).gather(-1, actions[..., None])[..., 0]
        return (actions - outputs).square() @ (-0.5 * (-2 * self.log_std).exp()) - self.log_std.sum()

    def _entropy(self, outputs: Tensor) -> Tensor:
        if self._discrete:
            return -(outputs.softmax(-1) * outputs.log_softmax(-1)).sum(-1).mean()
        return self.log_std.sum()

    @torch.no_grad()
    def play(self, monitor: Monitor | None = None, *, update_normaliser: bool = True) -> Rollout:
        """Play `recipe.rollout` steps in every environment, with exploration."""
        env = self._env
        task = env.batch.task
        shape = (self.recipe.rollout, env.num_envs)
        normalise = self.normaliser.frozen()
        observations = torch.empty((shape[0] + 1, *task.observations.flat.shape), device=self._device)
        # The noise is added to the actor's outputs. The largest of logits plus Gumbel noise is a categorical sample.
        noise = torch.empty((*shape, len(self.log_std)), device=self._device)
        noise = -noise.exponential_().log() if self._discrete else noise.normal_() * self.log_std.exp()
        outputs = torch.empty_like(noise)
        rewards = np.empty(shape)
        ended = np.empty(shape, np.bool_)
        timed_out = np.empty(shape, np.bool_)
        last_observations = []
        samples = []

        for step in range(self.recipe.rollout):
            observations[step] = normalise(task.observations.flat)
            samples.append(task.observations.flat[step :: self.recipe.rollout].copy())
            outputs[step] = self._forward(self.actor, observations[step])
            noisy = outputs[step] + noise[step]
            chosen = noisy.argmax(-1) if self._discrete else noisy.clamp_(-1, 1)
            rewards[step], terminated, truncated = env.advance(chosen.numpy(force=True))
            ended[step] = terminated | truncated
            timed_out[step] = truncated & ~terminated
            self._returns += rewards[step]
            rows = np.flatnonzero(ended[step])
            last_observations.append(task.observations.flat[rows[timed_out[step, rows]]])
            if len(rows):
                if monitor:
                    monitor.add_episodes(rows, self._returns[rows])
                self._returns[rows] = 0
                env.restart(rows)
        observations[-1] = normalise(task.observations.flat)

        self.steps += rewards.size
        if update_normaliser:
            self.normaliser.update(np.concatenate(samples))
        actions = (outputs + noise).argmax(-1) if self._discrete else outputs + noise
        last = normalise(np.concatenate(last_observations)).to(self._device)
        return Rollout(
            observations, actions, self._log_probabilities(outputs, actions), rewards, ended, timed_out, last
        )

    def _values(self, observations: Tensor) -> Floats:
        with torch.no_grad():
            chunks = [self._forward(self.critic, chunk) for chunk in observations.split(self.recipe.batch_size)]
        return torch.cat(chunks)[:, 0].numpy(force=True)

    def update(self, rollout: Rollout, learning_rate: float, *, fit_actor: bool = True) -> dict[str, float]:
        """Fit the networks to a rollout. Return the losses of the last minibatch."""
        recipe = self.recipe
        in_parallel = map_in_threads if self._device.type == "cpu" and available_threads() > 1 else map
        halves = rollout.observations.flatten(0, 1).chunk(2)
        values = np.concatenate([*in_parallel(self._values, halves)]).reshape(-1, recipe.envs)
        # An episode that timed out would have gone on, so its last reward includes the value of what was cut off.
        rewards = rollout.rewards.copy()
        rewards[rollout.timed_out] += recipe.gamma * self._values(rollout.last_observations)
        raw_advantages = generalised_advantages(rewards, values, rollout.ended, recipe.gamma, recipe.gae_lambda)
        returns = torch.from_numpy(raw_advantages + values[:-1]).ravel().to(self._device)
        advantages = torch.from_numpy(raw_advantages).ravel().to(self._device)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        observations = rollout.observations[:-1].flatten(0, 1)
        actions = rollout.actions.flatten(0, 1)
        old_log_probabilities = rollout.log_probabilities.ravel()

        def actor_loss(minibatch: Tensor) -> Tensor:
            outputs = self._forward(self.actor, observations.index_select(0, minibatch))
            log_probabilities = self._log_probabilities(outputs, actions.index_select(0, minibatch))
            ratio = (log_probabilities - old_log_probabilities.take(minibatch)).exp()
            advantage = advantages.take(minibatch)
            objective = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE) * advantage)
            return -objective.mean() - recipe.entropy * self._entropy(outputs)

        def critic_loss(minibatch: Tensor) -> Tensor:
            predictions = self._forward(self.critic, observations.index_select(0, minibatch))[:, 0]
            return nn.functional.mse_loss(predictions, returns.take(minibatch))

        orders = [torch.randperm(len(returns), device=self._device) for _ in range(recipe.epochs)]
        minibatches = [minibatch for order in orders for minibatch in order.split(recipe.batch_size)]

        def fit(optimiser: Optimiser, loss_of: Callable[[Tensor], Tensor]) -> float:
            for minibatch in minibatches:
                loss = loss_of(minibatch)
                optimiser.step(loss, learning_rate)
            return float(loss.detach())

        jobs = {"value_loss": partial(fit, self._critic_optimiser, critic_loss)}
        if fit_actor:
            jobs["policy_loss"] = partial(fit, self._actor_optimiser, actor_loss)
        return dict(zip(jobs, in_parallel(lambda name: jobs[name](), list(jobs)), strict=True))

    def fit_normalisation(self, observations: Floats) -> None:
        self.normaliser.update(observations)

    def normalised(self, observations: Floats) -> Tensor:
        return self.normaliser.frozen()(observations).to(self._device)

    def network(self) -> Network:
        """The present actor without its exploration, and with its normalisation."""
        return stored_network(
            self.actor, self.recipe.activation, self.output, self.normaliser.mean, self.normaliser.std
        )

    def has_diverged(self) -> bool:
        return not bool(self.actor[-1].get_parameter("weight").isfinite().all())

    def copy_actor(self, network: Network) -> bool:
        """Take the weights and the normalisation of a stored network, if the actor can be that network. Say if so."""
        own = self.network()
        shapes, own_shapes = ({name: array.shape for name, array in each.arrays.items()} for each in (network, own))
        if network.architecture != own.architecture or shapes != own_shapes:
            return False
        if self._mirrors and not is_symmetric(network, *self._mirrors):
            return False
        self.normaliser.state["mean"].copy_(torch.tensor(network.arrays["observation.mean"]))
        self.normaliser.state["var"].copy_(torch.tensor(network.arrays["observation.std"]) ** 2 - VARIANCE_EPSILON)
        for index, layer in enumerate(linear_layers(self.actor)):
            layer.weight.data.copy_(torch.tensor(network.arrays[f"layers.{index}.weight"]))
            layer.bias.data.copy_(torch.tensor(network.arrays[f"layers.{index}.bias"]))
        return True

    def state(self) -> LearnerState:
        """All that learning has changed. The tensors are the learner's own, and not copies."""
        parameters = {
            "actor": self.actor.state_dict() | ({} if self._discrete else {"log_std": self.log_std.detach()}),
            "critic": dict(self.critic.state_dict()),
            "actor_optimiser": self._actor_optimiser.state,
            "critic_optimiser": self._critic_optimiser.state,
        }
        return {"steps": self.steps, "parameters": parameters, "normalisation": self.normaliser.state}

    def restore(self, stored: LearnerState) -> None:
        self.steps = stored["steps"]
        for name, tensor in self.normaliser.state.items():
            tensor.copy_(stored["normalisation"][name])
        for part, tensors in self.state()["parameters"].items():
            for name, tensor in tensors.items():
                tensor.copy_(stored["parameters"][part][name])


def train_ppo(run: Run, folder: Path, checkpoint: Checkpoint | None, progress: Progress | None, device: str) -> Curve:
    """The `Trainer` of PPO. A new run with `init` starts from that policy."""
    recipe = run.recipe
    assert isinstance(recipe, PpoRecipe)
    torch.set_num_threads(max(available_threads() // 2, 1))  # for each of the two networks
    env = make_batch_env(run.env, recipe.envs, "fast", run.options)
    steps_taken = checkpoint.learner["steps"] if checkpoint else 0
    default_log_std = imitation.LOG_STD if run.init else LOG_STD
    log_std = log(recipe.exploration) if recipe.exploration else default_log_std
    ppo = Ppo(env, recipe, training_seed(run.seed, f"train from {steps_taken}"), log_std, device)
    if checkpoint:
        ppo.restore(checkpoint.learner)
    elif run.init:
        teacher = load_policy(run.init, env)
        if not (isinstance(teacher, Network) and ppo.copy_actor(teacher)):
            imitation.imitate(ppo, teacher, run)

    monitor = Monitor(run, folder, env.batch, ppo, checkpoint, progress)
    with monitor.watching():
        monitor.report({})
        while ppo.steps < recipe.steps:
            learning_rate = recipe.learning_rate * (1 - ppo.steps / recipe.steps)
            fit_actor = not imitation.critic_is_warming_up(run, ppo.steps)
            # An imitated actor was fitted to one normalisation of the observations, so that must not change.
            rollout = ppo.play(monitor, update_normaliser=run.init is None)
            losses = ppo.update(rollout, learning_rate, fit_actor=fit_actor)
            monitor.report(losses | {"learning_rate": learning_rate})
    return monitor.curve
