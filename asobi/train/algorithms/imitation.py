"""Starting a learner from any policy, by imitation.

This is DAgger (Ross, Gordon and Bagnell, 2011). The teacher acts in the first round. In later rounds the student acts,
and the teacher labels what the student sees, so that the student also learns to recover from its own mistakes.
"""

import numpy as np
import torch

from asobi.core.policy import Policy, act
from asobi.core.records import Floats
from asobi.envs.vector import GameVectorEnv
from asobi.train.algorithms.sb3_learner import Learner

ENVS = 256
ROUND_STEPS = 200  # of each environment
UPDATES = 1500  # in each round
BATCH_SIZE = 512
LEARNING_RATE = 3e-3
LABEL_SMOOTHING = 0.004  # so that the student of a discrete action still explores a little


def imitate(learner: Learner, teacher: Policy, env: GameVectorEnv, seed: int) -> None:
    """Fit the learner's normalisation and actor to `teacher`, on episodes of `env` from `seed` on."""
    all_observations = []
    all_labels = []
    for index in range(learner.recipe.lessons):
        student = learner.network() if index else None
        observations, labels = _collect(env, teacher, student, seed + index * env.num_envs)
        if index == 0:
            learner.fit_normalisation(observations)
        all_observations.append(torch.as_tensor(learner.env.normalize_obs(observations)))
        all_labels.append(torch.as_tensor(labels))
        _fit(learner, torch.cat(all_observations), torch.cat(all_labels))


def _collect(env: GameVectorEnv, teacher: Policy, student: Policy | None, seed: int) -> tuple[Floats, Floats]:
    """Play one round. Return its observations, and the teacher's action for each."""
    env.reset(seed=seed)
    all_observations = []
    labels = []
    state = None
    episode_start = np.ones(env.num_envs, np.bool_)
    for _ in range(ROUND_STEPS):
        observations = env.batch.task.observations.flat.copy()
        actions, state = act(teacher, observations, state, episode_start)
        all_observations.append(observations)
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


def _fit(learner: Learner, observations: torch.Tensor, labels: torch.Tensor) -> None:
    optimiser = torch.optim.Adam(learner.actor.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, UPDATES)
    for _ in range(UPDATES):
        minibatch = torch.randint(len(labels), (BATCH_SIZE,))
        optimiser.zero_grad()
        torch.autograd.backward(_loss(learner, learner.actor(observations[minibatch]), labels[minibatch]))
        optimiser.step()
        schedule.step()
    optimiser.zero_grad()
