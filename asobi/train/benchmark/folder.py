"""Carrying out a benchmark, and the folder that it leaves."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from asobi.core.errors import AsobiError
from asobi.core.files import replacing
from asobi.train.benchmark import papers
from asobi.train.benchmark.clips import clip
from asobi.train.benchmark.findings import Json, findings
from asobi.train.benchmark.page import page
from asobi.train.benchmark.playing import MAIN, Contest, Request, play
from asobi.train.benchmark.protocol import QUICK
from asobi.train.benchmark.sections import markdown
from asobi.train.workers import Workers

FILES = RESULTS, TABLES, REPORT, EPISODES = "results.json", "results.md", "report.html", "episodes"
PAPERS_EPISODES = 2000


def free_folder(given: Path | None, default: Path) -> Path:
    """Without one that is given: the first of `default`, `default-2` and so on that is not there."""
    if given is None:
        names = (default.with_name(default.name + f"-{number}" * (number > 1)) for number in count(1))
        return next(name for name in names if not name.exists())
    if given.is_file() or any((given / name).exists() for name in FILES):
        raise AsobiError(f"{given} is a file, or holds a benchmark already; choose another --out")
    return given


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
    folder.mkdir(parents=True, exist_ok=True)
    try:
        play(contests, request.seed, workers, progress)
    except BaseException:
        with suppress(OSError):  # it holds something of the user's
            folder.rmdir()
        raise
    for contest in contests:
        _write_episodes(folder / EPISODES / f"{contest.entry.name}.csv", contest)
    found = findings(request, contests)
    if with_papers:
        games = [game for game in papers.GAMES if any(contest.entry.game == game for contest in contests)]
        episodes = request.episodes or PAPERS_EPISODES // (QUICK if request.quick else 1)
        rows = dict(workers.each(papers.against_the_paper, [(game, episodes) for game in games]))
        found["papers"] = [row for index in sorted(rows) for row in rows[index]]
    _write(folder / RESULTS, json.dumps(found, allow_nan=False, indent=1) + "\n")
    _write(folder / TABLES, markdown(found))
    filmed = [contest for contest in contests if with_clips and request.backend != "robot"]
    clips = workers.each(clip, [_filming(contest, request.seed) for contest in filmed])
    _write(folder / REPORT, page(found, {filmed[index].entry.id: one for index, one in clips}))
    return found


def _filming(contest: Contest, seed: int) -> tuple[Any, ...]:
    """The baseline, and the last entrant: the user's own, or else `learned`."""
    results, (backend, options) = contest.results[MAIN], contest.conditions[MAIN]
    names = dict.fromkeys(name for name in (contest.entry.baseline, contest.entrants[-1].name) if name in results)
    policies = {name: (results[name][0].policy, int(results[name][0].episodes["steps"][0])) for name in names}
    return contest.entry.id, policies, options, seed, backend


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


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
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, dict.fromkeys(["policy", "run", "backend", "sweep", *measured]))
        table.writeheader()
        table.writerows(_rows(contest))
