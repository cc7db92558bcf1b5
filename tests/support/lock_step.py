"""Runs a driver against its emulator on a stepped clock, and reads it as often as the supervisor does."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from asobi.hardware.clock import SteppedClock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.link import Link

TICK = 0.025  # s between the supervisor's reads


class DeviceHarness:
    """One emulated device and its driver. `body` has its own `advance(now)`. `stack` closes everything."""

    def __init__(self, stack, emulator, body, rig, driver):
        self.emulator = stack.enter_context(closing(emulator))
        self.body = body
        self.rig = rig.model_copy(update={"port": emulator.port})
        self.clock = SteppedClock(self._advance)
        self.pace = 1.0  # of the device's clock, against the host's
        self._stack = stack
        self._driver = driver

    def _advance(self, now):
        self.body.advance(now)
        self.emulator.advance(now * self.pace)

    def wait(self, seconds, step=0.0025):
        for _ in range(round(seconds / step)):
            self.clock.sleep(step)

    def connect(self, **changes):
        self.device = self._stack.enter_context(closing(self._driver(self.rig.model_copy(update=changes), self.clock)))
        return self.device

    def link(self):
        """Open the host's end of the line, with no driver on it."""
        return self._stack.enter_context(closing(Link("test", self.emulator.port, 9600)))

    def run(self, seconds, each=lambda: None):
        readings = []
        for _ in range(round(seconds / TICK)):
            self.wait(TICK)
            readings.append(self.device.read())
            each()
        return readings

    def time_to_fault(self, message, each=lambda: None):
        """Run until a fault that matches `message` is raised, and return the seconds that this took."""
        onset = self.clock.now()
        with pytest.raises(Fault, match=message):
            self.run(2.0, each)
        return self.clock.now() - onset

    def corrupt_next_reply(self, corrupt):
        """Pass the emulator's next reply through `corrupt`."""
        wire = self.emulator.wire

        def send(reply, start):
            del wire.send
            wire.send(corrupt(reply), start)

        wire.send = send

    def open_ends(self):
        """Return how many times this process has the port open. The emulated wire counts as one."""
        return sum(os.path.realpath(file) == self.emulator.port for file in Path("/proc/self/fd").iterdir())
