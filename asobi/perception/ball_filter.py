"""A Kalman filter for a ball on the floor, which a low camera sees far better across its view than along it."""

from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.physics.geometry import Point, cross, dot, norm

# All assumed.
KICK_GATE = 16.0  # squared standard deviations of surprise, beyond which the ball has been kicked
KICK = 2.0  # m/s, one standard deviation of that
SLIDE_TIME = 0.4  # s after a kick in which it may still be sliding
SLIDING, ROLLING, SWERVING = 3.5, 0.4, 0.1  # m/s² that the filter cannot foresee: along its path, and across


class BallTrack(Record):
    started: bool
    time: float  # s, of the last sighting
    kicked: float  # s, of the last sighting before its last kick
    position: Point  # m
    velocity: Point  # m/s
    spread: Annotated[Rows[float], 16]  # the covariance of x, y, vx and vy, row by row


@kernel
def _variance(track: BallTrack, first: int, second: int, a: Point, b: Point) -> float:
    """The covariance of a · (position or velocity) with b · (position or velocity). Position is 0, and velocity 2."""
    at, spread = 4 * first + second, track.spread
    return dot(a, complex(dot(complex(spread[at], spread[at + 1]), b), dot(complex(spread[at + 4], spread[at + 5]), b)))


@kernel
def _add(track: BallTrack, position: Point, velocity: Point, weight: float) -> None:
    """Add a multiple of the outer product of a state with itself."""
    parts = (position.real, position.imag, velocity.real, velocity.imag)
    for row in range(4):
        for column in range(4):
            track.spread[4 * row + column] += weight * parts[row] * parts[column]


@kernel
def coast(track: BallTrack, seconds: float, deceleration: float) -> tuple[Point, Point]:
    """Where it will be so long after its last sighting, and its velocity."""
    speed = norm(track.velocity)
    rolling = min(seconds, speed / deceleration)
    velocity = track.velocity * (1 - deceleration * rolling / speed) if speed else 0j
    return track.position + (track.velocity + velocity) * (rolling / 2), velocity


@kernel
def _predict(track: BallTrack, time: float, deceleration: float) -> None:
    elapsed, spread = time - track.time, track.spread
    track.position, track.velocity = coast(track, elapsed, deceleration)
    for index in range(8):
        spread[index] += elapsed * spread[index + 8]
    for index in range(8):
        spread[4 * (index // 2) + index % 2] += elapsed * spread[4 * (index // 2) + index % 2 + 2]
    speed = norm(track.velocity)
    along = track.velocity * (1 / speed) if speed else 1 + 0j
    sliding = track.kicked > 0 and time < track.kicked + SLIDE_TIME
    _add(
        track,
        along * (elapsed / 2),
        along,
        (elapsed * (SLIDING if sliding else ROLLING if track.kicked else SWERVING)) ** 2,
    )
    _add(track, along * (0.5j * elapsed), along * 1j, (elapsed * SWERVING) ** 2)


@kernel
def _correct(track: BallTrack, seen: Point, axis: Point, error: float) -> None:
    position = complex(_variance(track, 0, 0, 1 + 0j, axis), _variance(track, 0, 0, 1j, axis))
    velocity = complex(_variance(track, 2, 0, 1 + 0j, axis), _variance(track, 2, 0, 1j, axis))
    weight = 1 / (dot(position, axis) + error**2)
    surprise = weight * dot(seen - track.position, axis)
    track.position += surprise * position
    track.velocity += surprise * velocity
    _add(track, position, velocity, -weight)


@kernel
def _surprise(track: BallTrack, seen: Point, axis: Point, error: float) -> float:
    return dot(seen - track.position, axis) ** 2 / (_variance(track, 0, 0, axis, axis) + error**2)


@kernel
def follow_ball(track: BallTrack, time: float, seen: Point, blur: float, height: float, deceleration: float) -> None:
    """Take in a sighting, good to `blur` radians, from a camera over the origin, `height` above the ball's centre."""
    ray, slant = seen * (1 / norm(seen)), dot(seen, seen) + height**2
    along, across = blur * slant / height, blur * slant**0.5
    if not track.started:
        track.started, track.time, track.position = True, time, seen
        _add(track, ray, 0j, along**2)
        _add(track, ray * 1j, 0j, across**2)
        return
    elapsed = time - track.time
    _predict(track, time, deceleration)
    if _surprise(track, seen, ray, along) + _surprise(track, seen, ray * 1j, across) > KICK_GATE:
        _add(track, elapsed + 0j, 1 + 0j, KICK**2)
        _add(track, elapsed * 1j, 1j, KICK**2)
        track.kicked = max(track.time, 1e-9)
    _correct(track, seen, ray, along)
    _correct(track, seen, ray * 1j, across)
    track.time = time


@kernel
def crossing_of(track: BallTrack) -> tuple[float, float]:
    """The y at which the path of a ball that is coming meets x = 0, and the standard deviation of that."""
    velocity, wait = track.velocity, -track.position.real / track.velocity.real
    sideways = complex(-velocity.imag / velocity.real, 1)
    variance = _variance(track, 0, 0, sideways, sideways) + 2 * wait * _variance(track, 0, 2, sideways, sideways)
    variance += wait**2 * _variance(track, 2, 2, sideways, sideways)
    return cross(velocity, track.position) / velocity.real, max(variance, 0.0) ** 0.5
