"""SCIP 2.0, the text protocol of Hokuyo's lidars, as the host reads it. The facts are from Hokuyo's urg_library."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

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
