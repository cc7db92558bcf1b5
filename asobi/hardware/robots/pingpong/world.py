"""Ping-pong's robot world."""

from copy import deepcopy
from math import inf

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows
from asobi.envs.pingpong.perception import Perception
from asobi.envs.pingpong.state import CONTROL_PERIOD, IN_PLAY, Scenario, Sensed, Truth
from asobi.envs.pingpong.task import ReturnTask
from asobi.hardware.clock import Clock
from asobi.hardware.robots.pingpong.emulation import PingPongEmulation
from asobi.hardware.robots.pingpong.outcome_estimator import OutcomeEstimator
from asobi.hardware.robots.pingpong.robot import PingPongRobot
from asobi.hardware.robots.pingpong.subsystems import LEAD, words
from asobi.hardware.robots.pingpong.warm_up import warm_up
from asobi.hardware.safety.operators import Operator
from asobi.hardware.world import SupervisedWorld
from asobi.physics.table_tennis.racket import Racket, StoredRacket
from asobi.physics.vectors import Vec
from asobi.rigs.pingpong import PingPongRig

GLANCE = 0.004  # s between looks at the cameras, so that few frames are left when a step is due
WIND_UP = 5 * CONTROL_PERIOD  # s for which an emulated robot waits for its ball


class RobotWorld(
    SupervisedWorld[
        PingPongRig,
        ReturnTask,
        PingPongRobot,
        PingPongEmulation,
        Rows[Scenario],
        Rows[StoredRacket],
        Rows[Sensed],
        Rows[Truth],
    ]
):
    """The truth is the court's when the devices are emulated, and otherwise the robot's own `outcome_estimate`.

    Times in `sensed` are `LEAD` ahead of the cameras' and the clock's, since a step starts so long after it is decided.
    """

    serve_at = -inf
    give_up_at = inf
    slack = 0.0
    """For a rally's `reset`: when an emulated ball is struck, and the wait for any ends; and see `get_ready`."""

    def _prepare(self) -> None:
        if not self._options.emulate:
            self.unmeasured = {"spin_error", "reward_spin_error"}
        self.sensed = Sensed.zeros(1)
        self.truth = Truth.zeros(1)
        self._finished = True
        self.onboard = Perception(self._task.rig)
        self.uses_outcome_estimate = not self._options.emulate
        warm_up(deepcopy(self._task), emulated=self._options.emulate)

    def _start_emulation(self) -> PingPongEmulation:
        emulation = super()._start_emulation()
        emulation.wanted = self.onboard.needs_frames
        return emulation

    def _connect(self, rig: PingPongRig, clock: Clock, operator: Operator) -> PingPongRobot:
        devices = self._robot_type.connectors(rig, clock, self.emulation)
        return PingPongRobot(rig, devices, clock, operator, self.limits, dry_run=self._options.dry_run)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        """It returns when a ball is coming."""
        self.finish()  # a wrapper's time limit never calls it
        self._record(None)
        self.robot.get_ready(self.slack)
        self.robot.racket_drive.late = self.robot.racket_drive.held_back = 0
        self.onboard.reset()
        self._key, self.outcome_estimate, self._due = keys.item(0), OutcomeEstimator(self._task), self.robot.clock.now()
        self._watching_since = self._began = self._due
        if self.emulation:  # in step with the racket's commands, as the court needs
            wind_up = CONTROL_PERIOD * round(max(self.serve_at - self._due, WIND_UP) / CONTROL_PERIOD)
            self.emulation.serve(self._due + LEAD + self._true_rig.racket.delay + wind_up, sum(self._key))
        if self._options.tell:
            self._options.tell("Waiting for a ball.")
        self._steps = 0
        self._finished = False
        self.truth["ball_status"] = IN_PLAY
        while (
            not self.outcome_estimate.coming and self.truth["ball_status"][0] == IN_PLAY and self._due < self.give_up_at
        ):
            if self.robot.racket_drive.guard_was_opened and not self._motors_off:  # to fetch a ball, as a rule
                self.reset(rows, keys, scenarios)
                return
            self.robot.supervisor.extend_deadline()
            self._schedule_next_step()
            self._sense()
        self._steps = 0
        self._began = self._due
        flight = self.outcome_estimate.flight
        self.sensed["count"] = len(flight)
        self.sensed["sightings"][0, : len(flight)] = list(flight)
        self._hand_over()

    def step(self, commands: Rows[StoredRacket]) -> None:
        if self._finished:
            return
        position, velocity, yaw, pitch = command = commands.item(0)
        self.robot.order(self._due, Racket(Vec(*position), Vec(*velocity), yaw, pitch))
        self._record(command)
        if self._options.tell and self._status_is_due():
            self._options.tell(self._describe())
        self._schedule_next_step()
        self._sense()
        self._hand_over()

    def finish(self) -> None:
        super().finish()
        if self.emulation:
            self.emulation.clear()

    def remarks(self) -> list[str]:
        """What the operator should know of the episode, beside its result."""
        late = self.robot.racket_drive.late
        held_back = self.robot.racket_drive.held_back
        cause = "the guard was opened" if self.robot.racket_drive.guard_was_opened else "the hold-to-run key was up"
        remarks = [
            self.outcome_estimate.remark if self.outcome_estimate.coming else "it never saw the ball coming",
            f"{late} commands came late" * bool(late),
            f"held back, since {cause}" * bool(held_back),
            self.robot.no_hint,
        ]
        return list(filter(None, remarks))

    def _sense(self) -> None:
        robot = self.robot
        self._look()
        while (left := self._due - robot.clock.now()) > 1e-9:
            robot.clock.sleep(min(left, GLANCE))
            self._look()
        self.onboard.fill_sensed(self.sensed[0], time := self._due - self._watching_since)
        self.sensed["sightings"]["stamp"] -= LEAD
        # After a late or a refused command the racket is not where the task steered it, and the policy must know.
        if course := robot.racket_drive.course:
            self._task.commands[0] = course.at(self._due + LEAD)
        position, velocity, *tilts = self._task.commands.item(0)
        self.outcome_estimate.take_in(self.sensed[0])
        self.outcome_estimate.judge(time, Racket(Vec(*position), Vec(*velocity), *tilts))
        if self.emulation and not self.uses_outcome_estimate:
            with self.emulation.paused() as court:
                self.truth[:] = court.truth
        else:
            self.truth[:] = self.outcome_estimate.truth
            self.truth["time"] = self._due - self._began

    def _look(self) -> None:
        for name, frame in self.robot.frames():
            if frame.time >= self._watching_since and self.onboard.needs_frames(name):
                self.onboard.see(name, frame.time - self._watching_since, frame.image)

    def _hand_over(self) -> None:
        """The task's clock starts when the wait ends."""
        waited = self._began - self._watching_since
        self.sensed["time"] -= waited
        self.sensed["sightings"]["stamp"] -= waited
        self._unrecorded = self._due, self.sensed.copy(), self._task.commands.item(0)

    def _detections(self) -> Racket:
        return self.robot.racket_drive.racket

    def _describe(self) -> str:
        ball = ", ".join(f"{part:z.2f}" for part in self.outcome_estimate.truth["ball"]["position"].item(0))
        return f"{self.sensed['time'][0]:4.0f} s  ball: ({ball}) m; racket: {words(self.robot.racket_drive.racket)}"
