"""The device's end of a serial line: a pseudo-terminal that models transmission time and faults of the line."""

import os
import tty
from collections import deque
from contextlib import suppress
from typing import Literal

from asobi.hardware.devices.link import byte_time

Trouble = Literal["lost", "corrupt", "late", "partial"]
"""A fault of the line: a reply is dropped, has one byte changed, is delayed by `LATENESS`, or is cut in half."""

LATENESS = 0.5  # s
_READ_SIZE = 65536  # bytes
_CORRUPTED_BITS = 0x15

_Queue = deque[tuple[float, bytes]]
"""Pieces of data on the line, each with the time at which its last byte arrives."""


def damaged(reply: bytes, trouble: Trouble | None) -> bytes:
    """Return what arrives of a reply on a line with this fault."""
    middle = len(reply) // 2
    match trouble:
        case "lost":
            return b""
        case "partial":
            return reply[:middle]
        case "corrupt":
            return reply[:middle] + bytes([reply[middle] ^ _CORRUPTED_BITS]) + reply[middle + 1 :]
        case _:
            return reply


class Wire:
    """A serial line at `baud`. A driver opens the path `port`. All times are in seconds.

    In its `advance`, an emulator calls `receive`, then `send` for each reply, and last `deliver`.
    """

    trouble: Trouble | None = None
    """What happens to every reply from now on."""

    def __init__(self, baud: float) -> None:
        self.byte_time = byte_time(baud)
        # The host's end stays open here too. Otherwise, reading the device's end fails while no driver is connected.
        self._device_fd, self._host_fd = os.openpty()
        tty.setraw(self._host_fd)
        os.set_blocking(self._device_fd, False)
        self.port = os.ttyname(self._host_fd)
        self._plugged_in = True
        self._incoming: _Queue = deque()
        self._outgoing: _Queue = deque()

    def receive(self, now: float) -> list[tuple[float, bytes]]:
        """Return the host's data that has arrived by `now`. Each piece comes with the time of its last byte."""
        with suppress(BlockingIOError):
            while self._plugged_in:  # one read can miss the later of several writes
                self._enqueue(self._incoming, os.read(self._device_fd, _READ_SIZE), now)
        return self._pop_arrived(self._incoming, now)

    def send(self, reply: bytes, start: float) -> None:
        """Put a reply on the line at `start`, or as soon after as the line is free. `deliver` passes it to the host."""
        if self.trouble == "late":
            start += LATENESS
        self._enqueue(self._outgoing, damaged(reply, self.trouble), start)

    def deliver(self, now: float) -> None:
        """Pass to the host the replies that have arrived by `now`."""
        arrived = self._pop_arrived(self._outgoing, now)
        if arrived and self._plugged_in:
            with suppress(BlockingIOError):  # a host that does not read loses bytes, as on a real port
                os.write(self._device_fd, b"".join(reply for _, reply in arrived))

    def unplug(self) -> None:
        """Close the line for good."""
        if self._plugged_in:
            self._plugged_in = False
            os.close(self._device_fd)
            os.close(self._host_fd)

    def _enqueue(self, queue: _Queue, data: bytes, start: float) -> None:
        if data:
            line_free_at = queue[-1][0] if queue else start
            queue.append((max(start, line_free_at) + len(data) * self.byte_time, data))

    @staticmethod
    def _pop_arrived(queue: _Queue, now: float) -> list[tuple[float, bytes]]:
        arrived = []
        while queue and queue[0][0] <= now:
            arrived.append(queue.popleft())
        return arrived
