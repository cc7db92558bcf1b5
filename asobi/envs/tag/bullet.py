"""Tag's PyBullet world: a scene for each environment, sensed through the robot's own perception."""

from typing import Any

from asobi.envs.scene.engine import Engine
from asobi.envs.scene.world import Episode, SceneWorld
from asobi.envs.tag.arms import Reflex
from asobi.envs.tag.constants import SCAN_PERIOD
from asobi.envs.tag.onboard import Onboard, Raw
from asobi.envs.tag.records import Truth, blank_senses
from asobi.envs.tag.scene import Scene
from asobi.envs.tag.task import TagTask
from asobi.physics.wheeled import Motion

SERVO_STIFFNESS = 12.6  # N m/rad, of an MX-28 with its factory gain


class TagEpisode(Episode):
    scene: Scene
    onboard: Onboard

    def __init__(self, engine: Engine, task: TagTask, scenario: Any, key: Any) -> None:
        self.scene = Scene(engine, task.rig, task.half_field, scenario, key, task.options.noise)
        self.onboard = Onboard(task.rig, task.field)
        self._reflex = Reflex(task.rig.arms)
        self._torques = [0.0] * len(self.scene.arms)
        super().__init__(task.control_period, task.latency, SCAN_PERIOD)

    def report(self, truth: Any, sensed: Any, ranges: Any) -> None:
        super().report(truth, sensed, ranges)
        if self.onboard.touched:
            self._reflex.release()

    def _begin(self, command: tuple[Any, ...], truth: Any) -> None:
        self.scene.chassis.drive(*command)
        self.scene.send_players(truth["players"], self._period)

    def _tick(self) -> None:
        arms = self.scene.arms
        torques = self._reflex.tick(self.scene.time, [arm.state()[::2] for arm in arms])
        if torques != self._torques:
            self._torques = torques
            for arm, torque in zip(arms, torques, strict=True):
                arm.hold(0.0, SERVO_STIFFNESS, torque)

    def _capture(self) -> Raw:
        motion = Motion(*self.scene.chassis.odometry())
        return Raw(self.scene.time, motion, self.scene.scan(), motion, self._reflex.take_presses())

    def _at_once(self) -> dict[str, Any]:
        return {"motion": Motion(*self.scene.chassis.odometry())}


class BulletWorld(SceneWorld[TagEpisode]):
    def __init__(self, task: TagTask) -> None:
        super().__init__(task, Truth.zeros(task.size), blank_senses(task.size, task.beams))

    def _stage(self, engine: Engine, scenario: Any, key: Any, truth: Any) -> TagEpisode:
        truth["count"], truth["players"] = scenario["count"], scenario["players"]
        return TagEpisode(engine, self._task, scenario, key)

    def _move_people(self) -> None:
        self._task.move_players(self.truth)
