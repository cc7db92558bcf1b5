"""What may be a table-tennis ball, in one fixed camera's frames: round, of its colour, and not part of the scene.

A small round patch of one colour, measured to a part of a pixel.

Every threshold is assumed, and was chosen on drawn frames.
"""

from cmath import sqrt as complex_sqrt
from math import hypot, pi, sqrt
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.perception.camera.lens import Eye, Lens, project, undistorted
from asobi.perception.football.detector import checked
from asobi.perception.football.field_segmentation import Pixels
from asobi.perception.table_tennis.colour_mask import (
    PAINTS,
    Box,
    Look,
    boxes,
    cores,
    dullest,
    pixel_at,
    shows,
    vividness,
)
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import RADIUS
from asobi.physics.vectors import ZERO, Vec, across, dot, norm, unit

_FAINT = 0.3  # of a blob's colour; where what is behind is nearer to it than this, the outline is guessed
_MARGIN = 0.1  # of cover, which is put down to noise
_SHADE = 0.5  # of a blob's mean contrast, which its darkest part still has
_RIM, _BEYOND = 1.5, 2.2  # px outside an outline: to which the next round looks, and which is surely clear of it
_ALIKE, _AS_WHITE = 0.55, 0.8  # of a blob's mean vividness, above which the paint round it is of a piece with it
_PIXEL_SPREAD = 1 / 6  # px², which the pixels' own size adds to a patch's
_ROUNDS = 2


class Blob(NamedTuple):
    """The ellipse that has a patch's moments."""

    centre: complex  # px
    axis: complex  # the direction of its length
    minor: float  # px, the half axes
    major: float
    fill: float  # the patch's area as a share of the ellipse's
    blend: float  # the share of the pixels round it that have its colour too


@kernel
def _ellipse(area: float, first: complex, second: complex, spread: float, blend: float) -> Blob:
    """From the sums of a patch's places, of their squares, and of their squared lengths."""
    if area < 2:  # a speck of noise
        return Blob(0j, 1 + 0j, 0.0, 0.0, 0.0, 0.0)
    centre = first / area
    spread = spread / area - abs(centre) ** 2 - _PIXEL_SPREAD
    stretch = second / area - centre * centre + 1e-6
    minor = sqrt(2 * max(spread - abs(stretch), 0.1))
    major = sqrt(2 * max(spread + abs(stretch), 0.1))
    return Blob(centre, complex_sqrt(stretch / abs(stretch)), minor, major, area / (pi * minor * major), blend)


@kernel
def _masked(image: Any, empty: Any, look: Look, box: Box) -> tuple[Blob, Vec]:
    """The vivid paint in a box, to the nearest pixel, and its mean colour."""
    least = dullest(image, empty, look, box)
    area = 0.0
    first = 0j
    second = 0j
    spread = 0.0
    colour = ZERO
    for y in range(box[1], box[3]):
        for x in range(box[0], box[2]):
            pixel = pixel_at(image, x, y)
            place = complex(x, y)
            if vividness(pixel, look.paint) > least and shows(pixel, pixel_at(empty, x, y), look):
                area = area + 1
                first = first + place
                second = second + place * place
                spread = spread + x * x + y * y
                colour = colour + pixel
    return _ellipse(area, first, second, spread, 0.0), 1 / max(area, 1.0) * colour


@kernel
def _behind(image: Any, empty: Any, look: Look, x: int, y: int, beyond: complex) -> Vec:
    """The empty scene at a pixel; or, where somebody has come or gone, the frame just `beyond` the outline."""
    column = min(max(round(beyond.real), 0), image.shape[1] - 1)
    row = min(max(round(beyond.imag), 0), len(image) - 1)
    now = pixel_at(image, column, row)
    return (
        look.gain * pixel_at(empty, x, y) if norm(now - look.gain * pixel_at(empty, column, row)) < look.noise else now
    )


@kernel
def _cover(pixel: Vec, behind: Vec, colour: Vec, noise: float, guess: float) -> float:
    """The share of a pixel that a blob of this mean colour covers, or the `guess` where that cannot be told."""
    apart = across(behind, unit(colour))
    contrast = colour - behind
    if norm(apart) > noise:  # by hue and saturation, which shading leaves alone
        bare = dot(pixel, apart) / dot(apart, apart)
        painted = max(dot(pixel - bare * behind, colour) / dot(colour, colour), 1e-6)
        return clamp((painted / (painted + max(bare, 0.0)) - _MARGIN) / (1 - 2 * _MARGIN), 0.0, 1.0)
    if norm(contrast) > _FAINT * norm(colour):
        return clamp((dot(pixel - behind, contrast) / dot(contrast, contrast) - _MARGIN) / _SHADE, 0.0, 1.0)
    return guess


@kernel
def measure(image: Any, empty: Any, look: Look, box: Box) -> Blob:
    """The paint in a box, by how much of each pixel it covers. Its `fill` is 0 if there is none."""
    blob, colour = _masked(image, empty, look, box)
    least = (_ALIKE if look.paint.palest else _AS_WHITE) * vividness(colour, look.paint)
    for _ in range(_ROUNDS):
        area = 0.0
        first = 0j
        second = 0j
        spread = 0.0
        ring = 0
        alike = 0
        for y in range(box[1], box[3] if blob.fill else 0):
            for x in range(box[0], box[2]):
                pixel = pixel_at(image, x, y)
                place = complex(x, y)
                offset = (place - blob.centre) * blob.axis.conjugate()
                inside = blob.minor - sqrt((offset.real * blob.minor / blob.major) ** 2 + offset.imag**2)
                if inside > -_RIM:
                    outwards = (place - blob.centre) * ((blob.minor + _BEYOND) / (blob.minor - inside + 1e-9))
                    behind = _behind(image, empty, look, x, y, blob.centre + outwards)
                    cover = _cover(pixel, behind, colour, look.noise, clamp(inside + 0.5, 0.0, 1.0))
                    area = area + cover
                    first = first + cover * place
                    second = second + cover * place * place
                    spread += cover * (x * x + y * y)
                elif inside > -2 * _RIM:
                    ring = ring + 1
                    alike = alike + (vividness(pixel, look.paint) > least and shows(pixel, ZERO, look))
        blob = _ellipse(area, first, second, spread, alike / max(ring, 1))
    return blob


FARTHEST = (0.0, 2.8, 0.0)  # m, a place behind any player's stroke
NEAREST = 0.7  # m from a camera
_FULL, _LONGEST = 0.88, 4.0  # the least fill of a ball's ellipse, and the most widths that blur may draw it out to
_SOFT = 2.0  # px of a rim that a lens or compression may smear, which lowers a small ball's fill
# The most of a ball's surroundings that has its colour too, unlike uncovered floor or the edge of a larger thing.
_BLEND = {"orange": 0.15, "white": 0.3}  # a white one crosses the table's lines
_CROWDED = 3  # times the largest ball's box, beyond which a patch of paint is not searched for a ball that touches it
_VISIT, _RENEWAL = 0.2, 0.25  # each row of the empty scene is visited every so many seconds, and so much of it renewed
_NEW_LIGHT = 1.5  # times as bright or as dark, at which the empty scene is taken afresh
_PROBES = 16  # rows of the pixels that gauge the light and the noise
_STRAY = 16.0  # levels, beyond which a probe's change is not noise
_NOISE_FACTOR, _NOISE_FLOOR = 7.0, 6.0  # from the probes' mean change to the most of three levels in all

Spots = NDArray[np.float64]
"""A row for each: its unit ray in the table's frame, and the distance at which a ball would look as large."""


def fitting(image: Pixels, lens: Lens) -> Pixels:
    height, width, _ = (image := checked(image)).shape
    if (width, height) != (lens.width, lens.height):
        raise AsobiError(f"a frame is {width} x {height}, but the rig's camera is {lens.width} x {lens.height}")
    return image


@kernel
def _gauge(image: Any, empty: Any) -> tuple[float, float]:
    """How many times brighter than the empty scene a frame is, and its noise as a `Look` has it."""
    step = max(len(image) // _PROBES, 1)
    now = 1.0
    before = 1.0
    change = 0.0
    count = 0
    for y in range(0, image.shape[0], step):
        for x in range(0, image.shape[1], step):
            now = now + image[y, x, 1]
            before = before + empty[y, x, 1]
            count = count + 1
    for y in range(0, image.shape[0], step):
        for x in range(0, image.shape[1], step):
            change += min(abs(image[y, x, 1] - now / before * empty[y, x, 1]), _STRAY)
    return now / before, _NOISE_FLOOR + _NOISE_FACTOR * change / count


def _is_whole(blob: Blob) -> bool:
    return blob.fill > _FULL * blob.minor**2 / (blob.minor**2 + _SOFT**2)


def warm_up() -> None:
    """Compile or load the kernels, which must not wait until a ball flies."""
    image = np.zeros((1, 1, 3), np.uint8)
    scene = image, image, Look(PAINTS["white"], *_gauge(image, image)), (0, 0, 1, 1)
    measure(*scene), cores(*scene)


class Spotter:
    """It takes its first frame for the empty scene, and whatever then stays still for a second or two joins that."""

    def __init__(self, eye: Eye, colour: str, *, renews: bool = True) -> None:
        self._renewal = _RENEWAL * renews
        self._eye = eye
        self._paint = PAINTS[colour]
        self._blend = _BLEND[colour]
        self._step = max(int(eye.lens.fx * RADIUS / np.linalg.norm(eye.pose[:3, 3] - FARTHEST)), 1)
        self._smallest = (6 * self._step) ** 2  # px² of a box that could hold a ball and something else
        self._largest = (2 * eye.lens.fx * RADIUS / NEAREST + 4 * self._step) ** 2  # and of a ball's alone
        self._turns = max(round(_VISIT * eye.rate), 1)
        self._frames = 0
        self._empty: Pixels | None = None

    def window(self, place: Vec, reach: float) -> Box | None:
        """The part of a frame that shows any ball within `reach` metres of a place; None for all of it."""
        lens = self._eye.lens
        pixel, depth = project(place, lens, self._eye.pose)
        if not (depth > 2 * reach and 0 < pixel.real < lens.width - 1 and 0 < pixel.imag < lens.height - 1):
            return None
        x = int(pixel.real)
        y = int(pixel.imag)
        half = int(lens.fx * (reach + RADIUS) / (depth - reach)) + 1
        return max(x - half, 0), max(y - half, 0), min(x + half, lens.width), min(y + half, lens.height)

    def see(self, image: Pixels, window: Box | None = None) -> Spots:
        lens = self._eye.lens
        image = fitting(image, lens)
        gain, noise = (0.0, 0.0) if self._empty is None else _gauge(image, self._empty)
        if self._empty is None or not 1 / _NEW_LIGHT < gain < _NEW_LIGHT:
            self._empty = image.copy()
            return np.empty((0, 4))
        scene = (image, self._empty, Look(self._paint, gain, noise))
        blobs = []
        for box in boxes(*scene, window or (0, 0, lens.width, lens.height), self._step, join=True):
            area = (box[2] - box[0]) * (box[3] - box[1])
            if area < self._largest and _is_whole(blob := measure(*scene, box)):
                blobs.append(blob)
            elif self._smallest < area < _CROWDED * self._largest:
                blobs += [measure(*scene, core) for core in cores(*scene, box)]
        self._frames = self._frames + 1
        share = self._renewal
        rows = slice(self._frames % self._turns, None, self._turns)
        cv2.addWeighted(self._empty[rows], 1 - share, image[rows], share / gain, 0, dst=self._empty[rows])
        return np.array([self._spot(blob) for blob in blobs if self._is_ball(blob)]).reshape(-1, 4)

    def _is_ball(self, blob: Blob) -> bool:
        return _is_whole(blob) and blob.blend < self._blend and blob.major < _LONGEST * blob.minor

    def _spot(self, blob: Blob) -> list[float]:
        lens, pose, _ = self._eye
        ideal = undistorted(blob.centre, lens)
        length = hypot(1, abs(ideal))  # of the ray to a depth of one
        return [*(pose[:3, :3] @ (1, -ideal.real, -ideal.imag) / length), length * lens.fx * RADIUS / blob.minor]
