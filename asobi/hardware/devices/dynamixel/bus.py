"""Sends instruction packets to the servos on one bus and receives their status packets, through dynamixel-sdk.

Only the framing of the SDK's packet handlers is used. The SDK's higher-level helpers turn a failed read into 0, drop
error bytes, and mistake a short reply or their own echo for data.
"""

import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import dynamixel_sdk as sdk
from dynamixel_sdk import PortHandler

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel.tables import Register, StatusPacket
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.link import Link, byte_time
from asobi.rigs.parts import ServoBus

ALL_IDS = range(sdk.MAX_ID + 1)
NO_REPLY_MESSAGE = "does not answer, or its replies are damaged or late"

_USB_LATENCY = 0.019  # s: an FTDI adapter's latency timer is 16 ms by default, and USB adds a little
_TURNAROUND = 0.00005  # s allowed for a reply to start
_POLL_PERIOD = 0.001  # s, one USB frame
_MAX_RETURN_DELAY = 254 * 2e-6  # s
_PING_GAP = 0.002  # s of quiet after a ping, in which two USB frames pass
_PING_REPLY_DATA = 3  # bytes, in protocol 2.0
_STUFFED_HEADER = b"\xff\xff\xfd\xfd"
_READ_ATTEMPTS = 3

_Received = tuple[int, int, bytes]
"""The id, the error byte and the data of a status packet."""


class Bus:
    """The host's end of a servo bus. `name` is the name of the device in a `Fault`."""

    def __init__(self, name: str, bus: ServoBus, clock: Clock) -> None:
        self._name = name
        self._link = Link(name, bus.port, bus.baud)
        self._port = _Port(self._link, bus.baud, clock)
        self._protocol = _Protocol1() if bus.protocol == 1 else _Protocol2()

    def ping(self, ids: Collection[int]) -> set[int]:
        """Return the ids that answer. There is one time-out for all, so every id can be tried in under a second."""
        self._port.begin_exchange()
        for id in ids:
            self._check_sent(self._protocol.send_ping(self._unlocked_port(), id))
            self._port.drain((self._protocol.REPLY_OVERHEAD + _PING_REPLY_DATA) * self._port.byte_time + _PING_GAP)
        self._port.expect(0, 0.0)
        found = set()
        for id, _, _ in self._packets_until_timeout():
            found.add(id)
            if found.issuperset(ids):
                break
        return found

    def read(self, id: int, span: Register) -> StatusPacket | None:
        """Read one servo's registers, with retries. Return None if no good reply comes."""
        for _ in range(_READ_ATTEMPTS):
            self._port.begin_exchange()
            self._check_sent(self._protocol.readTx(self._unlocked_port(), id, *span))
            if replies := self._receive_replies({id: span}):
                return replies[id]
        return None

    def read_group(self, spans: Mapping[int, Register]) -> dict[int, StatusPacket]:
        """Do one Bulk Read of a span for each id. A servo whose reply is missing, damaged or short is left out."""
        self._port.begin_exchange()
        self._check_sent(self._protocol.send_bulk_read(self._unlocked_port(), spans))
        return self._receive_replies(spans)

    def write_group(self, span: Register, data: Mapping[int, bytes]) -> None:
        """Do one Sync Write of the bytes for each id, unless `data` is empty. The servos do not answer it."""
        parameters = [byte for id, values in data.items() for byte in (id, *values)]
        if parameters:
            self._port.sent_packets.clear()
            self._check_sent(self._protocol.syncWriteTxOnly(self._unlocked_port(), *span, parameters, len(parameters)))

    def read_time(self, spans: Collection[Register]) -> float:
        """The seconds that a Bulk Read and its replies take on the wire, without return delays."""
        overhead_per_servo = 1 + 2 * self._protocol.ADDRESS_SIZE + self._protocol.REPLY_OVERHEAD
        size = self._protocol.BULK_READ_OVERHEAD + sum(overhead_per_servo + span.size for span in spans)
        return size * self._port.byte_time

    def write_time(self, span: Register, servo_count: int) -> float:
        """The seconds that a Sync Write takes on the wire."""
        return (self._protocol.SYNC_WRITE_OVERHEAD + servo_count * (1 + span.size)) * self._port.byte_time

    def drain(self, extra_wait: float) -> None:
        """Wait until all that was written has gone out, and then for `extra_wait` seconds."""
        self._port.drain(extra_wait)

    def close(self) -> None:
        self._link.close()

    def _unlocked_port(self) -> "_Port":
        self._port.is_using = False  # an exception in mid-packet leaves it set, and the SDK then sends nothing more
        return self._port

    def _check_sent(self, result: int) -> None:
        if result != sdk.COMM_SUCCESS:
            raise Fault(self._name, f"a packet could not be sent: {self._protocol.getTxRxResult(result)}")

    def _receive_replies(self, spans: Mapping[int, Register]) -> dict[int, StatusPacket]:
        size = sum(self._protocol.REPLY_OVERHEAD + span.size for span in spans.values())
        self._port.expect(size, len(spans) * _MAX_RETURN_DELAY)
        replies = {}
        for id, error, data in self._packets_until_timeout():
            if id in spans and len(data) == spans[id].size:
                replies[id] = StatusPacket(error, spans[id].address, data)
                if len(replies) == len(spans):
                    break
        return replies

    def _packets_until_timeout(self) -> Iterator[_Received]:
        while not self._port.isPacketTimeout():
            if packet := self._protocol.receive(self._port):
                yield packet


class _Port(PortHandler):  # type: ignore[misc]
    """The SDK's port, on a `Link` and a `Clock`. The SDK's own port busy-waits on the time of day, for 34 ms or more.

    The methods in camel case are the ones that the SDK calls.
    """

    def __init__(self, link: Link, baud: int, clock: Clock) -> None:
        super().__init__("")
        self.byte_time = byte_time(baud)
        self.sent_packets: list[bytes] = []
        """The packets since `begin_exchange`, which are kept to recognise their echoes."""
        self._link = link
        self._clock = clock
        self._received = b""
        now = clock.now()
        self._line_free_at = now
        self._last_read_at = now
        self._next_read_at = now
        self._deadline = now

    def begin_exchange(self) -> None:
        """Discard what is left of earlier exchanges."""
        self._link.read()
        self._received = b""
        self.sent_packets = []

    def expect(self, size: int, delay: float) -> None:
        """Set the time-out for `size` bytes of replies, which the servos may delay by `delay` seconds in all."""
        self._last_read_at = self._clock.now()
        self._next_read_at = max(self._line_free_at, self._last_read_at) + size * self.byte_time + _TURNAROUND
        self._deadline = self._next_read_at + delay + _USB_LATENCY

    def drain(self, extra_wait: float) -> None:
        self._clock.sleep(max(self._line_free_at - self._clock.now(), 0.0) + extra_wait)

    def clearPort(self) -> None:
        """Do nothing. The SDK calls this before each packet, which would drop the answers to a series of pings."""

    def writePort(self, packet: Sequence[int]) -> int:
        data = bytes(packet)
        self._link.write(data)
        self.sent_packets.append(data)
        self._line_free_at = max(self._line_free_at, self._clock.now()) + len(data) * self.byte_time
        return len(data)

    def readPort(self, length: int) -> bytes:
        length = max(length, 0)  # the SDK asks for a negative number of bytes after a damaged length field
        data = self._received[:length]
        self._received = self._received[length:]
        return data

    def setPacketTimeout(self, packet_length: int) -> None:
        """Do nothing. `expect` sets the time-out instead."""

    def isPacketTimeout(self) -> bool:
        """Wait for more bytes, or report a time-out. The SDK calls this whenever it is short of bytes."""
        if self._received:
            return False
        if self._last_read_at >= self._deadline:
            return True
        self._clock.sleep(self._next_read_at - self._clock.now())
        self._last_read_at = self._clock.now()
        self._next_read_at = self._last_read_at + _POLL_PERIOD
        self._received = self._link.read()
        return False


class _Protocol1(sdk.Protocol1PacketHandler):  # type: ignore[misc]
    """Protocol 1.0. The `send_` methods return the SDK's result code. The SDK fills in headers and checksums."""

    ADDRESS_SIZE = 1  # bytes in an address or a count
    # The bytes in each kind of packet that do not depend on the servos or their data.
    REPLY_OVERHEAD = 6
    BULK_READ_OVERHEAD = 7
    SYNC_WRITE_OVERHEAD = 8

    def send_ping(self, port: _Port, id: int) -> Any:
        return self.txPacket(port, [0, 0, id, 2, sdk.INST_PING, 0])

    def send_bulk_read(self, port: _Port, spans: Mapping[int, Register]) -> Any:
        parameters = [byte for id, span in spans.items() for byte in (span.size, id, span.address)]
        return self.bulkReadTx(port, parameters, len(parameters))

    def receive(self, port: _Port) -> _Received | None:
        """Return the next packet, or None if it is damaged or is an echo."""
        packet, result = self.rxPacket(port)
        if result != sdk.COMM_SUCCESS:
            return None
        if bytes(packet) in port.sent_packets:
            port.sent_packets.remove(bytes(packet))
            return None
        _, _, id, length, error, *rest = packet
        return id, error, bytes(rest[: max(length - 2, 0)])  # the length also counts the error and the checksum


class _Protocol2(sdk.Protocol2PacketHandler):  # type: ignore[misc]
    """Protocol 2.0, with the same members as `_Protocol1`."""

    ADDRESS_SIZE = 2
    REPLY_OVERHEAD = 11
    BULK_READ_OVERHEAD = 10
    SYNC_WRITE_OVERHEAD = 14

    def addStuffing(self, packet: list[int]) -> list[int]:
        packet[:] = super().addStuffing(packet)  # the SDK stuffs a copy, and sends the original
        return packet

    def removeStuffing(self, packet: list[int]) -> Any:
        # The SDK's search is slow, so it runs only when there is something to find.
        return super().removeStuffing(packet) if _STUFFED_HEADER in bytes(packet) else packet

    def send_ping(self, port: _Port, id: int) -> Any:
        return self.txPacket(port, [0, 0, 0, 0, id, 3, 0, sdk.INST_PING, 0, 0])

    def send_bulk_read(self, port: _Port, spans: Mapping[int, Register]) -> Any:
        parameters = [byte for id, span in spans.items() for byte in struct.pack("<BHH", id, *span)]
        return self.bulkReadTx(port, parameters, len(parameters), False)

    def receive(self, port: _Port) -> _Received | None:
        packet, result = self.rxPacket(port, False)
        if result != sdk.COMM_SUCCESS:
            return None
        id, length_low, length_high, _, error, *rest = packet[4:]
        length = length_low + 256 * length_high  # it also counts the instruction, the error and the CRC
        return id, error, bytes(rest[: max(length - 4, 0)])
