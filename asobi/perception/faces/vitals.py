"""A player's smile, seriousness, blinks and pulse, from a camera's frames as they come.

The vital signs in a video, stretch by stretch.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from math import inf, isfinite
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from asobi.core.errors import AsobiError
from asobi.perception.faces import Face, FaceReader, load_reader, skin_colour
from asobi.perception.faces.haar_reader import CascadeReader
from asobi.perception.faces.pulse import BAND, NO_PULSE, Band, Pulse, check_band, estimate_pulse
from asobi.perception.football.field_segmentation import Pixels

WINDOW = 10.0  # s of skin colour behind a pulse
BRIDGED = 0.2  # s between two colours, over which the rest count as lost
BLINK = (0.06, 0.6)  # s from the last frame with open eyes to the next. Less is a slip of the reader's. Assumed.


class VitalSigns(NamedTuple):
    face: float  # the share of the frames that have one
    smile: float  # 0 to 1: the mean over those, or 0 with none
    seriousness: float
    blinks: int
    bpm: float  # over the last 10 s, or 0
    confidence: float  # under 0.5, do not use `bpm`


class Vitals:
    """`rate` is the camera's usual one, in hertz. `reader` may be named as `module:function`. No frame is kept."""

    def __init__(self, rate: float, reader: FaceReader | str | None = None, band: Band = BAND) -> None:
        check_band(band, rate)
        self._rate = rate
        self._band = band
        self._reader = load_reader(reader) if isinstance(reader, str) else reader or CascadeReader()
        self._colours: deque[tuple[float, float, float, float]] = deque()  # each after its stamp
        self._stamp = self._open = -inf
        self._closed = False
        self._frames = self._faces = self._blinks = 0
        self._smile = self._seriousness = 0.0
        self.face: Face | None = None  # in the last frame

    def see(self, stamp: float, image: Pixels) -> None:
        """Take in a BGR frame. One that is no later than the last is passed over."""
        if not isfinite(stamp):
            raise AsobiError(f"a frame's stamp must be a number of seconds, not {stamp}")
        if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
            raise AsobiError(f"a frame must be (height, width, 3) of uint8, not {image.shape} of {image.dtype}")
        if stamp <= self._stamp:
            return
        self._stamp = stamp
        self._frames = self._frames + 1
        while self._colours and self._colours[0][0] <= stamp - WINDOW:
            self._colours.popleft()
        self.face = face = _checked(self._reader.read(stamp, image))
        if face is None:
            self._open = -inf
            return
        self._faces += 1
        self._smile += face.smile
        self._seriousness += face.seriousness
        if not face.eyes_closed:
            self._blinks += self._closed and BLINK[0] <= stamp - self._open <= BLINK[1]
            self._open = stamp
        self._closed = bool(face.eyes_closed)
        if colour := skin_colour(image, face.box):
            self._colours.append((stamp, *colour))

    def take(self) -> VitalSigns:
        """What the frames since the last take showed. With no such frame, all is 0."""
        faces = max(self._faces, 1)
        pulse = self._pulse() if self._frames else NO_PULSE
        share = self._faces / max(self._frames, 1)
        signs = VitalSigns(share, self._smile / faces, self._seriousness / faces, int(self._blinks), *pulse)
        self._frames = self._faces = self._blinks = 0
        self._smile = self._seriousness = 0.0
        return signs

    def _pulse(self) -> Pulse:
        if len(self._colours) < 2:
            return NO_PULSE
        stamps, *channels = np.transpose(self._colours)
        times = stamps[0] + np.arange(0, stamps[-1] - stamps[0], 1 / self._rate)
        colours = np.column_stack([np.interp(times, stamps, channel) for channel in channels])
        colours[np.diff(stamps)[np.searchsorted(stamps[1:-1], times)] > BRIDGED] = np.nan
        return estimate_pulse(colours, self._rate, band=self._band)


def _checked(face: Face | None) -> Face | None:
    if face is not None and not (
        isinstance(face, Face)
        and np.shape(face.box) == (4,)
        and np.isfinite(face.box).all()
        and 0 <= face.smile <= 1
        and 0 <= face.seriousness <= 1
    ):
        raise AsobiError(f"a face reader must give None, or a Face with a box and degrees from 0 to 1, not {face!r}")
    return face


class Stretch(NamedTuple):
    end: float  # s from the first frame
    frames: int
    signs: VitalSigns


class FaceVideo:
    """`play` fills `stretches`, each of `every` seconds."""

    def __init__(self, path: Path, every: float, reader: str | None, band: Band) -> None:
        if not every > 0:
            raise AsobiError(f"--every must be a number of seconds above 0, not {every}")
        path.open("rb").close()  # for the system's own words about a file that is not there
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # quiet
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        self._every = every
        if not self._capture.grab():
            raise AsobiError(f"{path}: not a video that OpenCV can read")
        self.rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.length = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 1)
        self.stretches: list[Stretch] = []
        self._vitals = Vitals(self.rate, reader, band)

    def play(self, update: Callable[[int], None]) -> Iterator[tuple[Pixels, Face | None]]:
        """Each frame, and the face in it. `update` is told how many are done."""
        first = self._capture.get(cv2.CAP_PROP_POS_MSEC)
        more = True
        done = 0
        taken = 0
        row = 0.0
        while more:
            stamp = (self._capture.get(cv2.CAP_PROP_POS_MSEC) - first) / 1000
            image = self._capture.retrieve()[1]
            self._vitals.see(stamp, image)
            update(done := done + 1)
            more = self._capture.grab()
            coming = (stamp + 1.5 / self.rate) // self._every
            if coming > row or not more:
                self.stretches.append(Stretch(stamp + 1 / self.rate, done - taken, self._vitals.take()))
                taken = done
                row = coming
            yield image, self._vitals.face
