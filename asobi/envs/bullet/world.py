"""What the games' PyBullet worlds share: a scene for each environment, late captures, and pickling."""

from abc import ABC, abstractmethod
from collections import deque
from dataclasses import replace
from math import ceil, floor
from typing import Any, Generic, TypeVar

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows
from asobi.envs.bullet.engine import Engine
from asobi.envs.rendering.scene_camera import Camera
from asobi.envs.task import Image, World


class Episode(ABC):
    """One robot's episode, with no devices between its software and the scene. A capture is the game's `Raw`."""

    scene: Any
    onboard: Any

    def __init__(self, period: float, latency: float, tick_period: float) -> None:
        """The scene must be there by now."""
        self._period = period
        self._steps = 0
        self.time = 0.0
        whole_steps_late = floor(latency / period + 1e-9)
        ticks = ceil(period / tick_period - 1e-9)
        events = [(period * (tick + 1) / ticks, True) for tick in range(ticks)]
        events.append((period * (whole_steps_late + 1) - latency, False))
        self._events = sorted(events, key=lambda event: round(event[0], 9))
        self._tick()
        self.captures = deque([self._capture()], maxlen=whole_steps_late + 1)

    def step(self, command: tuple[Any, ...], truth: Any) -> None:
        """`truth` is this episode's row, with the people where they will be at the end of the step."""
        self._begin(command, truth)
        for offset, is_tick in self._events:
            self.scene.advance(self.time + offset)
            if is_tick:
                self._tick()
            else:
                self.captures.append(self._capture())
        self._steps += 1
        self.time = self._steps * self._period

    def report(self, truth: Any, sensed: Any, ranges: Any) -> None:
        self.scene.report(truth)
        truth["time"] = self.time
        late = self.captures[0]
        scan = replace(late.scan, time=min(late.scan.time, self.time))
        self.onboard.sense(replace(late, time=self.time, scan=scan, **self._at_once()), sensed, ranges)

    @abstractmethod
    def _begin(self, command: tuple[Any, ...], truth: Any) -> None:
        """Pass a step's command, and its people, to the scene."""

    @abstractmethod
    def _tick(self) -> None:
        """Do what the robot does more often than once a step."""

    @abstractmethod
    def _capture(self) -> Any: ...

    @abstractmethod
    def _at_once(self) -> dict[str, Any]:
        """The fields of a capture that suffer no latency, as they are now."""


Played = TypeVar("Played", bound=Episode)


class SceneWorld(World, Generic[Played]):
    best_batch = 1

    def __init__(self, task: Any, truth: Any, sensed: Any) -> None:
        self._task = task
        self.truth = truth
        self.sensed = sensed
        self._camera = Camera(task)
        self._engines = [Engine() for _ in range(task.size)]
        self._histories: dict[int, list[tuple[Any, Any]]] = {}
        self.episodes: dict[int, Played] = {}

    @abstractmethod
    def _stage(self, engine: Engine, scenario: Any, key: Any, truth: Any) -> Played:
        """Start an episode, and put its people in its row of the `truth`."""

    @abstractmethod
    def _move_people(self) -> None: ...

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Any) -> None:
        for row in rows.tolist():
            self._start(row, scenarios[row], keys[row])

    def step(self, commands: Any) -> None:
        self._move_people()
        for row in self.episodes:
            self._play(row, commands.item(row))

    def _start(self, row: int, scenario: Any, key: Any) -> None:
        self._histories[row] = [(scenario.copy(), key.copy())]
        self.episodes[row] = self._stage(self._engines[row], scenario, key, self.truth[row])
        self._report(row)

    def _play(self, row: int, command: tuple[Any, ...]) -> None:
        self._histories[row].append((command, self.truth[row].copy()))
        self.episodes[row].step(command, self.truth[row])
        self._report(row)

    def _report(self, row: int) -> None:
        self.episodes[row].report(self.truth[row], self.sensed.records[row], self.sensed.ranges[row])

    def draw(self, row: int) -> Image:
        episode = self.episodes[row]
        return self._camera.draw(row, episode.time, episode.scene, episode.captures[0], episode.onboard.people)

    def close(self) -> None:
        for engine in self._engines:
            engine.close()
        self._camera.close()

    def __reduce__(self) -> tuple[Any, ...]:
        # A PyBullet state does not restore exactly, so a copy plays each episode again from its start.
        return _replayed, (type(self), self._task, self._histories)


def _replayed(kind: Any, task: Any, histories: dict[int, list[tuple[Any, Any]]]) -> Any:
    world = kind(task)
    for row, (start, *steps) in histories.items():
        world._start(row, *start)
        for command, truth in steps:
            world.truth[row] = truth
            world._play(row, command)
    return world
