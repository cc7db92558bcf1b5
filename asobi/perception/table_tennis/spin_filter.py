"""An extended Kalman filter for a table-tennis ball, which infers its spin from how it curves and how it bounces.

What the spin filter knows of a ball: position, velocity and spin, and the drag as a share of the nominal one.

The spin filter's prediction: a track and its covariance, carried through flights and bounces.
"""

from math import sqrt
from typing import Annotated, Any

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import (
    FAR_HALF,
    NEAR_HALF,
    NET,
    NOMINAL,
    RADIUS,
    SATURATION,
    SHELL,
    STRIDE,
    Ball,
    Materials,
    after_contact,
    approach,
    lift,
    off_table,
)
from asobi.physics.vectors import Triple, Vec, cross, dot, norm, store, unit

POSITION = 0
VELOCITY = 3
SPIN = 6
DRAG = 9
STATES = 10


class Track(Record):
    """All zeros has seen nothing."""

    sightings: int  # of this flight
    spins: bool  # it estimates the spin that the ball was struck with, and does not take it for zero
    strikes: int  # of them in a row that did not fit
    began: float  # s, the stamp of its first
    fitted: float  # s, the stamp of its last
    time: float  # s, of the estimate
    bounces: int  # on the near half
    landed: int  # the half on which it last bounced, or 0
    landing: Triple  # m, where it did
    state: Annotated[Rows[float], STATES]
    covariance: Annotated[Rows[float], STATES * STATES]
    scratch: Annotated[Rows[float], (STATES + 1) * STATES]


@kernel
def part_of(values: Any, start: int) -> Vec:
    return Vec(values[start], values[start + 1], values[start + 2])


@kernel
def _set_part(values: Any, start: int, part: Vec) -> None:
    values[start], values[start + 1], values[start + 2] = part


@kernel
def estimate(track: Track) -> Ball:
    return Ball(part_of(track.state, POSITION), part_of(track.state, VELOCITY), part_of(track.state, SPIN))


@kernel
def put_ball(values: Any, start: int, ball: Ball) -> None:
    _set_part(values, start + POSITION, ball.position)
    _set_part(values, start + VELOCITY, ball.velocity)
    _set_part(values, start + SPIN, ball.spin)


@kernel
def air(drag: float) -> Materials:
    """The nominal materials, with this share of their drag."""
    return Materials(drag * NOMINAL.drag, NOMINAL[1], NOMINAL[2], NOMINAL[3], NOMINAL[4], NOMINAL[5])


@kernel
def believed(track: Track) -> Materials:
    return air(track.state[DRAG])


@kernel
def doubt(track: Track, part: int) -> float:
    """The standard deviation of one component of the `POSITION`, `VELOCITY` or `SPIN`, on average."""
    diagonal = part * (STATES + 1)
    covariance = track.covariance
    step = STATES + 1
    return sqrt(abs(covariance[diagonal] + covariance[diagonal + step] + covariance[diagonal + 2 * step]) / 3)


@kernel
def widen(track: Track, part: int, variance: float) -> None:
    for index in range(part, part + 3):
        track.covariance[index * (STATES + 1)] += variance


# Standard deviations, round figures from a search on the balls that are for fitting.
RESTITUTION_DOUBT = 0.018
FRICTION_DOUBT = 0.024
GUSTS, DRIFT = 0.015, 4.0  # m/s and rad/s, in a second
# Heavy spin curves a ball little more than lighter spin, so its estimate is doubted by a share of itself: in a second
# of flight before the bounce, and at the bounce.
CURVE_DOUBT = 0.1
BOUNCE_DOUBT = 0.04
BLIND_GUSTS = 0.5  # m/s in a second, which must stand in for the Magnus force where spin is not estimated
BOUNCE_SPEED, BOUNCE_SPIN, NET_SPEED = 0.01, 2.0, 1.5  # m/s, rad/s and m/s that a contact adds


@kernel
def _spread(track: Track, ball: Ball, time: float, materials: Materials) -> None:
    """Carry the covariance through a flight: by the Jacobian from the left, and then from the right."""
    _, velocity, spin = ball
    speed = norm(velocity) + 1e-9
    turning = norm(spin) + 1e-9
    covariance = track.covariance
    factor = lift(speed, turning, materials)
    curve = cross(spin, velocity)
    easing = factor * SATURATION * RADIUS / ((speed + SATURATION * RADIUS * turning) * turning)
    for across, along, count in ((STATES, 1, STATES), (1, STATES, 6)):
        for line in range(count):
            at = line * along
            faster = Vec(covariance[at + 3 * across], covariance[at + 4 * across], covariance[at + 5 * across])
            turned = Vec(covariance[at + 6 * across], covariance[at + 7 * across], covariance[at + 8 * across])
            change = factor * (cross(spin, faster) + cross(turned, velocity)) - easing * dot(spin, turned) * curve
            change -= materials.drag * (speed * faster + dot(velocity, faster) / speed * velocity)
            change -= covariance[at + DRAG * across] * NOMINAL.drag * speed * velocity
            for axis, (moved, pushed) in enumerate(zip(faster + time / 2 * change, change)):  # noqa: B905
                covariance[at + (POSITION + axis) * across] += time * moved
                covariance[at + (VELOCITY + axis) * across] += time * pushed
    for row in range(SPIN, STATES):
        for column in range(SPIN):
            covariance[row * STATES + column] = covariance[column * STATES + row]
    widen(track, VELOCITY, (GUSTS if track.spins else BLIND_GUSTS) ** 2 * time)
    widen(track, SPIN, track.spins * (DRIFT + CURVE_DOUBT * turning * (not track.bounces)) ** 2 * time)


@kernel
def _through_bounce(ball: Ball, materials: Materials) -> Ball:
    """A ball that is near the table's top, as it would be at this moment had it bounced."""
    early = (RADIUS - ball.position.z) / min(ball.velocity.z, -0.3)
    position, velocity, spin = off_table(ball, materials)
    pull = Vec(0.0, 0.0, 0.0) - early * (velocity - ball.velocity)
    return Ball(position + pull, velocity, spin)


@kernel
def _bounce(track: Track, ball: Ball, materials: Materials) -> None:
    """Carry the covariance through a bounce, by differences one standard deviation either way of each of its factors.

    They span the bend between sliding and rolling, as a derivative would not.
    """
    covariance = track.covariance
    factors = track.scratch
    for column in range(STATES):  # Cholesky's, with a factor in each row
        for row in range(STATES):
            rest = covariance[row * STATES + column]
            for earlier in range(column):
                rest -= factors[earlier * STATES + row] * factors[earlier * STATES + column]
            pivot = factors[column * (STATES + 1)]
            factors[column * STATES + row] = (
                0.0 if row < column else sqrt(max(rest, 1e-14)) if row == column else rest / pivot
            )
    for index in range(STATES * STATES):
        covariance[index] = 0.0
    drag, magnus, restitution, friction, rubber, grip = materials
    for column in range(STATES + 2):
        at = min(column, STATES) * STATES
        if column >= STATES:
            for row in range(STATES):
                factors[at + row] = 0.0
        place = part_of(factors, at + POSITION)
        speed = part_of(factors, at + VELOCITY)
        spin = part_of(factors, at + SPIN)
        springier = RESTITUTION_DOUBT * (column == STATES)
        rougher = FRICTION_DOUBT * (column == STATES + 1)
        more = _through_bounce(
            Ball(ball.position + place, ball.velocity + speed, ball.spin + spin),
            Materials(drag, magnus, restitution + springier, friction + rougher, rubber, grip),
        )
        less = _through_bounce(
            Ball(ball.position - place, ball.velocity - speed, ball.spin - spin),
            Materials(drag, magnus, restitution - springier, friction - rougher, rubber, grip),
        )
        put_ball(factors, at, Ball(more.position - less.position, more.velocity - less.velocity, more.spin - less.spin))
        for row in range(DRAG):
            factors[at + row] /= 2
        for row in range(STATES):
            for other in range(STATES):
                covariance[row * STATES + other] += factors[at + row] * factors[at + other]
    widen(track, VELOCITY, BOUNCE_SPEED**2)
    widen(track, SPIN, (BOUNCE_SPIN + BOUNCE_DOUBT * norm(ball.spin)) ** 2)


@kernel
def predict(track: Track, stamp: float) -> None:
    ball = estimate(track)
    materials = believed(track)
    left = stamp - track.time
    while left > 0:
        met, taken, contact = approach(ball, min(left, STRIDE), materials)
        _spread(track, ball, taken, materials)
        if contact in (NEAR_HALF, FAR_HALF):
            _bounce(track, met, materials)
            track.bounces = track.bounces + (contact == NEAR_HALF)
            track.landed = contact
            store(track.landing, met.position)
        elif contact == NET:
            widen(track, VELOCITY, NET_SPEED**2)
        ball = after_contact(met, contact, materials)
        left = left - taken
    put_ball(track.state, 0, ball)
    track.time = max(stamp, track.time)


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
    track.sightings = 1
    track.strikes = 0
    track.bounces = 0
    track.landed = 0
    track.spins = spins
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
    shared = track.scratch
    covariance = track.covariance
    weight = 1 / variance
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
    track.sightings = track.sightings + 1
    track.strikes = 0
    track.fitted = stamp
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
        ball = estimate(track)
        lever = SHELL / RADIUS * cross(normal, axis)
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
