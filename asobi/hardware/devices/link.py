"""The host's end of a serial line, and the time-out for a device that has fallen silent."""

from contextlib import suppress
from select import select

import serial

from asobi.hardware.devices.interface import Fault

_READ_SIZE = 65536  # bytes
_PORT_ERRORS = (OSError, ValueError)
_WRITE_TIMEOUT = 0.02  # s; a port that takes longer has stopped draining
_BITS_PER_BYTE = 10  # eight data bits, a start bit and a stop bit
_SHORTEST_TIMEOUT = 0.15  # s
_TIMEOUT_PERIODS = 2.2


def byte_time(baud: float) -> float:
    """The seconds that one byte takes on the line."""
    return _BITS_PER_BYTE / baud


def patience(period: float) -> float:
    """The time-out, in seconds, for a device that reports every `period` seconds.

    A device that gives no good report for this long is at fault. The stop command then goes out within 250 ms or three
    periods.
    """
    return max(_SHORTEST_TIMEOUT, _TIMEOUT_PERIODS * period)


class Link:
    """A non-blocking serial port. Every failure raises a `Fault` that names `device`.

    `port` is a path, or one of pyserial's URLs, such as socket://HOST:PORT.
    """

    def __init__(self, device: str, port: str, baud: int) -> None:
        self._device = device
        self._port = port
        try:
            self._serial = serial.serial_for_url(port, baud, timeout=0, write_timeout=0, exclusive=True)
        except _PORT_ERRORS as error:
            raise self._fault("cannot be opened", error) from error

    def read(self) -> bytes:
        """Return all the bytes that have arrived, which may be none."""
        try:
            return b"".join(iter(lambda: self._serial.read(_READ_SIZE), b""))
        except _PORT_ERRORS as error:
            raise self._fault("is gone", error) from error

    def write(self, data: bytes) -> None:
        """Write all of `data`, or raise `Fault`."""
        try:
            if not self._serial.is_open:
                raise OSError("it is closed")
            # pyserial's own time-out would also count the time for which this thread was not running.
            _, writable, _ = select([], [self._serial], [], _WRITE_TIMEOUT)
            if not writable or self._serial.write(data) != len(data):
                raise OSError("it takes no more bytes")
        except _PORT_ERRORS as error:
            raise self._fault("is gone", error) from error

    def close(self) -> None:
        with suppress(OSError):
            self._serial.close()

    def _fault(self, problem: str, error: Exception) -> Fault:
        return Fault(self._device, f"the port {self._port} {problem} ({error})")
