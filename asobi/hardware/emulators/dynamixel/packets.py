"""The servo's side of protocols 1.0 and 2.0: parsing instruction packets, and building status packets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import Enum, IntEnum
from typing import NamedTuple

BROADCAST_ID = 0xFE
_MAX_PAUSE = 0.1  # s inside a packet; the manual's figure for 1.0, assumed for 2.0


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
    """Why an instruction was refused. Each value is the error's bit in protocol 1.0, and its number in 2.0."""

    NONE = 0x00, 0
    FAILED = 0x40, 1
    INSTRUCTION = 0x40, 2
    CHECKSUM = 0x10, 3
    RANGE = 0x08, 4
    LENGTH = 0x08, 5
    LIMIT = 0x02, 6
    ACCESS = 0x08, 7


class InstructionError(Exception):
    """A device refuses an instruction. Its status packet then carries `error`."""

    def __init__(self, error: Error) -> None:
        self.error = error


class Packet(NamedTuple):
    """An instruction packet."""

    id: int
    instruction: int
    parameters: bytes
    intact: bool  # whether it is complete and its checksum is right


class Framing(ABC):
    """The packet format of one version of the protocol."""

    version: int
    address_size: int
    """The number of bytes in an address or a count."""
    instructions: frozenset[int]
    """The instructions that this version has."""
    _header: bytes

    def __init__(self) -> None:
        self._unparsed = b""
        self._last_byte_at = 0.0

    def packets(self, data: bytes, start: float, end: float) -> Iterator[Packet]:
        """Yield the packets that `data` completes. It was on the line from the time `start` to `end`, in seconds."""
        if start - self._last_byte_at > _MAX_PAUSE:
            self._unparsed = b""
        self._unparsed += data
        self._last_byte_at = end
        while (header_index := self._unparsed.find(self._header)) >= 0:
            self._unparsed = self._unparsed[header_index:]
            consumed, packet = self._parse(self._unparsed)
            if not consumed:
                return
            self._unparsed = self._unparsed[consumed:]
            if packet:
                yield packet
        self._unparsed = self._unparsed[-len(self._header) :]

    @abstractmethod
    def status_packet(self, id: int, error: Error, alarms: int, data: bytes) -> bytes:
        """Build a reply. `alarms` has the bits of the device's hardware errors."""

    @abstractmethod
    def _parse(self, data: bytes) -> tuple[int, Packet | None]:
        """Parse data that starts with a header. Return the number of bytes to consume, and their packet if any.

        The number is 0 if more data is needed.
        """


class Protocol1(Framing):
    """A packet is a header, the id, a length, the instruction or error, the parameters, and a checksum."""

    version = 1
    address_size = 1
    instructions = frozenset(Instruction) - {Instruction.CLEAR, Instruction.SYNC_READ, Instruction.BULK_WRITE}
    _header = b"\xff\xff"
    _BODY_START = 4  # bytes before the instruction

    def status_packet(self, id: int, error: Error, alarms: int, data: bytes) -> bytes:
        error_bit, _ = error.value
        body = bytes([id, len(data) + 2, error_bit | alarms]) + data
        return self._header + body + bytes([~sum(body) & 0xFF])

    def _parse(self, data: bytes) -> tuple[int, Packet | None]:
        if len(data) < self._BODY_START:
            return 0, None
        id, length = data[2:4]
        if id > BROADCAST_ID or length < 2:
            return 1, None
        end = self._BODY_START + length
        if len(data) < end:
            return 0, None
        body = data[self._BODY_START : end - 1]
        return end, Packet(id, body[0], body[1:], intact=sum(data[2:end]) & 0xFF == 0xFF)


class Protocol2(Framing):
    """A packet is a header, the id, a two-byte length, a body with byte stuffing, and a CRC."""

    version = 2
    address_size = 2
    instructions = frozenset(Instruction)
    _header = b"\xff\xff\xfd\x00"
    _BODY_START = 7  # bytes before the instruction
    _UNSTUFFED = b"\xff\xff\xfd"
    _STUFFED = b"\xff\xff\xfd\xfd"
    _STATUS_INSTRUCTION = 0x55
    _ALERT_BIT = 0x80

    def status_packet(self, id: int, error: Error, alarms: int, data: bytes) -> bytes:
        _, error_number = error.value
        alert = self._ALERT_BIT if alarms else 0
        body = self._stuff(bytes([self._STATUS_INSTRUCTION, error_number | alert]) + data)
        packet = self._header + bytes([id]) + (len(body) + 2).to_bytes(2, "little") + body
        return packet + _crc(packet)

    def _stuff(self, body: bytes) -> bytes:
        return body.replace(self._UNSTUFFED, self._STUFFED)

    def _parse(self, data: bytes) -> tuple[int, Packet | None]:
        if len(data) < self._BODY_START:
            return 0, None
        length = int.from_bytes(data[5:7], "little")
        end = self._BODY_START + length
        # Stuffing keeps headers out of packets, so a second one means that the first packet was cut short.
        if length < 3 or data.find(self._header, 1, end - 2) >= 0:
            return 1, None
        if len(data) < end:
            return 0, None
        body = data[self._BODY_START : end - 2].replace(self._STUFFED, self._UNSTUFFED)
        return end, Packet(data[4], body[0], body[1:], intact=_crc(data[: end - 2]) == data[end - 2 : end])


def _crc(data: bytes) -> bytes:
    """Return the CRC-16 with the polynomial x^16 + x^15 + x^2 + 1.

    That polynomial is (x + 1)(x^15 + x + 1). Dividing by each factor takes a few steps on one long integer, which is
    faster in Python than a step for each byte.
    """
    value = int.from_bytes(data, "big") << 16
    parity = value.bit_count()  # its lowest bit is the remainder by x + 1
    # Modulo the other factor, x^15n is x^n + 1 whenever n is a power of two.
    n = 1 << (value.bit_length() // 15).bit_length()
    while n := n >> 1:
        while high := value >> (15 * n):
            value ^= (high << (15 * n)) ^ (high << n) ^ high
    if (value.bit_count() + parity) % 2:  # adding x^15 + x + 1 corrects the parity
        value ^= (1 << 15) | 0b11
    return value.to_bytes(2, "little")
