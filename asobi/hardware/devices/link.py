"""The host's end of a serial line, which never waits, and whose every failure is a fault of the device."""

from contextlib import suppress
from select import select

import serial

from asobi.hardware.devices.interface import Fault

_CHUNK = 65536
_FAILURES = (OSError, ValueError)
_WRITE_TIMEOUT = 0.02  # s; a port that takes longer has stopped draining


def byte_time(baud: float) -> float:
    """Seconds on the line: eight bits, with a start and a stop bit."""
    return 10 / baud


def patience(period: float) -> float:
    """Seconds that a device may go without a good report, so that the stop is out in 250 ms or three periods."""
    return max(0.15, 2.2 * period)


class Link:
    def __init__(self, device: str, port: str, baud: int) -> None:
        self._device = device
        self._port = port
        try:
            self._serial = serial.serial_for_url(port, baud, timeout=0, write_timeout=0, exclusive=True)
        except _FAILURES as error:
            raise self._fault("cannot be opened", error) from error

    def read(self) -> bytes:
        """All that has arrived."""
        try:
            return b"".join(iter(lambda: self._serial.read(_CHUNK), b""))
        except _FAILURES as error:
            raise self._fault("is gone", error) from error

    def write(self, data: bytes) -> None:
        try:
            if not self._serial.is_open:
                raise OSError("it is closed")
            # pyserial's own time-out also counts the time for which this thread was not running.
            if not select([], [self._serial], [], _WRITE_TIMEOUT)[1] or self._serial.write(data) != len(data):
                raise OSError("it takes no more bytes")
        except _FAILURES as error:
            raise self._fault("is gone", error) from error

    def close(self) -> None:
        with suppress(OSError):
            self._serial.close()

    def _fault(self, problem: str, error: Exception) -> Fault:
        return Fault(self._device, f"the port {self._port} {problem} ({error})")
