"""Carrying out a benchmark, and the folder that it leaves."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from asobi.core.errors import AsobiError
from asobi.core.files import FOLDER_LOCK, PARTIAL, InUse, locked_folder, scratch_folder, write_whole
from asobi.core.registry import all_entries
from asobi.evaluation.benchmark import papers
from asobi.evaluation.benchmark.clips import clip
from asobi.evaluation.benchmark.protocol import QUICK
from asobi.evaluation.benchmark.report import markdown, page
from asobi.evaluation.benchmark.results import Json, findings
from asobi.evaluation.benchmark.schedule import MAIN, Contest, Request, play
from asobi.evaluation.parallel.workers import Workers
from asobi.evaluation.tables import write_csv

FILES = RESULTS, TABLES, REPORT, EPISODES = "results.json", "results.md", "report.html", "episodes"
PAPERS_EPISODES = 2000


@contextmanager
def free_folder(given: Path | None, default: Path) -> Iterator[Path]:
    """Yield a locked folder that holds no benchmark: `given`, or the first of `default`, `default-2` and so on."""
    with ExitStack() as lock:
        if given is None:
            yield _first_free(default, lock)
            return
        lock.enter_context(locked_folder(given))
        if any(os.path.lexists(given / name) for name in FILES):
            raise AsobiError(f"{given} holds a benchmark already; choose another --out")
        yield given


def _first_free(default: Path, lock: ExitStack) -> Path:
    names = chain([default], (default.with_name(f"{default.name}-{number}") for number in count(2)))
    while True:
        folder = next(filter(_is_unused, names))
        with suppress(InUse):
            lock.enter_context(locked_folder(folder))
            if _is_unused(folder):  # another run may have finished there in the meantime
                return folder


def _is_unused(folder: Path) -> bool:
    """Whether it is missing, or holds only what an interrupted benchmark leaves."""
    if not os.path.lexists(folder):
        return True
    return folder.is_dir() and all(path.name.startswith((FOLDER_LOCK, PARTIAL)) for path in folder.iterdir())


def carry_out(
    request: Request,
    contests: Sequence[Contest],
    folder: Path,
    workers: Workers,
    progress: Callable[[int, int], None],
    *,
    with_papers: bool,
    with_clips: bool,
) -> Json:
    """Play, and only then write to `folder`, so that an interrupted benchmark leaves nothing in the way of the next."""
    play(contests, request.seed, workers, progress)
    found = findings(request, contests)
    if with_papers:
        played = [contest.entry.game for contest in contests]
        games = {entry.game.name: entry.game.paper_figures for entry in all_entries() if entry.game in played}
        episodes = request.episodes or PAPERS_EPISODES // (QUICK if request.quick else 1)
        jobs = [(game, figures, episodes) for game, figures in games.items() if figures]
        rows = dict(workers.each(papers.against_the_paper, jobs))
        found["papers"] = [row for index in sorted(rows) for row in rows[index]]
    filmed = [contest for contest in contests if with_clips and request.backend != "robot"]
    clips = workers.each(clip, [_filming(contest, request.seed) for contest in filmed])
    report = page(found, {filmed[index].entry.id: one for index, one in clips})
    with scratch_folder(folder / "results") as scratch:
        for contest in contests:
            _write_episodes(scratch / EPISODES / f"{contest.entry.name}.csv", contest)
        write_whole(scratch / RESULTS, json.dumps(found, allow_nan=False, indent=1) + "\n")
        write_whole(scratch / TABLES, markdown(found))
        write_whole(scratch / REPORT, report)
        for name in FILES:
            (scratch / name).rename(folder / name)
    return found


def _filming(contest: Contest, seed: int) -> tuple[Any, ...]:
    """The baseline, and the last entrant: the user's own, or else `learned`."""
    results = contest.results[MAIN]
    (backend, options) = contest.conditions[MAIN]
    first_runs = {name: policies[0] for name, policies in contest.entrants}
    names = dict.fromkeys(name for name in (contest.entry.baseline, contest.entrants[-1].name) if name in results)
    policies = {name: (first_runs[name], int(results[name][0].episodes["steps"][0])) for name in names}
    return contest.entry.id, policies, options, seed, backend


def _rows(contest: Contest) -> Iterator[dict[str, Any]]:
    for condition, results in contest.results.items():
        shared = {"backend": contest.conditions[condition].backend, "sweep": condition.partition("=")[2]}
        for name, runs in results.items():
            for run in runs:
                columns = {key: (1 * values).round(5).tolist() for key, values in run.episodes.items()}
                for values in zip(*columns.values(), strict=True):
                    yield {"policy": name, "run": run.policy, **shared, **dict(zip(columns, values, strict=True))}


def _write_episodes(path: Path, contest: Contest) -> None:
    measured = (key for results in contest.results.values() for runs in results.values() for key in runs[0].episodes)
    write_csv(path, ["policy", "run", "backend", "sweep", *measured], _rows(contest))
