"""A worker's side: doing a task. Run as a program, it does those that arrive on its standard input."""

import os
import pickle
import signal
import sys
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any

from asobi.core.errors import AsobiError

ATTEMPTS = 3  # at a task whose worker dies
GRACE = 10.0  # s for an interrupted task to save its work
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


def attempt(task: bytes) -> bytes:
    """Call a pickled function with its arguments. The answer holds its result or its error, for `result_of`."""
    try:
        function, arguments = pickle.loads(task)
        return pickle.dumps((function(*arguments), None))
    except (Exception, SystemExit) as error:
        trace = traceback.format_exc()
        if not isinstance(error, AsobiError):
            error.add_note(f"In a worker:\n{trace}")
        try:
            pickle.loads(answer := pickle.dumps((None, error)))
        except Exception:  # not every error survives pickling
            answer = pickle.dumps((None, RuntimeError(trace)))
        return answer


def result_of(answer: bytes) -> Any:
    result, error = pickle.loads(answer)
    if error is not None:
        raise error
    return result


def died(how: str) -> AsobiError:
    return AsobiError(f"a worker died {ATTEMPTS} times at the same task ({how}); if memory is short, lower --jobs")


def _serve() -> None:
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    tasks: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                tasks.put(pickle.load(requests))
        # The caller has finished or died. To a task, this is Ctrl-C.
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(GRACE)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts out deaf to it
    try:
        Thread(target=listen, daemon=True).start()
        while True:
            pickle.dump(attempt(tasks.get()), answers)
            answers.flush()
    except KeyboardInterrupt:
        sys.exit()


if __name__ == "__main__":
    _serve()
