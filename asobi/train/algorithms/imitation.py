"""Starting a learner from any policy, by imitation.

This is DAgger (Ross, Gordon and Bagnell, 2011): after a first round in which the teacher drives, the pupil drives and
the teacher says what it would have done, so that the pupil also learns to recover from its own mistakes.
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
DOUBT = 0.004  # of each choice, so that the pupil still tries the others now and then


def imitate(learner: Learner, teacher: Policy, env: GameVectorEnv, seed: int) -> None:
    """Fit the learner's normalisation and actor to `teacher`, on episodes of `env` from `seed` on."""
    observations = []
    actions = []
    for index in range(learner.recipe.lessons):
        seen, taught = _lesson(env, teacher, learner.network() if index else None, seed + index * env.num_envs)
        if index == 0:
            learner.normalise_for(seen)
        observations.append(torch.as_tensor(learner.env.normalize_obs(seen)))
        actions.append(torch.as_tensor(taught))
        _fit(learner, torch.cat(observations), torch.cat(actions))


def _lesson(env: GameVectorEnv, teacher: Policy, pupil: Policy | None, seed: int) -> tuple[Floats, Floats]:
    """Observations, and the teacher's action for each."""
    env.reset(seed=seed)
    seen = []
    taught = []
    state = None
    episode_start = np.ones(env.num_envs, np.bool_)
    for _ in range(ROUND_STEPS):
        observations = env.batch.task.observations.flat.copy()
        actions, state = act(teacher, observations, state, episode_start)
        seen.append(observations)
        taught.append(np.clip(actions, -1, 1) if np.ndim(actions) == 2 else actions)
        _, terminated, truncated = env.advance(pupil.predict(observations, deterministic=True)[0] if pupil else actions)
        episode_start = terminated | truncated
        env.restart(np.flatnonzero(episode_start))
    return np.concatenate(seen), np.concatenate(taught, dtype=np.float32)


def _loss(learner: Learner, raw: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    if learner.chooses:
        return torch.nn.functional.cross_entropy(raw, wanted.long(), label_smoothing=DOUBT)
    if learner.squashes:
        return (raw.tanh() - wanted).square().mean()
    # Going past a bound is no error where the teacher is at it, since the action is clipped.
    return (torch.where(wanted.abs() < 1, raw, torch.where(raw * wanted > 1, wanted, raw)) - wanted).square().mean()


def _fit(learner: Learner, observations: torch.Tensor, actions: torch.Tensor) -> None:
    optimiser = torch.optim.Adam(learner.actor.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, UPDATES)
    for _ in range(UPDATES):
        picked = torch.randint(len(actions), (BATCH_SIZE,))
        optimiser.zero_grad()
        torch.autograd.backward(_loss(learner, learner.actor(observations[picked]), actions[picked]))
        optimiser.step()
        schedule.step()
    optimiser.zero_grad()
