"""A person who follows timed waypoints, and stands still at the last one."""

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.envs.people.person_model import Person
from asobi.physics.geometry import Point, Pose, norm, to_world, unit


class Waypoint(Record):
    time: float  # s from the route's start, at a playback rate of 1
    position: Point  # m, in the route's frame


class Route(Record):
    """A run of consecutive rows in a table of waypoints, placed on the field."""

    current: int  # the index of the waypoint that was passed most recently
    last: int  # the index of the final waypoint
    frame: Pose  # the route's frame, within the field's
    playback_rate: float  # seconds of the waypoints' time in each second of play


@kernel
def follow_route(person: Person, route: Route, waypoints: Rows[Waypoint], time: float) -> None:
    """Put `person` where the route is after `time` seconds of play. `time` must not decrease between calls."""
    route_time = time * route.playback_rate
    while route.current < route.last and waypoints[route.current + 1].time <= route_time:
        route.current += 1
    passed = waypoints[route.current]
    velocity = 0.0j
    if route.current < route.last:
        ahead = waypoints[route.current + 1]
        velocity = (ahead.position - passed.position) * (1.0 / (ahead.time - passed.time))
    person.position = to_world(route.frame, passed.position + velocity * (route_time - passed.time))
    person.speed = norm(velocity) * route.playback_rate
    if person.speed > 0.0:
        person.facing = unit(velocity) * route.frame.facing
