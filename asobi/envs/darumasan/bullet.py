"""Darumasan's PyBullet world, for all three environments. It is sensed through the robot's own perception.

Darumasan in PyBullet: the robot with its telescopic arm, the people, and what truly happens between them.

The telescopic arm in PyBullet: a tip that slides, sprung against the place to which the servo has driven it.
"""

from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from asobi.core.random_streams import Key
from asobi.envs.bullet.engine import FLOOR, PERSON, TIME_STEP, Engine, Link
from asobi.envs.bullet.human_figures import Build, JointedFigure, Stance
from asobi.envs.bullet.wheeled_base import CASTER_RADIUS, OWN_LINKS, WHEEL_RADIUS, Chassis
from asobi.envs.bullet.wheeled_scene import Stage
from asobi.envs.bullet.world import Episode, SceneWorld
from asobi.envs.darumasan.perception import Onboard, Raw
from asobi.envs.darumasan.state import DRIVING, HARD_STOP, SENSOR_STREAM, Scenario, Truth, blank_senses
from asobi.envs.darumasan.task import DarumasanTask
from asobi.envs.people.gait import ARM_LENGTH, ARM_SIDE, FOOTPRINT
from asobi.physics.geometry import Point
from asobi.physics.wheeled import Motion, Motors
from asobi.rigs.darumasan import SHORTEST_EXTENSION, TIP_RADIUS, Arm, DarumasanRig

# All assumed.
TIP_MASS = 0.03  # kg
FREE_FORCE = 3.0  # N with which a tip that touches nobody is kept with the servo, ...
FREE_SPEED = 1.0  # m/s ... and how fast it springs back
GIVE = 3.0  # N across the arm, plus twice its push, at which it flexes aside. Else a passer-by would floor the robot.
STRAIGHTENING = 20.0  # of that flex each second
PROP_BEHIND, PROP_BELOW = 2.0, 0.0005  # m; it takes over from the caster

_SURFACE = 1e5  # N/m; a contact that PyBullet takes for rigid lets a walker sink 15 cm into the tip
_NO_SHAPE = -1
_ASIDE, _UP, _TIP = range(OWN_LINKS, OWN_LINKS + 3)


def arm_links(engine: Engine, rig: Arm) -> list[Link]:
    """The last is a prop that is no part of the real robot, which would rock back at about 16 N.

    A robot that cannot rock pushes harder, so the force is never understated.
    """
    here = (0.0, 0.0, 0.0)
    mount = (rig.x - TIP_RADIUS, 0.0, rig.height - WHEEL_RADIUS)
    prop = (-PROP_BEHIND, 0.0, CASTER_RADIUS - PROP_BELOW - WHEEL_RADIUS)
    tip = engine.sphere(TIP_RADIUS)
    return [
        Link(_NO_SHAPE, TIP_MASS, mount, axis=(0, 1, 0), slides=True),
        Link(_NO_SHAPE, TIP_MASS, here, axis=(0, 0, 1), slides=True, parent=_ASIDE),
        Link(tip, TIP_MASS, here, axis=(1, 0, 0), meets=PERSON, stiffness=_SURFACE, slides=True, parent=_UP),
        Link(engine.sphere(CASTER_RADIUS), 0.0, prop, meets=FLOOR),
    ]


class Telescope:
    """The `extension` is where the servo has driven it, and the `tip` where it is: both in m from drawn in."""

    def __init__(self, engine: Engine, rig: Arm, body: int) -> None:
        self._engine = engine
        self._stiffness = rig.stiffness
        self._body = body
        self.extension = self.tip = 0.0
        self.force = 0.0
        """N with which it pushes ..."""
        self.touching: set[int] = set()
        """... these bodies."""
        self._motor: tuple[float, float] | None = None
        self._give = 0.0

    def drive_to(self, extension: float) -> None:
        self.extension = max(extension, 0.0)

    def power(self) -> None:
        """Before each step of the engine. The spring is a motor that can push no harder than the spring would."""
        speed = (self.extension - self.tip) / TIME_STEP
        motor = (speed, self.force) if self.force else (min(max(speed, -FREE_SPEED), FREE_SPEED), FREE_FORCE)
        if motor != self._motor:
            self._motor = motor
            self._engine.spin(self._body, [_TIP], motor[:1], motor[1])
        if self._give != GIVE + 2 * self.force:
            self._give = GIVE + 2 * self.force
            for joint in (_ASIDE, _UP):
                self._engine.hold(self._body, joint, 0.0, STRAIGHTENING, self._give)

    def feel(self, anybody_near: bool) -> None:
        """After each step. The force is read from the spring, since a placed body's contacts come in spikes."""
        self.tip = self._engine.joint(self._body, _TIP)[0]
        self.touching = self._engine.pressed_by(self._body, _TIP) if anybody_near else set()
        pushed_back = max(self.extension - max(self.tip, 0.0), 0.0)
        past_the_stop = max(-self.tip, 0.0)
        self.force = self._stiffness * pushed_back + HARD_STOP * past_the_stop if self.touching else 0.0


_HANGING = (0j, 0j)
_STEPS_A_CHECK = 2  # of the engine, between counts of the wheels and looks at who is near
_SLACK = 0.15  # m, more than the robot and a person close between two checks
_SETTLING = 40  # steps after which a robot that does nothing is at rest, and the engine is spared
_NO_CONTACT = (0.0, -1)


class Gesture(NamedTuple):
    """What the avatar does, as a `Show` begins. Only pictures use it."""

    looking: bool = True
    pointing: bool = False
    bearing: float = 0.0


class Scene(Stage):
    """It is in the truth's frame, and is a `Beams` for the emulators.

    People meet only the arm's tip. Placed legs would kick the base, so a collision is judged by distance.
    """

    def __init__(self, engine: Engine, rig: DarumasanRig, scenario: Any, key: Any, noise: float) -> None:
        """`scenario` and `key` are rows of their records."""
        super().__init__(engine)
        self.rig = rig
        self.gesture = Gesture()
        self.start: Point = complex(scenario["robot"]["position"])
        self.chassis = Chassis(engine, rig.base, arm_links(engine, rig.arm), scenario["robot"], scenario["motors"])
        self.arm = Telescope(engine, rig.arm, self.chassis.body)
        self.figures: list[JointedFigure] = []
        self._near: set[int] = set()
        self._busy = (0, 0.0)  # the last step in which anything could move the robot, and the extension then
        people = scenario["people"][: scenario["count"]]
        for (height, radius), stance in zip(people[["height", "radius"]].tolist(), _stances(people), strict=True):
            self.add_person(Build(height, radius), stance)
        self._cast = len(self.figures)
        self._mount_lidars(rig.lidar, rig.low_lidar, inf, noise, np.random.default_rng([*key.item(), SENSOR_STREAM]))
        self._hardest = _NO_CONTACT
        self._high = False
        self._collision = False

    @classmethod
    def empty(cls, engine: Engine, rig: DarumasanRig, noise: float = 1.0) -> Self:
        """The rig's own robot, alone at the origin."""
        scenario: Any = Scenario.zeros(1)[0]
        scenario["robot"]["facing"] = 1
        scenario["motors"] = Motors.one(**rig.base.motors)[0]
        return cls(engine, rig, scenario, Key.zeros(1)[0], noise)

    def add_person(self, build: Build, stance: Stance) -> None:
        """Somebody who is added after the scenario's people only stands."""
        self.figures.append(JointedFigure(self._engine, build))
        self._enter(stance._replace(arms=stance.arms or _HANGING))

    def send_people(self, people: Any, period: float) -> None:
        """Have the people move to `people`, rows of `Body`, over the next `period` seconds."""
        self._send(_stances(people[: self._cast]), period)

    def motion(self) -> Motion:
        """By the wheels, in the odometry's frame."""
        position, *rest = self.chassis.odometry()
        return Motion(position - self.start, *rest)

    def report(self, truth: Any) -> None:
        """Fill the robot, the extension, and the contact since the last call, in a row of `Truth`."""
        truth["robot"] = self._true_base()
        truth["extension"] = self.arm.extension
        truth["contact"] = (*self._hardest, self._high, self._collision)
        self._hardest = _NO_CONTACT
        self._high = False
        self._collision = False

    def body_gap(self) -> float:
        gap = super().body_gap()
        for figure in self.figures:
            figure.remove_solids()
        return gap

    def _step(self) -> None:
        if self._near or not self.chassis.idle or self.arm.extension != self._busy[1]:
            self._busy = (self._steps, self.arm.extension)
        resting = self._steps > self._busy[0] + _SETTLING
        if not resting:
            self._move()
        if self._steps % _STEPS_A_CHECK == 0:
            self._check(not resting and abs(self.chassis.odometry()[2]) > DRIVING)

    def _move(self) -> None:
        for index in self._near:
            self.figures[index].place_solids(self._stance(index), self.rig.arm.height, 2 * TIP_RADIUS)
        self.arm.power()
        super()._step()
        self.arm.feel(bool(self._near))
        for index in sorted(self._near):
            figure = self.figures[index]
            self._high |= not self.arm.touching.isdisjoint(figure.high)
            if self.arm.force > self._hardest[0] and not self.arm.touching.isdisjoint(figure.solids):
                self._hardest = (self.arm.force, index)

    def _check(self, driving: bool) -> None:
        (position, facing) = self.pose()
        share = min(self._share, 1.0)
        tip = position + facing * (self.rig.arm.x + self.arm.tip)
        near = set()
        for index, figure in enumerate(self.figures):
            before = self._setting_out[index]
            after = self._arriving[index]
            girth = figure.build.girth
            place = before.position + (after.position - before.position) * share
            self._collision |= driving and abs(place - position) < self.rig.base.radius + FOOTPRINT * girth
            # A raised arm goes out by less than its slope for each metre of its length, and a bent back likewise.
            slope = max(abs(after.arms[0]), abs(after.arms[1])) + abs(after.bend)
            if abs(place - tip) < ARM_SIDE * girth + ARM_LENGTH * figure.build.height * min(slope, 1.5) + _SLACK:
                near.add(index)
        for index in self._near - near:
            self.figures[index].remove_solids()
        self._near = near


def _stances(people: Any) -> list[Stance]:
    columns = (people[name].tolist() for name in ("position", "facing", "speed", "bend", "arms"))
    return [
        Stance(position, facing, speed, 0.0, bend, tuple(arms))
        for position, facing, speed, bend, arms in zip(*columns, strict=True)
    ]


class DarumasanEpisode(Episode):
    scene: Scene
    onboard: Onboard

    def __init__(self, engine: Engine, task: DarumasanTask, scenario: Any, key: Any) -> None:
        self.scene = Scene(engine, task.rig, scenario, key, task.options.noise)
        self.onboard = Onboard(task.rig, task.field)
        self._arm = task.rig.arm
        self._arm_error = float(scenario["arm_error"])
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
        truth["count"] = scenario["count"]
        truth["people"] = scenario["people"]
        truth["button"] = False
        return DarumasanEpisode(engine, self._task, scenario, key)

    def _move_people(self) -> None:
        self._task.move_people(self.truth)
