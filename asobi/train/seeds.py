"""Training one recipe from several seeds at once."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from asobi.core.errors import AsobiError
from asobi.core.files import replacing
from asobi.policies.file import POLICY_FILE
from asobi.train import course
from asobi.train.course import Request
from asobi.train.workers import Workers

Files = dict[Path, bytes]


def plan(request: Request, count: int, folder: Path, *, resume: bool, away: bool) -> dict[Path, Request]:
    """A folder for each seed, counting from the request's own. Workers that are `away` need a relative path."""
    if (folder / POLICY_FILE).exists():
        raise AsobiError(f"{folder} already holds a single run; choose another --out")
    first, folder = request.seed or 0, Path(os.path.relpath(folder)) if away else folder
    runs = {folder / f"seed-{seed}": replace(request, seed=seed) for seed in range(first, first + count)}
    for place, one in runs.items():
        course.plan(one, place, resume=resume)
    return runs


def train(runs: dict[Path, Request], workers: Workers, progress: Callable[[int], None], *, away: bool) -> None:
    """Workers that are `away` get a copy of a run's files. The run comes back finished, or not at all."""
    tasks = [(one, place, _files_in(place)) if away else (one, place) for place, one in runs.items()]
    for done, (_, files) in enumerate(workers.each(_elsewhere if away else _in_place, tasks), 1):
        for path in sorted(files, key=lambda path: path.name == POLICY_FILE):  # none is left without its checkpoint
            with replacing(path) as scratch:
                scratch.write_bytes(files[path])
        progress(done)


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _in_place(request: Request, folder: Path) -> Files:
    """If its worker is killed, the next carries on from the checkpoint."""
    course.follow(request, course.plan(request, folder, resume=True), folder, lambda *_: None)
    return {}


def _elsewhere(request: Request, folder: Path, _luggage: list[Path]) -> Files:
    """A cluster copies each file that a task names."""
    _in_place(request, folder)
    return {path: path.read_bytes() for path in _files_in(folder)}
