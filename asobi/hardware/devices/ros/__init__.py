"""Any ROS base, lidar, button and racket, through rosbridge."""

from asobi.hardware.devices.ros.base import RosBase
from asobi.hardware.devices.ros.lidar import RosLidar
from asobi.hardware.devices.ros.racket import RosRacket
from asobi.hardware.devices.ros.switches import RosButton

__all__ = ["RosBase", "RosButton", "RosLidar", "RosRacket"]
