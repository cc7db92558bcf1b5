"""The safety supervisor. It alone has devices written to, and it keeps watch whatever the rest of the program does.

Hearing of the signals that end a program, in time to stop the robot.
"""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from math import inf
from types import FrameType
from typing import Any

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.safety.operators import Operator
from asobi.hardware.safety.subsystem import Part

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


TICK = 0.025  # s
GRACE = 0.15  # s by which the next command may be late
FIRST_GRACE = 5.0  # s for the first, which may have to compile


class Supervisor:
    """The robot moves only between `start` and the next `rest` or fault. A fault stands until the next `start`."""

    def __init__(
        self, parts: Mapping[str, Part], clock: Clock, operator: Operator, *, hold_to_run: bool, dry_run: bool
    ) -> None:
        self._parts = parts
        self._clock = clock
        self._operator = operator
        self._hold_to_run = hold_to_run
        self._dry_run = dry_run
        self._locks = {name: threading.Lock() for name in parts}
        self._commands: Mapping[str, Any] = {}
        self._expiry = inf
        self._running = self._permitted = False
        self._stopping = False  # whether the parts are being held in their safe state
        self.fault: Fault | None = None
        self.tell: Callable[[str], None] | None = None
        self._exits = ExitStack()
        self._exits.enter_context(on_ending_signals(lambda name: self._latch(Fault("program", f"received {name}"))))
        self._exits.callback(clock.every(TICK, self._tick))
        self._exits.callback(self.rest)

    def start(self, request: str) -> None:
        """Ask the operator, and then make the robot ready to move."""
        self.rest()
        self._operator.confirm(request + " Hold G to run." * self._hold_to_run)
        self.fault = None
        self._make_ready()

    def resume(self) -> None:
        """Make the robot ready again without asking. A fault that stands, or that a part has now, refuses it."""
        self.rest()
        with self._tripping():
            self._raise_fault()
            for name, part in self._parts.items():
                with self._locks[name]:
                    part.read()
        self._make_ready()

    def ask(self, request: str) -> None:
        """Have the operator confirm while the robot keeps its last commands, which must leave it standing still."""
        with self._tripping():
            self.check()
            self._expiry = inf
            self._operator.confirm(request + " Hold G to run." * self._hold_to_run)
            self.wait_for_policy()
            self.check()

    @property
    def running(self) -> bool:
        return self._running

    @property
    def permitted(self) -> bool:
        """Whether the hold-to-run key is held, or the rig needs none."""
        return self._permitted

    def _make_ready(self) -> None:
        self._stopping = False
        with self._tripping():
            for name, part in self._parts.items():
                with self._locks[name]:
                    if not self._dry_run:
                        part.enable()
                    part.read()
            self.wait_for_policy()
            self._running = True
            self.check()

    def wait_for_policy(self) -> None:
        self._allow(0.0, FIRST_GRACE)

    def submit(self, commands: Mapping[str, Any], period: float, at_once: Iterable[str] | None = None) -> None:
        """Carry out a command for each of some parts, until the next is due, `period` from now.

        If only some are to have theirs `at_once`, the others get them at the next tick.
        """
        with self._tripping():
            self._watch()
            self.check()
            self._commands = commands
            self._allow(period, GRACE)
            for name in commands if at_once is None else at_once:
                with self._locks[name]:
                    self._act(name)  # on the last reading, which is a tick old at most

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Bring a part up to date, and keep it so during the block."""
        with self._tripping(), self._locks[name]:
            self.check()
            self._parts[name].read()
            yield

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """Keep the ticks off a part for a moment, whether or not the robot is at rest."""
        with self._locks[name]:
            yield

    def check(self) -> None:
        self._raise_fault()
        if not self._running:
            raise Fault("supervisor", "the robot is at rest; reset the environment")

    def _raise_fault(self) -> None:
        if self.fault:
            raise Fault(*self.fault.args) from self.fault

    def rest(self) -> None:
        """Go to the safe state, with nothing wrong."""
        self._running = False
        self._stopping = True
        self._commands = {}
        self._expiry = inf
        for name, part in self._parts.items():
            with self._locks[name]:
                part.stop()

    def close(self) -> None:
        self._exits.close()

    def _tick(self) -> None:
        was_stopping = self._stopping
        with self._latching():
            self._watch()
        for name in self._parts:
            with self._unless_busy(name) as free, self._latching():
                if free:
                    self._serve(name)
        if self._stopping and not was_stopping:  # those that came before the faulty part need not wait a tick
            for name, part in self._parts.items():
                with self._unless_busy(name) as free:
                    if free:
                        part.stop()
            if self.tell and self.fault and self.fault.source == "policy":  # it may never return to hear of it
                self.tell(f"Stopped. {self.fault}")

    def _watch(self) -> None:
        self._permitted = self._operator.permits() or not self._hold_to_run
        if self._clock.now() > self._expiry:
            raise Fault("policy", f"its next command is over {self._grace:g} s late")

    def _allow(self, period: float, grace: float) -> None:
        self._expiry = self._clock.now() + period + grace
        self._grace = grace

    def _serve(self, name: str) -> None:
        part = self._parts[name]
        if self._stopping:
            part.stop()  # again and again, since no device acknowledges it
        part.read()
        self._act(name)

    def _act(self, name: str) -> None:
        if self._running and not self._dry_run:
            self._parts[name].act(self._commands.get(name), self._permitted)

    def _latch(self, fault: Fault) -> None:
        """It takes no lock and writes to no device, so a signal handler can call it."""
        if self._running or fault.source in ("operator", "program"):
            self.fault = self.fault or fault
            self._running = False
            self._stopping = True

    @contextmanager
    def _latching(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self._latch(fault)
        except Exception as error:  # the watch must outlive any bug
            self._latch(Fault("supervisor", f"failed with {error!r}"))

    @contextmanager
    def _tripping(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.fault = self.fault or (error if isinstance(error, Fault) else Fault("program", f"raised {error!r}"))
            self.rest()
            raise

    @contextmanager
    def _unless_busy(self, name: str) -> Iterator[bool]:
        """Whoever is using a part reads it too, and stops the robot for a fault, so a tick need not wait for them."""
        free = self._locks[name].acquire(blocking=False)
        try:
            yield free
        finally:
            if free:
                self._locks[name].release()
