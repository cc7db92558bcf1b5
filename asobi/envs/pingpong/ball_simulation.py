"""A simulated ball against the table and the racket, in every simulated world. Contacts come at their exact times."""

from math import floor, inf
from typing import Any

import numpy as np

from asobi.core.kernel import Repeater, kernel
from asobi.core.records import Indices, Record, Rows, clear
from asobi.envs.pingpong.scenario import materials_of
from asobi.envs.pingpong.state import IN_PLAY, LOST, PERIOD, RETURNED, Scenario, Settings, Truth
from asobi.physics.table_tennis.ball import (
    FAR_HALF,
    HEIGHT,
    NEAR_HALF,
    RADIUS,
    Ball,
    Materials,
    StoredBall,
    after_contact,
    approach,
    fly,
    load_ball,
    next_landing,
    off_racket,
    store_ball,
)
from asobi.physics.table_tennis.racket import Racket, Reach, StoredRacket, between, face, load_racket, store_racket
from asobi.physics.vectors import ZERO, Vec, across, dot, load, norm, normal_vec

# One standard deviation on each axis, from 38 of Sony AI's real contacts (Conti et al., 2026) less our model's.
SCATTER_ALONG, SCATTER_ACROSS, SCATTER_SPIN = 0.24, 0.37, 18.0  # m/s along the racket's normal and across it; rad/s
GONE = 0.3  # m behind or below the racket's reach
MOST_CONTACTS = 4  # in one step
_CONTACTS_KEPT = 8


class Leg(Record):
    """A piece of flight with no contact in it."""

    start: float  # s
    ball: StoredBall


class Log(Record):
    legs: int  # in the trail so far
    steps: int


@kernel
def _gap(ball: Ball, racket: Racket) -> float:
    """From the racket's plane to the ball's centre, which is negative behind it."""
    return dot(ball.position - racket.position, face(racket.yaw, racket.pitch))


@kernel
def _touch(
    ball: Ball, after: Ball, since: float, time: float, start: Racket, end: Racket, radius: float, materials: Materials
) -> float:
    """How far into a flight of `time`, which begins `since` into the step, either face meets the ball; or infinity."""
    if norm(ball.position - start.position) > radius + RADIUS + PERIOD * (norm(ball.velocity) + norm(end.velocity) + 2):
        return inf
    first = _gap(ball, between(start, end, since, PERIOD))
    side = 1.0 if first > 0 else -1.0
    early = 0.0
    late = time
    before = side * first - RADIUS
    beyond = side * _gap(after, between(start, end, since + time, PERIOD)) - RADIUS
    if not before > 0 >= beyond:
        return inf
    moment = time
    met = after
    racket = end
    for _ in range(4):  # by false position
        moment = early + (late - early) * before / (before - beyond)
        met = fly(ball, moment, materials)
        racket = between(start, end, since + moment, PERIOD)
        gap = side * _gap(met, racket) - RADIUS
        early, before, late, beyond = (moment, gap, late, beyond) if gap > 0 else (early, before, moment, gap)
    return moment if norm(across(met.position - racket.position, face(racket.yaw, racket.pitch))) <= radius else inf


@kernel
def _struck(ball: Ball, racket: Racket, turning: Vec, scenario: Scenario, scatter: float) -> Ball:
    """`turning` is the rate of change of the racket's normal."""
    normal = face(racket.yaw, racket.pitch)
    offset = ball.position - racket.position
    surface = racket.velocity - dot(turning, offset) * normal
    normal = normal if dot(offset, normal) > 0 else ZERO - normal
    position, velocity, spin = off_racket(ball, normal, surface, materials_of(scenario))
    error = scatter * normal_vec(scenario.contact)
    velocity += SCATTER_ALONG * dot(error, normal) * normal + SCATTER_ACROSS * across(error, normal)
    return Ball(position, velocity, spin + scatter * SCATTER_SPIN * normal_vec(scenario.contact))


@kernel
def _judge(truth: Truth, ball: Ball, contact: int) -> None:
    """As the ball falls to the table's level."""
    if truth.fate != IN_PLAY:
        return
    if truth.hit:
        truth.fate = RETURNED if contact == FAR_HALF and truth.bounces == 1 else LOST
        store_ball(truth.landing, ball)
    elif contact == NEAR_HALF:
        truth.fate = LOST if truth.bounces else IN_PLAY
        truth.bounces = truth.bounces + 1


@kernel
def _step(
    truth: Truth, end: Racket, scenario: Scenario, settings: Settings, reach: Reach, log: Log, trail: Any
) -> None:
    ball = load_ball(truth.ball)
    start = load_racket(truth.racket)
    materials = materials_of(scenario)
    since = 0.0
    for _ in range(MOST_CONTACTS):
        leg: Leg = trail[log.legs % len(trail)]
        leg.start = truth.time + since
        log.legs = log.legs + 1
        store_ball(leg.ball, ball)
        after, time, contact = approach(ball, PERIOD - since, materials)
        touch = inf if truth.hit else _touch(ball, after, since, time, start, end, reach.radius, materials)
        if touch < inf:
            since = since + touch
            truth.hit = True
            turning = 1 / PERIOD * (face(end.yaw, end.pitch) - face(start.yaw, start.pitch))
            racket = between(start, end, since, PERIOD)
            ball = _struck(fly(ball, touch, materials), racket, turning, scenario, settings.contact_noise)
            if not settings.follow_return:
                landing, _, half = next_landing(ball, materials)
                _judge(truth, landing, half)
        else:
            if contact >= NEAR_HALF:
                _judge(truth, after, contact)
            ball = after_contact(after, contact, materials)
            since = since + time
        if since > PERIOD - 1e-9:
            break
    if truth.bounces and not truth.hit:
        truth.nearest = min(truth.nearest, norm(ball.position - end.position))
    if ball.position.z < (-HEIGHT if truth.hit else -GONE) or (ball.position.y < reach.low.y - GONE and not truth.hit):
        truth.fate = truth.fate or LOST
    log.steps += 1
    truth.time = log.steps * PERIOD
    store_ball(truth.ball, ball)
    store_racket(truth.racket, end)


@kernel
def _step_all(
    commands: Rows[StoredRacket],
    scenarios: Rows[Scenario],
    settings: Rows[Settings],
    reaches: Rows[Reach],
    truths: Rows[Truth],
    logs: Rows[Log],
    trails: Any,
) -> None:
    for row in range(len(truths)):
        _step(truths[row], load_racket(commands[row]), scenarios[row], settings[0], reaches[0], logs[row], trails[row])


@kernel
def _serve(rows: Indices, scenarios: Rows[Scenario], reaches: Rows[Reach], truths: Rows[Truth]) -> None:
    for row in rows:
        store_ball(truths[row].ball, load_ball(scenarios[row].ball))
        store_racket(truths[row].racket, Racket(load(reaches[0].home), ZERO, 0.0, 0.0))
        truths[row].nearest = inf


@kernel
def ball_at(time: float, scenario: Scenario, log: Log, trail: Any) -> Vec:
    """Where the ball was at a time that is no later than now, and no earlier than the trail goes back."""
    newest = log.legs - 1
    oldest = max(log.legs - len(trail), 0)
    if newest < 0:
        return load(scenario.ball.position)
    index = max(min(newest - floor(log.steps - time / PERIOD), newest), oldest)
    while index > oldest and trail[index % len(trail)].start > time:
        index -= 1
    leg: Leg = trail[index % len(trail)]
    return fly(load_ball(leg.ball), time - leg.start, materials_of(scenario)).position


@kernel
def _ball_at(row: int, time: float, scenarios: Rows[Scenario], logs: Rows[Log], trails: Any) -> Vec:
    return ball_at(time, scenarios[row], logs[row], trails[row])


class Court:
    """A batch of balls and rackets, with a trail of each ball's last `memory` seconds for cameras that are late."""

    def __init__(self, task: Any, memory: float) -> None:
        self.truth = Truth.zeros(task.size)
        self.logs = Log.zeros(task.size)
        self.trails = np.zeros((task.size, round(memory / PERIOD) + _CONTACTS_KEPT), Leg.dtype)
        self._task = task
        self._repeater = Repeater()

    def reset(self, rows: Indices) -> None:
        """To the task's scenarios, with the racket at home."""
        clear(rows, self.truth, self.logs)
        _serve(rows, self._task.scenarios, self._task.reach, self.truth)

    def step(self, rackets: Rows[StoredRacket]) -> None:
        """One period, at the end of which the rackets are as given."""
        task = self._task
        self._repeater.call(
            _step_all, rackets, task.scenarios, task.settings, task.reach, self.truth, self.logs, self.trails
        )

    def ball_at(self, row: int, time: float) -> Vec:
        return _ball_at(row, time, self._task.scenarios, self.logs, self.trails)
