"""A racket that translates along three axes and tilts about two, within limits on its position, speed and tilt."""

from math import cos, sin, sqrt
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.records import Record
from asobi.physics.vectors import StoredVec, Vec, clip_norm, dot, load_vec, store_vec

BRAKING_CLEARANCE = 0.002  # m inside the workspace at which braking aims to stop, because it acts in whole steps


class Racket(NamedTuple):
    position: Vec  # m, the middle of the face
    velocity: Vec  # m/s
    yaw: float  # rad from facing the player, towards +x
    pitch: float  # rad, upwards


class StoredRacket(Record):
    """A `Racket` in a record."""

    position: StoredVec
    velocity: StoredVec
    yaw: float
    pitch: float


class RacketLimits(Record):
    """The racket's workspace, its size, and how fast it can move."""

    low: StoredVec  # m, the workspace's corner with the lowest coordinates
    high: StoredVec  # m, the opposite corner
    home: StoredVec  # m, where the racket waits
    radius: float  # m, of the face
    max_speed: float  # m/s
    acceleration: float  # m/s²
    max_tilt: float  # rad, for both yaw and pitch
    tilt_rate: float  # rad/s


@kernel
def load_racket(stored: StoredRacket) -> Racket:
    return Racket(load_vec(stored.position), load_vec(stored.velocity), stored.yaw, stored.pitch)


@kernel
def store_racket(stored: StoredRacket, racket: Racket) -> None:
    store_vec(stored.position, racket.position)
    store_vec(stored.velocity, racket.velocity)
    stored.yaw = racket.yaw
    stored.pitch = racket.pitch


@kernel
def face_normal(yaw: float, pitch: float) -> Vec:
    """The unit normal of the racket's face."""
    return Vec(sin(yaw) * cos(pitch), cos(yaw) * cos(pitch), sin(pitch))


@kernel
def _stoppable_speed(
    wanted: float, position: float, speed: float, low: float, high: float, deceleration: float, period: float
) -> float:
    """The speed nearest to `wanted` with which one axis can end the step, and still stop between `low` and `high`."""
    coasted = position + speed * period / 2
    half_change = deceleration * period / 2
    room_above = high - BRAKING_CLEARANCE - coasted
    room_below = coasted - low - BRAKING_CLEARANCE
    max_up = sqrt(max(half_change**2 + 2 * deceleration * room_above, half_change**2)) - half_change
    max_down = sqrt(max(half_change**2 + 2 * deceleration * room_below, half_change**2)) - half_change
    return min(max(wanted, -max_down), max_up)


@kernel
def _stoppable_velocity(wanted: Vec, racket: Racket, limits: RacketLimits, period: float) -> Vec:
    """The velocity nearest to `wanted` from which the racket can still stop inside its workspace."""
    position = racket.position
    velocity = racket.velocity
    low = limits.low
    high = limits.high
    deceleration = limits.acceleration / sqrt(3.0)  # all three axes may need to brake at once
    return Vec(
        _stoppable_speed(wanted.x, position.x, velocity.x, low.x, high.x, deceleration, period),
        _stoppable_speed(wanted.y, position.y, velocity.y, low.y, high.y, deceleration, period),
        _stoppable_speed(wanted.z, position.z, velocity.z, low.z, high.z, deceleration, period),
    )


@kernel
def _next_tilt(tilt: float, wanted: float, limits: RacketLimits, period: float) -> float:
    goal = min(max(wanted, -limits.max_tilt), limits.max_tilt)
    max_change = limits.tilt_rate * period
    return min(max(goal, tilt - max_change), tilt + max_change)


@kernel
def step_racket(racket: Racket, velocity: Vec, yaw: float, pitch: float, limits: RacketLimits, period: float) -> Racket:
    """The racket `period` seconds later, as near to the commanded `velocity`, `yaw` and `pitch` as its limits allow.

    Braking for the edges of the workspace has priority. The acceleration that is left over goes towards `velocity`.
    """
    safe_velocity = _stoppable_velocity(racket.velocity, racket, limits, period)
    braking = safe_velocity - racket.velocity
    goal_velocity = _stoppable_velocity(clip_norm(velocity, limits.max_speed), racket, limits, period)
    wanted_change = goal_velocity - safe_velocity

    # Find the largest fraction of the wanted change that keeps the whole change within the acceleration limit.
    wanted_squared = max(dot(wanted_change, wanted_change), 1e-24)
    overlap = dot(braking, wanted_change)
    spare_squared = max((limits.acceleration * period) ** 2 - dot(braking, braking), 0.0)
    fraction = min((sqrt(overlap**2 + wanted_squared * spare_squared) - overlap) / wanted_squared, 1.0)

    end_velocity = safe_velocity + fraction * wanted_change
    end_position = racket.position + period / 2 * (racket.velocity + end_velocity)
    end_yaw = _next_tilt(racket.yaw, yaw, limits, period)
    end_pitch = _next_tilt(racket.pitch, pitch, limits, period)
    return Racket(end_position, end_velocity, end_yaw, end_pitch)


@kernel
def interpolate_racket(start: Racket, end: Racket, time: float, period: float) -> Racket:
    """The racket `time` seconds into a step of `period` seconds, with constant acceleration and rates of tilt."""
    fraction = time / period
    velocity = start.velocity + fraction * (end.velocity - start.velocity)
    yaw = start.yaw + fraction * (end.yaw - start.yaw)
    pitch = start.pitch + fraction * (end.pitch - start.pitch)
    return Racket(start.position + time / 2 * (start.velocity + velocity), velocity, yaw, pitch)
