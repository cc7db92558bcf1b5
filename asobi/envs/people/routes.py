"""People who follow timed waypoints and stand at the last one."""

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.envs.people.gait import Person
from asobi.physics.geometry import Point, Pose, norm, to_world, unit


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
