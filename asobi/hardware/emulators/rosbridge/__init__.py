"""rosbridge on loopback, with the nodes of a base, a lidar, a button or a racket behind it."""

from asobi.hardware.emulators.rosbridge.server import RosbridgeEmulator
from asobi.hardware.emulators.rosbridge.switches import RosButtonEmulator

__all__ = ["RosButtonEmulator", "RosbridgeEmulator"]
