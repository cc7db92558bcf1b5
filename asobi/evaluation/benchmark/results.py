"""What a benchmark found, as its JSON holds it. The tables and the plots are made from this alone."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from asobi.core.options import merged
from asobi.evaluation.benchmark.policies import Entrant, options_of, trainings
from asobi.evaluation.benchmark.protocol import VERSION
from asobi.evaluation.benchmark.schedule import FAST, MAIN, Contest, Request
from asobi.evaluation.benchmark.statistics import Bootstrap, Draws, interval, overall
from asobi.evaluation.evaluate import make_batch_env
from asobi.evaluation.statistics import are_flags
from asobi.policies.file import Training

FORMAT = 1
PAIRED = ("success", "return")

Json = dict[str, Any]


def findings(request: Request, contests: Sequence[Contest]) -> Json:
    environments = []
    scores = []
    for number, contest in enumerate(contests):
        bootstrap = Bootstrap(contest.episodes, number)
        own = bootstrap.scores(contest.results[MAIN])
        environments.append(_environment(contest, bootstrap, own))
        scores.append(own | ({"baseline": own[contest.entry.baseline]} if contest.entry.baseline in own else {}))
    return {
        "format": FORMAT,
        "asobi": version("asobi"),
        "protocol": {"version": VERSION, "hard": request.hard, "departures": request.departures},
        "backend": request.backend,
        "seed": request.seed,
        "sweep": request.sweep and request.sweep.option,
        "scores": _scores(contests, scores),
        "environments": environments,
        "results": [run.summary() for one in contests for runs in one.results[MAIN].values() for run in runs],
        "papers": None,
    }


def _scores(contests: Sequence[Contest], scores: Sequence[dict[str, Draws]]) -> list[Json]:
    """An entrant has a game's score only if it played in all of that game's environments, and likewise the whole."""
    controllers = {name for contest in contests for name in contest.entry.controllers}
    names = dict.fromkeys(["random", "baseline", *(name for own in scores for name in own if name not in controllers)])
    games: dict[str, list[dict[str, Draws]]] = {}
    for contest, own in zip(contests, scores, strict=True):
        games.setdefault(contest.entry.game.name, []).append(own)
    rows = []
    for name in names:
        played = {game: [own[name] for own in envs] for game, envs in games.items() if all(name in own for own in envs)}
        if played:
            whole = asdict(interval(overall(played))) if len(played) == len(games) else None
            each = {game: asdict(interval(overall({game: own}))) for game, own in played.items()}
            rows.append({"policy": name, "score": whole, "games": each})
    return rows


def _environment(contest: Contest, bootstrap: Bootstrap, scores: dict[str, Draws]) -> Json:
    runs = [run for runs in contest.results[MAIN].values() for run in runs]
    return {
        "env": contest.entry.id,
        "baseline": contest.entry.baseline,
        "episodes": contest.episodes,
        "options": runs[0].summary()["options"],
        "intake": runs[0].summary()["intake"],
        "shares": [name for name in runs[0].metrics if any(are_flags(run.episodes[name]) for run in runs)],
        "left_out": contest.left_out,
        "policies": [_standing(contest, entrant, bootstrap, scores) for entrant in contest.entrants],
    }


def _standing(contest: Contest, entrant: Entrant, bootstrap: Bootstrap, scores: dict[str, Draws]) -> Json:
    name = entrant.name
    main = contest.results[MAIN]
    baseline = contest.entry.baseline
    runs = [trainings(policy) for policy in entrant.policies]

    def metrics(condition: str) -> Json:
        return {key: asdict(one) for key, one in bootstrap.metrics(name, contest.results[condition][name]).items()}

    def over(other: str, condition: str) -> Json:
        theirs = other, contest.results[condition][other]
        return {metric: asdict(bootstrap.difference((name, main[name]), theirs, metric)) for metric in PAIRED}

    return {
        "policy": name,
        "runs": [run.policy for run in main[name]],
        "within_budget": _within_budget(runs, contest.entry.benchmark.budget),
        "unfinished": any(part.steps < part.parameters["steps"] for parts in runs for part in parts),
        "other_options": any(_has_other_options(policy, contest.entry.id) for policy in entrant.policies),
        "metrics": metrics(MAIN),
        "success_by_run": [run.metrics["success"].mean for run in main[name]],
        "score": asdict(interval(scores[name])) if scores else None,
        "over_baseline": over(baseline, MAIN) if baseline in main and name != baseline else None,
        "fast": {"metrics": metrics(FAST), "difference": over(name, FAST)} if FAST in contest.results else None,
        "sweep": {key[1:]: metrics(key) for key in contest.conditions if key.startswith("=")},
    }


def _has_other_options(policy: str, env_id: str) -> bool:
    """Whether a file was made with any but the defaults."""
    if not (own := options_of(policy)):
        return False
    defaults = make_batch_env(env_id, 1, "fast", {}).batch.task.options.model_dump(mode="json")
    return merged(defaults, own) != defaults


def _within_budget(runs: Sequence[Sequence[Training]], budget: int | None) -> bool | None:
    """Whether each was trained from scratch in the protocol's steps. That is known only of `asobi train`'s files."""
    if budget is None or not all(runs):
        return None
    taught = any(part.taught for parts in runs for part in parts)
    return not taught and all(sum(part.parameters["steps"] for part in parts) <= budget for parts in runs)
