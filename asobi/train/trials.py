"""Scoring a search's trials: each is looked up in the journal, or else played by a worker."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asobi.core.seeds import practice_seed
from asobi.evaluation.evaluate import make_env_for, play_episodes
from asobi.evaluation.parallel.workers import Workers
from asobi.policies.file import make_controller, read_policy
from asobi.train.journal import Journal
from asobi.train.run import Run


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
