"""dynamixel-sdk's port, on a `Link` and a `Clock`. The SDK's own spins on the time of day, for 34 ms and more."""

from collections.abc import Sequence

from dynamixel_sdk import PortHandler

from asobi.hardware.clock import Clock
from asobi.hardware.devices.link import Link, byte_time

_LATENCY = 0.019  # s: an FTDI adapter's timer is at 16 ms unless it is set, and USB adds a little
_TURNAROUND = 0.00005  # s allowed for a reply to start
_POLL = 0.001  # s, a USB frame


class Port(PortHandler):  # type: ignore[misc]
    def __init__(self, link: Link, baud: int, clock: Clock) -> None:
        super().__init__("")
        self.byte_time = byte_time(baud)
        self.sent: list[bytes] = []
        """The packets since `begin`."""
        self._link, self._clock = link, clock
        self._inbox = b""
        self._sent_by = self._due = self._deadline = self._looked = clock.now()

    def begin(self) -> None:
        """Forget whatever came before."""
        self._link.read()
        self._inbox, self.sent = b"", []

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
        data, self._inbox = self._inbox[:length], self._inbox[length:]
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
