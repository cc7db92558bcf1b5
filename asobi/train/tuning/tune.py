"""Searching a baseline's or a trainer's parameters for the highest return, on episodes that evaluation never uses."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path, PurePath
from pkgutil import resolve_name

from asobi.baselines.controller import Controller, Search
from asobi.core.errors import AsobiError
from asobi.core.files import check_does_not_exist, reserved, write_atomically
from asobi.core.options import Keywords, merged
from asobi.core.privacy import shareable_command
from asobi.core.registry import find_entry
from asobi.core.seeds import check_seed
from asobi.envs.input_files import with_file_names
from asobi.evaluation.evaluate import make_batch_env
from asobi.evaluation.parallel.file_staging import file_sha256, referenced_files
from asobi.evaluation.parallel.workers import Workers
from asobi.policies.file import ControllerConfig, make_controller, write_policy
from asobi.policies.loading import load_policy
from asobi.train.run import Run, command_line
from asobi.train.tuning import tpe
from asobi.train.tuning.cmaes import REFINING_SIGMA, SIGMA, Parameters, evolve
from asobi.train.tuning.trials import Header, Journal, Objective, score_trials

# Trials that TPE proposes at once. These are fixed, so that the result does not depend on the number of workers.
BASELINE_ROUND = 16
TRAINER_ROUND = 10
MAX_TPE_PARAMETERS = 24  # a controller with more is searched by CMA-ES
FINALISTS = 8
FINAL_FACTOR = 4  # how many times more episodes the finalists play


@dataclass(frozen=True)
class SearchSettings:
    """The size of a search, and where it runs."""

    trials: int
    """The largest number of trials."""
    episodes: int | None
    """The episodes that score each trial. Without a number, as many as suit the environment's baseline."""
    seed: int
    workers: Workers
    journal: Path
    resume: bool
    progress: Callable[[int, float], None]
    """A callback that takes the number of trials so far, and the best return."""


@dataclass(frozen=True)
class SearchResult:
    parameters: dict[str, float]
    mean_return: float
    default_return: float
    """The mean return of the parameters that the search began with, on the same episodes."""
    trials: int
    levelled_off: bool


def tune_baseline(
    env_id: str, path: Path, options: Mapping[str, object], budget: SearchSettings, init: str | None
) -> SearchResult:
    """Search the paper's controller, from `init`'s parameters or its own, and write the best as a policy file."""
    options = merged(find_entry(env_id).search_options, options)
    env = make_batch_env(env_id, 1, "fast", options)
    batch = env.batch
    name = env.batch.entry.baseline
    controller = load_policy(init or name, env)
    if not isinstance(controller, Controller) or type(controller) is not type(make_controller(name, {}, batch)):
        raise AsobiError(f"--init must be parameters of {name}, such as tuned, and {init} is not")
    toml_file = path.with_suffix(".toml") if controller.readable() else None
    check_does_not_exist(toml_file)
    start = dict(controller.parameters)
    trials = budget.trials
    seed = check_seed(budget.seed)
    scorer = _Scorer(Objective(batch.entry.id, None, None, seed, options), budget, init, start)
    ranges = _ranges(controller.parameters)
    if len(ranges) > MAX_TPE_PARAMETERS:
        leaders, tried, levelled_off = evolve(
            start,
            ranges,
            lambda generation, number: scorer.score(generation, f"tune {number}"),
            trials,
            seed,
            sigma=REFINING_SIGMA if init else SIGMA,
        )
    else:
        results, levelled_off = tpe.search(start, ranges, scorer.score, trials, seed, BASELINE_ROUND)
        leaders = [parameters for _, parameters in sorted(results, key=lambda result: -result[0])]
        tried = len(results)
    # The best of many noisy scores is partly luck, so the leaders play again on fresh episodes.
    finalists = [start, *leaders[:FINALISTS]]
    returns = scorer.score_finalists(finalists)
    best = start | finalists[returns.index(max(returns))]
    arguments = {"trials": trials, "episodes": scorer.episodes, "seed": seed, "init": init}
    command = command_line("tune", batch.entry.name, arguments, {}, options)
    write_policy(path, ControllerConfig(name=name, parameters=best), batch, command)
    if toml_file:
        with reserved(toml_file):
            text = make_controller(name, best, batch).readable()
            write_atomically(toml_file, f"# Found by: {shareable_command(command)}\n{text}")
    return SearchResult(best, max(returns), returns[0], tried, levelled_off)


def tune_trainer(
    env_id: str, algo: str, steps: int, options: Mapping[str, object], budget: SearchSettings
) -> SearchResult:
    """Search a recipe's parameters, with a training run of `steps` for each trial."""
    run = Run.plan(env_id, algo, budget.seed, parameters={"steps": steps}, options=options)
    scorer = _Scorer(Objective(run.env, algo, steps, budget.seed, options), budget, None, {})
    results, levelled_off = tpe.search(
        dict(run.recipe), _ranges(run.recipe), scorer.score, budget.trials, budget.seed, TRAINER_ROUND
    )
    best_return, best = max(results, key=lambda result: result[0])
    return SearchResult(best, best_return, results[0][0], len(results), levelled_off)


def _normalised_header(env_id: str, options_type: type[Keywords], search: Header) -> Header:
    """A journal's header, in a form that does not depend on where the search's files are. No file is opened."""
    options = search.get("options")
    files = search.get("files")
    init = search.get("init")
    if not (isinstance(options, dict) and isinstance(options.get("rig", {}), dict) and isinstance(files, dict)):
        raise AsobiError("its first line is damaged")
    all_options = options_type.check(merged(find_entry(env_id).defaults, options)).model_dump(mode="json")
    return search | {
        "options": with_file_names(env_id, all_options),
        "files": {PurePath(file).name: checksum for file, checksum in files.items()},
        "init": init and PurePath(str(init)).name,
    }


class _Scorer:
    """Scores the candidates of one search. Each candidate is a change to the parameters `start`."""

    def __init__(self, objective: Objective, budget: SearchSettings, init: str | None, start: Parameters) -> None:
        self.episodes = _episodes(objective.env, budget)
        self._objective = objective
        self._budget = budget
        self._start = start
        self._done = 0
        self._best = -float("inf")
        checked = make_batch_env(objective.env, 1, "fast", objective.options).batch.task.options
        search = asdict(objective) | {
            "options": checked.model_dump(mode="json"),
            "episodes": self.episodes,
            "init": init,
        }
        search["files"] = {str(file): file_sha256(file) for file in sorted(referenced_files(checked.changed()))}
        normalise = partial(_normalised_header, objective.env, type(checked))
        self._journal = Journal(budget.journal, normalise(search), resume=budget.resume, normalise=normalise)

    def score(self, candidates: list[Parameters], purpose: str = "tune") -> list[float]:
        return self._score(candidates, purpose, self.episodes, self._report_progress)

    def score_finalists(self, candidates: list[Parameters]) -> list[float]:
        return self._score(candidates, "tune finals", FINAL_FACTOR * self.episodes, lambda _: None)

    def _score(
        self, candidates: list[Parameters], purpose: str, episodes: int, on_scored: Callable[[float], None]
    ) -> list[float]:
        complete = [self._start | candidate for candidate in candidates]
        return score_trials(
            self._objective, purpose, episodes, complete, self._journal, self._budget.workers, on_scored
        )

    def _report_progress(self, value: float) -> None:
        self._done += 1
        self._best = max(self._best, value)
        self._budget.progress(self._done, self._best)


def _episodes(env_id: str, budget: SearchSettings) -> int:
    entry = find_entry(env_id)
    return budget.episodes or int(resolve_name(entry.controllers[entry.baseline]).trial_episodes)


def _ranges(parameters: Keywords) -> dict[str, Search]:
    fields = type(parameters).model_fields
    return {name: mark for name, field in fields.items() for mark in field.metadata if isinstance(mark, Search)}
