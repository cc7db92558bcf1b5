"""Tag's PyBullet world: a scene for each environment, sensed through the robot's own perception.

Tag in PyBullet: the robot with its foam arms, the players, the walls, and what truly happens between them.
"""

from math import inf, radians, sqrt
from typing import Any, Self

import numpy as np

from asobi.core.random_streams import Key
from asobi.envs.bullet.engine import PERSON, TIME_STEP, WALL, Engine, Link, orientation
from asobi.envs.bullet.human_figures import Build, Figure, JointedFigure, Stance
from asobi.envs.bullet.wheeled_base import OWN_LINKS, WHEEL_RADIUS, Chassis
from asobi.envs.bullet.wheeled_scene import Stage
from asobi.envs.bullet.world import Episode, SceneWorld
from asobi.envs.tag.arms import Reflex
from asobi.envs.tag.perception import Onboard, Raw
from asobi.envs.tag.state import SCAN_PERIOD, SENSOR_STREAM, SIDES, STOP_DISTANCE, Scenario, Truth, blank_senses
from asobi.envs.tag.task import TagTask
from asobi.physics.wheeled import Motion, Motors
from asobi.rigs.tag import ARM_RADIUS, TagRig

# All assumed.
ARM_MASS = 0.04  # kg of polyethylene foam
ARM_STIFFNESS = 60.0  # N/m
ARM_FRICTION = 0.5
ARM_TRAVEL = radians(90)
GEAR_FRICTION = 0.03  # N m
SERVO_DAMPING = 0.43  # N m s/rad, from the MX-28's stall torque and free speed
WALL_HEIGHT, WALL_THICKNESS = 2.0, 0.2  # m

_STEPS_A_SCAN = round(SCAN_PERIOD / TIME_STEP)
_NEAR = 0.6  # m beyond an arm's tip within which a player's body is kept in step for contacts


class FoamArm:
    """A `Joint` for the emulators. Its angle is anticlockwise from straight out."""

    def __init__(self, engine: Engine, body: int, link: int) -> None:
        self._engine = engine
        self._joint = (body, link)
        engine.limit_joint(body, link, ARM_TRAVEL)
        self.limp = True
        self._gave_way_to: set[int] = set()
        self.hold(0.0, 0.0, 0.0)

    def hold(self, angle: float, stiffness: float, max_torque: float) -> None:
        if max_torque <= 0 and not self.limp:
            self._gave_way_to = self._engine.pressed_by(*self._joint)
        self.limp = max_torque <= 0
        rate = 0.0 if self.limp else stiffness / SERVO_DAMPING
        self._engine.hold(*self._joint, angle, rate, max(max_torque, GEAR_FRICTION))

    def state(self) -> tuple[float, float, float]:
        angle, speed, torque = self._engine.joint(*self._joint)
        return angle, speed, 0.0 if self.limp else torque

    def turn_by_hand(self, angle: float) -> None:
        self._engine.set_joint(*self._joint, angle)

    def take_contacts(self, threshold: float) -> set[int]:
        """The bodies that load the arm with `threshold` N m, and any that it has gone limp against since last asked."""
        bodies = self._gave_way_to
        self._gave_way_to = set()
        return bodies | self._engine.pressed_by(*self._joint) if abs(self.state()[2]) >= threshold else bodies


def _arm_link(engine: Engine, rig: TagRig, side: int) -> Link:
    shoulder = rig.base.width / 2
    length = rig.arms.reach - shoulder
    middle = (0.0, side * length / 2, 0.0)
    shape = engine.capsule(ARM_RADIUS, length, middle, (sqrt(0.5), 0, 0, sqrt(0.5)))
    joint = (0.0, side * shoulder, rig.arms.height - WHEEL_RADIUS)
    return Link(shape, ARM_MASS, joint, middle, (0, 0, 1), WALL | PERSON, ARM_FRICTION, ARM_STIFFNESS)


class Scene(Stage):
    """It is a `Beams` for the emulators.

    People meet only the arms: the game is over before they reach the body, and placed legs would kick it.
    """

    def __init__(self, engine: Engine, rig: TagRig, half_field: float, scenario: Any, key: Any, noise: float) -> None:
        """`scenario` and `key` are rows of their records."""
        random = np.random.default_rng([*key.item(), SENSOR_STREAM])
        super().__init__(engine)
        self.rig = rig
        self.half_field = half_field
        if half_field < inf:
            slab = engine.box((WALL_THICKNESS, 2 * (half_field + WALL_THICKNESS), 2 * WALL_HEIGHT))
            for outwards in (1, 1j, -1, -1j):
                middle = outwards * (half_field + WALL_THICKNESS / 2)
                engine.place(engine.add_fixture(slab, WALL), (middle.real, middle.imag, 0), orientation(outwards))
        links = [_arm_link(engine, rig, side) for side in SIDES]
        self.chassis = Chassis(engine, rig.base, links, scenario["robot"], scenario["motors"])
        self.arms = [FoamArm(engine, self.chassis.body, OWN_LINKS + index) for index in range(len(SIDES))]
        self.figures: list[Figure | JointedFigure] = []
        for position, facing, speed, radius in scenario["players"][: scenario["count"]].tolist():
            build = Build(random.uniform(rig.field.shortest_player, rig.field.tallest_player), radius)
            self.add_person(build, Stance(position, facing, speed, 0.0))
        self._players = len(self.figures)
        self._mount_lidars(rig.lidar, rig.low_lidar, half_field, noise, random)
        self.touched_at = self._clearance = inf
        self._stopped = False

    @classmethod
    def empty(cls, engine: Engine, rig: TagRig, half_field: float, noise: float = 1.0) -> Self:
        """The rig's own robot, alone in the middle."""
        scenario: Any = Scenario.zeros(1)[0]
        scenario["robot"] = (0j, 1 + 0j)
        scenario["motors"] = Motors.one(**rig.base.motors)[0]
        return cls(engine, rig, half_field, scenario, Key.zeros(1)[0], noise)

    def add_person(self, build: Build, stance: Stance) -> None:
        """Somebody who is added after the players only stands and watches.

        If their stance places their arms, they also have a neck and a head, and can bend.
        """
        self.figures.append(JointedFigure(self._engine, build) if stance.arms else Figure(self._engine, build, stance))
        self._enter(stance)

    def send_players(self, players: Any, period: float) -> None:
        """Have the players walk to `players`, rows of `Person`, over the next `period` seconds."""
        rows = players[: self._players].tolist()
        self._send((Stance(position, facing, speed, 0.0) for position, facing, speed, _ in rows), period)

    def _step(self) -> None:
        super()._step()
        if self._steps % _STEPS_A_SCAN == 0:
            self.chassis.odometry()
            self._referee()

    def report(self, truth: Any) -> None:
        """Fill a row of `Truth`, but for the time and the players. Its clearance is the least since the last call."""
        position = self.pose()[0]
        nearest = min(abs(stance.position - position) for stance in self.stances())
        truth["robot"] = self._true_base()
        truth["nearest"] = nearest
        truth["clearance"] = min(nearest, self._clearance)
        truth["touched_at"] = self.touched_at
        self._clearance = inf

    def _referee(self) -> None:
        """A touch is an arm that presses on a player as hard as the robot can feel."""
        position = self.pose()[0]
        felt = set().union(*(arm.take_contacts(self.rig.arms.touch_threshold) for arm in self.arms))
        for index, (figure, stance) in enumerate(zip(self.figures, self.stances(), strict=True)):
            distance = abs(stance.position - position)
            self._clearance = min(self._clearance, distance)
            self._stopped |= distance <= STOP_DISTANCE
            if distance > self.rig.arms.reach + _NEAR:
                figure.remove_solids()  # or an arm would meet them where the player last was
                continue
            if index < self._players and not self._stopped and felt.intersection(figure.solids):
                self.touched_at = min(self.touched_at, self.time)
            figure.place_solids(stance)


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
        truth["count"] = scenario["count"]
        truth["players"] = scenario["players"]
        return TagEpisode(engine, self._task, scenario, key)

    def _move_people(self) -> None:
        self._task.move_players(self.truth)
