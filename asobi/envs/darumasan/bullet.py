"""Darumasan's PyBullet world, for all three environments. It is sensed through the robot's own perception."""

from typing import Any

from asobi.envs.darumasan.onboard import Onboard, Raw
from asobi.envs.darumasan.records import Truth, blank_senses
from asobi.envs.darumasan.scene import Gesture, Scene
from asobi.envs.darumasan.task import DarumasanTask
from asobi.envs.scene.engine import TIME_STEP, Engine
from asobi.envs.scene.world import Episode, SceneWorld
from asobi.rigs.darumasan import SHORTEST_EXTENSION


class DarumasanEpisode(Episode):
    scene: Scene
    onboard: Onboard

    def __init__(self, engine: Engine, task: DarumasanTask, scenario: Any, key: Any) -> None:
        self.scene = Scene(engine, task.rig, scenario, key, task.options.noise)
        self.onboard = Onboard(task.rig, task.field)
        self._arm, self._arm_error = task.rig.arm, float(scenario["arm_error"])
        self._goal = self._extension = 0.0  # m, as the servo counts
        self._button = False
        super().__init__(task.control_period, task.latency, TIME_STEP)

    def _begin(self, command: tuple[Any, ...], truth: Any) -> None:
        twist, goal, show = command
        self._goal = min(goal, self._arm.max_extension) if goal >= SHORTEST_EXTENSION else 0.0
        self._button = bool(truth["button"])
        self.scene.chassis.drive(*twist)
        self.scene.gesture = Gesture(*show[: len(Gesture._fields)])
        self.scene.send_people(truth["people"], self._period)

    def _tick(self) -> None:
        most = self._arm.speed * TIME_STEP
        self._extension = min(max(self._goal, self._extension - most), self._extension + most)
        self.scene.arm.drive_to(self._extension + self._arm_error * min(self._extension / SHORTEST_EXTENSION, 1.0))

    def _capture(self) -> Raw:
        motion = self.scene.motion()
        return Raw(self.scene.time, motion, self.scene.scan(), motion, self._extension, self._button)

    def _at_once(self) -> dict[str, Any]:
        return {"motion": self.scene.motion(), "extension": self._extension, "button": self._button}


class BulletWorld(SceneWorld[DarumasanEpisode]):
    def __init__(self, task: DarumasanTask) -> None:
        super().__init__(task, Truth.zeros(task.size), blank_senses(task.size, task.beams))

    def _stage(self, engine: Engine, scenario: Any, key: Any, truth: Any) -> DarumasanEpisode:
        truth["count"], truth["people"], truth["button"] = scenario["count"], scenario["people"], False
        return DarumasanEpisode(engine, self._task, scenario, key)

    def _move_people(self) -> None:
        self._task.move_people(self.truth)
