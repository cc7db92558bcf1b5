"""An extended Kalman filter for a table-tennis ball, which infers its spin from how it curves and how it bounces."""

from asobi.core.kernel import kernel
from asobi.perception.spin_motion import predict
from asobi.perception.spin_track import (
    DRAG,
    POSITION,
    SPIN,
    STATES,
    VELOCITY,
    Track,
    doubt,
    estimate,
    part_of,
    put_ball,
    widen,
)
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import RADIUS, SHELL, Ball
from asobi.physics.vectors import Vec, cross, dot, norm, unit

# Standard deviations, round figures from a search on the balls that are for fitting.
FIRST_SPEED, FIRST_SPIN, FIRST_CORKSCREW = 10.0, 120.0, 40.0  # m/s and rad/s
FIRST_DRAG = 0.08
GATE, STRIKES = 120.0, 3  # so many sightings in a row, beyond that squared distance, are of another flight
FASTEST = 100.0  # m/s of any point of the ball, beyond which the estimate is nonsense
ENOUGH = 4  # sightings, for a velocity
TOPSPIN, MOST_TOPSPIN = 25.0, 400.0  # rad/s that are first expected for each m/s along the table, and at most

ARRIVING = Ball(Vec(0.0, 0.0, 0.0), Vec(0.0, 2.7, 0.0), Vec(-80.0, 0.0, 0.0))
"""A typical return of ours as the player strikes it."""
ARRIVING_SPEED, ARRIVING_SPIN = 0.6, 30.0  # m/s and rad/s, the spread of each component
FACE_ERROR = 0.03  # rad, of the player's racket as the markers give it


@kernel
def _begin(track: Track, stamp: float, position: Vec, error: float, spins: bool) -> None:
    track.sightings, track.strikes, track.bounces, track.landed, track.spins = 1, 0, 0, 0, spins
    track.began = track.fitted = track.time = stamp
    put_ball(track.state, 0, Ball(position, Vec(0.0, 0.0, 0.0), Vec(0.0, 0.0, 0.0)))
    track.state[DRAG] = 1.0
    for index in range(STATES * STATES):
        track.covariance[index] = 0.0
    widen(track, POSITION, error**2)
    widen(track, VELOCITY, FIRST_SPEED**2)
    widen(track, SPIN, spins * FIRST_SPIN**2)
    track.covariance[(SPIN + 1) * (STATES + 1)] = spins * FIRST_CORKSCREW**2
    track.covariance[DRAG * (STATES + 1)] = FIRST_DRAG**2


@kernel
def _correct(track: Track, surprise: float, variance: float) -> None:
    """By one measurement, whose covariance with each state is at the start of `scratch`."""
    shared, covariance, weight = track.scratch, track.covariance, 1 / variance
    for row in range(STATES):
        gain = shared[row] * weight
        track.state[row] += gain * surprise
        for column in range(STATES):
            covariance[row * STATES + column] -= gain * shared[column]


@kernel
def sight(track: Track, stamp: float, position: Vec, error: float, spins: bool) -> None:
    """Take in a position that has `error` metres of noise on each axis. Stamps must not go backwards."""
    if not track.sightings:
        _begin(track, stamp, position, error, spins)
        return
    predict(track, stamp)
    miss = position - part_of(track.state, POSITION)
    if dot(miss, miss) > GATE * (error**2 + doubt(track, POSITION) ** 2):
        track.strikes += 1
        if track.strikes >= STRIKES:
            _begin(track, stamp, position, error, spins)
        return
    track.sightings, track.strikes, track.fitted = track.sightings + 1, 0, stamp
    for axis, seen in enumerate(position):
        for column in range(STATES):
            track.scratch[column] = track.covariance[axis * STATES + column]
        _correct(track, seen - track.state[axis], track.scratch[axis] + error**2)
    track.state[DRAG] = clamp(track.state[DRAG], 0.6, 1.4)
    _, velocity, spin = estimate(track)
    if track.sightings == ENOUGH:
        track.state[SPIN] = spins * clamp(-TOPSPIN * velocity.y, -MOST_TOPSPIN, MOST_TOPSPIN)
    if not norm(velocity) + RADIUS * norm(spin) < FASTEST:
        _begin(track, stamp, position, error, spins)


@kernel
def expect_spin(track: Track, normal: Vec) -> None:
    """Take in the normal of the racket that has just struck the ball.

    Whatever the stroke, a racket's push changes the spin by SHELL / RADIUS × push × normal.
    """
    level = unit(cross(normal, Vec(0.0, 0.0, 1.0)))
    for axis in (level, cross(normal, level)):
        ball, lever = estimate(track), SHELL / RADIUS * cross(normal, axis)
        push = ball.velocity - ARRIVING.velocity
        surprise = dot(lever, push) - dot(axis, ball.spin - ARRIVING.spin)
        for column in range(STATES):
            at = column * STATES
            track.scratch[column] = dot(axis, part_of(track.covariance, at + SPIN)) - dot(
                lever, part_of(track.covariance, at + VELOCITY)
            )
        known = dot(axis, part_of(track.scratch, SPIN)) - dot(lever, part_of(track.scratch, VELOCITY))
        unknown = ARRIVING_SPIN**2 + (SHELL / RADIUS) ** 2 * (ARRIVING_SPEED**2 + FACE_ERROR**2 * dot(push, push))
        _correct(track, surprise, known + unknown)
