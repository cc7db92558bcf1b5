"""The driver of a Hokuyo lidar, such as the UTM-30LX, and the parser of its text protocol, SCIP 2.0.

The facts are from Hokuyo's urg_library. The driver uses these commands: QT stops the laser, PP and VV return the
parameters and the version, TM2 leaves the time adjustment mode, and MD starts a stream of scans. A step is Hokuyo's
unit of angle, with one beam for each.

The lidar reports its own geometry, so another model that speaks SCIP 2.0 needs only an entry in `_ERROR_CODES`.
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
from asobi.hardware.devices.time_sync import ClockOffsetEstimator
from asobi.perception.lidar.scan import Scan
from asobi.rigs.parts import Lidar

# A lidar sends an error code in place of a distance. These tables give the range that a code stands for: +inf is
# nothing in range, and -inf is too close. Any other code, and every code of any other model, is an unknown range.
_SPEC_TABLE_3 = {0: inf}  # of Hokuyo's SCIP 2.0 specification. Here 1 is a weak echo, as from dark clothes.
_SPEC_TABLE_4 = {1: inf, 2: -inf, 4: -inf}
_ERROR_CODES = {  # by the start of the model's name
    "URG-04LX": _SPEC_TABLE_3,
    "UBG-04LX": _SPEC_TABLE_3,
    "UHG-08LX": _SPEC_TABLE_3,
    "UTM-30LX": _SPEC_TABLE_4,
    "UST-": {65533: inf},  # seen in users' scans; no table of the maker's was found
}

# The protocol.
_LINE_LENGTH = 64  # characters of scan data in a line
_STAMP_WRAP = 2**24 / 1000  # s; the device counts milliseconds in 24 bits
_ZERO_CHARACTER = 0x30  # encodes 0; each character holds six bits
_SIX_BITS = 0x3F
_PLACE_VALUES = np.array([1 << 12, 1 << 6, 1], np.int32)  # of the three characters of a distance
_STATUS_LINE_LENGTH = 3  # characters, with the checksum
_STAMP_LINE_LENGTH = 5  # characters, with the checksum
_LONGEST_REPLY = 32768  # bytes; a scan with intensities has 6,717
_ACCEPTED = "00"  # the status of a command that succeeded
_UNDEFINED_COMMAND = "0E"  # the status of QT in the time adjustment mode
_SCAN_STATUS = "99"  # the status of a scan in a stream
_SELF_CHECK_STATUSES = range(21, 50)
_HARDWARE_FAULT_STATUSES = range(50, 98)

# The connection.
_BAUD = 115200  # USB and Ethernet ignore it
_DRAIN_TIME = 0.14  # s, as in urg_library
_REPLY_TIMEOUT = 0.39  # s, as in urg_library
_POLL_PERIOD = 0.001  # s between reads at the start, which sets how well the two clocks are first matched
_TRANSFER_TIME = 0.003  # s from a sweep's end to its last byte: 3,372 bytes at USB's 12 Mbit/s
_RIG_TOLERANCE = 0.02  # relative; the rig's rate and resolution may be rounded


class GarbledReply(Exception):
    """A reply was damaged on its way."""


def checksum(payload: bytes) -> int:
    """The character that ends a line with this payload."""
    return (sum(payload) & _SIX_BITS) + _ZERO_CHARACTER


def decode_number(characters: bytes) -> int:
    """Decode a number from SCIP's character encoding."""
    value = 0
    for character in characters:
        value = (value << 6) + character - _ZERO_CHARACTER
    return value


def _strip_checksum(line: bytes) -> bytes:
    """Return the line without its checksum. Raise `GarbledReply` if the checksum is wrong."""
    if not line or checksum(line[:-1]) != line[-1]:
        raise GarbledReply
    return line[:-1]


def parse_fields(lines: list[bytes]) -> dict[str, str]:
    """Parse the lines of a reply to VV, PP or II. Each is `KEY:value;` and a checksum."""
    values = {}
    for line in lines:
        # The checksum leaves out the semicolon, and may itself be one.
        text = _strip_checksum(line[:-2] + line[-1:]).decode("ascii", "replace")
        key, _, value = text.partition(":")
        values[key] = value
    return values


def _decode_distances(lines: list[bytes], count: int) -> NDArray[np.int32]:
    """Decode the `count` numbers in a scan's data lines. A line may end in the middle of a number."""
    digits = np.frombuffer(b"".join([line[:-1] for line in lines]), np.uint8) - _ZERO_CHARACTER
    line_starts = np.arange(0, len(digits), _LINE_LENGTH)
    if len(digits) != count * len(_PLACE_VALUES) or len(line_starts) != len(lines) or digits.max() > _SIX_BITS:
        raise GarbledReply
    checksums = (np.add.reduceat(digits + _ZERO_CHARACTER, line_starts, dtype=np.uint8) & _SIX_BITS) + _ZERO_CHARACTER
    if checksums.tobytes() != b"".join([line[-1:] for line in lines]):
        raise GarbledReply
    return digits.reshape(count, len(_PLACE_VALUES)) @ _PLACE_VALUES


@dataclass(frozen=True)
class Reply:
    """A reply's status and its data lines. On the wire, an echo of the request comes before them."""

    status: str
    lines: list[bytes]

    @classmethod
    def parse(cls, text: bytes, request: bytes) -> Self:
        """Parse the reply to `request` at the end of `text`, which may start with the remains of a broken reply."""
        _, echo, rest = text.rpartition(request + b"\n")
        status, *lines = rest.split(b"\n")
        if not echo or len(status) != _STATUS_LINE_LENGTH:
            raise GarbledReply
        return cls(_strip_checksum(status).decode("ascii", "replace"), lines)

    def scan(self, count: int) -> tuple[int, NDArray[np.int32]]:
        """Return the time stamp in milliseconds, and `count` distances in millimetres."""
        if not self.lines or len(self.lines[0]) != _STAMP_LINE_LENGTH:
            raise GarbledReply
        return decode_number(_strip_checksum(self.lines[0])), _decode_distances(self.lines[1:], count)


class ReplySplitter:
    """Splits a byte stream into replies, each of which ends with an empty line."""

    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        """Add `data` to the stream, and return the replies that it completes."""
        *finished, rest = (self.unfinished + data).split(b"\n\n")
        self.unfinished = rest[-_LONGEST_REPLY:]
        return finished


@dataclass(frozen=True)
class _SensorParameters:
    """The reply to PP."""

    model: str  # MODL
    min_distance: int  # DMIN, in mm; a smaller value is an error code
    max_distance: int  # DMAX, in mm; a larger value is an error code
    steps_per_turn: int  # ARES
    first_step: int  # AMIN
    last_step: int  # AMAX
    front_step: int  # AFRT
    rpm: int  # SCAN

    @property
    def beam_count(self) -> int:
        return self.last_step - self.first_step + 1

    @property
    def period(self) -> float:
        """The seconds between scans."""
        return 60 / self.rpm

    def check_against(self, rig: Lidar) -> None:
        """Raise `Fault` if the rig describes a different lidar."""
        rate = 1 / self.period
        resolution = 360 / self.steps_per_turn
        for name, expected, actual in ("rate", rig.rate, rate), ("resolution", rig.resolution, resolution):
            if not isclose(expected, actual, rel_tol=_RIG_TOLERANCE):
                raise Fault("lidar", f"the rig gives {name} = {expected:g}, but the device's is {actual:g}")
        if rig.field_of_view > (self.beam_count + 1) * resolution:
            span = (self.last_step - self.first_step) * resolution
            raise Fault("lidar", f"the rig gives field_of_view = {rig.field_of_view:g}, but the device's is {span:g}")

    def is_distance(self, values: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Whether each value is a distance, and not an error code."""
        return (values >= self.min_distance) & (values <= self.max_distance)

    def to_scan(self, distances: NDArray[np.int32], arrival: float) -> Scan:
        """Convert distances in millimetres, whose last byte came at the time `arrival`."""
        ranges = (distances / 1000).astype(np.float32)
        ranges[~self.is_distance(distances)] = np.nan
        codes = next((codes for prefix, codes in _ERROR_CODES.items() if self.model.startswith(prefix)), {})
        for code, meaning in codes.items():
            ranges[distances == code] = meaning
        step_angle = tau / self.steps_per_turn
        beam_interval = self.period / self.steps_per_turn
        middle_time = arrival - _TRANSFER_TIME - beam_interval * (self.beam_count - 1) / 2
        first_angle = (self.first_step - self.front_step) * step_angle
        return Scan(middle_time, first_angle, step_angle, ranges, beam_interval)


class Hokuyo:
    """A `LidarDevice` for a Hokuyo, which streams its scans."""

    def __init__(self, rig: Lidar, clock: Clock) -> None:
        self._clock = clock
        self._splitter = ReplySplitter()
        self._clock_offset = ClockOffsetEstimator(_STAMP_WRAP)
        self._last_stamp = -1
        self._last_distances = np.empty(0, np.int32)
        self._scan_arrival = -inf  # when the newest good scan would have arrived with no delay
        self._last_problem = ""  # what was wrong with the replies since then
        self._hardware_fault = ""
        self._link = Link("lidar", rig.port, _BAUD)
        try:
            self._reset_session()
            self._identify(rig)
            self._start_stream()
        except BaseException:
            self.close()
            raise

    def read(self) -> Scan:
        self._receive()
        silence = self._clock.now() - self._scan_arrival
        if silence > patience(self._parameters.period):
            raise Fault("lidar", f"no good scan for {silence:.2f} s: {self._last_problem or 'they are lost or late'}")
        return self._scan

    def close(self) -> None:
        with suppress(Fault):
            self._link.write(b"QT\n")
        self._link.close()

    def _reset_session(self) -> None:
        """End whatever an earlier program left running: half a request, a stream, or the time adjustment mode.

        A URG-04LX boots in SCIP 1.1, and is switched to 2.0 here. Other models refuse that request, which does no harm.
        """
        self._link.write(b"\nSCIP2.0\n")
        deadline = self._clock.now() + _DRAIN_TIME
        while self._clock.now() < deadline:
            self._clock.sleep(_POLL_PERIOD)
            self._link.read()
        if self._request(b"QT", _ACCEPTED, _UNDEFINED_COMMAND).status == _UNDEFINED_COMMAND:
            self._request(b"TM2", _ACCEPTED)
            self._request(b"QT", _ACCEPTED)

    def _identify(self, rig: Lidar) -> None:
        try:
            info = parse_fields(self._request(b"PP", _ACCEPTED).lines) | parse_fields(
                self._request(b"VV", _ACCEPTED).lines
            )
            keys = ("DMIN", "DMAX", "ARES", "AMIN", "AMAX", "AFRT", "SCAN")
            self._parameters = _SensorParameters(info["MODL"], *(int(info[key]) for key in keys))
            self.description = f"{info['MODL']}, firmware {info['FIRM']}, serial number {info['SERI']}"
            self._parameters.check_against(rig)
        except Fault:  # it is a ValueError, but already has its message
            raise
        except (GarbledReply, KeyError, ValueError, ZeroDivisionError) as error:
            raise Fault("lidar", "its reply to PP or VV is garbled or incomplete") from error

    def _start_stream(self) -> None:
        # The last five digits ask for a cluster count of 01, no skipped scans, and an unlimited number of scans.
        self._stream_request = b"MD%04d%04d01000" % (self._parameters.first_step, self._parameters.last_step)
        self._request(self._stream_request, _ACCEPTED)
        self._last_read_at = self._clock.now()
        deadline = self._last_read_at + _REPLY_TIMEOUT + 2 * self._parameters.period
        while self._scan_arrival == -inf:
            if self._clock.now() > deadline:
                raise Fault("lidar", f"no first scan: {self._last_problem or 'none arrived'}")
            self._clock.sleep(_POLL_PERIOD)
            self._receive()

    def _request(self, request: bytes, *allowed_statuses: str) -> Reply:
        """Send a request, and wait for its reply."""
        self._link.write(request + b"\n")
        deadline = self._clock.now() + _REPLY_TIMEOUT
        while self._clock.now() < deadline:
            self._clock.sleep(_POLL_PERIOD)
            for text in self._splitter.feed(self._link.read()):
                with suppress(GarbledReply):
                    reply = Reply.parse(text, request)
                    if reply.status not in allowed_statuses:
                        raise Fault("lidar", f"it refused {request.decode()} with status {reply.status!r}")
                    return reply
        raise Fault("lidar", f"no answer to {request.decode()}; check the port, and the lidar's own power lead")

    def _receive(self) -> None:
        """Read the port, and handle the newest reply that is not garbled."""
        previous_read_at = self._last_read_at
        self._last_read_at = self._clock.now()
        for text in reversed(self._splitter.feed(self._link.read())):
            try:
                self._handle_reply(Reply.parse(text, self._stream_request), previous_read_at)
                break
            except GarbledReply:
                self._last_problem = "they arrive garbled"
        if self._hardware_fault:
            raise Fault("lidar", self._hardware_fault)

    def _handle_reply(self, reply: Reply, previous_read_at: float) -> None:
        """Keep the reply's scan if it is good. Otherwise, record what is wrong."""
        if reply.status != _SCAN_STATUS:
            self._handle_error_status(reply.status)
            return
        stamp, distances = reply.scan(self._parameters.beam_count)
        if stamp == self._last_stamp:
            self._last_problem = "it is frozen: its clock stands still"
        elif np.array_equal(distances, self._last_distances) and self._parameters.is_distance(distances).any():
            self._last_problem = "it is frozen: the ranges repeat exactly"
        else:
            arrival = self._clock_offset.undelayed_arrival(stamp / 1000, previous_read_at, self._clock.now())
            if arrival is None or arrival <= self._scan_arrival:
                self._last_problem = "its clock has jumped"
            else:
                self._scan = self._parameters.to_scan(distances, arrival)
                self._scan_arrival = arrival
                self._last_problem = ""
        self._last_stamp = stamp
        self._last_distances = distances

    def _handle_error_status(self, status: str) -> None:
        code = int(status) if status.isdigit() else 0
        if code in _SELF_CHECK_STATUSES:
            self._last_problem = f"it is checking itself ({status})"
        else:
            self._last_problem = f"it sends none ({status})"
        if code in _HARDWARE_FAULT_STATUSES:
            self._hardware_fault = f"it reports a hardware fault (status {code})"
