"""A Hokuyo lidar, such as the UTM-30LX, streaming its scans over SCIP 2.0.

SCIP 2.0, the text protocol of Hokuyo's lidars, as the host reads it. The facts are from Hokuyo's urg_library.
"""

from contextlib import suppress
from dataclasses import dataclass
from math import inf, isclose, tau
from typing import Self

import numpy as np
from numpy.typing import NDArray

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.link import Link, patience
from asobi.hardware.devices.time_sync import Stamps
from asobi.perception.lidar.scan import Scan
from asobi.rigs.parts import Lidar

LINE_LENGTH = 64  # characters of scan data in a line
STAMP_WRAP = 2**24 / 1000  # s; the device counts milliseconds in 24 bits
_ZERO = 0x30  # the character for 0; each character holds six bits
_PLACES = np.array([1 << 12, 1 << 6, 1], np.int32)  # what each character of a distance is worth
_LONGEST_REPLY = 32768  # bytes; a scan with intensities has 6,717


class Garbled(Exception):
    """A reply that did not arrive as it was sent."""


def checksum(payload: bytes) -> int:
    return (sum(payload) & 0x3F) + _ZERO


def number(characters: bytes) -> int:
    value = 0
    for character in characters:
        value = (value << 6) + character - _ZERO
    return value


def checked(line: bytes) -> bytes:
    """The line without its sum."""
    if not line or checksum(line[:-1]) != line[-1]:
        raise Garbled
    return line[:-1]


def fields(lines: list[bytes]) -> dict[str, str]:
    """The `KEY:value;s` lines of VV, PP and II. The `;` is not summed, and the sum may itself be one."""
    pairs = (checked(line[:-2] + line[-1:]).decode("ascii", "replace").partition(":") for line in lines)
    return {key: value for key, _, value in pairs}


def scan_values(lines: list[bytes], count: int) -> NDArray[np.int32]:
    """The `count` numbers in a scan's data lines, which are cut with no regard to where a number ends."""
    digits = np.frombuffer(b"".join([line[:-1] for line in lines]), np.uint8) - _ZERO
    starts = np.arange(0, len(digits), LINE_LENGTH)
    if len(digits) != count * len(_PLACES) or len(starts) != len(lines) or digits.max() > 0x3F:
        raise Garbled
    sums = (np.add.reduceat(digits + _ZERO, starts, dtype=np.uint8) & 0x3F) + _ZERO
    if sums.tobytes() != b"".join([line[-1:] for line in lines]):
        raise Garbled
    return digits.reshape(count, len(_PLACES)) @ _PLACES


@dataclass(frozen=True)
class Reply:
    status: str
    lines: list[bytes]

    @classmethod
    def parse(cls, text: bytes, request: bytes) -> Self:
        """The reply to `request` at the end of `text`, which may start with what is left of a broken one."""
        _, echo, rest = text.rpartition(request + b"\n")
        status, *lines = rest.split(b"\n")
        if not echo or len(status) != 3:
            raise Garbled
        return cls(checked(status).decode("ascii", "replace"), lines)

    def scan(self, count: int) -> tuple[int, NDArray[np.int32]]:
        """The time in milliseconds, and `count` distances in millimetres."""
        if not self.lines or len(self.lines[0]) != 5:
            raise Garbled
        return number(checked(self.lines[0])), scan_values(self.lines[1:], count)


class Splitter:
    """Cuts a stream at the empty lines that end replies."""

    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        *finished, rest = (self.unfinished + data).split(b"\n\n")
        self.unfinished = rest[-_LONGEST_REPLY:]
        return finished


_BAUD = 115200  # USB and Ethernet ignore it
_DRAIN_TIME = 0.14  # s, as in urg_library
_REPLY_TIME = 0.39  # s, as in urg_library
_POLL = 0.001  # s between reads at the start, which sets how well the two clocks are first matched
_TRANSFER_TIME = 0.003  # s from a sweep's end to its last byte: 3,372 bytes at USB's 12 Mbit/s
_TOLERANCE = 0.02  # of the rig's figures, which may be rounded
_SELF_CHECK, _HARDWARE_FAULT = range(21, 50), range(50, 98)  # statuses in a stream

# What the error codes mean, by the start of the model's name: +inf is nothing in range, and -inf is too close. Any
# other code, and every code of any other model, is an unknown range.
_TABLE_3 = {0: inf}  # of Hokuyo's SCIP 2.0 specification. Here 1 is a weak echo, as from dark clothes.
_TABLE_4 = {1: inf, 2: -inf, 4: -inf}
_CODES = {
    "URG-04LX": _TABLE_3,
    "UBG-04LX": _TABLE_3,
    "UHG-08LX": _TABLE_3,
    "UTM-30LX": _TABLE_4,
    "UST-": {65533: inf},  # seen in users' scans; no table of the maker's was found
}


@dataclass(frozen=True)
class _Geometry:
    """What PP tells."""

    model: str
    nearest: int  # mm; less is an error code
    farthest: int  # mm; so is more
    steps_a_turn: int
    first: int  # step
    last: int  # step
    front: int  # step
    rpm: int

    @property
    def count(self) -> int:
        return self.last - self.first + 1

    @property
    def period(self) -> float:
        return 60 / self.rpm

    def check(self, rig: Lidar) -> None:
        rate = 1 / self.period
        resolution = 360 / self.steps_a_turn
        for name, wanted, actual in ("rate", rig.rate, rate), ("resolution", rig.resolution, resolution):
            if not isclose(wanted, actual, rel_tol=_TOLERANCE):
                raise Fault("lidar", f"the rig gives {name} = {wanted:g}, but the device's is {actual:g}")
        if rig.field_of_view > (self.count + 1) * resolution:
            span = (self.last - self.first) * resolution
            raise Fault("lidar", f"the rig gives field_of_view = {rig.field_of_view:g}, but the device's is {span:g}")

    def measured(self, distances: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Which of them are not error codes."""
        return (distances >= self.nearest) & (distances <= self.farthest)

    def scan(self, distances: NDArray[np.int32], arrival: float) -> Scan:
        ranges = (distances / 1000).astype(np.float32)
        ranges[~self.measured(distances)] = np.nan
        codes = next((codes for prefix, codes in _CODES.items() if self.model.startswith(prefix)), {})
        for code, meaning in codes.items():
            ranges[distances == code] = meaning
        step = tau / self.steps_a_turn
        interval = self.period / self.steps_a_turn
        middle = arrival - _TRANSFER_TIME - interval * (self.count - 1) / 2
        return Scan(middle, (self.first - self.front) * step, step, ranges, interval)


class Hokuyo:
    def __init__(self, rig: Lidar, clock: Clock) -> None:
        self._clock = clock
        self._splitter = Splitter()
        self._stamps = Stamps(STAMP_WRAP)
        self._stamp = -1
        self._distances = np.empty(0, np.int32)
        self._due = -inf  # when the newest good scan would have arrived, had nothing held it up
        self._trouble = ""  # what was wrong with the replies since then
        self._broken = ""
        self._link = Link("lidar", rig.port, _BAUD)
        try:
            self._quieten()
            self._identify(rig)
            self._start_stream()
        except BaseException:
            self.close()
            raise

    def read(self) -> Scan:
        self._take_in()
        silence = self._clock.now() - self._due
        if silence > patience(self._geometry.period):
            raise Fault("lidar", f"no good scan for {silence:.2f} s: {self._trouble or 'they are lost or late'}")
        return self._scan

    def close(self) -> None:
        with suppress(Fault):
            self._link.write(b"QT\n")
        self._link.close()

    def _quieten(self) -> None:
        """End whatever an earlier program left running: half a request, a stream, or the clock mode.

        A URG-04LX boots in SCIP 1.1, and is switched here. Other models refuse that request, which does no harm.
        """
        self._link.write(b"\nSCIP2.0\n")
        deadline = self._clock.now() + _DRAIN_TIME
        while self._clock.now() < deadline:
            self._clock.sleep(_POLL)
            self._link.read()
        if self._ask(b"QT", "00", "0E").status == "0E":
            self._ask(b"TM2", "00")
            self._ask(b"QT", "00")

    def _identify(self, rig: Lidar) -> None:
        try:
            facts = fields(self._ask(b"PP", "00").lines) | fields(self._ask(b"VV", "00").lines)
            keys = "DMIN", "DMAX", "ARES", "AMIN", "AMAX", "AFRT", "SCAN"
            self._geometry = _Geometry(facts["MODL"], *(int(facts[key]) for key in keys))
            self.description = f"{facts['MODL']}, firmware {facts['FIRM']}, serial number {facts['SERI']}"
            self._geometry.check(rig)
        except Fault:
            raise
        except (Garbled, KeyError, ValueError, ZeroDivisionError) as error:
            raise Fault("lidar", "its account of itself (PP and VV) is garbled or incomplete") from error

    def _start_stream(self) -> None:
        self._request = b"MD%04d%04d01000" % (self._geometry.first, self._geometry.last)
        self._ask(self._request, "00")
        self._looked = self._clock.now()
        deadline = self._looked + _REPLY_TIME + 2 * self._geometry.period
        while self._due == -inf:
            if self._clock.now() > deadline:
                raise Fault("lidar", f"no first scan: {self._trouble or 'none arrived'}")
            self._clock.sleep(_POLL)
            self._take_in()

    def _ask(self, request: bytes, *statuses: str) -> Reply:
        self._link.write(request + b"\n")
        deadline = self._clock.now() + _REPLY_TIME
        while self._clock.now() < deadline:
            self._clock.sleep(_POLL)
            for text in self._splitter.feed(self._link.read()):
                with suppress(Garbled):
                    reply = Reply.parse(text, request)
                    if reply.status not in statuses:
                        raise Fault("lidar", f"it refused {request.decode()} with status {reply.status!r}")
                    return reply
        raise Fault("lidar", f"no answer to {request.decode()}; check the port, and the lidar's own power lead")

    def _take_in(self) -> None:
        after = self._looked
        self._looked = self._clock.now()
        for text in reversed(self._splitter.feed(self._link.read())):
            try:
                self._consider(Reply.parse(text, self._request), after)
                break
            except Garbled:
                self._trouble = "they arrive garbled"
        if self._broken:
            raise Fault("lidar", self._broken)

    def _consider(self, reply: Reply, after: float) -> None:
        if reply.status != "99":
            code = int(reply.status) if reply.status.isdigit() else 0
            self._trouble = f"it {'is checking itself' if code in _SELF_CHECK else 'sends none'} ({reply.status})"
            if code in _HARDWARE_FAULT:
                self._broken = f"it reports a hardware fault (status {code})"
            return
        stamp, distances = reply.scan(self._geometry.count)
        if stamp == self._stamp:
            self._trouble = "it is frozen: its clock stands still"
        elif np.array_equal(distances, self._distances) and self._geometry.measured(distances).any():
            self._trouble = "it is frozen: the ranges repeat exactly"
        elif (due := self._stamps.due(stamp / 1000, after, self._clock.now())) is None or due <= self._due:
            self._trouble = "its clock has jumped"
        else:
            self._scan = self._geometry.scan(distances, due)
            self._due = due
            self._trouble = ""
        self._stamp = stamp
        self._distances = distances
