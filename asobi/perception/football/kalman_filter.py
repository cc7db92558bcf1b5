"""A Kalman filter for the positions of a football on the floor. All thresholds are assumed.

It keeps a full covariance, because a low camera measures far better across its line of sight than along it.
"""

from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.physics.geometry import Point, cross, dot, norm

KICK_GATE = 16.0  # a larger squared Mahalanobis distance of the innovation means that the ball has been kicked
KICK_SPEED_STD = 2.0  # m/s
SLIDE_TIME = 0.4  # s after a kick in which the ball may still be sliding
# The standard deviations of the acceleration that the filter cannot predict.
SLIDING_NOISE = 3.5  # m/s² along the path, just after a kick
ROLLING_NOISE = 0.4  # m/s² along the path, later
BASE_NOISE = 0.1  # m/s² across the path, and also along it before the first kick
# Where each part of the state starts in the covariance.
POSITION = 0
VELOCITY = 2


class BallTrack(Record):
    """The Kalman filter's estimate of a ball on the floor."""

    started: bool
    time: float  # s, of the last measurement
    kick_time: float  # s, of the last measurement before the last kick; 0 if there has been no kick
    position: Point  # m
    velocity: Point  # m/s
    covariance: Annotated[Rows[float], 16]  # of x, y, vx and vy, row by row


@kernel
def _covariance_along(track: BallTrack, first: int, second: int, a: Point, b: Point) -> float:
    """Return the covariance of a · first with b · second. `first` and `second` are each `POSITION` or `VELOCITY`."""
    start = 4 * first + second
    upper_row = complex(track.covariance[start], track.covariance[start + 1])
    lower_row = complex(track.covariance[start + 4], track.covariance[start + 5])
    return dot(a, complex(dot(upper_row, b), dot(lower_row, b)))


@kernel
def _add_outer_product(track: BallTrack, position: Point, velocity: Point, weight: float) -> None:
    """Add weight × v vᵀ to the covariance, where v is the state vector (position, velocity)."""
    vector = (position.real, position.imag, velocity.real, velocity.imag)
    for row in range(4):
        for column in range(4):
            track.covariance[4 * row + column] += weight * vector[row] * vector[column]


@kernel
def extrapolate_ball(track: BallTrack, seconds: float, deceleration: float) -> tuple[Point, Point]:
    """Return the position and the velocity at `seconds` after the last measurement. `deceleration` is in m/s²."""
    speed = norm(track.velocity)
    rolling_time = min(seconds, speed / deceleration)
    velocity = track.velocity * (1 - deceleration * rolling_time / speed) if speed else 0j
    return track.position + (track.velocity + velocity) * (rolling_time / 2), velocity


@kernel
def _predict(track: BallTrack, time: float, deceleration: float) -> None:
    dt = time - track.time
    track.position, track.velocity = extrapolate_ball(track, dt, deceleration)
    # The covariance P becomes F P Fᵀ: first its rows of position change, and then its columns of position.
    covariance = track.covariance
    for index in range(8):
        covariance[index] += dt * covariance[index + 8]
    for row in range(4):
        for column in range(2):
            covariance[4 * row + column] += dt * covariance[4 * row + column + 2]

    speed = norm(track.velocity)
    heading = track.velocity * (1 / speed) if speed else 1 + 0j
    if track.kick_time > 0 and time < track.kick_time + SLIDE_TIME:
        noise = SLIDING_NOISE
    elif track.kick_time:
        noise = ROLLING_NOISE
    else:
        noise = BASE_NOISE
    _add_outer_product(track, heading * (dt / 2), heading, (dt * noise) ** 2)
    _add_outer_product(track, heading * (0.5j * dt), heading * 1j, (dt * BASE_NOISE) ** 2)


@kernel
def _covariance_with_measurement(track: BallTrack, part: int, axis: Point) -> Point:
    """Return the covariances of the x and y of `POSITION` or `VELOCITY` with the position along `axis`."""
    x = _covariance_along(track, part, POSITION, 1 + 0j, axis)
    y = _covariance_along(track, part, POSITION, 1j, axis)
    return complex(x, y)


@kernel
def _correct(track: BallTrack, measured: Point, axis: Point, std: float) -> None:
    """Update the track with the component of a measurement along a unit `axis`."""
    with_position = _covariance_with_measurement(track, POSITION, axis)
    with_velocity = _covariance_with_measurement(track, VELOCITY, axis)
    inverse_innovation_variance = 1 / (dot(with_position, axis) + std**2)
    weighted_innovation = inverse_innovation_variance * dot(measured - track.position, axis)
    track.position += weighted_innovation * with_position
    track.velocity += weighted_innovation * with_velocity
    _add_outer_product(track, with_position, with_velocity, -inverse_innovation_variance)


@kernel
def _squared_mahalanobis(track: BallTrack, measured: Point, axis: Point, std: float) -> float:
    """The squared innovation along a unit `axis`, divided by its variance."""
    innovation = dot(measured - track.position, axis)
    return innovation**2 / (_covariance_along(track, POSITION, POSITION, axis, axis) + std**2)


@kernel
def update_ball_track(
    track: BallTrack, time: float, measured: Point, angle_std: float, height: float, deceleration: float
) -> None:
    """Update the track with one measurement from a camera that is over the origin.

    Args:
        track: The track, which is all zero before its first measurement.
        time: The measurement's time, in seconds.
        measured: The ball's position, in metres.
        angle_std: The error of the direction to the ball, in radians.
        height: The camera's height above the ball's centre, in metres.
        deceleration: That of a rolling ball, in m/s².
    """
    along = measured * (1 / norm(measured))
    across = along * 1j
    squared_range = dot(measured, measured) + height**2
    along_std = angle_std * squared_range / height
    across_std = angle_std * squared_range**0.5
    if not track.started:
        track.started = True
        track.time = time
        track.position = measured
        _add_outer_product(track, along, 0j, along_std**2)
        _add_outer_product(track, across, 0j, across_std**2)
        return
    dt = time - track.time
    _predict(track, time, deceleration)
    distance = _squared_mahalanobis(track, measured, along, along_std)
    distance += _squared_mahalanobis(track, measured, across, across_std)
    if distance > KICK_GATE:
        _add_outer_product(track, dt + 0j, 1 + 0j, KICK_SPEED_STD**2)
        _add_outer_product(track, dt * 1j, 1j, KICK_SPEED_STD**2)
        track.kick_time = max(track.time, 1e-9)
    _correct(track, measured, along, along_std)
    _correct(track, measured, across, across_std)
    track.time = time


@kernel
def predict_crossing(track: BallTrack) -> tuple[float, float]:
    """Return the y (m) at which the path of an approaching ball crosses x = 0, and its standard deviation."""
    velocity = track.velocity
    time_left = -track.position.real / track.velocity.real
    gradient = complex(-velocity.imag / velocity.real, 1)  # of the crossing's y with respect to the position
    variance = _covariance_along(track, POSITION, POSITION, gradient, gradient)
    variance += 2 * time_left * _covariance_along(track, POSITION, VELOCITY, gradient, gradient)
    variance += time_left**2 * _covariance_along(track, VELOCITY, VELOCITY, gradient, gradient)
    return cross(velocity, track.position) / velocity.real, max(variance, 0.0) ** 0.5
