"""The framing of protocols 1.0 and 2.0, as a servo sees it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import Enum, IntEnum
from typing import NamedTuple

BROADCAST = 0xFE
_LONGEST_PAUSE = 0.1  # s inside a packet; the manual's figure for 1.0, assumed for 2.0


class Instruction(IntEnum):
    PING = 0x01
    READ = 0x02
    WRITE = 0x03
    REG_WRITE = 0x04
    ACTION = 0x05
    REBOOT = 0x08
    CLEAR = 0x10
    SYNC_READ = 0x82
    SYNC_WRITE = 0x83
    BULK_READ = 0x92
    BULK_WRITE = 0x93


class Error(Enum):
    """Why an instruction was refused: the bit that says so in 1.0, and the number in 2.0."""

    NONE = 0x00, 0
    FAILED = 0x40, 1
    INSTRUCTION = 0x40, 2
    CHECKSUM = 0x10, 3
    RANGE = 0x08, 4
    LENGTH = 0x08, 5
    LIMIT = 0x02, 6
    ACCESS = 0x08, 7


class Refusal(Exception):
    def __init__(self, error: Error) -> None:
        self.error = error


class Packet(NamedTuple):
    id: int
    instruction: int
    parameters: bytes
    intact: bool


class Framing(ABC):
    version: int
    width: int
    """Bytes in an address or a count."""
    instructions: frozenset[int]
    _header: bytes

    def __init__(self) -> None:
        self._held = b""
        self._last_byte = 0.0

    def packets(self, data: bytes, start: float, end: float) -> Iterator[Packet]:
        """The packets completed by `data`, which was on the line from `start` to `end`."""
        self._held = data if start - self._last_byte > _LONGEST_PAUSE else self._held + data
        self._last_byte = end
        while (found := self._held.find(self._header)) >= 0:
            self._held = self._held[found:]
            used, packet = self._take(self._held)
            if not used:
                return
            self._held = self._held[used:]
            if packet:
                yield packet
        self._held = self._held[-len(self._header) :]

    @abstractmethod
    def reply(self, id: int, error: Error, alarms: int, data: bytes) -> bytes: ...

    @abstractmethod
    def _take(self, held: bytes) -> tuple[int, Packet | None]:
        """How many bytes from a header on are done with, or 0 to wait for more, and the packet if they are one."""


class Protocol1(Framing):
    version = width = 1
    instructions = frozenset(Instruction) - {Instruction.CLEAR, Instruction.SYNC_READ, Instruction.BULK_WRITE}
    _header = b"\xff\xff"

    def reply(self, id: int, error: Error, alarms: int, data: bytes) -> bytes:
        body = bytes([id, len(data) + 2, error.value[0] | alarms]) + data
        return self._header + body + bytes([~sum(body) & 0xFF])

    def _take(self, held: bytes) -> tuple[int, Packet | None]:
        if len(held) < 4:
            return 0, None
        id, length = held[2:4]
        if id > BROADCAST or length < 2:
            return 1, None
        end = 4 + length
        if len(held) < end:
            return 0, None
        return end, Packet(id, held[4], held[5 : end - 1], sum(held[2:end]) & 0xFF == 0xFF)


class Protocol2(Framing):
    version = width = 2
    instructions = frozenset(Instruction)
    _header = b"\xff\xff\xfd\x00"
    _PLAIN = b"\xff\xff\xfd"
    _STUFFED = b"\xff\xff\xfd\xfd"
    _STATUS = 0x55
    _ALERT = 0x80

    def reply(self, id: int, error: Error, alarms: int, data: bytes) -> bytes:
        body = self._stuff(bytes([self._STATUS, error.value[1] | self._ALERT * bool(alarms)]) + data)
        packet = self._header + bytes([id]) + (len(body) + 2).to_bytes(2, "little") + body
        return packet + _crc(packet)

    def _stuff(self, body: bytes) -> bytes:
        return body.replace(self._PLAIN, self._STUFFED)

    def _take(self, held: bytes) -> tuple[int, Packet | None]:
        if len(held) < 7:
            return 0, None
        length = int.from_bytes(held[5:7], "little")
        end = 7 + length
        # Stuffing keeps headers out of packets, so a second one means that the first packet was cut short.
        if length < 3 or held.find(self._header, 1, end - 2) >= 0:
            return 1, None
        if len(held) < end:
            return 0, None
        body = held[7 : end - 2].replace(self._STUFFED, self._PLAIN)
        return end, Packet(held[4], body[0], body[1:], _crc(held[: end - 2]) == held[end - 2 : end])


def _crc(data: bytes) -> bytes:
    """The remainder by x^16 + x^15 + x^2 + 1, which is (x + 1)(x^15 + x + 1), in a few steps and not one a byte."""
    value = int.from_bytes(data, "big") << 16
    parity = value.bit_count()  # the remainder by x + 1
    # By the other factor, x^15n leaves x^n + 1 whenever n is a power of two.
    n = 1 << (value.bit_length() // 15).bit_length()
    while n := n >> 1:
        while high := value >> 15 * n:
            value ^= high << 15 * n ^ high << n ^ high
    if (value.bit_count() + parity) % 2:
        value ^= 1 << 15 | 0b11
    return value.to_bytes(2, "little")
