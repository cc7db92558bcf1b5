"""The interface of a pool of workers, and the choice between this machine's cores and a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Protocol

from asobi.core.errors import AsobiError
from asobi.core.threads import usable_cores
from asobi.evaluation.parallel.cluster import RayPool
from asobi.evaluation.parallel.processes import ProcessPool
from asobi.evaluation.parallel.task_runner import Arguments, Result


class Workers(Protocol):
    """A pool of worker processes."""

    @property
    def count(self) -> int:
        """The number of tasks that run at once."""

    def run_tasks(self, function: Callable[..., Result], tasks: Sequence[Arguments]) -> Iterator[tuple[int, Result]]:
        """Call a module-level `function` with each task's arguments. Yield each task's index and result as it finishes.

        The tasks start in order. A task runs again if its worker dies. The first error from any task is raised here.
        """


@contextmanager
def open_workers(jobs: int | None, ray: str | None) -> Iterator[Workers]:
    """Yield a pool of workers. All of them end with the block.

    Args:
        jobs: The number of workers, or None for one on each core.
        ray: The `HOST:PORT` of a Ray cluster's head, or None to use this machine alone.
    """
    if jobs is not None and jobs < 1:
        raise AsobiError(f"jobs must be 1 or more, not {jobs}")
    pool = ProcessPool(jobs or usable_cores()) if ray is None else RayPool(ray, jobs)
    with closing(pool):
        yield pool
