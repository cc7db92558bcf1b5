"""Running one task in a worker, and passing its result or its error back. Both kinds of pool use this.

A request is the pickle of `(function, arguments)`, and a reply is the pickle of `(result, error)`.

This module is also the program of a local worker, which reads requests from its standard input and writes replies to
its standard output.
"""

import os
import pickle
import signal
import sys
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO, TypeVar

from asobi.core.errors import AsobiError

MAX_ATTEMPTS = 3  # at a task whose worker dies
GRACE_PERIOD = 10.0  # s for an interrupted task to save its work
SINGLE_THREAD_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}

Arguments = tuple[object, ...]
Result = TypeVar("Result")


def run_request(request: bytes) -> bytes:
    """Call the function in a request, and return the reply."""
    try:
        function, arguments = pickle.loads(request)
        return pickle.dumps((function(*arguments), None))
    except (Exception, SystemExit) as error:
        trace = traceback.format_exc()
        if not isinstance(error, AsobiError):
            error.add_note(f"In a worker:\n{trace}")
        try:
            reply = pickle.dumps((None, error))
            pickle.loads(reply)
        except Exception:  # not every error can be pickled and unpickled
            reply = pickle.dumps((None, RuntimeError(trace)))
        return reply


def unpack_reply(reply: bytes) -> Any:
    """Return the result in a reply, or raise the error in it."""
    result, error = pickle.loads(reply)
    if error is not None:
        raise error
    return result


def worker_died_error(cause: str) -> AsobiError:
    """The error for a task whose worker died at every attempt."""
    return AsobiError(
        f"a worker died {MAX_ATTEMPTS} times at the same task ({cause}); if memory is short, lower --jobs"
    )


def _serve() -> None:
    """Reply to requests until the parent process closes the pipe, or dies."""
    # The pipes move to new descriptors, so that a task that prints or reads cannot corrupt them.
    request_pipe = os.fdopen(os.dup(0), "rb")
    reply_pipe = os.fdopen(os.dup(1), "wb")
    devnull = os.open(os.devnull, os.O_RDWR)
    os.dup2(devnull, 0)
    os.dup2(devnull, 1)
    requests: SimpleQueue[bytes] = SimpleQueue()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with SIGINT ignored
    try:
        Thread(target=_read_requests, args=(request_pipe, requests), daemon=True).start()
        while True:
            reply = run_request(requests.get())
            pickle.dump(reply, reply_pipe)
            reply_pipe.flush()
    except KeyboardInterrupt:
        sys.exit()


def _read_requests(pipe: BinaryIO, requests: SimpleQueue[bytes]) -> None:
    """Queue the requests from the pipe. This runs in a thread, so it sees the pipe close even while a task runs."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(pipe))
    # The parent has finished or died. A running task gets a KeyboardInterrupt, and some time to save its work.
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(GRACE_PERIOD)
    os._exit(1)


if __name__ == "__main__":
    _serve()
