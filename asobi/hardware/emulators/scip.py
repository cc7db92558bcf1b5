"""SCIP 2.0 as the lidar speaks it. It shares no code with the driver, so that the two cannot agree on a mistake."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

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
        text, numbers = untagged(request)[2:], []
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
