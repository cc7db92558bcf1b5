"""Robots, their servos and their balls, in either engine.

A ball follows its shot's own model until it meets the robot, so a shot is the same in every world. A robot in its halt
pose needs no physics, and gets none until it is told to move or the ball is upon it.
"""

from math import cos, sin
from typing import Annotated, Any

import numpy as np

from asobi.core.kernel import Repeater, kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.engine import Engine, Gauges, gauge
from asobi.envs.goalie.scenario import ball_at
from asobi.envs.goalie.state import SLOTS, TICK, PerSlot, Rigid, Scenario, State, Truth
from asobi.physics.geometry import Point, norm
from asobi.physics.humanoid import JOINTS
from asobi.physics.servo import Drive, Gearing, friction_torque, motor_torque

LONGEST_DELAY = 8  # ticks
NEAR = 0.05  # m from the robot at which a ball wakes it; more than a ball moves in a tick


class Drives(Record):
    slots: Annotated[Rows[Drive], SLOTS]


class Player(Record):
    """One robot, but for what the engine holds."""

    scenario: Scenario
    ticks: int
    awake: bool
    told: Drives
    on_the_way: Annotated[Rows[Drives], LONGEST_DELAY]  # what it was told at each of the last ticks
    motors: PerSlot  # N m
    gauges: Gauges


class Constants(Record):
    radius: float  # m, of the ball
    front: float  # m, the x and ...
    side: float  # ... the y within which the halted robot lies
    nominal: Drives
    gearings: Annotated[Rows[Gearing], SLOTS]


@kernel
def tell(player: Player, constants: Constants, goals: Rows[float], limp: bool) -> None:
    """Send the servos their goals, at their factory gains."""
    player.awake = True
    for joint in range(JOINTS):
        drive = player.told.slots[joint]
        drive.goal = goals[joint]
        drive.max_torque = 0.0 if limp else constants.nominal.slots[joint].max_torque


@kernel
def _roll(ball: Rigid, position: Point, velocity: Point, start: Point, direction: Point, radius: float) -> None:
    half_turn = norm(position - start) / radius / 2
    ball.position[0] = position.real
    ball.position[1] = position.imag
    ball.position[2] = radius
    ball.velocity[0] = velocity.real
    ball.velocity[1] = velocity.imag
    ball.velocity[2] = 0.0
    ball.turn[0] = cos(half_turn)
    ball.turn[3] = 0.0
    ball.turn[1] = -direction.imag * sin(half_turn)
    ball.turn[2] = direction.real * sin(half_turn)
    ball.spin[0] = -velocity.imag / radius
    ball.spin[1] = velocity.real / radius
    ball.spin[2] = 0.0


@kernel
def _slow(ball: Rigid, deceleration: float) -> None:
    """Rolling resistance, which neither engine has in this form."""
    speed = norm(complex(ball.velocity[0], ball.velocity[1]))
    share = max(1 - deceleration * TICK / speed, 0.0) if speed else 0.0
    ball.velocity[0], ball.velocity[1] = share * ball.velocity[0], share * ball.velocity[1]
    for axis in range(3):
        ball.spin[axis] *= share


@kernel
def _follow_shot(player: Player, constants: Constants, state: State, truth: Truth) -> None:
    shot = player.scenario.shot
    reach = constants.radius + NEAR
    truth.time = player.ticks * TICK
    if truth.touched:
        truth.ball = complex(state.ball.position[0], state.ball.position[1])
        truth.velocity = complex(state.ball.velocity[0], state.ball.velocity[1])
        _slow(state.ball, shot.kick.rolling)
    else:
        truth.ball, truth.velocity = ball_at(shot, truth.time)
        _roll(state.ball, truth.ball, truth.velocity, shot.start, shot.direction, constants.radius)
    player.awake |= truth.ball.real < constants.front + reach and abs(truth.ball.imag) < constants.side + reach


@kernel
def _drive(
    rows: Indices, players: Rows[Player], all_constants: Rows[Constants], states: Rows[State], awake: Indices
) -> int:
    """Work out the torques of those who are awake, list them, and say how many they are."""
    count = 0
    for row in rows:
        player = players[row]
        state = states[row]
        if not player.awake:
            continue
        awake[count] = row
        count = count + 1
        build = player.scenario.build
        newest = player.on_the_way[player.ticks % LONGEST_DELAY]
        arrived = player.on_the_way[(player.ticks - build.delay) % LONGEST_DELAY]
        for slot in range(SLOTS):
            told = player.told.slots[slot]
            sent = newest.slots[slot]
            gearing = all_constants[0].gearings[slot]
            strength = build.strength if slot < JOINTS else 1.0
            sent.goal = told.goal
            sent.stiffness = strength * told.stiffness
            sent.max_torque = strength * told.max_torque
            player.motors[slot] = motor_torque(arrived.slots[slot], gearing, state.angles[slot], state.speeds[slot])
            state.torques[slot] = player.motors[slot] + friction_torque(gearing, state.speeds[slot], TICK)
    return count


@kernel
def _watch(
    rows: Indices,
    ticks: int,
    players: Rows[Player],
    constants: Rows[Constants],
    states: Rows[State],
    truths: Rows[Truth],
) -> None:
    for row in rows:
        player = players[row]
        state = states[row]
        truth = truths[row]
        if player.awake:
            arrived = player.on_the_way[(player.ticks - player.scenario.build.delay) % LONGEST_DELAY]
            limp = not arrived.slots[0].max_torque
            gauge(truth.fall, player.gauges, state, player.motors, constants[0].gearings, limp, player.ticks)
            truth.touched |= state.kicked
        player.ticks += ticks
        _follow_shot(player, constants[0], state, truth)


class Scene:
    """Set `players["told"]`, by `tell` or drive by drive, and `tick`. Who is told anything must be made `awake`."""

    def __init__(self, body: Body, engine: Engine, ball_radius: float, start: Any, halt: Array, size: int) -> None:
        """`start` is the `State` in which the robot stands when its goals are `halt`."""
        self.body = body
        self.engine = engine
        self._start = start
        body.pose(start["angles"], start["trunk"]["position"], start["trunk"]["turn"])
        front, side, _ = np.abs(body.corners()).max(axis=0)
        self.constants = Constants.zeros(1)
        self.constants[0] = ball_radius, front, side, (body.drives,), body.gearings
        self._halted = Player.zeros(1)
        self._halted["told"]["slots"] = body.drives
        self._halted["told"]["slots"]["goal"][0, :JOINTS] = halt
        self._halted["on_the_way"] = self._halted["told"]
        self.players = Player.zeros(size)
        self.states = State.zeros(size)
        self.truth = Truth.zeros(size)
        self._rows = np.arange(size)
        self._awake = np.arange(size)
        self._repeater = Repeater()

    def reset(self, rows: Indices, scenarios: Rows[Scenario]) -> None:
        self.players[rows] = self._halted
        self.states[rows] = self._start
        self.truth[rows] = Truth.zeros(1)
        self.players["scenario"][rows] = scenarios[rows]
        self.truth["fall"]["settled"][rows] = True
        for row in rows.tolist():
            self.engine.place(row, self._start, scenarios["build"][row])
        _watch(rows, 0, self.players, self.constants, self.states, self.truth)

    def tick(self, rows: Indices | None = None) -> None:
        rows = self._rows if rows is None else rows
        count = self._repeater.call(_drive, rows, self.players, self.constants, self.states, self._awake)
        if count:
            self.engine.step(self._awake if count == len(self._awake) else self._awake[:count], self.states)
        self._repeater.call(_watch, rows, 1, self.players, self.constants, self.states, self.truth)

    def pose(self, row: int) -> Body:
        """The body, as it is in one row."""
        state: Any = self.states[row]
        self.body.pose(state["angles"], state["trunk"]["position"], state["trunk"]["turn"])
        return self.body

    def measure_reach(self) -> None:
        """For those who have just come to lie."""
        falls = self.truth["fall"]
        for row in np.flatnonzero(falls["settled"] & (falls["landed"] > 0) & (falls["reach"] == 0)).tolist():
            falls["reach"][row] = (falls["side"][row] * self.pose(row).corners()[:, 1]).max()
