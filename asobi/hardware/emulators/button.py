"""A mouse, as Linux's evdev reports one (linux/input.h), on a named pipe."""

import os
import struct
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from asobi.core.errors import needs_extra
from asobi.hardware.emulators.interface import Emulator
from asobi.rigs.darumasan import Button
from asobi.rigs.parts import Ros

EV_SYN = 0
EV_KEY = 1
EV_MSC = 4
MSC_SCAN = 4
BTN_LEFT = 0x110
_FIRST_BUTTON = 0x90001  # its usage in USB's HID tables


class ButtonEmulator(Emulator, Protocol):
    def press(self) -> None:
        """One click: down, and up again."""

    def unplug(self) -> None: ...


def emulate_button(rig: Button, ros: Ros) -> ButtonEmulator:
    if rig.driver == "evdev":
        return MouseEmulator()
    with needs_extra("ros"):
        from asobi.hardware.emulators.rosbridge import RosButtonEmulator
    return RosButtonEmulator(rig, ros)


class MouseEmulator:
    def __init__(self) -> None:
        with ExitStack() as exits:
            self.port = str(Path(exits.enter_context(TemporaryDirectory())) / "event-mouse")
            os.mkfifo(self.port)
            pipe = os.open(self.port, os.O_RDWR | os.O_NONBLOCK)  # for reading too, or it would need a driver first
            self._pipe = exits.enter_context(os.fdopen(pipe, "wb", buffering=0))
            self._exits = exits.pop_all()
        self._now = 0.0

    def press(self) -> None:
        for down in 1, 0:
            self.report((EV_MSC, MSC_SCAN, _FIRST_BUTTON), (EV_KEY, BTN_LEFT, down))

    def report(self, *events: tuple[int, int, int]) -> None:
        """Send events that happen together, each as its type, code and value."""
        stamp = divmod(round(self._now * 1e6), 10**6)
        with suppress(ValueError):  # it is unplugged
            self._pipe.write(b"".join(struct.pack("llHHi", *stamp, *event) for event in (*events, (EV_SYN, 0, 0))))

    def advance(self, now: float) -> None:
        self._now = now

    def unplug(self) -> None:
        self._exits.close()

    def close(self) -> None:
        self.unplug()
