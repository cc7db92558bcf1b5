"""A batch of robots with their servos and their balls, in either physics engine.

A ball follows its shot's closed-form model until it touches the robot, so a shot is the same in every world. A robot in
its halt pose needs no physics. It is asleep, and is not simulated, until it gets a command or the ball comes close.
"""

from math import cos, sin
from threading import Lock
from typing import Annotated

import numpy as np

from asobi.core.kernel import DispatchCache, kernel
from asobi.core.records import Indices, Record, Rows, rows_or_all
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.engine import Engine
from asobi.envs.goalie.fall_metrics import FallHistory, measure_fall, own_z_axis
from asobi.envs.goalie.scenario import DELAY_LINE_TICKS, ball_at
from asobi.envs.goalie.state import DOFS, TICK, PerDof, PhysicsState, Randomization, RigidBody, Scenario, Shot, Truth
from asobi.envs.goalie.variation import BodySampler
from asobi.physics.geometry import Point, norm
from asobi.physics.humanoid import JOINTS
from asobi.physics.servo import Gearing, JointDrive, friction_torque, motor_torque

WAKE_DISTANCE = 0.05  # m between the ball and the robot. It is more than a ball moves in one tick.

_POSING = Lock()  # threads share one `Body`, which holds one pose at a time


class Drives(Record):
    """The command of every servo and spring."""

    dofs: Annotated[Rows[JointDrive], DOFS]


class RobotState(Record):
    """The part of one robot's state that the engine does not hold."""

    scenario: Scenario
    ticks: int  # since the episode began
    awake: bool  # the engine simulates this robot
    commanded: Drives
    delay_line: Annotated[Rows[Drives], DELAY_LINE_TICKS]  # a ring buffer of the commands of the last ticks
    gain_factors: PerDof  # on the commanded stiffness
    gearings: Annotated[Rows[Gearing], DOFS]
    motor_torques: PerDof  # N m
    fall_history: FallHistory


class SceneConstants(Record):
    ball_radius: float  # m
    robot_half_depth: float  # m, the largest |x| of the robot in its halt pose
    robot_half_width: float  # m, its largest |y|
    top_height: float  # m from the trunk's origin to the top of the head
    nominal: Drives


@kernel
def send_servo_goals(robot: RobotState, constants: SceneConstants, goals: Rows[float], limp: bool) -> None:
    """Wake the robot, and send its servos `goals`, in rad, at their factory gains. If `limp`, switch them off."""
    robot.awake = True
    for joint in range(JOINTS):
        drive = robot.commanded.dofs[joint]
        drive.goal = goals[joint]
        drive.max_torque = 0.0 if limp else constants.nominal.dofs[joint].max_torque


@kernel
def _place_rolling_ball(ball: RigidBody, position: Point, velocity: Point, shot: Shot, radius: float) -> None:
    """Put the ball on the floor, turned and spinning as if it had rolled from the shot's start without slipping."""
    half_angle = norm(position - shot.start) / radius / 2
    ball.position[0] = position.real
    ball.position[1] = position.imag
    ball.position[2] = radius
    ball.velocity[0] = velocity.real
    ball.velocity[1] = velocity.imag
    ball.velocity[2] = 0.0
    ball.quaternion[0] = cos(half_angle)
    ball.quaternion[1] = -shot.direction.imag * sin(half_angle)
    ball.quaternion[2] = shot.direction.real * sin(half_angle)
    ball.quaternion[3] = 0.0
    ball.spin[0] = -velocity.imag / radius
    ball.spin[1] = velocity.real / radius
    ball.spin[2] = 0.0


@kernel
def _apply_rolling_resistance(ball: RigidBody, deceleration: float) -> None:
    """Slow the ball for one tick. Neither engine has rolling resistance as a constant deceleration."""
    speed = norm(complex(ball.velocity[0], ball.velocity[1]))
    factor = max(1 - deceleration * TICK / speed, 0.0) if speed else 0.0
    ball.velocity[0] *= factor
    ball.velocity[1] *= factor
    for axis in range(3):
        ball.spin[axis] *= factor


@kernel
def _update_ball(robot: RobotState, constants: SceneConstants, state: PhysicsState, truth: Truth) -> None:
    """Take the ball from the engine once it has been touched, and from the shot's model before that."""
    shot = robot.scenario.shot
    if truth.touched:
        truth.ball = complex(state.ball.position[0], state.ball.position[1])
        truth.velocity = complex(state.ball.velocity[0], state.ball.velocity[1])
        _apply_rolling_resistance(state.ball, shot.kick.rolling)
    else:
        truth.ball, truth.velocity = ball_at(shot, truth.time)
        _place_rolling_ball(state.ball, truth.ball, truth.velocity, shot, constants.ball_radius)


@kernel
def _ball_is_close(ball: Point, constants: SceneConstants) -> bool:
    margin = constants.ball_radius + WAKE_DISTANCE
    return ball.real < constants.robot_half_depth + margin and abs(ball.imag) < constants.robot_half_width + margin


@kernel
def _compute_torques(rows: Indices, robots: Rows[RobotState], states: Rows[PhysicsState], awake_rows: Indices) -> int:
    """Fill the torques of the robots that are awake. Write their rows to `awake_rows`, and return their number."""
    count = 0
    for row in rows:
        robot = robots[row]
        state = states[row]
        if not robot.awake:
            continue
        awake_rows[count] = row
        count += 1
        randomization = robot.scenario.randomization
        newest = robot.delay_line[robot.ticks % DELAY_LINE_TICKS]
        delayed = robot.delay_line[(robot.ticks - randomization.delay) % DELAY_LINE_TICKS]
        for dof in range(DOFS):
            commanded = robot.commanded.dofs[dof]
            queued = newest.dofs[dof]
            gearing = robot.gearings[dof]
            strength = randomization.strength if dof < JOINTS else 1.0
            queued.goal = commanded.goal
            queued.stiffness = strength * robot.gain_factors[dof] * commanded.stiffness
            queued.max_torque = strength * commanded.max_torque
            robot.motor_torques[dof] = motor_torque(delayed.dofs[dof], gearing, state.angles[dof], state.speeds[dof])
            state.torques[dof] = robot.motor_torques[dof] + friction_torque(gearing, state.speeds[dof], TICK)
    return count


@kernel
def _update_truth(
    rows: Indices,
    elapsed_ticks: int,
    robots: Rows[RobotState],
    all_constants: Rows[SceneConstants],
    states: Rows[PhysicsState],
    truths: Rows[Truth],
) -> None:
    """Measure the fall, advance the time and move the ball. `elapsed_ticks` is 1 after a tick, and 0 at a reset."""
    constants = all_constants[0]
    for row in rows:
        robot = robots[row]
        state = states[row]
        truth = truths[row]
        if robot.awake:
            delayed = robot.delay_line[(robot.ticks - robot.scenario.randomization.delay) % DELAY_LINE_TICKS]
            limp = not delayed.dofs[0].max_torque
            history = robot.fall_history
            measure_fall(truth.fall, history, state, robot.motor_torques, robot.gearings, limp, robot.ticks)
            truth.touched |= state.ball_contact
        for axis, component in enumerate(own_z_axis(state.trunk)):
            truth.top[axis] = state.trunk.position[axis] + constants.top_height * component
        robot.ticks += elapsed_ticks
        truth.time = robot.ticks * TICK
        _update_ball(robot, constants, state, truth)
        robot.awake |= _ball_is_close(truth.ball, constants)


class Scene:
    """Steps the robots, and keeps their `truth`.

    Command a robot with `send_servo_goals`, and then call `tick`. A caller that writes a robot's `commanded` drives
    itself must also set its `awake`.
    """

    def __init__(
        self, body: Body, engine: Engine, ball_radius: float, start: PhysicsState, halt: Array, size: int
    ) -> None:
        """`halt` has the joints' goals in the halt pose, in rad. `start` is the state of a robot with those goals."""
        self.body = body
        self.engine = engine
        self._start = start
        body.set_state(start)
        half_depth, half_width, height = np.abs(body.corners()).max(axis=0)
        self.constants = SceneConstants.zeros(1)
        self.constants[0] = ball_radius, half_depth, half_width, height - start["trunk"]["position"][2], (body.drives,)
        self._sampler = BodySampler(body)
        self._initial_robot = RobotState.zeros(1)
        self._initial_robot["commanded"]["dofs"] = body.drives
        self._initial_robot["commanded"]["dofs"]["goal"][0, :JOINTS] = halt
        self._initial_robot["delay_line"] = self._initial_robot["commanded"]
        self.robots = RobotState.zeros(size)
        self.states = PhysicsState.zeros(size)
        self.truth = Truth.zeros(size)
        self._dispatch = DispatchCache()

    def reset(self, rows: Indices, scenarios: Rows[Scenario], starts: Rows[PhysicsState] | None = None) -> None:
        """Start the scenario of each of `rows`, with the robot asleep in its halt pose, or in its one of `starts`."""
        self.robots[rows] = self._initial_robot
        self.states[rows] = self._start if starts is None else starts[rows]
        self.truth[rows] = Truth.zeros(1)
        self.robots["scenario"][rows] = scenarios[rows]
        self.truth["fall"]["settled"][rows] = True
        for row in rows.tolist():
            self._vary_robot(row, scenarios["randomization"][row])
        _update_truth(rows, 0, self.robots, self.constants, self.states, self.truth)

    def _vary_robot(self, row: int, randomization: Randomization) -> None:
        variation = self._sampler.sample(randomization)
        robot = self.robots[row]
        robot["gain_factors"] = variation.gain_factors
        gearings = np.asarray(self.body.gearings).view(np.float64)
        robot["gearings"].view(np.float64)[:] = gearings * variation.gearing_factors.ravel()
        state = self.states[row]
        state["trunk"]["position"] *= variation.size
        self.engine.reset(row, state, randomization, variation)

    def tick(self, rows: Indices | None = None) -> None:
        """Advance `rows`, or every row, by one `TICK`."""
        rows = rows_or_all(rows, len(self.robots))
        awake_rows = np.empty_like(rows)
        count = _compute_torques(rows, self.robots, self.states, awake_rows)
        if count:
            self.engine.step(awake_rows[:count], self.states)
        self._dispatch.call(_update_truth, rows, 1, self.robots, self.constants, self.states, self.truth)

    def posed_body(self, row: int) -> Body:
        """Put the shared `Body` into the pose of one row, and return it."""
        self.body.set_state(self.states[row])
        return self.body

    def measure_reach(self, rows: Indices | None = None) -> None:
        """Fill the `reach` of each robot of `rows`, or of every row, that has just finished landing."""
        rows = rows_or_all(rows, len(self.robots))
        falls = self.truth["fall"]
        just_landed = falls["settled"][rows] & (falls["landing_time"][rows] > 0) & (falls["reach"][rows] == 0)
        for row in rows[just_landed].tolist():
            with _POSING:
                falls["reach"][row] = (falls["side"][row] * self.posed_body(row).corners()[:, 1]).max()
