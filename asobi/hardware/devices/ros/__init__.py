"""Drivers for devices that have a ROS node. They connect through rosbridge, so asobi itself needs no ROS."""

from asobi.hardware.devices.ros.base import RosBase
from asobi.hardware.devices.ros.lidar import RosLidar
from asobi.hardware.devices.ros.racket import RosRacket
from asobi.hardware.devices.ros.switches import RosButton

__all__ = ["RosBase", "RosButton", "RosLidar", "RosRacket"]
