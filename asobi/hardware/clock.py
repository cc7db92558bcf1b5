"""Clocks, real and stepped. Drivers wait only through a clock, so that emulators can run in lock step with them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

Action = Callable[[], None]


class Clock(Protocol):
    """The source of time for drivers and the supervisor."""

    def now(self) -> float:
        """The time in seconds. It never runs backwards."""
        ...

    def sleep(self, seconds: float) -> None:
        """Wait for `seconds`. A negative number counts as zero."""

    def every(self, period: float, action: Action) -> Action:
        """Call `action` every `period` seconds in the background. Return a function that cancels the calls."""
        ...


class WallClock:
    """Real time. Each repeated action runs on its own thread."""

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0))

    def every(self, period: float, action: Action) -> Action:
        cancelled = threading.Event()

        def repeat() -> None:
            due = self.now() + period
            while not cancelled.wait(due - self.now()):
                action()
                due = max(due + period, self.now())

        def cancel() -> None:
            cancelled.set()
            thread.join()

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        return cancel


@dataclass(eq=False)
class _Timer:
    period: float  # s
    action: Action
    due: float  # s, the time of the next call


class SteppedClock:
    """Simulated time, which passes only inside `sleep`. Repeated actions also run there, and need no threads.

    The clock calls `advance(now)` whenever it moves. That function brings the emulators up to the new time.
    """

    def __init__(self, advance: Callable[[float], None]) -> None:
        self._advance = advance
        self._now = 0.0
        self._timers: list[_Timer] = []

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        end = self._now + seconds
        self._move_to(self._now)  # so that bytes written just now count as sent now
        while self._timers and (timer := min(self._timers, key=lambda timer: timer.due)).due <= end:
            self._timers.remove(timer)  # an action that sleeps must not call itself
            try:
                self._move_to(timer.due)
                timer.action()
            finally:
                timer.due = max(timer.due + timer.period, self._now)
                self._timers.append(timer)
            self._move_to(self._now)
        self._move_to(end)

    def every(self, period: float, action: Action) -> Action:
        timer = _Timer(period, action, self._now + period)
        self._timers.append(timer)
        return lambda: self._timers.remove(timer)

    def _move_to(self, moment: float) -> None:
        self._now = max(self._now, moment)
        self._advance(self._now)
