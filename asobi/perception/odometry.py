"""Where a lidar was at each moment, from a robot's odometry and the lidar's mount."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from asobi.perception.following import LidarPose

Matrix = NDArray[np.float64]


def as_matrix(position: Any, quaternion: Any) -> Matrix:
    """A ROS position and orientation as a 4 × 4 transform. An orientation left at zero counts as no rotation."""
    matrix, parts = np.eye(4), np.array([quaternion.x, quaternion.y, quaternion.z, quaternion.w])
    matrix[:3, 3] = position.x, position.y, position.z
    if parts.any():
        matrix[:3, :3] = Rotation.from_quat(parts).as_matrix() if np.isfinite(parts).all() else np.nan
    return matrix


def find_mount(links: Mapping[str, tuple[str, Matrix]], lidar: str, base: str) -> Matrix | None:
    """The lidar's frame in the base's, or None. `links` gives each frame's parent, and its place in that."""
    mount = np.eye(4)
    for _ in range(len(links) + 1):
        if lidar == base:
            return mount
        if lidar not in links:
            break
        lidar, link = links[lidar]
        mount = link @ mount
    return None


class Odometry:
    """The lidar's pose between the readings of the base's. Before the first and after the last, it stands still."""

    def __init__(self, readings: Mapping[float, Matrix], mount: Matrix) -> None:
        self._times = np.array(sorted(readings))
        poses = np.array([readings[time] for time in self._times]) @ mount
        # A lidar that hangs upside down sees the ground's mirror image, so its fixed frame is mirrored too.
        mirror = 1.0 if mount[2, 2] >= 0 else -1.0
        headings = np.unwrap(np.arctan2(poses[:, 1, 0], poses[:, 0, 0]))
        self._columns = poses[:, 0, 3].copy(), mirror * poses[:, 1, 3], mirror * headings

    def pose(self, time: float) -> LidarPose:
        x, y, heading = (float(np.interp(time, self._times, column)) for column in self._columns)
        return x, y, heading
