"""A camera, or a video file played at its rate, through OpenCV."""

import math
import os
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault, Frame
from asobi.hardware.devices.link import patience

_LOOKS = 8  # for each frame, so that a queue of frames drains quickly
_START_TIME = 5.0  # s for the first frames; assumed
_RATE_TOLERANCE = 0.05
_SAMPLE = 32  # rows between those that are compared first, since a whole frame takes a millisecond
_FAILED_READS = 3  # in a row, from which the camera is gone. One alone may be a frame that could not be decoded.
_SAME_CLOCK = 60.0  # s from now within which a frame's stamp is taken to be by our own clock, as V4L2's are
_READ_TIMEOUT = "2"  # s for which a stalled camera can hold up `close`; OpenCV's own is 10


class Capture(Protocol):
    """As much of `cv2.VideoCapture` as is used. `read` waits for a frame, or raises `BlockingIOError` if it cannot."""

    def isOpened(self) -> bool: ...
    def set(self, setting: int, value: float, /) -> bool: ...
    def get(self, setting: int, /) -> float: ...
    def read(self) -> tuple[bool, Any]: ...
    def release(self) -> None: ...


def open_with_opencv(source: int | str) -> Capture:
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", _READ_TIMEOUT)
    if isinstance(source, int):
        return cv2.VideoCapture(source)
    # OpenCV would take any other text for a network address or a pipeline.
    return cv2.VideoCapture(source) if Path(source).exists() else cv2.VideoCapture()


class Camera:
    """`source` is an index, a device's path or a video file. `width` and `height` are the calibration's.

    `rate` is in frames a second, and `latency` is the seconds from the middle of an exposure to the frame's arrival.
    `drain` has up to `backlog` frames. Files that share an `epoch`, the time of their first frames, play in step.
    The clock calls for the frames: on a thread of their own in real time, and as it passes in lock step.
    """

    def __init__(
        self,
        name: str,
        source: int | str,
        clock: Clock,
        *,
        width: int,
        height: int,
        rate: float,
        latency: float = 0.0,
        backlog: int = 0,
        epoch: float | None = None,
        open_capture: Callable[[int | str], Capture] = open_with_opencv,
    ) -> None:
        if source == "" or (isinstance(source, int) and source < 0):  # OpenCV takes -1 for any camera
            raise Fault(name, "no source is given; name a camera's index or path, or a video file")
        if not (0 < rate < math.inf and 0 <= latency < math.inf):
            raise Fault(name, f"needs a rate above 0 and a latency of at least 0, not {rate:g} and {latency:g}")
        self._name = name
        self._clock = clock
        self._period = 1 / rate
        self._latency = latency
        self._source = int(source) if isinstance(source, str) and source.isdecimal() else source
        self._is_file = isinstance(self._source, str) and Path(self._source).is_file()
        self._shape = (height, width, 3)
        self._frame: Frame | None = None
        self._backlog: deque[Frame] = deque(maxlen=backlog)
        self._next_exposure = epoch if self._is_file else None
        self._count = 0  # of the frames that differed from the one before
        self._failures = 0  # reads in a row
        self._least_delay = math.inf  # s from a frame's stamp until it is read
        self._repeating = False
        self._broken = ""
        with ExitStack() as exits:
            self._capture = open_capture(self._source)
            exits.callback(self._capture.release)
            self._set_up(width, height, rate)
            looks = 1 if self._is_file and epoch is None else _LOOKS
            exits.callback(clock.every(self._period / looks, self._look))
            self._wait_for_frames()
            self._exits = exits.pop_all()
        self.description = f"{source}: {width} x {height} at {rate:g} frames a second"

    def read(self) -> Frame:
        now = self._clock.now()
        frame = self._frame
        if self._broken:
            raise Fault(self._name, self._broken)
        silence = now - frame.time - self._latency if frame else math.inf
        if frame is None or silence > patience(self._period):
            raise Fault(self._name, f"no new frame for {silence:.2f} s: {self._cause()}")
        return frame

    def drain(self) -> list[Frame]:
        """The frames since the last call, the oldest first. Read-only ones would have every kernel compile twice."""
        return [self._backlog.popleft() for _ in range(len(self._backlog))]

    def close(self) -> None:
        self._broken = "is closed"
        with suppress(cv2.error):
            self._exits.close()

    def _set_up(self, width: int, height: int, rate: float) -> None:
        if not self._capture.isOpened():
            raise Fault(self._name, f"{self._source} cannot be opened; check that it is there, and free, and a video")
        settings = {
            cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"MJPG"),  # USB is too slow for large frames without it
            cv2.CAP_PROP_FRAME_WIDTH: width,
            cv2.CAP_PROP_FRAME_HEIGHT: height,
            cv2.CAP_PROP_FPS: rate,
            cv2.CAP_PROP_AUTOFOCUS: 0,  # it would spoil the calibration
        }
        if not self._is_file:
            for setting, value in settings.items():
                self._capture.set(setting, value)
        actual = self._capture.get(cv2.CAP_PROP_FPS)  # 0 or -1 if it cannot say
        if actual > 0 and not math.isclose(actual, rate, rel_tol=_RATE_TOLERANCE):
            raise Fault(self._name, f"gives {actual:g} frames a second, but {rate:g} are asked for")

    def _wait_for_frames(self) -> None:
        """For two that differ, because a camera may start with a run of black ones."""
        deadline = self._clock.now() + _START_TIME
        while (self._count < 2 or self._overdue()) and not self._broken:
            if self._clock.now() > deadline:
                raise Fault(self._name, f"did not start in {_START_TIME:g} s: {self._cause()}")
            self._clock.sleep(self._period / _LOOKS)
        self.read()

    def _overdue(self) -> bool:
        return self._next_exposure is not None and self._next_exposure + self._latency <= self._clock.now()

    def _cause(self) -> str:
        if self._overdue():
            return "it cannot be decoded at its rate"
        return "it is frozen, and repeats one picture" if self._repeating else "it has stalled, or is unplugged"

    def _look(self) -> None:
        if not self._broken and (self._next_exposure is None or self._overdue()):
            try:
                self._broken = self._take() or self._broken
            except BlockingIOError:
                return
            except cv2.error as error:
                self._broken = f"cannot be read ({error.err})"

    def _arrival(self) -> float:
        """When the frame that has just been read would have been, had it not waited in the kernel's queue."""
        now = self._clock.now()
        stamp = -1.0 if self._is_file else self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if stamp <= 0 or abs(now - stamp) > _SAME_CLOCK:
            return now
        self._least_delay = min(self._least_delay, now - stamp)
        return stamp + self._least_delay

    def _take(self) -> str | None:
        """Keep the next frame, if there is one. Returns why there will be no more, if that is so."""
        got, image = self._capture.read()
        self._failures = 0 if got else self._failures + 1
        if not got:
            if self._is_file:
                return f"{self._source} has ended"
            # OpenCV keeps an unplugged camera open, but its reads fail at once, where a live one's wait for a frame.
            return "is unplugged" if self._frame and self._failures >= _FAILED_READS else None
        if self._next_exposure is None:
            time = self._arrival() - self._latency
        else:
            time = self._next_exposure
            self._next_exposure = self._next_exposure + self._period
        if image.shape != self._shape:
            (height, width, *_), (wanted_height, wanted_width, _) = image.shape, self._shape
            size = f"{width} x {height}" + " without colour" * (image.shape[2:] != (3,))
            return f"gives frames of {size}, but its calibration is for {wanted_width} x {wanted_height}"
        last = self._frame
        self._repeating = last is not None and all(np.array_equal(image[::n], last.image[::n]) for n in (_SAMPLE, 1))
        if not self._repeating:
            self._backlog.append(Frame(time, image))
            image = image.view()
            image.flags.writeable = False  # drawing on it would hide a frozen camera
            self._frame = Frame(time, image)
            self._count = self._count + 1
        return None
