"""How a simulated person starts, stops and turns."""

from math import pi

from asobi.core.kernel import kernel
from asobi.core.records import Record
from asobi.core.streams import Stream, chance, uniform
from asobi.physics.plane import Point, Pose, bearing, clamp, dot, norm, rotate

# The 10th, 50th and 90th percentiles among real people in m/s², from examples/measure_gait.py.
ACCELERATION = (0.51, 1.05, 1.71)  # from 0.2 to 1.0 m/s, in the VRU Trajectory Dataset (TH Aschaffenburg)
BRAKING = (0.24, 0.44, 1.04)  # from 1.0 to 0.2 m/s, in the same
CORNERING = (0.38, 0.68, 1.08)  # sideways, in the hardest second of avoiding a vehicle, in CITR (Yang et al., 2019)

PIVOT_RATE = pi  # rad/s when turning on the spot; assumed
BODY_RADIUS = 0.2  # m; assumed


class Person(Pose):
    speed: float  # m/s, the way that they face
    radius: float  # m


class Gait(Record):
    acceleration: float  # m/s²
    braking: float  # m/s²
    cornering: float  # m/s²


@kernel
def _draw(stream: Stream, percentiles: tuple[float, float, float]) -> float:
    low, median, high = percentiles
    return uniform(stream, median, low if chance(stream, 0.5) else high)


@kernel
def draw_gait(gait: Gait, stream: Stream) -> None:
    gait.acceleration = _draw(stream, ACCELERATION)
    gait.braking = _draw(stream, BRAKING)
    gait.cornering = _draw(stream, CORNERING)


@kernel
def stopping_distance(person: Person, gait: Gait) -> float:
    return person.speed**2 / (2.0 * gait.braking)


@kernel
def walk(person: Person, gait: Gait, wish: Point, period: float) -> None:
    """Move for `period` seconds towards the velocity `wish`, slowing for a turn as far as it is sharp."""
    if norm(wish) > 0.0:
        most = period * min(PIVOT_RATE, gait.cornering / max(person.speed, 1e-3))
        person.facing = rotate(person.facing, clamp(bearing(wish * person.facing.conjugate()), -most, most))
    wanted = max(dot(wish, person.facing), 0.0)
    change = clamp(wanted - person.speed, -gait.braking * period, gait.acceleration * period)
    person.position += person.facing * ((person.speed + 0.5 * change) * period)
    person.speed += change
