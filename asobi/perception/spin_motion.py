"""The spin filter's prediction: a track and its covariance, carried through flights and bounces."""

from math import sqrt

from asobi.core.kernel import kernel
from asobi.perception.spin_track import (
    DRAG,
    POSITION,
    SPIN,
    STATES,
    VELOCITY,
    Track,
    believed,
    estimate,
    part_of,
    put_ball,
    widen,
)
from asobi.physics.table_tennis.ball import (
    FAR_HALF,
    NEAR_HALF,
    NET,
    NOMINAL,
    RADIUS,
    SATURATION,
    STRIDE,
    Ball,
    Materials,
    after_contact,
    approach,
    lift,
    off_table,
)
from asobi.physics.vectors import Vec, cross, dot, norm, store

# Standard deviations, round figures from a search on the balls that are for fitting.
RESTITUTION_DOUBT, FRICTION_DOUBT = 0.018, 0.024
GUSTS, DRIFT = 0.015, 4.0  # m/s and rad/s, in a second
# Heavy spin curves a ball little more than lighter spin, so its estimate is doubted by a share of itself: in a second
# of flight before the bounce, and at the bounce.
CURVE_DOUBT, BOUNCE_DOUBT = 0.1, 0.04
BLIND_GUSTS = 0.5  # m/s in a second, which must stand in for the Magnus force where spin is not estimated
BOUNCE_SPEED, BOUNCE_SPIN, NET_SPEED = 0.01, 2.0, 1.5  # m/s, rad/s and m/s that a contact adds


@kernel
def _spread(track: Track, ball: Ball, time: float, materials: Materials) -> None:
    """Carry the covariance through a flight: by the Jacobian from the left, and then from the right."""
    _, velocity, spin = ball
    speed, turning, covariance = norm(velocity) + 1e-9, norm(spin) + 1e-9, track.covariance
    factor, curve = lift(speed, turning, materials), cross(spin, velocity)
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
    covariance, factors = track.covariance, track.scratch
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
        place, speed, spin = (
            part_of(factors, at + POSITION),
            part_of(factors, at + VELOCITY),
            part_of(factors, at + SPIN),
        )
        springier, rougher = RESTITUTION_DOUBT * (column == STATES), FRICTION_DOUBT * (column == STATES + 1)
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
    ball, materials, left = estimate(track), believed(track), stamp - track.time
    while left > 0:
        met, taken, contact = approach(ball, min(left, STRIDE), materials)
        _spread(track, ball, taken, materials)
        if contact in (NEAR_HALF, FAR_HALF):
            _bounce(track, met, materials)
            track.bounces, track.landed = track.bounces + (contact == NEAR_HALF), contact
            store(track.landing, met.position)
        elif contact == NET:
            widen(track, VELOCITY, NET_SPEED**2)
        ball, left = after_contact(met, contact, materials), left - taken
    put_ball(track.state, 0, ball)
    track.time = max(stamp, track.time)
