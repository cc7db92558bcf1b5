"""What a recording of any wheeled robot holds, and reading its steps back.

Replaying a wheeled robot's scans.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from math import radians
from statistics import fmean
from typing import Any, ClassVar

from asobi.core.errors import AsobiError
from asobi.hardware.devices.interface import JointState
from asobi.hardware.recording import ros_messages as ros
from asobi.hardware.recording.file import TYPES, Recording, declare
from asobi.hardware.recording.recorder import STEP, RobotRecorder
from asobi.hardware.recording.replay import Replayer, paired
from asobi.hardware.robots.wheeled.robot import View
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point
from asobi.physics.wheeled import Motion

SCAN = "/scan"
MOTION_TYPE = "asobi_msgs/msg/Motion"
TOPICS = {
    "/tf": "tf2_msgs/msg/TFMessage",
    "/odom": "nav_msgs/msg/Odometry",
    SCAN: "sensor_msgs/msg/LaserScan",
    "/people": "geometry_msgs/msg/PoseArray",
    "/joint_states": "sensor_msgs/msg/JointState",
    "/cmd_vel": "geometry_msgs/msg/TwistStamped",
}
_STEP_FIELDS = (
    "uint32 number, float64 time, Motion motion, Motion scan_motion, "
    "float64 scan_time, float64 first_angle, float64 angle_step, float64 beam_interval"
)


def step_type(name: str, own_fields: str) -> str:
    """Declare the message that holds what a game's replay needs beside the ranges."""
    kind = f"asobi_msgs/msg/{name}"
    declare(MOTION_TYPE, "float64 x, float64 y, float64 heading, float64 speed, float64 turn_rate")
    declare(kind, f"{_STEP_FIELDS}, {own_fields}, string held_back")
    return kind


class StepRecorder(RobotRecorder):
    """Its `kind` is from `step_type`."""

    topics = TOPICS

    @abstractmethod
    def _joints(self) -> Mapping[str, JointState]: ...

    @abstractmethod
    def _own_fields(self, key: tuple[int, int], raw: Any, command: Any) -> Sequence[Any]: ...

    def write(self, key: tuple[int, int], number: int, raw: Any, command: Any, found: Sequence[Point]) -> None:
        recorder = self._recorder
        robot = self._robot
        lidar = self._task.rig.lidar
        scan = raw.scan
        then = raw.scan_motion
        now = robot.started + raw.time
        stamp = recorder.nanoseconds(now)
        scan_stamp = recorder.nanoseconds(robot.started + scan.time)
        mount = (lidar.position, lidar.height, radians(lidar.yaw), lidar.upside_down)
        motions = (TYPES.types[MOTION_TYPE](spot.real, spot.imag, *rest) for spot, *rest in (raw.motion, then))
        sweep = (scan.time, scan.first_angle, scan.step, scan.beam_interval)
        own = self._own_fields(key, raw, command)
        messages = {
            "/tf": ros.transforms(
                ros.transform(scan_stamp, (ros.FIELD, ros.BASE), then.position, 0, then.heading, False),
                ros.transform(scan_stamp, (ros.BASE, ros.LIDAR), *mount),
            ),
            "/odom": ros.odometry(stamp, raw.motion),
            SCAN: ros.laser_scan(scan_stamp, scan, 1 / lidar.rate, lidar.max_range),
            "/people": ros.places(scan_stamp, (then.position + then.facing * one for one in found)),
            "/joint_states": ros.joint_states(stamp, self._joints()),
            "/cmd_vel": ros.command(stamp, *robot.driving.sent),
            STEP: TYPES.types[self.kind](number, raw.time, *motions, *sweep, *own, "; ".join(robot.held_back())),
        }
        self._add(now, messages)


def read_steps(recording: Recording, kind: str) -> Iterator[tuple[View, Any]]:
    """What the robot saw at each step, and the step's message."""
    scan: Any = None
    for topic, data in recording:
        if topic == SCAN:
            scan = TYPES.deserialize_cdr(data, TOPICS[SCAN])
        elif topic == STEP:
            if scan is None:
                raise AsobiError(f"{recording.path}: it has no {SCAN}")
            step: Any = TYPES.deserialize_cdr(data, kind)
            motion, scan_motion = (
                Motion(complex(one.x, one.y), one.heading, one.speed, one.turn_rate)
                for one in (step.motion, step.scan_motion)
            )
            sweep = Scan(step.scan_time, step.first_angle, step.angle_step, scan.ranges.copy(), step.beam_interval)
            yield View(step.time, motion, sweep, scan_motion), step


_EVENTS = {"touched": "touch felt at", "button": "button pressed at"}
_UNITS = {"speed": "m/s", "turn_rate": "rad/s", "extension": "m"}


class ScanReplayer(Replayer):
    """`_begin` makes new `senses` and a new `onboard`."""

    kind: ClassVar[str]
    senses: Any
    onboard: Any

    @abstractmethod
    def _raw(self, view: View, step: Any) -> Any: ...

    @abstractmethod
    def _events(self, step: Any) -> dict[str, Any]:
        """What the game adds to a step's JSON."""

    def _steps(self, recording: Recording) -> Iterator[tuple[View, Any]]:
        return read_steps(recording, self.kind)

    def _observe(self, view: View, step: Any) -> dict[str, Any]:
        self.onboard.sense(self._raw(view, step), self.senses.records[0], self.senses.ranges[0])
        self._task.observe(self._rows, self.senses)
        people = [{"x": person.real, "y": person.imag} for person in self.onboard.people]
        return {"people": people, **self._events(step)}

    def summary(self, played: list[dict[str, Any]]) -> dict[str, str]:
        row = {"somebody in view": f"{fmean(bool(step['people']) for step in played):.0%}"}
        pairs = paired(played)
        for event in filter(played[0].__contains__, _EVENTS):
            row[_EVENTS[event]] = next((f"{step['t']:.1f} s" for step in played if step[event]), "none")
        for name in pairs[0][0] if pairs else ():
            if name in _UNITS:
                difference = fmean(abs(ours[name] - theirs[name]) for ours, theirs in pairs)
                row[f"{name.replace('_', ' ')} differs by"] = f"{difference:.3f} {_UNITS[name]}"
            elif name == "says":
                row["words differ in"] = f"{sum(ours[name] != theirs[name] for ours, theirs in pairs)} steps"
        return row
