"""A pool of worker processes on this machine.

The pool is our own because no library has all the behaviours that tests/evaluation/test_parallel.py requires. These
are the results with Python 3.11's `ProcessPoolExecutor`, loky 3.7 and pebble 5.2:

- With all three, the workers live on when their parent is killed, and their tasks get no signal to save their work.
- When one worker dies, `ProcessPoolExecutor` and loky fail the other workers' tasks too. None of the three retries.
- `ProcessPoolExecutor` and pebble import the user's `__main__` again in each worker that they spawn.
- loky starts a worker with `python -m` and no `-P`, so a file in the current folder can stand in for a library.
- pebble's workers ignore Ctrl-C.

Working around these would keep nearly all of this module and of `task_runner`.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from threading import Lock

from asobi.evaluation.parallel import task_runner
from asobi.evaluation.parallel.task_runner import (
    GRACE_PERIOD,
    MAX_ATTEMPTS,
    SINGLE_THREAD_VARIABLES,
    Arguments,
    Result,
    unpack_reply,
    worker_died_error,
)


class _WorkerProcess:
    """The parent's end of one worker: its process, and the pipes to it."""

    def __init__(self) -> None:
        self._process = Popen(
            [sys.executable, "-P", "-m", task_runner.__name__],  # -P keeps the current folder off sys.path
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=os.environ | SINGLE_THREAD_VARIABLES | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # The terminal's Ctrl-C does not reach a new session, so a task is interrupted only once, by `interrupt`.
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._request_pipe = self._process.stdin
        self._reply_pipe = self._process.stdout

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, request: bytes) -> bytes | None:
        """Send a request, and wait for the reply. Return None if the worker has died."""
        try:
            pickle.dump(request, self._request_pipe)
            self._request_pipe.flush()
            reply: bytes = pickle.load(self._reply_pipe)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            return None
        return reply

    def interrupt(self) -> None:
        """Close the pipe of requests. The worker then interrupts its task, and exits."""
        with suppress(OSError):
            self._request_pipe.close()

    def stop(self) -> int:
        """Interrupt the worker, kill it if it outlasts the grace period, and return its exit status."""
        self.interrupt()
        with suppress(TimeoutExpired):
            self._process.wait(GRACE_PERIOD)
        self._process.kill()
        self._reply_pipe.close()
        return self._process.wait()


class ProcessPool:
    """`Workers` on this machine. A process starts when it is first needed, and runs until `close`.

    Each running task has a thread in this process, which sends the task to a worker and waits for the reply.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self._workers: list[_WorkerProcess] = []
        self._idle_workers: list[_WorkerProcess] = []
        self._threads: ThreadPoolExecutor | None = None
        self._lock = Lock()

    def run_tasks(self, function: Callable[..., Result], tasks: Sequence[Arguments]) -> Iterator[tuple[int, Result]]:
        """See `Workers`. With one worker or one task, the tasks run in this process."""
        if self.count == 1 or len(tasks) <= 1:
            for index, arguments in enumerate(tasks):
                yield index, function(*arguments)
            return
        if self._threads is None:
            self._threads = ThreadPoolExecutor(self.count)
        pending = {
            self._threads.submit(self._run_with_retries, function, arguments): index
            for index, arguments in enumerate(tasks)
        }
        try:
            for future in as_completed(pending):
                yield pending.pop(future), unpack_reply(future.result())
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        """Stop every worker. They are all interrupted first, so that they save their work at the same time."""
        with self._lock:
            threads = self._threads
            self._threads = None
        for worker in self._workers:
            worker.interrupt()
        for worker in self._workers:
            worker.stop()
        if threads:
            threads.shutdown(cancel_futures=True)

    def _run_with_retries(self, function: Callable[..., object], arguments: Arguments) -> bytes:
        request = pickle.dumps((function, arguments))
        for _ in range(MAX_ATTEMPTS):
            worker = self._acquire_worker()
            reply = worker.run(request)
            if reply is not None:
                self._idle_workers.append(worker)
                return reply
            exit_status = worker.stop()
        raise worker_died_error(f"exit status {exit_status}")

    def _acquire_worker(self) -> _WorkerProcess:
        """Return an idle worker that is still alive, or else start a new one."""
        with self._lock:
            if self._threads is None:  # the pool has been closed
                raise CancelledError
            while self._idle_workers:
                worker = self._idle_workers.pop()
                if worker.is_alive():
                    return worker
            worker = _WorkerProcess()
            self._workers.append(worker)
            return worker
