"""What a recording of darumasan adds to any wheeled robot's, and its replay."""

from math import nan
from typing import Any

from asobi.core.random_streams import Key
from asobi.envs.darumasan.perception import Onboard, Raw
from asobi.envs.darumasan.state import WORDS, Command, blank_senses
from asobi.hardware.devices.interface import JointState
from asobi.hardware.robots.wheeled.recording import ScanReplayer, StepRecorder, step_type
from asobi.hardware.robots.wheeled.robot import View

# The episode's key is kept, since the lengths of the chants are drawn from it.
STEP_TYPE = step_type(
    "DarumasanStep",
    "uint64 seed, uint64 episode, float64 extension, bool button, bool answered, float64 speed, float64 turn_rate, "
    "float64 goal, bool looking, bool pointing, float64 bearing, uint8 says, float64 seconds",
)
_NO_COMMAND = Command.zeros(1).item(0)


class DarumasanRecorder(StepRecorder):
    kind = STEP_TYPE

    def _joints(self) -> dict[str, JointState]:
        return {"arm": JointState(self._robot.extension(), nan, nan)}  # ROS gives a sliding joint's place in metres

    def _own_fields(self, key: tuple[int, int], raw: Raw, command: Any) -> tuple[Any, ...]:
        twist, goal, show = command or _NO_COMMAND
        return *key, raw.extension, raw.button, command is not None, *twist, goal, *show


class DarumasanReplayer(ScanReplayer):
    kind = STEP_TYPE

    def _begin(self, step: Any) -> None:
        task = self._task
        task.reset(self._rows, Key.one(seed=step.seed, episode=step.episode))
        self.senses = blank_senses(1, task.beams)
        self.onboard = Onboard(task.rig, task.field)

    def _raw(self, view: View, step: Any) -> Raw:
        return Raw(*view, step.extension, step.button)

    def _events(self, step: Any) -> dict[str, Any]:
        return {"extension": step.extension, "button": step.button, "status": self._task.status(0)}

    def _recorded(self, step: Any) -> tuple[Any, ...]:
        show = (step.looking, step.pointing, step.bearing, step.says, step.seconds)
        return (step.speed, step.turn_rate), step.goal, show

    def _named(self, command: tuple[Any, ...]) -> dict[str, Any]:
        (speed, turn_rate), extension, (_, pointing, bearing, says, _) = command
        words = {"says": WORDS.get(says), "points_at": bearing if pointing else None}
        return {"speed": speed, "turn_rate": turn_rate, "extension": extension, **words}
