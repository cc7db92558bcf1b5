"""What may be a table-tennis ball, in one fixed camera's frames: round, of its colour, and not part of the scene."""

from math import hypot
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.perception.ball import checked
from asobi.perception.blobs import Blob, measure
from asobi.perception.lens import Eye, Lens, project, undistorted
from asobi.perception.paints import PAINTS, Box, Look, boxes, cores
from asobi.perception.turf import Pixels
from asobi.physics.table_tennis.ball import RADIUS
from asobi.physics.vectors import Vec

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
    step, now, before, change, count = max(len(image) // _PROBES, 1), 1.0, 1.0, 0.0, 0
    for y in range(0, image.shape[0], step):
        for x in range(0, image.shape[1], step):
            now, before, count = now + image[y, x, 1], before + empty[y, x, 1], count + 1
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
        self._eye, self._paint, self._blend = eye, PAINTS[colour], _BLEND[colour]
        self._step = max(int(eye.lens.fx * RADIUS / np.linalg.norm(eye.pose[:3, 3] - FARTHEST)), 1)
        self._smallest = (6 * self._step) ** 2  # px² of a box that could hold a ball and something else
        self._largest = (2 * eye.lens.fx * RADIUS / NEAREST + 4 * self._step) ** 2  # and of a ball's alone
        self._turns, self._frames = max(round(_VISIT * eye.rate), 1), 0
        self._empty: Pixels | None = None

    def window(self, place: Vec, reach: float) -> Box | None:
        """The part of a frame that shows any ball within `reach` metres of a place; None for all of it."""
        lens = self._eye.lens
        pixel, depth = project(place, lens, self._eye.pose)
        if not (depth > 2 * reach and 0 < pixel.real < lens.width - 1 and 0 < pixel.imag < lens.height - 1):
            return None
        x, y, half = int(pixel.real), int(pixel.imag), int(lens.fx * (reach + RADIUS) / (depth - reach)) + 1
        return max(x - half, 0), max(y - half, 0), min(x + half, lens.width), min(y + half, lens.height)

    def see(self, image: Pixels, window: Box | None = None) -> Spots:
        lens = self._eye.lens
        image = fitting(image, lens)
        gain, noise = (0.0, 0.0) if self._empty is None else _gauge(image, self._empty)
        if self._empty is None or not 1 / _NEW_LIGHT < gain < _NEW_LIGHT:
            self._empty = image.copy()
            return np.empty((0, 4))
        scene, blobs = (image, self._empty, Look(self._paint, gain, noise)), []
        for box in boxes(*scene, window or (0, 0, lens.width, lens.height), self._step, join=True):
            area = (box[2] - box[0]) * (box[3] - box[1])
            if area < self._largest and _is_whole(blob := measure(*scene, box)):
                blobs.append(blob)
            elif self._smallest < area < _CROWDED * self._largest:
                blobs += [measure(*scene, core) for core in cores(*scene, box)]
        self._frames, share = self._frames + 1, self._renewal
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
