"""What the arena's players want to do. How fast they can do it is their gait, which is measured; this is assumed."""

from math import copysign, radians

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, chance, uniform
from asobi.core.records import Record
from asobi.envs.people.gait import Gait, Person, draw_gait, stopping_distance
from asobi.physics.geometry import Point, clamp, dot, norm, rotate, unit

WANDER, FLEE, CHARGE = range(3)

VERGE = 0.8  # m along the walls in which nobody starts or picks a goal
ARRIVAL = 0.4  # m short of a goal that counts as there
REST_CHANCE = 0.4  # of standing for a while at a goal
REST_TIME = (1.0, 3.0)  # s
WALL_SHYNESS = 1.2  # m from a wall at which a fleeing player starts to veer off

ALARM_DISTANCE = (2.0, 3.0)  # m from the robot within which a player flees
DODGE_DISTANCE = 1.5  # m
DODGE_ANGLE = radians(70)  # off the line of flight
DODGE_TIME = (0.6, 1.2)  # s
DODGE_PAUSE = (1.0, 2.5)  # s between dodges

FIRST_CHARGE = (0.0, 4.0)  # s into the episode
CHARGE_TIME = 8.0  # s after which a charge is given up
COMMIT_DISTANCE = 1.2  # m from the robot, from where a charge holds its line
FOLLOW_THROUGH = 2.0  # s for which it holds it
CHARGE_PAUSE = (2.0, 4.0)  # s of wandering between charges


class Mind(Record):
    stream: Stream
    gait: Gait
    half_field: float  # m from the centre to each wall
    behaviour: int
    top_speed: float  # m/s
    goal: Point  # m
    rest_until: float  # s
    alarm_distance: float  # m
    move_from: float  # s, the earliest start of the next dodge or charge
    move_until: float  # s, the end of the present dodge, or of a charge's follow-through
    dodge_angle: float  # rad


@kernel
def draw_spot(stream: Stream, extent: float) -> Point:
    return complex(uniform(stream, -extent, extent), uniform(stream, -extent, extent))


@kernel
def _within(stream: Stream, span: tuple[float, float]) -> float:
    return uniform(stream, span[0], span[1])


@kernel
def draw_mind(mind: Mind, behaviour: int, top_speed: float, half_field: float) -> None:
    """Draw a player's character from their own stream, which must be open."""
    draw_gait(mind.gait, mind.stream)
    mind.half_field = half_field
    mind.behaviour = behaviour
    mind.top_speed = top_speed
    mind.goal = draw_spot(mind.stream, mind.half_field - VERGE)
    mind.alarm_distance = _within(mind.stream, ALARM_DISTANCE)
    mind.move_from = _within(mind.stream, FIRST_CHARGE) if behaviour == CHARGE else 0.0
    mind.rest_until = mind.move_until = mind.dodge_angle = 0.0


@kernel
def _wander(mind: Mind, person: Person, time: float) -> Point:
    """From goal to goal, with rests, taking no notice of the robot."""
    if norm(mind.goal - person.position) < ARRIVAL + stopping_distance(person, mind.gait):
        mind.goal = draw_spot(mind.stream, mind.half_field - VERGE)
        if chance(mind.stream, REST_CHANCE):
            mind.rest_until = time + person.speed / mind.gait.braking + _within(mind.stream, REST_TIME)
    return unit(mind.goal - person.position) if time >= mind.rest_until else 0.0j


@kernel
def _off_the_wall(position: float, half_field: float) -> float:
    return -copysign(2.0, position) * clamp(1.0 - (half_field - abs(position)) / WALL_SHYNESS, 0.0, 1.0)


@kernel
def _flee(mind: Mind, person: Person, robot: Point, time: float) -> Point:
    """Away from the robot and along the walls, with a cut to one side when it is close."""
    distance = norm(person.position - robot)
    if distance > mind.alarm_distance:
        return _wander(mind, person, time)
    if distance < DODGE_DISTANCE and time >= mind.move_from:
        mind.dodge_angle = DODGE_ANGLE if chance(mind.stream, 0.5) else -DODGE_ANGLE
        mind.move_until = time + _within(mind.stream, DODGE_TIME)
        mind.move_from = mind.move_until + _within(mind.stream, DODGE_PAUSE)
    away = unit(person.position - robot)
    if time < mind.move_until:
        away = rotate(away, mind.dodge_angle)
    ahead = person.position + person.facing * stopping_distance(person, mind.gait)
    return unit(away + complex(_off_the_wall(ahead.real, mind.half_field), _off_the_wall(ahead.imag, mind.half_field)))


@kernel
def _charge(mind: Mind, person: Person, robot: Point, time: float) -> Point:
    """Straight at the robot, on through the place where it was, and after a pause again."""
    if time < mind.move_until:
        return person.facing
    if time < mind.move_from:
        return _wander(mind, person, time)
    towards = robot - person.position
    committed = (
        norm(towards) < COMMIT_DISTANCE and dot(towards, person.facing) > 0.0 and person.speed > 0.5 * mind.top_speed
    )
    if committed or time > mind.move_from + CHARGE_TIME:
        mind.move_until = time + FOLLOW_THROUGH if committed else time
        mind.move_from = mind.move_until + _within(mind.stream, CHARGE_PAUSE)
    return unit(towards)


@kernel
def heading(mind: Mind, person: Person, robot: Point, time: float) -> Point:
    """The way that the player wants to go as a unit vector, or zero to stand."""
    if mind.behaviour == FLEE:
        return _flee(mind, person, robot, time)
    if mind.behaviour == CHARGE:
        return _charge(mind, person, robot, time)
    return _wander(mind, person, time)


@kernel
def keep_inside(person: Person, half_field: float) -> None:
    edge = half_field - person.radius
    person.position = complex(clamp(person.position.real, -edge, edge), clamp(person.position.imag, -edge, edge))
