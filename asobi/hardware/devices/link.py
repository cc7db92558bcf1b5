"""The host's end of a serial line, which never waits, and whose every failure is a fault of the device."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from asobi.hardware.devices.interface import Fault

_CHUNK = 65536
_WRITE_TIMEOUT = 0.02  # s; a port that takes longer has stopped draining


def patience(period: float) -> float:
    """Seconds that a device may go without a good report, so that the stop is out in 250 ms or three periods."""
    return max(0.15, 2.2 * period)


class Link:
    def __init__(self, device: str, port: str, baud: int) -> None:
        self._device, self._port = device, port
        with self._guarded("cannot be opened"):
            self._serial = serial.serial_for_url(port, baud, timeout=0, write_timeout=_WRITE_TIMEOUT, exclusive=True)

    def read(self) -> bytes:
        """All that has arrived."""
        with self._guarded("is gone"):
            return b"".join(iter(lambda: self._serial.read(_CHUNK), b""))

    def write(self, data: bytes) -> None:
        with self._guarded("is gone"):
            self._serial.write(data)

    def close(self) -> None:
        with suppress(OSError):
            self._serial.close()

    @contextmanager
    def _guarded(self, problem: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise Fault(self._device, f"the port {self._port} {problem} ({error})") from error
