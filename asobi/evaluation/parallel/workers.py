"""Running many tasks at once: on this machine's cores, or on a Ray cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, Protocol, TypeVar

from asobi.core.errors import AsobiError
from asobi.evaluation.parallel.cluster import Cluster
from asobi.evaluation.parallel.processes import Processes

Result = TypeVar("Result")


class Workers(Protocol):
    @property
    def count(self) -> int:
        """How many tasks run at once."""

    def each(self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Result]]:
        """Call a module-level `function` with each task's arguments. Yields the index and result as each finishes.

        Tasks start in order. One whose worker dies runs again, and the first error that any raises is raised here.
        """


@contextmanager
def open_workers(jobs: int | None, ray: str | None) -> Iterator[Workers]:
    """`jobs` workers, or one for each core: here, or on the cluster whose head is at `ray`. None outlives the block."""
    if jobs is not None and jobs < 1:
        raise AsobiError(f"jobs must be 1 or more, not {jobs}")
    if ray is None:
        with closing(Processes(jobs or _cores())) as processes:
            yield processes
        return
    with closing(Cluster(ray, jobs)) as cluster:
        yield cluster


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
