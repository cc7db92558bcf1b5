"""A table-tennis ball in the air. The origin is the middle of the table's top, with x across, y along and z up.

Drag, and a Magnus force that saturates with spin. Both constants are fitted to Sony AI's match data (Nature, 2026).
"""

from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.records import Record
from asobi.physics.space import GRAVITY, Triple, Vec, cross, load, norm, store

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
