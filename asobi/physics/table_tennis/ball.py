"""A table-tennis ball in the air. The origin is the middle of the table's top, with x across, y along and z up.

Drag, and a Magnus force that saturates with spin. Both constants are fitted to Sony AI's match data (Nature, 2026).

A ball's rebound from the table, the net and a racket, after Nakashima, Ogawa, Kobayashi and Hayakawa (2010).

A `normal` is a unit vector that points at the ball.

The table and its net (ITTF), and a ball's flight up to its next contact with them.
"""

from math import copysign, inf, sqrt
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.records import Record
from asobi.physics.vectors import GRAVITY, UP, Triple, Vec, across, cross, dot, load, norm, shortened, store, unit

RADIUS = 0.02  # m (ITTF)
SATURATION = 2.44  # the Magnus constant is divided by 1 + this × the ratio of the ball's surface speed to its speed


class Ball(NamedTuple):
    position: Vec  # m
    velocity: Vec  # m/s
    spin: Vec  # rad/s. Flying towards -y, a positive x is topspin.


class StoredBall(Record):
    position: Triple
    velocity: Triple
    spin: Triple


class Materials(NamedTuple):
    """The restitutions are those of a very slow impact."""

    drag: float  # 1/m
    magnus: float
    table_restitution: float
    table_friction: float
    racket_restitution: float
    racket_grip: float


NOMINAL = Materials(0.135, 0.00465, 0.98, 0.25, 0.914, 0.71)
"""Those of the contacts are Sony AI's (Conti et al., 2026)."""


@kernel
def load_ball(stored: StoredBall) -> Ball:
    return Ball(load(stored.position), load(stored.velocity), load(stored.spin))


@kernel
def store_ball(stored: StoredBall, ball: Ball) -> None:
    store(stored.position, ball.position)
    store(stored.velocity, ball.velocity)
    store(stored.spin, ball.spin)


@kernel
def lift(speed: float, spin: float, materials: Materials) -> float:
    """The factor on spin × velocity."""
    return materials.magnus * speed / (speed + SATURATION * RADIUS * spin + 1e-12)


@kernel
def acceleration(velocity: Vec, spin: Vec, materials: Materials) -> Vec:
    speed = norm(velocity)
    magnus = lift(speed, norm(spin), materials) * cross(spin, velocity)
    return magnus - materials.drag * speed * velocity - Vec(0.0, 0.0, GRAVITY)


@kernel
def fly(ball: Ball, time: float, materials: Materials) -> Ball:
    """One step of the midpoint rule, with nothing in the way. It may be negative. Spin does not decay."""
    position, velocity, spin = ball
    first = acceleration(velocity, spin, materials)
    middle = acceleration(velocity + time / 2 * first, spin, materials)
    return Ball(position + time * velocity + time**2 / 6 * (first + 2.0 * middle), velocity + time * middle, spin)


SHELL = 1.5  # m r² / I
ROLLING = 1 / (1 + SHELL)  # the share of its slip that a ball must lose in speed to roll
PERFECT_GRIP = 2 * ROLLING  # which reverses the slip. Any more would give the ball energy.
TABLE_SOFTENING, RACKET_SOFTENING = 0.02, 0.0226  # restitution lost for each m/s of the impact (Sony AI)
NET_RESTITUTION = 0.05  # Sony AI
DEADEST = 0.3  # restitution, however hard the impact
STEEPEST = 0.8  # the sine of the greatest angle between a planned stroke's normal and its push


@kernel
def slip(velocity: Vec, spin: Vec, normal: Vec) -> Vec:
    """The velocity of the ball's point of contact along the surface."""
    return across(velocity, normal) - RADIUS * cross(spin, normal)


@kernel
def rebound(ball: Ball, normal: Vec, surface: Vec, restitution: float, grip: float) -> Ball:
    """Off a surface with the velocity `surface`. `grip` is the share of the slip that the ball's velocity loses."""
    relative = ball.velocity - surface
    sliding = slip(relative, ball.spin, normal)
    velocity = ball.velocity - grip * sliding - (1 + restitution) * dot(relative, normal) * normal
    return Ball(ball.position, velocity, ball.spin + SHELL * grip / RADIUS * cross(normal, sliding))


@kernel
def off_table(ball: Ball, materials: Materials) -> Ball:
    """It slides throughout, or leaves rolling."""
    fall = -ball.velocity.z
    restitution = min(max(materials.table_restitution - TABLE_SOFTENING * fall, DEADEST), 1.0)
    sliding = norm(slip(ball.velocity, ball.spin, UP))
    grip = min(materials.table_friction * (1 + restitution) * abs(fall) / max(sliding, 1e-9), ROLLING)
    return rebound(ball, UP, Vec(0.0, 0.0, 0.0), restitution, grip)


@kernel
def off_net(ball: Ball, normal: Vec) -> Ball:
    return rebound(ball, normal, Vec(0.0, 0.0, 0.0), NET_RESTITUTION, ROLLING * normal.y**2)


@kernel
def off_racket(ball: Ball, normal: Vec, racket: Vec, materials: Materials) -> Ball:
    """`racket` is its velocity. Rubber springs back, so its grip is more than rolling takes."""
    closing = dot(racket - ball.velocity, normal)
    restitution = min(max(materials.racket_restitution - RACKET_SOFTENING * closing, DEADEST), 1.0)
    return rebound(ball, normal, racket, restitution, min(materials.racket_grip, PERFECT_GRIP))


@kernel
def stroke_for(ball: Ball, velocity: Vec, spin: Vec, materials: Materials) -> tuple[Vec, Vec]:
    """The inverse of `off_racket`: the normal and the racket's velocity that send `ball` off as wanted.

    The velocity is met. No stroke changes the spin about the direction of its push, so that part is not.
    """
    push = velocity - ball.velocity
    forward = unit(push)
    lean = shortened(RADIUS / SHELL / max(norm(push), 1e-9) * cross(spin - ball.spin, forward), STEEPEST)
    normal = sqrt(1 - dot(lean, lean)) * forward + lean
    rise = 1 + materials.racket_restitution  # the push along the normal is (rise - softening × closing) × closing
    closing = (rise - sqrt(max(rise**2 - 4 * RACKET_SOFTENING * dot(push, normal), 0.0))) / (2 * RACKET_SOFTENING)
    brush = slip(ball.velocity, ball.spin, normal) + 1 / materials.racket_grip * across(push, normal)
    return normal, brush + (dot(ball.velocity, normal) + closing) * normal


HALF_WIDTH, HALF_LENGTH, HEIGHT = 0.7625, 1.37, 0.76  # m
NET_HEIGHT, NET_HALF_WIDTH = 0.1525, 0.915  # m
STRIDE = 0.04  # s, the longest step of a forecast. It errs by under 1 mm over an amateur's flight.
SLOWEST_BOUNCE = 0.05  # m/s, so that a ball never comes to rest in ever shorter hops

NOTHING, NET, NEAR_HALF, FAR_HALF, BESIDE = range(5)
"""Contacts. The near half is the robot's. A ball that is `BESIDE` the table has fallen to its level, and goes on."""


@kernel
def _crossing(gap: float, rate: float, end: float, time: float) -> float:
    """When a `gap` that changes at `rate`, and is a negative `end` after `time`, closes; as a parabola."""
    bend = 2 * (end - gap - rate * time) / time**2
    root = sqrt(max(rate**2 - 2 * bend * gap, 0.0))
    return min(2 * gap / (root - rate) if rate < 0 else (rate + root) / -bend, time)


@kernel
def _net_normal(ball: Ball) -> Vec:
    """For a ball that is one radius from the net's plane: of the mesh or the cord, or zero if it passes."""
    position, velocity, _ = ball
    above = (position.z + velocity.z * RADIUS / abs(velocity.y) - NET_HEIGHT) / RADIUS
    if above >= 1 or position.z < 0 or abs(position.x) > NET_HALF_WIDTH:
        return Vec(0.0, 0.0, 0.0)
    return Vec(0.0, copysign(sqrt(1 - max(above, 0.0) ** 2), position.y), max(above, 0.0))


@kernel
def approach(ball: Ball, time: float, materials: Materials) -> tuple[Ball, float, int]:
    """Fly for up to `time`, to the moment before any contact: the ball then, the time taken, and the contact."""
    start = ball.position
    speed = ball.velocity
    after = fly(ball, time, materials)
    side = copysign(1.0, start.y)
    to_top = inf
    to_net = inf
    if start.z >= RADIUS > after.position.z and (start.z > RADIUS or speed.z > 0):
        to_top = _crossing(start.z - RADIUS, speed.z, after.position.z - RADIUS, time)
    if side * start.y > RADIUS >= side * after.position.y:
        to_net = _crossing(side * start.y - RADIUS, side * speed.y, side * after.position.y - RADIUS, time)
    if to_net < to_top:
        (x, _, z), velocity, spin = fly(ball, to_net, materials)
        met = Ball(Vec(x, side * RADIUS, z), velocity, spin)
        if dot(_net_normal(met), velocity) < 0:
            return met, to_net, NET
    if to_top == inf:
        return after, time, NOTHING
    (x, y, _), velocity, spin = fly(ball, to_top, materials)
    contact = BESIDE if abs(x) > HALF_WIDTH or abs(y) > HALF_LENGTH else NEAR_HALF if y < 0 else FAR_HALF
    return Ball(Vec(x, y, RADIUS), velocity, spin), to_top, contact


@kernel
def after_contact(ball: Ball, contact: int, materials: Materials) -> Ball:
    if contact == NET:
        return off_net(ball, _net_normal(ball))
    if contact not in (NEAR_HALF, FAR_HALF):
        return ball
    position, velocity, spin = off_table(ball, materials)
    return Ball(position, Vec(velocity.x, velocity.y, max(velocity.z, SLOWEST_BOUNCE)), spin)


@kernel
def travel(ball: Ball, time: float, materials: Materials) -> Ball:
    """The ball so much later, bounces and all. There is no floor."""
    while time > 0:
        ball, taken, contact = approach(ball, min(time, STRIDE), materials)
        ball = after_contact(ball, contact, materials)
        time = time - taken
    return ball


@kernel
def next_landing(ball: Ball, materials: Materials) -> tuple[Ball, float, int]:
    """As `approach`, to where it next falls to the table's level, off the net if it meets that."""
    time = 0.0
    while ball.position.z > RADIUS or (ball.position.z == RADIUS and ball.velocity.z > 0):
        ball, taken, contact = approach(ball, STRIDE, materials)
        time += taken
        if contact >= NEAR_HALF:
            return ball, time, contact
        ball = after_contact(ball, contact, materials)
    return ball, time, BESIDE
