"""Running a few jobs at once on threads. Kernels and torch release the GIL, so the jobs use several cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

MAX_THREADS = 256

Argument = TypeVar("Argument")
Result = TypeVar("Result")


def usable_cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_threads() -> int:
    """The `usable_cores`, or `OMP_NUM_THREADS`, which our parallel workers set to 1."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(limit), 1) if limit.isdecimal() else usable_cores()


def default_threads(rows: int, rows_per_thread: int) -> int:
    """A thread for each core, as far as each still gets `rows_per_thread` of the `rows`."""
    return max(min(available_threads(), rows // rows_per_thread, MAX_THREADS), 1)


@cache
def _pool(_process_id: int) -> ThreadPoolExecutor:
    """A forked process inherits no threads, so each process has a pool of its own."""
    return ThreadPoolExecutor(MAX_THREADS, "asobi")


def map_in_threads(function: Callable[[Argument], Result], arguments: Sequence[Argument]) -> list[Result]:
    """Call `function` on all the `arguments` at once, the first in this thread. No call outlives this one."""
    others = [_pool(os.getpid()).submit(function, argument) for argument in arguments[1:]]
    try:
        return [function(arguments[0]), *(other.result() for other in others)]
    except BaseException:
        wait(others)
        raise
