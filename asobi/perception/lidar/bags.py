"""Reading a lidar's scans from a ROS 1 or ROS 2 bag, without ROS.

If the bag has odometry, each scan also gets the lidar's pose, from the robot's pose and the lidar's mount in tf.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf, isfinite
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError, needs_extra, unknown_name_error
from asobi.perception.lidar.multi_tracker import LidarPose
from asobi.perception.lidar.scan import Scan, clean_ranges

with needs_extra("ros"):
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

_SCAN_TYPE = "sensor_msgs/msg/LaserScan"
_ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
_TF_TYPE = "tf2_msgs/msg/TFMessage"
_FILE_SIGNATURES = {".bag": b"#ROSBAG V", ".db3": b"SQLite format 3", ".mcap": b"\x89MCAP"}
_MAX_EQUAL_STAMPS = 10  # if this many scans in a row have one stamp, the stamps are taken to be unset
_MAX_TF_MESSAGES = 2000  # the lidar's mount is looked for in this many messages of each tf topic

Transform = NDArray[np.float64]
"""A 4 × 4 homogeneous transform."""
TransformTree = dict[str, tuple[str, Transform]]
"""For each frame, the name of its parent and its transform in that parent."""


@dataclass(frozen=True)
class RecordedScan:
    """One scan of a bag, and where the lidar was."""

    stamp: float  # s, from the message's header
    scan: Scan
    pose: LidarPose  # all zero without odometry


class _LidarTrajectory:
    """Interpolates the lidar's pose between odometry readings. It is constant before the first and after the last."""

    def __init__(self, base_poses: Mapping[float, Transform], mount: Transform) -> None:
        self._times = np.array(sorted(base_poses))
        poses = np.array([base_poses[time] for time in self._times]) @ mount
        # A lidar that hangs upside down sees the ground's mirror image, so its fixed frame is mirrored too.
        mirror = 1.0 if mount[2, 2] >= 0 else -1.0
        headings = np.unwrap(np.arctan2(poses[:, 1, 0], poses[:, 0, 0]))
        self._coordinates = (poses[:, 0, 3].copy(), mirror * poses[:, 1, 3], mirror * headings)

    def pose(self, time: float) -> LidarPose:
        x, y, heading = (float(np.interp(time, self._times, values)) for values in self._coordinates)
        return x, y, heading


class Bag:
    """The scans of one topic of an open bag. Iterate to read them. `motion` says in words where the poses come from."""

    def __init__(self, reader: AnyReader, path: Path, topic: str | None) -> None:
        self._reader = reader
        self._path = path
        self.topic = self._choose_scan_topic(topic)
        self._trajectory, self.motion = self._read_trajectory()

    def __len__(self) -> int:
        return int(self._reader.topics[self.topic].msgcount)

    def __iter__(self) -> Iterator[RecordedScan]:
        last_stamp = -inf
        equal_stamps = 0
        count = 0
        for message in self._messages(self.topic):
            stamp = _stamp(message)
            where = f"{self._path}: scan {count} of {self.topic}"
            if stamp < last_stamp:
                raise AsobiError(f"{where}: time runs backwards, by {last_stamp - stamp:.6g} s")
            equal_stamps = equal_stamps + 1 if stamp == last_stamp else 1
            last_stamp = stamp
            if equal_stamps == _MAX_EQUAL_STAMPS:
                raise AsobiError(f"{where}: time stands still; {equal_stamps} scans running have the stamp {stamp}")
            scan = _to_scan(message, where)
            pose = self._trajectory.pose(scan.time) if self._trajectory else (0.0, 0.0, 0.0)
            yield RecordedScan(stamp, scan, pose)
            count += 1
        if count < len(self):
            raise AsobiError(f"{self._path} is truncated: it holds {count} of the {len(self)} scans that it lists")

    def _choose_scan_topic(self, requested: str | None) -> str:
        topics = self._topics(_SCAN_TYPE)
        if not topics:
            raise AsobiError(f"{self._path} has no sensor_msgs/LaserScan messages")
        if requested is None:
            if len(topics) > 1:
                raise AsobiError(f"{self._path} has several scan topics; choose one with --topic: {', '.join(topics)}")
            return topics[0]
        matches = [name for name in topics if name.lstrip("/") == requested.lstrip("/")]
        if not matches:
            raise unknown_name_error("scan topic", requested, topics)
        return requested if requested in matches else matches[0]

    def _topics(self, message_type: str) -> list[str]:
        """The names of the topics that hold any messages of this type."""
        topics = self._reader.topics.items()
        return sorted(name for name, topic in topics if topic.msgtype == message_type and topic.msgcount)

    def _messages(self, topic: str) -> Iterator[Any]:
        with _reporting_damage(self._path):
            for connection, _, raw in self._reader.messages(self._reader.topics[topic].connections):
                yield self._reader.deserialize(raw, connection.msgtype)

    def _read_trajectory(self) -> tuple[_LidarTrajectory | None, str]:
        """Return the lidar's trajectory, or None if it is taken to be still, and a description for the user."""
        topics = self._topics(_ODOMETRY_TYPE)
        if len(topics) != 1:
            cause = "several odometry topics" if topics else "no odometry"
            return None, f"{cause}, so the lidar is taken to be still"
        (topic,) = topics
        base_poses = {}
        base_frame = ""
        for message in self._messages(topic):
            pose = _to_transform(message.pose.pose.position, message.pose.pose.orientation)
            if np.isfinite(pose).all():
                base_poses[_stamp(message)] = pose
                base_frame = message.child_frame_id.lstrip("/")
        if not base_poses:
            return None, f"{topic} holds no valid pose, so the lidar is taken to be still"
        tree = self._read_transform_tree()
        lidar_frame = next((message.header.frame_id.lstrip("/") for message in self._messages(self.topic)), "")
        mount = _find_mount(tree, lidar_frame, base_frame)
        if mount is None:
            description = f"motion from {topic}, with the lidar taken to be at its origin"
            return _LidarTrajectory(base_poses, np.eye(4)), description
        return _LidarTrajectory(base_poses, mount), f"motion from {topic}"

    def _read_transform_tree(self) -> TransformTree:
        """Read the first transform that tf gives for each frame."""
        tree: TransformTree = {}
        for topic in self._topics(_TF_TYPE):
            for _, message in zip(range(_MAX_TF_MESSAGES), self._messages(topic), strict=False):
                for link in message.transforms:
                    child = link.child_frame_id.lstrip("/")
                    if child not in tree:
                        transform = _to_transform(link.transform.translation, link.transform.rotation)
                        tree[child] = (link.header.frame_id.lstrip("/"), transform)
        return tree


@contextmanager
def open_bag(path: Path, topic: str | None = None) -> Iterator[Bag]:
    """Open a .bag file, a ROS 2 folder, or a .db3 or .mcap file. `topic` is needed if there are several lidars."""
    _check_format(path)
    with _reporting_damage(path):
        # Bags from before ROS 2 Iron hold no message definitions.
        reader = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))
        reader.open()
    try:
        yield Bag(reader, path, topic)
    finally:
        reader.close()


def _check_format(path: Path) -> None:
    if path.is_dir():
        if not (path / "metadata.yaml").is_file():
            raise AsobiError(f"{path} is not a ROS 2 bag: it has no metadata.yaml; name a .db3 or .mcap file in it")
        return
    with path.open("rb") as file:
        start = file.read(16)
    suffix = next((suffix for suffix, signature in _FILE_SIGNATURES.items() if start.startswith(signature)), None)
    if suffix is None:
        raise AsobiError(f"{path} is not a ROS bag; expected a .bag, .db3 or .mcap file, or a ROS 2 bag's folder")
    if suffix != path.suffix:
        raise AsobiError(f"{path} holds a {suffix} recording, so its name must end in {suffix}")


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rosbags passes on whatever its parsers, decompressors and SQLite raise
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise AsobiError(f"{path} is truncated or damaged ({cause})") from error


def _stamp(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


def _to_scan(message: Any, where: str) -> Scan:
    """Convert a `LaserScan`. `where` names the message in an error."""
    step = message.angle_increment
    beams = len(message.ranges)
    if not (isfinite(message.angle_min) and 0 < abs(step) * max(beams, 1) < 3 * np.pi):
        raise AsobiError(f"{where}: its angles, {step:g} apart from {message.angle_min:g}, are not radians")
    beam_interval = message.time_increment if 0 < message.time_increment * beams < 1 else 0.0
    ranges = clean_ranges(message.ranges, message.range_min, message.range_max)
    return Scan(_stamp(message) + beam_interval * beams / 2, message.angle_min, step, ranges, beam_interval)


def _to_transform(position: Any, orientation: Any) -> Transform:
    """Convert a ROS position and quaternion. A quaternion that was left at zero counts as no rotation."""
    transform = np.eye(4)
    transform[:3, 3] = position.x, position.y, position.z
    quaternion = np.array([orientation.x, orientation.y, orientation.z, orientation.w])
    if quaternion.any():
        transform[:3, :3] = Rotation.from_quat(quaternion).as_matrix() if np.isfinite(quaternion).all() else np.nan
    return transform


def _find_mount(tree: TransformTree, lidar_frame: str, base_frame: str) -> Transform | None:
    """Return the lidar's transform in the base's frame, or None if the base is not one of its ancestors."""
    mount = np.eye(4)
    frame = lidar_frame
    for _ in range(len(tree) + 1):  # the bound ends a cycle in the tree
        if frame == base_frame:
            return mount
        if frame not in tree:
            break
        frame, transform = tree[frame]
        mount = transform @ mount
    return None
