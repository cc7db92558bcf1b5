"""Reading a lidar's scans, and where it was, from a ROS 1 or ROS 2 bag. It needs no ROS.

Where a lidar was at each moment, from a robot's odometry and the lidar's mount.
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

from asobi.core.errors import AsobiError, needs_extra, unknown
from asobi.perception.lidar.multi_tracker import LidarPose
from asobi.perception.lidar.scan import Scan, clean_ranges

Matrix = NDArray[np.float64]


def as_matrix(position: Any, quaternion: Any) -> Matrix:
    """A ROS position and orientation as a 4 × 4 transform. An orientation left at zero counts as no rotation."""
    matrix = np.eye(4)
    parts = np.array([quaternion.x, quaternion.y, quaternion.z, quaternion.w])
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


with needs_extra("ros"):
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

SCAN = "sensor_msgs/msg/LaserScan"
ODOMETRY = "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
SIGNATURES = {".bag": b"#ROSBAG V", ".db3": b"SQLite format 3", ".mcap": b"\x89MCAP"}
STUCK = 10  # scans running with one stamp, after which the stamps are taken to be unset
MOUNT_SEARCH = 2000  # messages of each tf topic in which the mount is looked for


@dataclass(frozen=True)
class Sweep:
    stamp: float  # s, from the message's header
    scan: Scan
    pose: LidarPose  # all zero without odometry


class Bag:
    """Iterating gives the sweeps of one topic. `motion` says in words where their poses come from."""

    def __init__(self, reader: Any, path: Path, topic: str | None) -> None:
        self._reader = reader
        self._path = path
        topics = self._topics(SCAN)
        if not topics:
            raise AsobiError(f"{path} has no sensor_msgs/LaserScan messages")
        if topic is None and len(topics) > 1:
            raise AsobiError(f"{path} has several scan topics; choose one with --topic: {', '.join(topics)}")
        named = [name for name in topics if topic is None or name.lstrip("/") == topic.lstrip("/")]
        if not named:
            raise unknown("scan topic", topic, topics)
        self.topic = topic if topic in named else named[0]
        self._odometry, self.motion = self._read_odometry()

    def __len__(self) -> int:
        return int(self._reader.topics[self.topic].msgcount)

    def __iter__(self) -> Iterator[Sweep]:
        last = -inf
        stuck = 0
        index = -1
        for index, message in enumerate(self._messages(self.topic)):
            stamp = _stamp(message)
            step = message.angle_increment
            where = f"{self._path}: scan {index} of {self.topic}"
            if stamp < last:
                raise AsobiError(f"{where}: time runs backwards, by {last - stamp:.6g} s")
            last, stuck = stamp, stuck + 1 if stamp == last else 1
            if stuck == STUCK:
                raise AsobiError(f"{where}: time stands still; {STUCK} scans running have the stamp {stamp}")
            if not (isfinite(message.angle_min) and 0 < abs(step) * max(len(message.ranges), 1) < 3 * np.pi):
                raise AsobiError(f"{where}: its angles, {step:g} apart from {message.angle_min:g}, are not radians")
            interval = message.time_increment if 0 < message.time_increment * len(message.ranges) < 1 else 0.0
            ranges = clean_ranges(message.ranges, message.range_min, message.range_max)
            scan = Scan(stamp + interval * len(ranges) / 2, message.angle_min, step, ranges, interval)
            yield Sweep(stamp, scan, self._odometry.pose(scan.time) if self._odometry else (0.0, 0.0, 0.0))
        if index + 1 < len(self):
            raise AsobiError(f"{self._path} is truncated: it holds {index + 1} of the {len(self)} scans that it lists")

    def _topics(self, kind: str) -> list[str]:
        return sorted(name for name, topic in self._reader.topics.items() if topic.msgtype == kind and topic.msgcount)

    def _messages(self, topic: str) -> Iterator[Any]:
        with _reading(self._path):
            for connection, _, raw in self._reader.messages(self._reader.topics[topic].connections):
                yield self._reader.deserialize(raw, connection.msgtype)

    def _read_odometry(self) -> tuple[Odometry | None, str]:
        topics = self._topics(ODOMETRY)
        if len(topics) != 1:
            return None, f"{'several odometry topics' if topics else 'no odometry'}, so the lidar is taken to be still"
        readings = {}
        base = ""
        for message in self._messages(topics[0]):
            place = as_matrix(message.pose.pose.position, message.pose.pose.orientation)
            if np.isfinite(place).all():
                readings[_stamp(message)] = place
                base = message.child_frame_id.lstrip("/")
        if not readings:
            return None, f"{topics[0]} holds no valid pose, so the lidar is taken to be still"
        links: dict[str, tuple[str, Matrix]] = {}
        for topic in self._topics(TRANSFORMS):
            for _, message in zip(range(MOUNT_SEARCH), self._messages(topic), strict=False):
                for link in message.transforms:
                    if (child := link.child_frame_id.lstrip("/")) not in links:
                        place = as_matrix(link.transform.translation, link.transform.rotation)
                        links[child] = link.header.frame_id.lstrip("/"), place
        frame = next((message.header.frame_id.lstrip("/") for message in self._messages(self.topic)), "")
        mount = find_mount(links, frame, base)
        if mount is None:
            return Odometry(readings, np.eye(4)), f"motion from {topics[0]}, with the lidar taken to be at its origin"
        return Odometry(readings, mount), f"motion from {topics[0]}"


def _stamp(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rosbags passes on whatever its parsers, decompressors and SQLite raise
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise AsobiError(f"{path} is truncated or damaged ({cause})") from error


@contextmanager
def open_bag(path: Path, topic: str | None = None) -> Iterator[Bag]:
    """Open a .bag file, a ROS 2 folder, or a .db3 or .mcap file. `topic` is needed if there are several lidars."""
    if path.is_dir():
        if not (path / "metadata.yaml").is_file():
            raise AsobiError(f"{path} is not a ROS 2 bag: it has no metadata.yaml; name a .db3 or .mcap file in it")
    else:
        with path.open("rb") as file:
            start = file.read(16)
        suffix = next((suffix for suffix, signature in SIGNATURES.items() if start.startswith(signature)), None)
        if suffix is None:
            raise AsobiError(f"{path} is not a ROS bag; expected a .bag, .db3 or .mcap file, or a ROS 2 bag's folder")
        if suffix != path.suffix:
            raise AsobiError(f"{path} holds a {suffix} recording, so its name must end in {suffix}")
    with _reading(path):
        # Bags from before ROS 2 Iron hold no message definitions.
        reader = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))
        reader.open()
    try:
        yield Bag(reader, path, topic)
    finally:
        reader.close()
