"""The simulated observer, who is the robot's landmark (the paper's section 7.1).

They wait behind it, stand on its spot while it is away, and make room as it comes back.
"""

from math import inf

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, chance, uniform
from asobi.core.records import Record
from asobi.envs.darumasan.state import PERIOD
from asobi.envs.darumasan.walking import Walker, go_to
from asobi.envs.people.gait import Body
from asobi.physics.geometry import Point, Pose, dot, norm, unit

# All assumed.
WAITING_PLACE = -1.2 + 0.9j  # m, on either side
PACE = 1.1  # m/s
GONE = 1.1  # m from the spot, beyond which the robot has left it
COMING = 2.0  # m from the spot, within which a robot that faces it is on its way back
POSE_TIME, LATE = 0.8, 8.0  # s, as a rule and at most
ARRIVED = 0.03  # m

WAITING, MARKING, LEAVING = range(3)


class Errand(Record):
    state: int
    place: Point  # m, where they wait
    posed: float  # s
    pose_time: float  # s for which they let the robot see them before they make room; infinite if they never come


@kernel
def draw_errand(errand: Errand, stream: Stream, lapses: float) -> None:
    errand.state = WAITING
    errand.posed = 0.0
    errand.pose_time = POSE_TIME
    errand.place = WAITING_PLACE if chance(stream, 0.5) else WAITING_PLACE.conjugate()
    if lapses and chance(stream, lapses):
        errand.pose_time = inf if chance(stream, 0.5) else uniform(stream, POSE_TIME, LATE)


@kernel
def move_observer(errand: Errand, observer: Body, walker: Walker, robot: Pose, approaching: bool) -> None:
    away = norm(robot.position)
    if not approaching:
        errand.state = WAITING
        errand.posed = 0.0
    elif errand.state == WAITING and away > GONE and errand.pose_time < inf:
        errand.state = MARKING
    elif errand.state == MARKING:
        homing = dot(robot.facing, unit(robot.position)) < 0.0
        errand.posed += PERIOD * (homing and norm(observer.position) < ARRIVED)
        if errand.posed >= errand.pose_time and away < COMING:
            errand.state = LEAVING
    goal = 0.0j if errand.state == MARKING else errand.place
    if observer.speed > 0.0 or norm(goal - observer.position) > ARRIVED:
        go_to(observer, walker, goal, PACE, 0.0j)
    elif errand.state == MARKING:
        observer.facing = unit(observer.facing + 0.4 * unit(errand.place) * (1.0 + 0.2j))  # ready to go
