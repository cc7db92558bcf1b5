"""Ping-pong's rules: how an action moves the racket, and the metrics and reward terms of an episode."""

from math import hypot, nan

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Floats, Indices, Rows
from asobi.envs.pingpong.layouts import Observation
from asobi.envs.pingpong.state import (
    CONTROL_PERIOD,
    IN_PLAY,
    RETURNED,
    TARGET_RADIUS,
    Report,
    Scenario,
    Settings,
    Target,
    Truth,
    WeightsRecord,
)
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import Ball, load_ball
from asobi.physics.table_tennis.racket import Racket, RacketLimits, StoredRacket, load_racket, step_racket, store_racket
from asobi.physics.vectors import UP, ZERO, Vec, cross, dot, load_vec, unit

# An error beyond these costs no more reward.
MAX_MISS_DISTANCE = 1.0  # m
MAX_SPEED_ERROR = 3.0  # m/s
MAX_SPIN_ERROR = 300.0  # rad/s


@kernel
def start_episodes(
    rows: Indices, reaches: Rows[RacketLimits], commands: Rows[StoredRacket], reports: Rows[Report]
) -> None:
    """Put each racket at rest at its home position, and mark the metrics that have no value yet with NaN."""
    for row in rows:
        store_racket(commands[row], Racket(load_vec(reaches[0].home), ZERO, 0.0, 0.0))
        reports[row].landing_error = nan
        reports[row].speed_error = nan
        reports[row].spin_error = nan


@kernel
def fill_needs_action(rows: Indices, observations: Rows[Observation], needs_action: Flags) -> None:
    for row in rows:
        ball = observations[row].ball
        needs_action[row] = ball.tracked > 0 and ball.velocity[1] < 0


@kernel
def apply_actions(rows: Indices, actions: Floats, reaches: Rows[RacketLimits], commands: Rows[StoredRacket]) -> None:
    """Advance each commanded racket by one step, as far towards its `Action` as the racket's limits allow."""
    reach = reaches[0]
    for row in rows:
        action = actions[row]
        fraction = Vec(clamp(action[0], -1.0, 1.0), clamp(action[1], -1.0, 1.0), clamp(action[2], -1.0, 1.0))
        velocity = reach.max_speed * fraction
        yaw = reach.max_tilt * action[3]
        pitch = reach.max_tilt * action[4]
        racket = step_racket(load_racket(commands[row]), velocity, yaw, pitch, reach, CONTROL_PERIOD)
        store_racket(commands[row], racket)


@kernel
def _topspin(ball: Ball) -> float:
    """Return the ball's spin about the horizontal axis across its flight, in rad/s. Backspin is negative."""
    return dot(ball.spin, unit(cross(UP, ball.velocity)))


@kernel
def _score_episode(report: Report, truth: Truth, target: Target, weights: WeightsRecord) -> None:
    """Fill the report of an episode that has just ended."""
    landing = load_ball(truth.landing)
    landing_error = hypot(landing.position.x - target.x, landing.position.y - target.y)
    report.terminated = True
    report.hit = truth.hit and truth.bounces == 1
    report.returned = truth.ball_status == RETURNED
    report.success = report.returned and landing_error <= TARGET_RADIUS
    if report.hit:
        report.reward_hit = weights.hit
        report.reward_accuracy = weights.accuracy / (1 + landing_error / TARGET_RADIUS)
    else:
        report.reward_miss = weights.miss * min(truth.miss_distance, MAX_MISS_DISTANCE)
    if report.returned:
        report.landing_error = landing_error
        report.speed_error = abs(hypot(landing.velocity.x, landing.velocity.y) - target.speed)
        report.spin_error = abs(_topspin(landing) - target.spin)
        report.reward_returned = weights.returned
        report.reward_speed_error = weights.speed_error * min(report.speed_error, MAX_SPEED_ERROR)
        report.reward_spin_error = weights.spin_error * min(report.spin_error, MAX_SPIN_ERROR)
    report.reward = report.reward_miss + report.reward_hit + report.reward_returned + report.reward_accuracy
    report.reward += report.reward_speed_error + report.reward_spin_error


@kernel
def score(
    rows: Indices, truths: Rows[Truth], scenarios: Rows[Scenario], settings: Rows[Settings], reports: Rows[Report]
) -> None:
    """Fill the report of each episode that ends in this step. The reward is zero in all earlier steps."""
    for row in rows:
        if truths[row].ball_status != IN_PLAY and not reports[row].terminated:
            _score_episode(reports[row], truths[row], scenarios[row].target, settings[0].reward_weights)
