"""A table-tennis ball: its flight, its bounces, and its path up to the next contact with the table or the net.

The origin is the middle of the table's top, with x across the table, y along it and z up. The robot's half has y < 0.

In flight the ball feels gravity, drag, and a Magnus force that saturates with spin. The constants of the last two are
fitted to Sony AI's match data (Nature, 2026). Bounces follow Nakashima, Ogawa, Kobayashi and Hayakawa (2010). The
`normal` of a surface is a unit vector that points at the ball.
"""

from math import copysign, inf, sqrt
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.records import Record
from asobi.physics.vectors import (
    GRAVITY,
    UP,
    StoredVec,
    Vec,
    add_scaled,
    clip_norm,
    cross,
    dot,
    load_vec,
    norm,
    perpendicular_part,
    store_vec,
    unit,
)

# The ITTF's dimensions, in metres.
BALL_RADIUS = 0.02
TABLE_HALF_WIDTH = 0.7625
TABLE_HALF_LENGTH = 1.37
TABLE_HEIGHT = 0.76
NET_HEIGHT = 0.1525
NET_HALF_WIDTH = 0.915

MAGNUS_SATURATION = 2.44  # the Magnus constant is divided by 1 + this × (the ball's surface speed / its speed)
INERTIA_RATIO = 1.5  # m r² / I, for a thin spherical shell

# A surface's grip is the fraction of the slip velocity that a bounce takes from the ball's velocity.
ROLLING_GRIP = 1 / (1 + INERTIA_RATIO)  # the ball leaves rolling, with no slip
MAX_GRIP = 2 * ROLLING_GRIP  # the slip is reversed; more grip would add energy to the ball

TABLE_RESTITUTION_SLOPE = 0.02  # the restitution that is lost for each m/s of impact speed (Sony AI)
RACKET_RESTITUTION_SLOPE = 0.0226  # the same for a racket (Sony AI)
NET_RESTITUTION = 0.05  # Sony AI
MIN_RESTITUTION = 0.3  # of the table and a racket, however hard the impact
MIN_BOUNCE_SPEED = 0.05  # m/s, so that a ball never makes an endless series of shorter and shorter bounces
MAX_STROKE_TILT = 0.8  # the sine of the largest angle between a solved stroke's normal and its impulse
FORECAST_STEP = 0.04  # s, the longest integration step. Its error is under 1 mm over an amateur's shot.

NO_CONTACT, NET, NEAR_HALF, FAR_HALF, BESIDE_TABLE = range(5)
"""The kinds of contact. The near half is the robot's. A ball that reaches table height `BESIDE_TABLE` flies on."""


class Ball(NamedTuple):
    position: Vec  # m
    velocity: Vec  # m/s
    spin: Vec  # rad/s. For a ball that flies towards -y, a positive x is topspin.


class StoredBall(Record):
    """A `Ball` in a record."""

    position: StoredVec
    velocity: StoredVec
    spin: StoredVec


class Materials(NamedTuple):
    """The constants of flight and of bounces. The restitutions are those of a very slow impact."""

    drag: float  # 1/m
    magnus: float
    table_restitution: float
    table_friction: float
    racket_restitution: float
    racket_grip: float


NOMINAL_MATERIALS = Materials(
    drag=0.135, magnus=0.00465, table_restitution=0.98, table_friction=0.25, racket_restitution=0.914, racket_grip=0.71
)
"""The constants of the table and the racket are Sony AI's (Conti et al., 2026)."""


@kernel
def load_ball(stored: StoredBall) -> Ball:
    return Ball(load_vec(stored.position), load_vec(stored.velocity), load_vec(stored.spin))


@kernel
def store_ball(stored: StoredBall, ball: Ball) -> None:
    store_vec(stored.position, ball.position)
    store_vec(stored.velocity, ball.velocity)
    store_vec(stored.spin, ball.spin)


# Free flight.


@kernel
def magnus_factor(speed: float, spin: float, materials: Materials) -> float:
    """The factor that turns spin × velocity into the Magnus acceleration. `speed` is in m/s, and `spin` in rad/s."""
    return materials.magnus * speed / (speed + (MAGNUS_SATURATION * BALL_RADIUS * spin + 1e-12))


@kernel
def acceleration(velocity: Vec, spin: Vec, materials: Materials) -> Vec:
    """The acceleration of a ball in the air, in m/s²."""
    speed = norm(velocity)
    drag_and_gravity = add_scaled(Vec(0.0, 0.0, -GRAVITY), -materials.drag * speed, velocity)
    return add_scaled(drag_and_gravity, magnus_factor(speed, norm(spin), materials), cross(spin, velocity))


@kernel
def fly(ball: Ball, time: float, materials: Materials) -> Ball:
    """The ball after one midpoint-rule step of `time` seconds, which may be negative.

    Obstacles are ignored, and spin does not decay.
    """
    position, velocity, spin = ball
    start_acceleration = acceleration(velocity, spin, materials)
    mid_acceleration = acceleration(add_scaled(velocity, time / 2, start_acceleration), spin, materials)
    mean_velocity = add_scaled(velocity, time * (1 / 6), add_scaled(start_acceleration, 2.0, mid_acceleration))
    return Ball(add_scaled(position, time, mean_velocity), add_scaled(velocity, time, mid_acceleration), spin)


# Bounces.


@kernel
def _slip_velocity(velocity: Vec, spin: Vec, normal: Vec) -> Vec:
    """The velocity with which the ball's point of contact slides along a surface."""
    return perpendicular_part(velocity, normal) - BALL_RADIUS * cross(spin, normal)


@kernel
def _bounce(ball: Ball, normal: Vec, surface_velocity: Vec, restitution: float, grip: float) -> Ball:
    relative_velocity = ball.velocity - surface_velocity
    slip = _slip_velocity(relative_velocity, ball.spin, normal)
    velocity = ball.velocity - grip * slip - (1 + restitution) * dot(relative_velocity, normal) * normal
    spin = ball.spin + INERTIA_RATIO * grip / BALL_RADIUS * cross(normal, slip)
    return Ball(ball.position, velocity, spin)


@kernel
def bounce_off_table(ball: Ball, materials: Materials) -> Ball:
    """The ball just after a bounce on the table. It either slides throughout the contact, or leaves rolling."""
    impact_speed = -ball.velocity.z
    restitution = min(max(materials.table_restitution - TABLE_RESTITUTION_SLOPE * impact_speed, MIN_RESTITUTION), 1.0)
    slip_speed = norm(_slip_velocity(ball.velocity, ball.spin, UP))
    sliding_grip = materials.table_friction * (1 + restitution) * abs(impact_speed) / max(slip_speed, 1e-9)
    return _bounce(ball, UP, Vec(0.0, 0.0, 0.0), restitution, min(sliding_grip, ROLLING_GRIP))


@kernel
def bounce_off_net(ball: Ball, normal: Vec) -> Ball:
    """The ball just after it hits the net's mesh or its cord."""
    return _bounce(ball, normal, Vec(0.0, 0.0, 0.0), NET_RESTITUTION, ROLLING_GRIP * normal.y**2)


@kernel
def bounce_off_racket(ball: Ball, normal: Vec, racket_velocity: Vec, materials: Materials) -> Ball:
    """The ball just after a racket hits it. Rubber springs back sideways, so its grip is above `ROLLING_GRIP`."""
    impact_speed = dot(racket_velocity - ball.velocity, normal)
    restitution = min(max(materials.racket_restitution - RACKET_RESTITUTION_SLOPE * impact_speed, MIN_RESTITUTION), 1.0)
    return _bounce(ball, normal, racket_velocity, restitution, min(materials.racket_grip, MAX_GRIP))


@kernel
def solve_stroke(ball: Ball, velocity: Vec, spin: Vec, materials: Materials) -> tuple[Vec, Vec]:
    """The racket's normal and velocity that give `ball` a new `velocity` and `spin`. This inverts `bounce_off_racket`.

    The velocity is achieved. The spin about the direction of the impulse is not, because no stroke can change it.
    """
    impulse = velocity - ball.velocity  # for each unit of mass
    forward = unit(impulse)
    ideal_tilt = BALL_RADIUS / INERTIA_RATIO / max(norm(impulse), 1e-9) * cross(spin - ball.spin, forward)
    tilt = clip_norm(ideal_tilt, MAX_STROKE_TILT)
    normal = sqrt(1 - dot(tilt, tilt)) * forward + tilt

    # The impulse along the normal is (gain - slope × impact_speed) × impact_speed. Solve that quadratic.
    gain = 1 + materials.racket_restitution
    discriminant = gain**2 - 4 * RACKET_RESTITUTION_SLOPE * dot(impulse, normal)
    impact_speed = (gain - sqrt(max(discriminant, 0.0))) / (2 * RACKET_RESTITUTION_SLOPE)

    slip = _slip_velocity(ball.velocity, ball.spin, normal)
    tangential_velocity = slip + 1 / materials.racket_grip * perpendicular_part(impulse, normal)
    return normal, tangential_velocity + (dot(ball.velocity, normal) + impact_speed) * normal


# Flight over the table and the net.


@kernel
def _time_of_impact(gap: float, rate: float, end_gap: float, time: float) -> float:
    """When a gap reaches zero, on the parabola that starts at `gap` with the slope `rate`.

    The parabola passes through `end_gap`, which is negative, after `time`.
    """
    curvature = 2 * (end_gap - gap - rate * time) / time**2
    root = sqrt(max(rate**2 - 2 * curvature * gap, 0.0))
    if rate < 0:
        return min(2 * gap / (root - rate), time)
    return min((rate + root) / -curvature, time)


@kernel
def _net_normal(ball: Ball) -> Vec:
    """The normal of the mesh or the cord, for a ball that is one radius from the net's plane. It is zero for a miss."""
    position, velocity, _ = ball
    radii_above_net = (position.z + velocity.z * BALL_RADIUS / abs(velocity.y) - NET_HEIGHT) / BALL_RADIUS
    if radii_above_net >= 1 or position.z < 0 or abs(position.x) > NET_HALF_WIDTH:
        return Vec(0.0, 0.0, 0.0)
    upward = max(radii_above_net, 0.0)
    return Vec(0.0, copysign(sqrt(1 - upward**2), position.y), upward)


@kernel
def _contact_at_table_height(x: float, y: float) -> int:
    if abs(x) > TABLE_HALF_WIDTH or abs(y) > TABLE_HALF_LENGTH:
        return BESIDE_TABLE
    return NEAR_HALF if y < 0 else FAR_HALF


@kernel
def is_clear_step(start: Vec, end: Vec) -> bool:
    """Whether a step crosses neither the table's level nor the net's plane, so that it can have no contact."""
    clear_of_table = (end.z >= BALL_RADIUS) | (start.z < BALL_RADIUS)
    clear_of_net = (min(start.y, end.y) > BALL_RADIUS) | (max(start.y, end.y) < -BALL_RADIUS)
    return (clear_of_net | (abs(start.y) <= BALL_RADIUS)) & clear_of_table


@kernel
def fly_until_contact(ball: Ball, time: float, materials: Materials) -> tuple[Ball, float, int]:
    """Fly for one step of `time` seconds, but stop just before any contact.

    Returns the ball at that moment, the seconds that it flew, and the kind of contact.
    """
    start = ball.position
    start_velocity = ball.velocity
    unobstructed = fly(ball, time, materials)
    end = unobstructed.position
    side = copysign(1.0, start.y)

    time_to_table = inf
    if start.z >= BALL_RADIUS > end.z and (start.z > BALL_RADIUS or start_velocity.z > 0):
        time_to_table = _time_of_impact(start.z - BALL_RADIUS, start_velocity.z, end.z - BALL_RADIUS, time)
    time_to_net = inf
    if side * start.y > BALL_RADIUS >= side * end.y:
        gap = side * start.y - BALL_RADIUS
        time_to_net = _time_of_impact(gap, side * start_velocity.y, side * end.y - BALL_RADIUS, time)

    if time_to_net < time_to_table:
        (x, _, z), velocity, spin = fly(ball, time_to_net, materials)
        at_net = Ball(Vec(x, side * BALL_RADIUS, z), velocity, spin)
        if dot(_net_normal(at_net), velocity) < 0:
            return at_net, time_to_net, NET
    if time_to_table == inf:
        return unobstructed, time, NO_CONTACT
    (x, y, _), velocity, spin = fly(ball, time_to_table, materials)
    return Ball(Vec(x, y, BALL_RADIUS), velocity, spin), time_to_table, _contact_at_table_height(x, y)


@kernel
def resolve_contact(ball: Ball, contact: int, materials: Materials) -> Ball:
    """The ball just after a contact that `fly_until_contact` found."""
    if contact == NET:
        return bounce_off_net(ball, _net_normal(ball))
    if contact not in (NEAR_HALF, FAR_HALF):
        return ball
    position, velocity, spin = bounce_off_table(ball, materials)
    return Ball(position, Vec(velocity.x, velocity.y, max(velocity.z, MIN_BOUNCE_SPEED)), spin)


@kernel
def fly_with_bounces(ball: Ball, time: float, materials: Materials) -> Ball:
    """The ball `time` seconds later, after any bounces off the table and the net. There is no floor."""
    while time > 0:
        ball, elapsed, contact = fly_until_contact(ball, min(time, FORECAST_STEP), materials)
        ball = resolve_contact(ball, contact, materials)
        time = time - elapsed
    return ball


@kernel
def next_landing(ball: Ball, materials: Materials) -> tuple[Ball, float, int]:
    """Fly until the ball next falls to the table's height. On the way it bounces off the net, if it hits that.

    Returns the ball just before it lands, the seconds that it flew, and the kind of contact.
    """
    time = 0.0
    while ball.position.z > BALL_RADIUS or (ball.position.z == BALL_RADIUS and ball.velocity.z > 0):
        ball, elapsed, contact = fly_until_contact(ball, FORECAST_STEP, materials)
        time += elapsed
        if contact >= NEAR_HALF:
            return ball, time, contact
        ball = resolve_contact(ball, contact, materials)
    return ball, time, BESIDE_TABLE
