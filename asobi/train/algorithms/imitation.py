"""Starting a learner from any policy, by imitation.

This is DAgger (Ross, Gordon and Bagnell, 2011). The teacher acts in the first round. In later rounds the student acts,
and the teacher labels what the student sees, so that the student also learns to recover from its own mistakes.
"""

from typing import Protocol

import numpy as np
import torch

from asobi.core.policy import Policy, act
from asobi.core.records import Floats
from asobi.core.seeds import training_seed
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.loading import load_policy, version_for
from asobi.policies.network import Network
from asobi.train.algorithms.mirror import Mirror
from asobi.train.algorithms.networks import Output
from asobi.train.run import Run

ENVS = 256
ROUND_STEPS = 200  # of each environment
UPDATES = 1500  # in each round
BATCH_SIZE = 512
LEARNING_RATE = 3e-3
LABEL_SMOOTHING = 0.004  # so that the student of a discrete action still explores a little
LOG_STD = -1.5  # of the exploration around an imitated policy
# After imitation, the actor is frozen while the critic catches up: for this share of the run, up to so many steps.
WARM_UP_SHARE = 0.05
MAX_WARM_UP_STEPS = 300_000


class Learner(Protocol):
    actor: torch.nn.Sequential
    actor_mirror: Mirror | None
    """The mirror of the actor's parameters as one vector, or None if the actor is not symmetric."""
    output: Output

    def fit_normalisation(self, observations: Floats) -> None: ...
    def normalised(self, observations: Floats) -> torch.Tensor: ...
    def network(self) -> Network: ...


def load_teacher(run: Run) -> Policy:
    """The policy that `run` starts from. A file may be for any version of the environment."""
    assert run.init
    return load_policy(run.init, make_batch_env(version_for(run.init, run.env), 1, "fast", run.options))


def critic_is_warming_up(run: Run, steps: int) -> bool:
    return run.init is not None and steps < min(WARM_UP_SHARE * run.parameters["steps"], MAX_WARM_UP_STEPS)


def imitate(learner: Learner, teacher: Policy, run: Run) -> None:
    """Fit the learner's normalisation and actor to `teacher`, in the environment of `run`."""
    env = make_batch_env(run.env, ENVS, "fast", run.options)
    seed = training_seed(run.seed, "imitate")
    all_observations = []
    all_labels = []
    for index in range(run.parameters["lessons"]):
        student = learner.network() if index else None
        observations, labels = _collect(env, teacher, student, seed + index * env.num_envs)
        if index == 0:
            learner.fit_normalisation(observations)
        all_observations.append(learner.normalised(observations))
        all_labels.append(torch.as_tensor(labels, device=all_observations[0].device))
        _fit(learner, torch.cat(all_observations), torch.cat(all_labels))


def _collect(env: GameVectorEnv, teacher: Policy, student: Policy | None, seed: int) -> tuple[Floats, Floats]:
    """Play one round. Return its observations, and the teacher's action for each."""
    env.reset(seed=seed)
    all_observations = []
    labels = []
    state = None
    episode_start = np.ones(env.num_envs, np.bool_)
    for _ in range(ROUND_STEPS):
        observations = env.batch.task.observations.shaped.copy()
        actions, state = act(teacher, observations, state, episode_start)
        all_observations.append(observations.reshape(env.num_envs, -1))
        labels.append(np.clip(actions, -1, 1) if np.ndim(actions) == 2 else actions)
        if student:
            actions, _ = student.predict(observations, deterministic=True)
        _, terminated, truncated = env.advance(actions)
        episode_start = terminated | truncated
        env.restart(np.flatnonzero(episode_start))
    return np.concatenate(all_observations), np.concatenate(labels, dtype=np.float32)


def _loss(learner: Learner, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    if learner.output == "argmax":
        return torch.nn.functional.cross_entropy(outputs, labels.long(), label_smoothing=LABEL_SMOOTHING)
    if learner.output == "tanh":
        return (outputs.tanh() - labels).square().mean()
    # The action is clipped, so an output beyond a bound is no error where the label is at that bound.
    clipped = torch.where(outputs * labels > 1, labels, outputs)
    actions = torch.where(labels.abs() < 1, outputs, clipped)
    return (actions - labels).square().mean()


def _symmetrise_gradients(actor: torch.nn.Module, mirror: Mirror) -> None:
    # A memory has no gradient here.
    gradients = [torch.zeros_like(one) if one.grad is None else one.grad for one in actor.parameters()]
    vector = torch.nn.utils.parameters_to_vector(gradients)
    torch.nn.utils.vector_to_parameters(mirror.symmetrise(vector), gradients)


def _fit(learner: Learner, observations: torch.Tensor, labels: torch.Tensor) -> None:
    optimiser = torch.optim.Adam(learner.actor.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, UPDATES)
    for _ in range(UPDATES):
        minibatch = torch.randint(len(labels), (BATCH_SIZE,))
        optimiser.zero_grad()
        outputs = learner.actor(observations[minibatch]).view(BATCH_SIZE, -1)
        torch.autograd.backward(_loss(learner, outputs, labels[minibatch]))
        if learner.actor_mirror:
            _symmetrise_gradients(learner.actor, learner.actor_mirror)
        optimiser.step()
        schedule.step()
    optimiser.zero_grad()
