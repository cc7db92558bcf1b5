"""The emulator of a Hokuyo lidar, which speaks SCIP 2.0 at the rig's rate and resolution.

Its texts are from a capture of a UTM-30LX, in hokuyoaist. It shares no code with the driver, so that the two cannot
agree on a mistake. A step is Hokuyo's unit of angle, with one beam for each.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, copysign, floor, tau
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.hardware.emulators.interface import Beams
from asobi.hardware.emulators.wire import Wire
from asobi.rigs.parts import Lidar

_BAUD = 12e6  # bit/s, full-speed USB
_MIN_FIELD_OF_VIEW = 270  # degrees
_INTENSITY = 1800  # typical of the capture
_TIME_EPSILON = 1e-9  # s, so that rounding does not put a sweep off to the next call
_VERSION_FIELDS = {
    "VEND": "Hokuyo Automatic Co.,Ltd.",
    "PROD": "SOKUIKI Sensor TOP-URG UTM-30LX",
    "FIRM": "P.1.05(17/Apr./2009)",
    "PROT": "SCIP 2.0",
    "SERI": "00903971",
}

_LINE_LENGTH = 64  # characters of scan data
_LONGEST_REQUEST = 64  # bytes; a real one has at most 32
# A request may end with a semicolon and a tag, which the reply echoes.
_MAX_TAG_LENGTH = 16  # characters
_TAG_PATTERN = re.compile(rb"[\w .+@-]*")
# These are the parameters of a scan request, in the order of its fields. Each has its width, and the status that is
# sent if it is not a number. GD and GE have only the first three.
_SCAN_PARAMETERS = ((4, "01"), (4, "02"), (2, "03"), (1, "06"), (2, "07"))

# The statuses in a stream.
_SELF_CHECK_STATUSES = range(21, 50)
_HARDWARE_FAULT_STATUSES = range(50, 98)
_RESUMED_STATUS = 98
_SCAN_STATUS = 99


@dataclass(frozen=True)
class HokuyoModel:
    """What differs between models. The error codes are sent in place of a distance."""

    name: str
    min_distance: int  # mm
    max_distance: int  # mm
    no_echo_code: int
    weak_echo_code: int  # for a beam that the simulated lidar has lost
    too_near_code: int
    steps: tuple[int, int, int] | None = None  # the first, the front and the last; by default they suit the rig
    boots_in_scip_1: bool = False


# The codes are from tables 4 and 3 of Hokuyo's SCIP 2.0 specification. The URG has none for an object that is too near.
UTM_30LX = HokuyoModel(
    "UTM-30LX(Hokuyo Automatic Co.,Ltd.)", 23, 60000, no_echo_code=1, weak_echo_code=5, too_near_code=2
)
URG_04LX = HokuyoModel(
    "URG-04LX(Hokuyo Automatic Co.,Ltd.)",
    20,
    5600,
    no_echo_code=0,
    weak_echo_code=1,
    too_near_code=6,
    steps=(44, 384, 725),
    boots_in_scip_1=True,
)
# No table of the maker's was found for this one. Its 65533 is seen in users' scans, and its other codes are assumed.
UST_10LX = HokuyoModel("UST-10LX", 20, 30000, no_echo_code=65533, weak_echo_code=1, too_near_code=2)


class RequestError(Exception):
    """A request cannot be carried out. The argument is the status of the reply."""


def checksummed_line(payload: bytes) -> bytes:
    """Return a whole line: the payload, its checksum and a line feed."""
    return b"%b%c\n" % (payload, sum(payload) % 64 + ord("0"))


def encode_numbers(values: ArrayLike, width: int) -> bytes:
    """Encode each number as `width` characters of six bits, the most significant first."""
    shifts = np.arange(6 * (width - 1), -1, -6)
    digits = (np.reshape(values, (-1, 1)) >> shifts) & 63
    return bytes((digits + ord("0")).astype(np.uint8))


def time_line(milliseconds: int) -> bytes:
    """Return the line of a time stamp."""
    return checksummed_line(encode_numbers(milliseconds, 4))


def scan_lines(values: ArrayLike) -> bytes:
    """Return the data lines of a scan."""
    text = encode_numbers(values, 3)
    return b"".join(checksummed_line(text[start : start + _LINE_LENGTH]) for start in range(0, len(text), _LINE_LENGTH))


def _field_lines(fields: Mapping[str, object]) -> bytes:
    """Return the lines of a reply to VV, PP or II. A semicolon, which is not summed, comes before each checksum."""
    lines = (checksummed_line(f"{key}:{value}".encode()) for key, value in fields.items())
    return b"".join(line[:-2] + b";" + line[-2:] for line in lines)


def encode_reply(echo: bytes, status: str, data: bytes = b"") -> bytes:
    """Return a whole reply: the echo of the request, the status, the data lines, and an empty line."""
    return echo + b"\n" + checksummed_line(status.encode()) + data + b"\n"


def _strip_tag(request: bytes) -> bytes:
    command, _, tag = request.partition(b";")
    if len(tag) > _MAX_TAG_LENGTH:
        raise RequestError("0G")
    if not _TAG_PATTERN.fullmatch(tag):
        raise RequestError("0H")
    return command


@dataclass
class ScanRequest:
    """A request for one scan (GD, GE) or for a stream of scans (MD, ME)."""

    text: bytes
    start_step: int  # the first step to send
    end_step: int  # the last step to send
    cluster_count: int  # steps in each value
    scan_interval: int = 0  # sweeps that are skipped between scans
    scans_left: int = 1  # 0 for no end

    @classmethod
    def parse(cls, text: bytes, max_step: int) -> Self:
        """Parse a request. Raise `RequestError` if it is malformed, or asks for steps beyond `max_step`."""
        digits = _strip_tag(text)[2:]
        parameters = _SCAN_PARAMETERS if text.startswith(b"M") else _SCAN_PARAMETERS[:3]
        surplus = len(digits) - sum(width for width, _ in parameters)
        if surplus:
            raise RequestError("0D" if surplus > 0 else "0C")
        numbers = []
        for width, status in parameters:
            if not digits[:width].isdigit():
                raise RequestError(status)
            numbers.append(int(digits[:width]))
            digits = digits[width:]
        request = cls(text, *numbers)
        if request.end_step > max_step:
            raise RequestError("04")
        if request.end_step < request.start_step:
            raise RequestError("05")
        return request

    @property
    def is_stream(self) -> bool:
        return self.text.startswith(b"M")

    @property
    def has_intensities(self) -> bool:
        return self.text[1:2] == b"E"

    @property
    def echo(self) -> bytes:
        """The first line of a reply. In a stream, its last two digits count the scans that are still to come."""
        if not self.is_stream:
            return self.text
        command, semicolon, tag = self.text.partition(b";")
        return b"%b%02d%b%b" % (command[:-2], self.scans_left, semicolon, tag)


class HokuyoEmulator:
    """An `Emulator` of a Hokuyo. Set the attributes below, or `wire.trouble`, to inject faults."""

    frozen = False
    """Every scan repeats the last one's ranges, but its stamp advances."""
    clock_stopped = False
    """Every scan has the last one's stamp."""
    status = _SCAN_STATUS
    """The status of a stream. 21 to 49 pause it for a self-check, and 50 to 97 end it with a hardware fault."""

    def __init__(self, rig: Lidar, beams: Beams, model: HokuyoModel = UTM_30LX) -> None:
        self.wire = Wire(_BAUD)
        self.port = self.wire.port
        self._beams = beams
        self._model = model
        self._in_scip_1 = model.boots_in_scip_1
        self._max_range = min(rig.max_range, model.max_distance / 1000)
        self._rpm = round(60 * rig.rate)
        self._steps_per_turn = round(360 / rig.resolution)
        self._period = 60 / self._rpm
        front = round(max(_MIN_FIELD_OF_VIEW, rig.field_of_view) / 360 * self._steps_per_turn / 2)
        steps = model.steps or (0, front, min(2 * front, self._steps_per_turn - 1))
        self._first_step, self._front_step, self._last_step = steps
        self._angles = (np.arange(self._last_step + 1) - self._front_step) * tau / self._steps_per_turn
        self._powered = False
        self._laser_on = False
        self._in_time_adjust_mode = False
        self._paused = False
        self._clock_zero = 0.0  # s, when the lidar's own clock read 0
        self._sweep_middle = 0.0  # s, the middle of the next sweep to be sent
        self._scan_request: ScanRequest | None = None
        self._stamp = 0
        self._random = np.random.default_rng(0)
        self._simulated_distances = np.empty(0, np.int64)  # the last sweep, as the simulation gave it
        self._sent_distances = np.empty(0, np.int64)  # the same sweep, as it was sent
        self._unfinished_request = b""

    def advance(self, now: float) -> None:
        if not self._powered:
            self._powered = True
            self._clock_zero = now
            self._sweep_middle = now
        for time, data in self.wire.receive(now):
            *requests, rest = re.split(rb"[\r\n]", self._unfinished_request + data)
            self._unfinished_request = rest[:_LONGEST_REQUEST]
            for request in filter(None, requests):
                self.wire.send(self._answer(request[:_LONGEST_REQUEST], time), time)
        if self._scan_request and now + _TIME_EPSILON >= self._sweep_middle:
            missed_sweeps = floor((now + _TIME_EPSILON - self._sweep_middle) / self._period)
            self._sweep_middle += self._period * missed_sweeps
            self._send_sweep(self._scan_request)
        self.wire.deliver(now)

    def close(self) -> None:
        self.wire.unplug()

    # Requests.

    def _answer(self, request: bytes, time: float) -> bytes:
        """Carry out a request, and return its immediate reply, which is empty for a single scan."""
        if self._in_scip_1:  # as Hokuyo's urg_library expects, the status has one character and no checksum
            self._in_scip_1 = request != b"SCIP2.0"
            return request + (b"\nE\n\n" if self._in_scip_1 else b"\n0\n\n")
        try:
            command = _strip_tag(request)
            if command[:2] == b"TM":
                return encode_reply(request, "00", self._time_adjust(command[2:], time))
            if self._in_time_adjust_mode:
                raise RequestError("0E")
            if command[:2] in (b"GD", b"GE", b"MD", b"ME"):
                scan_request = ScanRequest.parse(request, self._last_step)
                self._start_scanning(scan_request, time)
                return encode_reply(request, "00") if scan_request.is_stream else b""
            return encode_reply(request, "00", self._execute(command, time))
        except RequestError as refusal:
            return encode_reply(request, str(refusal))

    def _execute(self, command: bytes, time: float) -> bytes:
        """Carry out a command that has no parameters, and return the data lines of its reply."""
        match command:
            case b"VV":
                return _field_lines(_VERSION_FIELDS)
            case b"PP":
                return _field_lines(self._parameter_fields())
            case b"II":
                return _field_lines(self._state_fields(time))
            case b"BM":  # laser on
                if self.status in _HARDWARE_FAULT_STATUSES:
                    raise RequestError("01")
                if self._laser_on:
                    raise RequestError("02")
                self._laser_on = True
            case b"QT":  # laser off
                self._stop_scanning()
            case b"RS":  # reset
                self._stop_scanning()
                self._clock_zero = time
            case _:
                raise RequestError("0E")
        return b""

    def _parameter_fields(self) -> dict[str, object]:
        return {
            "MODL": self._model.name,
            "DMIN": self._model.min_distance,
            "DMAX": self._model.max_distance,
            "ARES": self._steps_per_turn,
            "AMIN": self._first_step,
            "AMAX": self._last_step,
            "AFRT": self._front_step,
            "SCAN": self._rpm,
        }

    def _state_fields(self, time: float) -> dict[str, str]:
        return {
            "MODL": self._model.name,
            "LASR": "ON" if self._laser_on else "OFF",
            "SCSP": f"Initial({self._rpm}[rpm])<-Default setting by user",
            "MESM": "CLASSIC",
            "SBPS": "USB Full Speed",
            "TIME": f"{self._milliseconds(time):06X}",
            "STAT": f"Trouble {self.status}." if self.status in _HARDWARE_FAULT_STATUSES else "Sensor works well.",
        }

    def _time_adjust(self, control_code: bytes, time: float) -> bytes:
        """Carry out TM. The code 0 enters the time adjustment mode, 1 asks for the time, and 2 leaves the mode."""
        refusals = {b"0": "02"} if self._in_time_adjust_mode else {b"1": "04", b"2": "03"}
        if control_code in refusals or control_code not in (b"0", b"1", b"2"):
            raise RequestError(refusals.get(control_code, "01"))
        self._in_time_adjust_mode = control_code != b"2"
        self._stop_scanning()
        return time_line(self._milliseconds(time)) if control_code == b"1" else b""

    def _milliseconds(self, time: float) -> int:
        """Return the reading of the lidar's own 24-bit clock."""
        return floor(1000 * (time - self._clock_zero)) % 2**24

    # Scans.

    def _start_scanning(self, request: ScanRequest, time: float) -> None:
        if not (request.is_stream or self._laser_on):
            raise RequestError("10")
        self._scan_request = request
        self._laser_on = True
        # The first scan is that of the first sweep which starts after the request.
        self._sweep_middle += self._period * ceil((time + self._period / 2 - self._sweep_middle) / self._period)

    def _stop_scanning(self) -> None:
        self._scan_request = None
        self._laser_on = False

    def _send_sweep(self, request: ScanRequest) -> None:
        """Send the scan of the sweep that is due, or a status in its place."""
        status = _RESUMED_STATUS if self._paused and self.status == _SCAN_STATUS else self.status
        data = b""
        self._paused = status in _SELF_CHECK_STATUSES
        if status in _HARDWARE_FAULT_STATUSES:
            self._stop_scanning()
        elif status == _SCAN_STATUS:
            data = self._scan_data(request)
            if request.scans_left == 1:
                self._scan_request = None
                self._laser_on = not request.is_stream
            request.scans_left = max(request.scans_left - 1, 0)
        elif not request.is_stream:  # a single scan waits until the self-check is over
            self._sweep_middle += self._period
            return
        sweep_end = self._sweep_middle + self._period * (self._last_step - self._front_step) / self._steps_per_turn
        status_text = "00" if data and not request.is_stream else str(status)
        self.wire.send(encode_reply(request.echo, status_text, data), sweep_end)
        self._sweep_middle += self._period * (1 + request.scan_interval)

    def _scan_data(self, request: ScanRequest) -> bytes:
        """Measure a sweep, and return the lines of its stamp and its values."""
        if not self.clock_stopped:
            self._stamp = self._milliseconds(self._sweep_middle - self._period / 2)  # when the beam faced backwards
        if not (self.frozen and self._sent_distances.size):
            previous = self._simulated_distances
            self._simulated_distances = self._measure()
            self._sent_distances = self._simulated_distances
            if np.array_equal(previous, self._simulated_distances):  # a rig without noise must not look frozen
                noise = self._random.integers(2, size=len(previous))
                self._sent_distances = previous + self._is_distance(previous) * noise
        distances = self._sent_distances[request.start_step : request.end_step + 1]
        values = self._cluster(distances, max(request.cluster_count, 1))
        if request.has_intensities:
            values = np.column_stack([values, _INTENSITY * self._is_distance(values)])
        return time_line(self._stamp) + scan_lines(values)

    def _measure(self) -> NDArray[np.int64]:
        """Return each step's distance in millimetres or its error code, from the nearest simulated beam."""
        scan = self._beams.scan()
        angles_from_first = (self._angles - scan.first_angle) * copysign(1, scan.step)
        beams = ((angles_from_first + abs(scan.step) / 2) % tau / abs(scan.step)).astype(np.int64)
        ranges = np.append(scan.ranges, np.inf)[np.minimum(beams, len(scan.ranges))]  # +inf outside the simulated view
        distances = np.rint(1000 * ranges)
        distances[distances < self._model.min_distance] = self._model.too_near_code
        distances[ranges > self._max_range] = self._model.no_echo_code
        distances[np.isnan(ranges)] = self._model.weak_echo_code
        return np.asarray(distances, np.int64)

    def _is_distance(self, values: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether each value is a distance, and not an error code."""
        return (values >= self._model.min_distance) & (values <= self._model.max_distance)

    def _cluster(self, distances: NDArray[np.int64], size: int) -> NDArray[np.int64]:
        """Return the shortest distance in each group of `size` steps, or an error code if the group has only those."""
        error_penalty = 2**18  # more than three characters can hold
        ranked = distances + error_penalty * ~self._is_distance(distances)
        return np.minimum.reduceat(ranked, np.arange(0, len(ranked), size)) % error_penalty
