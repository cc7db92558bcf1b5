"""Choosing the point at which to hit an incoming ball. This is the first half of section 2.3 of the FORPHEUS paper."""

from math import floor, inf, sqrt
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.lanes import any_lane, where
from asobi.physics.table_tennis.ball import (
    BALL_RADIUS,
    TABLE_HALF_LENGTH,
    TABLE_HALF_WIDTH,
    Ball,
    Materials,
    acceleration,
    bounce_off_table,
    fly,
    next_landing,
)
from asobi.physics.table_tennis.racket import RacketLimits

GRACE_TIME = 0.06  # s for which a hitting point is still reported after the ball has passed it
MIN_TIME_AFTER_BOUNCE = 0.02  # s from a predicted bounce to the hit
MAX_TIME_TO_HIT = 2.0  # s from the bounce, or from now if the ball has bounced
EDGE_TOLERANCE = 0.4  # m. A ball that is predicted to miss the table by less than this may still land on it.
MIN_DOWNWARD_ACCELERATION = 2.0  # m/s², however much backspin lifts the ball
MIN_HIT_HEIGHT = 2.5 * BALL_RADIUS  # m, the lowest that the ball may fall while it comes into reach
MAX_INTEGRATION_STEP = 0.1  # s, after the bounce


class HitCriteria(NamedTuple):
    """After its bounce, the ball is hit as soon as it meets one of these three conditions."""

    fall_speed: float  # m/s: it falls this fast
    height: float  # m: it has fallen this low
    margin: float  # m: it is this near the back of the racket's workspace, or half as near a side


DEFAULT_CRITERIA = HitCriteria(fall_speed=0.7, height=0.2, margin=0.15)
"""The criteria for the observation's `meeting`, and the planner's defaults."""


@kernel
def _time_to_cover(distance: float, speed: float, speed_gain: float) -> float:
    """Return the time to cover `distance`, from `speed` and with the constant acceleration `speed_gain`.

    The time is negative if the distance is, and infinite if the distance is never covered.
    """
    final_speed_squared = speed * speed + 2 * speed_gain * max(distance, 0.0)
    covered = (speed > 0) & (final_speed_squared > 0)
    return where(covered, 2 * distance / (speed + sqrt(abs(final_speed_squared))), inf)


@kernel
def _time_to_fall(height: float, downward_acceleration: float) -> float:
    """Return the time in which a ball falls by `height` from the top of its flight."""
    return sqrt(2 * max(height, 0.0) / downward_acceleration)


@kernel
def _best_time_to_hit(ball: Ball, materials: Materials, reach: RacketLimits, criteria: HitCriteria) -> float:
    """Return the time until a ball that has bounced should be hit. Its acceleration is taken to be constant."""
    x, y, z = ball.position
    velocity = ball.velocity
    accel = acceleration(velocity, ball.spin, materials)
    downward = max(-accel.z, MIN_DOWNWARD_ACCELERATION)
    apex_time = velocity.z / downward
    apex_height = z + velocity.z * apex_time / 2
    half_margin = criteria.margin / 2

    # The preferred time is when the ball falls fast enough or low enough, and is under the top of the workspace.
    falling = apex_time + min(criteria.fall_speed / downward, _time_to_fall(apex_height - criteria.height, downward))
    under_top = apex_time + _time_to_fall(apex_height - reach.high.z + half_margin, downward)
    preferred = max(falling, under_top)

    # The ball must be hit before it leaves the workspace at the back or at a side.
    at_back = _time_to_cover(y - reach.low.y - criteria.margin, -velocity.y, -accel.y)
    at_right = _time_to_cover(reach.high.x - half_margin - x, velocity.x, accel.x)
    at_left = _time_to_cover(x - reach.low.x - half_margin, -velocity.x, -accel.x)
    latest = min(min(preferred, at_back), min(at_right, at_left))

    # A short ball must first enter the workspace at the front, unless it would bounce again before that.
    at_front = _time_to_cover(y - reach.high.y + half_margin, -velocity.y, -accel.y)
    near_second_bounce = apex_time + _time_to_fall(apex_height - MIN_HIT_HEIGHT, downward)
    return max(latest, min(at_front, near_second_bounce))


@kernel
def _is_near_table(ball: Ball) -> bool:
    return (
        abs(ball.position.x) < TABLE_HALF_WIDTH + EDGE_TOLERANCE
        and abs(ball.position.y) < TABLE_HALF_LENGTH + EDGE_TOLERANCE
    )


@kernel
def predict_bounce(ball: Ball, bounces: int, materials: Materials) -> tuple[Ball, float]:
    """Return the ball just after its bounce on the robot's half, and the seconds until then.

    A ball that has already bounced is returned as it is. The time is infinite if there is no ball to hit.
    """
    if ball.velocity.y >= 0 or bounces > 1:
        return ball, inf
    time_to_bounce = 0.0
    if not bounces:
        for _ in range(2):  # a serve bounces on the player's half first
            ball, flight_time, _ = next_landing(ball, materials)
            time_to_bounce += flight_time
            if not (_is_near_table(ball) and flight_time > 0):
                return ball, inf
            ball = bounce_off_table(ball, materials)
            if ball.position.y < 0:
                break
    return ball, time_to_bounce


@kernel
def predict_hit(
    ball: Ball, time_to_bounce: float, materials: Materials, reach: RacketLimits, criteria: HitCriteria
) -> tuple[Ball, float]:
    """Continue from the result of `predict_bounce` to that of `find_hitting_point`. This also takes `Lanes`."""
    wait = _best_time_to_hit(ball, materials, reach, criteria)
    wait = where(time_to_bounce > 0, max(wait, MIN_TIME_AFTER_BOUNCE), wait)
    due = (time_to_bounce < inf) & (ball.velocity.y < 0) & (wait > -GRACE_TIME) & (wait < MAX_TIME_TO_HIT)
    steps = where(due, 1 + floor(abs(wait) / MAX_INTEGRATION_STEP), 0.0)
    step_time = wait / steps
    while any_lane(steps > 0):
        ball = fly(ball, where(steps > 0, step_time, 0.0), materials)
        steps -= 1
    return ball, where(due, time_to_bounce + wait, inf)


@kernel
def find_hitting_point(
    ball: Ball, bounces: int, materials: Materials, reach: RacketLimits, criteria: HitCriteria
) -> tuple[Ball, float]:
    """Predict the ball forward to the point at which it should be hit.

    Args:
        ball: The ball now.
        bounces: How often it has bounced on the robot's half.
        materials: The physical constants for the prediction.
        reach: The racket's workspace.
        criteria: When the ball should be hit.

    Returns:
        The ball at the hitting point, and the seconds until then. The time is infinite if there is no ball to hit.
    """
    ball, time_to_bounce = predict_bounce(ball, bounces, materials)
    if time_to_bounce == inf:
        return ball, inf
    return predict_hit(ball, time_to_bounce, materials, reach, criteria)
