"""A racket's controller, as docs/pingpong-robot.md asks for one."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from math import dist

import numpy as np

from asobi.hardware.emulators.rosbridge.messages import ROS_EPOCH, Dialect, Json, filled
from asobi.hardware.emulators.rosbridge.nodes import TRANSPORT_DELAY, Node, Publication, Wanted
from asobi.physics.table_tennis.racket import Racket
from asobi.physics.vectors import ZERO, Vec
from asobi.rigs.pingpong import Bat

RATE = 125  # Hz; assumed
JUMP = 0.02  # m between a message's first point and its own course, beyond which it ignores the message
_NAMES = ["x", "y", "z", "yaw", "pitch"]
_KEPT = 200  # points


class RacketNode(Node):
    """It follows its messages exactly, in the robot's frame, and as late as the rig's `delay` says."""

    def __init__(self, dialect: Dialect, rig: Bat, start: Racket) -> None:
        super().__init__(dialect, RATE, rig.feedback, {rig.feedback: dialect.kind("sensor_msgs", "JointState")})
        self._command = rig.command, dialect.kind("trajectory_msgs", "JointTrajectory")
        self._lag = rig.delay + TRANSPORT_DELAY  # by which the driver, timing ROS's clock one way, stamps too early
        self.taken = self.ignored = 0
        """Counts of messages."""
        self.place(start)

    def place(self, racket: Racket) -> None:
        """Put it there by hand, at rest."""
        self._times = [-np.inf]
        self._points = [racket._replace(velocity=ZERO)]
        self.jammed = False

    def jam(self, now: float) -> None:
        self.place(self.racket(now))
        self.jammed = True

    def racket(self, time: float) -> Racket:
        return self._course(time - self._lag)

    def receive(self, topic: str, kind: str, message: Json, now: float) -> None:
        if (topic, kind) != self._command or self.jammed:
            return
        if message["joint_names"] != _NAMES or any(message["points"][-1]["velocities"]):
            raise ValueError(message)
        start = self._seconds(message["header"]["stamp"], ROS_EPOCH)
        times = [start + self._seconds(point["time_from_start"]) for point in message["points"]]
        points = [
            Racket(Vec(*one["positions"][:3]), Vec(*one["velocities"][:3]), *one["positions"][3:])
            for one in message["points"]
        ]
        late = start < now + TRANSPORT_DELAY
        jumps = dist(points[0].position, self._course(start).position) > JUMP
        if late or jumps or (np.diff(times) <= 0).any():
            self.ignored += 1
            return
        kept = bisect_left(self._times, start)
        self._times = (self._times[:kept] + times)[-_KEPT:]
        self._points = (self._points[:kept] + points)[-_KEPT:]
        self.taken += 1

    def _seconds(self, time: Json, since: int = 0) -> float:
        seconds, nanoseconds = filled(time, self._dialect.header(0.0, "", 0)["stamp"]).values()
        return float(seconds - since + 1e-9 * nanoseconds)

    def _course(self, time: float) -> Racket:
        """The velocity and the tilts change evenly from point to point."""
        index = max(bisect_right(self._times, time) - 1, 0)
        since = time - self._times[index]
        first = self._points[index]
        if index == len(self._times) - 1 or since == np.inf:
            return first
        share = since / (self._times[index + 1] - self._times[index])
        second = self._points[index + 1]
        velocity = first.velocity + share * (second.velocity - first.velocity)
        tilts = (one + share * (other - one) for one, other in zip(first[2:], second[2:], strict=True))
        return Racket(first.position + since / 2 * (first.velocity + velocity), velocity, *tilts)

    def _cycle(self, now: float, wanted: Wanted) -> Iterator[Publication]:
        if wanted(self._topic):
            position, _, yaw, pitch = self.racket(now)
            state = {"name": _NAMES, "position": [*position, yaw, pitch], "velocity": [], "effort": []}
            yield self._topic, {"header": self._dialect.header(now, "", self.count), **state}, now
