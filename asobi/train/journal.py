"""A search's finished trials, on disk. A search resumes by starting again, and finding their returns here.

See docs/files.md.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asobi.core.errors import AsobiError
from asobi.core.files import replacing

FORMAT = 1


class Journal:
    def __init__(self, path: Path, search: Mapping[str, Any], *, resume: bool) -> None:
        """`search` holds whatever a trial's return depends on, beside the trial. Nothing is written before `add`."""
        self._path, self._header = path, json.loads(json.dumps({"format": FORMAT, "kind": "search", **search}))
        self._returns: dict[str, float] = {}
        self._size = 0  # bytes, in whole lines
        if resume and path.exists():
            self._read()
        self._check_unclaimed()

    def find(self, trial: Mapping[str, Any]) -> float | None:
        return self._returns.get(_key(trial))

    def add(self, trial: Mapping[str, Any], mean_return: float) -> None:
        if not self._size:
            self._check_unclaimed()
            with replacing(self._path) as scratch:
                self._size = scratch.write_bytes(_line(self._header))
        with self._path.open("r+b") as file:
            file.seek(self._size)
            if file.read().endswith(b"\n"):
                raise AsobiError(f"another search is writing to {self._path}")
            file.seek(self._size)
            file.truncate()  # what a kill left of a line
            self._size += file.write(_line({**trial, "return": mean_return}))
            file.flush()
            os.fsync(file.fileno())
        self._returns[_key(trial)] = mean_return

    def _check_unclaimed(self) -> None:
        if not self._size and self._path.exists():
            raise AsobiError(f"{self._path} holds a search; add --resume to carry on with it, or choose another --out")

    def _read(self) -> None:
        lines = self._path.read_bytes().split(b"\n")[:-1]
        header = _parsed(lines[0]) if lines else {}
        if header.get("kind") != "search" or not isinstance(header.get("format"), int):
            raise AsobiError(f"{self._path} is not the journal of a search; choose another --out")
        if header["format"] > FORMAT:
            raise AsobiError(
                f"{self._path} is in format {header['format']}, newer than this asobi's {FORMAT}; upgrade asobi"
            )
        if difference := _difference(header, self._header):
            raise AsobiError(f"{self._path} is of another search, with {difference}; only --trials may change")
        for number, line in enumerate(lines[1:], 2):
            if not line.strip():  # as deleting a damaged one may leave
                continue
            trial = _parsed(line)
            if not isinstance(mean_return := trial.pop("return", None), float):
                raise AsobiError(f"line {number} of {self._path} is damaged; delete it, and that trial runs again")
            self._returns[_key(trial)] = mean_return
        self._size = sum(len(line) + 1 for line in lines)


def _key(trial: Mapping[str, Any]) -> str:
    return json.dumps(trial, sort_keys=True)


def _line(values: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(values)}\n".encode()


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        values = json.loads(line)
    except ValueError:
        return {}
    return values if isinstance(values, dict) else {}


def _difference(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> str | None:
    for name in {**asked, **stored}:
        old, new = stored.get(name), asked.get(name)
        if old != new:
            nested = isinstance(old, dict) and isinstance(new, dict)
            return f"{name}.{_difference(stored[name], asked[name])}" if nested else f"{name}={old}, not {new}"
    return None
