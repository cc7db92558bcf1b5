"""The turf's colour in a frame, and the round gaps in it where a ball may be.

Every threshold is assumed, and was chosen on nine real frames and on drawn ones.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]  # BGR in the last axis

_DARK = 4.0  # levels added to each channel, so that black has the colour of grey and not that of its noise
_GREENISH = 0.92  # blue and red are both under this share of green
_LEAST_TURF = 0.05  # of the frame
_LEAST_SPAN = 0.25  # between the turf's share of a channel and grey's; a pale turf would magnify the noise
_LEVELS = (0.35, 0.65)  # of foreignness: the low one keeps a ball's green-lit side, the high one frees it from lines
_SMALLEST = 2.5  # px of radius
_NEIGHBOURS = np.ones((5, 5), np.uint8)
_AROUND = np.exp(2j * np.pi * np.arange(16) / 16)
_CLEARANCE = 1.5  # radii from a gap's centre to where turf is looked for
_LEAST_CLEAR = 0.55  # of that ring


class Turf(NamedTuple):
    """Blue and red as shares of green, which shade and exposure leave alone."""

    blue: float
    red: float


class Circle(NamedTuple):
    centre: complex  # px, x + iy
    radius: float  # px


def _shares(pixels: Pixels) -> tuple[Pixels, Pixels]:
    blue, green, red = (channel.astype(np.float32) + _DARK for channel in cv2.split(pixels))
    return blue / green, red / green


def turf_in(image: Pixels) -> Turf | None:
    """The median colour of what is green, or None if next to nothing is."""
    stride = max(1, max(image.shape) // 40)
    blue, red = _shares(np.ascontiguousarray(image[::stride, ::stride]))
    green = np.maximum(blue, red) < _GREENISH
    if green.mean() < _LEAST_TURF:
        return None
    return Turf(float(np.median(blue[green])), float(np.median(red[green])))


def foreignness(pixels: Pixels, turf: Turf) -> Pixels:
    """0 for turf in any shade, and 1 for white, grey, black and every colour that is not green."""
    blue, red = (
        (share - usual) / max(1 - usual, _LEAST_SPAN) for share, usual in zip(_shares(pixels), turf, strict=True)
    )
    return np.clip(np.maximum(blue, red), 0, 1)


def _fill_patches(mask: Pixels) -> None:
    """A ball's greenish patches are holes in it. The turf that lines enclose is large beside the lines, and stays."""
    borders, nesting = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if borders:
        areas = np.array([cv2.contourArea(border) for border in borders])
        parents = nesting[0, :, 3].astype(int)
        holes = np.flatnonzero((parents >= 0) & (areas < np.minimum(areas[parents] / 4, mask.size / 100)))
        cv2.drawContours(mask, [borders[hole] for hole in holes.tolist()], -1, 1, cv2.FILLED)


def _discs(mask: Pixels) -> Iterator[Circle]:
    """The largest discs that fit in the mask and stand clear of the rest of it, likeliest first."""
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_5)
    peaks = np.flatnonzero((depth >= cv2.dilate(depth, _NEIGHBOURS)) & (depth >= _SMALLEST))
    height, width = mask.shape
    centres = peaks % width + 1j * (peaks // width)
    radii = np.minimum(depth.flat[peaks], width)
    ring = centres[:, None] + (_CLEARANCE * radii[:, None] + 1) * _AROUND + (0.5 + 0.5j)
    x = ring.real.clip(0, width - 1).astype(int)
    y = ring.imag.clip(0, height - 1).astype(int)
    clear = 1 - mask[y, x].sum(axis=1) / len(_AROUND)
    # Lines and specks give many small discs, so size counts too. Another sort would break ties by the processor.
    order = np.argsort(-clear * radii**0.25, kind="stable")
    return (Circle(complex(centres[i]), float(radii[i])) for i in order[clear[order] >= _LEAST_CLEAR])


def gaps(image: Pixels, turf: Turf, halvings: int, most: int) -> Iterator[Circle]:
    """Rough circles that may be balls, `most` at each level, from the image halved in size so many times."""
    for _ in range(halvings):
        image = cv2.pyrDown(image)
    foreign = foreignness(image, turf)
    given: list[Circle] = []
    for level in _LEVELS:
        mask = (foreign > level).view(np.uint8)
        limit = len(given) + most
        _fill_patches(mask)
        for disc in _discs(mask):
            if len(given) == limit:
                break
            if all(abs(disc.centre - other.centre) > other.radius / 2 for other in given):
                given.append(disc)
                yield Circle(disc.centre * 2**halvings, disc.radius * 2**halvings)
