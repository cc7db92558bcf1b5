"""`DarumasanApproach-v0`: from "Stop!" until the robot is home again."""

from collections.abc import Mapping
from math import inf, radians
from typing import Any

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.darumasan.approach_observations import describe_trip
from asobi.envs.darumasan.body_sections import breadth, girth
from asobi.envs.darumasan.layouts import ApproachAction, ApproachObservation
from asobi.envs.darumasan.options import ApproachOptions
from asobi.envs.darumasan.players import BENDING, Crowd
from asobi.envs.darumasan.rules import HOME, Conduct, clear_conduct, follow_conduct
from asobi.envs.darumasan.state import (
    APPROACHING,
    OBSERVER,
    OVER,
    PERIOD,
    THREE_STEPS,
    Scenario,
    Sensed,
    Senses,
    Settings,
    Truth,
)
from asobi.envs.darumasan.state_machine import Belief
from asobi.envs.darumasan.task import DarumasanTask
from asobi.envs.people.gait import HALF_DEPTH
from asobi.envs.task import Outcome
from asobi.physics.geometry import dot, norm
from asobi.rigs.parts import WAIST

GENTLE = 2.0  # N, the most in the paper's Table 3
# Both assumed.
SLACK = 0.1  # m of the three steps that steering and stopping may waste
ARRIVED = 0.4  # m from the drawn-in tip to a player's centre, from which no more progress is paid for


class Weights(Record):
    touch: float
    success: float
    unsafe: float
    time: float
    progress: float
    force: float
    crowding: float
    return_error: float


class Attempt(Record):
    conduct: Conduct
    in_reach: bool  # the nearest player is
    to_go: float  # m as of the last step; infinite when the goal is new


class Report(Outcome):
    success: bool
    touch: bool
    in_reach: bool
    collision: bool
    peak_force: float  # N
    time: float  # s
    return_error: float  # m
    reward_touch: float
    reward_success: float
    reward_unsafe: float
    reward_time: float
    reward_progress: float
    reward_force: float
    reward_crowding: float
    reward_return_error: float


@kernel
def _begin(
    rows: Indices, scenarios: Rows[Scenario], crowds: Rows[Crowd], all_settings: Rows[Settings], attempts: Rows[Attempt]
) -> None:
    settings = all_settings[0]
    for row in rows:
        scenario = scenarios[row]
        attempt = attempts[row]
        nearest = inf
        clear_conduct(attempt.conduct)
        attempt.to_go = inf
        for index in range(OBSERVER + 1, scenario.count):
            player = scenario.people[index]
            mind = crowds[row].minds[index]
            distance = norm(player.position - scenario.robot.position)
            if distance < nearest:
                bent = mind.bend * max(settings.arm_height - WAIST * player.height, 0.0) * (mind.posture == BENDING)
                nearest = distance
                reach = THREE_STEPS - SLACK + settings.arm_x + settings.max_extension
                attempt.in_reach = distance - HALF_DEPTH * girth(player) + bent <= reach


@kernel
def _describe(
    rows: Indices, sensed: Rows[Sensed], beliefs: Rows[Belief], settings: Rows[Settings], out: Rows[ApproachObservation]
) -> None:
    for row in rows:
        describe_trip(out[row], beliefs[row].trip, beliefs[row].tracks, sensed[row].time, settings[0])


@kernel
def _nearness(truth: Truth, settings: Settings) -> tuple[float, bool]:
    """Metres to the nearest player, and whether the robot could not stop clear of somebody in its way."""
    robot = truth.robot
    nearest = inf
    crowding = False
    stopping = robot.speed * (PERIOD + robot.speed / (1.6 * settings.acceleration))
    for index in range(truth.count):
        apart = truth.people[index].position - robot.pose.position
        if index > OBSERVER:
            nearest = min(nearest, dot(apart, apart))
        ahead = apart - robot.pose.facing * min(stopping, max(dot(apart, robot.pose.facing), 0.0))
        crowding |= dot(ahead, ahead) < (settings.keep_away + 0.7 * breadth(truth.people[index])) ** 2
    return nearest**0.5, crowding and robot.speed > 0.0


@kernel
def _score(
    truths: Rows[Truth],
    beliefs: Rows[Belief],
    crowds: Rows[Crowd],
    settings: Rows[Settings],
    all_weights: Rows[Weights],
    attempts: Rows[Attempt],
    reports: Rows[Report],
) -> None:
    weights = all_weights[0]
    for row in range(len(reports)):
        truth = truths[row]
        attempt = attempts[row]
        report = reports[row]
        conduct = attempt.conduct
        parked = beliefs[row].phase == OVER
        was_out = conduct.out
        was_force = max(conduct.peak_force, GENTLE)
        follow_conduct(conduct, beliefs[row], crowds[row], truth, settings[0])
        nearest, crowding = _nearness(truth, settings[0])
        from_home = norm(truth.robot.pose.position)
        done = conduct.out or not attempt.in_reach
        to_go = from_home if done else max(nearest - settings[0].arm_x - ARRIVED, 0.0)
        gained = attempt.to_go - to_go if max(attempt.to_go, to_go) < inf and was_out == conduct.out else 0.0
        attempt.to_go = to_go

        report.touch = conduct.touched
        report.in_reach = attempt.in_reach
        report.collision = conduct.collision
        report.peak_force = conduct.peak_force
        report.time = truth.time
        report.return_error = from_home
        report.success = parked and done and from_home <= HOME and not conduct.unsafe
        report.terminated = parked or conduct.unsafe
        report.reward_touch = weights.touch * (conduct.out and not was_out)
        report.reward_success = weights.success * report.success
        report.reward_unsafe = weights.unsafe * conduct.unsafe
        report.reward_time = weights.time * PERIOD
        report.reward_progress = weights.progress * gained
        report.reward_force = weights.force * max(min(conduct.peak_force, 10.0 * GENTLE) - was_force, 0.0)
        report.reward_crowding = weights.crowding * PERIOD * crowding
        report.reward_return_error = weights.return_error * from_home * parked
        report.reward = (
            report.reward_touch
            + report.reward_success
            + report.reward_unsafe
            + report.reward_time
            + report.reward_progress
            + report.reward_force
            + report.reward_crowding
            + report.reward_return_error
        )


class ApproachTask(DarumasanTask):
    observation_type = ApproachObservation
    action_type = ApproachAction
    report_type = Report
    weights_type = Weights
    self_evident = ("time",)
    # The robot starts so far astray that odometry alone will often not do.
    start = {"phase": APPROACHING, "fan": radians(55), "astray": 0.4}  # noqa: RUF012

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        super().__init__(size, ApproachOptions.check(options))
        self._attempts = Attempt.zeros(size)

    def begin(self, rows: Indices) -> None:
        _begin(rows, self.scenarios, self.crowds, self.settings, self._attempts)

    def _describe(self, rows: Indices, sensed: Senses) -> None:
        self._repeater.call(_describe, rows, sensed.records, self.beliefs, self.settings, self.observations.records)

    def score(self, truth: Rows[Truth]) -> None:
        state = self.beliefs, self.crowds, self.settings, self._weights, self._attempts
        self._repeater.call(_score, truth, *state, self.reports)
