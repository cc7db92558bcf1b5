"""Tag's robot world.

How the game stands by a real robot's own senses, since it has no referee.
"""

from copy import deepcopy
from math import inf
from typing import Any

import numpy as np

from asobi.core.errors import AsobiError
from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows
from asobi.envs.people.gait import BODY_RADIUS
from asobi.envs.rendering.scene_camera import Camera
from asobi.envs.tag.arms import from_arm
from asobi.envs.tag.perception import Onboard, Raw
from asobi.envs.tag.state import Scenario, Truth, blank_senses
from asobi.envs.tag.task import TagTask
from asobi.hardware.clock import Clock
from asobi.hardware.robots.tag.commissioning import PLAN
from asobi.hardware.robots.tag.emulation import Emulation
from asobi.hardware.robots.tag.robot import TagRobot, check_ports
from asobi.hardware.robots.wheeled.robot import ON_ITS_MARK
from asobi.hardware.robots.wheeled.warm_up import warm_up_guard, warm_up_task
from asobi.hardware.robots.wheeled.world import WheeledWorld, places, speeds
from asobi.hardware.safety.operators import Operator


def judge(truth: Any, raw: Raw, onboard: Onboard) -> None:
    """Bring a row of `Truth` up to date. It cannot know of somebody who comes too near in the lidar's blind sector."""
    now = raw.motion
    then = raw.scan_motion
    truth["time"] = raw.time
    truth["robot"] = (now.speed, now.turn_rate, (now.position, now.facing))
    truth["count"] = len(onboard.players)
    for index, player in enumerate(onboard.players):
        truth["players"][index] = (then.position + then.facing * player, 0j, 0.0, BODY_RADIUS)
    if onboard.players:
        truth["nearest"] = abs(onboard.players[0])
    truth["clearance"] = abs(onboard.people[0]) if onboard.people else inf
    if onboard.touched:
        truth["touched_at"] = min(truth["touched_at"], raw.time)


EPISODE_LIMIT = 60.0  # s without a touch after which an episode with real people runs out


class RobotWorld(WheeledWorld):
    """The truth is the scene's when the devices are emulated, and otherwise the robot's own `verdict`."""

    recorder_name = "asobi.hardware.robots.tag.recording:TagRecorder"
    plan = PLAN
    _task: TagTask
    emulation: Emulation | None
    robot: TagRobot
    onboard: Onboard

    def _prepare(self) -> None:
        task = self._task
        field = self._task.rig.field
        if not all(map(field.area.holds, task.robots_field)):
            raise AsobiError(f"an arena of {field.arena:g} m does not fit within the rig's field.x and field.y")
        if not self._options.emulate:
            check_ports(task.rig)
        self._camera = Camera(task)
        self.sensed = blank_senses(1, task.beams)
        self.verdict = Truth.zeros(1)
        self.truth = Truth.zeros(1) if self._options.emulate else self.verdict
        _warm_up(deepcopy(task))

    def _emulate(self) -> Emulation:
        task = self._task
        return Emulation(self._true_rig, task.half_field, realtime=self._options.realtime, believed=task.rig)

    def _connect(self, rig: Any, clock: Clock, operator: Operator) -> TagRobot:
        return TagRobot(rig, self._task.robots_field, clock, operator, self.limits, dry_run=self._options.dry_run)

    def _start(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        if self.emulation:
            self.emulation.stage(scenarios[0], keys[0])
            self.truth["count"] = scenarios["count"]
            self.truth["players"] = scenarios["players"]
        else:
            scenarios["robot"] = (0j, 1 + 0j)
            scenarios["count"] = 0
            scenarios["duration"] = EPISODE_LIMIT
            self._task.begin(rows)
        self.robot.start(ON_ITS_MARK, *scenarios["robot"].item(0))
        self.onboard = Onboard(self._task.rig, self._task.robots_field)
        self.verdict["nearest"] = self.verdict["touched_at"] = inf

    def _move_scene(self, command: Any) -> None:
        assert self.emulation
        self._task.move_players(self.truth)
        with self.emulation.paused() as scene:
            scene.send_players(self.truth["players"][0], self._task.control_period)

    def _take_in(self, raw: Raw) -> None:
        self.onboard.sense(raw, self.sensed.records[0], self.sensed.ranges[0])
        judge(self.verdict[0], raw, self.onboard)
        self._referee()
        if self.onboard.touched:
            self.robot.arms.release()

    def _referee(self) -> None:
        if self.emulation:
            with self.emulation.paused() as scene:
                scene.report(self.truth[0])
            self.truth["time"] = self._steps * self._task.control_period
            self.truth["touched_at"] -= self.robot.started - self.emulation.staged_at

    def _describe(self, command: tuple[float, float]) -> str:
        line = f"players: {places(self.onboard.players)}; command: {speeds(*command)}"
        return line + "; touched" * self.onboard.touched


def _warm_up(task: TagTask) -> None:
    """It uses up the `task`."""
    rows = np.arange(1)
    truth = Truth.zeros(1)
    raw = Raw(*warm_up_guard(task.rig), (False, False))
    task.reset(rows, Key.zeros(1))
    task.begin(rows)
    task.move_players(truth)
    from_arm(0j, task.rig.arms.reach)
    warm_up_task(task, Onboard(task.rig, task.robots_field), raw, blank_senses(1, task.beams), truth)
