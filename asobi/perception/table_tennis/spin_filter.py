"""An extended Kalman filter for a table-tennis ball, which infers its spin from how it curves and how it bounces.

The state is the position, the velocity, the spin, and the drag as a fraction of the nominal drag. The covariance is
symmetric, so only its lower triangle is stored, row by row.

`update_with_position` handles every sighting. Most sightings need only `update_in_free_flight`, which gives the same
result for several balls at once. The kernels that the two share take floats or `Lanes`.
"""

from math import sqrt
from typing import Annotated, NamedTuple

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.lanes import Lanes, Mask, stack_array, where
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
    fly,
    fly_until_contact,
    is_clear_step,
    magnus_factor,
    resolve_contact,
)
from asobi.physics.vectors import UP, ZERO, StoredVec, Vec, add_dot, add_scaled, cross, dot, norm, store_vec, unit

# Where each part starts in the state vector.
POSITION = 0
VELOCITY = 3
SPIN = 6
DRAG = 9
STATE_SIZE = 10
MOTION_SIZE = 6  # the position and the velocity, which are all that changes in flight
COVARIANCE_SIZE = STATE_SIZE * (STATE_SIZE + 1) // 2

_MATRIX_SIZE = STATE_SIZE * STATE_SIZE
_GAIN_SIZE = STATE_SIZE * 3
_STORAGE_INDEX = np.zeros((STATE_SIZE, STATE_SIZE), np.uint8)  # with a formula, LLVM would not unroll the loops
_STORAGE_INDEX[np.tril_indices(STATE_SIZE)] = np.arange(COVARIANCE_SIZE)
_STORAGE_INDEX = np.maximum(_STORAGE_INDEX, _STORAGE_INDEX.T)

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
    covariance: Annotated[Rows[float], COVARIANCE_SIZE]


class AccelerationGradient(NamedTuple):
    """The derivatives of one component of the ball's acceleration in flight."""

    by_velocity: Vec
    by_spin: Vec
    by_drag: float


AccelerationJacobian = tuple[AccelerationGradient, AccelerationGradient, AccelerationGradient]


@kernel
def _get_vec(values: Rows[float], start: int) -> Vec:
    return Vec(values[start], values[start + 1], values[start + 2])


@kernel
def _get_ball(values: Rows[float], start: int) -> Ball:
    return Ball(_get_vec(values, start + POSITION), _get_vec(values, start + VELOCITY), _get_vec(values, start + SPIN))


@kernel
def _set_vec(values: Rows[float], start: int, vector: Vec) -> None:
    values[start], values[start + 1], values[start + 2] = vector


@kernel
def _set_ball(values: Rows[float], start: int, ball: Ball) -> None:
    _set_vec(values, start + POSITION, ball.position)
    _set_vec(values, start + VELOCITY, ball.velocity)
    _set_vec(values, start + SPIN, ball.spin)


@kernel
def _at(row: int, column: int) -> int:
    """Where an element of the covariance is stored."""
    return int(_STORAGE_INDEX[row, column])


@kernel
def _covariance_with(covariance: Rows[float], index: int, part: int) -> Vec:
    """Return the covariance of one element of the state with the `POSITION`, `VELOCITY` or `SPIN`."""
    return Vec(covariance[_at(index, part)], covariance[_at(index, part + 1)], covariance[_at(index, part + 2)])


@kernel
def _set_covariance_with(covariance: Rows[float], index: int, part: int, value: Vec) -> None:
    covariance[_at(index, part)], covariance[_at(index, part + 1)], covariance[_at(index, part + 2)] = value


@kernel
def _clear_covariance(covariance: Rows[float]) -> None:
    for index in range(COVARIANCE_SIZE):
        covariance[index] = 0.0


@kernel
def _add_variance(covariance: Rows[float], part: int, variance: float) -> None:
    """Add to the variance of each component of the `POSITION`, `VELOCITY` or `SPIN`."""
    for index in range(part, part + 3):
        covariance[_at(index, index)] += variance


@kernel
def _mean_variance(covariance: Rows[float], part: int) -> float:
    trace = covariance[_at(part, part)] + covariance[_at(part + 1, part + 1)] + covariance[_at(part + 2, part + 2)]
    return abs(trace) * (1 / 3)


@kernel
def estimated_ball(track: SpinTrack) -> Ball:
    """Return the ball as it is estimated at `track.time`."""
    return _get_ball(track.state, 0)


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
    return sqrt(_mean_variance(track.covariance, part))


@kernel
def _acceleration_jacobian(ball: Ball, materials: Materials) -> AccelerationJacobian:
    """Return the gradients of the acceleration's x, y and z. The Magnus factor's change with speed is left out."""
    _, velocity, spin = ball
    speed = norm(velocity) + 1e-9
    spin_rate = norm(spin) + 1e-9
    magnus = magnus_factor(speed, spin_rate, materials)
    saturation = MAGNUS_SATURATION * BALL_RADIUS / ((speed + MAGNUS_SATURATION * BALL_RADIUS * spin_rate) * spin_rate)
    lift_loss = saturation * magnus * cross(spin, velocity)
    drag_rate = materials.drag * speed
    drag_growth = materials.drag / speed * velocity
    by_drag = -NOMINAL_MATERIALS.drag * speed * velocity
    wx, wy, wz = magnus * spin
    vx, vy, vz = magnus * velocity
    return (
        AccelerationGradient(
            Vec(-drag_rate, -wz, wy) - drag_growth.x * velocity, Vec(0.0, vz, -vy) - lift_loss.x * spin, by_drag.x
        ),
        AccelerationGradient(
            Vec(wz, -drag_rate, -wx) - drag_growth.y * velocity, Vec(-vz, 0.0, vx) - lift_loss.y * spin, by_drag.y
        ),
        AccelerationGradient(
            Vec(-wy, wx, -drag_rate) - drag_growth.z * velocity, Vec(vy, -vx, 0.0) - lift_loss.z * spin, by_drag.z
        ),
    )


@kernel
def _fly_offset(offset: Ball, d_drag: float, jacobian: AccelerationJacobian, dt: float) -> Ball:
    """Return what a small offset of the ball and of its drag becomes in `dt` seconds. This multiplies it by F."""
    d_position, d_velocity, d_spin = offset
    x, y, z = jacobian
    d_acceleration = Vec(
        add_dot(add_dot(x.by_drag * d_drag, x.by_spin, d_spin), x.by_velocity, d_velocity),
        add_dot(add_dot(y.by_drag * d_drag, y.by_spin, d_spin), y.by_velocity, d_velocity),
        add_dot(add_dot(z.by_drag * d_drag, z.by_spin, d_spin), z.by_velocity, d_velocity),
    )
    d_mean_velocity = add_scaled(d_velocity, dt / 2, d_acceleration)
    return Ball(add_scaled(d_position, dt, d_mean_velocity), add_scaled(d_velocity, dt, d_acceleration), d_spin)


@kernel
def _propagate_through_flight(covariance: Rows[float], ball: Ball, dt: float, materials: Materials) -> None:
    """Replace the covariance P with F P Fᵀ, where F is the Jacobian of `dt` seconds of flight."""
    jacobian = _acceleration_jacobian(ball, materials)
    product = stack_array(dt, _MATRIX_SIZE)  # F P, row by row. Only the rows of the motion differ from those of P.
    for column in range(STATE_SIZE):
        offset = Ball(
            _covariance_with(covariance, column, POSITION),
            _covariance_with(covariance, column, VELOCITY),
            _covariance_with(covariance, column, SPIN),
        )
        position, velocity, _ = _fly_offset(offset, covariance[_at(column, DRAG)], jacobian, dt)
        for axis in range(3):
            product[(POSITION + axis) * STATE_SIZE + column] = position[axis]
            product[(VELOCITY + axis) * STATE_SIZE + column] = velocity[axis]
    for row in range(MOTION_SIZE):
        d_drag = product[row * STATE_SIZE + DRAG]
        position, velocity, spin = _fly_offset(_get_ball(product, row * STATE_SIZE), d_drag, jacobian, dt)
        _set_covariance_with(covariance, row, POSITION, position)
        _set_covariance_with(covariance, row, VELOCITY, velocity)
        _set_covariance_with(covariance, row, SPIN, spin)
        covariance[_at(row, DRAG)] = d_drag


@kernel
def _add_flight_noise(covariance: Rows[float], spin: Vec, dt: float, bounced: bool, estimate_spin: bool) -> None:
    if estimate_spin:
        spin_noise = where(bounced, SPIN_NOISE, SPIN_NOISE + RELATIVE_FLIGHT_SPIN_NOISE * norm(spin))
        _add_variance(covariance, VELOCITY, VELOCITY_NOISE**2 * dt)
        _add_variance(covariance, SPIN, spin_noise * spin_noise * dt)
    else:
        _add_variance(covariance, VELOCITY, VELOCITY_NOISE_WITHOUT_SPIN**2 * dt)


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
        start = column * STATE_SIZE
        for row in range(column):
            factors[start + row] = 0.0
        for row in range(column, STATE_SIZE):
            remainder = covariance[_at(row, column)]
            for earlier in range(column):
                remainder -= factors[earlier * STATE_SIZE + row] * factors[earlier * STATE_SIZE + column]
            if row == column:
                factors[start + row] = sqrt(max(remainder, 1e-14))
            else:
                factors[start + row] = remainder / factors[start + column]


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
def _add_outer_product(covariance: Rows[float], factor: float, vector: Rows[float]) -> None:
    for row in range(STATE_SIZE):
        scaled = factor * vector[row]
        for column in range(row + 1):
            covariance[_at(row, column)] += scaled * vector[column]


@kernel
def _propagate_through_bounce(covariance: Rows[float], ball: Ball, materials: Materials) -> None:
    """Propagate the covariance through a bounce, by central differences of one standard deviation.

    A derivative would miss the change between a ball that slides and one that rolls. These differences span it.
    """
    factors = stack_array(0.0, _MATRIX_SIZE)
    difference = stack_array(0.0, STATE_SIZE)
    _cholesky(covariance, factors)
    _clear_covariance(covariance)
    # There is a difference along each column of the Cholesky factor, then one of restitution, and then one of friction.
    for index in range(STATE_SIZE + 2):
        offset = Ball(ZERO, ZERO, ZERO)
        d_drag = 0.0
        if index < STATE_SIZE:
            offset = _get_ball(factors, index * STATE_SIZE)
            d_drag = factors[index * STATE_SIZE + DRAG]
        d_restitution = RESTITUTION_STD if index == STATE_SIZE else 0.0
        d_friction = FRICTION_STD if index == STATE_SIZE + 1 else 0.0
        _set_ball(difference, 0, _bounce_difference(ball, offset, materials, d_restitution, d_friction))
        difference[DRAG] = 2 * d_drag  # a bounce does not change the drag
        _add_outer_product(covariance, 1 / 4, difference)  # the difference spans two standard deviations
    _add_variance(covariance, VELOCITY, BOUNCE_VELOCITY_NOISE**2)
    _add_variance(covariance, SPIN, (BOUNCE_SPIN_NOISE + RELATIVE_BOUNCE_SPIN_NOISE * norm(ball.spin)) ** 2)


@kernel
def _predict(track: SpinTrack, stamp: float) -> None:
    """Advance the state and its covariance to `stamp`, through any contacts with the table and the net."""
    ball = estimated_ball(track)
    materials = estimated_materials(track)
    remaining = stamp - track.time
    while remaining > 0:
        moved, dt, contact = fly_until_contact(ball, min(remaining, FORECAST_STEP), materials)
        _propagate_through_flight(track.covariance, ball, dt, materials)
        _add_flight_noise(track.covariance, ball.spin, dt, track.bounces > 0, track.estimates_spin)
        if contact in (NEAR_HALF, FAR_HALF):
            _propagate_through_bounce(track.covariance, moved, materials)
            if contact == NEAR_HALF:
                track.bounces += 1
            track.landed = contact
            store_vec(track.landing, moved.position)
        elif contact == NET:
            _add_variance(track.covariance, VELOCITY, NET_VELOCITY_NOISE**2)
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
    _clear_covariance(track.covariance)
    _add_variance(track.covariance, POSITION, std**2)
    _add_variance(track.covariance, VELOCITY, INITIAL_SPEED_STD**2)
    if estimate_spin:
        _add_variance(track.covariance, SPIN, INITIAL_SPIN_STD**2)
        track.covariance[_at(SPIN + 1, SPIN + 1)] = INITIAL_CORKSCREW_STD**2
    track.covariance[_at(DRAG, DRAG)] = INITIAL_DRAG_STD**2


@kernel
def _correct(state: Rows[float], covariance: Rows[float], innovation: Vec, variance: float, weight: float) -> None:
    """Apply a measurement of the position, with `variance` on each axis. A `weight` of 0 in place of 1 ignores it."""
    x = _covariance_with(covariance, POSITION, POSITION) + Vec(variance, 0.0, 0.0)
    y = _covariance_with(covariance, POSITION + 1, POSITION) + Vec(0.0, variance, 0.0)
    z = _covariance_with(covariance, POSITION + 2, POSITION) + Vec(0.0, 0.0, variance)
    scale = weight / dot(x, cross(y, z))  # Cramer's rule inverts the innovation's covariance, whose rows these are
    inverse_x = scale * cross(y, z)
    inverse_y = scale * cross(z, x)
    inverse_z = scale * cross(x, y)

    gains = stack_array(scale, _GAIN_SIZE)
    for row in range(STATE_SIZE):
        with_position = _covariance_with(covariance, row, POSITION)
        gain = Vec(dot(inverse_x, with_position), dot(inverse_y, with_position), dot(inverse_z, with_position))
        _set_vec(gains, 3 * row, gain)
        state[row] = add_dot(state[row], gain, innovation)
    # Going backwards changes the covariance with the position only after its last use.
    for row in range(STATE_SIZE - 1, -1, -1):
        negated = -1.0 * _covariance_with(covariance, row, POSITION)
        for column in range(STATE_SIZE):  # LLVM unrolls a loop only if its bounds are constant
            if column >= row:
                index = _at(row, column)
                covariance[index] = add_dot(covariance[index], negated, _get_vec(gains, 3 * column))
    state[DRAG] = clamp(state[DRAG], MIN_DRAG, MAX_DRAG)


@kernel
def _gate(covariance: Rows[float], std: float) -> float:
    """Return the largest squared innovation that is accepted, in m²."""
    return GATE * (std**2 + _mean_variance(covariance, POSITION))


@kernel
def _is_plausible(ball: Ball) -> bool:
    return norm(ball.velocity) + BALL_RADIUS * norm(ball.spin) < MAX_SPEED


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
    if dot(innovation, innovation) > _gate(track.covariance, std):
        track.rejections += 1
        if track.rejections >= MAX_REJECTIONS:
            _start_track(track, stamp, position, std, estimate_spin)
        return
    track.sightings += 1
    track.rejections = 0
    track.last_stamp = stamp
    _correct(track.state, track.covariance, innovation, std**2, 1.0)
    ball = estimated_ball(track)
    if track.sightings == MIN_SIGHTINGS:
        topspin = clamp(-TOPSPIN_PER_SPEED * ball.velocity.y, -MAX_EXPECTED_TOPSPIN, MAX_EXPECTED_TOPSPIN)
        track.state[SPIN] = topspin if estimate_spin else 0.0
    if not _is_plausible(ball):
        _start_track(track, stamp, position, std, estimate_spin)


@kernel
def update_in_free_flight(
    state: Rows[Lanes],
    covariance: Rows[Lanes],
    bounced: Mask,
    seen: Mask,
    dt: Lanes,
    position: Vec,
    std: float,
    estimate_spin: bool,
) -> Mask:
    """Update one track in each lane with a sighting. Each track must already have `MIN_SIGHTINGS`.

    Args:
        state: The tracks' states.
        covariance: The tracks' covariances.
        bounced: Whether the ball has bounced on the near half.
        seen: Whether the lane has a sighting. If not, its track does not change.
        dt: The seconds from the estimate to the sighting.
        position: The measured position, in metres.
        std: The measurement's noise on each axis, in metres.
        estimate_spin: If false, the ball is assumed to have been struck with no spin.

    Returns:
        The lanes whose result is valid. The others need `update_with_position`, for a contact, a long gap, a rejected
        sighting or a divergence.
    """
    dt = where(seen, max(dt, 0.0), 0.0)
    ball = _get_ball(state, 0)
    materials = materials_with_drag(state[DRAG])
    moved = fly(ball, dt, materials)
    _set_ball(state, 0, moved)
    _propagate_through_flight(covariance, ball, dt, materials)
    _add_flight_noise(covariance, ball.spin, dt, bounced, estimate_spin)

    weight = where(seen, 1.0, 0.0)
    innovation = position - moved.position
    accepted = weight * dot(innovation, innovation) <= _gate(covariance, std)
    _correct(state, covariance, innovation, std**2, weight)
    flew_freely = (dt <= FORECAST_STEP) & is_clear_step(ball.position, moved.position)
    return flew_freely & accepted & _is_plausible(_get_ball(state, 0))


@kernel
def update_with_racket_normal(track: SpinTrack, normal: Vec) -> None:
    """Update the track with the unit normal of the player's racket, which has just struck the ball.

    In any stroke, the change in spin is SHELL / RADIUS × (the change in velocity × the normal). That gives a
    measurement along each of two axes in the racket's face. The ball before the stroke is taken to be `TYPICAL_RETURN`.
    """
    cross_covariance = stack_array(0.0, STATE_SIZE)
    horizontal = unit(cross(normal, UP))
    for axis in (horizontal, cross(normal, horizontal)):
        ball = estimated_ball(track)
        spin_per_velocity = INERTIA_RATIO / BALL_RADIUS * cross(normal, axis)
        velocity_change = ball.velocity - TYPICAL_RETURN.velocity
        innovation = dot(spin_per_velocity, velocity_change) - dot(axis, ball.spin - TYPICAL_RETURN.spin)
        for row in range(STATE_SIZE):
            with_spin = _covariance_with(track.covariance, row, SPIN)
            with_velocity = _covariance_with(track.covariance, row, VELOCITY)
            cross_covariance[row] = dot(axis, with_spin) - dot(spin_per_velocity, with_velocity)
        _, with_velocity, with_spin = _get_ball(cross_covariance, 0)
        state_variance = dot(axis, with_spin) - dot(spin_per_velocity, with_velocity)
        velocity_variance = TYPICAL_RETURN_SPEED_STD**2 + RACKET_NORMAL_STD**2 * dot(velocity_change, velocity_change)
        noise_variance = TYPICAL_RETURN_SPIN_STD**2 + (INERTIA_RATIO / BALL_RADIUS) ** 2 * velocity_variance
        inverse_variance = 1 / (state_variance + noise_variance)
        for row in range(STATE_SIZE):
            track.state[row] += cross_covariance[row] * inverse_variance * innovation
        _add_outer_product(track.covariance, -inverse_variance, cross_covariance)
