"""Workers on this machine.

`multiprocessing`'s pools lose or hang every task when one worker dies, and leave orphans when their owner is killed.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from threading import Lock
from typing import IO, Any, TypeVar, cast

from asobi.evaluation.parallel.worker import ATTEMPTS, GRACE, ONE_THREAD, died, result_of

Result = TypeVar("Result")


class Processes:
    """Each starts when it is first needed, and serves until `close`."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._all: list[_Process] = []
        self._idle: list[_Process] = []
        self._threads: ThreadPoolExecutor | None = None
        self._lock = Lock()

    def each(self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Result]]:
        if self.count == 1 or len(tasks) <= 1:
            yield from enumerate(function(*task) for task in tasks)
            return
        threads = self._threads = self._threads or ThreadPoolExecutor(self.count)
        waiting = {threads.submit(self._run, (function, task)): index for index, task in enumerate(tasks)}
        try:
            for future in as_completed(waiting):
                yield waiting.pop(future), result_of(future.result())
        finally:
            for future in waiting:
                future.cancel()

    def close(self) -> None:
        with self._lock:
            threads = self._threads
            self._threads = None
        for process in self._all:
            process.hang_up()
        for process in self._all:
            process.end()
        if threads:
            threads.shutdown(cancel_futures=True)

    def _run(self, task: object) -> bytes:
        request = pickle.dumps(task)
        for _ in range(ATTEMPTS):
            process = self._take()
            if answer := process.ask(request):
                self._idle.append(process)
                return answer
            status = process.end()
        raise died(f"exit status {status}")

    def _take(self) -> "_Process":
        with self._lock:
            if not self._threads:
                raise CancelledError
            while self._idle:
                if (process := self._idle.pop()).is_alive():
                    return process
            self._all.append(_Process())
            return self._all[-1]


class _Process:
    def __init__(self) -> None:
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-m", "asobi.evaluation.parallel.worker"]
        # In a session of its own it misses the terminal's Ctrl-C, and so is interrupted only once, by `hang_up`.
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment, start_new_session=True)
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: bytes) -> bytes | None:
        """The answer, or nothing if the worker has died."""
        try:
            pickle.dump(request, self._requests)
            self._requests.flush()
            return cast(bytes, pickle.load(self._answers))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            return None

    def hang_up(self) -> None:
        with suppress(OSError):
            self._requests.close()

    def end(self) -> int:
        self.hang_up()
        with suppress(TimeoutExpired):
            self._process.wait(GRACE)
        self._process.kill()
        self._answers.close()
        return self._process.wait()
