"""The standard ROS 2 messages that a recording holds, so that Foxglove draws it with no set-up."""

from collections.abc import Iterable, Mapping
from math import cos, sin
from typing import Any

import numpy as np

from asobi.hardware.devices.interface import JointState
from asobi.hardware.recording.file import TYPES
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point
from asobi.physics.wheeled import Motion

FIELD = "field"
BASE = "base_link"
LIDAR = "laser"
CAMERA = "camera"
TABLE = "table"
_ERROR = 40  # a log's level


def _make(kind: str, *fields: Any) -> Any:
    package, name = kind.split("/")
    return TYPES.types[f"{package}/msg/{name}"](*fields)


def _stamp(nanoseconds: int) -> Any:
    return _make("builtin_interfaces/Time", *divmod(nanoseconds, 10**9))


def _header(nanoseconds: int, frame: str) -> Any:
    return _make("std_msgs/Header", _stamp(nanoseconds), frame)


def _rotation(heading: float, upside_down: bool = False) -> Any:
    along = cos(heading / 2)
    across = sin(heading / 2)
    return _make("geometry_msgs/Quaternion", *((along, across, 0, 0) if upside_down else (0, 0, across, along)))


def _pose(position: Point, heading: float) -> Any:
    return _make(
        "geometry_msgs/Pose", _make("geometry_msgs/Point", position.real, position.imag, 0), _rotation(heading)
    )


def _twist(speed: float, turn_rate: float) -> Any:
    linear = _make("geometry_msgs/Vector3", speed, 0, 0)
    angular = _make("geometry_msgs/Vector3", 0, 0, turn_rate)
    return _make("geometry_msgs/Twist", linear, angular)


def laser_scan(middle: int, scan: Scan, period: float, max_range: float) -> Any:
    """ROS stamps a scan at its first beam."""
    last = len(scan.ranges) - 1
    header = _header(middle - round(1e9 * scan.beam_interval * last / 2), LIDAR)
    angles = (scan.first_angle, scan.first_angle + last * scan.step, scan.step)
    no_intensities = np.zeros(0, np.float32)
    return _make(
        "sensor_msgs/LaserScan", header, *angles, scan.beam_interval, period, 0, max_range, scan.ranges, no_intensities
    )


def odometry(stamp: int, motion: Motion) -> Any:
    unknown = np.zeros(36)
    pose = _make("geometry_msgs/PoseWithCovariance", _pose(motion.position, motion.heading), unknown)
    twist = _make("geometry_msgs/TwistWithCovariance", _twist(motion.speed, motion.turn_rate), unknown)
    return _make("nav_msgs/Odometry", _header(stamp, FIELD), BASE, pose, twist)


def transform(stamp: int, frames: tuple[str, str], position: Point, z: float, heading: float, flipped: bool) -> Any:
    shift = _make("geometry_msgs/Vector3", position.real, position.imag, z)
    motion = _make("geometry_msgs/Transform", shift, _rotation(heading, flipped))
    return _make("geometry_msgs/TransformStamped", _header(stamp, frames[0]), frames[1], motion)


def transforms(*parts: Any) -> Any:
    return _make("tf2_msgs/TFMessage", list(parts))


def command(stamp: int, speed: float, turn_rate: float) -> Any:
    return _make("geometry_msgs/TwistStamped", _header(stamp, BASE), _twist(speed, turn_rate))


def places(stamp: int, points: Iterable[Point]) -> Any:
    return _make("geometry_msgs/PoseArray", _header(stamp, FIELD), [_pose(point, 0) for point in points])


def points(stamp: int, positions: Iterable[Iterable[float]]) -> Any:
    poses = [_make("geometry_msgs/Pose", _make("geometry_msgs/Point", *one), _rotation(0)) for one in positions]
    return _make("geometry_msgs/PoseArray", _header(stamp, TABLE), poses)


def axes(stamp: int, positions: Mapping[str, float]) -> Any:
    values = np.array(list(positions.values()))
    unknown = np.zeros(0)
    return _make("sensor_msgs/JointState", _header(stamp, TABLE), list(positions), values, unknown, unknown)


def joint_states(stamp: int, joints: Mapping[str, JointState]) -> Any:
    columns = np.array([(joint.angle, joint.speed, joint.torque) for joint in joints.values()]).T.copy()
    return _make("sensor_msgs/JointState", _header(stamp, BASE), list(joints), *columns)


def image(stamp: int, pixels: Any) -> Any:
    height, width, _ = pixels.shape
    return _make("sensor_msgs/Image", _header(stamp, CAMERA), height, width, "bgr8", 0, 3 * width, pixels.reshape(-1))


def error(stamp: int, text: str) -> Any:
    return _make("rcl_interfaces/Log", _stamp(stamp), _ERROR, "asobi", text, "", "", 0)
