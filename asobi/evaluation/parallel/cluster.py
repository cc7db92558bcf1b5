"""Workers on a Ray cluster that this machine is a node of."""

import logging
import os
import pickle
import socket
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from asobi.core.errors import AsobiError, needs_extra
from asobi.core.silence import no_standard_error
from asobi.evaluation.parallel.file_staging import named_files, own_modules, packed, unpacked
from asobi.evaluation.parallel.worker import ATTEMPTS, ONE_THREAD, attempt, died, result_of

Result = TypeVar("Result")

PATIENCE = 4  # s for the head to answer
# Ray reads these as it is imported.
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or it swaps 127.0.0.1 for the address that it would reach 8.8.8.8 from
    "RAY_gcs_rpc_server_connect_timeout_s": "1",
    "RAY_gcs_server_port_wait_time_s": "1",  # one try
    "RAY_py_gcs_connect_timeout_s": str(PATIENCE),
    "RAY_gcs_server_request_timeout_seconds": "10",  # also how long it looks for a node on this machine
}


class Cluster:
    def __init__(self, address: str, jobs: int | None) -> None:
        self._address = address
        self._jobs = jobs
        self._sent: dict[tuple[Path, int], Any] = {}
        self._ray = _connect(address)
        self._remote = self._ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1)(_visit)

    @property
    def count(self) -> int:
        cores = int(self._ray.cluster_resources().get("CPU", 0))
        if not cores:
            raise AsobiError(f"the Ray cluster at {self._address} has no cores; start a node that has some")
        return min(cores, self._jobs or cores)

    def each(self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Result]]:
        modules = own_modules(tasks)
        unsent = enumerate(tasks)
        running: dict[Any, int] = {}
        try:
            while True:
                for index, task in islice(unsent, max(0, self.count - len(running))):
                    running[self._start(function, task, modules)] = index
                if not running:
                    return
                for done in self._ray.wait(list(running), timeout=PATIENCE)[0]:
                    yield running.pop(done), result_of(self._answer(done))
        finally:
            if self._ray.is_initialized():
                for task in running:
                    self._ray.cancel(task)

    def close(self) -> None:
        self._ray.shutdown()

    def _start(self, function: Callable[..., Any], task: tuple[Any, ...], modules: Mapping[str, Path]) -> Any:
        files = sorted(named_files(task) | set(modules.values()))
        request = pickle.dumps((function, task))
        return self._remote.remote(request, list(modules), len(Path.cwd().parents), files, *map(self._send, files))

    def _send(self, file: Path) -> Any:
        if (version := (file, file.stat().st_mtime_ns)) not in self._sent:
            self._sent[version] = self._ray.put(packed(file))
        return self._sent[version]

    def _answer(self, task: Any) -> Any:
        errors = self._ray.exceptions
        try:
            return self._ray.get(task)
        except errors.RayTaskError as error:
            if isinstance(error.cause, AsobiError):
                raise error.cause from None
            raise AsobiError(f"a node could not start a task; has it this asobi? {_last_line(error)}") from error
        except errors.RayError as error:
            raise died(f"Ray's {type(error).__name__}") from error


def _visit(request: bytes, modules: list[str], depth: int, files: list[Path], *contents: bytes | str) -> bytes:
    with unpacked(dict(zip(files, contents, strict=True)), modules, depth):
        return attempt(request)


def _connect(address: str) -> Any:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) >= 2**16:
        raise AsobiError(f"--ray takes the head's HOST:PORT, such as 127.0.0.1:6379, not {address!r}")
    os.environ.update(_SETTINGS)
    with needs_extra("ray"):
        import ray
    try:
        socket.create_connection((host.strip("[]"), int(port)), PATIENCE).close()
    except (OSError, UnicodeError) as error:
        raise AsobiError(f"nothing answers at {address} ({error}); is the Ray cluster's head there?") from error
    ray._private.worker._worker_logs_enabled = False  # it prints each worker's death on standard output otherwise
    try:
        # Ray reports each failed try from C++. It also puts the current folder on every worker's `sys.path`, so it is
        # started from a folder that is on that path already.
        with no_standard_error(), chdir(sysconfig.get_path("stdlib")):
            ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, runtime_env={"env_vars": ONE_THREAD})
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise AsobiError(
            f"cannot join a Ray cluster at {address}; its head must be there, and this machine one of its nodes "
            f"({_last_line(error.__cause__ or error)})"
        ) from error
    return ray


def _last_line(error: BaseException) -> str:
    return str(error).strip().rpartition("\n")[2]
