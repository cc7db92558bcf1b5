"""rosbridge on loopback, with a base's node and a lidar's behind it."""

from asobi.hardware.emulators.rosbridge.server import RosbridgeEmulator

__all__ = ["RosbridgeEmulator"]
