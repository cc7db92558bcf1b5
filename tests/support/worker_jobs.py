"""Tasks for workers. They live apart from the tests so that a worker imports little."""

import os
import signal
import time
from pathlib import Path


def square_and_note(number, folder, deaths=0):
    """Return the square, and leave a file for each run. The first `deaths` runs kill their process."""
    runs = len(list(folder.glob(f"{number}-*")))
    (folder / f"{number}-{runs}").touch()
    if runs < deaths:
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def wait_for_others(name, folder, others):
    """Wait until `others` more tasks run at once. Return this process's id, node and thread limit."""
    (folder / name).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) <= others:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    print("from Python"), os.write(2, b"from C")
    return os.getpid(), os.environ.get("NODE"), os.environ.get("OPENBLAS_NUM_THREADS")


def sleep_until_interrupted(name):
    Path(f"{name}.started").touch()
    try:
        time.sleep(600)
    except KeyboardInterrupt:
        Path(f"{name}.saved").touch()
        raise


def folders_in_use(policy):
    """Return the current folder, and the folder that a policy's module is imported from."""
    from asobi.core.errors import import_named

    return Path.cwd(), Path(import_named("policy", policy).__code__.co_filename).absolute().parent
