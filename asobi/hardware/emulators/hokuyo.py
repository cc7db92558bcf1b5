"""A Hokuyo lidar at the rig's rate and resolution. Its texts are from a capture of a UTM-30LX, in hokuyoaist.

SCIP 2.0 as the lidar speaks it. It shares no code with the driver, so that the two cannot agree on a mistake.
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

_LINE_LENGTH = 64  # characters of scan data
_TAG_LENGTH = 16  # characters
_TAG = re.compile(rb"[\w .+@-]*")
# The parameters of a scan request: the width of each, and the status if it is not a number. GD and GE have three.
_PARAMETERS = ((4, "01"), (4, "02"), (2, "03"), (1, "06"), (2, "07"))


class Refusal(Exception):
    """Carries the status of a request that cannot be carried out."""


def summed(payload: bytes) -> bytes:
    return b"%b%c\n" % (payload, sum(payload) % 64 + ord("0"))


def characters(values: ArrayLike, width: int) -> bytes:
    digits = np.reshape(values, (-1, 1)) >> np.arange(6 * (width - 1), -1, -6) & 63
    return bytes((digits + ord("0")).astype(np.uint8))


def reply(echo: bytes, status: str, data: bytes = b"") -> bytes:
    return echo + b"\n" + summed(status.encode()) + data + b"\n"


def field_lines(fields: Mapping[str, object]) -> bytes:
    lines = (summed(f"{key}:{value}".encode()) for key, value in fields.items())
    return b"".join(line[:-2] + b";" + line[-2:] for line in lines)


def time_line(milliseconds: int) -> bytes:
    return summed(characters(milliseconds, 4))


def scan_lines(values: ArrayLike) -> bytes:
    text = characters(values, 3)
    return b"".join(summed(text[start : start + _LINE_LENGTH]) for start in range(0, len(text), _LINE_LENGTH))


def untagged(request: bytes) -> bytes:
    command, _, tag = request.partition(b";")
    if len(tag) > _TAG_LENGTH:
        raise Refusal("0G")
    if not _TAG.fullmatch(tag):
        raise Refusal("0H")
    return command


@dataclass
class Order:
    """A request for one scan (GD, GE) or a stream (MD, ME)."""

    request: bytes
    first: int  # step
    last: int  # step
    cluster: int  # steps in each value
    skip: int = 0  # sweeps between scans
    left: int = 1  # scans to come; 0 for no end

    @classmethod
    def parse(cls, request: bytes, last_step: int) -> Self:
        text = untagged(request)[2:]
        numbers = []
        parameters = _PARAMETERS if request.startswith(b"M") else _PARAMETERS[:3]
        if surplus := len(text) - sum(width for width, _ in parameters):
            raise Refusal("0D" if surplus > 0 else "0C")
        for width, status in parameters:
            if not text[:width].isdigit():
                raise Refusal(status)
            numbers.append(int(text[:width]))
            text = text[width:]
        order = cls(request, *numbers)
        if order.last > last_step:
            raise Refusal("04")
        if order.last < order.first:
            raise Refusal("05")
        return order

    @property
    def streams(self) -> bool:
        return self.request.startswith(b"M")

    @property
    def has_intensities(self) -> bool:
        return self.request[1:2] == b"E"

    @property
    def echo(self) -> bytes:
        """In a stream it counts the scans that are still to come."""
        command, mark, tag = self.request.partition(b";")
        return b"%b%02d%b%b" % (command[:-2], self.left, mark, tag) if self.streams else self.request


_BAUD = 12e6  # bit/s, full-speed USB
_SPAN = 270  # degrees
_INTENSITY = 1800  # typical of the capture
_SELF_CHECK, _HARDWARE_FAULT, _RESUMED, _WELL = range(21, 50), range(50, 98), 98, 99  # statuses in a stream
_LONGEST_REQUEST = 64  # bytes; a real one has at most 32
_SLACK = 1e-9  # s, so that rounding does not put a sweep off to the next call
_VERSION = {
    "VEND": "Hokuyo Automatic Co.,Ltd.",
    "PROD": "SOKUIKI Sensor TOP-URG UTM-30LX",
    "FIRM": "P.1.05(17/Apr./2009)",
    "PROT": "SCIP 2.0",
    "SERI": "00903971",
}


@dataclass(frozen=True)
class Model:
    name: str
    nearest: int  # mm
    farthest: int  # mm
    no_echo: int  # the code that it sends in place of a distance
    weak_echo: int  # likewise, for a beam that the body has lost
    too_near: int  # likewise
    steps: tuple[int, int, int] | None = None  # the first, the front and the last; otherwise they suit the rig
    boots_in_scip_1: bool = False


# The codes are from tables 4 and 3 of Hokuyo's SCIP 2.0 specification. The URG has none for a thing that is too near.
UTM_30LX = Model("UTM-30LX(Hokuyo Automatic Co.,Ltd.)", 23, 60000, no_echo=1, weak_echo=5, too_near=2)
URG_04LX = Model(
    "URG-04LX(Hokuyo Automatic Co.,Ltd.)",
    20,
    5600,
    no_echo=0,
    weak_echo=1,
    too_near=6,
    steps=(44, 384, 725),
    boots_in_scip_1=True,
)
# No table of the maker's was found for this one. Its 65533 is seen in users' scans, and its other codes are assumed.
UST_10LX = Model("UST-10LX", 20, 30000, no_echo=65533, weak_echo=1, too_near=2)


class HokuyoEmulator:
    frozen = False
    """Every scan repeats the last one's ranges, under a stamp that runs."""
    clock_stopped = False
    """Every scan has the last one's stamp."""
    status = _WELL
    """Sent in place of scans: 21 to 49 pause a stream for a self-check, and 50 to 97, a hardware fault, end it."""

    def __init__(self, rig: Lidar, beams: Beams, model: Model = UTM_30LX) -> None:
        self.wire = Wire(_BAUD)
        self.port = self.wire.port
        self._beams = beams
        self._model = model
        self._in_scip_1 = model.boots_in_scip_1
        self._max_range = min(rig.max_range, model.farthest / 1000)
        self._rpm = round(60 * rig.rate)
        self._steps_a_turn = round(360 / rig.resolution)
        self._period = 60 / self._rpm
        front = round(max(_SPAN, rig.field_of_view) / 360 * self._steps_a_turn / 2)
        steps = model.steps or (0, front, min(2 * front, self._steps_a_turn - 1))
        self._first_step, self._front, self._last_step = steps
        self._angles = (np.arange(self._last_step + 1) - self._front) * tau / self._steps_a_turn
        self._powered = self._laser_on = self._in_clock_mode = self._paused = False
        self._clock_zero = self._middle = 0.0  # s; `_middle` is that of the next sweep to be sent
        self._order: Order | None = None
        self._stamp = 0
        self._flicker = np.random.default_rng(0)
        self._measured = self._distances = np.empty(0, np.int64)  # the last sweep, as the body gave it and as sent
        self._unfinished = b""

    def advance(self, now: float) -> None:
        if not self._powered:
            self._powered = True
            self._clock_zero = now
            self._middle = now
        for time, data in self.wire.receive(now):
            *requests, rest = re.split(rb"[\r\n]", self._unfinished + data)
            self._unfinished = rest[:_LONGEST_REQUEST]
            for request in filter(None, requests):
                self.wire.send(self._answer(request[:_LONGEST_REQUEST], time), time)
        if self._order and now + _SLACK >= self._middle:
            self._middle += self._period * floor((now + _SLACK - self._middle) / self._period)
            self._sweep(self._order)
        self.wire.deliver(now)

    def close(self) -> None:
        self.wire.unplug()

    def _answer(self, request: bytes, time: float) -> bytes:
        if self._in_scip_1:  # as Hokuyo's urg_library expects: a status of one character, with no sum
            self._in_scip_1 = request != b"SCIP2.0"
            return request + (b"\nE\n\n" if self._in_scip_1 else b"\n0\n\n")
        try:
            command = untagged(request)
            if command[:2] == b"TM":
                return reply(request, "00", self._clock_mode(command[2:], time))
            if self._in_clock_mode:
                raise Refusal("0E")
            if command[:2] in (b"GD", b"GE", b"MD", b"ME"):
                order = Order.parse(request, self._last_step)
                self._take(order, time)
                return reply(request, "00") if order.streams else b""
            return reply(request, "00", self._obey(command, time))
        except Refusal as refusal:
            return reply(request, str(refusal))

    def _obey(self, command: bytes, time: float) -> bytes:
        match command:
            case b"VV":
                return field_lines(_VERSION)
            case b"PP":
                limits = {"MODL": self._model.name, "DMIN": self._model.nearest, "DMAX": self._model.farthest}
                steps = {"ARES": self._steps_a_turn, "AMIN": self._first_step, "AMAX": self._last_step}
                return field_lines(limits | steps | {"AFRT": self._front, "SCAN": self._rpm})
            case b"II":
                return field_lines(self._state(time))
            case b"BM":
                if self.status in _HARDWARE_FAULT or self._laser_on:
                    raise Refusal("01" if self.status in _HARDWARE_FAULT else "02")
                self._laser_on = True
            case b"QT":
                self._order = None
                self._laser_on = False
            case b"RS":
                self._order = None
                self._laser_on = False
                self._clock_zero = time
            case _:
                raise Refusal("0E")
        return b""

    def _state(self, time: float) -> dict[str, str]:
        return {
            "MODL": self._model.name,
            "LASR": "ON" if self._laser_on else "OFF",
            "SCSP": f"Initial({self._rpm}[rpm])<-Default setting by user",
            "MESM": "CLASSIC",
            "SBPS": "USB Full Speed",
            "TIME": f"{self._milliseconds(time):06X}",
            "STAT": f"Trouble {self.status}." if self.status in _HARDWARE_FAULT else "Sensor works well.",
        }

    def _clock_mode(self, step: bytes, time: float) -> bytes:
        refusals = {b"0": "02"} if self._in_clock_mode else {b"1": "04", b"2": "03"}
        if step in refusals or step not in (b"0", b"1", b"2"):
            raise Refusal(refusals.get(step, "01"))
        self._in_clock_mode = step != b"2"
        self._order = None
        self._laser_on = False
        return time_line(self._milliseconds(time)) if step == b"1" else b""

    def _take(self, order: Order, time: float) -> None:
        if not (order.streams or self._laser_on):
            raise Refusal("10")
        self._order = order
        self._laser_on = True
        self._middle += self._period * ceil((time + self._period / 2 - self._middle) / self._period)

    def _sweep(self, order: Order) -> None:
        status = _RESUMED if self._paused and self.status == _WELL else self.status
        data = b""
        self._paused = status in _SELF_CHECK
        if status in _HARDWARE_FAULT:
            self._order = None
            self._laser_on = False
        elif status == _WELL:
            data = self._scan(order)
            if order.left == 1:
                self._order = None
                self._laser_on = not order.streams
            order.left = max(order.left - 1, 0)
        elif not order.streams:
            self._middle += self._period
            return
        end = self._middle + self._period * (self._last_step - self._front) / self._steps_a_turn
        self.wire.send(reply(order.echo, "00" if data and not order.streams else str(status), data), end)
        self._middle += self._period * (1 + order.skip)

    def _scan(self, order: Order) -> bytes:
        if not self.clock_stopped:
            self._stamp = self._milliseconds(self._middle - self._period / 2)  # when the beam faced backwards
        if not (self.frozen and self._distances.size):
            before = self._measured
            self._measured = self._measure()
            self._distances = self._measured
            if np.array_equal(before, self._measured):  # a rig without noise must not look frozen
                self._distances = before + self._is_distance(before) * self._flicker.integers(2, size=len(before))
        values = self._clustered(self._distances[order.first : order.last + 1], max(order.cluster, 1))
        if order.has_intensities:
            values = np.column_stack([values, _INTENSITY * self._is_distance(values)])
        return time_line(self._stamp) + scan_lines(values)

    def _measure(self) -> NDArray[np.int64]:
        scan = self._beams.scan()
        turned = (self._angles - scan.first_angle) * copysign(1, scan.step)
        beams = ((turned + abs(scan.step) / 2) % tau / abs(scan.step)).astype(np.int64)
        ranges = np.append(scan.ranges, np.inf)[np.minimum(beams, len(scan.ranges))]
        distances = np.rint(1000 * ranges)
        distances[distances < self._model.nearest] = self._model.too_near
        distances[ranges > self._max_range] = self._model.no_echo
        distances[np.isnan(ranges)] = self._model.weak_echo
        return np.asarray(distances, np.int64)

    def _milliseconds(self, time: float) -> int:
        return floor(1000 * (time - self._clock_zero)) % 2**24

    def _is_distance(self, values: NDArray[np.int64]) -> NDArray[np.bool_]:
        return (values >= self._model.nearest) & (values <= self._model.farthest)

    def _clustered(self, distances: NDArray[np.int64], size: int) -> NDArray[np.int64]:
        """The least distance of each group of steps. An error code stands for a group only if it has nothing else."""
        last_resort = 2**18  # more than three characters can hold
        ranked = distances + last_resort * ~self._is_distance(distances)
        return np.minimum.reduceat(ranked, np.arange(0, len(ranked), size)) % last_resort
