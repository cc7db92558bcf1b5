"""An extended Kalman filter for a table-tennis ball, which infers its spin from how it curves and how it bounces.

The state is the position, the velocity, the spin, and the drag as a fraction of the nominal drag. A matrix is stored in
a flat array, row by row.
"""

from math import sqrt
from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import (
    BALL_RADIUS,
    FAR_HALF,
    FORECAST_STEP,
    INERTIA_RATIO,
    MAGNUS_SATURATION,
    NEAR_HALF,
    NET,
    NOMINAL_MATERIALS,
    Ball,
    Materials,
    bounce_off_table,
    fly_until_contact,
    magnus_factor,
    resolve_contact,
)
from asobi.physics.vectors import UP, ZERO, StoredVec, Vec, cross, dot, norm, store_vec, unit

# Where each part starts in the state vector.
POSITION = 0
VELOCITY = 3
SPIN = 6
DRAG = 9
STATE_SIZE = 10

# The standard deviations and limits of the filter are round figures, from a search on the balls that are for fitting.
# These are the standard deviations of a new track.
INITIAL_SPEED_STD = 10.0  # m/s
INITIAL_SPIN_STD = 120.0  # rad/s
INITIAL_CORKSCREW_STD = 40.0  # rad/s, about the table's long axis
INITIAL_DRAG_STD = 0.08

# This is the process noise in flight, as standard deviations after one second.
VELOCITY_NOISE = 0.015  # m/s
VELOCITY_NOISE_WITHOUT_SPIN = 0.5  # m/s, which must stand in for the Magnus force if spin is not estimated
SPIN_NOISE = 4.0  # rad/s
# Heavy spin curves a ball little more than lighter spin does. So a fraction of the spin is added to its noise, in each
# second of flight before the bounce, and at the bounce.
RELATIVE_FLIGHT_SPIN_NOISE = 0.1
RELATIVE_BOUNCE_SPIN_NOISE = 0.04

# This is the process noise of a contact.
RESTITUTION_STD = 0.018
FRICTION_STD = 0.024
BOUNCE_VELOCITY_NOISE = 0.01  # m/s
BOUNCE_SPIN_NOISE = 2.0  # rad/s
NET_VELOCITY_NOISE = 1.5  # m/s
MIN_IMPACT_SPEED = 0.3  # m/s downwards, from which the time of a bounce is worked out

GATE = 120.0  # a sighting is rejected if its squared innovation is this many times the variance on one axis
MAX_REJECTIONS = 3  # this many rejected sightings in a row belong to another flight
MAX_SPEED = 100.0  # m/s of any point of the ball; a faster estimate has diverged
MIN_DRAG = 0.6
MAX_DRAG = 1.4
MIN_SIGHTINGS = 4  # for a usable velocity
TOPSPIN_PER_SPEED = 25.0  # rad/s that are expected at first, for each m/s along the table
MAX_EXPECTED_TOPSPIN = 400.0  # rad/s

TYPICAL_RETURN = Ball(Vec(0.0, 0.0, 0.0), Vec(0.0, 2.7, 0.0), Vec(-80.0, 0.0, 0.0))
"""A typical return of the robot's, at the moment when the player strikes it."""
TYPICAL_RETURN_SPEED_STD = 0.6  # m/s, of each component
TYPICAL_RETURN_SPIN_STD = 30.0  # rad/s, of each component
RACKET_NORMAL_STD = 0.03  # rad, the error of the player's racket as its markers give it


class SpinTrack(Record):
    """The filter's state for one ball. A track that is all zero has had no sighting."""

    sightings: int  # that were accepted in this flight
    estimates_spin: bool  # if false, the ball is assumed to have been struck with no spin
    rejections: int  # sightings in a row that fell outside the gate
    first_stamp: float  # s, of this flight's first sighting
    last_stamp: float  # s, of the last sighting that was accepted
    time: float  # s, of the estimate
    bounces: int  # on the near half
    landed: int  # the half on which the ball last bounced, or 0
    landing: StoredVec  # m, the position of that bounce
    state: Annotated[Rows[float], STATE_SIZE]
    covariance: Annotated[Rows[float], STATE_SIZE * STATE_SIZE]
    scratch: Annotated[Rows[float], (STATE_SIZE + 1) * STATE_SIZE]


@kernel
def _get_vec(values: Rows[float], start: int) -> Vec:
    return Vec(values[start], values[start + 1], values[start + 2])


@kernel
def _get_strided_vec(values: Rows[float], start: int, stride: int) -> Vec:
    return Vec(values[start], values[start + stride], values[start + 2 * stride])


@kernel
def _set_vec(values: Rows[float], start: int, vector: Vec) -> None:
    values[start], values[start + 1], values[start + 2] = vector


@kernel
def _set_ball(values: Rows[float], start: int, ball: Ball) -> None:
    _set_vec(values, start + POSITION, ball.position)
    _set_vec(values, start + VELOCITY, ball.velocity)
    _set_vec(values, start + SPIN, ball.spin)


@kernel
def _diagonal(index: int) -> int:
    """Where the element (index, index) of a matrix is stored."""
    return index * (STATE_SIZE + 1)


@kernel
def _clear_covariance(track: SpinTrack) -> None:
    for index in range(STATE_SIZE * STATE_SIZE):
        track.covariance[index] = 0.0


@kernel
def _add_variance(track: SpinTrack, part: int, variance: float) -> None:
    """Add to the variance of each component of the `POSITION`, `VELOCITY` or `SPIN`."""
    for index in range(part, part + 3):
        track.covariance[_diagonal(index)] += variance


@kernel
def estimated_ball(track: SpinTrack) -> Ball:
    """Return the ball as it is estimated at `track.time`."""
    return Ball(_get_vec(track.state, POSITION), _get_vec(track.state, VELOCITY), _get_vec(track.state, SPIN))


@kernel
def materials_with_drag(drag: float) -> Materials:
    """Return the nominal materials, with their drag multiplied by `drag`."""
    nominal_drag, magnus, table_restitution, table_friction, racket_restitution, racket_grip = NOMINAL_MATERIALS
    return Materials(drag * nominal_drag, magnus, table_restitution, table_friction, racket_restitution, racket_grip)


@kernel
def estimated_materials(track: SpinTrack) -> Materials:
    return materials_with_drag(track.state[DRAG])


@kernel
def state_std(track: SpinTrack, part: int) -> float:
    """Return the r.m.s. standard deviation of the three components of the `POSITION`, `VELOCITY` or `SPIN`."""
    covariance = track.covariance
    trace = covariance[_diagonal(part)] + covariance[_diagonal(part + 1)] + covariance[_diagonal(part + 2)]
    return sqrt(abs(trace) / 3)


@kernel
def _propagate_through_flight(track: SpinTrack, ball: Ball, dt: float, materials: Materials) -> None:
    """Propagate the covariance P through `dt` seconds of flight, as F P Fᵀ + Q, where F is the Jacobian."""
    _, velocity, spin = ball
    speed = norm(velocity) + 1e-9
    spin_rate = norm(spin) + 1e-9
    covariance = track.covariance
    magnus = magnus_factor(speed, spin_rate, materials)
    magnus_direction = cross(spin, velocity)
    saturation = (
        magnus * MAGNUS_SATURATION * BALL_RADIUS / ((speed + MAGNUS_SATURATION * BALL_RADIUS * spin_rate) * spin_rate)
    )
    # F is applied to every column of P, and then to the rows of position and velocity. Symmetry gives the other rows.
    for stride, line_stride, lines in ((STATE_SIZE, 1, STATE_SIZE), (1, STATE_SIZE, SPIN)):
        for line in range(lines):
            start = line * line_stride
            d_velocity = _get_strided_vec(covariance, start + VELOCITY * stride, stride)
            d_spin = _get_strided_vec(covariance, start + SPIN * stride, stride)
            d_drag = covariance[start + DRAG * stride]
            d_acceleration = magnus * (cross(spin, d_velocity) + cross(d_spin, velocity))
            d_acceleration -= saturation * dot(spin, d_spin) * magnus_direction
            d_acceleration -= materials.drag * (speed * d_velocity + dot(velocity, d_velocity) / speed * velocity)
            d_acceleration -= d_drag * NOMINAL_MATERIALS.drag * speed * velocity
            d_mean_velocity = d_velocity + dt / 2 * d_acceleration
            for axis, (moved, accelerated) in enumerate(zip(d_mean_velocity, d_acceleration)):  # noqa: B905
                covariance[start + (POSITION + axis) * stride] += dt * moved
                covariance[start + (VELOCITY + axis) * stride] += dt * accelerated
    for row in range(SPIN, STATE_SIZE):
        for column in range(SPIN):
            covariance[row * STATE_SIZE + column] = covariance[column * STATE_SIZE + row]

    if track.estimates_spin:
        spin_noise = SPIN_NOISE if track.bounces else SPIN_NOISE + RELATIVE_FLIGHT_SPIN_NOISE * spin_rate
        _add_variance(track, VELOCITY, VELOCITY_NOISE**2 * dt)
        _add_variance(track, SPIN, spin_noise**2 * dt)
    else:
        _add_variance(track, VELOCITY, VELOCITY_NOISE_WITHOUT_SPIN**2 * dt)


@kernel
def _as_if_bounced(ball: Ball, materials: Materials) -> Ball:
    """Take a ball that is near the table's top, and return it as it would be at this moment if it had bounced."""
    time_to_impact = (BALL_RADIUS - ball.position.z) / min(ball.velocity.z, -MIN_IMPACT_SPEED)
    position, velocity, spin = bounce_off_table(ball, materials)
    return Ball(position - time_to_impact * (velocity - ball.velocity), velocity, spin)


@kernel
def _cholesky(covariance: Rows[float], factors: Rows[float]) -> None:
    """Put the columns of the covariance's Cholesky factor in the rows of `factors`."""
    for column in range(STATE_SIZE):
        for row in range(STATE_SIZE):
            remainder = covariance[row * STATE_SIZE + column]
            for earlier in range(column):
                remainder -= factors[earlier * STATE_SIZE + row] * factors[earlier * STATE_SIZE + column]
            if row < column:
                factors[column * STATE_SIZE + row] = 0.0
            elif row == column:
                factors[column * STATE_SIZE + row] = sqrt(max(remainder, 1e-14))
            else:
                factors[column * STATE_SIZE + row] = remainder / factors[_diagonal(column)]


@kernel
def _bounce_difference(ball: Ball, offset: Ball, materials: Materials, d_restitution: float, d_friction: float) -> Ball:
    """Return the difference between two bounces, one with the offsets added and one with them subtracted."""
    drag, magnus, restitution, friction, racket_restitution, racket_grip = materials
    plus = _as_if_bounced(
        Ball(ball.position + offset.position, ball.velocity + offset.velocity, ball.spin + offset.spin),
        Materials(drag, magnus, restitution + d_restitution, friction + d_friction, racket_restitution, racket_grip),
    )
    minus = _as_if_bounced(
        Ball(ball.position - offset.position, ball.velocity - offset.velocity, ball.spin - offset.spin),
        Materials(drag, magnus, restitution - d_restitution, friction - d_friction, racket_restitution, racket_grip),
    )
    return Ball(plus.position - minus.position, plus.velocity - minus.velocity, plus.spin - minus.spin)


@kernel
def _propagate_through_bounce(track: SpinTrack, ball: Ball, materials: Materials) -> None:
    """Propagate the covariance through a bounce, by central differences of one standard deviation.

    A derivative would miss the change between a ball that slides and one that rolls. These differences span it.
    """
    covariance = track.covariance
    factors = track.scratch
    _cholesky(covariance, factors)
    _clear_covariance(track)
    # There is a difference along each column of the Cholesky factor, then one of restitution, and then one of friction.
    for index in range(STATE_SIZE + 2):
        start = min(index, STATE_SIZE) * STATE_SIZE
        if index >= STATE_SIZE:
            for row in range(STATE_SIZE):
                factors[start + row] = 0.0
        offset = Ball(
            _get_vec(factors, start + POSITION), _get_vec(factors, start + VELOCITY), _get_vec(factors, start + SPIN)
        )
        d_restitution = RESTITUTION_STD if index == STATE_SIZE else 0.0
        d_friction = FRICTION_STD if index == STATE_SIZE + 1 else 0.0
        _set_ball(factors, start, _bounce_difference(ball, offset, materials, d_restitution, d_friction))
        for row in range(DRAG):  # a bounce does not change the drag, so that element stays
            factors[start + row] /= 2
        for row in range(STATE_SIZE):
            for column in range(STATE_SIZE):
                covariance[row * STATE_SIZE + column] += factors[start + row] * factors[start + column]
    _add_variance(track, VELOCITY, BOUNCE_VELOCITY_NOISE**2)
    _add_variance(track, SPIN, (BOUNCE_SPIN_NOISE + RELATIVE_BOUNCE_SPIN_NOISE * norm(ball.spin)) ** 2)


@kernel
def _predict(track: SpinTrack, stamp: float) -> None:
    """Advance the state and its covariance to `stamp`, through any contacts with the table and the net."""
    ball = estimated_ball(track)
    materials = estimated_materials(track)
    remaining = stamp - track.time
    while remaining > 0:
        moved, dt, contact = fly_until_contact(ball, min(remaining, FORECAST_STEP), materials)
        _propagate_through_flight(track, ball, dt, materials)
        if contact in (NEAR_HALF, FAR_HALF):
            _propagate_through_bounce(track, moved, materials)
            if contact == NEAR_HALF:
                track.bounces += 1
            track.landed = contact
            store_vec(track.landing, moved.position)
        elif contact == NET:
            _add_variance(track, VELOCITY, NET_VELOCITY_NOISE**2)
        ball = resolve_contact(moved, contact, materials)
        remaining -= dt
    _set_ball(track.state, 0, ball)
    track.time = max(stamp, track.time)


@kernel
def _start_track(track: SpinTrack, stamp: float, position: Vec, std: float, estimate_spin: bool) -> None:
    track.sightings = 1
    track.estimates_spin = estimate_spin
    track.rejections = 0
    track.first_stamp = stamp
    track.last_stamp = stamp
    track.time = stamp
    track.bounces = 0
    track.landed = 0
    _set_ball(track.state, 0, Ball(position, ZERO, ZERO))
    track.state[DRAG] = 1.0
    _clear_covariance(track)
    _add_variance(track, POSITION, std**2)
    _add_variance(track, VELOCITY, INITIAL_SPEED_STD**2)
    if estimate_spin:
        _add_variance(track, SPIN, INITIAL_SPIN_STD**2)
        track.covariance[_diagonal(SPIN + 1)] = INITIAL_CORKSCREW_STD**2
    track.covariance[_diagonal(DRAG)] = INITIAL_DRAG_STD**2


@kernel
def _correct(track: SpinTrack, innovation: float, innovation_variance: float) -> None:
    """Update the track with a scalar measurement. Its covariance with the state must be at the start of `scratch`."""
    cross_covariance = track.scratch
    covariance = track.covariance
    inverse_variance = 1 / innovation_variance
    for row in range(STATE_SIZE):
        gain = cross_covariance[row] * inverse_variance
        track.state[row] += gain * innovation
        for column in range(STATE_SIZE):
            covariance[row * STATE_SIZE + column] -= gain * cross_covariance[column]


@kernel
def update_with_position(track: SpinTrack, stamp: float, position: Vec, std: float, estimate_spin: bool) -> None:
    """Update the track with a sighting. The track starts again if it has lost the ball, or has diverged.

    Args:
        track: The track.
        stamp: The sighting's time in seconds, which must not go backwards.
        position: The measured position, in metres.
        std: The measurement's noise on each axis, in metres.
        estimate_spin: If false, the ball is assumed to have been struck with no spin.
    """
    if not track.sightings:
        _start_track(track, stamp, position, std, estimate_spin)
        return
    _predict(track, stamp)
    innovation = position - _get_vec(track.state, POSITION)
    if dot(innovation, innovation) > GATE * (std**2 + state_std(track, POSITION) ** 2):
        track.rejections += 1
        if track.rejections >= MAX_REJECTIONS:
            _start_track(track, stamp, position, std, estimate_spin)
        return
    track.sightings += 1
    track.rejections = 0
    track.last_stamp = stamp
    for axis, measured in enumerate(position):
        for column in range(STATE_SIZE):
            track.scratch[column] = track.covariance[axis * STATE_SIZE + column]
        _correct(track, measured - track.state[axis], track.scratch[axis] + std**2)
    track.state[DRAG] = clamp(track.state[DRAG], MIN_DRAG, MAX_DRAG)
    _, velocity, spin = estimated_ball(track)
    if track.sightings == MIN_SIGHTINGS:
        topspin = clamp(-TOPSPIN_PER_SPEED * velocity.y, -MAX_EXPECTED_TOPSPIN, MAX_EXPECTED_TOPSPIN)
        track.state[SPIN] = topspin if estimate_spin else 0.0
    if not norm(velocity) + BALL_RADIUS * norm(spin) < MAX_SPEED:
        _start_track(track, stamp, position, std, estimate_spin)


@kernel
def _racket_measurement(values: Rows[float], start: int, axis: Vec, spin_per_velocity: Vec) -> float:
    """Apply the linear measurement of `update_with_racket_normal` to the state vector that begins at `start`."""
    return dot(axis, _get_vec(values, start + SPIN)) - dot(spin_per_velocity, _get_vec(values, start + VELOCITY))


@kernel
def update_with_racket_normal(track: SpinTrack, normal: Vec) -> None:
    """Update the track with the unit normal of the player's racket, which has just struck the ball.

    In any stroke, the change in spin is SHELL / RADIUS × (the change in velocity × the normal). That gives a
    measurement along each of two axes in the racket's face. The ball before the stroke is taken to be `TYPICAL_RETURN`.
    """
    horizontal = unit(cross(normal, UP))
    for axis in (horizontal, cross(normal, horizontal)):
        ball = estimated_ball(track)
        spin_per_velocity = INERTIA_RATIO / BALL_RADIUS * cross(normal, axis)
        velocity_change = ball.velocity - TYPICAL_RETURN.velocity
        innovation = dot(spin_per_velocity, velocity_change) - dot(axis, ball.spin - TYPICAL_RETURN.spin)
        for row in range(STATE_SIZE):
            track.scratch[row] = _racket_measurement(track.covariance, row * STATE_SIZE, axis, spin_per_velocity)
        state_variance = _racket_measurement(track.scratch, 0, axis, spin_per_velocity)
        velocity_variance = TYPICAL_RETURN_SPEED_STD**2 + RACKET_NORMAL_STD**2 * dot(velocity_change, velocity_change)
        noise_variance = TYPICAL_RETURN_SPIN_STD**2 + (INERTIA_RATIO / BALL_RADIUS) ** 2 * velocity_variance
        _correct(track, innovation, state_variance + noise_variance)
