"""Streams of a player's skeleton, as `sensor_msgs/PointCloud`. See docs/rally-robot.md."""

from collections import deque
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from asobi.hardware.clock import Clock
from asobi.hardware.devices.ros.bridge import Bridge, Json
from asobi.hardware.devices.ros.topic import BadReport, Feed, number
from asobi.perception.skill.skeletons import JOINTS
from asobi.rigs.parts import Ros
from asobi.rigs.pingpong import Skeletons

KIND = "sensor_msgs/PointCloud"
BACKLOG = 1000  # skeletons
HALL = 10.0  # m from the table's middle, beyond which the units are wrong


class Skeleton(NamedTuple):
    stream: int
    time: float
    positions: Any
    confidences: Any


class RosSkeletons:
    """Unless it is to `wait` for them, streams may begin at any time."""

    def __init__(self, rig: Skeletons, ros: Ros, clock: Clock, *, wait: bool) -> None:
        self._joints = [0] * len(rig.topics)
        self._backlog: deque[Skeleton] = deque(maxlen=BACKLOG)
        bridge = self._bridge = Bridge("skeleton", rig.port, ros, clock)
        self._feeds = [
            Feed(bridge, topic, KIND, rig.rate, partial(self._take, at)) for at, topic in enumerate(rig.topics)
        ]
        with bridge.starting():
            for feed in self._feeds:
                feed.listen()
            if wait:
                bridge.expect(" and ".join(rig.topics), KIND, lambda: all(feed.heard for feed in self._feeds))
        self.description = f"ROS {ros.version} at {rig.port}: {', '.join(rig.topics)}"

    def drain(self) -> list[Skeleton]:
        """Those that have come since the last call."""
        return [self._backlog.popleft() for _ in range(len(self._backlog))]

    def read(self) -> list[int]:
        """How many joints each stream last saw. Raises `Fault` if one has stopped."""
        with self._bridge.current():
            for feed in self._feeds:
                feed.check()
            return list(self._joints)

    def close(self) -> None:
        self._bridge.close()

    def _take(self, stream: int, message: Json) -> None:
        if len(points := message["points"]) not in (0, len(JOINTS)):
            raise BadReport(f"had {len(points)} points, and not {len(JOINTS)}")
        channels = {channel["name"]: channel["values"] for channel in message["channels"]}
        confidences = np.array(channels.get("confidence", [1.0] * len(points)), float)
        if confidences.shape != (len(points),) or not ((confidences >= 0) & (confidences <= 1)).all():
            raise BadReport("had no confidence from 0 to 1 for each point")
        positions = np.zeros((len(points), 3))
        for joint in np.flatnonzero(confidences):
            positions[joint] = [number(points[joint], axis) for axis in "xyz"]
        if (np.abs(positions) > HALL).any():
            raise BadReport(f"had a joint over {HALL:g} m from the table's middle; give metres")
        time = self._feeds[stream].accept(message)
        self._joints[stream] = int(np.count_nonzero(confidences))
        if points:
            self._backlog.append(Skeleton(stream, time, positions, confidences))
