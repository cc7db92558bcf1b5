"""The ROS nodes of a base and of a lidar.

A skeleton tracker, as docs/rally-robot.md asks for one.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from asobi.hardware.emulators.interface import Beams, Wheels
from asobi.hardware.emulators.rosbridge.messages import TWIST, Dialect, Json, filled
from asobi.hardware.emulators.wire import Trouble
from asobi.rigs.parts import Lidar, WheeledBase

Wanted = Callable[[str], bool]
Publication = tuple[str, Json, float]  # the topic, the message, and the time at which the node has it ready

TRANSPORT_DELAY = 0.002  # s each way through ROS, the bridge and a wired network; an estimate
RANGE_MIN = 0.023  # m, as urg_node gives for a UTM-30LX
CHARGE = 1.0  # V above the rig's limit
ROUNDING = 1e-9  # s
_COVARIANCE = [0.0] * 36


class Node(ABC):
    trouble: Trouble | None = None
    """What happens to every message that it publishes from now on."""
    frozen = False
    """It repeats its last measurement, stamp and all."""
    restamps = False
    """While it is frozen, its stamps run on."""

    def __init__(self, dialect: Dialect, rate: float, topic: str, kinds: dict[str, str]) -> None:
        """`topic` carries its measurements. `kinds` gives the type of each topic that it publishes."""
        self._topic = topic
        self.kinds = kinds
        self.count = 0
        self._dialect = dialect
        self._period = 1 / rate
        self._due = -math.inf
        self._pending: deque[Publication] = deque()
        self._last: Json | None = None

    def publish(self, now: float, wanted: Wanted) -> Iterator[Publication]:
        if now + ROUNDING >= self._due:
            self._due = (self._due if now < self._due + self._period else now) + self._period
            self.count += 1
            self._pending.extend(self._cycle(now, wanted))
        while self._pending and self._pending[0][2] <= now + ROUNDING:
            topic, message, ready = self._pending.popleft()
            yield topic, self._unless_frozen(message) if topic == self._topic else message, ready

    def receive(self, topic: str, kind: str, message: Json, now: float) -> None:
        """Take a message from a publisher of that `kind`. Raises `ValueError` if it is not of that kind."""
        return

    @abstractmethod
    def _cycle(self, now: float, wanted: Wanted) -> Iterator[Publication]: ...

    def _unless_frozen(self, fresh: Json) -> Json:
        if not (self.frozen and self._last):
            self._last = fresh
        return self._last | {"header": fresh["header"]} if self.restamps else self._last


class BaseNode(Node):
    stop_switch = False
    """While it is pressed the wheels are held, and commands are thrown away."""
    heading_noise = 0.0
    """rad, one standard deviation. A TurtleBot3 takes its heading from an IMU, so it is never the same twice."""

    def __init__(self, dialect: Dialect, rig: WheeledBase, wheels: Wheels) -> None:
        topics = self._topics = rig.topics
        kinds = {
            topics.odometry: dialect.kind("nav_msgs", "Odometry"),
            topics.battery: dialect.kind("sensor_msgs", "BatteryState"),
            topics.stop_switch: dialect.kind("std_msgs", "Bool"),
        }
        super().__init__(dialect, topics.rate, topics.odometry, {topic: kind for topic, kind in kinds.items() if topic})
        self.voltage = rig.low_battery + CHARGE
        self.command = (0.0, 0.0)
        """The speed and turn rate in force."""
        self.timeout: float | None = topics.watchdog
        """s after which it drops a command. As in ypspur_ros, that is never if this is unset, 0 or negative."""
        self._wheels = wheels
        self._random = Random(0)
        self._coming: deque[tuple[float, tuple[float, float]]] = deque()
        self._expiry = math.inf

    def receive(self, topic: str, kind: str, message: Json, now: float) -> None:
        stamped = self._topics.stamped
        ours = self._dialect.kind("geometry_msgs", "TwistStamped" if stamped else "Twist")
        if (topic, kind) == (self._topics.command, ours):
            if stamped:
                message = filled(message, {"header": self._dialect.header(now, "", 0), "twist": TWIST})["twist"]
            twist = filled(message, TWIST)
            command = twist["linear"]["x"], twist["angular"]["z"]
            if math.isfinite(sum(command)):
                self._coming.append((now + TRANSPORT_DELAY, command))

    def parameter(self, node: str, name: str) -> float | None:
        """Its only one is the time-out, which the rig names."""
        return self.timeout if self._topics.watchdog_parameter in (f"{node}/{name}", f"{node}:{name}") else None

    def obey(self, now: float) -> None:
        command = self.command
        while self._coming and self._coming[0][0] <= now + ROUNDING:
            arrival, command = self._coming.popleft()
            self._expiry = arrival + (self.timeout if self.timeout and self.timeout > 0 else math.inf)
        if self.stop_switch or now >= self._expiry:
            command = (0.0, 0.0)
        if command != self.command:
            self.command = command
            self._wheels.drive(*command)

    def _cycle(self, now: float, wanted: Wanted) -> Iterator[Publication]:
        topics = self._topics
        if wanted(topics.odometry):
            yield topics.odometry, self._odometry(now), now
        if wanted(topics.battery):
            yield topics.battery, {"header": self._dialect.header(now, "", self.count), "voltage": self.voltage}, now
        if wanted(topics.stop_switch):
            yield topics.stop_switch, {"data": self.stop_switch}, now

    def _unless_frozen(self, fresh: Json) -> Json:
        """The IMU goes on when the wheels' counts have frozen."""
        message = super()._unless_frozen(fresh)
        if not self.heading_noise:
            return message
        pose = message["pose"]["pose"]
        heading = 2 * math.atan2(pose["orientation"]["z"], pose["orientation"]["w"])
        orientation = _orientation(self._random.gauss(heading, self.heading_noise))
        return message | {"pose": message["pose"] | {"pose": pose | {"orientation": orientation}}}

    def _odometry(self, now: float) -> Json:
        position, heading, speed, turn_rate = self._wheels.odometry()
        pose = {
            "position": {"x": float(position.real), "y": float(position.imag), "z": 0.0},
            "orientation": _orientation(heading),
        }
        twist = filled({"linear": {"x": float(speed)}, "angular": {"z": float(turn_rate)}}, TWIST)
        return {
            "header": self._dialect.header(now, "odom", self.count),
            "child_frame_id": "base_link",
            "pose": {"pose": pose, "covariance": _COVARIANCE},
            "twist": {"twist": twist, "covariance": _COVARIANCE},
        }


def _orientation(heading: float) -> Json:
    return {"x": 0.0, "y": 0.0, "z": math.sin(heading / 2), "w": math.cos(heading / 2)}


class LidarNode(Node):
    reverses_clockwise = True
    """Like Slamtec's sllidar_node, it lists a clockwise sweep backwards, and keeps `time_increment` positive."""

    def __init__(self, dialect: Dialect, rig: Lidar, beams: Beams) -> None:
        super().__init__(dialect, rig.rate, rig.topic, {rig.topic: dialect.kind("sensor_msgs", "LaserScan")})
        self._rig = rig
        self._beams = beams

    def _cycle(self, now: float, wanted: Wanted) -> Iterator[Publication]:
        if wanted(self._rig.topic):
            message = self._scan(now)
            yield self._rig.topic, message, now + message["time_increment"] * (len(message["ranges"]) - 1) / 2

    def _scan(self, middle: float) -> Json:
        scan = self._beams.scan()
        first = float(scan.first_angle)
        step = float(scan.step)
        gaps = len(scan.ranges) - 1
        interval = abs(step) / math.tau * self._period
        ranges = scan.ranges
        if step < 0 and self.reverses_clockwise:
            first = first + step * gaps
            step = -step
            ranges = ranges[::-1]
        return {
            "header": self._dialect.header(middle - interval * gaps / 2, "laser", self.count),
            "angle_min": first,
            "angle_max": first + step * gaps,
            "angle_increment": step,
            "time_increment": interval,
            "scan_time": self._period,
            "range_min": RANGE_MIN,
            "range_max": self._rig.max_range,
            "ranges": ranges.tolist(),
            "intensities": [],
        }


class SkeletonNode(Node):
    def __init__(self, dialect: Dialect, topic: str, rate: float, seen: Callable[[float], tuple[Any, Any]]) -> None:
        """`seen` gives the joints' positions and confidences at a time."""
        super().__init__(dialect, rate, topic, {topic: dialect.kind("sensor_msgs", "PointCloud")})
        self._seen = seen

    def _cycle(self, now: float, wanted: Wanted) -> Iterator[Publication]:
        if wanted(self._topic):
            positions, confidences = self._seen(now)
            points = [dict(zip("xyz", place, strict=True)) for place in positions.round(4).tolist()]
            cloud = {"points": points, "channels": [{"name": "confidence", "values": confidences.tolist()}]}
            yield self._topic, {"header": self._dialect.header(now, "table", self.count), **cloud}, now
