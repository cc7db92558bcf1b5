"""A topic of stamped reports: which of them are good, and when each was measured by our clock."""

import math
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from statistics import fmean

from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.link import patience
from asobi.hardware.devices.ros.bridge import MALFORMED, START_TIMEOUT, Bridge, Json

DRIFT = 5e-4  # s/s between ROS's clock and ours; the fastest that NTP slews a clock
LEAP = 0.02  # s; a stamp that seems this much fresher than any before it is believed only if the next one does too
SETTLING = 9  # reports at the start, for the least delay and the rate
MISMATCH = 1.25  # times a rig's figure, beyond which a topic clearly has another
STAMP_FIELDS = {1: ("secs", "nsecs"), 2: ("sec", "nanosec")}


class BadReport(ValueError):
    """A message that is no measurement. The text completes "the last one ..."."""


def number(fields: Json, name: str) -> float:
    value = fields[name]
    if type(value) not in (int, float) or not math.isfinite(value):
        raise BadReport(f"had no number in {name!r}")
    return float(value)


class Feed:
    """`take` is given each message, and calls `accept` once it has found the content good."""

    def __init__(self, bridge: Bridge, name: str, kind: str, rate: float, take: Callable[[Json], None]) -> None:
        self._bridge = bridge
        self._name = name
        self._kind = kind
        self._take = take
        self._patience = patience(1 / rate)
        self._stamps: deque[float] = deque(maxlen=SETTLING)
        self._offset = math.inf  # s from ROS's clock to ours, counting the least delay seen
        self._leapt = False
        self._measured = -math.inf
        self._problem = ""

    def listen(self, throttle: float = 0.0) -> None:
        self._bridge.subscribe(self._name, self._kind, self._receive, throttle)

    def start(self, throttle: float = 0.0, *, cbor: bool = False) -> float:
        """Subscribe, and wait for the first reports. Returns their rate in Hz.

        With `cbor` they may still come in JSON: old bridges ignore the request, and early ones for ROS 2 fall silent.
        """
        if cbor:
            self._bridge.subscribe(self._name, self._kind, self._receive, throttle, cbor=True)
        if not (cbor and self._bridge.wait(lambda: self.heard, START_TIMEOUT)):
            self.listen(throttle)
        try:
            self._bridge.expect(self._name, self._kind, lambda: len(self._stamps) == SETTLING)
        except Fault:
            if self._problem or self._stamps:
                with self._bridge.current():
                    raise self._fault("too few good messages") from None
            raise
        with self._bridge.current():
            gaps = sorted(later - earlier for earlier, later in pairwise(self._stamps))
        return 1 / fmean(gaps[1:-1])  # without the longest, which may span a lost message

    def accept(self, message: Json, duration: float = 0.0) -> float:
        """When a measurement ended, by our clock, given that it took `duration` from its stamp."""
        seconds, nanoseconds = STAMP_FIELDS[self._bridge.version]
        parts = message["header"]["stamp"]
        stamp = number(parts, seconds) + 1e-9 * number(parts, nanoseconds)
        offset = self._bridge.clock.now() - stamp - duration
        if self._stamps:
            if stamp <= self._stamps[-1]:
                raise BadReport("had a stamp that stood still or went back, as a frozen device's does")
            if offset < self._offset - LEAP and not self._leapt:
                self._leapt = True
                raise BadReport("had a stamp from the future")
            offset = min(offset, self._offset + DRIFT * (stamp - self._stamps[-1]))
        self._stamps.append(stamp)
        self._offset = offset
        self._leapt = False
        self._measured = stamp + duration + offset
        delay = self._bridge.clock.now() - self._measured
        self._problem = f"came {delay:.2f} s late" if delay > self._patience / 2 else ""
        return self._measured

    @property
    def heard(self) -> bool:
        return bool(self._stamps or self._problem)

    @property
    def offset(self) -> float:
        """s from ROS's clock to ours."""
        return self._offset

    def check(self) -> None:
        if self._bridge.clock.now() - self._measured > self._patience:
            raise self._fault(f"no good message for {self._patience:.2f} s")

    def _receive(self, message: Json) -> None:
        try:
            self._take(message)
        except BadReport as error:
            self._problem = str(error)
        except KeyError as error:
            self._problem = f"had no field {error}"
        except MALFORMED:
            self._problem = "was malformed"

    def _fault(self, problem: str) -> Fault:
        cause = f"; the last one {self._problem}" if self._problem else ""
        return Fault(self._bridge.device, f"{self._name} has given {problem}{cause}")
