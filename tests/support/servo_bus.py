"""Emulated servos on massless joints, which run in lock step with their driver."""

from contextlib import ExitStack

import pytest

from asobi.hardware.clock import SteppedClock
from asobi.hardware.devices.dynamixel import Servos
from asobi.hardware.devices.interface import Fault, JointGoal
from asobi.hardware.devices.link import Link
from asobi.hardware.emulators.dynamixel import ServoBusEmulator
from asobi.rigs.parts import Servo, ServoBus

PERIOD = 0.025
HOLD = [JointGoal(0.5, 1.0), JointGoal(-0.3, 2.0)]
LIMP = JointGoal(0.0, 0.0)
FIRMWARES = [("MX-28", 1), ("XM430-W350", 2), ("XM430-W350", 1)]
MODELS = [*FIRMWARES, ("MX-64", 1), ("MX-28(2.0)", 2), ("MX-28(2.0)", 1), ("MX-64(2.0)", 2), ("MX-64(2.0)", 1)]


class MasslessJoint:
    """A joint that moves at once to its goal. A test sets its speed and torque."""

    def __init__(self):
        self.angle = self.speed = self.torque = self.stiffness = self.max_torque = 0.0
        self.holds = 0

    def hold(self, angle, stiffness, max_torque):
        self.holds += 1
        self.stiffness = stiffness
        self.max_torque = max_torque
        if max_torque:
            self.angle = angle

    def state(self):
        return self.angle, self.speed, self.torque


def packet_1(id, instruction, *parameters):
    """Return an instruction packet of Dynamixel protocol 1.0."""
    body = [id, len(parameters) + 2, instruction, *parameters]
    return bytes([255, 255, *body, ~sum(body) & 255])


def packet_2(id, instruction, *parameters):
    """Return an instruction packet of Dynamixel protocol 2.0."""
    data = bytes([255, 255, 253, 0, id, len(parameters) + 3, 0, instruction, *parameters])
    crc = 0
    for byte in data:
        crc ^= byte << 8
        for _ in range(8):
            crc = (crc << 1) ^ (0x18005 if crc & 0x8000 else 0)
    return data + crc.to_bytes(2, "little")


def arms(model):
    return {
        "left arm": Servo(id=1, model=model, offset=20),
        "right arm": Servo(id=2, model=model, sign=-1, offset=-35),
    }


class ServoBusHarness(ExitStack):
    """An emulated servo bus, and the driver that `connect` puts on it."""

    period = PERIOD
    pose = HOLD

    def __init__(self, servos, protocol, baud=1_000_000, emulator=ServoBusEmulator):
        super().__init__()
        self.rig = servos
        self.joints = [MasslessJoint() for _ in servos]
        line = ServoBus(protocol=protocol, baud=baud)
        self.emulator = emulator(line, list(zip(servos.values(), self.joints, strict=True)))
        self.callback(self.emulator.close)
        self.servos = self.emulator.servos
        self.wire = self.emulator.wire
        self.packet_counts = self.emulator.packet_counts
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
            self.clock.sleep(start + self.period - self.clock.now())
        return states

    def start(self):
        """Connect, enable, and get to `pose`."""
        self.connect().enable()
        self.run(self.pose, 10)
        return self.driver

    def fault(self, goals=HOLD):
        """Run until a read fails. Returns the message, and how long that took."""
        onset = self.clock.now()
        with pytest.raises(Fault) as caught:
            self.run(goals, 40)
        return str(caught.value), self.clock.now() - onset

    def exchange(self, request, wait=0.01):
        """Send bytes, or hex, with no driver, and return what has come back after `wait` seconds."""
        if self._link is None:
            self._link = Link("test", self.line.port, self.line.baud)
            self.callback(self._link.close)
        self._link.write(bytes.fromhex(request) if isinstance(request, str) else request)
        self.clock.sleep(wait)
        return self._link.read()
