"""The goalie's estimate of the ball, and the observations that are made from it."""

from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Indices, Record, Rows
from asobi.envs.goalie.layouts import (
    MAX_ANGULAR_SPEED,
    MAX_DISTANCE,
    MAX_OFFSET,
    MAX_SPEED,
    MAX_TIME,
    Decision,
    DiveObservation,
    Forecast,
    GoalieObservation,
    Sighting,
)
from asobi.envs.goalie.state import FRAME_PERIOD, NOMINAL_DECELERATION, Sensed, Settings
from asobi.perception.football.kalman_filter import BallTrack, extrapolate_ball, predict_crossing, update_ball_track
from asobi.physics.geometry import Point, clamp, norm
from asobi.physics.humanoid import JOINTS
from asobi.physics.rolling import time_to_cover_decelerating

MIN_APPROACH_SPEED = 0.1  # m/s towards the goal line. A slower ball counts as not coming.
MIN_KICK_SPEED = 0.3  # m/s, which is more than noise makes of a ball at rest
MAX_DETECTION_GAP = 2.5 * FRAME_PERIOD  # s, beyond which two detections are not consecutive


class BallDetection(Record):
    stamp: float  # s, when the frame was exposed
    position: Point  # m


class Estimate(Record):
    """What the robot knows about the ball and about its own decision."""

    time: float  # s since the episode began
    decided: bool
    decided_at: float  # s
    consecutive_detections: int  # how many of the latest frames in a row had the ball in them
    recent: Annotated[Rows[BallDetection], 3]  # the newest first
    track: BallTrack  # the Kalman filter


@kernel
def _update_estimate(estimate: Estimate, sensed: Sensed, settings: Settings) -> None:
    estimate.time = sensed.time
    recent = estimate.recent
    # Frames after the decision are ignored, because a camera that is falling over measures nothing.
    if estimate.decided or not sensed.seen:
        estimate.consecutive_detections = 0
    elif not estimate.track.started or sensed.stamp > recent[0].stamp:
        if sensed.stamp < recent[0].stamp + MAX_DETECTION_GAP:
            estimate.consecutive_detections += 1
        else:
            estimate.consecutive_detections = 1
        for age in (2, 1):
            recent[age].stamp = recent[age - 1].stamp
            recent[age].position = recent[age - 1].position
        recent[0].stamp = sensed.stamp
        recent[0].position = sensed.ball
        update_ball_track(
            estimate.track,
            sensed.stamp,
            sensed.ball,
            settings.angular_error,
            settings.camera_height,
            NOMINAL_DECELERATION,
        )


@kernel
def _fill_sighting(ball: Sighting, estimate: Estimate) -> None:
    newest = estimate.recent[0]
    oldest = estimate.recent[2]
    velocity = 0j
    if estimate.consecutive_detections >= 3:
        velocity = (newest.position - oldest.position) * (1 / (newest.stamp - oldest.stamp))
    ball.seen = estimate.consecutive_detections > 0
    ball.x = clamp(newest.position.real, -MAX_DISTANCE, MAX_DISTANCE)
    ball.y = clamp(newest.position.imag, -MAX_DISTANCE, MAX_DISTANCE)
    ball.vx = clamp(velocity.real, -MAX_SPEED, MAX_SPEED)
    ball.vy = clamp(velocity.imag, -MAX_SPEED, MAX_SPEED)


@kernel
def _fill_forecast(forecast: Forecast, track: BallTrack, time: float) -> None:
    position, velocity = extrapolate_ball(track, time - track.time, NOMINAL_DECELERATION)
    forecast.x = clamp(position.real, -MAX_DISTANCE, MAX_DISTANCE)
    forecast.y = clamp(position.imag, -MAX_DISTANCE, MAX_DISTANCE)
    forecast.vx = clamp(velocity.real, -MAX_SPEED, MAX_SPEED)
    forecast.vy = clamp(velocity.imag, -MAX_SPEED, MAX_SPEED)
    forecast.rolling = clamp(track.time - track.kick_time, 0.0, MAX_TIME) if track.kick_time else 0.0
    if track.velocity.real < -MIN_APPROACH_SPEED:
        contact, contact_deviation = predict_crossing(track)
        speed = norm(track.velocity)
        distance_to_line = -track.position.real * speed / track.velocity.real
        arrival_time = track.time + time_to_cover_decelerating(distance_to_line, speed, NOMINAL_DECELERATION)
        stopping_distance = speed**2 / (2 * NOMINAL_DECELERATION)
        forecast.contact = clamp(contact, -MAX_OFFSET, MAX_OFFSET)
        forecast.doubt = min(contact_deviation, 1.0)
        forecast.arrival = clamp(arrival_time - time, -MAX_TIME, MAX_TIME)
        forecast.overrun = clamp(stopping_distance - distance_to_line, -MAX_OFFSET, MAX_OFFSET)
    else:
        forecast.contact = 0.0
        forecast.doubt = 1.0
        forecast.arrival = MAX_TIME
        forecast.overrun = -MAX_OFFSET


@kernel
def _fill_shared_fields(ball: Sighting, forecast: Forecast, decision: Decision, estimate: Estimate) -> None:
    """Fill the fields that both environments' observations have."""
    _fill_sighting(ball, estimate)
    _fill_forecast(forecast, estimate.track, estimate.time)
    decision.made = estimate.decided
    decision.since = min(estimate.time - estimate.decided_at, MAX_TIME) if estimate.decided else 0.0


@kernel
def observe_goalie(
    rows: Indices,
    all_sensed: Rows[Sensed],
    settings: Rows[Settings],
    estimates: Rows[Estimate],
    observations: Rows[GoalieObservation],
) -> None:
    """Update the estimates of `rows`, and fill their observations for Goalie."""
    for row in rows:
        observation = observations[row]
        _update_estimate(estimates[row], all_sensed[row], settings[0])
        _fill_shared_fields(observation.ball, observation.forecast, observation.decision, estimates[row])


@kernel
def observe_dive(
    rows: Indices,
    all_sensed: Rows[Sensed],
    settings: Rows[Settings],
    estimates: Rows[Estimate],
    observations: Rows[DiveObservation],
) -> None:
    """Update the estimates of `rows`, and fill their observations for GoalieDive."""
    for row in rows:
        sensed = all_sensed[row]
        observation = observations[row]
        _update_estimate(estimates[row], sensed, settings[0])
        _fill_shared_fields(observation.ball, observation.forecast, observation.decision, estimates[row])
        for axis in range(3):
            observation.up[axis] = clamp(sensed.up[axis], -1.0, 1.0)
            observation.spin[axis] = clamp(sensed.spin[axis], -MAX_ANGULAR_SPEED, MAX_ANGULAR_SPEED)
        for joint in range(JOINTS):
            observation.angles[joint] = sensed.angles[joint]
            observation.speeds[joint] = clamp(sensed.speeds[joint], -MAX_ANGULAR_SPEED, MAX_ANGULAR_SPEED)


@kernel
def _ball_was_kicked(forecast: Forecast) -> bool:
    """Whether the ball has been seen to move, whatever its direction. The filter may not flag a very gentle kick."""
    return forecast.rolling > 0 or norm(complex(forecast.vx, forecast.vy)) > MIN_KICK_SPEED


@kernel
def fill_needs_move(rows: Indices, observations: Rows[GoalieObservation], needs_action: Flags) -> None:
    for row in rows:
        needs_action[row] = not observations[row].decision.made and _ball_was_kicked(observations[row].forecast)


@kernel
def fill_needs_joint_goals(rows: Indices, observations: Rows[DiveObservation], needs_action: Flags) -> None:
    for row in rows:
        needs_action[row] = observations[row].decision.made > 0 or _ball_was_kicked(observations[row].forecast)
