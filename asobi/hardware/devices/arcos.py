"""The packets of ARCOS, the firmware of Pioneer robots. The facts are from the maker's ARIA library, and from p2os.

A packet is a two-byte header, a count of the bytes that follow, a payload, and a two-byte checksum.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum
from math import radians
from typing import Self

SYNC0, SYNC1, SYNC2 = range(3)  # what the first three command numbers mean until there is a connection

_HEADER = b"\xfa\xfb"
_PAYLOAD_START = 3  # bytes of the header and the count
_CHECKSUM_SIZE = 2  # bytes
_POSITIVE_ARGUMENT = 0x3B  # the argument type, which comes before the argument's magnitude
_NEGATIVE_ARGUMENT = 0x1B

_STATUS_TYPES = (b"\x32", b"\x33")  # stopped, and moving
_STATUS_FIELDS = struct.Struct("<xHHhhhBBBxxHxB")  # up to the count of sonar readings
_SONAR_READING_SIZE = 3  # bytes
# Two fields come this many bytes after the sonar readings. Older firmware does not send them.
_BATTERY_OFFSET = 5
_TURN_RATE_OFFSET = 8
_TURN_PER_WHEEL_SPEED = 0.0056  # rad/mm, from ARIA's p3dx-sh.p
_TURN_RATE_UNIT = radians(0.1)  # rad/s
_MOTORS_ON_FLAG = 1 << 0
_STOP_SWITCH_FLAG = 1 << 5


class Command(IntEnum):
    """The command numbers, under the maker's names."""

    OPEN = 1
    CLOSE = 2
    ENABLE = 4  # turns the motors on or off
    SETA = 5  # the acceleration in mm/s²; a negative one sets the deceleration
    SETV = 6  # the highest speed in mm/s
    SETRV = 10  # the highest turn rate in degrees/s
    VEL = 11  # the speed in mm/s
    RVEL = 21  # the turn rate in degrees/s
    SETRA = 23  # the turning acceleration in degrees/s², with signs as for SETA
    SONAR = 28
    STOP = 29
    BUMPSTALL = 44  # chooses the bumpers that stop the robot


def checksum(payload: bytes) -> bytes:
    """Sum the payload as 16-bit words. Unlike the rest of the protocol, the words and the sum are big-endian."""
    total = sum(struct.unpack_from(f">{len(payload) // 2}H", payload)) & 0xFFFF
    if len(payload) % 2:
        total ^= payload[-1]
    return struct.pack(">H", total)


def encode_packet(command: int, argument: int | None = None) -> bytes:
    """Return the whole packet for a command."""
    payload = bytes([command])
    if argument is not None:
        argument_type = _NEGATIVE_ARGUMENT if argument < 0 else _POSITIVE_ARGUMENT
        payload += struct.pack("<BH", argument_type, abs(argument))
    return _HEADER + bytes([len(payload) + _CHECKSUM_SIZE]) + payload + checksum(payload)


class PacketParser:
    """Finds the packets in a byte stream. It searches past an unfinished packet, whose count may be damaged."""

    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        """Add `data` to the stream, and return the payloads of the good packets that it completes."""
        stream = self.unfinished + data
        payloads = []
        search_from = 0
        keep_from = max(len(stream) - len(_HEADER), 0)
        while 0 <= (start := stream.find(_HEADER, search_from)) < len(stream) - len(_HEADER):
            end = start + _PAYLOAD_START + stream[start + len(_HEADER)]
            payload = stream[start + _PAYLOAD_START : end - _CHECKSUM_SIZE]
            search_from = start + 1
            if end > len(stream):
                keep_from = min(keep_from, start)
            elif payload and checksum(payload) == stream[end - _CHECKSUM_SIZE : end]:
                payloads.append(payload)
                search_from = end
                keep_from = max(len(stream) - len(_HEADER), end)
        self.unfinished = stream[keep_from:]
        return payloads


@dataclass(frozen=True)
class StatusPacket:
    """A status packet, which the maker calls a server information packet (SIP)."""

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
        """Decode a payload. Return None if it is not that of a status packet."""
        if not payload.startswith(_STATUS_TYPES) or len(payload) < _STATUS_FIELDS.size:
            return None
        x, y, heading, left, right, decivolts, rear, front, flags, sonar_count = _STATUS_FIELDS.unpack_from(payload)
        turn_rate = (right - left) / 2 * _TURN_PER_WHEEL_SPEED
        extras = payload[_STATUS_FIELDS.size + sonar_count * _SONAR_READING_SIZE :]
        if len(extras) >= _BATTERY_OFFSET + 2:
            decivolts = struct.unpack_from("<H", extras, _BATTERY_OFFSET)[0]
        if len(extras) >= _TURN_RATE_OFFSET + 2:
            turn_rate = struct.unpack_from("<h", extras, _TURN_RATE_OFFSET)[0] * _TURN_RATE_UNIT
        stall_and_bumpers = rear | front  # in each byte, bit 0 is a wheel's stall and the other bits are bumpers
        return cls(
            pose=(x, y, heading),
            wheel_speeds=(left, right),
            turn_rate=turn_rate,
            voltage=decivolts / 10,
            stalled=bool(stall_and_bumpers & 1),
            bumped=bool(stall_and_bumpers >> 1),
            motors_on=bool(flags & _MOTORS_ON_FLAG),
            stop_switch=bool(flags & _STOP_SWITCH_FLAG),
            size=_PAYLOAD_START + len(payload) + _CHECKSUM_SIZE,
        )
