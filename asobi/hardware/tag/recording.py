"""What a recording of tag holds, and reading its steps back."""

from collections.abc import Iterator
from math import radians
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.typesys import get_types_from_msg

from asobi.core.errors import AsobiError
from asobi.core.registry import entry_of
from asobi.envs.tag.constants import ARMS
from asobi.envs.tag.onboard import Onboard, Raw
from asobi.envs.tag.task import TagTask
from asobi.hardware import ros_messages as ros
from asobi.hardware.recording import TYPES, Recorder, Recording
from asobi.hardware.tag.robot import TagRobot
from asobi.perception.scan import Scan
from asobi.physics.wheeled import Motion

SCAN, STEP = "/scan", "/asobi/step"
MOTION_TYPE, STEP_TYPE = "asobi_msgs/msg/Motion", "asobi_msgs/msg/TagStep"
_DEFINITIONS = {
    MOTION_TYPE: "float64 x, float64 y, float64 heading, float64 speed, float64 turn_rate",
    STEP_TYPE: (
        "uint32 number, float64 time, Motion motion, Motion scan_motion, "
        "float64 scan_time, float64 first_angle, float64 angle_step, float64 beam_interval, "
        "bool left_pressed, bool right_pressed, bool answered, float64 speed, float64 turn_rate, string held_back"
    ),
}
for _name, _fields in _DEFINITIONS.items():
    TYPES.register(get_types_from_msg(_fields.replace(", ", "\n"), _name))

TOPICS = {
    "/tf": "tf2_msgs/msg/TFMessage",
    "/odom": "nav_msgs/msg/Odometry",
    SCAN: "sensor_msgs/msg/LaserScan",
    "/people": "geometry_msgs/msg/PoseArray",
    "/joint_states": "sensor_msgs/msg/JointState",
    "/cmd_vel": "geometry_msgs/msg/TwistStamped",
    STEP: STEP_TYPE,
    "/rosout": "rcl_interfaces/msg/Log",
}
for _kind in TOPICS.values():
    TYPES.get_msgdef(_kind)  # generates its code now, and not while the robot moves


class Step(NamedTuple):
    number: int  # 0 starts an episode
    raw: Raw
    command: tuple[float, float] | None  # the policy's answer; the last step of an episode has none


class TagRecorder:
    def __init__(self, path: Path, task: TagTask, robot: TagRobot, *, emulated: bool) -> None:
        options = task.options.model_dump(mode="json", exclude={"tracks"})  # a replay has its own people
        header = {"env": entry_of(task).id, "options": options, "emulated": emulated}
        self._recorder, self._robot, self._lidar = (
            Recorder(path, header, TOPICS, robot.clock.now()),
            robot,
            task.rig.lidar,
        )

    def write(self, number: int, raw: Raw, command: tuple[float, float] | None, onboard: Onboard) -> None:
        recorder, robot, lidar, then = self._recorder, self._robot, self._lidar, raw.scan_motion
        now = robot.started + raw.time
        stamp, scan_stamp = recorder.nanoseconds(now), recorder.nanoseconds(robot.started + raw.scan.time)
        mount = (lidar.position, lidar.height, radians(lidar.yaw), lidar.upside_down)
        messages = {
            "/tf": ros.transforms(
                ros.transform(scan_stamp, (ros.FIELD, ros.BASE), then.position, 0, then.heading, False),
                ros.transform(scan_stamp, (ros.BASE, ros.LIDAR), *mount),
            ),
            "/odom": ros.odometry(stamp, raw.motion),
            SCAN: ros.laser_scan(scan_stamp, raw.scan, 1 / lidar.rate, lidar.max_range),
            "/people": ros.places(scan_stamp, (then.position + then.facing * one for one in onboard.people)),
            "/joint_states": ros.joint_states(stamp, dict(zip(ARMS, robot.arms.joints, strict=True))),
            "/cmd_vel": ros.command(stamp, *robot.driving.sent),
            STEP: _step_message(Step(number, raw, command), robot.driving.held_back),
        }
        for topic, message in messages.items():
            recorder.add(topic, now, message)
        recorder.flush()

    def note(self, fault: str) -> None:
        now = self._robot.clock.now()
        self._recorder.add("/rosout", now, ros.error(self._recorder.nanoseconds(now), fault))

    def close(self) -> None:
        self._recorder.close()


def _step_message(step: Step, held_back: str) -> Any:
    raw, scan = step.raw, step.raw.scan
    motions = (
        TYPES.types[MOTION_TYPE](position.real, position.imag, *rest)
        for position, *rest in (raw.motion, raw.scan_motion)
    )
    sweep = (scan.time, scan.first_angle, scan.step, scan.beam_interval)
    answer = (step.command is not None, *(step.command or (0.0, 0.0)))
    return TYPES.types[STEP_TYPE](step.number, raw.time, *motions, *sweep, *raw.pressed, *answer, held_back)


def read_steps(recording: Recording) -> Iterator[Step]:
    scan: Any = None
    for topic, data in recording:
        if topic == SCAN:
            scan = TYPES.deserialize_cdr(data, TOPICS[SCAN])
        elif topic == STEP:
            if scan is None:
                raise AsobiError(f"{recording.path}: it has no {SCAN}")
            step: Any = TYPES.deserialize_cdr(data, STEP_TYPE)
            motion, scan_motion = (
                Motion(complex(one.x, one.y), one.heading, one.speed, one.turn_rate)
                for one in (step.motion, step.scan_motion)
            )
            sweep = Scan(step.scan_time, step.first_angle, step.angle_step, scan.ranges.copy(), step.beam_interval)
            raw = Raw(step.time, motion, sweep, scan_motion, (step.left_pressed, step.right_pressed))
            yield Step(step.number, raw, (step.speed, step.turn_rate) if step.answered else None)
