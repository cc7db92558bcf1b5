"""Training one recipe from several seeds at once."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from asobi.core.errors import AsobiError
from asobi.core.files import locked_folder, write_whole
from asobi.envs.input_files import INPUTS
from asobi.evaluation.parallel.workers import Workers
from asobi.policies.file import POLICY_FILE
from asobi.train import pipeline
from asobi.train.checkpoint import CHECKPOINT_FILE
from asobi.train.pipeline import Request

MAX_SEEDS = 10_000

Files = dict[Path, bytes]


def plan(request: Request, count: int, folder: Path, *, resume: bool, away: bool) -> dict[Path, Request]:
    """A folder for each seed, counting from the request's own. Workers that are `away` need a relative path."""
    if count > MAX_SEEDS:
        raise AsobiError(f"--seeds must be at most {MAX_SEEDS:,}, not {count:,}")
    if (folder / POLICY_FILE).exists():
        raise AsobiError(f"{folder} already holds a single run; choose another --out")
    first = request.seed or 0
    folder = Path(os.path.relpath(folder)) if away else folder
    runs = {folder / f"seed-{seed}": replace(request, seed=seed) for seed in range(first, first + count)}
    for place, one in runs.items():
        with locked_folder(place):
            pipeline.plan(one, place, resume=resume)
    return runs


def train(runs: dict[Path, Request], workers: Workers, progress: Callable[[int], None], *, away: bool) -> None:
    """Workers that are `away` get a copy of a run's files. The run comes back finished, or not at all."""
    tasks = [(one, place, _files_in(place)) if away else (one, place) for place, one in runs.items()]
    with ExitStack() as locks:
        if away:  # workers on this machine lock their own folders
            for place in runs:
                locks.enter_context(locked_folder(place))
        for done, (_, files) in enumerate(workers.each(_elsewhere if away else _in_place, tasks), 1):
            for path in sorted(files, key=_writing_order):
                write_whole(path, files[path])
            progress(done)


def _writing_order(path: Path) -> tuple[bool, bool]:
    """Input files come first and checkpoints next, so that a run can be resumed wherever the writing stops."""
    return INPUTS not in path.parts[-3:-2], path.name != CHECKPOINT_FILE


def _files_in(folder: Path) -> list[Path]:
    """Locks and unfinished files are hidden. A link could lead out of the folder."""
    return [path for path in folder.rglob("[!.]*") if path.is_file() and not path.is_symlink()]


def _in_place(request: Request, folder: Path) -> Files:
    """If its worker is killed, the next carries on from the checkpoint."""
    with locked_folder(folder):
        pipeline.follow(request, pipeline.plan(request, folder, resume=True), folder, lambda *_: None)
    return {}


def _elsewhere(request: Request, folder: Path, _luggage: list[Path]) -> Files:
    """A cluster copies each file that a task names."""
    _in_place(request, folder)
    return {path: path.read_bytes() for path in _files_in(folder)}
