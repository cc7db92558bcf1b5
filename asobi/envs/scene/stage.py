"""What the scenes of a wheeled robot among people share: the clock, and people who walk from step to step."""

from collections.abc import Iterable
from typing import Any

from asobi.envs.scene.chassis import BODY, Chassis
from asobi.envs.scene.engine import TIME_STEP, Engine
from asobi.envs.scene.figure import Stance, between
from asobi.physics.plane import Point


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
        self._setting_out, self._leg = list(self._arriving), (self.time, period)
        for index, (before, after) in enumerate(zip(self._setting_out, stances, strict=False)):
            self._arriving[index] = after._replace(walked=before.walked + abs(after.position - before.position))

    def _true_base(self) -> tuple[Any, ...]:
        """A row of `Base`."""
        return *self.chassis.odometry()[2:], self.pose()
