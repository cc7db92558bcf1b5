"""Any ROS base and lidar, through rosbridge."""

from asobi.hardware.devices.ros.base import RosBase
from asobi.hardware.devices.ros.lidar import RosLidar

__all__ = ["RosBase", "RosLidar"]
