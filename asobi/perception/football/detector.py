"""Detecting a football on green turf in one frame, with no calibration.

A ball is a round region that is brighter than the turf, and is patterned, orange or plain white. Every threshold is
assumed, and was chosen on nine real frames and on rendered ones.
"""

from typing import NamedTuple

import numpy as np

from asobi.perception.camera.frames import BgrImage, checked_image
from asobi.perception.football.ellipse_fit import EllipseFit, fit_ellipse, sample_colours
from asobi.perception.football.field_segmentation import (
    Circle,
    TurfColour,
    find_turf_colour,
    foreground_score,
    propose_circles,
)

_SEARCH_SIZE = 400  # px; for the search alone, a larger frame is halved until it fits
_PROPOSALS = 3  # that are examined for each foreground threshold
_MIN_SCORE = 0.47  # for a detection
_CERTAIN_SCORE = 0.8  # a higher score ends the search
_MAX_PLAIN_SCORE = 0.8  # for a white disc with no pattern
_MIN_FOCAL_LENGTH = 0.65  # frame widths; a wider lens seldom keeps lines straight

# A golden-angle spiral covers the disc evenly. It stops short of the edge, where pixels mix with the turf.
_SPIRAL = np.arange(160)
_DISC_POINTS = 0.85 * np.sqrt((_SPIRAL + 0.5) / len(_SPIRAL)) * np.exp(1j * np.pi * (3 - 5**0.5) * _SPIRAL)
_DISC_AND_RING_POINTS = np.array([_DISC_POINTS, 1.4 * _DISC_POINTS / abs(_DISC_POINTS)])
# These fit a plane to the colours of the disc, by least squares.
_PLANE_TERMS = np.array([np.ones(len(_DISC_POINTS)), _DISC_POINTS.real, _DISC_POINTS.imag]).T
_PLANE_SOLVER = np.linalg.pinv(_PLANE_TERMS)


class _ColourScores(NamedTuple):
    """How well the colours in a circle suit each kind of ball, from 0 to 1."""

    patterned: float
    orange: float
    plain: float


def _ramp(value: float, zero_at: float, one_at: float) -> float:
    """A soft threshold, which goes linearly from 0 to 1."""
    return min(max((value - zero_at) / (one_at - zero_at), 0.0), 1.0)


def _excess_elongation(ellipse: EllipseFit, height: int, width: int) -> float:
    """The elongation that perspective does not explain. Perspective stretches a sphere away from the frame's middle."""
    off_axis = (ellipse.circle.centre - complex(width, height) / 2) / (_MIN_FOCAL_LENGTH * max(width, height))
    with_widest_lens = off_axis**2 / (2 + abs(off_axis) ** 2)
    return min(abs(ellipse.elongation - fraction * with_widest_lens) for fraction in (0, 0.5, 1))


def _colour_scores(image: BgrImage, turf: TurfColour, circle: Circle) -> _ColourScores:
    colours = sample_colours(image, _DISC_AND_RING_POINTS, circle)
    disc = colours[0].astype(float)
    brightness = np.sort(colours.sum(axis=2))
    disc_brightness = float(brightness[0, -len(disc) // 5] + 1)  # the 80th percentile
    ring_brightness = float(brightness[1, len(disc) // 2] + 1)  # the median
    contrast = disc_brightness / ring_brightness
    # Shading is a slope across the disc, and so is the edge between two objects. The plane's residual is the pattern.
    plane = _PLANE_SOLVER @ disc
    pattern = 3 * float(np.linalg.norm(disc - _PLANE_TERMS @ plane)) / disc.size**0.5 / disc_brightness
    blue, green, red = plane[0] + 1
    disc_foreground, ring_foreground = foreground_score(colours, turf).mean(axis=1).tolist()
    isolated = _ramp(ring_foreground, 0.45, 0.27)  # a hand, a toe or a shoe has a limb on one side of it
    white = isolated * _ramp(contrast, 1.3, 1.9)
    return _ColourScores(
        patterned=white * _ramp(pattern, 0.12, 0.24) * _ramp(disc_foreground, 0.3, 0.5),
        orange=_ramp(contrast, 0.8, 1.2) * _ramp(blue / red, 0.55, 0.4) * _ramp(abs(green / red - 0.55), 0.45, 0.35),
        plain=white * _ramp(disc_foreground, 0.7, 0.9) * _MAX_PLAIN_SCORE,
    )


def _ball_score(image: BgrImage, turf: TurfColour, ellipse: EllipseFit) -> float:
    """Score how much an ellipse looks like a ball, from 0 to 1.

    A ball's patches break up its edge, but they are evidence themselves, so a patterned ball needs less of its edge. A
    plain disc needs nearly all of it, or it may be a mark on the field.
    """
    colours = _colour_scores(image, turf, ellipse.circle)
    appearance = max(
        colours.patterned * _ramp(ellipse.completeness, 0.3, 0.7),
        colours.orange * _ramp(ellipse.completeness, 0.55, 0.85),
        colours.plain * _ramp(ellipse.completeness, 0.75, 0.95),
    )
    roundness = _ramp(_excess_elongation(ellipse, *image.shape[:2]), 0.26, 0.1)
    return appearance * roundness * _ramp(ellipse.circle.radius, 3.5, 5.5)


def search_pyramid_level(image: BgrImage) -> int:
    """The number of times that a whole frame is halved in size before it is searched."""
    return int((max(image.shape) - 1) // _SEARCH_SIZE).bit_length()


def find_ball(image: BgrImage) -> tuple[float, float, float] | None:
    """Return the x, y and radius in pixels of the most likely orange or white ball on green turf, or None.

    `image` is BGR, as OpenCV reads it.
    """
    image = checked_image(image)
    turf = find_turf_colour(image)
    if turf is None:
        return None
    best_score = _MIN_SCORE
    best = None
    for proposal in propose_circles(image, turf, search_pyramid_level(image), _PROPOSALS):
        # The colours cost a fifth as much as an ellipse, and rule out most proposals.
        promising = max(_colour_scores(image, turf, proposal)) > _MIN_SCORE / 2
        ellipse = fit_ellipse(image, turf, proposal) if promising else None
        if ellipse is None:
            continue
        score = _ball_score(image, turf, ellipse)
        if score > best_score:
            best_score = score
            best = (ellipse.circle.centre.real, ellipse.circle.centre.imag, ellipse.circle.radius)
        if best_score > _CERTAIN_SCORE:
            break
    return best
