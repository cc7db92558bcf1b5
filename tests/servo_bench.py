"""Emulated servos on stand-in joints, in lock step with whatever talks to them."""

from contextlib import ExitStack

from asobi.hardware.clock import SteppedClock
from asobi.hardware.devices.dynamixel import Servos
from asobi.hardware.devices.link import Link
from asobi.hardware.emulators.dynamixel import ServoBusEmulator
from asobi.rigs.parts import Servo, ServoBus

PERIOD = 0.025


class Lever:
    """A joint without mass, which is wherever it is pulled to. A test sets its speed and torque."""

    def __init__(self):
        self.angle = self.speed = self.torque = self.stiffness = self.max_torque = 0.0
        self.holds = 0

    def hold(self, angle, stiffness, max_torque):
        self.holds += 1
        self.stiffness, self.max_torque = stiffness, max_torque
        if max_torque:
            self.angle = angle

    def state(self):
        return self.angle, self.speed, self.torque


def arms(model):
    return {
        "left arm": Servo(id=1, model=model, offset=20),
        "right arm": Servo(id=2, model=model, sign=-1, offset=-35),
    }


class Bench(ExitStack):
    def __init__(self, servos, protocol, baud=1_000_000):
        super().__init__()
        self.rig = servos
        self.levers = [Lever() for _ in servos]
        line = ServoBus(protocol=protocol, baud=baud)
        self.emulator = ServoBusEmulator(line, list(zip(servos.values(), self.levers, strict=True)))
        self.callback(self.emulator.close)
        self.servos, self.wire, self.heard = self.emulator.servos, self.emulator.wire, self.emulator.heard
        self.line = line.model_copy(update={"port": self.emulator.port})
        self.clock = SteppedClock(self.emulator.advance)
        self.clock.sleep(1.0)
        self._link = None

    def connect(self, servos=None, period=PERIOD, **keywords):
        self.driver = Servos("arms", self.line, servos or self.rig, period, self.clock, **keywords)
        self.callback(self.driver.close)
        return self.driver

    def run(self, goals, ticks=1):
        """Read and write as the supervisor does, and return the last states."""
        for _ in range(ticks):
            start = self.clock.now()
            states = self.driver.read()
            if goals:
                self.driver.write(goals)
            self.clock.sleep(start + PERIOD - self.clock.now())
        return states

    def exchange(self, request, wait=0.01):
        """Send bytes, or hex, with no driver, and return what has come back after `wait` seconds."""
        if self._link is None:
            self._link = Link("test", self.line.port, self.line.baud)
            self.callback(self._link.close)
        self._link.write(bytes.fromhex(request) if isinstance(request, str) else request)
        self.clock.sleep(wait)
        return self._link.read()
