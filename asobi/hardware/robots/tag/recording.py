"""What a recording of tag adds to any wheeled robot's, and its replay."""

from typing import Any

from asobi.core.random_streams import Key
from asobi.envs.tag.perception import Onboard, Raw
from asobi.envs.tag.state import ARMS, blank_senses
from asobi.hardware.devices.interface import JointState
from asobi.hardware.robots.wheeled.recording import ScanReplayer, StepRecorder, step_type
from asobi.hardware.robots.wheeled.robot import View

STEP_TYPE = step_type(
    "TagStep", "bool left_pressed, bool right_pressed, bool answered, float64 speed, float64 turn_rate"
)


class TagRecorder(StepRecorder):
    kind = STEP_TYPE

    def _joints(self) -> dict[str, JointState]:
        return dict(zip(ARMS, self._robot.arms.joints, strict=True))

    def _own_fields(self, key: tuple[int, int], raw: Raw, command: tuple[float, float] | None) -> tuple[Any, ...]:
        return *raw.pressed, command is not None, *(command or (0.0, 0.0))


class TagReplayer(ScanReplayer):
    kind = STEP_TYPE

    def _begin(self, step: Any) -> None:
        task = self._task
        task.reset(self._rows, Key.zeros(1))
        self.senses = blank_senses(1, task.beams)
        self.onboard = Onboard(task.rig, task.robots_field)

    def _raw(self, view: View, step: Any) -> Raw:
        return Raw(*view, (step.left_pressed, step.right_pressed))

    def _events(self, step: Any) -> dict[str, Any]:
        return {"touched": self.onboard.touched}

    def _recorded(self, step: Any) -> tuple[float, float]:
        return step.speed, step.turn_rate

    def _named(self, command: tuple[float, float]) -> dict[str, Any]:
        return {"speed": command[0], "turn_rate": command[1]}
