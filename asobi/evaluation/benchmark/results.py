"""A benchmark's results. The tables and the plots are made from these alone.

`results.json` is `dataclasses.asdict` of `BenchmarkResults`, so the names of the fields here are a file format. See
docs/benchmark.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from asobi.core.options import merged
from asobi.core.privacy import shareable_options
from asobi.envs.task import RowCounts
from asobi.evaluation.benchmark.papers import PaperResult
from asobi.evaluation.benchmark.plan import FAST, MAIN, PROTOCOL_VERSION, BenchmarkRequest, EnvBenchmark
from asobi.evaluation.benchmark.policies import PolicyGroup, stored_options, stored_training
from asobi.evaluation.benchmark.statistics import Bootstrap, NamedRuns, Replicates, overall_score, percentile_interval
from asobi.evaluation.evaluate import make_batch_env
from asobi.evaluation.statistics import Estimate, is_binary
from asobi.policies.file import TrainingInfo

FORMAT = 1
HEADLINE_METRICS = ("success", "return")
"""The metrics that have paired differences."""

Metrics = dict[str, Estimate]


@dataclass(frozen=True)
class ProtocolInfo:
    version: int
    hard: bool
    departures: list[str]
    """What this benchmark changed from the protocol."""


@dataclass(frozen=True)
class PolicyScores:
    """One policy group's normalised scores."""

    policy: str
    score: Estimate | None
    """The mean over all the games, if the group has a score in each."""
    games: dict[str, Estimate]
    """The score in each game for which the group has one in every environment."""


@dataclass(frozen=True)
class FastWorldResults:
    """One policy group's results in the fast world, when the benchmark's backend is another."""

    metrics: Metrics
    difference: Metrics
    """The headline metrics in the benchmark's backend, minus those in the fast world."""


@dataclass(frozen=True)
class PolicyResults:
    """One policy group's results in one environment."""

    policy: str
    runs: list[str]
    within_budget: bool | None
    """Whether each run was trained from scratch within the protocol's steps. None means that this is unknown."""
    unfinished: bool
    """Whether the training of any run stopped before its planned steps."""
    other_options: bool
    """Whether any run was made with options other than the defaults."""
    metrics: Metrics
    success_by_run: list[float | None]
    score: Estimate | None
    over_baseline: Metrics | None
    """The headline metrics minus the baseline's."""
    fast: FastWorldResults | None
    sweep: dict[str, Metrics]
    """By the text of each swept value."""


@dataclass(frozen=True)
class EnvResults:
    """The results in one environment."""

    env: str
    baseline: str
    episodes: int
    options: dict[str, Any]
    """The options that differ from the defaults."""
    intake: dict[str, RowCounts]
    """See `Evaluation.intake`."""
    shares: list[str]
    """The metrics that are proportions."""
    left_out: list[str]
    """A message for each built-in policy that could not play."""
    policies: list[PolicyResults]


@dataclass(frozen=True)
class BenchmarkResults:
    """All the results of one benchmark."""

    format: int
    asobi: str
    """The package's version."""
    protocol: ProtocolInfo
    backend: str
    seed: int
    sweep: str | None
    """The name of the swept option."""
    scores: list[PolicyScores]
    environments: list[EnvResults]
    results: list[dict[str, Any]]
    """`Evaluation.summary` of each run in each environment."""
    papers: list[PaperResult] | None = None


def compute_results(request: BenchmarkRequest, benchmarks: Sequence[EnvBenchmark]) -> BenchmarkResults:
    """Compute the statistics of a benchmark whose evaluations are done."""
    environments = []
    scores_by_env = []
    summaries = []
    for index, benchmark in enumerate(benchmarks):
        bootstrap = Bootstrap(benchmark.episodes, seed=index)
        scores = bootstrap.scores(benchmark.evaluations[MAIN])
        environments.append(_env_results(benchmark, bootstrap, scores))
        if benchmark.entry.baseline in scores:
            scores["baseline"] = scores[benchmark.entry.baseline]  # a name that all the environments share
        scores_by_env.append(scores)
        for runs in benchmark.evaluations[MAIN].values():
            summaries += [run.summary() for run in runs]
    return BenchmarkResults(
        format=FORMAT,
        asobi=version("asobi"),
        protocol=ProtocolInfo(PROTOCOL_VERSION, request.hard, request.departures),
        backend=request.backend,
        seed=request.seed,
        sweep=request.sweep.option if request.sweep else None,
        scores=_policy_scores(benchmarks, scores_by_env),
        environments=environments,
        results=summaries,
    )


def _policy_scores(
    benchmarks: Sequence[EnvBenchmark], scores_by_env: Sequence[dict[str, Replicates]]
) -> list[PolicyScores]:
    """Average each group's scores over the environments. Of the controllers, only `baseline` gets a row."""
    controllers = {name for benchmark in benchmarks for name in benchmark.entry.controllers}
    other_names = [name for scores in scores_by_env for name in scores if name not in controllers]
    scores_by_game: dict[str, list[dict[str, Replicates]]] = {}
    for benchmark, scores in zip(benchmarks, scores_by_env, strict=True):
        scores_by_game.setdefault(benchmark.entry.game.name, []).append(scores)

    rows = []
    for name in dict.fromkeys(["random", "baseline", *other_names]):
        complete_games = {}
        for game, envs in scores_by_game.items():
            if all(name in scores for scores in envs):
                complete_games[game] = [scores[name] for scores in envs]
        if not complete_games:
            continue
        has_every_game = len(complete_games) == len(scores_by_game)
        overall = percentile_interval(overall_score(complete_games)) if has_every_game else None
        games = {game: percentile_interval(overall_score({game: envs})) for game, envs in complete_games.items()}
        rows.append(PolicyScores(name, overall, games))
    return rows


def _env_results(benchmark: EnvBenchmark, bootstrap: Bootstrap, scores: dict[str, Replicates]) -> EnvResults:
    all_runs = [run for runs in benchmark.evaluations[MAIN].values() for run in runs]
    first_run = all_runs[0]
    return EnvResults(
        env=benchmark.entry.id,
        baseline=benchmark.entry.baseline,
        episodes=benchmark.episodes,
        options=shareable_options(first_run.options),
        intake=first_run.intake,
        shares=[metric for metric in first_run.metrics if any(is_binary(run.episodes[metric]) for run in all_runs)],
        left_out=benchmark.left_out,
        policies=[_policy_results(benchmark, group, bootstrap, scores) for group in benchmark.groups],
    )


def _policy_results(
    benchmark: EnvBenchmark, group: PolicyGroup, bootstrap: Bootstrap, scores: dict[str, Replicates]
) -> PolicyResults:
    name = group.name
    main = benchmark.evaluations[MAIN]
    runs = main[name]
    metrics = bootstrap.metrics(name, runs)

    over_baseline = None
    baseline = benchmark.entry.baseline
    if baseline in main and name != baseline:
        over_baseline = _differences(bootstrap, (name, runs), (baseline, main[baseline]))

    fast = None
    if FAST in benchmark.evaluations:
        fast_runs = benchmark.evaluations[FAST][name]
        fast = FastWorldResults(
            metrics=bootstrap.metrics(name, fast_runs),
            difference=_differences(bootstrap, (name, runs), (name, fast_runs)),
        )

    sweep = {}
    for condition_name, condition in benchmark.conditions.items():
        if condition.sweep_value is not None:
            sweep[condition.sweep_value] = bootstrap.metrics(name, benchmark.evaluations[condition_name][name])

    training_by_run = [stored_training(run) for run in group.runs]
    return PolicyResults(
        policy=name,
        runs=[run.policy for run in runs],
        within_budget=_is_within_budget(training_by_run, benchmark.entry.benchmark.budget),
        unfinished=any(part.steps < part.parameters["steps"] for parts in training_by_run for part in parts),
        other_options=any(_has_other_options(run, benchmark.entry.id) for run in group.runs),
        metrics=metrics,
        success_by_run=[run.metrics["success"].mean if "success" in run.metrics else None for run in runs],
        score=percentile_interval(scores[name]) if scores else None,
        over_baseline=over_baseline,
        fast=fast,
        sweep=sweep,
    )


def _differences(bootstrap: Bootstrap, first: NamedRuns, second: NamedRuns) -> Metrics:
    return {metric: bootstrap.difference(first, second, metric) for metric in HEADLINE_METRICS}


def _has_other_options(policy: str, env_id: str) -> bool:
    """Whether a policy is a file that was made with options other than the defaults."""
    options = stored_options(policy)
    if not options:
        return False
    defaults = make_batch_env(env_id, 1, "fast", {}).batch.task.options.model_dump(mode="json")
    return merged(defaults, options) != defaults


def _is_within_budget(training_by_run: Sequence[Sequence[TrainingInfo]], budget: int | None) -> bool | None:
    """Whether each run was trained from scratch in at most `budget` steps. Only files from `asobi train` say so."""
    if budget is None or not all(training_by_run):
        return None
    if any(part.taught for parts in training_by_run for part in parts):
        return False
    steps_by_run = [sum(part.parameters["steps"] for part in parts) for parts in training_by_run]
    return all(steps <= budget for steps in steps_by_run)
