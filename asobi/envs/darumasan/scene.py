"""Darumasan in PyBullet: the robot with its telescopic arm, the people, and what truly happens between them."""

from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from asobi.core.random_streams import Key
from asobi.envs.darumasan.constants import DRIVING, SENSOR_STREAM
from asobi.envs.darumasan.records import Scenario
from asobi.envs.darumasan.telescope import Telescope, arm_links
from asobi.envs.people.body import ARM_LENGTH, ARM_SIDE, FOOTPRINT
from asobi.envs.scene.chassis import Chassis
from asobi.envs.scene.engine import Engine
from asobi.envs.scene.figure import Build, Stance
from asobi.envs.scene.jointed import JointedFigure
from asobi.envs.scene.stage import Stage
from asobi.physics.geometry import Point
from asobi.physics.wheeled import Motion, Motors
from asobi.rigs.darumasan import TIP_RADIUS, DarumasanRig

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
        self.rig, self.gesture = rig, Gesture()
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
        self._hardest, self._high, self._collision = _NO_CONTACT, False, False

    @classmethod
    def empty(cls, engine: Engine, rig: DarumasanRig, noise: float = 1.0) -> Self:
        """The rig's own robot, alone at the origin."""
        scenario: Any = Scenario.zeros(1)[0]
        scenario["robot"]["facing"], scenario["motors"] = 1, Motors.one(**rig.base.motors)[0]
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
        truth["robot"], truth["extension"] = self._true_base(), self.arm.extension
        truth["contact"] = (*self._hardest, self._high, self._collision)
        self._hardest, self._high, self._collision = _NO_CONTACT, False, False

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
        (position, facing), share = self.pose(), min(self._share, 1.0)
        tip, near = position + facing * (self.rig.arm.x + self.arm.tip), set()
        for index, figure in enumerate(self.figures):
            before, after, girth = self._setting_out[index], self._arriving[index], figure.build.girth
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
