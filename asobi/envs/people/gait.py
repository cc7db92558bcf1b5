"""How a simulated person starts, stops and turns.

A person's build and posture, as both simulators shape them.

People who follow timed waypoints and stand at the last one.
"""

from math import pi, sqrt
from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, chance, uniform
from asobi.core.records import Record, Rows
from asobi.physics.geometry import Point, Pose, bearing, clamp, dot, norm, rotate, to_world, unit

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


# All assumed. Widths are for a person of BODY_RADIUS, and scale with their own radius.
HALF_WIDTH, HALF_DEPTH = 0.17, 0.12  # m, of the torso
ARM_SIDE, ARM_RADIUS = 0.22, 0.04  # m from the middle to each shoulder, and round the arm
ARM_LENGTH = 0.4  # of the height
MODEL_HEIGHT = 1.7  # m, of a person of BODY_RADIUS
STRIDE = 1.2  # m for two steps
ARM_SWING = 0.32  # rad to and fro, at a full walk
FOOTPRINT = 0.15  # m round the middle, within which a base would be on their toes


class Body(Person):
    """The torso is an upright elliptic cylinder round `position`, and each arm is straight.

    The chest, from the waist to the shoulders, can bend back on a hinge at the front of the waist. It takes the
    shoulders with it.
    """

    height: float  # m
    bend: float  # m by which the front of the chest goes back for each metre above the waist
    arms: Annotated[Rows[Point], 2]  # the left and the right: m forward + i m to the left for each metre that it drops


class Waypoint(Record):
    time: float  # s from the route's start, at a pace of 1
    position: Point  # m, in the route's own frame


class Route(Record):
    """A stretch of a table of waypoints, laid on the field."""

    cursor: int  # the last waypoint passed
    last: int
    frame: Pose
    pace: float  # seconds of the waypoints' time in each second of play


@kernel
def follow(person: Person, route: Route, waypoints: Rows[Waypoint], time: float) -> None:
    """Put `person` where the route is at `time`, which must not run backwards."""
    clock = time * route.pace
    while route.cursor < route.last and waypoints[route.cursor + 1].time <= clock:
        route.cursor += 1
    passed = waypoints[route.cursor]
    velocity = 0.0j
    if route.cursor < route.last:
        ahead = waypoints[route.cursor + 1]
        velocity = (ahead.position - passed.position) * (1.0 / (ahead.time - passed.time))
    person.position = to_world(route.frame, passed.position + velocity * (clock - passed.time))
    person.speed = norm(velocity) * route.pace
    if person.speed > 0.0:
        person.facing = unit(velocity) * route.frame.facing
