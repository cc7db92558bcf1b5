"""An emulated rosbridge on a loopback port, with emulated ROS nodes behind it."""

from asobi.hardware.emulators.rosbridge.server import RosbridgeEmulator
from asobi.hardware.emulators.rosbridge.switches import RosButtonEmulator

__all__ = ["RosButtonEmulator", "RosbridgeEmulator"]
