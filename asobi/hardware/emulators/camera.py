"""A camera that stands in for `cv2.VideoCapture`, with its frames from a scene. It follows OpenCV's cap_v4l.cpp."""

import math
from collections import deque
from collections.abc import Callable
from typing import Literal, Self

import cv2
import numpy as np

from asobi.envs.task import Image

Trouble = Literal["stalled", "frozen", "unplugged", "wrong size"]

_ROUNDING = 1e-6  # s by which a clock's sums may fall short of a frame's time
_QUEUE = 4  # frames, as in V4L2


class CameraEmulator:
    """Give `open` to the driver. `frame(time)` draws in BGR, and is called at the first `advance` from that time on.

    The frame arrives `latency` seconds later. Arrivals count from the opening, as do the driver's looks for them.
    """

    port = "emulated"
    trouble: Trouble | None = None
    """What is wrong with it from now on."""

    def __init__(self, frame: Callable[[float], Image], rate: float, latency: float = 0.0) -> None:
        self._frame = frame
        self._rate = rate
        self._latency = latency
        self._random = np.random.default_rng(0)
        self._queue: deque[tuple[float, Image]] = deque()
        self._last: Image | None = None
        self._stamp = 0.0  # s, the kernel's, of the frame that was read last
        self._now = 0.0
        self._next_arrival = math.inf
        self._open = False

    def open(self, source: int | str) -> Self:
        self._queue.clear()
        self._next_arrival = math.inf
        self._open = self.trouble != "unplugged"
        return self

    def advance(self, now: float) -> None:
        self._now = now
        if not self._open:
            return
        if self._next_arrival == math.inf:
            self._next_arrival = now + (1 + math.ceil(self._latency * self._rate)) / self._rate
        while (exposure := self._next_arrival - self._latency) <= now + _ROUNDING:
            room = len(self._queue) < _QUEUE + self._latency * self._rate  # some are still on their way
            if room and self.trouble not in ("stalled", "unplugged"):
                self._queue.append((self._next_arrival, self._expose(exposure)))
            self._next_arrival += 1 / self._rate

    def close(self) -> None:
        self._open = False

    def _expose(self, time: float) -> Image:
        if self._last is None or self.trouble != "frozen":
            self._last = np.array(self._frame(time), order="C")
            # A sensor's noise tells a still scene from a frozen camera. One row of it is enough, and cheap.
            self._last[0] ^= self._random.integers(0, 2, self._last[0].shape, np.uint8)
        return self._last[::2, ::2].copy() if self.trouble == "wrong size" else self._last

    # The driver's `Capture`.

    def isOpened(self) -> bool:
        """It stays open when it is unplugged."""
        return self._open

    def set(self, setting: int, value: float) -> bool:
        """It has one mode, as `frame` draws it."""
        return False

    def get(self, setting: int) -> float:
        return {cv2.CAP_PROP_FPS: self._rate, cv2.CAP_PROP_POS_MSEC: 1000 * self._stamp}.get(setting, -1.0)

    def read(self) -> tuple[bool, Image | None]:
        """The oldest frame that has arrived. Where OpenCV would wait it raises, since in lock step no time passes."""
        if not self._open or self.trouble == "unplugged":
            return False, None
        if not self._queue or self._queue[0][0] > self._now + _ROUNDING:
            raise BlockingIOError
        arrival, image = self._queue.popleft()
        self._stamp = arrival - self._latency
        return True, image

    def release(self) -> None:
        self.close()
