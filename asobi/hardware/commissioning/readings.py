"""Reading a device all the time while its operator is busy, since one that is left unread goes stale."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from asobi.hardware.clock import Clock
from asobi.hardware.safety.supervisor import TICK

SETTLING = 0.25  # s, which is longer than the period of any device


class Readings:
    def __init__(self, device: Any, clock: Clock) -> None:
        self._device = device
        self._clock = clock
        self._error: Exception | None = None

    def poll(self) -> None:
        try:
            self._newest = self._device.read()
        except Exception as error:  # it is raised in the caller's thread
            self._error = self._error or error

    def take(self) -> Any:
        """Wait for a fresh reading, and return it. Raises the first fault that the device has had."""
        self._clock.sleep(SETTLING)
        if self._error:
            raise self._error
        return self._newest


@contextmanager
def reading(device: Any, clock: Clock) -> Iterator[Readings]:
    """Keep reading a device during the block, and then close it."""
    with closing(device):
        readings = Readings(device, clock)
        stop_polling = clock.every(TICK, readings.poll)
        try:
            yield readings
        finally:
            stop_polling()
