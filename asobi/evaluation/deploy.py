"""Running a policy on a robot."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.policy import Policy, act
from asobi.core.registry import Entry, all_entries, find_entry
from asobi.core.seeds import evaluation_seeds
from asobi.evaluation.evaluate import Episodes, Evaluation, joined, make_batch_env, play_episodes, summed_up
from asobi.hardware.devices.interface import Fault
from asobi.policies.file import env_of
from asobi.policies.loading import load_seeded, policy_hash
from asobi.rigs.file import Rig


class _Watched:
    """A policy whose failures are faults that name it."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def predict(self, observation: NDArray[Any], state: Any = None, episode_start: Any = None, **_: Any) -> Any:
        try:
            action, state = act(self._policy, observation, state, episode_start)
            finite = np.isfinite(action).all()
        except Exception as error:
            raise Fault("policy", f"raised {error!r}") from error
        if not finite:
            raise Fault("policy", f"its action {np.ravel(action)} is not finite")
        return action, state


def choose_entry(rig: Rig, policy: str, env_id: str | None) -> Entry:
    """The environment that is asked for; else a controller's or a policy file's own; else the game's first."""
    entries = [entry for entry in all_entries() if entry.game.name == rig.game]
    env_id = env_id or next((entry.id for entry in entries if policy in entry.controllers), None)
    if env_id is None and policy not in ("baseline", *entries[0].policies) and Path(policy).is_file():
        env_id = env_of(Path(policy))
    entry = find_entry(env_id) if env_id else entries[0]
    if entry not in entries:
        raise AsobiError(f"{entry.id} is for a {entry.game.name} robot, and this rig is for {rig.game}")
    return entry


class Deployment:
    """`run` plays the episodes. Whatever ends it, the robot is safe and `result` has those that were finished."""

    def __init__(self, entry: Entry, policy: str, options: Mapping[str, Any], episodes: int, seed: int) -> None:
        self._entry = entry
        self._name = policy
        self._options = options
        self._seed = seed
        self._seeds = evaluation_seeds(seed, episodes)
        self._played: list[Episodes] = []
        # The policy is checked and compiled in simulation, so it is never handed the robot, and never keeps it waiting.
        model = make_batch_env(entry.id, 1, "fast", options)
        self._policy: Any = _Watched(load_seeded(policy, model, seed))
        self._policy.predict(model.reset(seed=0)[0], None, np.ones(1, np.bool_))

    def run(self, robot_options: Mapping[str, Any], tell: Callable[[str], None]) -> None:
        """`tell` is given a line after each episode."""
        with closing(make_batch_env(self._entry.id, 1, "robot", {**self._options, **robot_options})) as env:
            self._batch = env.batch
            for seed in self._seeds:
                self._played.append(play_episodes(env, self._policy, range(seed, seed + 1)))
                tell(self._account())

    def _account(self) -> str:
        episode = {name: values[0] for name, values in self._played[-1].items()}
        ending = "ended" if self._batch.task.reports["terminated"][0] else "ran out"
        outcome = ", ".join(name for name, value in episode.items() if value is np.True_) or ending
        world: Any = self._batch.world
        summary = f"Episode {len(self._played)} of {len(self._seeds)}: {outcome}, {episode['steps']} steps"
        return "; ".join([summary, *world.remarks()])

    def result(self) -> Evaluation | None:
        if not self._played:
            return None
        file_hash = policy_hash(self._name, self._entry)
        return summed_up(self._batch, self._name, file_hash, "robot", self._seed, joined(self._played))
