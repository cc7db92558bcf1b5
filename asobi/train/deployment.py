"""Running a policy on a robot, and over a recording of one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from importlib import import_module
from itertools import groupby
from math import hypot
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError, needs_extra
from asobi.core.policy import Policy, act
from asobi.core.registry import ENTRIES, Entry, find_entry
from asobi.core.seeds import evaluation_seeds
from asobi.hardware.devices.interface import Fault
from asobi.policies.file import env_of
from asobi.policies.loading import load_policy, load_seeded, policy_hash
from asobi.rigs.file import Rig
from asobi.train.evaluation import Episodes, Evaluation, joined, make_batch_env, play_episodes
from asobi.train.tables import markdown_table

_EVENTS = {"touched": "touch felt at", "button": "button pressed at"}
_UNITS = {"speed": "m/s", "turn_rate": "rad/s", "extension": "m"}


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
    entries = [entry for entry in ENTRIES if entry.game == rig.game]
    env_id = env_id or next((entry.id for entry in entries if policy in entry.controllers), None)
    if env_id is None and policy not in ("baseline", *entries[0].policies) and Path(policy).is_file():
        env_id = env_of(Path(policy))
    entry = find_entry(env_id) if env_id else entries[0]
    if entry not in entries:
        raise AsobiError(f"{entry.id} is for a {entry.game} robot, and this rig is for {rig.game}")
    return entry


class Deployment:
    """`run` plays the episodes. Whatever ends it, the robot is safe and `result` has those that were finished."""

    def __init__(self, entry: Entry, policy: str, options: Mapping[str, Any], episodes: int, seed: int) -> None:
        self._entry, self._name, self._options, self._seed = entry, policy, options, seed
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
        return Evaluation.of(self._batch, self._name, file_hash, "robot", self._seed, joined(self._played))


def workshop(game: str) -> Any:
    """The module that checks, calibrates and replays a game's robot."""
    return import_module(f"asobi.hardware.{game}.workshop")


class Replay:
    """Iterating gives what `asobi replay --json` prints for each step."""

    def __init__(self, path: Path, policy: str | None) -> None:
        with needs_extra("record"):
            from asobi.hardware.recording import Recording

        self.recording = Recording(path)
        header = self.recording.header
        self._env = make_batch_env(header.get("env", ""), 1, "fast", header.get("options", {}))
        self._policy = load_policy(policy, self._env) if policy else None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        batch = self._env.batch
        yield from workshop(batch.entry.game).replay(self.recording, batch.task, self._policy)


def replay_table(steps: Iterable[dict[str, Any]]) -> str:
    """A row for each episode, with the mean difference between the policy's commands and the recorded ones."""
    rows = [_replay_row(list(group)) for _, group in groupby(steps, itemgetter("episode"))]
    headings = list(max(rows, key=len, default=["episode"]))
    return markdown_table([headings, *([row.get(heading, "") for heading in headings] for row in rows)])


def _replay_row(played: list[dict[str, Any]]) -> dict[str, str]:
    first = played[0]
    row = {"episode": f"{first['episode'] + 1}", "seconds": f"{played[-1]['t']:.1f}"}
    if "sightings" in first:
        return row | _stroke_row(played)
    if "ball" in first:
        return row | _shot_row(played)
    row["somebody in view"] = f"{fmean(bool(step['people']) for step in played):.0%}"
    for event in filter(first.__contains__, _EVENTS):
        row[_EVENTS[event]] = next((f"{step['t']:.1f} s" for step in played if step[event]), "none")
    pairs = [(step["command"], step["recorded"]) for step in played if step["command"] and step["recorded"]]
    for name in pairs[0][0] if pairs else ():
        if name in _UNITS:
            difference = fmean(abs(ours[name] - theirs[name]) for ours, theirs in pairs)
            row[f"{name.replace('_', ' ')} differs by"] = f"{difference:.3f} {_UNITS[name]}"
        elif name == "says":
            row["words differ in"] = f"{sum(ours[name] != theirs[name] for ours, theirs in pairs)} steps"
    return row


def _stroke_row(played: list[dict[str, Any]]) -> dict[str, str]:
    row = {"sightings": f"{sum(len(step['sightings']) for step in played)}"}
    if pairs := [(s["command"], s["recorded"]) for s in played if s["command"] and s["recorded"]]:
        for heading, names, unit in (("velocity", ("vx", "vy", "vz"), "m/s"), ("tilt", ("yaw", "pitch"), "rad")):
            gaps = (hypot(*(ours[name] - theirs[name] for name in names)) for ours, theirs in pairs)
            row[f"{heading} differs by"] = f"{fmean(gaps):.3f} {unit}"
    return row


def _shot_row(played: list[dict[str, Any]]) -> dict[str, str]:
    row = {"frames with the ball": f"{sum(bool(s['ball']) for s in played)} of {sum(s['frame'] for s in played)}"}
    for heading, key in (("the robot chose to", "recorded"), ("the policy would", "command")):
        if played[0][key]:
            moves = (f"{s[key].get('move', 'move')} at {s['t']:.2f} s" for s in played if s[key] and s[key]["moving"])
            row[heading] = next(moves, "hold")
    pairs = [(s["command"], s["recorded"]) for s in played if s["command"] and s["recorded"]]
    if pairs and "goals" in pairs[0][0]:
        gaps = (abs(goal - theirs["goals"][name]) for ours, theirs in pairs for name, goal in ours["goals"].items())
        row["goals differ by"] = f"{fmean(gaps):.3f} rad"
    return row
