"""The limits on the racket, and the score."""

from math import hypot, nan

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Indices, Rows
from asobi.envs.pingpong.state import (
    IN_PLAY,
    ON_TARGET,
    PERIOD,
    RETURNED,
    Report,
    Scenario,
    Settings,
    Target,
    Truth,
    Weights,
)
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import Ball, load_ball
from asobi.physics.table_tennis.racket import Racket, Reach, StoredRacket, load_racket, steered, store_racket
from asobi.physics.vectors import UP, ZERO, Vec, cross, dot, load, unit

WORST_MISS, WORST_SPEED, WORST_SPIN = 1.0, 3.0, 300.0  # m, m/s and rad/s, beyond which an error costs no more


@kernel
def begin(rows: Indices, reaches: Rows[Reach], rackets: Rows[StoredRacket], reports: Rows[Report]) -> None:
    for row in rows:
        store_racket(rackets[row], Racket(load(reaches[0].home), ZERO, 0.0, 0.0))
        reports[row].landing_error = reports[row].speed_error = reports[row].spin_error = nan


@kernel
def steer(actions: Floats, reaches: Rows[Reach], rackets: Rows[StoredRacket]) -> None:
    reach = reaches[0]
    for row in range(len(rackets)):
        action = actions[row]
        share = Vec(clamp(action[0], -1.0, 1.0), clamp(action[1], -1.0, 1.0), clamp(action[2], -1.0, 1.0))
        yaw = reach.max_tilt * action[3]
        pitch = reach.max_tilt * action[4]
        store_racket(
            rackets[row], steered(load_racket(rackets[row]), reach.max_speed * share, yaw, pitch, reach, PERIOD)
        )


@kernel
def topspin(ball: Ball) -> float:
    return dot(ball.spin, unit(cross(UP, ball.velocity)))


@kernel
def _close(report: Report, truth: Truth, target: Target, weights: Weights) -> None:
    landing = load_ball(truth.landing)
    error = hypot(landing.position.x - target.x, landing.position.y - target.y)
    report.terminated = True
    report.hit = truth.hit and truth.bounces == 1
    report.returned = truth.fate == RETURNED
    report.success = report.returned and error <= ON_TARGET
    if report.hit:
        report.reward_hit = weights.hit
        report.reward_accuracy = weights.accuracy / (1 + error / ON_TARGET)
    else:
        report.reward_miss = weights.miss * min(truth.nearest, WORST_MISS)
    if report.returned:
        report.landing_error = error
        report.reward_returned = weights.returned
        report.speed_error = abs(hypot(landing.velocity.x, landing.velocity.y) - target.speed)
        report.spin_error = abs(topspin(landing) - target.spin)
        report.reward_speed_error = weights.speed_error * min(report.speed_error, WORST_SPEED)
        report.reward_spin_error = weights.spin_error * min(report.spin_error, WORST_SPIN)
    report.reward = report.reward_miss + report.reward_hit + report.reward_returned + report.reward_accuracy
    report.reward += report.reward_speed_error + report.reward_spin_error


@kernel
def score(truths: Rows[Truth], scenarios: Rows[Scenario], settings: Rows[Settings], reports: Rows[Report]) -> None:
    """All of the reward comes with the last step."""
    for row in range(len(reports)):
        if truths[row].fate != IN_PLAY and not reports[row].terminated:
            _close(reports[row], truths[row], scenarios[row].target, settings[0].reward_weights)
