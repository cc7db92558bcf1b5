"""Scoring a policy on fixed, paired episodes."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.baselines.controller import Controller
from asobi.core.errors import AsobiError
from asobi.core.policy import Policy, act
from asobi.core.privacy import shareable_name, shareable_options
from asobi.core.seeds import evaluation_seeds
from asobi.envs.batch import Batch, world_type
from asobi.envs.task import HasRowCounts, RowCounts
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.statistics import Estimate, estimate
from asobi.policies.loading import PolicyName, check_predict, load_seeded, policy_hash

Episodes = dict[str, NDArray[Any]]
Progress = Callable[[int], None]


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns. Shares are from 0 to 1, and other metrics are in SI units."""

    env: str
    policy: str
    policy_hash: str | None
    """The SHA-256 of the policy's file, if it was loaded from one."""
    backend: str
    seed: int
    options: dict[str, Any]
    """Those that differ from the defaults."""
    metrics: dict[str, Estimate]
    """Each has `mean`, `low` and `high`, the ends of its 95 % interval."""
    episodes: Episodes = field(repr=False)
    """An array for each metric with an element for each episode; also its `seed` for `reset`, and its `steps`."""
    intake: dict[str, RowCounts] = field(default_factory=dict)
    """For an option that names a file, such as `balls`: how many rows were `read`, how many `left_out`, and why."""

    def summary(self) -> dict[str, Any]:
        """Everything but the single episodes, as `asobi eval --json` prints it: with no address or absolute path."""
        return {
            "env": self.env,
            "policy": shareable_name(self.policy),
            "policy_hash": self.policy_hash,
            "backend": self.backend,
            "episodes": len(self.episodes["seed"]),
            "seed": self.seed,
            "options": shareable_options(self.options),
            "intake": {name: asdict(one) for name, one in self.intake.items()},
            "metrics": {name: asdict(value) for name, value in self.metrics.items()},
        }


def summed_up(
    batch: Batch, policy: str, file_hash: str | None, backend: str, seed: int, played: Episodes
) -> Evaluation:
    metrics = {metric: estimate(values) for metric, values in played.items() if metric not in ("seed", "steps")}
    options = {**batch.task.options.changed(), **batch.world.conditions}
    intake = batch.task.row_counts if isinstance(batch.task, HasRowCounts) else {}
    return Evaluation(batch.entry.id, policy, file_hash, backend, int(seed), options, metrics, played, intake)


def evaluate(
    env_id: str,
    policy: Policy | PolicyName,
    episodes: int = 1000,
    *,
    seed: int = 0,
    backend: str = "fast",
    **options: Any,
) -> Evaluation:
    """Play `episodes` with a policy, or with anything that `load_policy` takes, and the environment's `options`.

    One `seed` gives every policy the same episodes, and no trainer or tuner ever sees them. The policy gets batches of
    observations, with `deterministic=True`.
    """
    return evaluate_with(env_id, policy, options, episodes, seed, backend)


def evaluate_with(
    env_id: str,
    policy: Policy | PolicyName,
    options: Mapping[str, Any],
    episodes: int,
    seed: int,
    backend: str,
    progress: Progress | None = None,
) -> Evaluation:
    """`evaluate`, for options from a command line. `progress` is told the number of episodes done."""
    seeds = evaluation_seeds(seed, episodes)
    env = make_env_for(episodes, env_id, backend, options)
    entry = env.batch.entry
    try:
        if isinstance(policy, str | os.PathLike):
            player = load_seeded(policy, env, seed)
            name = os.fspath(policy)
            file_hash = policy_hash(policy, entry)
        elif isinstance(policy, Controller):
            # Its timers count steps, so it must know this environment's control period.
            player = type(policy)(env.batch.task, dict(policy.parameters))
            name = type(policy).__name__
            file_hash = None
        elif isinstance(policy, Policy):
            check_predict(policy)
            _check_takes_raw_observations(policy)
            player = policy
            name = type(policy).__name__
            file_hash = None
        else:
            raise AsobiError(f"a policy needs a predict method, which {type(policy).__name__} lacks")
        played = play_episodes(env, player, seeds, progress)
    finally:
        env.close()
    return summed_up(env.batch, name, file_hash, backend, seed, played)


def _check_takes_raw_observations(policy: Any) -> None:
    if hasattr(policy, "get_vec_normalize_env") and getattr(policy.get_vec_normalize_env(), "norm_obs", False):
        raise AsobiError(
            "this model expects VecNormalize's observations, and would get raw ones; "
            "save both, and make a policy file with 'asobi export MODEL OUT --vecnormalize FILE'"
        )


def make_batch_env(
    env_id: str, size: int, backend: str, options: Mapping[str, Any], render_mode: str | None = None
) -> GameVectorEnv:
    """A vector environment with a user's `options`, none of which can be taken for one of its own arguments."""
    for name in options:
        if name in ("self", "env_id", "num_envs", "max_episode_steps", "autoreset_mode", "backend", "render_mode"):
            raise AsobiError(f"{name} is not one of the environment's options")
    return GameVectorEnv(env_id, size, backend=backend, render_mode=render_mode, **options)


def make_env_for(episodes: int, env_id: str, backend: str, options: Mapping[str, Any]) -> GameVectorEnv:
    """A vector environment of the size that plays so many episodes soonest."""
    return make_batch_env(env_id, min(episodes, world_type(env_id, backend).best_batch), backend, options)


def play_episodes(env: GameVectorEnv, policy: Policy, seeds: range, progress: Progress | None = None) -> Episodes:
    """The first episode of each seed, a batch at a time."""
    parts = []
    for start in range(0, len(seeds), env.num_envs):
        parts.append(_play_batch(env, policy, seeds[start : start + env.num_envs]))
        if progress:
            progress(min(start + env.num_envs, len(seeds)))
    return joined(parts)


def joined(parts: list[Episodes]) -> Episodes:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _play_batch(env: GameVectorEnv, policy: Policy, seeds: range) -> Episodes:
    size = env.num_envs
    task = env.batch.task
    observations, _ = env.reset(seed=seeds.start)
    playing = np.arange(size) < len(seeds)
    returns = np.zeros(size)
    steps = np.zeros(size, np.int64)
    finals = task.reports.copy()
    state = None
    episode_start = np.ones(size, np.bool_)
    while playing.any():
        actions, state = act(policy, observations, state, episode_start)
        rewards, terminated, truncated = env.advance(actions)
        returns += rewards * playing
        steps += playing
        ended = np.flatnonzero(playing & (terminated | truncated))
        finals[ended] = task.reports[ended]
        playing[ended] = False
        observations = task.observations.flat.copy()
        episode_start = np.zeros(size, np.bool_)
    metrics = {name: finals[name] for name in env.batch.metric_names}
    first = {"success": metrics.pop("success", None), "return": returns if env.batch.reward_is_whole else None}
    columns = {name: values for name, values in first.items() if values is not None} | metrics | {"steps": steps}
    return {"seed": np.array(seeds), **{name: values[: len(seeds)].copy() for name, values in columns.items()}}
