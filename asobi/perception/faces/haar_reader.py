"""The default reader of faces: OpenCV's Haar cascades, with the face tracked between detections.

Every threshold is assumed, and was chosen on drawn faces and on two photographs.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate
from math import inf
from pathlib import Path
from random import Random
from statistics import median_high
from typing import Any

import cv2
import numpy as np
from cv2.data import haarcascades

from asobi.perception.faces import Box, Face
from asobi.perception.football.field_segmentation import Pixels

LOOK_EVERY = (0.1, 0.5)  # s between detections. At a steady pace, the box's jitter would pass for a pulse.
STUDY_EVERY = 0.1  # s between readings of the smile, and of how well the eyes show
UNCONFIRMED = 1.5  # s for which a face is tracked while no detection confirms it
SEARCH_SIDE, SMALLEST = 200, 22  # pixels: the shorter side of the frame as it is searched, and a face in that
TRACKED, MARGIN, READ = 32, 16, 96  # pixels: a face as it is tracked, the search round it, and a face as it is read
LEAST_LIKENESS = 0.6  # the correlation with the face as last detected
PULL = 0.4  # the share of the way to a detection that the box goes, since detections jitter
# Left, top, right and bottom, as shares of the box.
EYES = ((0.12, 0.2, 0.5, 0.58), (0.5, 0.2, 0.88, 0.58))
MOUTH = (0.16, 0.6, 0.84, 0.98)
BETWEEN_BROWS = (0.41, 0.22, 0.59, 0.32)
FULL_SMILE, CLEAR_EYES = 105, 8  # windows in which a cascade fires
CLOSED, USUAL = 0.2, 30  # eyes are closed under this share of their median over so many readings
SMOOTH_BROW, FULL_FROWN = 0.008, 0.105  # the contrast of upright furrows


def _cascades() -> list[cv2.CascadeClassifier]:
    names = "frontalface_alt2", "eye_tree_eyeglasses", "smile"
    return [cv2.CascadeClassifier(str(Path(haarcascades, f"haarcascade_{name}.xml"))) for name in names]


class CascadeReader:
    """Follows the largest face, which must look towards the camera."""

    def __init__(self) -> None:
        self._faces, self._eyes, self._smiles = _cascades()
        self._box: Box | None = None
        self._template: Pixels = np.empty(0)
        self._due = self._confirmed = self._studied = -inf
        self._smile = 0.0
        self._pace = Random(0)
        self._openness: deque[int] = deque(maxlen=USUAL)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_faces", "_eyes", "_smiles"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._faces, self._eyes, self._smiles = _cascades()

    def read(self, stamp: float, image: Pixels) -> Face | None:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        self._box = self._track(grey, self._box) if self._box and stamp < self._confirmed + UNCONFIRMED else None
        if stamp >= self._due:
            self._due = stamp + self._pace.uniform(*LOOK_EVERY)
            if found := self._check(grey, self._box) if self._box else self._search(grey):
                self._box = found
                self._template = _cut(grey, found, TRACKED)
                self._confirmed = stamp
        if self._box is None:
            return None
        face = _cut(grey, self._box, READ)
        eyes: Iterable[int] = self._open_eyes(face)
        if stamp >= self._studied + STUDY_EVERY:
            self._studied, self._smile, eyes = stamp, self._smile_of(face), list(eyes)
            self._openness.append(sum(eyes))
        return Face(self._box, self._smile, _frown(face), self._are_closed(eyes))

    def _search(self, grey: Pixels) -> Box | None:
        scale = min(SEARCH_SIDE / min(grey.shape), 1)
        small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        found = self._faces.detectMultiScale(small, 1.15, 3, minSize=(SMALLEST, SMALLEST))
        if not len(found):
            return None
        return self._detect_near(grey, Box(*(np.array(max(found, key=lambda box: box[2])) / scale).tolist()))

    def _check(self, grey: Pixels, box: Box) -> Box | None:
        found = self._detect_near(grey, box)
        return found and Box(*(old + PULL * (new - old) for old, new in zip(box, found, strict=True)))

    def _detect_near(self, grey: Pixels, box: Box) -> Box | None:
        margin = TRACKED // 4
        least = TRACKED * 3 // 4
        most = TRACKED * 4 // 3
        near = _cut(grey, box, TRACKED, margin)
        found = self._faces.detectMultiScale(near, 1.07, 2, minSize=(least, least), maxSize=(most, most))
        if not len(found):
            return None
        left, top, width, height = ((np.array(found[0]) - (margin, margin, 0, 0)) * box.width / TRACKED).tolist()
        return Box(box.left + left, box.top + top, width, height)

    def _track(self, grey: Pixels, box: Box) -> Box | None:
        likeness = cv2.matchTemplate(_cut(grey, box, TRACKED, MARGIN), self._template, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(likeness)
        if best < LEAST_LIKENESS:
            self._due = -inf  # it may only have jumped
            return None
        across, down = ((_summit(line, at) - MARGIN) / TRACKED for line, at in ((likeness[y], x), (likeness[:, x], y)))
        return box._replace(left=box.left + across * box.width, top=box.top + down * box.height)

    def _smile_of(self, face: Pixels) -> float:
        """Squared, since the cascade fires now and then on any mouth."""
        return min(len(self._smiles.detectMultiScale(_part(face, MOUTH), 1.1, 0)) / FULL_SMILE, 1.0) ** 2

    def _are_closed(self, eyes: Iterable[int]) -> bool:
        """Eyes that the cascade seldom sees well, as behind some glasses, never count as closed."""
        usual = median_high(self._openness)
        return usual >= CLEAR_EYES and all(count < CLOSED * usual for count in accumulate(eyes))

    def _open_eyes(self, face: Pixels) -> Iterator[int]:
        return (len(self._eyes.detectMultiScale(_part(face, eye), 1.1, 0, maxSize=(28, 28))) for eye in EYES)


def _frown(face: Pixels) -> float:
    """No cascade sees seriousness, so the furrows between the brows stand for it."""
    columns = _part(face, BETWEEN_BROWS).mean(axis=0)
    contrast = abs(columns[2:-2] - (columns[:-4] + columns[4:]) / 2).mean() / max(columns.mean(), 1)
    return float(np.clip((contrast - SMOOTH_BROW) / (FULL_FROWN - SMOOTH_BROW), 0, 1))


def _cut(grey: Pixels, box: Box, size: int, margin: int = 0) -> Pixels:
    """The box at `size` pixels, with a `margin` round it."""
    side = size + 2 * margin
    whole = max(round(box.width / size), 1)  # pixels averaged into one, which `warpAffine` alone would skip
    step = box.width / (size * whole)
    left, top = (edge - margin * whole * step + (step - 1) / 2 for edge in box[:2])
    place = np.array([[step, 0, left], [0, step, top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(grey, place, (side * whole,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA)


def _part(face: Pixels, shares: tuple[float, ...]) -> Pixels:
    left, top, right, bottom = (round(share * READ) for share in shares)
    return face[top:bottom, left:right]


def _summit(line: Pixels, at: int) -> float:
    """The top of the parabola through a peak and its neighbours."""
    if not 0 < at < len(line) - 1:
        return at
    before, top, after = line[at - 1 : at + 2].tolist()
    return float(at + (after - before) / (2 * (2 * top - before - after) + 1e-9))
