"""What `get_state` returns: everything that decides how some episodes go on, as bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from asobi.core.options import Keywords
from asobi.core.random_streams import Key
from asobi.core.records import Flags, Indices, Rows, as_bytes


@dataclass(frozen=True, eq=False)
class SavedState:
    """The state of each environment of a batch. `state[i]` is that of one, and `state[[i, j]]` that of several.

    It can be pickled for another process. It is not a file format: only the same version of asobi can restore it.
    """

    env: str
    options: Keywords
    episodes: NDArray[np.uint8]
    """The rows of the task's and the world's `episode_arrays`, side by side."""
    keys: Rows[Key] | None
    """Which episode each environment plays next. A selection has none, or its copies would all play the same ones."""
    steps: Indices
    """How many each episode has taken."""
    finished: Flags

    def __len__(self) -> int:
        return len(self.episodes)

    def __getitem__(self, index: int | slice | Sequence[int] | NDArray[Any]) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[index])
        return replace(
            self, episodes=self.episodes[rows], keys=None, steps=self.steps[rows], finished=self.finished[rows]
        )


def pack(arrays: Sequence[Any]) -> NDArray[np.uint8]:
    """Copy arrays that have a row for each environment into one."""
    return np.hstack([as_bytes(array) for array in arrays])


def unpack(packed: NDArray[np.uint8], arrays: Sequence[Any]) -> None:
    """Undo `pack`. A single row goes to every row."""
    start = 0
    for array in map(as_bytes, arrays):
        array[:] = packed[:, start : start + array.shape[1]]
        start += array.shape[1]
