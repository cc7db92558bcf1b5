"""Tasks for workers. They live apart from the tests so that a worker imports little."""

import os
import signal
import time
from pathlib import Path


def square_and_note(number, folder, deaths=0):
    """Leaves a file for each time that it runs, and is killed the first `deaths` times."""
    runs = len(list(folder.glob(f"{number}-*")))
    (folder / f"{number}-{runs}").touch()
    if runs < deaths:
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def meet(name, folder, others):
    """Ends only if so many tasks run at once. Returns where it ran."""
    (folder / name).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) <= others:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    print("from Python"), os.write(2, b"from C")
    return os.getpid(), os.environ.get("NODE"), os.environ.get("OPENBLAS_NUM_THREADS")


def linger(name):
    Path(f"{name}.started").touch()
    try:
        time.sleep(600)
    except KeyboardInterrupt:
        Path(f"{name}.saved").touch()
        raise


def whereabouts(policy):
    """The current folder, and the one that a policy's module comes from."""
    from asobi.core.errors import import_named

    return Path.cwd(), Path(import_named("policy", policy).__code__.co_filename).absolute().parent
