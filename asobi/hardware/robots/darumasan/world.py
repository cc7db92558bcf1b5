"""Darumasan's robot world, for all three environments. One game follows another with no reset by hand."""

from copy import deepcopy
from math import inf
from typing import Any

import numpy as np

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows
from asobi.envs.darumasan.approach_observations import STILL_SCANS
from asobi.envs.darumasan.perception import Onboard, Raw
from asobi.envs.darumasan.rules import HOME
from asobi.envs.darumasan.state import OVER, Scenario, Truth, blank_senses
from asobi.envs.darumasan.task import DarumasanTask
from asobi.envs.rendering.scene_camera import Camera
from asobi.hardware.clock import Clock
from asobi.hardware.robots.darumasan.commissioning import PLAN
from asobi.hardware.robots.darumasan.emulation import Emulation
from asobi.hardware.robots.darumasan.robot import DarumasanRobot, check_ports
from asobi.hardware.robots.wheeled.robot import NO_CONTACT_MARGIN, ON_ITS_MARK
from asobi.hardware.robots.wheeled.warm_up import warm_up_guard, warm_up_task
from asobi.hardware.robots.wheeled.world import WheeledWorld, places, speeds
from asobi.hardware.safety.operators import Operator

# All assumed.
PAUSE = 2.0  # s between the notice of another game and its start
UNMOVED = 0.05  # m of odometry within which the robot never left
CALLING_ROOM = 0.15  # m short of where the protective stop would halt it, at which a robot with no contact calls
ATTENTION = 30.0  # s after a game, from which the operator is no longer counted on to expect another


class RobotWorld(WheeledWorld):
    """The truth is the scene's when the devices are emulated. A real robot has none, beyond its own odometry."""

    recorder_name = "asobi.hardware.robots.darumasan.recording:DarumasanRecorder"
    plan = PLAN
    _task: DarumasanTask
    emulation: Emulation | None
    robot: DarumasanRobot
    onboard: Onboard
    _farthest: float  # m from where the episode began

    def _prepare(self) -> None:
        task = self._task
        if not self._options.emulate:
            check_ports(task.rig)
            self.unmeasured = task.refereed
        self._camera = Camera(task)
        self.sensed = blank_senses(1, task.beams)
        self.truth = Truth.zeros(1)
        self._ended_at = -inf
        self._upset: str | None = ""
        """Why the next episode cannot run on from this one, if it cannot. Before the first there is no reason."""
        _warm_up(deepcopy(task))

    def _emulate(self) -> Emulation:
        self._task.cast_players_of(self._true_rig.field)
        return Emulation(self._true_rig, realtime=self._options.realtime, believed=self._task.rig)

    def _connect(self, rig: Any, clock: Clock, operator: Operator) -> DarumasanRobot:
        options = self._options
        aloud = options.realtime or not options.emulate
        if not self.limits.contact:
            self._task.call_from(rig.base.radius + max(rig.safety.margin, NO_CONTACT_MARGIN) + CALLING_ROOM)
        return DarumasanRobot(
            rig, clock, operator, self.limits, dry_run=options.dry_run, aloud=aloud, tell=options.tell
        )

    def _start(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        robot = self.robot
        upset = self._upset
        self._upset = self._upset or ""
        if fault := robot.supervisor.fault:
            upset = f"it was stopped ({fault})"
        elif upset is None and robot.clock.now() - self._ended_at > ATTENTION:
            upset = f"over {ATTENTION:g} s had passed"
        self._put_back = upset
        heading = robot.facing()
        self._farthest = 0.0
        if self.emulation:
            if upset is None:
                self.emulation.leave_robot(scenarios[0])
            self.emulation.stage(scenarios[0], keys[0])
            self.truth["count"] = scenarios["count"]
            self.truth["people"] = scenarios["people"]
        else:
            scenarios["robot"] = (0j, heading if upset is None else 1 + 0j)
            scenarios["count"] = 0
        self._task.begin(rows)
        if upset is None:
            unwatched = self.emulation and not (self._options.realtime or self._options.operator)
            robot.run_on(heading, 0.0 if unwatched else PAUSE)
        else:
            robot.start(ON_ITS_MARK, 0j, scenarios["robot"]["facing"].item(0))
        self.onboard = Onboard(self._task.rig, self._task.field)
        self._upset = "the last one ran out"  # unless `finish` finds otherwise; a wrapper's time limit never calls it

    def finish(self) -> None:
        if not self._finished:
            belief = self._task.beliefs[:1]
            position = self._raw.motion.position
            seen = belief["trip"]["sightings"].item(0) >= STILL_SCANS
            at_home = self._farthest < UNMOVED or (seen and abs(position - belief["trip"]["home"].item(0)) <= HOME)
            if belief["phase"].item(0) == OVER or self._task.reports["terminated"][0]:
                proper = belief["phase"].item(0) == OVER and at_home
                self._upset = None if proper else "the last one did not end on a spot where it had seen the observer"
            self._ended_at = self.robot.clock.now()
        super().finish()

    def remarks(self) -> list[str]:
        remarks = [f"the robot was first put back on its mark, since {self._put_back}"] if self._put_back else []
        if self.emulation:
            astray = abs(self.truth["robot"]["pose"]["position"].item(0))
            remarks.append(f"it ended {astray:.2f} m from the observer's spot")
        return remarks + super().remarks()

    def _move_scene(self, command: Any) -> None:
        assert self.emulation
        self._task.move_people(self.truth)
        self.emulation.follow(self.truth[0], command[2], self._task.control_period)

    def _take_in(self, raw: Raw) -> None:
        self._farthest = max(self._farthest, abs(raw.motion.position))
        self.onboard.sense(raw, self.sensed.records[0], self.sensed.ranges[0])
        if self.emulation:
            with self.emulation.paused() as scene:
                scene.report(self.truth[0])
            self.truth["time"] = self._steps * self._task.control_period
        else:
            self.truth["time"] = raw.time
            self.truth["robot"] = self.sensed.records["odometry"]
            self.truth["extension"] = raw.extension

    def _describe(self, command: tuple[Any, ...]) -> str:
        twist, extension, _ = command
        line = f"{self._task.status(0)}; people: {places(self.onboard.players)}"
        return line + f"; command: {speeds(*twist)}, arm {1000 * extension:.0f} mm" * bool(any(twist) or extension)


def _warm_up(task: DarumasanTask) -> None:
    """It uses up the `task`."""
    truth = Truth.zeros(1)
    raw = Raw(*warm_up_guard(task.rig), 0.0, False)
    task.reset(np.arange(1), Key.zeros(1))
    task.move_people(truth)
    warm_up_task(task, Onboard(task.rig, task.field), raw, blank_senses(1, task.beams), truth)
