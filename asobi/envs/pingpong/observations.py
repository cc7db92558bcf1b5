"""Filling ping-pong's observation: filter the sightings, predict the ball to the present, and find a hitting point."""

from math import inf

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.lanes import LANE_COUNT, Mask, get_lane, in_all_lanes, lane_view, stack_array, where, with_lane
from asobi.core.records import Indices, Record, Rows
from asobi.envs.pingpong.interception import DEFAULT_CRITERIA, predict_bounce, predict_hit
from asobi.envs.pingpong.layouts import (
    MAX_BOUNCES,
    MAX_POSITION,
    MAX_SPIN,
    MAX_SPIN_STD,
    MAX_TIME,
    MAX_VELOCITY,
    BallObservation,
    HittingPointObservation,
    Observation,
    RacketObservation,
    TargetObservation,
)
from asobi.envs.pingpong.state import Scenario, Sensed, Settings, Target
from asobi.perception.table_tennis import spin_filter
from asobi.perception.table_tennis.spin_filter import COVARIANCE_SIZE, STATE_SIZE, SpinTrack
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import (
    FORECAST_STEP,
    NEAR_HALF,
    Ball,
    Materials,
    fly,
    fly_until_contact,
    is_clear_step,
    resolve_contact,
)
from asobi.physics.table_tennis.racket import RacketLimits, StoredRacket
from asobi.physics.vectors import ZERO, Vec, load_vec

TRACKING_TIMEOUT = 0.4  # s without a sighting, in addition to the latency, after which the ball is no longer tracked
STROKE_HINT_WINDOW = 0.1  # s from the start of a flight, within which the player's racket still indicates its spin
_NO_BALL = Ball(ZERO, ZERO, ZERO)


class Estimate(Record):
    """What the task remembers between steps."""

    track: SpinTrack  # the state of the Kalman filter
    used_stroke_hint: bool  # the filter has been given the normal of the player's racket


@kernel
def write_vector(field: Rows[float], value: Vec, limit: float) -> None:
    """Store `value` in the first three elements of `field`, each clipped to ±`limit`."""
    for axis, component in enumerate(value):
        field[axis] = clamp(component, -limit, limit)


@kernel
def read_vector(field: Rows[float]) -> Vec:
    """Return a vector field of an observation, in double precision."""
    return Vec(np.float64(field[0]), np.float64(field[1]), np.float64(field[2]))


@kernel
def _copy(source: Rows[float], destination: Rows[float], length: int) -> None:
    for index in range(length):
        destination[index] = source[index]


@kernel
def _update_track(track: SpinTrack, sensed: Sensed, settings: Settings) -> None:
    """Give the filter this step's sightings."""
    for index in range(sensed.count):
        sighting = sensed.sightings[index]
        spin_filter.update_with_position(
            track, sighting.stamp, load_vec(sighting.position), settings.sighting_std, settings.estimate_spin
        )


@kernel
def _update_tracks_in_lanes(
    group: Indices, all_sensed: Rows[Sensed], estimates: Rows[Estimate], settings: Settings
) -> Mask:
    """Do the work of `_update_track` for `LANE_COUNT` rows at once, where their balls are in free flight.

    Returns the lanes that are done. The tracks of the other lanes do not change.
    """
    state = stack_array(in_all_lanes(0.0), STATE_SIZE)
    covariance = stack_array(in_all_lanes(0.0), COVARIANCE_SIZE)
    done = in_all_lanes(False)
    bounced = in_all_lanes(False)
    time = in_all_lanes(0.0)
    count = in_all_lanes(0.0)
    max_count = 0
    for lane, row in enumerate(group):
        track = estimates[row].track
        _copy(track.state, lane_view(state, lane), STATE_SIZE)
        _copy(track.covariance, lane_view(covariance, lane), COVARIANCE_SIZE)
        done = with_lane(done, lane, track.sightings >= spin_filter.MIN_SIGHTINGS)
        bounced = with_lane(bounced, lane, track.bounces > 0)
        time = with_lane(time, lane, track.time)
        count = with_lane(count, lane, all_sensed[row].count)
        max_count = max(max_count, all_sensed[row].count)

    for index in range(max_count):
        stamp = in_all_lanes(0.0)
        position = in_all_lanes(ZERO)
        for lane, row in enumerate(group):
            sighting = all_sensed[row].sightings[index]
            stamp = with_lane(stamp, lane, sighting.stamp)
            position = with_lane(position, lane, load_vec(sighting.position))
        seen = index < count
        done &= spin_filter.update_in_free_flight(
            state, covariance, bounced, seen, stamp - time, position, settings.sighting_std, settings.estimate_spin
        )
        time = where(seen, max(stamp, time), time)

    for lane, row in enumerate(group):
        track = estimates[row].track
        sensed = all_sensed[row]
        if get_lane(done, lane) and sensed.count:
            _copy(lane_view(state, lane), track.state, STATE_SIZE)
            _copy(lane_view(covariance, lane), track.covariance, COVARIANCE_SIZE)
            track.sightings += sensed.count
            track.rejections = 0
            track.last_stamp = sensed.sightings[sensed.count - 1].stamp
            track.time = get_lane(time, lane)
    return done


@kernel
def _use_stroke_hint(estimate: Estimate, sensed: Sensed) -> None:
    """Give the filter the normal of the player's racket, once in an episode."""
    track = estimate.track
    just_hit_by_player = (
        track.sightings >= spin_filter.MIN_SIGHTINGS
        and track.time - track.first_stamp < STROKE_HINT_WINDOW
        and spin_filter.estimated_ball(track).velocity.y < 0
    )
    if sensed.stroke_seen and just_hit_by_player and not estimate.used_stroke_hint:
        estimate.used_stroke_hint = True
        spin_filter.update_with_racket_normal(track, load_vec(sensed.stroke_normal))


@kernel
def _update_filters(group: Indices, all_sensed: Rows[Sensed], estimates: Rows[Estimate], settings: Settings) -> None:
    done = in_all_lanes(False)
    if len(group) == LANE_COUNT:
        done = _update_tracks_in_lanes(group, all_sensed, estimates, settings)
    for lane, row in enumerate(group):
        if not get_lane(done, lane):
            _update_track(estimates[row].track, all_sensed[row], settings)
        _use_stroke_hint(estimates[row], all_sensed[row])


@kernel
def _predict_ball(track: SpinTrack, time: float) -> tuple[Ball, int]:
    """Return the filter's ball predicted forward to `time`, and its number of bounces on the robot's half."""
    ball = spin_filter.estimated_ball(track)
    materials = spin_filter.estimated_materials(track)
    bounces = track.bounces
    remaining = time - track.time
    while remaining > 0:
        ball, elapsed, contact = fly_until_contact(ball, min(remaining, FORECAST_STEP), materials)
        ball = resolve_contact(ball, contact, materials)
        if contact == NEAR_HALF:
            bounces += 1
        remaining -= elapsed
    return ball, bounces


@kernel
def _predict_in_lanes(
    group: Indices, all_sensed: Rows[Sensed], estimates: Rows[Estimate]
) -> tuple[Ball, Materials, Mask]:
    """Predict each row's ball to the present in one step of free flight.

    Returns the balls, their estimated materials, and the lanes in which `_predict_ball` would give the same ball.
    """
    ball = in_all_lanes(_NO_BALL)
    drag = in_all_lanes(0.0)
    age = in_all_lanes(0.0)
    for lane, row in enumerate(group):
        track = estimates[row].track
        ball = with_lane(ball, lane, spin_filter.estimated_ball(track))
        drag = with_lane(drag, lane, track.state[spin_filter.DRAG])
        age = with_lane(age, lane, all_sensed[row].time - track.time)
    materials = spin_filter.materials_with_drag(drag)
    predicted = fly(ball, max(age, 0.0), materials)
    return predicted, materials, (age <= FORECAST_STEP) & is_clear_step(ball.position, predicted.position)


@kernel
def _fill_ball(observation: BallObservation, ball: Ball, bounces: int, track: SpinTrack, tracked: bool) -> None:
    observation.tracked = tracked
    observation.bounces = min(bounces, MAX_BOUNCES)
    observation.spin_doubt = tracked * min(spin_filter.state_std(track, spin_filter.SPIN), MAX_SPIN_STD)
    observation.drag = tracked * track.state[spin_filter.DRAG]
    write_vector(observation.position, ball.position, MAX_POSITION)
    write_vector(observation.velocity, ball.velocity, MAX_VELOCITY)
    write_vector(observation.spin, ball.spin, MAX_SPIN)


@kernel
def _fill_hitting_point(observation: HittingPointObservation, ball: Ball, time: float, racket_position: Vec) -> None:
    """`ball` is the ball at the hitting point. `time` is the time until then, or infinity if there is no such point."""
    due = time < inf
    if due:
        gap = ball.position - racket_position
    else:
        ball = _NO_BALL
        gap = ZERO
        time = 0.0
    observation.due = due
    observation.time = min(time, MAX_TIME)
    write_vector(observation.gap, gap, MAX_POSITION)
    write_vector(observation.position, ball.position, MAX_POSITION)
    write_vector(observation.velocity, ball.velocity, MAX_VELOCITY)
    write_vector(observation.spin, ball.spin, MAX_SPIN)


@kernel
def _fill_racket(observation: RacketObservation, racket: StoredRacket) -> None:
    write_vector(observation.position, load_vec(racket.position), MAX_POSITION)
    write_vector(observation.velocity, load_vec(racket.velocity), MAX_VELOCITY)
    observation.yaw = racket.yaw
    observation.pitch = racket.pitch


@kernel
def _fill_target(observation: TargetObservation, target: Target) -> None:
    observation.x = target.x
    observation.y = target.y
    observation.speed = target.speed
    observation.spin = target.spin


@kernel
def fill_observations(
    rows: Indices,
    all_sensed: Rows[Sensed],
    commands: Rows[StoredRacket],
    scenarios: Rows[Scenario],
    settings: Rows[Settings],
    reaches: Rows[RacketLimits],
    estimates: Rows[Estimate],
    observations: Rows[Observation],
) -> None:
    """Update the estimate and fill the observation of each of `rows`. Only the target is read from a scenario."""
    for start in range(0, len(rows), LANE_COUNT):
        group = rows[start : start + LANE_COUNT]
        _update_filters(group, all_sensed, estimates, settings[0])
        predicted, materials, flew_freely = _predict_in_lanes(group, all_sensed, estimates)

        bounce = in_all_lanes((_NO_BALL, inf))
        for lane, row in enumerate(group):
            time = all_sensed[row].time
            track = estimates[row].track
            seen_recently = time - track.last_stamp < settings[0].latency + TRACKING_TIMEOUT
            tracked = track.sightings >= spin_filter.MIN_SIGHTINGS and seen_recently
            if not tracked:
                ball = _NO_BALL
                bounces = 0
            elif get_lane(flew_freely, lane):
                ball = get_lane(predicted, lane)
                bounces = track.bounces
            else:
                ball, bounces = _predict_ball(track, time)
            _fill_ball(observations[row].ball, ball, bounces, track, tracked)
            bounce = with_lane(bounce, lane, predict_bounce(ball, bounces, spin_filter.estimated_materials(track)))

        bounced_ball, time_to_bounce = bounce
        hit = predict_hit(bounced_ball, time_to_bounce, materials, reaches[0], DEFAULT_CRITERIA)
        for lane, row in enumerate(group):
            observation = observations[row]
            ball_at_hit, time_to_hit = get_lane(hit, lane)
            _fill_hitting_point(observation.meeting, ball_at_hit, time_to_hit, load_vec(commands[row].position))
            _fill_racket(observation.racket, commands[row])
            _fill_target(observation.target, scenarios[row].target)
