"""Training one recipe from several seeds at once."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from asobi.core.errors import AsobiError
from asobi.core.files import locked_folder, write_atomically
from asobi.envs.input_files import INPUTS
from asobi.evaluation.parallel.workers import Workers
from asobi.policies.file import POLICY_FILE
from asobi.train import pipeline
from asobi.train.checkpoint import CHECKPOINT_FILE
from asobi.train.pipeline import Request

MAX_SEEDS = 10_000

Files = dict[Path, bytes]


def plan(request: Request, count: int, folder: Path, *, resume: bool, remote: bool) -> dict[Path, Request]:
    """The request for each seed, by its folder. Workers that are `remote`, on a cluster, need relative paths."""
    if count > MAX_SEEDS:
        raise AsobiError(f"--seeds must be at most {MAX_SEEDS:,}, not {count:,}")
    if (folder / POLICY_FILE).exists():
        raise AsobiError(f"{folder} already holds a single run; choose another --out")
    first = request.seed or 0
    folder = Path(os.path.relpath(folder)) if remote else folder
    runs = {folder / f"seed-{seed}": replace(request, seed=seed) for seed in range(first, first + count)}
    for seed_folder, seed_request in runs.items():
        with locked_folder(seed_folder):
            pipeline.plan(seed_request, seed_folder, resume=resume)
    return runs


def train(runs: dict[Path, Request], workers: Workers, progress: Callable[[int], None], *, remote: bool) -> None:
    """Train every seed. A worker that is `remote` gets a copy of its run's files, and returns only a finished run."""
    job = _train_on_cluster if remote else _train_locally
    tasks = [
        (request, seed_folder, _files_in(seed_folder)) if remote else (request, seed_folder)
        for seed_folder, request in runs.items()
    ]
    with ExitStack() as locks:
        if remote:  # workers on this machine lock their own folders
            for seed_folder in runs:
                locks.enter_context(locked_folder(seed_folder))
        for done, (_, files) in enumerate(workers.run_tasks(job, tasks), 1):
            for path in sorted(files, key=_writing_order):
                write_atomically(path, files[path])
            progress(done)


def _writing_order(path: Path) -> tuple[bool, bool]:
    """Input files come first and checkpoints next, so that a run can be resumed wherever the writing stops."""
    return INPUTS not in path.parts[-3:-2], path.name != CHECKPOINT_FILE


def _files_in(folder: Path) -> list[Path]:
    """A run's files, without locks and unfinished files, which are hidden, or links, which could lead elsewhere."""
    return [path for path in folder.rglob("[!.]*") if path.is_file() and not path.is_symlink()]


def _train_locally(request: Request, folder: Path) -> Files:
    """Train one seed. If the worker is killed, the next one resumes from the checkpoint."""
    with locked_folder(folder):
        pipeline.run_stages(request, pipeline.plan(request, folder, resume=True), folder, lambda *_: None)
    return {}


def _train_on_cluster(request: Request, folder: Path, _files_to_stage: list[Path]) -> Files:
    """Train one seed, and return its files. The cluster has copied every file that the arguments name."""
    _train_locally(request, folder)
    return {path: path.read_bytes() for path in _files_in(folder)}
