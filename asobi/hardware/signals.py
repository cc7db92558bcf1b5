"""Hearing of the signals that end a program, in time to stop the robot."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


@contextmanager
def on_ending_signals(tell: Callable[[str], None]) -> Iterator[None]:
    """Call `tell` with a signal's name, then its earlier handler. One that would kill or suspend raises `SystemExit`.

    Python lets only the main thread set handlers, so in any other this does nothing.
    """
    earlier: dict[int, Any] = {}

    def handle(number: int, frame: FrameType | None) -> None:
        tell(signal.Signals(number).name)
        if callable(earlier[number]):
            earlier[number](number, frame)
        elif earlier[number] != signal.SIG_IGN:
            raise SystemExit(128 + number)

    if threading.current_thread() is threading.main_thread():
        earlier = {number: signal.signal(number, handle) for number in ENDINGS}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            if signal.getsignal(number) is handle and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler or signal.SIG_DFL)
