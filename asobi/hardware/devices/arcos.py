"""The packets of ARCOS, the firmware of Pioneer robots. The facts are from the maker's ARIA library, and p2os."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from math import radians
from typing import Self

_HEADER = b"\xfa\xfb"
_POSITIVE, _NEGATIVE = 0x3B, 0x1B  # marks before an argument's magnitude
_STATUS_TYPES = b"\x32", b"\x33"
_STATUS = struct.Struct("<xHHhhhBBBxxHxB")
_SONAR_READING = 3  # bytes
_BATTERY_AT, _TURN_RATE_AT = 5, 8  # bytes after the sonar readings; older firmware stops short of them
_TURN_PER_WHEEL_SPEED = 0.0056  # rad/mm, from ARIA's p3dx-sh.p
_TURN_RATE_UNIT = radians(0.1)  # rad/s
_MOTORS_ON, _STOP_SWITCH = 1 << 0, 1 << 5  # flags

_FRAMING = 5  # bytes in a packet besides its payload
SYNC0, SYNC1, SYNC2 = range(3)  # what the first three command numbers mean until there is a connection


class Command(IntEnum):
    OPEN = 1
    CLOSE = 2
    ENABLE = 4
    SETA = 5  # mm/s²; a negative one sets the deceleration
    SETV = 6  # mm/s
    SETRV = 10  # degrees/s
    VEL = 11  # mm/s
    RVEL = 21  # degrees/s
    SETRA = 23  # degrees/s², with signs as for SETA
    SONAR = 28
    STOP = 29
    BUMPSTALL = 44


def checksum(payload: bytes) -> bytes:
    """Alone in the protocol, its words and the sum itself have their high byte first."""
    total = sum(struct.unpack_from(f">{len(payload) // 2}H", payload)) & 0xFFFF
    return struct.pack(">H", total ^ payload[-1] if len(payload) % 2 else total)


def packet(command: int, argument: int | None = None) -> bytes:
    payload = bytes([command])
    if argument is not None:
        payload += struct.pack("<BH", _NEGATIVE if argument < 0 else _POSITIVE, abs(argument))
    return _HEADER + bytes([len(payload) + 2]) + payload + checksum(payload)


class Unpacker:
    """Finds the payloads in a stream. It looks past an unfinished packet, whose length may be what was damaged."""

    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        stream = self.unfinished + data
        payloads = []
        searched = 0
        kept = max(len(stream) - len(_HEADER), 0)
        while 0 <= (start := stream.find(_HEADER, searched)) < len(stream) - len(_HEADER):
            end = start + 3 + stream[start + 2]
            payload = stream[start + 3 : end - 2]
            searched = start + 1
            if end > len(stream):
                kept = min(kept, start)
            elif payload and checksum(payload) == stream[end - 2 : end]:
                payloads.append(payload)
                searched = end
                kept = max(len(stream) - len(_HEADER), end)
        self.unfinished = stream[kept:]
        return payloads


@dataclass(frozen=True)
class Status:
    """A server information packet."""

    pose: tuple[int, int, int]  # x and y in the subclass's unit, of which 15 bits count; heading in 4096ths of a turn
    wheel_speeds: tuple[int, int]  # mm/s, left and right
    turn_rate: float  # rad/s
    voltage: float  # V
    stalled: bool
    bumped: bool
    motors_on: bool
    stop_switch: bool
    size: int  # bytes on the line

    @classmethod
    def parse(cls, payload: bytes) -> Self | None:
        """None for a packet of another type."""
        if not payload.startswith(_STATUS_TYPES) or len(payload) < _STATUS.size:
            return None
        x, y, heading, left, right, battery, rear, front, flags, sonars = _STATUS.unpack_from(payload)
        turn_rate = (right - left) / 2 * _TURN_PER_WHEEL_SPEED
        extras = payload[_STATUS.size + sonars * _SONAR_READING :]
        if len(extras) >= _BATTERY_AT + 2:
            battery = struct.unpack_from("<H", extras, _BATTERY_AT)[0]
        if len(extras) >= _TURN_RATE_AT + 2:
            turn_rate = struct.unpack_from("<h", extras, _TURN_RATE_AT)[0] * _TURN_RATE_UNIT
        return cls(
            pose=(x, y, heading),
            wheel_speeds=(left, right),
            turn_rate=turn_rate,
            voltage=battery / 10,
            stalled=bool((rear | front) & 1),
            bumped=bool((rear | front) >> 1),
            motors_on=bool(flags & _MOTORS_ON),
            stop_switch=bool(flags & _STOP_SWITCH),
            size=len(payload) + _FRAMING,
        )
