"""Finding the pixels that have one colour and differ from the background image, and the boxes around them.

Colours are compared by hue and saturation. Every threshold is assumed, and was chosen on rendered frames.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.perception.camera.frames import BgrImage
from asobi.physics.vectors import Vec

Box = tuple[int, int, int, int]
"""The left, top, right and bottom of a rectangle, in pixels. The last two are just outside it."""

_MAX_BOXES = 40  # in a frame; the largest are kept
_MIN_CHANGE = 0.08  # the fraction of the background's brightness by which a pixel must differ, beyond the noise
_RELATIVE_STRENGTH = 0.6  # of the strongest colour in a box; a weaker pixel is taken to be wood or skin behind the ball
_DISCS_PER_BOX = 2
_MIN_DISC_RADIUS = 2  # px
_DISC_MARGIN = 3  # px around each disc
_DILATION_KERNEL = np.ones((3, 3), np.uint8)


class ColourRange(NamedTuple):
    hue: float  # degrees
    hue_tolerance: float  # degrees either way
    min_saturation: float  # 0 only for white
    max_saturation: float


COLOUR_RANGES = {
    # Orange turns yellow if it is overexposed. A racket's rubber is redder, and most skin is paler.
    "orange": ColourRange(38.0, 26.0, 0.5, 1.0),
    "white": ColourRange(0.0, 180.0, 0.0, 0.28),
    "green": ColourRange(125.0, 40.0, 0.4, 1.0),
    "magenta": ColourRange(300.0, 25.0, 0.4, 1.0),
}


class MaskSettings(NamedTuple):
    """The colour to look for in one frame, and how that frame relates to the background."""

    colour: ColourRange
    gain: float  # the frame's brightness divided by the background's
    noise: float  # the largest error of a pixel, summed over its three channels


@kernel
def pixel_at(image: BgrImage, x: int, y: int) -> Vec:
    """Return a pixel as the vector (blue, green, red)."""
    return Vec(np.float64(image[y, x, 0]), np.float64(image[y, x, 1]), np.float64(image[y, x, 2]))


@kernel
def colour_strength(pixel: Vec, colour: ColourRange) -> float:
    """Return a pixel's chroma. For white, which has no chroma, return its darkest channel."""
    darkest = min(pixel.x, pixel.y, pixel.z)
    return max(pixel.x, pixel.y, pixel.z) - darkest if colour.min_saturation else darkest


@kernel
def _has_colour(pixel: Vec, colour: ColourRange) -> bool:
    blue, green, red = pixel
    value = max(blue, green, red)
    chroma = value - min(blue, green, red)
    if not colour.min_saturation * value <= chroma <= colour.max_saturation * value:
        return False
    if value == red:
        sector = 0
        difference = green - blue
    elif value == green:
        sector = 2
        difference = blue - red
    else:
        sector = 4
        difference = red - green
    hue_error = abs(60 * (sector + difference / max(chroma, 1.0)) - colour.hue)
    return min(hue_error, 360 - hue_error) <= colour.hue_tolerance


@kernel
def is_foreground(pixel: Vec, background: Vec, settings: MaskSettings) -> bool:
    """Whether a pixel has the colour, and differs from the `background` pixel. A white one must be whiter than that."""
    colour = settings.colour
    expected = settings.gain * background
    if colour.min_saturation:
        change = abs(pixel.x - expected.x) + abs(pixel.y - expected.y) + abs(pixel.z - expected.z)
    else:
        change = 3 * (colour_strength(pixel, colour) - colour_strength(expected, colour))
    if change <= settings.noise + _MIN_CHANGE * (expected.x + expected.y + expected.z):
        return False
    return _has_colour(pixel, colour)


@kernel
def strength_threshold(image: BgrImage, background: BgrImage, settings: MaskSettings, box: Box) -> float:
    """Return the colour strength that a pixel must exceed, given the strongest foreground pixel in a box."""
    left, top, right, bottom = box
    strongest = 0.0
    for y in range(top, bottom):
        for x in range(left, right):
            pixel = pixel_at(image, x, y)
            strength = colour_strength(pixel, settings.colour)
            if strength > strongest and is_foreground(pixel, pixel_at(background, x, y), settings):
                strongest = strength
    return _RELATIVE_STRENGTH * strongest


@kernel
def _fill_mask(
    image: BgrImage,
    background: BgrImage,
    settings: MaskSettings,
    box: Box,
    stride: int,
    threshold: float,
    mask: NDArray[np.uint8],
) -> None:
    left, top, _, _ = box
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            x = left + stride * column
            y = top + stride * row
            pixel = pixel_at(image, x, y)
            in_foreground = is_foreground(pixel, pixel_at(background, x, y), settings)
            mask[row, column] = in_foreground and colour_strength(pixel, settings.colour) > threshold


def _make_mask(
    image: BgrImage, background: BgrImage, settings: MaskSettings, box: Box, stride: int, threshold: float
) -> NDArray[np.uint8]:
    """Return the mask of the foreground in a box, at every `stride` pixels, where its strength is above `threshold`."""
    left, top, right, bottom = box
    mask = np.empty((len(range(top, bottom, stride)), len(range(left, right, stride))), np.uint8)
    _fill_mask(image, background, settings, box, stride, threshold, mask)
    return mask


def _padded_box(image: BgrImage, x: int, y: int, width: int, height: int, margin: int) -> Box:
    """Return a rectangle with a margin around it, clipped to the image."""
    image_height, image_width, _ = image.shape
    right = min(x + width + margin, image_width)
    bottom = min(y + height + margin, image_height)
    return max(x - margin, 0), max(y - margin, 0), right, bottom


def foreground_boxes(
    image: BgrImage, background: BgrImage, settings: MaskSettings, window: Box, stride: int, dilate: bool
) -> list[Box]:
    """Return a box around each region of foreground in a `window`, the largest first.

    Only every `stride`-th pixel is tested. With `dilate`, regions that nearly touch count as one.
    """
    left, top, _, _ = window
    mask = _make_mask(image, background, settings, window, stride, 0.0)
    regions = cv2.dilate(mask, _DILATION_KERNEL) if dilate else mask
    contours, _ = cv2.findContours(regions, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rectangles = sorted(map(cv2.boundingRect, contours), key=lambda rectangle: -rectangle[2] * rectangle[3])
    boxes = []
    for column, row, columns, rows in rectangles[:_MAX_BOXES]:
        width = stride * (columns - 1) + 1
        height = stride * (rows - 1) + 1
        boxes.append(_padded_box(image, left + stride * column, top + stride * row, width, height, stride + 1))
    return boxes


def inscribed_disc_boxes(image: BgrImage, background: BgrImage, settings: MaskSettings, box: Box) -> list[Box]:
    """Return a box around each of the largest discs that fit in the foreground of a `box`.

    This finds a ball that touches a line, a hand or another ball.
    """
    left, top, _, _ = box
    mask = _make_mask(image, background, settings, box, 1, strength_threshold(image, background, settings, box))
    distances = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)
    boxes = []
    for _ in range(_DISCS_PER_BOX):
        _, radius, _, (x, y) = cv2.minMaxLoc(distances)
        if radius >= _MIN_DISC_RADIUS:
            reach = int(radius) + _DISC_MARGIN
            boxes.append(_padded_box(image, left + x - 1, top + y - 1, 1, 1, reach))
            cv2.circle(distances, (x, y), reach, 0, cv2.FILLED)
    return boxes
