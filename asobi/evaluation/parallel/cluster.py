"""A pool of workers on a Ray cluster. This machine must be one of the cluster's nodes."""

import logging
import os
import pickle
import socket
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir
from itertools import islice
from pathlib import Path
from typing import Any

from asobi.core.errors import AsobiError, needs_extra
from asobi.core.silence import suppress_stderr
from asobi.evaluation.parallel.file_staging import Payload, local_modules, read_payload, referenced_files, staged_files
from asobi.evaluation.parallel.task_runner import (
    MAX_ATTEMPTS,
    SINGLE_THREAD_VARIABLES,
    Arguments,
    Result,
    run_request,
    unpack_reply,
    worker_died_error,
)

CONNECT_TIMEOUT = 4  # s for the head to answer
POLL_INTERVAL = 4  # s between checks for new cores, while no task finishes
_MAX_PORT = 65535
# Ray reads these variables when it is imported.
_RAY_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray replaces 127.0.0.1 with the address that this machine would reach 8.8.8.8 from.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_gcs_rpc_server_connect_timeout_s": "1",
    "RAY_gcs_server_port_wait_time_s": "1",  # this allows one try
    "RAY_py_gcs_connect_timeout_s": str(CONNECT_TIMEOUT),
    "RAY_gcs_server_request_timeout_seconds": "10",  # also how long Ray looks for a node on this machine
}


class RayPool:
    """`Workers` on the cluster whose head is at `address`. It uses at most `jobs` cores, or else all of them.

    Ray is imported only when it is needed, so the module and its object references have no types here.
    """

    def __init__(self, address: str, jobs: int | None) -> None:
        self._address = address
        self._jobs = jobs
        self._uploads: dict[tuple[Path, int], object] = {}  # object references, by file and time of modification
        self._ray = _connect(address)
        self._run_on_node = self._ray.remote(num_cpus=1, max_retries=MAX_ATTEMPTS - 1)(_run_with_files)

    @property
    def count(self) -> int:
        """See `Workers`. The number changes as nodes join and leave."""
        cores = int(self._ray.cluster_resources().get("CPU", 0))
        if not cores:
            raise AsobiError(f"the Ray cluster at {self._address} has no cores; start a node that has some")
        return min(cores, self._jobs or cores)

    def run_tasks(self, function: Callable[..., Result], tasks: Sequence[Arguments]) -> Iterator[tuple[int, Result]]:
        """See `Workers`."""
        modules = local_modules(tasks)
        unsubmitted = enumerate(tasks)
        running: dict[object, int] = {}  # the index of each task, by the reference to its reply
        try:
            while True:
                free_cores = max(0, self.count - len(running))
                for index, arguments in islice(unsubmitted, free_cores):
                    reference = self._submit(function, arguments, modules)
                    running[reference] = index
                if not running:
                    return
                finished, _ = self._ray.wait(list(running), timeout=POLL_INTERVAL)
                for reference in finished:
                    yield running.pop(reference), unpack_reply(self._get_reply(reference))
        finally:
            if self._ray.is_initialized():
                for reference in running:
                    self._ray.cancel(reference)

    def close(self) -> None:
        self._ray.shutdown()

    def _submit(self, function: Callable[..., object], arguments: Arguments, modules: Mapping[str, Path]) -> object:
        """Start a task with the files and modules that it needs, and return the reference to its reply."""
        files = sorted(referenced_files(arguments) | set(modules.values()))
        request = pickle.dumps((function, arguments))
        folder_depth = len(Path.cwd().parents)
        payloads = [self._upload(file) for file in files]
        return self._run_on_node.remote(request, list(modules), folder_depth, files, *payloads)

    def _upload(self, file: Path) -> object:
        """Put each version of a file in Ray's object store once, and return the reference to it."""
        version = (file, file.stat().st_mtime_ns)
        if version not in self._uploads:
            self._uploads[version] = self._ray.put(read_payload(file))
        return self._uploads[version]

    def _get_reply(self, reference: object) -> bytes:
        try:
            reply: bytes = self._ray.get(reference)
        except self._ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, AsobiError):
                raise error.cause from None
            message = f"a node could not start a task; does it have the same asobi? {_last_line(error)}"
            raise AsobiError(message) from error
        except self._ray.exceptions.RayError as error:
            raise worker_died_error(f"Ray's {type(error).__name__}") from error
        return reply


def _run_with_files(
    request: bytes, modules: list[str], folder_depth: int, files: list[Path], *payloads: Payload
) -> bytes:
    """Run a task on a node. Each payload is a separate argument, because Ray does not resolve references in a list."""
    with staged_files(dict(zip(files, payloads, strict=True)), modules, folder_depth):
        return run_request(request)


def _connect(address: str) -> Any:
    """Join the cluster, and return the `ray` module."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > _MAX_PORT:
        raise AsobiError(f"--ray takes the head's HOST:PORT, such as 127.0.0.1:6379, not {address!r}")
    os.environ.update(_RAY_VARIABLES)
    with needs_extra("ray"):
        import ray
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT).close()
    except (OSError, UnicodeError) as error:
        raise AsobiError(f"nothing answers at {address} ({error}); is the Ray cluster's head there?") from error
    ray._private.worker._worker_logs_enabled = False  # otherwise Ray prints each worker's death on standard output
    try:
        # Ray's C++ code reports each failed try on standard error. Ray also puts the current folder on every worker's
        # `sys.path`, so we start it from a folder that is already on that path.
        with suppress_stderr(), chdir(sysconfig.get_path("stdlib")):
            ray.init(
                address,
                logging_level=logging.CRITICAL,
                log_to_driver=False,
                runtime_env={"env_vars": SINGLE_THREAD_VARIABLES},
            )
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise AsobiError(
            f"cannot join a Ray cluster at {address}; its head must be there, and this machine one of its nodes "
            f"({_last_line(error.__cause__ or error)})"
        ) from error
    return ray


def _last_line(error: BaseException) -> str:
    return str(error).strip().rpartition("\n")[2]
