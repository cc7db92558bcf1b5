"""Separating the foreground from the green turf, and proposing the round regions of it that may be a ball.

Every threshold is assumed, and was chosen on nine real frames and on rendered ones.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from asobi.core.records import Floats

_BLACK_LEVEL = 4.0  # grey levels added to each channel, so that black has the colour of grey and not that of its noise
_MAX_GREEN_RATIO = 0.92  # a pixel is green if its blue and its red are both under this fraction of its green
_MIN_TURF_FRACTION = 0.05  # of the frame
_TURF_SAMPLES = 40  # pixels along the frame's longer side, from which the turf's colour is measured
_MIN_RATIO_SPAN = 0.25  # between the turf's ratio and grey's, which is 1; a paler turf would magnify the noise
# The low threshold keeps the side of a ball that the turf lights green. The high one separates a ball from lines.
_FOREGROUND_THRESHOLDS = (0.35, 0.65)
_MIN_RADIUS = 2.5  # px
_PEAK_NEIGHBOURHOOD = np.ones((5, 5), np.uint8)
# A proposal needs turf on some fraction of a ring around it.
_RING_DIRECTIONS = np.exp(2j * np.pi * np.arange(16) / 16)
_RING_RADIUS = 1.5  # in the proposal's radii
_MIN_RING_TURF = 0.55


class TurfColour(NamedTuple):
    """The turf's blue and red as fractions of its green. Shade and exposure do not change these ratios."""

    blue: float
    red: float


class Circle(NamedTuple):
    centre: complex  # px, as x + iy
    radius: float  # px


def _ratios_to_green(pixels: MatLike) -> tuple[Floats, Floats]:
    """Return blue / green and red / green for each BGR pixel."""
    blue, green, red = (channel.astype(np.float32) + _BLACK_LEVEL for channel in cv2.split(pixels))
    return blue / green, red / green


def find_turf_colour(image: MatLike) -> TurfColour | None:
    """Return the median colour of the green pixels of a BGR image, or None if there are very few."""
    stride = max(1, max(image.shape) // _TURF_SAMPLES)
    blue, red = _ratios_to_green(np.ascontiguousarray(image[::stride, ::stride]))
    is_green = np.maximum(blue, red) < _MAX_GREEN_RATIO
    if is_green.mean() < _MIN_TURF_FRACTION:
        return None
    return TurfColour(float(np.median(blue[is_green])), float(np.median(red[is_green])))


def foreground_score(pixels: MatLike, turf: TurfColour) -> Floats:
    """Score each BGR pixel: 0 for turf in any shade, and 1 for white, grey, black and any colour that is not green."""
    blue, red = _ratios_to_green(pixels)
    blue_excess = (blue - turf.blue) / max(1 - turf.blue, _MIN_RATIO_SPAN)
    red_excess = (red - turf.red) / max(1 - turf.red, _MIN_RATIO_SPAN)
    return np.asarray(np.clip(np.maximum(blue_excess, red_excess), 0, 1))


def _fill_small_holes(mask: NDArray[np.uint8]) -> None:
    """Fill the holes that a ball's greenish patches leave in the mask.

    Turf that is enclosed by lines is also a hole, but it is large compared with the lines, so it stays.
    """
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    parents = hierarchy[0, :, 3].astype(int)
    holes = np.flatnonzero((parents >= 0) & (areas < np.minimum(areas[parents] / 4, mask.size / 100)))
    cv2.drawContours(mask, [contours[hole] for hole in holes.tolist()], -1, 1, cv2.FILLED)


def _inscribed_circles(mask: NDArray[np.uint8]) -> Iterator[Circle]:
    """Return the largest circles that fit in the mask and are mostly surrounded by turf, the most likely first."""
    distances = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_5)
    peaks = np.flatnonzero((distances >= cv2.dilate(distances, _PEAK_NEIGHBOURHOOD)) & (distances >= _MIN_RADIUS))
    height, width = mask.shape
    centres = peaks % width + 1j * (peaks // width)
    radii = np.minimum(distances.flat[peaks], width)
    rings = centres[:, None] + (_RING_RADIUS * radii[:, None] + 1) * _RING_DIRECTIONS + (0.5 + 0.5j)
    x = rings.real.clip(0, width - 1).astype(int)
    y = rings.imag.clip(0, height - 1).astype(int)
    ring_turf = 1 - mask[y, x].sum(axis=1) / len(_RING_DIRECTIONS)
    # Lines and specks give many small circles, so size counts too. Only a stable sort is the same on every processor.
    order = np.argsort(-ring_turf * radii**0.25, kind="stable")
    accepted = order[ring_turf[order] >= _MIN_RING_TURF]
    return (Circle(complex(centres[index]), float(radii[index])) for index in accepted)


def propose_circles(image: MatLike, turf: TurfColour, pyramid_level: int, per_threshold: int) -> Iterator[Circle]:
    """Yield rough circles that may be balls, in the pixels of `image`.

    Args:
        image: A BGR image.
        turf: The colour of its background.
        pyramid_level: How many times the image is halved in size before the search.
        per_threshold: The most circles to yield for each of the foreground thresholds.
    """
    for _ in range(pyramid_level):
        image = cv2.pyrDown(image)
    scale = 2**pyramid_level
    scores = foreground_score(image, turf)
    proposed: list[Circle] = []
    for threshold in _FOREGROUND_THRESHOLDS:
        mask = (scores > threshold).view(np.uint8)
        _fill_small_holes(mask)
        limit = len(proposed) + per_threshold
        for circle in _inscribed_circles(mask):
            if len(proposed) == limit:
                break
            if all(abs(circle.centre - other.centre) > other.radius / 2 for other in proposed):
                proposed.append(circle)
                yield Circle(circle.centre * scale, circle.radius * scale)
