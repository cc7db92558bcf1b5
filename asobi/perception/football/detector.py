"""A football on green turf, in one frame: a round gap in the turf that is brighter than it, and patterned or orange.

Every threshold is assumed, and was chosen on nine real frames and on drawn ones.
"""

import cv2
import numpy as np

from asobi.core.errors import AsobiError
from asobi.perception.football.ellipse_fit import Rim, sample, trace_rim
from asobi.perception.football.field_segmentation import Circle, Pixels, Turf, foreignness, gaps, turf_in

SEARCH_SIZE = 400  # px; a larger frame is halved until it fits, for the search alone
_TRIES = 3  # gaps of each level whose rims are traced
_ENOUGH, _SURE = 0.47, 0.8  # of likeness: for a find, and to look no further
_PLAIN = 0.8  # the most that a white disc with no pattern gets

_TURNS = np.arange(160)
# A sunflower's seeds cover a disc evenly. The outermost ring is left out, as it mixes with the turf.
_FACE = 0.85 * np.sqrt((_TURNS + 0.5) / len(_TURNS)) * np.exp(1j * np.pi * (3 - 5**0.5) * _TURNS)
_FACE_AND_RING = np.array([_FACE, 1.4 * _FACE / abs(_FACE)])
_SLOPES = np.array([np.ones(len(_FACE)), _FACE.real, _FACE.imag]).T
_FIT_SLOPES = np.linalg.pinv(_SLOPES)
_SHORTEST_FOCAL = 0.65  # frame widths; a lens that is wider than this seldom keeps lines straight


def checked(image: Pixels) -> Pixels:
    """The image in one block of memory, or OpenCV would copy it in every call."""
    if not isinstance(image, np.ndarray):
        raise AsobiError(f"an image is an array of height x width x 3 BGR bytes, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise AsobiError(f"an image is height x width x 3 (BGR) of uint8, not {image.shape} of {image.dtype}")
    return image if image.flags.c_contiguous else cv2.merge([image[..., channel].copy() for channel in range(3)])


def _ramp(value: float, zero: float, one: float) -> float:
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


def _oval(rim: Rim, height: int, width: int) -> float:
    """The stretch that perspective does not explain: it draws a sphere out, away from the middle of the frame."""
    aside = (rim.circle.centre - complex(width, height) / 2) / (_SHORTEST_FOCAL * max(width, height))
    most = aside**2 / (2 + abs(aside) ** 2)
    return min(abs(rim.stretch - share * most) for share in (0, 0.5, 1))


def _looks(image: Pixels, turf: Turf, circle: Circle) -> tuple[float, float, float]:
    """How well the colours in a circle suit a patterned ball, an orange one and a plain one, each from 0 to 1."""
    colours = sample(image, _FACE_AND_RING, circle)
    face = colours[0].astype(float)
    levels = np.sort(colours.sum(axis=2))
    light = float(levels[0, -len(face) // 5] + 1)
    around = float(levels[1, len(face) // 2] + 1)
    # Shading is a slope across the face, and so is the edge between two things; patches are what is left.
    slopes = _FIT_SLOPES @ face
    pattern = 3 * float(np.linalg.norm(face - _SLOPES @ slopes)) / face.size**0.5 / light
    blue, green, red = slopes[0] + 1
    purity, clutter = foreignness(colours, turf).mean(axis=1).tolist()
    # A hand, a toe or a shoe has a limb on one side of it.
    alone = _ramp(clutter, 0.45, 0.27)
    white = alone * _ramp(light / around, 1.3, 1.9)
    return (
        white * _ramp(pattern, 0.12, 0.24) * _ramp(purity, 0.3, 0.5),
        _ramp(light / around, 0.8, 1.2) * _ramp(blue / red, 0.55, 0.4) * _ramp(abs(green / red - 0.55), 0.45, 0.35),
        white * _ramp(purity, 0.7, 0.9) * _PLAIN,
    )


def _likeness(image: Pixels, turf: Turf, rim: Rim) -> float:
    """From 0 to 1. Patches spoil a rim but vouch for it; a plain disc must be nearly whole, or it may be a mark."""
    patterned, orange, plain = _looks(image, turf, rim.circle)
    whole = rim.whole
    oval = _oval(rim, *image.shape[:2])
    kind = max(patterned * _ramp(whole, 0.3, 0.7), orange * _ramp(whole, 0.55, 0.85), plain * _ramp(whole, 0.75, 0.95))
    return kind * _ramp(oval, 0.26, 0.1) * _ramp(rim.circle.radius, 3.5, 5.5)


def halvings_to_search(image: Pixels) -> int:
    return int((max(image.shape) - 1) // SEARCH_SIZE).bit_length()


def find_ball(image: Pixels) -> tuple[float, float, float] | None:
    """The centre (x, y) and radius in pixels of the likeliest orange or white ball on green, or None.

    `image` is BGR, as OpenCV reads it.
    """
    image = checked(image)
    turf = turf_in(image)
    if turf is None:
        return None
    best = _ENOUGH
    found = None
    for gap in gaps(image, turf, halvings_to_search(image), _TRIES):
        # Colours cost a fifth of a rim, and rule out most gaps.
        rim = trace_rim(image, turf, gap) if max(_looks(image, turf, gap)) > _ENOUGH / 2 else None
        if rim and (likeness := _likeness(image, turf, rim)) > best:
            best = likeness
            found = (rim.circle.centre.real, rim.circle.centre.imag, rim.circle.radius)
        if best > _SURE:
            break
    return found
