"""The rim of a round gap in the turf, to a fraction of a pixel.

Every threshold is assumed, and was chosen on nine real frames and on drawn ones.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from asobi.perception.football.field_segmentation import Circle, Pixels, Turf, foreignness

_SPOKES = np.exp(2j * np.pi * np.arange(48) / 48)
_STEP = 1 / 32  # rough radii between the samples of a spoke
_REACH = np.arange(60) * _STEP
_GRID = (_SPOKES[:, None] * _REACH).astype(np.complex64)
_NEAREST = 16  # samples from the centre before which no rim is looked for
# Sharp in the middle, to place the step, and long, to pass over the dark outlines of patches.
_TAPER = np.arange(1, 13, dtype=np.float32)
_STEP_FILTER = np.r_[_TAPER, 0, -_TAPER[::-1]][None] / _TAPER.sum()
_INWARDS = 1 - _REACH / 4  # of two like steps the inner is the ball's, and the outer a line's
_GREENNESS = np.array([-0.5, 1, -0.5], np.float32)  # linear in a pixel's mixture, and the same for white and black
_LEAST_STEP = 0.2  # of foreignness, across the rim
_SLACK, _LEAST_SLACK = 0.07, 0.6  # radii and px by which a point may be off the rim
# Each guess at the ellipse is from five spokes, over a half to four fifths of a turn, so that some miss any one line.
_GUESSES = np.array([(first + gap * np.arange(5)) % len(_SPOKES) for gap in (6, 7, 9) for first in range(0, 48, 2)])
_STIFFNESS = np.diag([1e-6, 1e-6, 1e-6, 0.03, 0.03])  # spokes' worth of belief that the rim is a circle
_OUTLIER = 4.0  # median misses
_LEAST_SPOKES = 20
_LONGEST = 0.45  # of stretch; a sphere 50 degrees off a lens's axis has 0.42


class Rim(NamedTuple):
    circle: Circle
    stretch: complex  # an ellipse's (a² - b²) / (a² + b²), at twice the angle of its long axis
    points: NDArray[np.complex128]  # px, those that lie on it
    whole: float  # the share of it that was seen, and where it should be


def sample(image: Pixels, grid: Pixels, circle: Circle) -> Pixels:
    """The colours at a grid of points, which are in radii from the circle's centre."""
    places = grid * circle.radius + circle.centre
    x = places.real.astype(np.float32)
    y = places.imag.astype(np.float32)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _edges(samples: Pixels, turf: Turf, pixel: float) -> tuple[Pixels, Pixels]:
    """Along each spoke, the sample at which the turf begins, and whether it does. `pixel` is in samples."""
    steps = cv2.filter2D(foreignness(samples, turf), -1, _STEP_FILTER, borderType=cv2.BORDER_REPLICATE)
    rough = _NEAREST + (steps * _INWARDS)[:, _NEAREST:].argmax(axis=1)
    spokes = np.arange(len(_SPOKES))
    span = min(max(round(1.5 * pixel), 2), 10)
    near = np.minimum(rough[:, None] + np.arange(-span, span), len(_REACH) - 2)
    rise = np.maximum(np.diff(samples @ _GREENNESS)[spokes[:, None], near], 0) ** 2 + 1e-6
    return (rise * (near + 0.5)).sum(axis=1) / rise.sum(axis=1), steps[spokes, rough] > _LEAST_STEP


def _fit(points: Pixels, usable: Pixels) -> tuple[Pixels, Pixels, Pixels]:
    """An ellipse through points near the unit circle: its coefficients, each point's miss, and the points it rests on.

    The guess with the least median miss picks the points, so a line that touches the ball does not draw it out.
    """
    x = points.real
    y = points.imag
    terms = np.array([np.ones_like(x), 2 * x, 2 * y, x * x - y * y, 2 * x * y]).T
    squares = x * x + y * y

    def solve(chosen: Pixels) -> tuple[Pixels, Pixels]:
        rows = terms[chosen]
        solutions = np.linalg.solve(rows.mT @ rows + _STIFFNESS, rows.mT @ squares[chosen][..., None])[..., 0]
        return solutions, abs(squares - solutions @ terms.T) / (2 * abs(points))

    misses = solve(_GUESSES)[1]
    medians = np.sort(misses[:, usable])[:, usable.sum() // 2]
    best = medians.argmin()
    trusted = usable & (misses[best] <= _OUTLIER * medians[best])
    return *solve(trusted), trusted


def trace_rim(image: Pixels, turf: Turf, rough: Circle) -> Rim | None:
    """The rim near a rough circle, or None if there is nothing round."""
    edges, usable = _edges(sample(image, _GRID, rough), turf, 1 / (_STEP * rough.radius))
    points = _SPOKES * edges * _STEP
    pixels = rough.centre + rough.radius * points
    height, width = image.shape[:2]
    usable &= (pixels.real > 1) & (pixels.real < width - 2) & (pixels.imag > 1) & (pixels.imag < height - 2)
    if usable.sum() < _LEAST_SPOKES:
        return None
    solution, misses, trusted = _fit(points, usable)
    shift = complex(*solution[1:3])
    stretch = complex(*solution[3:])
    if abs(stretch) > _LONGEST:
        return None
    squeeze = 1 - abs(stretch) ** 2
    centre = (shift + stretch * shift.conjugate()) / squeeze
    area = (solution[0] + (centre * shift.conjugate()).real) / squeeze**0.5
    if not (area > 0 and abs(centre) < 1):
        return None
    whole = (usable / (1 + (misses / max(_SLACK, _LEAST_SLACK / rough.radius)) ** 4)).sum() / len(_SPOKES)
    circle = Circle(rough.centre + rough.radius * centre, float(rough.radius * area**0.5))
    return Rim(circle, stretch, pixels[trusted], float(whole))
