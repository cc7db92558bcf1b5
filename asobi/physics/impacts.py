"""A ball's rebound from the table, the net and a racket, after Nakashima, Ogawa, Kobayashi and Hayakawa (2010).

A `normal` is a unit vector that points at the ball.
"""

from math import sqrt

from asobi.core.kernel import kernel
from asobi.physics.flight import RADIUS, Ball, Materials
from asobi.physics.space import UP, Vec, across, cross, dot, norm, shortened, unit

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
