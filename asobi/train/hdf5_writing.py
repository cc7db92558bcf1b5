"""Adding episodes to Minari's HDF5 file, in a way that survives a full disk.

Once one of its writes has failed, the HDF5 library crashes the process. It is therefore given a file on which no write
fails, and the failure is raised after HDF5 has closed that file.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from io import FileIO
from itertools import islice
from pathlib import Path
from typing import Any

from asobi.core.files import reporting_write_errors

EPISODES_AT_ONCE = 256


class _FailureDeferringFile(FileIO):
    """A file that notes its first `failure`, and from then on keeps writes in memory, where reads still find them."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "r+")
        self.failure: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, data: Any) -> int:
        start = self.tell()
        contents = bytes(data)
        try:
            while not self.failure and self.tell() < start + len(contents):
                super().write(contents[self.tell() - start :])
        except OSError as error:
            self.failure = error
        if self.failure:
            self._unwritten.append((start, contents))
        self.seek(start + len(contents))
        return len(contents)

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        view = memoryview(buffer).cast("B")
        view[:] = self.read(len(view)).ljust(len(view), b"\0")
        for offset, contents in self._unwritten:
            low = max(start, offset)
            high = min(start + len(view), offset + len(contents))
            if low < high:
                view[low - start : high - start] = contents[low - offset : high - offset]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0


def add_episodes(storage: Any, episodes: Iterable[Any], dataset: Path) -> None:
    """Add `episodes` to Minari's `storage`. An error names `dataset`."""
    unsent = iter(episodes)
    # Ctrl-C reaches only the main thread, so on another one it cannot break off a write of HDF5's.
    with _FailureDeferringFile(storage._file_path) as file, ThreadPoolExecutor(1) as writer:
        storage._file_path = file
        while chunk := list(islice(unsent, EPISODES_AT_ONCE)):
            with reporting_write_errors(dataset):
                writer.submit(storage.update_episodes, chunk).result()
                if file.failure:
                    raise file.failure
