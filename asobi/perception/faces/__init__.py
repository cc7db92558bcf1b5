"""The interface of a face reader, which finds a face and its expression in a frame."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError, accepts_arguments, import_named


class Box(NamedTuple):
    """A face's bounding box in pixels, from the forehead to the chin."""

    left: float
    top: float
    width: float
    height: float


class Face(NamedTuple):
    """A face in one frame, and its expression."""

    box: Box
    smile: float  # 0 to 1
    seriousness: float  # 0 to 1
    eyes_closed: bool


@runtime_checkable
class FaceReader(Protocol):
    def read(self, stamp: float, image: NDArray[np.uint8]) -> Face | None:
        """Return the player's face in a BGR frame that was taken at `stamp` seconds, or None. Frames come in order."""


def load_reader(name: str) -> FaceReader:
    """Call the function that is named as `module:function`, and return the reader that it makes."""
    make_reader = import_named("face reader", name)
    if not accepts_arguments(make_reader):
        raise AsobiError(f"{name} must be module:function, for a function that takes nothing and returns a reader")
    reader = make_reader()
    if not isinstance(reader, FaceReader):
        raise AsobiError(f"{name} returned {type(reader).__name__}, which has no read method")
    return reader
