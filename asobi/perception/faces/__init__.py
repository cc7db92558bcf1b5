"""What a reader of faces tells, and the colour of a face's skin."""

from typing import NamedTuple, Protocol, runtime_checkable

import cv2
import numpy as np

from asobi.core.errors import AsobiError, imported, takes
from asobi.perception.football.field_segmentation import Pixels

# Y, Cr and Cb. The chroma's are the usual bounds for skin, a little wider; Y leaves out black and glare. Assumed.
SKIN = ((25, 131, 75), (245, 180, 130))
INNER = (0.17, 0.08, 0.83, 0.72)  # left, top, right and bottom, as shares of the box: from the forehead to the cheeks
LEAST_SKIN = 0.2  # of that part


class Box(NamedTuple):
    """In pixels, from the forehead to the chin."""

    left: float
    top: float
    width: float
    height: float


class Face(NamedTuple):
    box: Box
    smile: float  # 0 to 1
    seriousness: float  # 0 to 1
    eyes_closed: bool


@runtime_checkable
class FaceReader(Protocol):
    def read(self, stamp: float, image: Pixels) -> Face | None:
        """The player's face in a BGR frame taken at `stamp` seconds, or None. Frames come in order."""


def load_reader(name: str) -> FaceReader:
    """The reader that `module:function` returns."""
    make = imported("face reader", name)
    if not takes(make):
        raise AsobiError(f"{name} must be module:function, for a function that takes nothing and returns a reader")
    if not isinstance(reader := make(), FaceReader):
        raise AsobiError(f"{name} returned {type(reader).__name__}, which has no read method")
    return reader


def skin_colour(image: Pixels, box: Box) -> tuple[float, float, float] | None:
    """The mean red, green and blue of the skin in a face's box, or None if it holds little."""
    left, top, right, bottom = np.maximum(np.tile(box[:2], 2) + np.tile(box[2:], 2) * INNER, 0).round().astype(int)
    if not (part := image[top:bottom, left:right]).size:
        return None
    mask = cv2.inRange(cv2.cvtColor(part, cv2.COLOR_BGR2YCrCb), np.array(SKIN[0]), np.array(SKIN[1]))
    if cv2.countNonZero(mask) < LEAST_SKIN * mask.size:
        return None
    blue, green, red, _ = cv2.mean(part, mask)
    return red, green, blue
