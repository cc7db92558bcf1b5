"""Packets, through dynamixel-sdk's handlers.

Only their framing is used. The SDK's helpers above it turn a failed read into 0, drop error bytes, and take a short
reply or their own echo for data.

dynamixel-sdk's port, on a `Link` and a `Clock`. The SDK's own spins on the time of day, for 34 ms and more.
"""

import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import dynamixel_sdk as sdk
from dynamixel_sdk import PortHandler

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel.tables import Register, Reply
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.link import Link, byte_time
from asobi.rigs.parts import ServoBus

_LATENCY = 0.019  # s: an FTDI adapter's timer is at 16 ms unless it is set, and USB adds a little
_TURNAROUND = 0.00005  # s allowed for a reply to start
_POLL = 0.001  # s, a USB frame


class Port(PortHandler):  # type: ignore[misc]
    def __init__(self, link: Link, baud: int, clock: Clock) -> None:
        super().__init__("")
        self.byte_time = byte_time(baud)
        self.sent: list[bytes] = []
        """The packets since `begin`."""
        self._link = link
        self._clock = clock
        self._inbox = b""
        self._sent_by = self._due = self._deadline = self._looked = clock.now()

    def begin(self) -> None:
        """Forget whatever came before."""
        self._link.read()
        self._inbox = b""
        self.sent = []

    def expect(self, size: int, delay: float) -> None:
        """Listen for `size` bytes, which the servos may hold back for `delay` seconds in all."""
        self._looked = self._clock.now()
        self._due = max(self._sent_by, self._looked) + size * self.byte_time + _TURNAROUND
        self._deadline = self._due + delay + _LATENCY

    def drain(self, then: float) -> None:
        """Wait until all that was written has gone out, and `then` seconds more."""
        self._clock.sleep(max(self._sent_by - self._clock.now(), 0.0) + then)

    def clearPort(self) -> None:
        """Nothing: the SDK calls this before each packet, and would drop the answers to a row of pings."""

    def writePort(self, packet: Sequence[int]) -> int:
        data = bytes(packet)
        self._link.write(data)
        self.sent.append(data)
        self._sent_by = max(self._sent_by, self._clock.now()) + len(data) * self.byte_time
        return len(data)

    def readPort(self, length: int) -> bytes:
        length = max(length, 0)  # the SDK asks for less than nothing after a damaged length
        data = self._inbox[:length]
        self._inbox = self._inbox[length:]
        return data

    def setPacketTimeout(self, packet_length: int) -> None:
        """Nothing: `expect` knows better."""

    def isPacketTimeout(self) -> bool:
        """The SDK asks this whenever it is short of bytes, so the waiting is done here."""
        if self._inbox:
            return False
        if self._looked >= self._deadline:
            return True
        self._clock.sleep(self._due - self._clock.now())
        self._looked = self._clock.now()
        self._due = self._looked + _POLL
        self._inbox = self._link.read()
        return False


IDS = range(sdk.MAX_ID + 1)
UNHEARD = "does not answer, or its replies are damaged or late"
_LONGEST_RETURN_DELAY = 254 * 2e-6  # s
_PING_GAP = 0.002  # s of quiet for an answer, in which two USB frames pass
_PING_DATA = 3  # bytes, in 2.0
_STUFFED = b"\xff\xff\xfd\xfd"
_TRIES = 3


class _Protocol1(sdk.Protocol1PacketHandler):  # type: ignore[misc]
    WIDTH = 1  # bytes in an address or a count
    REPLY_FRAME, BULK_READ_FRAME, SYNC_WRITE_FRAME = 6, 7, 8  # bytes

    def send_ping(self, port: Port, id: int) -> Any:
        return self.txPacket(port, [0, 0, id, 2, sdk.INST_PING, 0])

    def send_bulk_read(self, port: Port, spans: Mapping[int, Register]) -> Any:
        parameters = [byte for id, span in spans.items() for byte in (span.size, id, span.address)]
        return self.bulkReadTx(port, parameters, len(parameters))

    def receive(self, port: Port) -> tuple[int, int, bytes] | None:
        """The id, error byte and data of the next packet, if it is whole and not an echo."""
        packet, result = self.rxPacket(port)
        if result != sdk.COMM_SUCCESS:
            return None
        if bytes(packet) in port.sent:
            port.sent.remove(bytes(packet))
            return None
        _, _, id, length, error, *rest = packet
        return id, error, bytes(rest[: max(length - 2, 0)])


class _Protocol2(sdk.Protocol2PacketHandler):  # type: ignore[misc]
    WIDTH = 2
    REPLY_FRAME = 11
    BULK_READ_FRAME = 10
    SYNC_WRITE_FRAME = 14

    def addStuffing(self, packet: list[int]) -> list[int]:
        packet[:] = super().addStuffing(packet)  # the SDK stuffs a copy, and sends the original
        return packet

    def removeStuffing(self, packet: list[int]) -> Any:
        return super().removeStuffing(packet) if _STUFFED in bytes(packet) else packet  # the SDK's search is slow

    def send_ping(self, port: Port, id: int) -> Any:
        return self.txPacket(port, [0, 0, 0, 0, id, 3, 0, sdk.INST_PING, 0, 0])

    def send_bulk_read(self, port: Port, spans: Mapping[int, Register]) -> Any:
        parameters = [byte for id, span in spans.items() for byte in struct.pack("<BHH", id, *span)]
        return self.bulkReadTx(port, parameters, len(parameters), False)

    def receive(self, port: Port) -> tuple[int, int, bytes] | None:
        packet, result = self.rxPacket(port, False)
        if result != sdk.COMM_SUCCESS:
            return None
        id, low, high, _, error, *rest = packet[4:]
        return id, error, bytes(rest[: max(low + 256 * high - 4, 0)])


class Bus:
    def __init__(self, name: str, bus: ServoBus, clock: Clock) -> None:
        self._name = name
        self._link = Link(name, bus.port, bus.baud)
        self._port = Port(self._link, bus.baud, clock)
        self._protocol = _Protocol1() if bus.protocol == 1 else _Protocol2()

    def ping(self, ids: Collection[int]) -> set[int]:
        """Those that answer. It does not wait out each silence, so every id can be tried in under a second."""
        self._port.begin()
        for id in ids:
            self._sent(self._protocol.send_ping(self._ready(), id))
            self._port.drain((self._protocol.REPLY_FRAME + _PING_DATA) * self._port.byte_time + _PING_GAP)
        self._port.expect(0, 0.0)
        found = set()
        for id, _, _ in self._packets():
            found.add(id)
            if found.issuperset(ids):
                break
        return found

    def read(self, id: int, span: Register) -> Reply | None:
        """One servo's registers, asked for again if need be."""
        for _ in range(_TRIES):
            self._port.begin()
            self._sent(self._protocol.readTx(self._ready(), id, *span))
            if replies := self._replies({id: span}):
                return replies[id]
        return None

    def read_group(self, spans: Mapping[int, Register]) -> dict[int, Reply]:
        """One Bulk Read. A servo whose reply is missing, damaged or short is left out."""
        self._port.begin()
        self._sent(self._protocol.send_bulk_read(self._ready(), spans))
        return self._replies(spans)

    def write_group(self, span: Register, data: Mapping[int, bytes]) -> None:
        """One Sync Write, if there is anything to write. Nothing answers it."""
        if parameters := [byte for id, own in data.items() for byte in (id, *own)]:
            self._port.sent.clear()
            self._sent(self._protocol.syncWriteTxOnly(self._ready(), *span, parameters, len(parameters)))

    def read_time(self, spans: Collection[Register]) -> float:
        """Seconds on the wire for a group read, without return delays."""
        each = 1 + 2 * self._protocol.WIDTH + self._protocol.REPLY_FRAME
        return (self._protocol.BULK_READ_FRAME + sum(each + span.size for span in spans)) * self._port.byte_time

    def write_time(self, span: Register, servos: int) -> float:
        return (self._protocol.SYNC_WRITE_FRAME + servos * (1 + span.size)) * self._port.byte_time

    def drain(self, then: float) -> None:
        self._port.drain(then)

    def close(self) -> None:
        self._link.close()

    def _ready(self) -> Port:
        self._port.is_using = False  # an exception in mid-packet leaves it set, and the SDK then sends nothing more
        return self._port

    def _sent(self, result: int) -> None:
        if result != sdk.COMM_SUCCESS:
            raise Fault(self._name, f"a packet could not be sent: {self._protocol.getTxRxResult(result)}")

    def _replies(self, spans: Mapping[int, Register]) -> dict[int, Reply]:
        size = sum(self._protocol.REPLY_FRAME + span.size for span in spans.values())
        self._port.expect(size, len(spans) * _LONGEST_RETURN_DELAY)
        replies = {}
        for id, error, data in self._packets():
            if id in spans and len(data) == spans[id].size:
                replies[id] = Reply(error, spans[id].address, data)
                if len(replies) == len(spans):
                    break
        return replies

    def _packets(self) -> Iterator[tuple[int, int, bytes]]:
        while not self._port.isPacketTimeout():
            if packet := self._protocol.receive(self._port):
                yield packet
