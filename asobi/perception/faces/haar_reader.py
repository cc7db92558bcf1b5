"""The default face reader. It detects with OpenCV's Haar cascades, and tracks by template matching between detections.

Every threshold is assumed, and was chosen on rendered faces and on two photographs.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate
from math import inf
from pathlib import Path
from random import Random
from statistics import median_high

import cv2
import numpy as np
from cv2.data import haarcascades
from cv2.typing import MatLike

from asobi.perception.camera.frames import BgrImage
from asobi.perception.faces import Box, Face

Region = tuple[float, float, float, float]
"""The left, top, right and bottom of a part of the face, as fractions of its box."""

# Detection. The time between detections is random, because at a steady rate the box's jitter would look like a pulse.
_DETECTION_INTERVAL_RANGE = (0.1, 0.5)  # s
_SEARCH_SIZE = 200  # px, to which the frame's shorter side is reduced for the search
_MIN_FACE_SIZE = 22  # px, in that reduced frame
_DETECTION_GAIN = 0.4  # the fraction of the way to a new detection that the box moves, because detections jitter

# Tracking.
_TEMPLATE_SIZE = 32  # px
_TRACKING_MARGIN = 16  # px around the template, in which it is searched for
_MIN_CORRELATION = 0.6  # with the face as it was last detected
_TRACK_TIMEOUT = 1.5  # s for which a face is tracked while no detection confirms it

# Expression. A cascade's response is the number of windows in which it fires.
_EXPRESSION_INTERVAL = 0.1  # s between measurements of the smile, and of the eyes' usual response
_FACE_SIZE = 96  # px, to which a face is scaled
_MAX_EYE_SIZE = (28, 28)  # px
_EYES = ((0.12, 0.2, 0.5, 0.58), (0.5, 0.2, 0.88, 0.58))
_MOUTH = (0.16, 0.6, 0.84, 0.98)
_BETWEEN_BROWS = (0.41, 0.22, 0.59, 0.32)
_FULL_SMILE_RESPONSE = 105
_MIN_USUAL_EYE_RESPONSE = 8
_CLOSED_EYE_FRACTION = 0.2  # the eyes are closed if their response is under this fraction of its median
_EYE_HISTORY = 30  # the measurements that the median is taken over
# The contrast of the vertical furrows between the brows.
_SMOOTH_BROW_CONTRAST = 0.008
_FULL_FROWN_CONTRAST = 0.105


class CascadeReader:
    """A `FaceReader` that follows the largest face. The face must look towards the camera."""

    def __init__(self) -> None:
        self._load_cascades()
        self._box: Box | None = None
        self._template: MatLike = np.empty(0)
        self._next_detection = -inf  # s
        self._last_detection = -inf  # s, of the last one that found the face
        self._last_expression = -inf  # s
        self._smile = 0.0
        self._random = Random(0)
        self._eye_history: deque[int] = deque(maxlen=_EYE_HISTORY)

    def _load_cascades(self) -> None:
        self._face_cascade = _load_cascade("frontalface_alt2")
        self._eye_cascade = _load_cascade("eye_tree_eyeglasses")
        self._smile_cascade = _load_cascade("smile")

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cascades, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if not isinstance(value, cv2.CascadeClassifier)}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._load_cascades()

    def read(self, stamp: float, image: BgrImage) -> Face | None:
        """Return the face in a BGR frame that was taken at `stamp` seconds, or None."""
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        self._update_box(stamp, grey)
        if self._box is None:
            return None
        face = _crop(grey, self._box, _FACE_SIZE)
        eye_responses: Iterable[int] = self._eye_responses(face)
        if stamp >= self._last_expression + _EXPRESSION_INTERVAL:
            self._last_expression = stamp
            self._smile = self._measure_smile(face)
            eye_responses = list(eye_responses)
            self._eye_history.append(sum(eye_responses))
        return Face(self._box, self._smile, _measure_frown(face), self._are_eyes_closed(eye_responses))

    def _update_box(self, stamp: float, grey: MatLike) -> None:
        """Track the face, and then run a detection if one is due."""
        if self._box and stamp < self._last_detection + _TRACK_TIMEOUT:
            self._box = self._track(grey, self._box)
        else:
            self._box = None
        if stamp >= self._next_detection:
            self._next_detection = stamp + self._random.uniform(*_DETECTION_INTERVAL_RANGE)
            detected = self._redetect(grey, self._box) if self._box else self._search_frame(grey)
            if detected:
                self._box = detected
                self._template = _crop(grey, detected, _TEMPLATE_SIZE)
                self._last_detection = stamp

    def _search_frame(self, grey: MatLike) -> Box | None:
        """Detect the largest face in the whole frame."""
        scale = min(_SEARCH_SIZE / min(grey.shape), 1)
        small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        faces = self._face_cascade.detectMultiScale(
            small, scaleFactor=1.15, minNeighbors=3, minSize=(_MIN_FACE_SIZE, _MIN_FACE_SIZE)
        )
        if not len(faces):
            return None
        widest = max(faces, key=lambda rectangle: rectangle[2])
        return self._detect_near(grey, Box(*(np.array(widest) / scale).tolist()))

    def _redetect(self, grey: MatLike, box: Box) -> Box | None:
        """Detect the tracked face again, and return its box moved part of the way to the detection."""
        detected = self._detect_near(grey, box)
        if detected is None:
            return None
        return Box(*(old + _DETECTION_GAIN * (new - old) for old, new in zip(box, detected, strict=True)))

    def _detect_near(self, grey: MatLike, box: Box) -> Box | None:
        """Detect a face that has about the position and the size of `box`."""
        margin = _TEMPLATE_SIZE // 4
        min_size = _TEMPLATE_SIZE * 3 // 4
        max_size = _TEMPLATE_SIZE * 4 // 3
        window = _crop(grey, box, _TEMPLATE_SIZE, margin)
        faces = self._face_cascade.detectMultiScale(
            window, scaleFactor=1.07, minNeighbors=2, minSize=(min_size, min_size), maxSize=(max_size, max_size)
        )
        if not len(faces):
            return None
        in_box = np.array(faces[0]) - (margin, margin, 0, 0)
        left, top, width, height = (in_box * box.width / _TEMPLATE_SIZE).tolist()
        return Box(box.left + left, box.top + top, width, height)

    def _track(self, grey: MatLike, box: Box) -> Box | None:
        """Move the box to where the template matches best. Return None if it matches nowhere."""
        window = _crop(grey, box, _TEMPLATE_SIZE, _TRACKING_MARGIN)
        correlations = cv2.matchTemplate(window, self._template, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(correlations)
        if best < _MIN_CORRELATION:
            self._next_detection = -inf  # the face may only have jumped, so search at once
            return None
        right = (_subpixel_peak(correlations[y], x) - _TRACKING_MARGIN) / _TEMPLATE_SIZE
        down = (_subpixel_peak(correlations[:, x], y) - _TRACKING_MARGIN) / _TEMPLATE_SIZE
        return box._replace(left=box.left + right * box.width, top=box.top + down * box.height)

    def _measure_smile(self, face: MatLike) -> float:
        """Return the smile, from 0 to 1. The response is squared, because the cascade sometimes fires on any mouth."""
        response = len(self._smile_cascade.detectMultiScale(_region(face, _MOUTH), scaleFactor=1.1, minNeighbors=0))
        return min(response / _FULL_SMILE_RESPONSE, 1.0) ** 2

    def _eye_responses(self, face: MatLike) -> Iterator[int]:
        """Yield the cascade's response to each eye. This is lazy, because one open eye is enough to decide."""
        for eye in _EYES:
            pixels = _region(face, eye)
            yield len(
                self._eye_cascade.detectMultiScale(pixels, scaleFactor=1.1, minNeighbors=0, maxSize=_MAX_EYE_SIZE)
            )

    def _are_eyes_closed(self, responses: Iterable[int]) -> bool:
        """Eyes that the cascade seldom sees well, as behind some glasses, never count as closed."""
        usual = median_high(self._eye_history)
        if usual < _MIN_USUAL_EYE_RESPONSE:
            return False
        return all(total < _CLOSED_EYE_FRACTION * usual for total in accumulate(responses))


def _load_cascade(name: str) -> cv2.CascadeClassifier:
    return cv2.CascadeClassifier(str(Path(haarcascades, f"haarcascade_{name}.xml")))


def _measure_frown(face: MatLike) -> float:
    """Measure the furrows between the brows, from 0 to 1. They stand in for seriousness, which no cascade detects."""
    columns = _region(face, _BETWEEN_BROWS).mean(axis=0)
    contrast = abs(columns[2:-2] - (columns[:-4] + columns[4:]) / 2).mean() / max(columns.mean(), 1)
    return float(np.clip((contrast - _SMOOTH_BROW_CONTRAST) / (_FULL_FROWN_CONTRAST - _SMOOTH_BROW_CONTRAST), 0, 1))


def _crop(grey: MatLike, box: Box, size: int, margin: int = 0) -> MatLike:
    """Resample the box to `size` pixels square, with a `margin` of pixels around it."""
    side = size + 2 * margin
    # `warpAffine` alone would skip pixels, so it makes a larger image, which is then averaged down.
    oversampling = max(round(box.width / size), 1)
    step = box.width / (size * oversampling)
    left = box.left - margin * oversampling * step + (step - 1) / 2
    top = box.top - margin * oversampling * step + (step - 1) / 2
    transform = np.array([[step, 0, left], [0, step, top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large_size = (side * oversampling, side * oversampling)
    large = cv2.warpAffine(grey, transform, large_size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(large, (side, side), interpolation=cv2.INTER_AREA)


def _region(face: MatLike, region: Region) -> MatLike:
    left, top, right, bottom = (round(fraction * _FACE_SIZE) for fraction in region)
    return face[top:bottom, left:right]


def _subpixel_peak(values: MatLike, index: int) -> float:
    """Return the position of the top of the parabola through a peak and its two neighbours."""
    if not 0 < index < len(values) - 1:
        return index
    before, peak, after = values[index - 1 : index + 2].tolist()
    return float(index + (after - before) / (2 * (2 * peak - before - after) + 1e-9))
