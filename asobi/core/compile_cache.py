"""The kernels' machine code, kept between processes.

numba's own cache trusts its files, so a damaged one crashes every later run. Here each kernel has one file, which
starts with a checksum. A file that fails the check counts as missing, and the kernel is compiled and stored again.
"""

import hashlib
import linecache
import pickle
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core.caching import Cache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_path

_COMPILED_FOLDERS = ("core", "physics", "perception", "rigs", "envs", "baselines", "hardware")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _cache_folder() -> Path:
    """A folder named for a hash of all sources, because a kernel's code includes its callees in other files."""
    package = Path(__file__).parents[1]
    sources = sorted(path for folder in _COMPILED_FOLDERS for path in (package / folder).rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    return Path(numba.config.CACHE_DIR or user_cache_path("asobi")).absolute() / digest


_FOLDER = _cache_folder()


class KernelCache(Cache):  # type: ignore[misc]
    """One kernel's code for each signature and processor. A folder that cannot be read or written only costs time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        code = function.__code__
        name = f"{function.__module__}.{function.__name__}-{code.co_firstlineno}.{sys.implementation.cache_tag}.nbc"
        linecache.checkcache(code.co_filename)
        self._source = linecache.getlines(code.co_filename)  # a user's own kernel is not in the folder's name
        self._file = _FOLDER / name
        self._py_func = function
        self._cache_path = str(_FOLDER)
        self._enabled = bool(self._source)

    def _load_overload(self, signature: Any, context: Any) -> Any:
        stored = self._read().get(self._index_key(signature, context.codegen())) if self._enabled else None
        return stored and CompileResult._rebuild(context, *pickle.loads(stored))

    def _save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            warnings.warn(f"cannot cache {self._py_func.__name__}, which uses a large global array", stacklevel=1)
        elif self._enabled:
            self._write(self._read() | {self._index_key(signature, result.codegen): dumps(result._reduce())})

    def flush(self) -> None:
        self._write({})

    def _checksum(self, contents: bytes) -> bytes:
        """Hash the contents with numba's version and the kernel's source file, so that stale code fails the check."""
        return hashlib.sha256("".join([numba.__version__, *self._source]).encode() + contents).digest()

    def _read(self) -> dict[Any, bytes]:
        try:
            stored = self._file.read_bytes()
        except OSError:
            return {}
        checksum = stored[:_CHECKSUM_BYTES]
        contents = stored[_CHECKSUM_BYTES:]
        return pickle.loads(contents) if checksum == self._checksum(contents) else {}

    def _write(self, overloads: dict[Any, bytes]) -> None:
        """Store the code. Processes may write at the same time: the last wins, and what it lacks compiles again."""
        contents = dumps(overloads)
        scratch = self._file.with_name(f".partial-{uuid4().hex}")
        with suppress(OSError):
            _FOLDER.mkdir(parents=True, exist_ok=True)
            try:
                scratch.write_bytes(self._checksum(contents) + contents)
                scratch.replace(self._file)
            finally:
                scratch.unlink(missing_ok=True)
