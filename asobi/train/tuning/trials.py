"""Scoring a search's trials: each is looked up in the journal, or else played by a worker.

A search's finished trials, on disk. A search resumes by starting again, and finding their returns here.

See docs/files.md.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asobi.core.errors import AsobiError, about
from asobi.core.files import GrowingFile, write_whole
from asobi.core.seeds import practice_seed
from asobi.evaluation.evaluate import make_env_for, play_episodes
from asobi.evaluation.parallel.workers import Workers
from asobi.policies.file import make_controller, read_policy
from asobi.train.run import Run

FORMAT = 1


Header = dict[str, Any]


class Journal:
    """Whoever adds to a journal holds the lock on its file."""

    def __init__(
        self, path: Path, search: Mapping[str, Any], *, resume: bool, restate: Callable[[Header], Header] = dict
    ) -> None:
        """Nothing is written before `add`.

        `search` holds whatever a trial's return depends on, beside the trial. `restate` puts a stored first line in the
        terms of `search`, which an earlier release may have spelt otherwise.
        """
        self._path = path
        self._header = json.loads(json.dumps({"format": FORMAT, "kind": "search", **search}))
        self._returns: dict[str, float] = {}
        self._size = 0  # bytes, in whole lines
        if path.exists() and not resume:
            raise AsobiError(f"{path} holds a search; add --resume to carry on with it, or choose another --out")
        if path.exists():
            self._read(restate)

    def find(self, trial: Mapping[str, Any]) -> float | None:
        return self._returns.get(_key(trial))

    def add(self, trial: Mapping[str, Any], mean_return: float) -> None:
        if not self._size:
            write_whole(self._path, header := _line(self._header))
            self._size = len(header)
        with closing(GrowingFile(self._path, keep=self._size)) as file:  # it drops what a kill left of a line
            file.write(_line({**trial, "return": mean_return}))
            file.sync()
            self._size = file.tell()
        self._returns[_key(trial)] = mean_return

    def _read(self, restate: Callable[[Header], Header]) -> None:
        lines = self._path.read_bytes().split(b"\n")[:-1]
        header = _parsed(lines[0]) if lines else {}
        if header.get("kind") != "search" or not isinstance(header.get("format"), int):
            raise AsobiError(f"{self._path} is not the journal of a search; choose another --out")
        if header["format"] > FORMAT:
            raise AsobiError(
                f"{self._path} is in format {header['format']}, newer than this asobi's {FORMAT}; upgrade asobi"
            )
        with about(self._path):
            difference = _difference(restate(header), self._header)
        if difference:
            raise AsobiError(f"{self._path} is of another search, with {difference}; only --trials may change")
        for number, line in enumerate(lines[1:], 2):
            if not line.strip():  # as deleting a damaged one may leave
                continue
            trial = _parsed(line)
            if not isinstance(mean_return := trial.pop("return", None), float):
                raise AsobiError(f"line {number} of {self._path} is damaged; delete it, and that trial runs again")
            self._returns[_key(trial)] = mean_return
        self._size = sum(len(line) + 1 for line in lines)


def _key(trial: Mapping[str, Any]) -> str:
    return json.dumps(trial, sort_keys=True)


def _line(values: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(values)}\n".encode()


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        values = json.loads(line)
    except ValueError:
        return {}
    return values if isinstance(values, dict) else {}


def _difference(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> str | None:
    for name in {**asked, **stored}:
        old = stored.get(name)
        new = asked.get(name)
        if old != new:
            nested = isinstance(old, dict) and isinstance(new, dict)
            return f"{name}.{_difference(stored[name], asked[name])}" if nested else f"{name}={old}, not {new}"
    return None


@dataclass(frozen=True)
class Subject:
    """What is searched: a trainer's parameters, with a run of `steps` for each trial, or else the baseline's."""

    env: str
    algo: str | None
    steps: int | None
    seed: int
    options: Mapping[str, Any]


def mean_return(subject: Subject, purpose: str, episodes: int, parameters: dict[str, Any]) -> float:
    """Of one trial, on the episodes that `purpose` picks."""
    with closing(make_env_for(episodes, subject.env, "fast", subject.options)) as env:
        if subject.algo:
            import torch  # tuning a baseline does without it

            from asobi.train.training import train

            torch.set_num_threads(1)  # as in any worker, since sums depend on it
            recipe = {"steps": subject.steps, **parameters}
            run = Run.plan(subject.env, subject.algo, subject.seed, parameters=recipe, options=subject.options)
            with TemporaryDirectory() as folder:
                policy = read_policy(train(run, Path(folder)), env.batch)
        else:
            policy = make_controller(env.batch.entry.baseline, parameters, env.batch)
        first = practice_seed(subject.seed, purpose)
        return float(play_episodes(env, policy, range(first, first + episodes))["return"].mean())


def score(
    subject: Subject,
    purpose: str,
    episodes: int,
    candidates: list[dict[str, Any]],
    journal: Journal,
    workers: Workers,
    scored: Callable[[float], None],
) -> list[float]:
    """The candidates' returns, in their order. `scored` is told each as soon as the journal has it."""
    trials = [{"purpose": purpose, "episodes": episodes, "parameters": parameters} for parameters in candidates]
    returns = {at: value for at, trial in enumerate(trials) if (value := journal.find(trial)) is not None}
    for value in returns.values():
        scored(value)
    new = [at for at in range(len(trials)) if at not in returns]
    for index, value in workers.each(mean_return, [(subject, purpose, episodes, candidates[at]) for at in new]):
        journal.add(trials[new[index]], value)
        returns[new[index]] = value
        scored(value)
    return [returns[at] for at in range(len(trials))]
