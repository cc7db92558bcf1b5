"""Episodes as a Minari dataset. Only Minari's storage is used, which needs neither JAX nor the network."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import h5py  # noqa: F401 (Minari would import these two only once the episodes had been played)
import minari
import numpy as np
import PIL  # noqa: F401
from gymnasium.envs.registration import EnvSpec
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from minari.storage import get_dataset_path

from asobi.core.errors import AsobiError
from asobi.core.seeds import MAX_EPISODES, check_seed, practice_seed
from asobi.envs.vector import GameVectorEnv
from asobi.policies.loading import load_seeded, policy_hash
from asobi.train.evaluation import make_env_for
from asobi.train.rollouts import Recorded, Rollout, played

_ID = re.compile(r"(\w[-\w]+/)*\w[-\w]*-v(0|[1-9]\d*)")


@dataclass(frozen=True)
class Destination:
    """Without an `id` one is made up, and without a `root` it is Minari's own."""

    id: str | None
    root: Path | None
    command: str


def collect(
    env_id: str,
    policy: str,
    options: Mapping[str, Any],
    episodes: int,
    seed: int,
    backend: str,
    to: Destination,
    progress: Callable[[int], None],
) -> dict[str, Any]:
    """Play episodes that no evaluation has, and return what `asobi collect --json` prints."""
    if episodes > MAX_EPISODES:
        raise AsobiError(f"episodes must be at most {MAX_EPISODES}, not {episodes}")
    first = practice_seed(check_seed(seed), "collect")
    with closing(make_env_for(episodes, env_id, backend, options)) as env:
        rollouts = played(env, load_seeded(policy, env, seed), range(first, first + episodes))
        world = env.batch.world
        about = {"backend": backend, "policy_hash": policy_hash(policy, env.batch.entry), **world.conditions}
        return _write(rollouts, env, policy, about | {"unmeasured": sorted(world.unmeasured)}, to, progress)


def collect_recording(path: Path, to: Destination) -> dict[str, Any]:
    recorded = Recorded(path)
    header = recorded.recording.header
    about = {"backend": "robot", "emulate": header.get("emulated"), "unmeasured": header.get("unmeasured")}
    with closing(recorded.env):
        return _write(recorded, recorded.env, path.name, about, to, lambda done: None)


def _spec(env: GameVectorEnv, backend: str) -> EnvSpec:
    """What `recover_environment` makes. It is never a robot, which nobody who opens a dataset expects to move."""
    options, spec = env.batch.task.options, gym.spec(env.batch.entry.id)
    files = {name: str(value.absolute()) for name, value in options if isinstance(value, Path)}
    world = {} if backend in ("fast", "robot") else {"backend": backend}
    return replace(spec, kwargs=spec.kwargs | options.changed() | files | world)


def _write(
    rollouts: Iterable[Rollout],
    env: GameVectorEnv,
    source: str,
    about: dict[str, Any],
    to: Destination,
    progress: Callable[[int], None],
) -> dict[str, Any]:
    """The dataset is made in a hidden folder, so one that is interrupted is never taken for a whole one."""
    entry, task, space = env.batch.entry, env.batch.task, env.single_action_space
    label = re.sub(r"\W+", "-", f"{entry.name.rpartition('-v')[0]} {Path(source).stem}").strip("-").lower()
    dataset_id = to.id or f"{label}-v0"
    if not _ID.fullmatch(dataset_id):
        raise AsobiError(f"a dataset's id is NAME-vN or NAMESPACE/NAME-vN, such as tag/expert-v0, not {dataset_id}")
    folder = (to.root or get_dataset_path()).absolute() / dataset_id  # Minari's storage fails on a relative one
    if folder.exists():
        raise AsobiError(f"{folder} exists; remove it, or choose another --id")

    def buffers() -> Iterable[Any]:
        for done, one in enumerate(rollouts, 1):
            actions = one.actions.clip(-1, 1) if space.shape else one.actions  # as the environment takes them
            yield EpisodeBuffer(**vars(one) | {"actions": np.asarray(actions, space.dtype)})
            progress(done)

    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        data = Path(scratch, folder.name, "data")
        data.parent.mkdir()
        storage = MinariStorage.new(data, env.single_observation_space, space, _spec(env, about["backend"]))
        layouts = {"observation": task.observation_layout.units(), "action": task.action_layout.units()}
        storage.update_metadata(
            {
                "dataset_id": dataset_id,
                "minari_version": minari.__version__,
                "algorithm_name": source,
                "description": f"{entry.summary}. Made by: {to.command}",
                "asobi": {"format": 1, "command": to.command, **about, **layouts},
            }
        )
        storage.update_episodes(buffers())
        totals = {"episodes": storage.total_episodes, "steps": storage.total_steps}
        data.parent.rename(folder)
    return {"env": entry.id, "dataset": dataset_id, "folder": str(folder), **totals}
