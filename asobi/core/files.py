"""Writing files so that nothing is lost to a kill, to a full disk, or to another run with the same output."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import FileIO
from itertools import chain, count
from pathlib import Path

from asobi.core.errors import AsobiError

FOLDER_LOCK = ".asobi.lock"
PARTIAL = ".partial-"  # starts the name of whatever is still being written


class OutputInUseError(AsobiError):
    """Another run holds the lock on an output."""


@contextmanager
def reporting_write_errors(path: Path) -> Iterator[None]:
    """Turn a failed write inside the block into an error that names `path`."""
    try:
        yield
    except OSError as error:
        if error.filename and isinstance(error, FileNotFoundError):  # an input is missing, and the error names it
            raise
        raise AsobiError(f"cannot write {path}: {error.strerror or error}") from error


def check_does_not_exist(path: Path | None) -> None:
    """Refuse an output, if one is given, that would overwrite something."""
    if path and os.path.lexists(path):
        raise AsobiError(f"{path} exists already; remove it, or choose another name")


def first_free_path(path: Path) -> Path:
    """`path`, or if that exists, the first that does not of those with -2, -3 and so on before the suffix."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(other for other in chain([path], numbered) if not os.path.lexists(other))


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder` during the block. If it is made here and stays empty, it is removed again."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise AsobiError(f"{folder} is a file; choose another folder")
    with _locked(folder, folder / FOLDER_LOCK):
        yield


@contextmanager
def locked_file(path: Path) -> Iterator[None]:
    """Keep other runs from writing `path` during the block."""
    with _locked(path, path.with_name(f".{path.name}.lock")):
        yield


@contextmanager
def reserved(path: Path | None) -> Iterator[None]:
    """Refuse an output, if one is given, that exists. Keep other runs from making it during the block."""
    if path is None:
        yield
        return
    check_does_not_exist(path)
    with locked_file(path):
        check_does_not_exist(path)  # another run may have finished it in the meantime
        yield


@contextmanager
def _locked(output: Path, lock_file: Path) -> Iterator[None]:
    """Hold a lock. The operating system releases it when its process dies, so a killed run blocks nothing."""
    from filelock import FileLock, Timeout  # only commands that write need it

    with ExitStack() as exits:
        for folder in reversed(lock_file.parents):
            if not folder.exists():
                exits.callback(_remove_if_possible, folder.rmdir)
        with reporting_write_errors(output):
            try:
                exits.enter_context(FileLock(lock_file, blocking=False))
            except Timeout:
                raise OutputInUseError(
                    f"another run is writing to {output}; wait for it, or choose another name"
                ) from None
        # The file goes before the lock is released. filelock does not accept a lock on a file that has been removed.
        exits.callback(_remove_if_possible, lock_file.unlink)
        yield


def _remove_if_possible(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()


@contextmanager
def replacing_atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, and move it over `path` if the block ends well.

    The caller holds `reserved(path)`, or the lock on a folder whose files it was asked to replace.
    """
    scratch = path.with_name(PARTIAL + path.name)
    with reporting_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.unlink(missing_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            if path.is_file():
                shutil.copymode(path, scratch)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_atomically(path: Path, contents: bytes | str) -> None:
    """Write a file in one step, as `replacing_atomically` does. Text is written as UTF-8."""
    with replacing_atomically(path) as scratch:
        scratch.write_bytes(contents.encode() if isinstance(contents, str) else contents)


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden, empty folder beside `path`, in which to prepare it. The caller holds the lock for `path`."""
    scratch = path.with_name(PARTIAL + path.name)
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
    try:
        with reporting_write_errors(path):
            scratch.mkdir()
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


class AppendOnlyFile:
    """A file that grows piece by piece, such as a log. Each piece is written whole or not at all.

    After one write has failed, every later one fails too, so the file never has a gap.
    """

    def __init__(self, path: Path, *, keep: int | None = None, private: bool = False) -> None:
        """Make a new file, for its owner alone if it is `private`; or go on after `keep` bytes of an old one."""
        self.path = path
        self.failure: OSError | None = None
        self._size = keep or 0
        permissions = 0o600 if private else 0o666
        with reporting_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if keep is None:
                check_does_not_exist(path)
            self._file = FileIO(path, "x" if keep is None else "r+", opener=partial(os.open, mode=permissions))
            self._file.truncate(self._size)
            self._file.seek(self._size)

    def write(self, piece: bytes | str) -> None:
        data = piece.encode() if isinstance(piece, str) else piece
        with reporting_write_errors(self.path):
            if self.failure:
                raise self.failure
            try:
                unwritten = memoryview(data)
                while unwritten:
                    unwritten = unwritten[self._file.write(unwritten) :]
            except OSError as error:
                self.failure = error
                self._file.truncate(self._size)
                if not self._size:
                    self.close()
                raise
        self._size += len(data)

    def tell(self) -> int:
        return self._size

    def flush(self) -> None:
        """Do nothing, since nothing is buffered. Libraries that take a stream call this."""

    def sync(self) -> None:
        """Wait until the pieces are on the disk."""
        with reporting_write_errors(self.path):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        """Close the file. An empty one is removed, since it would only block the next try."""
        if not self._file.closed:
            self._file.close()
            if not self._size:
                self.path.unlink(missing_ok=True)
