"""Planning a benchmark's evaluations, and sharing them out among workers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, NamedTuple

from asobi.core.errors import AsobiError
from asobi.core.options import merged
from asobi.core.privacy import shareable_names
from asobi.core.registry import Entry
from asobi.core.seeds import evaluation_seeds
from asobi.envs.batch import world_type
from asobi.evaluation.benchmark import policies as entrants
from asobi.evaluation.benchmark.policies import Entrant
from asobi.evaluation.benchmark.protocol import episodes_of
from asobi.evaluation.evaluate import Evaluation, evaluate_with
from asobi.evaluation.parallel.workers import Workers

Options = Mapping[str, Any]
Results = dict[str, list[Evaluation]]
"""By entrant, one for each training seed."""

MAIN, FAST = "main", "fast"
"""The conditions beside a sweep's: what was asked for, and the same in the fast world if that was another."""


class Sweep(NamedTuple):
    option: str
    values: Mapping[str, Options]
    """The options for each value, by its text."""


@dataclass(frozen=True)
class Request:
    entries: Sequence[Entry]
    policies: Sequence[str] = ()
    backend: str = "fast"
    episodes: int | None = None
    seed: int = 0
    options: Options = field(default_factory=dict)
    quick: bool = False
    hard: bool = False
    sweep: Sweep | None = None

    @property
    def departures(self) -> list[str]:
        """How it differs from the protocol."""
        changes = {
            "the episodes": self.quick or self.episodes,
            "the seed": self.seed,
            "the options": self.options,
            "the backend": self.backend != "fast",
        }
        return [name for name, changed in changes.items() if changed]


class Condition(NamedTuple):
    backend: str
    options: Options


@dataclass
class Contest:
    """One environment's share of a benchmark."""

    entry: Entry
    entrants: list[Entrant]
    left_out: list[str]
    episodes: int
    conditions: dict[str, Condition]
    results: dict[str, Results] = field(default_factory=dict)
    """By condition."""


def plan(request: Request) -> list[Contest]:
    """All is checked before anything is played, so that a mistake costs no time."""
    own = entrants.parse(request.policies)
    entrants.check_all_play(own, request.entries)
    return [_contest(entry, own, request) for entry in request.entries]


def _contest(entry: Entry, own: list[Entrant], request: Request) -> Contest:
    hard = entry.benchmark.hard if request.hard else {}
    if hard is None:
        raise AsobiError(f"{entry.name} has no hard setting; without ENV, --hard takes all that have one")
    options = merged(hard, request.options)
    worlds_own = world_type(entry.id, request.backend).keywords
    simulated = {name: value for name, value in options.items() if name not in worlds_own}
    conditions = {MAIN: Condition(request.backend, options)}
    if request.backend != "fast":
        conditions[FAST] = Condition("fast", simulated)
    swept = request.sweep.values if request.sweep else {}
    for text, changes in swept.items():
        conditions[f"={text}"] = Condition(request.backend, merged(options, changes))
    episodes = request.episodes or episodes_of(entry, request.backend, quick=request.quick)
    evaluation_seeds(request.seed, episodes)
    tried = [simulated, *(merged(simulated, changes) for changes in swept.values())]
    return Contest(entry, *entrants.line_up(entry, own, tried), episodes, conditions)


def play(contests: Sequence[Contest], seed: int, workers: Workers, progress: Callable[[int, int], None]) -> None:
    """Fill in their `results`. `progress` is told how many evaluations are done, and of how many."""
    by_contest = [
        [
            (contest, condition, name, policy)
            for condition in contest.conditions
            for name, policies in contest.entrants
            for policy in policies
        ]
        for contest in contests
    ]
    # The environments take turns, so that two workers do not both wait for the same one to compile.
    jobs = [job for turn in zip_longest(*by_contest) for job in turn if job]
    tasks = [
        (
            contest.entry.id,
            policy,
            contest.conditions[key].options,
            contest.episodes,
            seed,
            contest.conditions[key].backend,
        )
        for contest, key, _, policy in jobs
    ]
    done: dict[int, Evaluation] = {}
    for index, result in workers.each(_evaluate, tasks):
        done[index] = result
        progress(len(done), len(tasks))
    titles = shareable_names(policy for *_, policy in jobs)
    for index, (contest, condition, name, policy) in enumerate(jobs):
        result = replace(done[index], policy=titles[policy])
        contest.results.setdefault(condition, {}).setdefault(name, []).append(result)


def _evaluate(env_id: str, policy: str, *terms: Any) -> Evaluation:
    with entrants.naming(policy, env_id):
        return evaluate_with(env_id, policy, *terms)
