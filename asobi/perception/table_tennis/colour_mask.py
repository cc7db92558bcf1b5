"""Where a frame has one colour and differs from the empty scene: a mask by hue and saturation, and boxes round it.

Every threshold is assumed, and was chosen on drawn frames.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from asobi.core.kernel import kernel
from asobi.physics.vectors import Vec

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels. The last two are just outside it."""

MOST_BOXES = 40  # in a frame; the largest are kept
_CHANGE = 0.08  # of what is behind, by which a pixel must differ beyond the noise
_VIVID = 0.6  # of the most vivid paint in a box, below which it is taken for wood or skin behind
_CORES, _CORE_MARGIN = 2, 3  # that are looked for in a box, and px round each
_GAPS = np.ones((3, 3), np.uint8)


class Paint(NamedTuple):
    hue: float  # degrees
    hue_spread: float  # degrees either way
    palest: float  # saturation
    deepest: float


PAINTS = {
    "orange": Paint(38.0, 26.0, 0.5, 1.0),  # it turns yellow if overexposed; rubber is redder, and most skin paler
    "white": Paint(0.0, 180.0, 0.0, 0.28),
    "green": Paint(125.0, 40.0, 0.4, 1.0),
    "magenta": Paint(300.0, 25.0, 0.4, 1.0),
}


class Look(NamedTuple):
    """What to look for in a frame."""

    paint: Paint
    gain: float  # how many times brighter than the empty scene it is
    noise: float  # the most by which a pixel's three levels stray in all


@kernel
def pixel_at(image: Any, x: int, y: int) -> Vec:
    return Vec(np.float64(image[y, x, 0]), np.float64(image[y, x, 1]), np.float64(image[y, x, 2]))


@kernel
def vividness(pixel: Vec, paint: Paint) -> float:
    least = min(pixel.x, pixel.y, pixel.z)
    return max(pixel.x, pixel.y, pixel.z) - least if paint.palest else least


@kernel
def shows(pixel: Vec, empty: Vec, look: Look) -> bool:
    """Whether a pixel has the paint's colour, and differs from the empty scene's. White must be the whiter."""
    (blue, green, red) = pixel
    paint = look.paint
    behind = look.gain * empty
    if paint.palest:
        gap = abs(blue - behind.x) + abs(green - behind.y) + abs(red - behind.z)
    else:
        gap = 3 * (vividness(pixel, paint) - vividness(behind, paint))
    if gap <= look.noise + _CHANGE * (behind.x + behind.y + behind.z):
        return False
    value = max(blue, green, red)
    chroma = value - min(blue, green, red)
    if not paint.palest * value <= chroma <= paint.deepest * value:
        return False
    sector, lead = (0, green - blue) if value == red else (2, blue - red) if value == green else (4, red - green)
    turn = abs(60 * (sector + lead / max(chroma, 1.0)) - paint.hue)
    return min(turn, 360 - turn) <= paint.hue_spread


@kernel
def dullest(image: Any, empty: Any, look: Look, box: Box) -> float:
    """The vividness that paint must exceed to count, among the rest in a box."""
    peak = 0.0
    for y in range(box[1], box[3]):
        for x in range(box[0], box[2]):
            pixel = pixel_at(image, x, y)
            if vividness(pixel, look.paint) > peak and shows(pixel, pixel_at(empty, x, y), look):
                peak = vividness(pixel, look.paint)
    return _VIVID * peak


@kernel
def _binarise(image: Any, empty: Any, look: Look, box: Box, step: int, least: float, mask: Any) -> None:
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            x = box[0] + step * column
            y = box[1] + step * row
            pixel = pixel_at(image, x, y)
            mask[row, column] = shows(pixel, pixel_at(empty, x, y), look) and vividness(pixel, look.paint) > least


def _mask(image: Any, empty: Any, look: Look, box: Box, step: int, least: float) -> Any:
    mask = np.empty((len(range(box[1], box[3], step)), len(range(box[0], box[2], step))), np.uint8)
    _binarise(image, empty, look, box, step, least, mask)
    return mask


def around(image: Any, x: int, y: int, wide: int, tall: int, margin: int) -> Box:
    height, width, _ = image.shape
    return max(x - margin, 0), max(y - margin, 0), min(x + wide + margin, width), min(y + tall + margin, height)


def boxes(image: Any, empty: Any, look: Look, box: Box, step: int, join: bool) -> list[Box]:
    """Round each patch of paint in a `box`, looking at every so many pixels. It may `join` those that nearly touch."""
    mask = _mask(image, empty, look, box, step, 0.0)
    outlines, _ = cv2.findContours(cv2.dilate(mask, _GAPS) if join else mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [
        around(image, box[0] + step * x, box[1] + step * y, step * (wide - 1) + 1, step * (tall - 1) + 1, step + 1)
        for x, y, wide, tall in sorted(map(cv2.boundingRect, outlines), key=lambda one: -one[2] * one[3])[:MOST_BOXES]
    ]


def cores(image: Any, empty: Any, look: Look, box: Box) -> list[Box]:
    """Round the largest discs that fit into a box's paint, for a ball that touches a line, a hand or another ball."""
    mask = _mask(image, empty, look, box, 1, dullest(image, empty, look, box))
    found = []
    depths = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)
    for _ in range(_CORES):
        _, radius, _, (x, y) = cv2.minMaxLoc(depths)
        if radius >= 2:
            found.append(around(image, box[0] + x - 1, box[1] + y - 1, 1, 1, int(radius) + _CORE_MARGIN))
            cv2.circle(depths, (x, y), int(radius) + _CORE_MARGIN, 0, cv2.FILLED)
    return found
