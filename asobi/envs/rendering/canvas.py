"""Drawing the ground plane from above, in metres. All of OpenCV's drawing calls are here.

What all pictures share.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.envs.task import Image
from asobi.physics.geometry import Point

Colour = tuple[int, int, int]

SIZE = 560  # pixels, each way
PAPER: Colour = (250, 249, 246)


BAR = 32  # pixels, the height of a line of text
INK: Colour = (40, 44, 52)
_SUBPIXEL_BITS = 4


class Canvas:
    """An RGB picture that takes in all of `points` and a `margin`, with x to the right and y upwards."""

    def __init__(self, points: Sequence[Point], margin: float, width: int = SIZE, height: int = SIZE) -> None:
        xs = np.real(points)
        ys = np.imag(points)
        self.centre = complex(xs.min() + xs.max(), ys.min() + ys.max()) / 2
        self.half_width = float(max(np.ptp(xs), np.ptp(ys) * (width / height))) / 2 + margin
        self.image: Image = np.empty((height, width, 3), np.uint8)
        self.paint(PAPER)

    def paint(self, colour: Colour) -> None:
        cv2.rectangle(self.image, (0, 0), self.image.shape[1::-1], colour, cv2.FILLED)

    def grid(self, colour: Colour) -> None:
        """A line at each whole metre."""
        reach = int(self.half_width) + 2
        middle = complex(round(self.centre.real), round(self.centre.imag))
        for offset in range(-reach, reach + 1):
            for axis in (1, 1j):
                self.line(middle + axis * (offset + np.array([-1j, 1j]) * reach), colour)

    def line(self, points: ArrayLike, colour: Colour, width: int = 1) -> None:
        cv2.polylines(self.image, [self._pixels(points)], False, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)

    def fill(self, points: ArrayLike, colour: Colour, opacity: float = 1.0) -> None:
        painted = self.image.copy() if opacity < 1 else self.image
        cv2.fillPoly(painted, [self._pixels(points)], colour, cv2.LINE_AA, _SUBPIXEL_BITS)
        if opacity < 1:
            self.blend(painted, opacity)

    def blend(self, image: Image, opacity: float) -> None:
        cv2.addWeighted(image, opacity, self.image, 1 - opacity, 0, self.image)

    def _pixels(self, points: ArrayLike) -> NDArray[np.int32]:
        shares = (np.asarray(points) - self.centre) / (2 * self.half_width)
        height, width, _ = self.image.shape
        pixels = np.stack([0.5 + shares.real, 0.5 * height / width - shares.imag], axis=1) * width
        return np.asarray(pixels * 2**_SUBPIXEL_BITS, np.int32)


def arc(radius: float, start: float = 0.0, end: float = 2 * np.pi) -> NDArray[np.complex128]:
    """Points on a circle round the origin, between two angles."""
    return np.asarray(radius * np.exp(1j * np.linspace(start, end, 48)))


def hull(points: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Those of the points that a string round them all would touch, in order."""
    plane = np.column_stack([points.real, points.imag]).astype(np.float32)
    return points[np.asarray(cv2.convexHull(plane, returnPoints=False), np.intp).ravel()]


def text_bar(text: str, width: int, ink: Colour, ground: Colour) -> Image:
    """One line of text, with its start cut off if it is too long."""
    bar = np.empty((BAR, width, 3), np.uint8)
    bar[:] = ground
    while cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 1)[0][0] > width - 20:
        text = "..." + text[4:]
    cv2.putText(bar, text, (10, BAR - 10), cv2.FONT_HERSHEY_SIMPLEX, 0.6, ink, 1, cv2.LINE_AA)
    return bar


def captioned(image: Image, caption: str) -> Image:
    """The picture under a title bar, and framed so that it stands apart from its neighbours."""
    framed = np.vstack([text_bar(caption, image.shape[1], PAPER, INK), image])
    framed[:, [0, -1]] = INK
    return framed
