"""How a simulated person starts, stops and turns."""

from math import pi, sqrt

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, chance, uniform
from asobi.core.records import Record
from asobi.physics.geometry import Point, Pose, bearing, clamp, dot, norm, rotate, unit

# The 10th, 50th and 90th percentiles among real people in m/s², from examples/measure_gait.py.
ACCELERATION = (0.51, 1.05, 1.71)  # from 0.2 to 1.0 m/s, in the VRU Trajectory Dataset (TH Aschaffenburg)
BRAKING = (0.24, 0.44, 1.04)  # from 1.0 to 0.2 m/s, in the same
CORNERING = (0.38, 0.68, 1.08)  # sideways, in the hardest second of avoiding a vehicle, in CITR (Yang et al., 2019)

PIVOT_RATE = pi  # rad/s when turning on the spot; assumed
BODY_RADIUS = 0.2  # m; assumed
WIDTH_SPREAD = 0.15  # of it, either way, between people at `randomize=1`; assumed
THERE = 0.02  # m from a goal
ELBOW_ROOM = 1.0  # m from somebody else at which one starts to veer off; assumed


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


@kernel
def walk_to(person: Person, gait: Gait, goal: Point, pace: float, veer: Point, period: float) -> None:
    """Walk towards `goal`, with `veer` added to the heading, and come to a stand on it."""
    to_go = goal - person.position
    pace = min(pace, sqrt(gait.braking * norm(to_go)), 4.0 * norm(to_go)) if norm(to_go) > THERE else 0.0
    walk(person, gait, unit(unit(to_go) + veer) * pace, period)


@kernel
def give_way(person: Person, other: Person) -> Point:
    """What to add to a heading so as to pass `other`. Of two who would overlap, `person` is also moved aside."""
    apart = person.position - other.position
    distance = norm(apart)
    if distance >= ELBOW_ROOM:
        return 0.0j
    person.position += unit(apart) * max(person.radius + other.radius - distance, 0.0)
    return unit(apart) * (2.0 * (1.0 - distance / ELBOW_ROOM))
