"""The person who answers for the robot. The interface is provisional; a gamepad could fill it as a keyboard does."""

import os
import select
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf, isfinite
from typing import Protocol

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault

HOLD_KEY = b"g"
REPEAT = 0.15  # s; a held key comes about 30 times a second
QUIET = 0.7  # s; longer than a held key takes to start repeating
_POLL = 0.02  # s


class Operator(Protocol):
    def confirm(self, request: str) -> None:
        """Return once the operator has done what is asked, and agrees. Raise `Fault` if they do not."""

    def permits(self) -> bool:
        """Whether the hold-to-run key is down. Raises `Fault` for the stop key. It is called often, from any thread."""
        ...

    def announce(self, text: str) -> None:
        """Tell them something that needs no answer, without waiting."""

    def measure(self, request: str) -> float:
        """Have them read an instrument. The robot must be at rest, since no key stops it meanwhile."""
        ...

    def close(self) -> None: ...


class Technician(Operator, Protocol):
    """An operator who commissions a robot."""

    def agrees(self, question: str) -> bool:
        """Ask for a yes or a no. The robot must be at rest, since no key stops it meanwhile."""
        ...


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


class Nobody:
    """Agrees to everything, so it is only for robots that cannot move: emulated ones, and dry runs."""

    def confirm(self, request: str) -> None:
        pass

    def permits(self) -> bool:
        return True

    def announce(self, text: str) -> None:
        pass

    def measure(self, request: str) -> float:
        raise Fault("operator", "nobody is there to measure anything")

    def close(self) -> None:
        pass


class Keyboard:
    """Enter confirms, G is hold-to-run, and any other key stops the robot. So does Enter, when nothing is asked."""

    def __init__(self, clock: Clock) -> None:
        if not has_terminal():
            raise Fault("operator", "the robot needs a terminal, for the go-ahead, the stop key and hold-to-run")
        self._clock = clock
        self._terminal = sys.stdin.fileno()
        self._settings = termios.tcgetattr(self._terminal)
        tty.setcbreak(self._terminal)
        self._reading = threading.Lock()
        self._stopped_at = -inf
        self._holds = (-inf, -inf)  # when the key last came, and the time before

    def confirm(self, request: str) -> None:
        with self._reading:
            self._clock.sleep(self._stopped_at + QUIET - self._clock.now())
            while self._keys().replace(
                HOLD_KEY, b""
            ):  # what was typed before the question, or to stop the robot, is no answer to it
                self._clock.sleep(QUIET)
            print(f"{request} Enter to go on; any other key stops the robot.", file=sys.stderr)
            while not (keys := self._keys().replace(HOLD_KEY, b"")):
                self._clock.sleep(_POLL)
        if keys.strip(b"\r\n"):
            raise Fault("operator", "did not confirm")

    def permits(self) -> bool:
        if self._reading.acquire(blocking=False):
            try:
                keys = self._keys()
            finally:
                self._reading.release()
            if keys.replace(HOLD_KEY, b""):
                self._stopped_at = self._clock.now()
                raise Fault("operator", "pressed the stop key")
            if keys:
                self._holds = (self._clock.now(), self._holds[0])
        # A terminal cannot tell that a key is down, only that it repeats. One press is not enough.
        last, before = self._holds
        return self._clock.now() - last < REPEAT and last - before < REPEAT

    def announce(self, text: str) -> None:
        print(text, file=sys.stderr)

    def measure(self, request: str) -> float:
        with self._whole_lines():
            while True:
                line = self._answer(request)
                with suppress(ValueError):
                    if isfinite(number := float(line.replace(b",", b"."))):
                        return number
                print("That is not a number.", file=sys.stderr)

    def agrees(self, question: str) -> bool:
        with self._whole_lines():
            while (answer := self._answer(f"{question} [y/n]").strip()) not in (b"y", b"yes", b"n", b"no"):
                print("Answer y or n.", file=sys.stderr)
            return answer.startswith(b"y")

    def close(self) -> None:
        with suppress(termios.error):
            termios.tcsetattr(self._terminal, termios.TCSAFLUSH, self._settings)

    @contextmanager
    def _whole_lines(self) -> Iterator[None]:
        """Within the block the terminal echoes what is typed, and hands it over at Enter."""
        with self._reading:
            termios.tcsetattr(self._terminal, termios.TCSAFLUSH, self._settings)
            try:
                yield
            finally:
                with suppress(termios.error):
                    tty.setcbreak(self._terminal)

    def _answer(self, request: str) -> bytes:
        print(request, end=" ", file=sys.stderr, flush=True)
        while not (line := self._keys()):
            self._clock.sleep(_POLL)
        return line.replace(HOLD_KEY, b"")  # it may still have been held when the question came

    def _keys(self) -> bytes:
        if not select.select([self._terminal], [], [], 0)[0]:
            return b""
        with suppress(OSError):
            if keys := os.read(self._terminal, 4096):
                return keys.lower()
        raise Fault("operator", "the terminal has gone")
