"""The interface of a face reader, which finds a face and its expression in a frame, and the colour of a face's skin."""

from typing import NamedTuple, Protocol, runtime_checkable

import cv2
import numpy as np

from asobi.core.errors import AsobiError, accepts_arguments, import_named
from asobi.perception.camera.frames import BgrImage

# The bounds of skin in Y, Cr and Cb are assumed. Those of the chroma are a little wider than the usual ones. Those of Y
# leave out black and glare.
_SKIN_LOW = np.array([25, 131, 75])
_SKIN_HIGH = np.array([245, 180, 130])
# The region from the forehead to the cheeks: its left, top, right and bottom, as fractions of the face's box.
_SKIN_REGION = (0.17, 0.08, 0.83, 0.72)
_MIN_SKIN_FRACTION = 0.2  # of that region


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
    def read(self, stamp: float, image: BgrImage) -> Face | None:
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


def skin_colour(image: BgrImage, box: Box) -> tuple[float, float, float] | None:
    """Return the mean red, green and blue of the skin in a face's box, or None if the box holds little skin."""
    edges = np.tile(box[:2], 2) + np.tile(box[2:], 2) * _SKIN_REGION
    left, top, right, bottom = np.maximum(edges, 0).round().astype(int)
    region = image[top:bottom, left:right]
    if not region.size:
        return None
    mask = cv2.inRange(cv2.cvtColor(region, cv2.COLOR_BGR2YCrCb), _SKIN_LOW, _SKIN_HIGH)
    if cv2.countNonZero(mask) < _MIN_SKIN_FRACTION * mask.size:
        return None
    blue, green, red, _ = cv2.mean(region, mask)
    return red, green, blue
