"""The goalie's robot world, for both environments.

The options that the goalie's robot adds to any robot's.

When a real robot takes a shot to be over. It cannot know how the shot ended.
"""

from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows
from asobi.envs.batch import all_finite, first_invalid_choice
from asobi.envs.goalie.layouts import MAX_TIME
from asobi.envs.goalie.motion_table import scenarios_without_shot
from asobi.envs.goalie.perception import Exposure, Perception, RawData
from asobi.envs.goalie.state import (
    DIVE_TILT_COSINE,
    HOLD,
    JOINT_PERIOD,
    MOVES,
    Command,
    Report,
    Scenario,
    Sensed,
    Truth,
)
from asobi.envs.goalie.task import DecisionTask, DiveTask
from asobi.envs.task import Image, Outcome
from asobi.hardware.clock import Clock
from asobi.hardware.robots.goalie.dry_run import Intention, ShotLog, signal
from asobi.hardware.robots.goalie.emulation import GoalieEmulation
from asobi.hardware.robots.goalie.robot import GoalieRobot
from asobi.hardware.robots.goalie.subsystems import Order
from asobi.hardware.safety.operators import Operator
from asobi.hardware.world import RobotOptions, SupervisedWorld
from asobi.policies.keeper import goals_for_command
from asobi.rigs.goalie import GoalieRig


class GoalieRobotOptions(RobotOptions):
    shots: Path | None = None
    """A new CSV file for a dry run's shots. Without one, the first of `shots.csv`, `shots-2.csv`... that is free."""
    frames: bool = False
    """Store the camera's frames in the recording, which only its owner can then read. They may show bystanders."""

    @model_validator(mode="after")
    def _can_be_logged(self) -> Self:
        if self.frames and not self.record:
            raise ValueError("frames are stored in a recording, so give a file to record to")
        if self.shots and not self.dry_run:
            raise ValueError("shots are logged only in a dry run, since a robot that dives cannot watch them")
        if self.shots and (self.shots.exists() or self.shots == self.record):
            raise ValueError(f"{self.shots} exists; remove it, or log the shots to another file")
        return self


# All assumed.
KICKED = 0.3  # m that a ball has to come towards the line, beyond any error of a sighting
HEADWAY, STALLED = 0.05, 1.0  # m, and the s without that much after which it has stopped, rebounded or gone by


def has_run_its_course(sightings: Sequence[tuple[float, complex]], time: float) -> bool:
    if not sightings:
        return False
    last = sightings[0][0]
    nearest = sightings[0][1].real
    for stamp, place in sightings:
        if place.real < nearest - HEADWAY:
            last = stamp
            nearest = place.real
    return nearest < sightings[0][1].real - KICKED and time > last + STALLED


def judge(truth: Any, raw: RawData, sightings: Sequence[tuple[float, complex]], arrival: float | None) -> None:
    """Fill a row of `Truth`. Once the robot has stopped looking, `arrival` is its forecast's."""
    over = has_run_its_course(sightings, raw.time) if arrival is None else not 0 < arrival < MAX_TIME
    truth["time"] = raw.time
    truth["ball"] = sightings[-1][1] if sightings else 0j
    truth["velocity"], truth["fall"]["settled"] = 0.0 if over else -1.0, True  # the rules ask only whether it rolls
    if raw.up[2] < DIVE_TILT_COSINE and not truth["fall"]["side"]:
        truth["fall"]["side"] = 1 if raw.up[1] < 0 else -1


_ROUNDING = 1e-5  # s


class RobotWorld(
    SupervisedWorld[
        GoalieRig,
        DecisionTask | DiveTask,
        GoalieRobot,
        GoalieEmulation,
        Rows[Scenario],
        Rows[Command],
        Rows[Sensed],
        Rows[Truth],
    ]
):
    """The truth is the scene's when the devices are emulated. A real robot knows only whether it has dived."""

    options_type = GoalieRobotOptions
    keywords = tuple(GoalieRobotOptions.model_fields)
    moves_in_dry_run = True
    _options: GoalieRobotOptions

    def _prepare(self) -> None:
        task = self._task
        self.sensed = Sensed.zeros(1)
        self.truth = Truth.zeros(1)
        if not self._options.emulate:
            self.unmeasured = set(Report.hints()) - {*Outcome.hints(), "reward_dive"}
        self.log = ShotLog(self._options.shots) if self._options.dry_run else None
        self.onboard = Perception(task.rig.camera.lens, task.ball_radius)
        self._finished = True
        rows = np.arange(1)
        actions = np.ones((1, len(task.action_layout)), np.float32)
        all_finite(actions), first_invalid_choice(actions, len(MOVES))
        task.reset(rows, Key.zeros(1))
        task.observe(rows, self.sensed)
        goals_for_command(task.motion_table, task.command(actions)[0], 0.0)
        task.score(self.truth)

    def _connect(self, rig: GoalieRig, clock: Clock, operator: Operator) -> GoalieRobot:
        devices = self._robot_type.connectors(rig, clock, self.emulation)
        return GoalieRobot(rig, self._task.motion_table, devices, clock, operator, self.limits.speed)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        robot = self.robot
        emulation = self.emulation
        self.finish()  # a wrapper's time limit never calls it
        self._record(None)
        if emulation:
            robot.get_ready(emulation.stand_up, may_get_up=not self._options.dry_run)
            robot.supervisor.extend_deadline()  # the staging takes a moment
            emulation.load_scenario(scenarios, keys[0], robot.limbs.read_time, settle=self._options.dry_run)
            robot.take_guard()
            emulation.let_go(robot.started)
        else:
            scenarios[:] = scenarios_without_shot(self._task.rig, 1)
            self.truth[:] = Truth.zeros(1)
            scenarios["shot"]["wait"] = 0.0
            robot.get_ready(may_get_up=not self._options.dry_run)
            robot.take_guard()
        self.onboard = Perception(self._task.rig.camera.lens, self._task.ball_radius)
        self._intention = Intention()
        self._begin_episode(keys, robot.started)
        self._exposed = robot.started - JOINT_PERIOD / 2  # s on the clock, of the last frame that was used
        self._decided_at: float | None = None
        self._held_back = self._playing = False
        self._sense()

    def step(self, commands: Rows[Command]) -> None:
        if self._finished:
            return
        command: Any = commands[0]
        if command["moving"] and self._decided_at is None:
            self._decided_at = self._due
        if not self._playing:
            self._beat = self._due
            self._order(command)
        self._playing = command["move"] != HOLD
        self._record(commands.item(0))
        if self._options.tell and self._status_is_due():
            self._options.tell(self._describe())
        self._schedule_next_step()
        # Keyframes are played at the servos' rate, whatever the decisions' is.
        while self._playing and (beat := self._next_beat()) < self._due - _ROUNDING:
            self.robot.clock.sleep(beat - self.robot.clock.now())
            self._beat = beat
            self.robot.feel()
            self._order(command)
        self._sense()

    def finish(self) -> None:
        if not self._finished:
            self._finished = True
            try:
                self.robot.stand_by()
            finally:
                self._log_shot()

    def remarks(self) -> list[str]:
        """What the operator should know of the episode, beside its result."""
        remarks = [f"it chose to {MOVES[self._intention.move]}"]
        remarks += ["held back, since the hold-to-run key was up"] * self._held_back
        if not self.onboard.sightings:
            return [*remarks, "it never saw the ball"]
        return remarks + ([f"logged as shot {self.log.shots} in {self.log.path}"] if self.log else [])

    def draw(self, row: int) -> Image:
        task = self._task
        if not self.emulation:
            return task.draw(row, self.truth)
        with self.emulation.paused() as scene:
            return task.draw(row, self.truth, scene.states[row])

    def close(self) -> None:
        super().close()
        if not self._finished:
            self._finished = True
            self._log_shot()

    @property
    def _looking(self) -> bool:
        return self._decided_at is None or self._options.dry_run

    def _next_beat(self) -> float:
        return max(self._beat + JOINT_PERIOD, self.robot.clock.now() - JOINT_PERIOD / 2)

    def _order(self, command: Any) -> None:
        rehearsal = self._task.motion_table
        order = Order(self._task.motion_table.halt)
        if self._decided_at is not None:
            since = self._beat - self._decided_at + _ROUNDING
            goals, limp = goals_for_command(rehearsal, command, since)
            self._intention.move = int(command["move"]) or self._intention.move
            self._intention.take_in(since, goals)
            order = signal(rehearsal, self._intention.move) if self._options.dry_run else Order(goals, inf, limp)
        self.robot.order(order, self._task.control_period)
        self._held_back |= self.robot.limbs.held_back and self._decided_at is not None

    def _sense(self) -> None:
        robot = self.robot
        limbs = self.robot.limbs
        looking = self._looking
        exposure = None
        robot.clock.sleep(self._due - robot.clock.now())
        if self.emulation:
            with self.emulation.paused() as scene:
                scene.measure_reach()
                self.truth[:] = scene.truth
                self.emulation.shows = self.emulation.shows if looking else None
        # The frame comes first, so that the joints' readings are as fresh as they can be.
        if (frame := robot.look()).time > self._exposed and looking:
            self._exposed = frame.time
            exposure = Exposure(frame.time - robot.started, frame.image, robot.gaze.camera())
        self.onboard.process_frame(exposure)
        if not self._playing:
            robot.feel()
        spin = np.array(limbs.servos.trunk.turn_rate)
        self._unrecorded = raw = RawData(
            self._due - robot.started, limbs.up, spin, limbs.angles, limbs.speeds, exposure
        )
        self.onboard.fill_sensed(raw, self.sensed)
        if not self.emulation:
            arrival = None if looking else self._task.observations.records["forecast"]["arrival"].item(0)
            judge(self.truth[0], raw, self.onboard.sightings, arrival)

    def _detections(self) -> complex | None:
        return self.onboard.ball

    def _log_shot(self) -> None:
        if self.log and self.onboard.sightings:
            self.log.add(self.onboard.sightings)

    def _describe(self) -> str:
        time, seen, _, ball, *_ = self.sensed.item(0)
        place = f"{ball.real:.2f} m out, {abs(ball.imag):.2f} m to the {'left' if ball.imag > 0 else 'right'}"
        sight = "no longer watched" if not self._looking else place if seen else "not in view"
        return f"{time:4.0f} s  ball: {sight}; move: {MOVES[self._intention.move]}"
