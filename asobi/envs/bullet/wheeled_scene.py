"""What the scenes of a wheeled robot among people share: the clock, the lidars, and people who walk about."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from asobi.envs.bullet.engine import AWAY, SEEN, TIME_STEP, UPRIGHT, Engine
from asobi.envs.bullet.human_figures import Stance, between
from asobi.envs.bullet.lidar import Circle, RayLidar
from asobi.envs.bullet.wheeled_base import BODY, Chassis
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point
from asobi.rigs.parts import Lidar


class Stage:
    """One episode. It clears the `engine`, so an engine holds one at a time."""

    chassis: Chassis
    figures: list[Any]

    def __init__(self, engine: Engine) -> None:
        engine.clear()
        self._engine = engine
        self._steps = 0
        self._setting_out: list[Stance] = []
        self._arriving: list[Stance] = []
        self._leg = (0.0, TIME_STEP)
        self._pole: tuple[int, Circle] | None = None

    def _mount_lidars(
        self, lidar: Lidar, low: Lidar, half_room: float, noise: float, random: np.random.Generator
    ) -> None:
        """The low one has a stream of its own, so that fitting it leaves the other's scans as they are."""
        self._lidar = RayLidar(self._engine, lidar, half_room, noise, random)
        self._low_lidar = RayLidar(self._engine, low, half_room, noise, random.spawn(1)[0])

    def scan(self) -> Scan:
        return self._scan_with(self._lidar)

    def low_scan(self) -> Scan:
        return self._scan_with(self._low_lidar)

    def _scan_with(self, lidar: RayLidar) -> Scan:
        people = zip(self.figures, self.stances(), strict=True)
        circles = [circle for figure, stance in people for circle in figure.place_skins(stance, lidar.height)]
        if self._pole:
            circles.append(self._pole[1])
        return lidar.scan(self.time, *self.pose(), self.chassis.odometry()[3], circles)

    def place_pole(self, position: Point, radius: float, height: float) -> None:
        """Stand a pole on the floor, in place of any other. Only the lidars meet it."""
        self.remove_pole()
        body = self._engine.add_fixture(self._engine.skin((2 * radius, 2 * radius, height)), SEEN)
        self._engine.place(body, (position.real, position.imag, height / 2), UPRIGHT)
        self._pole = (body, (position, radius))

    def remove_pole(self) -> None:
        if self._pole:
            self._engine.place(self._pole[0], AWAY, UPRIGHT)
        self._pole = None

    @property
    def engine(self) -> Engine:
        return self._engine

    @property
    def time(self) -> float:
        return self._steps * TIME_STEP

    def pose(self) -> tuple[Point, Point]:
        return self._engine.pose(self.chassis.body)

    def stances(self) -> list[Stance]:
        return [self._stance(index) for index in range(len(self._arriving))]

    def body_gap(self) -> float:
        """Metres between the base and the nearest part of anybody, up to 1."""
        for figure, stance in zip(self.figures, self.stances(), strict=True):
            figure.place_solids(stance)
        bodies = (body for figure in self.figures for body in figure.solids)
        return min(self._engine.gap(self.chassis.body, BODY, body) for body in bodies)

    def advance(self, time: float) -> None:
        """Run the physics to the step that is nearest to `time`."""
        while self.time + TIME_STEP / 2 < time:
            self._steps += 1
            self._step()

    def _step(self) -> None:
        """Bring the engine up to `time`."""
        self.chassis.power()
        self._engine.step()

    @property
    def _share(self) -> float:
        """Of the way that people have come since they were sent."""
        return (self.time - self._leg[0]) / self._leg[1]

    def _stance(self, index: int) -> Stance:
        return between(self._setting_out[index], self._arriving[index], self._share)

    def _enter(self, stance: Stance) -> None:
        self._setting_out.append(stance)
        self._arriving.append(stance)

    def _send(self, stances: Iterable[Stance], period: float) -> None:
        """Have the first few people take these `stances` over the next `period` seconds, counting how far they walk."""
        self._setting_out = list(self._arriving)
        self._leg = (self.time, period)
        for index, (before, after) in enumerate(zip(self._setting_out, stances, strict=False)):
            self._arriving[index] = after._replace(walked=before.walked + abs(after.position - before.position))

    def _true_base(self) -> tuple[Any, ...]:
        """A row of `Base`."""
        return *self.chassis.odometry()[2:], self.pose()
