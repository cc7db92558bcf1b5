"""Finding a policy by name.

The policy that acts at random.
"""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError, imported, takes, unknown
from asobi.core.layout import Choice
from asobi.core.policy import Policy
from asobi.core.registry import Entry, find_entry
from asobi.envs.batch import Batch
from asobi.envs.env import GameEnv
from asobi.envs.task import Task
from asobi.policies.composite import Composite, parts_of
from asobi.policies.file import Contents, Tuning, contents_of, make_controller, read_contents, read_policy


class RandomPolicy:
    """Uniform actions, whatever `deterministic` says. One `seed` gives one sequence, so results repeat."""

    def __init__(self, task: Task, seed: int = 0) -> None:
        self._layout = task.action_layout
        self._generator = np.random.default_rng(seed)

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], None]:
        """See `asobi.Policy`."""
        shape = (*np.shape(observation)[:-1], *self._layout.shape)
        if isinstance(self._layout, Choice):
            return self._generator.integers(len(self._layout.names), size=shape), None
        return self._generator.uniform(-1, 1, shape).astype(np.float32), None


PolicyName = str | os.PathLike[str]


def load_policy(name: PolicyName, env: Any, **parameters: Any) -> Policy:
    """Load a policy for `env`: an asobi environment, single, vector or SB3's, or its id.

    `name` is a baseline such as `"go-round"`; `"baseline"`, `"tuned"`, `"learned"` or `"random"`; the path of a policy
    file; or `"my_module:make_policy"`, which is called with one such environment. `parameters` change a baseline's own.
    For a game of several parts it may also be a name for each, joined by `+`, such as `"learned+approach"`.
    """
    if isinstance(env, str):
        env = gym.make(find_entry(env).id)
    batch = _batch_of(env)
    name = os.fspath(name)
    entry = batch.entry
    if name == "baseline" or name in entry.controllers:
        return make_controller(entry.baseline if name == "baseline" else name, parameters, batch)
    if parameters:
        raise AsobiError(f"only a baseline takes parameters, and {name} is not one")
    if name == "random":
        return RandomPolicy(batch.task)
    if path := _file_of(name, entry):
        return read_policy(path, batch)
    if entry.parts and "+" in name:
        return Composite(batch.task, {part: load_policy(own, model) for part, own, model in _split(name, batch)})
    if re.fullmatch(r"[\w.]+:[\w.]+", name):
        single = env if isinstance(env, gym.Env) else gym.make(entry.id, **batch.task.options.changed())
        return _users_policy(name, single)
    if Path(name).suffix or len(Path(name).parts) > 1:
        raise AsobiError(f"there is no policy file {name}")
    raise unknown("policy", name, ["baseline", *entry.policies])


def load_seeded(name: PolicyName, env: Any, seed: int) -> Policy:
    """`load_policy`, for a command with a `--seed`, from which `random` then draws."""
    return RandomPolicy(_batch_of(env).task, seed) if name == "random" else load_policy(name, env)


def _split(name: str, game: Batch) -> list[tuple[str, str, GameEnv]]:
    models = parts_of(game)
    names = name.split("+")
    if len(names) != len(models):
        raise AsobiError(f"{name} has {len(names)} parts, and {game.entry.name} needs {'+'.join(models).upper()}")
    return [(part, own, model) for (part, model), own in zip(models.items(), names, strict=True)]


def contents_named(name: str, env: Any, command: str) -> Contents:
    """A built-in policy, a file, or several of these joined by `+`, as the contents of one policy file."""

    def contents(name: str, batch: Batch) -> Contents:
        if file := _file_of(name, batch.entry):
            return read_contents(file)
        if name == "baseline" or name in batch.entry.controllers:
            own = batch.entry.baseline if name == "baseline" else name
            tuning = Tuning(name=own, parameters=dict(make_controller(own, {}, batch).parameters))
            return contents_of(tuning, batch, command)
        if batch.entry.parts and "+" in name:
            parts = {part: contents(own, model.batch) for part, own, model in _split(name, batch)}
            return contents_of(parts, batch, command)
        raise AsobiError(f"{name} is code, and only networks and baselines' parameters can be stored")

    load_policy(name, env)  # which refuses whatever does not suit
    return contents(name, _batch_of(env))


def policy_hash(name: PolicyName, entry: Entry) -> str | None:
    """The SHA-256 of the file behind a name, if there is one. `learned` and `tuned` may improve between releases."""
    path = _file_of(os.fspath(name), entry)
    return hashlib.sha256(path.read_bytes()).hexdigest() if path else None


def _file_of(name: str, entry: Entry) -> Path | None:
    if name in entry.policy_files:
        return entry.policy_files[name]
    return Path(name) if name not in ("baseline", *entry.policies) and Path(name).is_file() else None


def _batch_of(env: Any) -> Batch:
    inner = getattr(env, "unwrapped", None)
    if hasattr(inner, "batch"):
        batch = getattr(inner, "batch")  # noqa: B009
    elif isinstance(inner, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
        batch = inner.get_attr("batch")[0]
    elif hasattr(inner, "has_attr") and env.has_attr("batch"):  # one of SB3's own vector environments
        batch = env.get_attr("batch", 0)[0]
    else:
        batch = None
    if not isinstance(batch, Batch):
        raise AsobiError(f"{env} is not an asobi environment")
    return batch


def _users_policy(name: str, env: Any) -> Policy:
    make = imported("policy", name)
    if not takes(make, env):
        raise AsobiError(f"{name} must be a function or class that takes the environment and returns a policy")
    policy = make(env)
    if not isinstance(policy, Policy):
        raise AsobiError(f"{name} returned {type(policy).__name__}, which has no predict method")
    check_predict(policy)
    return policy


def check_predict(policy: Policy) -> None:
    if not takes(policy.predict, None, None, None, deterministic=True):
        raise AsobiError(f"{type(policy).__name__}.predict must take observation, state, episode_start, deterministic")
