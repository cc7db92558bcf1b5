"""A wheeled robot's world: the real devices, or their emulators, paced by the clock.

Parts of the line that the operator gets each second.
"""

from abc import abstractmethod
from cmath import phase
from collections import Counter
from collections.abc import Iterable
from math import degrees
from typing import Any

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows
from asobi.envs.rendering.scene_camera import Camera
from asobi.envs.task import Image
from asobi.hardware.robots.wheeled.emulation import WheeledEmulation
from asobi.hardware.robots.wheeled.robot import WheeledRobot
from asobi.hardware.world import SupervisedWorld
from asobi.physics.geometry import Point


class WheeledWorld(SupervisedWorld):
    emulation: WheeledEmulation[Any, Any] | None
    robot: WheeledRobot
    onboard: Any
    _camera: Camera

    @abstractmethod
    def _start(self, rows: Indices, keys: Rows[Key], scenarios: Any) -> None:
        """Stage an episode, start the robot, and make a new `onboard`."""

    @abstractmethod
    def _move_scene(self, command: Any) -> None:
        """Have the emulated people move on by a period."""

    @abstractmethod
    def _take_in(self, raw: Any) -> None:
        """Fill `sensed` and `truth`."""

    @abstractmethod
    def _describe(self, command: Any) -> str:
        """What the robot sees and decides, for the operator."""

    def _conditions(self) -> dict[str, Any]:
        return super()._conditions() | ({} if self.limits.contact else {"contact": False})

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Any) -> None:
        self.robot.rest()
        self._record(None)
        for name, believed in self._task.rig.base.motors.items():  # the scenario's were drawn round the rig's
            scenarios["motors"][name] *= self._true_rig.base.motors[name] / believed
        self._start(rows, keys, scenarios)
        self._finished = False
        self._steps = 0
        self._due = self.robot.started
        self._key = keys.item(0)
        self.held_back: Counter[str] = Counter()
        """In how many of the episode's steps the supervisor held the robot back, for each reason."""
        self._sense()

    def step(self, commands: Any) -> None:
        if self._finished:
            return
        clock = self.robot.clock
        period = self._task.control_period
        command = commands.item(0)
        self.robot.drive(command, period)
        self._record(command)
        self.held_back.update(reasons := self.robot.held_back())
        if self._options.tell and self._should_tell():
            line = f"{self._raw.time:4.0f} s  {self._describe(command)}"
            self._options.tell(line + "".join(f"; held back: {reason}" for reason in reasons))
        if self.emulation:
            self._move_scene(command)
        self._count_step()
        clock.sleep(self._due - clock.now())
        self._sense()

    def finish(self) -> None:
        self._finished = True
        self.robot.supervisor.rest()

    def remarks(self) -> list[str]:
        """What the operator should know of the episode, beside its result."""
        return [f"held back in {steps}, since {reason}" for reason, steps in self.held_back.items()]

    def _sense(self) -> None:
        self._unrecorded = self._raw = self.robot.raw()
        self._take_in(self._raw)

    def _found(self) -> Any:
        return self.onboard.people

    def draw(self, row: int) -> Image:
        if not self.emulation:
            picture: Image = self._task.draw(row, self.truth)
            return picture
        with self.emulation.paused() as scene:
            return self._camera.draw(row, self.truth["time"][0], scene, self._raw, self.onboard.people)


def places(people: Iterable[Point]) -> str:
    return ", ".join(f"{abs(one):.1f} m at {degrees(phase(one)):+.0f}°" for one in people) or "none in view"


def speeds(speed: float, turn_rate: float) -> str:
    return f"{speed:.2f} m/s, {degrees(turn_rate):+.0f}°/s"
