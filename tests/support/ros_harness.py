"""An emulated rosbridge with a base and a lidar, which runs in lock step with the ROS drivers."""

import cmath
import math
from contextlib import ExitStack, closing

import numpy as np
import pytest

from asobi.hardware.clock import SteppedClock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.ros import RosBase, RosLidar
from asobi.hardware.emulators.rosbridge import RosbridgeEmulator
from asobi.perception.lidar.scan import Scan
from asobi.rigs.parts import BaseTopics, Lidar, Ros, WheeledBase

TICK = 0.025  # s, the supervisor's
TIMING_TOLERANCE = 0.0075  # s: the transport delay, which no driver can see, and one poll


class FakeRobot:
    """Wheels that obey at once, and a lidar whose first range is 1 m more than the time in seconds."""

    def __init__(self, lidar):
        self.lidar = lidar
        self.now = 0.0
        self.position = 3 - 2j
        self.heading = 0.5
        self.speeds = (0.0, 0.0)
        self.commands = []
        self.scans = 0
        self.blind = False

    def move_to(self, now):
        self.position += self.speeds[0] * (now - self.now) * cmath.exp(1j * self.heading)
        self.heading += self.speeds[1] * (now - self.now)
        self.now = now

    def drive(self, *speeds):
        self.speeds = speeds
        self.commands.append((self.now, *speeds))

    def odometry(self):
        return self.position, self.heading, *self.speeds

    def scan(self):
        self.scans += 1
        ranges = np.full(round(self.lidar.field_of_view / self.lidar.resolution) + 1, np.inf, np.float32)
        if not self.blind:
            ranges[:6] = 1 + self.now % 20, np.nan, -np.inf, 0.001, 31, 2.5
        return Scan(0.0, -math.radians(self.lidar.field_of_view / 2), math.radians(self.lidar.resolution), ranges)


class RosHarness(ExitStack):
    """Connects drivers to the emulated bridge, and reads them as the supervisor does."""

    def __init__(self, version=2, rate=40, origin=0.0, resolution=1.0, view=270, **topics):
        super().__init__()
        self.ros = Ros(version=version)
        self.origin = origin
        self.skew = 1.0
        self.topics = BaseTopics(**{"rate": rate, "watchdog": 0.2} | topics)
        self.body = FakeRobot(Lidar(rate=rate, resolution=resolution, field_of_view=view))
        emulator = RosbridgeEmulator(
            self.ros, (WheeledBase(topics=self.topics), self.body), (self.body.lidar, self.body)
        )
        self.emulator = self.enter_context(closing(emulator))
        self.clock = SteppedClock(self.advance)

    def advance(self, now):
        self.body.move_to(now)
        self.emulator.advance(self.origin + self.skew * now)

    def base(self, ros=None, **topics):
        rig = WheeledBase(port=self.emulator.port, topics=self.topics.model_copy(update=topics))
        return self.enter_context(closing(RosBase(rig, ros or self.ros, self.clock)))

    def lidar(self, ros=None, **changes):
        rig = self.body.lidar.model_copy(update={"port": self.emulator.port} | changes)
        return self.enter_context(closing(RosLidar(rig, ros or self.ros, self.clock)))

    def running(self, name):
        """Return the driver of "base" or "lidar" after it has run for a moment, and its emulated node."""
        device = getattr(self, name)()
        if name == "base":
            device.enable()
        self.run(device, 0.3)
        return device, getattr(self.emulator, name)

    def run(self, device, seconds, command=(0.4, 0.0)):
        readings = []
        for _ in range(round(seconds / TICK)):
            readings.append(device.read())
            if isinstance(device, RosBase):
                device.drive(*command)
            self.clock.sleep(TICK)
        return readings

    def time_to_fault(self, device, match):
        """Run until a fault that matches `match` is raised, and return the seconds that this took."""
        onset = self.clock.now()
        with pytest.raises(Fault, match=match):
            self.run(device, 15)
        return self.clock.now() - onset
