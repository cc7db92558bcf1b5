"""What a recording of the goalie holds, and its replay. Frames are uncompressed, so that a replay is exact."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from asobi.core.errors import AsobiError
from asobi.core.streams import Key
from asobi.envs.goalie.constants import MOVES
from asobi.envs.goalie.onboard import Exposure, Onboard, Raw
from asobi.envs.goalie.records import Command, Sensed
from asobi.hardware import ros_messages as ros
from asobi.hardware.recorder import STEP, RobotRecorder
from asobi.hardware.recording import TYPES, Recording, declare
from asobi.hardware.replay import Replayer, paired
from asobi.physics.humanoid import JOINTS
from asobi.policies.keeper import by_name

IMAGE, STEP_TYPE = "/camera/image", "asobi_msgs/msg/GoalieStep"
TOPICS = {
    IMAGE: "sensor_msgs/msg/Image",
    "/ball": "geometry_msgs/msg/PoseArray",
    "/joint_states": "sensor_msgs/msg/JointState",
}
declare(
    STEP_TYPE,
    f"uint32 number, float64 time, float64[3] up, float64[3] spin, float64[{JOINTS}] angles, float64[{JOINTS}] speeds, "
    "bool exposed, float64 stamp, float64[16] camera, "
    f"bool answered, bool moving, uint8 move, bool limp, float64[{JOINTS}] goals",
)
_NO_COMMAND = Command.zeros(1).item(0)


class GoalieRecorder(RobotRecorder):
    topics, kind = TOPICS, STEP_TYPE

    def write(self, key: tuple[int, int], number: int, raw: Raw, command: Any, found: complex | None) -> None:
        robot, exposure, messages = self._robot, raw.exposure, {}
        now = robot.started + raw.time
        if exposure:
            stamp = self._recorder.nanoseconds(robot.started + exposure.stamp)
            messages = {IMAGE: ros.image(stamp, exposure.image), "/ball": ros.places(stamp, [found] if found else [])}
        names = [joint.name for joint in self._task.rig.joints.present.values()]
        joints = ros.joint_states(self._recorder.nanoseconds(now), dict(zip(names, robot.limbs.joints, strict=True)))
        view = (True, exposure.stamp, exposure.pose.ravel()) if exposure else (False, 0.0, np.zeros(16))
        step = TYPES.types[STEP_TYPE](number, *raw[:-1], *view, command is not None, *(command or _NO_COMMAND))
        self._add(now, messages | {"/joint_states": joints, STEP: step})


class GoalieReplayer(Replayer):
    def _steps(self, recording: Recording) -> Iterator[tuple[Exposure | None, Any]]:
        image: Any = None
        for topic, data in recording:
            if topic == IMAGE:
                image = TYPES.deserialize_cdr(data, TOPICS[IMAGE])
            elif topic == STEP:
                step: Any = TYPES.deserialize_cdr(data, STEP_TYPE)
                if step.exposed and image is None:
                    raise AsobiError(f"{recording.path}: it has no {IMAGE}")
                pixels = image.data.reshape(image.height, image.width, 3) if step.exposed else None
                yield None if pixels is None else Exposure(step.stamp, pixels, step.camera.reshape(4, 4)), step

    def _begin(self, step: Any) -> None:
        self._task.reset(self._rows, Key.zeros(1))
        self._sensed, self._onboard = Sensed.zeros(1), Onboard(self._task.rig.camera.lens, self._task.radius)

    def _observe(self, view: Exposure | None, step: Any) -> dict[str, Any]:
        self._onboard.see(view)
        self._onboard.report(Raw(step.time, step.up, step.spin, step.angles, step.speeds, view), self._sensed)
        self._task.observe(self._rows, self._sensed)
        ball = self._onboard.ball
        return {"frame": bool(view), "ball": None if ball is None else {"x": ball.real, "y": ball.imag}}

    def _recorded(self, step: Any) -> tuple[Any, ...]:
        return step.moving, step.move, step.limp, step.goals

    def _named(self, command: tuple[Any, ...]) -> dict[str, Any]:
        moving, move, limp, goals = command
        if not self._task.action_layout.shape:
            return {"moving": moving, "move": MOVES[move]}
        return {"moving": moving, "limp": limp, "goals": by_name(self._task.rehearsal.body, goals)}

    def summary(self, played: list[dict[str, Any]]) -> dict[str, str]:
        seen, frames = (sum(bool(step[key]) for step in played) for key in ("ball", "frame"))
        row = {"frames with the ball": f"{seen} of {frames}"}
        for heading, key in (("the robot chose to", "recorded"), ("the policy would", "command")):
            if played[0][key]:
                first = next((step for step in played if step[key] and step[key]["moving"]), None)
                row[heading] = f"{first[key].get('move', 'move')} at {first['t']:.2f} s" if first else "hold"
        if (pairs := paired(played)) and "goals" in pairs[0][0]:
            gaps = (abs(goal - theirs["goals"][name]) for ours, theirs in pairs for name, goal in ours["goals"].items())
            row["goals differ by"] = f"{fmean(gaps):.3f} rad"
        return row
