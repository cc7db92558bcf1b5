"""Reading a device in the background while its operator is busy, since a device that is left unread goes stale."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Generic, Protocol, TypeVar

from asobi.hardware.clock import Clock
from asobi.hardware.safety.supervisor import TICK

REFRESH_TIME = 0.25  # s, which is longer than the period of any device

ReadingT = TypeVar("ReadingT")
Reading_co = TypeVar("Reading_co", covariant=True)


class ReadableDevice(Protocol[Reading_co]):
    def read(self) -> Reading_co: ...
    def close(self) -> None: ...


class DevicePoller(Generic[ReadingT]):
    """Keeps a device's newest reading, and its first error."""

    _newest: ReadingT

    def __init__(self, device: ReadableDevice[ReadingT], clock: Clock) -> None:
        self._device = device
        self._clock = clock
        self._error: Exception | None = None

    def poll(self) -> None:
        try:
            self._newest = self._device.read()
        except Exception as error:  # `next_reading` raises it in the caller's thread
            self._error = self._error or error

    def next_reading(self) -> ReadingT:
        """Wait for a fresh reading, and return it. Raises the first error that the device has had."""
        self._clock.sleep(REFRESH_TIME)
        if self._error:
            raise self._error
        return self._newest


@contextmanager
def poll_device(device: ReadableDevice[ReadingT], clock: Clock) -> Iterator[DevicePoller[ReadingT]]:
    """Keep reading a device during the block, and then close it."""
    with closing(device):
        poller = DevicePoller(device, clock)
        stop_polling = clock.every(TICK, poller.poll)
        try:
            yield poller
        finally:
            stop_polling()
