"""What a recording of tag adds to any wheeled robot's, and its replay."""

from collections.abc import Mapping
from typing import Any, ClassVar

from asobi.core.random_streams import Key
from asobi.envs.tag.perception import Perception, RawData
from asobi.envs.tag.state import ARM_NAMES, allocate_sensed
from asobi.envs.tag.task import TagTask
from asobi.hardware.devices.interface import JointState
from asobi.hardware.recording.replay import Json
from asobi.hardware.robots.tag.robot import TagRobot
from asobi.hardware.robots.wheeled.recording import WheeledRecorder, WheeledReplayer, declare_step_type, people_json
from asobi.hardware.robots.wheeled.robot import BaseReading
from asobi.hardware.safety.protective_stop import DriveCommand

STEP_TYPE = declare_step_type(
    "TagStep", "bool left_pressed, bool right_pressed, bool answered, float64 speed, float64 turn_rate"
)


class TagRecorder(WheeledRecorder[TagTask, TagRobot, RawData, DriveCommand]):
    step_type = STEP_TYPE
    omitted_options = ("tracks",)

    def _joints(self) -> dict[str, JointState]:
        return dict(zip(ARM_NAMES, self._robot.arms.joints, strict=True))

    def _game_fields(self, key: tuple[int, int], raw: RawData, command: DriveCommand | None) -> tuple[float, ...]:
        answered = command is not None
        speed, turn_rate = command or (0.0, 0.0)
        return *raw.pressed, answered, speed, turn_rate


class TagReplayer(WheeledReplayer[TagTask]):
    step_type = STEP_TYPE
    event_headings: ClassVar[Mapping[str, str]] = {"touched": "touch felt at"}

    def _begin_episode(self, step: Any) -> None:
        task = self._task
        task.reset(self._rows, Key.zeros(1))
        self._sensed = allocate_sensed(1, task.beams)
        self._perception = Perception(task.rig, task.real_field)

    def _observe(self, sensor_data: BaseReading, step: Any) -> Json:
        raw = RawData(*sensor_data, (step.left_pressed, step.right_pressed))
        self._perception.sense(raw, self._sensed.records[0], self._sensed.ranges[0])
        self._task.observe(self._rows, self._sensed)
        return {"people": people_json(self._perception.people), "touched": self._perception.touched}

    def _recorded_command(self, step: Any) -> DriveCommand:
        return step.speed, step.turn_rate

    def _command_json(self, command: tuple[float, ...]) -> Json:
        speed, turn_rate = command
        return {"speed": speed, "turn_rate": turn_rate}
