"""What a recording of the goalie holds, and its replay.

A recording always holds the ball that perception found in each frame. The frames themselves are stored only when asked
for. They are then uncompressed, so that a replay finds the same ball in them.
"""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from asobi.core.errors import AsobiError
from asobi.core.random_streams import Key
from asobi.envs.goalie.perception import Exposure, Perception, RawData
from asobi.envs.goalie.state import MOVES, Command, Sensed
from asobi.envs.goalie.task import DecisionTask, DiveTask, GoalieTask
from asobi.hardware.recording import ros_messages as ros
from asobi.hardware.recording.file import TYPES, Recording, declare_message
from asobi.hardware.recording.recorder import IMAGE, STEP, RobotRecorder
from asobi.hardware.recording.replay import Json, Replayer, command_pairs
from asobi.hardware.robots.goalie.robot import GoalieRobot
from asobi.physics.humanoid import JOINTS
from asobi.policies.keeper import to_urdf_angles

BALL = "/ball"
JOINT_STATES = "/joint_states"
STEP_TYPE = "asobi_msgs/msg/GoalieStep"
TOPICS = {
    IMAGE: "sensor_msgs/msg/Image",
    BALL: "geometry_msgs/msg/PoseArray",
    JOINT_STATES: "sensor_msgs/msg/JointState",
}
declare_message(
    STEP_TYPE,
    f"uint32 number, float64 time, float64[3] up, float64[3] spin, float64[{JOINTS}] angles, float64[{JOINTS}] speeds, "
    "bool exposed, float64 stamp, float64[16] camera, "
    f"bool answered, bool moving, uint8 move, bool limp, float64[{JOINTS}] goals",
)
_NO_COMMAND = Command.zeros(1).item(0)


class GoalieRecorder(RobotRecorder[DecisionTask | DiveTask, GoalieRobot, RawData, tuple[Any, ...], complex | None]):
    topics = TOPICS
    step_type = STEP_TYPE

    def write(
        self,
        key: tuple[int, int],
        number: int,
        raw: RawData,
        command: tuple[Any, ...] | None,
        detections: complex | None,
    ) -> None:
        robot = self._robot
        exposure = raw.exposure
        messages: dict[str, object] = {}
        now = robot.started + raw.time
        if exposure:
            stamp = self._writer.nanoseconds(robot.started + exposure.stamp)
            if self._stores_frames:
                messages[IMAGE] = ros.image(stamp, exposure.image)
            messages[BALL] = ros.floor_points(stamp, [] if detections is None else [detections])
        names = [joint.name for joint in self._task.rig.joints.present.values()]
        joints = dict(zip(names, robot.limbs.joints, strict=True))
        messages[JOINT_STATES] = ros.joint_states(self._writer.nanoseconds(now), joints)
        body_fields = raw.time, raw.up, raw.spin, raw.angles, raw.speeds
        camera_fields = (True, exposure.stamp, exposure.pose.ravel()) if exposure else (False, 0.0, np.zeros(16))
        command_fields = command is not None, *(command or _NO_COMMAND)
        messages[STEP] = TYPES.types[STEP_TYPE](number, *body_fields, *camera_fields, *command_fields)
        self._write_step(now, messages)


class GoalieReplayer(Replayer[GoalieTask, Exposure | complex | None]):
    """A step's `sensor_data` is its frame, or in a recording without frames the ball that was found in it."""

    def _read_steps(self, recording: Recording) -> Iterator[tuple[Exposure | complex | None, Any]]:
        source = IMAGE if recording.header["frames"] else BALL
        message: Any = None
        for topic, data in recording:
            if topic == source:
                message = TYPES.deserialize_cdr(data, TOPICS[source])
            elif topic == STEP:
                step: Any = TYPES.deserialize_cdr(data, STEP_TYPE)
                if not step.exposed:
                    yield None, step
                elif message is None:
                    raise AsobiError(f"{recording.path}: it has no {source}")
                elif source == IMAGE:
                    pixels = message.data.reshape(message.height, message.width, 3)
                    yield Exposure(step.stamp, pixels, step.camera.reshape(4, 4)), step
                elif message.poses:
                    position = message.poses[0].position
                    yield complex(position.x, position.y), step
                else:
                    yield None, step

    def _begin_episode(self, step: Any) -> None:
        self._task.reset(self._rows, Key.zeros(1))
        self._sensed = Sensed.zeros(1)
        self._perception = Perception(self._task.rig.camera.lens, self._task.ball_radius)

    def _observe(self, sensor_data: Exposure | complex | None, step: Any) -> Json:
        if isinstance(sensor_data, Exposure):
            self._perception.process_frame(sensor_data)
        elif step.exposed:
            self._perception.add_detection(step.stamp, sensor_data)
        else:
            self._perception.process_frame(None)
        raw = RawData(step.time, step.up, step.spin, step.angles, step.speeds, None)
        self._perception.fill_sensed(raw, self._sensed)
        self._task.observe(self._rows, self._sensed)
        ball = self._perception.ball
        return {"frame": step.exposed, "ball": None if ball is None else {"x": ball.real, "y": ball.imag}}

    def _recorded_command(self, step: Any) -> tuple[Any, ...]:
        return step.moving, step.move, step.limp, step.goals

    def _command_json(self, command: tuple[Any, ...]) -> Json:
        moving, move, limp, goals = command
        if not self._task.action_layout.shape:  # the action is a choice of move
            return {"moving": moving, "move": MOVES[move]}
        return {"moving": moving, "limp": limp, "goals": to_urdf_angles(self._task.motion_table.body, goals)}

    def summary(self, steps: list[Json]) -> dict[str, str]:
        frames = sum(bool(step["frame"]) for step in steps)
        frames_with_ball = sum(bool(step["ball"]) for step in steps)
        row = {"frames with the ball": f"{frames_with_ball} of {frames}"}
        for heading, key in (("the robot chose to", "recorded"), ("the policy would", "command")):
            if steps[0][key]:
                row[heading] = _describe_decision(steps, key)
        pairs = command_pairs(steps)
        if pairs and "goals" in pairs[0][0]:
            differences = [
                abs(goal - recorded["goals"][name])
                for replayed, recorded in pairs
                for name, goal in replayed["goals"].items()
            ]
            row["goals differ by"] = f"{fmean(differences):.3f} rad"
        return row


def _describe_decision(steps: list[Json], key: str) -> str:
    """Say what the commands under `key` first moved for, and when."""
    for step in steps:
        command = step[key]
        if command and command["moving"]:
            return f"{command.get('move', 'move')} at {step['t']:.2f} s"
    return "hold"
