"""Scoring a search's trials, and the journal in which their returns are stored. See docs/files.md.

A search resumes by starting again. A trial that is in the journal is looked up, and any other is played by a worker.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asobi.core.errors import AsobiError, naming_file
from asobi.core.files import AppendOnlyFile, write_atomically
from asobi.core.seeds import training_seed
from asobi.evaluation.evaluate import make_env_for_episodes, play_episodes
from asobi.evaluation.parallel.workers import Workers
from asobi.policies.file import make_controller, read_policy
from asobi.train.run import Run
from asobi.train.tuning.cmaes import Parameters

FORMAT = 1


Header = dict[str, Any]
"""The journal's first line, which defines the search."""


class Journal:
    """A file with a line of JSON for each finished trial. Whoever adds to it must hold its lock."""

    def __init__(
        self, path: Path, search: Mapping[str, object], *, resume: bool, normalise: Callable[[Header], Header] = dict
    ) -> None:
        """Open a journal. Nothing is written before `add`.

        `search` holds all that a trial's return depends on, apart from the trial. `normalise` rewrites a stored header
        in the form of `search`, since an earlier release may have written it differently.
        """
        self._path = path
        self._header = json.loads(json.dumps({"format": FORMAT, "kind": "search", **search}))
        self._returns: dict[str, float] = {}
        self._size = 0  # bytes, in whole lines
        if path.exists() and not resume:
            raise AsobiError(f"{path} holds a search; add --resume to carry on with it, or choose another --out")
        if path.exists():
            self._read(normalise)

    def find(self, trial: Mapping[str, object]) -> float | None:
        return self._returns.get(_key(trial))

    def add(self, trial: Mapping[str, object], mean_return: float) -> None:
        if not self._size:
            header = _line(self._header)
            write_atomically(self._path, header)
            self._size = len(header)
        with closing(AppendOnlyFile(self._path, keep=self._size)) as file:  # this drops a line that a kill cut short
            file.write(_line({**trial, "return": mean_return}))
            file.sync()
            self._size = file.tell()
        self._returns[_key(trial)] = mean_return

    def _read(self, normalise: Callable[[Header], Header]) -> None:
        lines = self._path.read_bytes().split(b"\n")[:-1]
        header = _parsed(lines[0]) if lines else {}
        if header.get("kind") != "search" or not isinstance(header.get("format"), int):
            raise AsobiError(f"{self._path} is not the journal of a search; choose another --out")
        if header["format"] > FORMAT:
            raise AsobiError(
                f"{self._path} is in format {header['format']}, newer than this asobi's {FORMAT}; upgrade asobi"
            )
        with naming_file(self._path):
            difference = _difference(normalise(header), self._header)
        if difference:
            raise AsobiError(f"{self._path} is of another search, with {difference}; only --trials may change")
        for number, line in enumerate(lines[1:], 2):
            if not line.strip():  # a user who deletes a damaged line may leave a blank one
                continue
            trial = _parsed(line)
            mean_return = trial.pop("return", None)
            if not isinstance(mean_return, float):
                raise AsobiError(f"line {number} of {self._path} is damaged; delete it, and that trial runs again")
            self._returns[_key(trial)] = mean_return
        self._size = sum(len(line) + 1 for line in lines)


def _key(trial: Mapping[str, object]) -> str:
    return json.dumps(trial, sort_keys=True)


def _line(values: Mapping[str, object]) -> bytes:
    return f"{json.dumps(values)}\n".encode()


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        values = json.loads(line)
    except ValueError:
        return {}
    return values if isinstance(values, dict) else {}


def _difference(stored: Mapping[str, object], asked: Mapping[str, object]) -> str | None:
    for name in {**asked, **stored}:
        old = stored.get(name)
        new = asked.get(name)
        if old != new:
            if isinstance(old, dict) and isinstance(new, dict):
                return f"{name}.{_difference(old, new)}"
            return f"{name}={old}, not {new}"
    return None


@dataclass(frozen=True)
class Objective:
    """What is searched: a trainer's parameters, with a run of `steps` for each trial, or else the baseline's."""

    env: str
    algo: str | None
    steps: int | None
    seed: int
    options: Mapping[str, object]


def mean_return(objective: Objective, purpose: str, episodes: int, parameters: Parameters) -> float:
    """Play one trial on the episodes that `purpose` picks, and return its mean return."""
    with closing(make_env_for_episodes(episodes, objective.env, "fast", objective.options)) as env:
        if objective.algo:
            import torch  # tuning a baseline does without it

            from asobi.train.training import train

            torch.set_num_threads(1)  # as in a worker, since the order of sums depends on the number of threads
            recipe = {"steps": objective.steps, **parameters}
            run = Run.plan(objective.env, objective.algo, objective.seed, parameters=recipe, options=objective.options)
            with TemporaryDirectory() as folder:
                policy = read_policy(train(run, Path(folder)), env.batch)
        else:
            policy = make_controller(env.batch.entry.baseline, parameters, env.batch)
        first = training_seed(objective.seed, purpose)
        return float(play_episodes(env, policy, range(first, first + episodes))["return"].mean())


def score_trials(
    objective: Objective,
    purpose: str,
    episodes: int,
    candidates: list[Parameters],
    journal: Journal,
    workers: Workers,
    on_scored: Callable[[float], None],
) -> list[float]:
    """The candidates' returns, in their order. `on_scored` is called with each as soon as it is in the journal."""
    trials = [{"purpose": purpose, "episodes": episodes, "parameters": parameters} for parameters in candidates]
    returns = {}
    unplayed = []
    for index, trial in enumerate(trials):
        stored = journal.find(trial)
        if stored is None:
            unplayed.append(index)
        else:
            returns[index] = stored
            on_scored(stored)
    jobs = [(objective, purpose, episodes, candidates[index]) for index in unplayed]
    for job, value in workers.run_tasks(mean_return, jobs):
        journal.add(trials[unplayed[job]], value)
        returns[unplayed[job]] = value
        on_scored(value)
    return [returns[index] for index in range(len(trials))]
