"""Tag's PyBullet world: a scene for each environment, sensed through the robot's own perception."""

from collections import deque
from dataclasses import replace
from math import ceil, floor
from typing import Any

from asobi.core.records import Indices, Rows
from asobi.core.streams import Key
from asobi.envs.scene.engine import Engine
from asobi.envs.tag.arms import Reflex
from asobi.envs.tag.camera import Camera
from asobi.envs.tag.constants import SCAN_PERIOD
from asobi.envs.tag.onboard import Onboard, Raw
from asobi.envs.tag.records import Scenario, Truth, blank_senses
from asobi.envs.tag.scene import Scene
from asobi.envs.tag.task import TagTask
from asobi.envs.task import Image, World
from asobi.physics.wheeled import Motion, Twist

SERVO_STIFFNESS = 12.6  # N m/rad, of an MX-28 with its factory gain


class Episode:
    """One robot's episode, with no devices between its software and the scene."""

    def __init__(self, engine: Engine, task: TagTask, scenario: Any, key: Any) -> None:
        self.history: list[Any] = [(scenario.copy(), key.copy())]
        self._task = task
        self.scene = Scene(engine, task.rig, task.half_field, scenario, key, task.options.noise)
        self.onboard = Onboard(task.rig, task.field)
        self._reflex = Reflex(task.rig.arms)
        self._torques = [0.0] * len(self.scene.arms)
        period = task.control_period
        whole_steps_late = floor(task.latency / period + 1e-9)
        ticks = ceil(period / SCAN_PERIOD - 1e-9)
        events = [(period * (tick + 1) / ticks, Episode._tick) for tick in range(ticks)]
        events.append((period * (whole_steps_late + 1) - task.latency, Episode._capture))
        self._events = sorted(events, key=lambda event: round(event[0], 9))
        self.captures: deque[Raw] = deque(maxlen=whole_steps_late + 1)
        self.time = 0.0
        self._tick()
        self._capture()

    def step(self, command: tuple[float, float], players: Any) -> None:
        period = self._task.control_period
        self.history.append((command, players.copy()))
        self.scene.chassis.drive(*command)
        self.scene.send_players(players, period)
        for offset, event in self._events:
            self.scene.advance(self.time + offset)
            event(self)
        self.time = (len(self.history) - 1) * period

    def report(self, truth: Any, sensed: Any, ranges: Any) -> None:
        self.scene.report(truth)
        truth["time"] = self.time
        late = self.captures[0]
        late = replace(late, scan=replace(late.scan, time=min(late.scan.time, self.time)))
        self.onboard.sense(replace(late, time=self.time, motion=Motion(*self.scene.chassis.odometry())), sensed, ranges)
        if self.onboard.touched:
            self._reflex.release()

    def _tick(self) -> None:
        arms = self.scene.arms
        torques = self._reflex.tick(self.scene.time, [arm.state()[::2] for arm in arms])
        if torques != self._torques:
            self._torques = torques
            for arm, torque in zip(arms, torques, strict=True):
                arm.hold(0.0, SERVO_STIFFNESS, torque)

    def _capture(self) -> None:
        motion = Motion(*self.scene.chassis.odometry())
        self.captures.append(Raw(self.scene.time, motion, self.scene.scan(), motion, self._reflex.take_presses()))


class BulletWorld(World):
    best_batch = 1

    def __init__(self, task: TagTask) -> None:
        self._task = task
        self.truth = Truth.zeros(task.size)
        self.sensed = blank_senses(task.size, task.beams)
        self._engines = [Engine() for _ in range(task.size)]
        self._camera = Camera(task)
        self.episodes: dict[int, Episode] = {}

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        for name in ("count", "players"):
            self.truth[name][rows] = scenarios[name][rows]
        for row in rows.tolist():
            self.episodes[row] = Episode(self._engines[row], self._task, scenarios[row], keys[row])
            self._report(row)

    def step(self, commands: Rows[Twist]) -> None:
        self._task.move_players(self.truth)
        for row, episode in self.episodes.items():
            episode.step(commands.item(row), self.truth["players"][row])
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
        return _replayed, (self._task, {row: episode.history for row, episode in self.episodes.items()})


def _replayed(task: TagTask, histories: dict[int, list[Any]]) -> BulletWorld:
    world = BulletWorld(task)
    for row, ((scenario, key), *steps) in histories.items():
        world.truth["count"][row], world.truth["players"][row] = scenario["count"], scenario["players"]
        episode = world.episodes[row] = Episode(world._engines[row], task, scenario, key)
        world._report(row)
        for command, players in steps:
            world.truth["players"][row] = players
            episode.step(command, players)
            world._report(row)
    return world
