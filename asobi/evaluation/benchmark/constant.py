"""Searching for the best constant action, at which the benchmark's score is 0."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.seeds import training_seed
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.evaluate import make_batch_env, play_episodes
from asobi.evaluation.rollouts import play_rollouts
from asobi.policies.loading import load_policy
from asobi.policies.simple import ConstantPolicy

FIRST_CANDIDATES = 64
BASELINE_CANDIDATES = 24  # of those are actions that the baseline takes. Few random ones would keep a humanoid up.
FIRST_EPISODES = 64  # for each candidate
ROUNDS = 3  # Each keeps the best quarter, and plays four times the episodes.
LEVELS = (-1, -0.6, -0.3, 0, 0, 0.3, 0.6, 1)  # from which each element of a first candidate is sampled
NEIGHBOUR_STD = 0.12  # of each element, around a candidate that is kept


def search_constant_action(env_id: str, options: Mapping[str, Any]) -> tuple[float, ...]:
    """The constant action that succeeds most often, by successive halving on episodes that no evaluation plays."""
    random = np.random.default_rng(0)
    env = make_batch_env(env_id, BASELINE_CANDIDATES, "fast", options)
    layout = env.batch.task.action_layout
    candidates: NDArray[Any]
    if layout.shape:
        candidates = random.choice(LEVELS, (FIRST_CANDIDATES, *layout.shape))
        candidates[-BASELINE_CANDIDATES:] = _baseline_actions(env, random)
        candidates[:3] = np.array([0, -1, 1])[:, None]
    else:
        candidates = np.arange(len(layout.units()))[:, None]
    for number in range(ROUNDS):
        if number and layout.shape:
            neighbours = (candidates + random.normal(0, NEIGHBOUR_STD, candidates.shape)).clip(-1, 1).round(2)
            candidates = np.vstack([candidates, neighbours])
        successes = _successes(env_id, options, candidates, FIRST_EPISODES * 4**number, number)
        kept = FIRST_CANDIDATES // 4 ** (number + 1)
        candidates = candidates[np.argsort(-successes, kind="stable")[:kept]]
    return tuple(candidates[0].tolist())


def _baseline_actions(env: GameVectorEnv, random: np.random.Generator) -> NDArray[Any]:
    """An action from each of some episodes."""
    first_seed = training_seed(0, "constant candidates")
    rollouts = play_rollouts(env, load_policy("baseline", env), range(first_seed, first_seed + env.num_envs))
    return np.array([random.choice(rollout.actions) for rollout in rollouts], np.float64).clip(-1, 1).round(2)


def _successes(
    env_id: str, options: Mapping[str, Any], actions: NDArray[Any], episodes: int, number: int
) -> NDArray[np.float64]:
    """Each action's share of successes, on the same episodes."""
    first_seed = training_seed(number, "constant")
    seeds = range(first_seed, first_seed + episodes)
    with closing(make_batch_env(env_id, episodes, "fast", options)) as env:
        policies = [ConstantPolicy(env.batch.task, action) for action in actions.tolist()]
        return np.array([play_episodes(env, policy, seeds)["success"].mean() for policy in policies])
