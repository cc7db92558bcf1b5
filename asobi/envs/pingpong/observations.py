"""Filling ping-pong's observation: filter the sightings, predict the ball to the present, and find a hitting point."""

from math import inf

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.pingpong.interception import DEFAULT_CRITERIA, find_hitting_point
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
from asobi.perception.table_tennis.spin_filter import SpinTrack
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import FORECAST_STEP, NEAR_HALF, Ball, fly_until_contact, resolve_contact
from asobi.physics.table_tennis.racket import RacketLimits, StoredRacket
from asobi.physics.vectors import ZERO, Vec, load_vec

TRACKING_TIMEOUT = 0.4  # s without a sighting, in addition to the latency, after which the ball is no longer tracked
STROKE_HINT_WINDOW = 0.1  # s from the start of a flight, within which the player's racket still indicates its spin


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
def _update_filter(estimate: Estimate, sensed: Sensed, settings: Settings) -> None:
    """Give the filter this step's sightings, and once in an episode the normal of the player's racket."""
    track = estimate.track
    for index in range(sensed.count):
        sighting = sensed.sightings[index]
        spin_filter.update_with_position(
            track, sighting.stamp, load_vec(sighting.position), settings.sighting_std, settings.estimate_spin
        )
    just_hit_by_player = (
        track.sightings >= spin_filter.MIN_SIGHTINGS
        and track.time - track.first_stamp < STROKE_HINT_WINDOW
        and spin_filter.estimated_ball(track).velocity.y < 0
    )
    if sensed.stroke_seen and just_hit_by_player and not estimate.used_stroke_hint:
        estimate.used_stroke_hint = True
        spin_filter.update_with_racket_normal(track, load_vec(sensed.stroke_normal))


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
        ball = Ball(ZERO, ZERO, ZERO)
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
    for row in rows:
        sensed = all_sensed[row]
        racket = commands[row]
        track = estimates[row].track
        observation = observations[row]

        _update_filter(estimates[row], sensed, settings[0])
        seen_recently = sensed.time - track.last_stamp < settings[0].latency + TRACKING_TIMEOUT
        tracked = track.sightings >= spin_filter.MIN_SIGHTINGS and seen_recently
        if tracked:
            ball, bounces = _predict_ball(track, sensed.time)
        else:
            ball = Ball(ZERO, ZERO, ZERO)
            bounces = 0
        materials = spin_filter.estimated_materials(track)
        ball_at_hit, time_to_hit = find_hitting_point(ball, bounces, materials, reaches[0], DEFAULT_CRITERIA)

        _fill_ball(observation.ball, ball, bounces, track, tracked)
        _fill_hitting_point(observation.meeting, ball_at_hit, time_to_hit, load_vec(racket.position))
        _fill_racket(observation.racket, racket)
        _fill_target(observation.target, scenarios[row].target)
