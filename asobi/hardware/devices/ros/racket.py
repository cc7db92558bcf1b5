"""A racket's controller, which takes `JointTrajectory` and reports `JointState`. See docs/pingpong-robot.md."""

from collections.abc import Sequence
from math import asin, atan2, inf
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.ros.bridge import Bridge, Json
from asobi.hardware.devices.ros.topic import MISMATCH, STAMP_FIELDS, Feed, number
from asobi.physics.table_tennis.racket import Racket, face
from asobi.physics.vectors import ZERO, Vec
from asobi.rigs.parts import Ros
from asobi.rigs.pingpong import Bat

AXES = ("x", "y", "z", "yaw", "pitch")
SLOWEST = 50  # Hz of feedback
CONTINUOUS = 0.0101  # s between the starts of two messages, within which the tilts have not been held

Waypoint = tuple[float, Racket]


class Placement:
    """The robot's frame in the table's."""

    def __init__(self, rig: Bat) -> None:
        self._origin = np.array(rig.origin)
        self._turn = Rotation.from_euler("xyz", rig.turned, degrees=True).as_matrix()

    def to_robot(self, racket: Racket) -> Racket:
        return _moved(racket, self._turn.T, -self._origin @ self._turn)

    def to_table(self, racket: Racket) -> Racket:
        return _moved(racket, self._turn, self._origin)


def _moved(racket: Racket, turn: Any, shift: Any) -> Racket:
    position, velocity, (x, y, z) = np.array([*racket[:2], face(racket.yaw, racket.pitch)]) @ turn.T
    return Racket(Vec(*(position + shift).tolist()), Vec(*velocity.tolist()), atan2(x, y), asin(min(max(z, -1), 1)))


class RosRacket:
    """Its callers use the table's frame and our clock."""

    def __init__(self, rig: Bat, ros: Ros, clock: Clock) -> None:
        self._placement = Placement(rig)
        self._stamp_fields = STAMP_FIELDS[ros.version]
        self._before: Waypoint = -inf, Racket(ZERO, ZERO, 0.0, 0.0)
        bridge = self._bridge = Bridge("racket", rig.port, ros, clock)
        with bridge.starting():
            self._publish = bridge.advertise(rig.command, "trajectory_msgs/JointTrajectory")
            self._feed = Feed(bridge, rig.feedback, "sensor_msgs/JointState", SLOWEST, self._take)
            rate = self._feed.start()
            if rate * MISMATCH < SLOWEST:
                raise Fault("racket", f"{rig.feedback} comes at {rate:.3g} Hz, and must at {SLOWEST} or more")
        self._offset = self._feed.offset
        self.description = f"ROS {ros.version} at {rig.port}: {rig.feedback} at {rate:.0f} Hz"

    def read(self) -> Waypoint:
        """Where it last was, with no velocity. Raises `Fault` if that is stale or frozen."""
        with self._bridge.current():
            self._feed.check()
            return self._measured, self._placement.to_table(self._racket)

    def send(self, waypoints: Sequence[Waypoint]) -> None:
        """The last must be a standstill."""
        start, first = waypoints[0]
        if first.velocity == ZERO:  # under way, a new estimate of ROS's clock would be a jolt
            self._offset = self._feed.offset
        points = []
        (then, last) = self._before
        if not 0 < start - then < CONTINUOUS:
            then = start - 1.0
            last = self._placement.to_robot(first)
        self._before = start, self._placement.to_robot(first)
        for time, racket in waypoints:
            own = self._placement.to_robot(racket)
            rates = (own.yaw - last.yaw) / (time - then), (own.pitch - last.pitch) / (time - then)
            positions = [*own.position, own.yaw, own.pitch]
            velocities = [*own.velocity, *rates]
            points.append(
                {"positions": positions, "velocities": velocities, "time_from_start": self._time(time - start)}
            )
            last = own
            then = time
        self._publish({"header": {"stamp": self._time(start - self._offset)}, "joint_names": AXES, "points": points})

    def close(self) -> None:
        self._bridge.close()

    def _time(self, seconds: float) -> Json:
        return dict(zip(self._stamp_fields, divmod(round(1e9 * seconds), 10**9), strict=True))

    def _take(self, message: Json) -> None:
        positions = dict(zip(message["name"], message["position"], strict=True))
        x, y, z, yaw, pitch = (number(positions, axis) for axis in AXES)
        self._measured = self._feed.accept(message)
        self._racket = Racket(Vec(x, y, z), ZERO, yaw, pitch)
