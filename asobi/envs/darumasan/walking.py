"""The shared gait, for a `Body`. Its kernels take a `Person` and no second record type, so they get a copy."""

from asobi.core.kernel import kernel
from asobi.core.records import Record
from asobi.envs.darumasan.state import PERIOD
from asobi.envs.people.gait import Body, Gait, Person, give_way, walk, walk_to
from asobi.physics.geometry import Point


class Walker(Record):
    gait: Gait
    person: Person  # room for the copies, since a kernel allocates nothing
    other: Person


@kernel
def _copy(person: Person, body: Body) -> None:
    person.position = body.position
    person.facing = body.facing
    person.speed = body.speed
    person.radius = body.radius


@kernel
def _copy_back(body: Body, person: Person) -> None:
    body.position = person.position
    body.facing = person.facing
    body.speed = person.speed


@kernel
def go(body: Body, walker: Walker, wish: Point) -> None:
    """`walk`, for one period."""
    _copy(walker.person, body)
    walk(walker.person, walker.gait, wish, PERIOD)
    _copy_back(body, walker.person)


@kernel
def go_to(body: Body, walker: Walker, goal: Point, pace: float, veer: Point) -> None:
    """`walk_to`, for one period."""
    _copy(walker.person, body)
    walk_to(walker.person, walker.gait, goal, pace, veer, PERIOD)
    _copy_back(body, walker.person)


@kernel
def make_room(body: Body, walker: Walker, other: Body) -> Point:
    """`give_way`."""
    _copy(walker.person, body)
    _copy(walker.other, other)
    veer = give_way(walker.person, walker.other)
    body.position = walker.person.position
    return veer
