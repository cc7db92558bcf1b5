"""A racket with three translations and two tilts, and the limits that it is held to."""

from math import cos, sin, sqrt
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.records import Record
from asobi.physics.vectors import Triple, Vec, dot, load, norm, shortened, store

CLEARANCE = 0.002  # m inside the workspace at which braking aims, since it goes in whole steps


class Racket(NamedTuple):
    position: Vec  # m, of the middle of its face
    velocity: Vec  # m/s
    yaw: float  # rad from facing the player, towards +x
    pitch: float  # rad, upwards


class StoredRacket(Record):
    position: Triple
    velocity: Triple
    yaw: float
    pitch: float


class Reach(Record):
    low: Triple  # m
    high: Triple
    home: Triple
    radius: float  # m, of its face
    max_speed: float  # m/s
    acceleration: float  # m/s²
    max_tilt: float  # rad
    tilt_rate: float  # rad/s


@kernel
def load_racket(stored: StoredRacket) -> Racket:
    return Racket(load(stored.position), load(stored.velocity), stored.yaw, stored.pitch)


@kernel
def store_racket(stored: StoredRacket, racket: Racket) -> None:
    store(stored.position, racket.position)
    store(stored.velocity, racket.velocity)
    stored.yaw = racket.yaw
    stored.pitch = racket.pitch


@kernel
def face(yaw: float, pitch: float) -> Vec:
    """The unit normal."""
    return Vec(sin(yaw) * cos(pitch), cos(yaw) * cos(pitch), sin(pitch))


@kernel
def _stoppable(
    wanted: float, place: float, speed: float, low: float, high: float, brake: float, period: float
) -> float:
    """The speed nearest to `wanted` with which one axis can end the step, and still stop between its ends."""
    coasted = place + speed * period / 2
    step = brake * period / 2
    up = sqrt(max(step**2 + 2 * brake * (high - CLEARANCE - coasted), step**2)) - step
    down = sqrt(max(step**2 + 2 * brake * (coasted - low - CLEARANCE), step**2)) - step
    return min(max(wanted, -down), up)


@kernel
def _inside(wanted: Vec, racket: Racket, reach: Reach, period: float) -> Vec:
    place = racket.position
    speed = racket.velocity
    low = reach.low
    high = reach.high
    brake = reach.acceleration / sqrt(3.0)  # all three axes may need to at once
    return Vec(
        _stoppable(wanted.x, place.x, speed.x, low.x, high.x, brake, period),
        _stoppable(wanted.y, place.y, speed.y, low.y, high.y, brake, period),
        _stoppable(wanted.z, place.z, speed.z, low.z, high.z, brake, period),
    )


@kernel
def _tilted(tilt: float, wanted: float, reach: Reach, period: float) -> float:
    step = reach.tilt_rate * period
    return min(max(min(max(wanted, -reach.max_tilt), reach.max_tilt), tilt - step), tilt + step)


@kernel
def steered(racket: Racket, velocity: Vec, yaw: float, pitch: float, reach: Reach, period: float) -> Racket:
    """The racket one `period` on, having gone as far towards a velocity and two tilts as its limits allow.

    Braking for the workspace's ends comes first, and what is left of the acceleration goes towards `velocity`.
    """
    safe = _inside(racket.velocity, racket, reach, period)
    braking = safe - racket.velocity
    rest = _inside(shortened(velocity, reach.max_speed), racket, reach, period) - safe
    length = max(norm(rest), 1e-12)
    along = dot(braking, rest) / length
    spare = (reach.acceleration * period) ** 2 - dot(braking, braking)
    end = safe + min((sqrt(along**2 + max(spare, 0.0)) - along) / length, 1.0) * rest
    position = racket.position + period / 2 * (racket.velocity + end)
    return Racket(position, end, _tilted(racket.yaw, yaw, reach, period), _tilted(racket.pitch, pitch, reach, period))


@kernel
def between(start: Racket, end: Racket, time: float, period: float) -> Racket:
    """So long into a step, in which its acceleration and its rates of tilt are constant."""
    share = time / period
    velocity = start.velocity + share * (end.velocity - start.velocity)
    yaw = start.yaw + share * (end.yaw - start.yaw)
    pitch = start.pitch + share * (end.pitch - start.pitch)
    return Racket(start.position + time / 2 * (start.velocity + velocity), velocity, yaw, pitch)
