"""Time, real or stepped. Drivers wait only through a clock, so that emulators can run in lock step with them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

Action = Callable[[], None]


class Clock(Protocol):
    def now(self) -> float:
        """Seconds, never running backwards."""
        ...

    def sleep(self, seconds: float) -> None:
        """Let time pass. Less than none is none."""

    def every(self, period: float, action: Action) -> Action:
        """Call `action` every `period` seconds, whatever the caller goes on to do. Returns what ends that."""
        ...


class WallClock:
    """Real time. Each repeated action has a thread of its own."""

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0))

    def every(self, period: float, action: Action) -> Action:
        ended = threading.Event()

        def repeat() -> None:
            due = self.now() + period
            while not ended.wait(due - self.now()):
                action()
                due = max(due + period, self.now())

        def end() -> None:
            ended.set()
            thread.join()

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        return end


@dataclass(eq=False)
class _Job:
    period: float
    action: Action
    due: float


class SteppedClock:
    """Time that passes only in `sleep`. `advance(now)` is told of each move, and brings the emulators up to it."""

    def __init__(self, advance: Callable[[float], None]) -> None:
        self._advance = advance
        self._now = 0.0
        self._waiting: list[_Job] = []

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        end = self._now + seconds
        self._move_to(self._now)  # so that bytes written just now count as sent now
        while self._waiting and (job := min(self._waiting, key=lambda job: job.due)).due <= end:
            self._waiting.remove(job)  # an action that sleeps must not call itself
            try:
                self._move_to(job.due)
                job.action()
            finally:
                job.due = max(job.due + job.period, self._now)
                self._waiting.append(job)
            self._move_to(self._now)
        self._move_to(end)

    def every(self, period: float, action: Action) -> Action:
        job = _Job(period, action, self._now + period)
        self._waiting.append(job)
        return lambda: self._waiting.remove(job)

    def _move_to(self, moment: float) -> None:
        self._now = max(self._now, moment)
        self._advance(self._now)
