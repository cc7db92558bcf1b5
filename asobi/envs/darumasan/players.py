"""What the simulated players and the observer do. They go by the truth, and by what the robot says and shows."""

from math import inf, radians, sin, sqrt, tau
from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, chance, uniform
from asobi.core.records import Record, Rows
from asobi.envs.darumasan.freeze_behaviour import REACTION, Plan, ease, follow_plan, plan_freeze, plan_standing
from asobi.envs.darumasan.observer import Errand, move_observer
from asobi.envs.darumasan.state import (
    APPROACHING,
    CHANTING,
    JUDGING,
    LOOK_TIME,
    LOOKING,
    MAX_PEOPLE,
    OBSERVER,
    PERIOD,
    RELEASING,
    STOPPING,
    Settings,
    Truth,
)
from asobi.envs.darumasan.walking import Walker, go, go_to, make_room
from asobi.envs.people.gait import ARM_SWING, PIVOT_RATE, STRIDE, Body
from asobi.envs.people.sway import SAMPLES
from asobi.physics.geometry import Point, bearing, clamp, direction, dot, norm, rotate, unit
from asobi.rigs.darumasan import ARM_OUT

AWAY, FACING, BENDING = range(3)

# All assumed.
PACE = (0.6, 1.3)  # m/s during a chant
SITS_OUT = 0.15  # the chance that a player does not move during a chant
BUTTON_REACH = 0.9  # m from the middle of the robot
KEEP_OFF = 0.3  # m from the edge of a waiting robot to their centre, at least
SLOWING = 0.9  # m/s less for each metre nearer to the button
LEAVING = 1.5  # m/s at which the caught walk off
RUN = (1.2, 1.9)  # m/s after a release
FLIGHT = radians(40)  # either side of the field's axis
VERGE = 0.7  # m along the field's edge that players keep out of
THREAT = 0.75  # m from the drawn-in tip to their centre, at which a player starts to dodge
BEND_TIME, STEP_TIME, STEP_AWAY = 0.5, 0.7, 0.55  # s, s and m


class Mind(Record):
    stream: Stream
    pace: float  # m/s that they want to go at
    caught: bool
    walked: float  # m, which sets the swing of the arms
    goal: Point  # m
    posture: int
    turned: Point  # off the line to the robot
    bend: float  # as in `Body`, once they have bent back
    steps_away: bool
    reaction: float  # s
    dodges_at: float  # s; infinite until the robot is near
    steps_at: float  # s, likewise until its arm comes out
    plan: Plan


class Crowd(Record):
    walker: Walker
    strictness: float  # m
    fidget: float
    observer: Errand
    minds: Annotated[Rows[Mind], MAX_PEOPLE]  # numbered as the people are


@kernel
def within_field(point: Point, settings: Settings) -> Point:
    """The nearest place towards the origin that a player would go to."""
    reach = 1.0
    if point.real > 0.0:
        reach = min(reach, (settings.high.real - VERGE) / point.real)
    edge = settings.high.imag if point.imag > 0.0 else -settings.low.imag
    return point * min(reach, (edge - VERGE) / max(abs(point.imag), 1e-9))


@kernel
def posture_facing(mind: Mind, player: Body, robot: Point) -> Point:
    return unit(robot - player.position) * (-mind.turned if mind.posture == AWAY else mind.turned)


@kernel
def _enter(crowd: Crowd, index: int, truth: Truth, settings: Settings, phase: int) -> None:
    """Make up the player's mind as a phase begins."""
    mind = crowd.minds[index]
    player = truth.people[index]
    robot = truth.robot.pose.position
    stream = mind.stream
    if phase == CHANTING:
        mind.pace = uniform(stream, *PACE) * (not chance(stream, SITS_OUT))
    elif phase == LOOKING and not mind.caught:
        room = norm(player.position - robot) - player.speed * LOOK_TIME
        plan_freeze(mind.plan, stream, player, room, crowd.strictness, crowd.fidget)
    elif phase == RELEASING:
        mind.caught = False
        mind.pace = uniform(stream, *RUN)
        lane = clamp(bearing(player.position) + uniform(stream, -0.3, 0.3), -FLIGHT, FLIGHT)
        mind.goal = within_field(direction(lane) * 7.0, settings)
    elif phase == APPROACHING:
        mind.dodges_at = mind.steps_at = inf
        plan_standing(mind.plan, stream, player)


@kernel
def _room(crowd: Crowd, truth: Truth, index: int) -> Point:
    push = 0.0j
    for other in range(truth.count):
        if other != index:
            push += make_room(truth.people[index], crowd.walker, truth.people[other])
    return push


@kernel
def _leave(crowd: Crowd, index: int, truth: Truth) -> None:
    """The caught wait beside the robot, each in a place of their own."""
    player = truth.people[index]
    side = 1.0 if truth.people[index].position.imag > 0.0 else -1.0
    place = complex(-0.3 - 0.6 * (index % 2), side * (1.6 + 0.6 * (index // 3)))
    past_robot = player.position.real < 0.6 or abs(player.position.imag) > 1.0
    goal = place if past_robot or player.position.real > 2.0 else complex(0.6, place.imag)
    go_to(player, crowd.walker, goal, LEAVING, _room(crowd, truth, index) if player.position.real > 0.6 else 0.0j)


@kernel
def _advance(crowd: Crowd, index: int, truth: Truth) -> None:
    mind = crowd.minds[index]
    player = truth.people[index]
    to_go = truth.robot.pose.position - player.position
    pace = min(mind.pace, 0.3 + SLOWING * (norm(to_go) - BUTTON_REACH))
    if norm(to_go) <= BUTTON_REACH:
        truth.button = True
        pace = 0.0
    wish = unit(to_go) + _room(crowd, truth, index)
    go(player, crowd.walker, wish * (pace / max(norm(wish), 1.0)))


@kernel
def _dodge(mind: Mind, player: Body, truth: Truth, settings: Settings, steps: int) -> None:
    """Stand, and once the robot is near, bend back or step away."""
    robot = truth.robot.pose
    time = truth.time + PERIOD
    there_and_back = abs((steps + SAMPLES - 1) % (2 * SAMPLES - 2) - SAMPLES + 1)
    onward = abs((steps + SAMPLES) % (2 * SAMPLES - 2) - SAMPLES + 1)
    player.position += mind.plan.path[onward] - mind.plan.path[there_and_back]
    apart = player.position - robot.position
    near = dot(apart, apart) < (settings.arm_x + THREAT) ** 2 and dot(apart, robot.facing) > 0.0
    if near:
        mind.dodges_at = min(mind.dodges_at, time + mind.reaction)
        if mind.steps_away and truth.extension > ARM_OUT:
            mind.steps_at = min(mind.steps_at, time + mind.reaction)
    if mind.posture == BENDING:
        player.bend = mind.bend * ease(time, mind.dodges_at, BEND_TIME)
    if mind.steps_at < time:
        moved = STEP_AWAY * (ease(time, mind.steps_at, STEP_TIME) - ease(time - PERIOD, mind.steps_at, STEP_TIME))
        player.position += unit(apart) * moved


@kernel
def _swing_arms(mind: Mind, player: Body) -> None:
    """Raised arms come down as they go."""
    mind.walked += player.speed * PERIOD
    swing = ARM_SWING * sqrt(min(player.speed, 1.0)) * sin(tau * mind.walked / STRIDE)
    player.arms[0] += (swing - player.arms[0]) * 0.6
    player.arms[1] += (-swing - player.arms[1]) * 0.6
    player.bend *= 0.6


@kernel
def _move_player(crowd: Crowd, index: int, truth: Truth, settings: Settings, phase: int, steps: int) -> None:
    mind = crowd.minds[index]
    player = truth.people[index]
    if phase == APPROACHING:
        _dodge(mind, player, truth, settings, steps)
        return
    if phase in (LOOKING, JUDGING) and not mind.caught:
        follow_plan(mind.plan, player, steps + 1 - (round(LOOK_TIME / PERIOD) if phase == LOOKING else 0))
        return
    if mind.caught:
        _leave(crowd, index, truth)
    elif phase == CHANTING and steps * PERIOD >= REACTION[0]:
        _advance(crowd, index, truth)
    elif phase == RELEASING or (phase == STOPPING and steps * PERIOD < mind.reaction):
        go_to(player, crowd.walker, mind.goal, mind.pace, _room(crowd, truth, index))
    else:
        go(player, crowd.walker, 0.0j)
        if phase == STOPPING:
            turn = bearing(posture_facing(mind, player, truth.robot.pose.position) * player.facing.conjugate())
            most = PIVOT_RATE * PERIOD * (player.speed < 0.5)
            player.facing = rotate(player.facing, clamp(turn, -most, most))
    _swing_arms(mind, player)


@kernel
def _keep_off(player: Body, robot: Point, least: float) -> None:
    if dot(player.position - robot, player.position - robot) < least**2:
        player.position = robot + unit(player.position - robot) * least


@kernel
def move_crowd(crowd: Crowd, truth: Truth, settings: Settings, phase: int, steps: int) -> None:
    """Advance everybody by one period, of a phase that has lasted so many `steps`."""
    truth.button = False
    move_observer(crowd.observer, truth.people[OBSERVER], crowd.walker, truth.robot.pose, phase == APPROACHING)
    for index in range(OBSERVER + 1, truth.count):
        if steps == 0:
            _enter(crowd, index, truth, settings, phase)
        _move_player(crowd, index, truth, settings, phase, steps)
        if phase != APPROACHING:
            _keep_off(truth.people[index], truth.robot.pose.position, settings.radius + KEEP_OFF)
