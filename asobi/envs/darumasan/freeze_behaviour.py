"""What a simulated player does from the end of the chant to the end of the freeze. Time runs from the look back.

Half the players are out, and a fifth end within 30 mm of the line. Where the line is so strict that plain sway brings
more than that, it does.
"""

from math import inf, pi, radians
from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, chance, choose, uniform
from asobi.core.records import Record, Rows
from asobi.envs.darumasan.state import LOOK_TIME, PERIOD
from asobi.envs.people.gait import Body
from asobi.envs.people.sway import (
    AFTER_WALKING,
    SAMPLES,
    SPAN,
    STANDING,
    braked_for,
    draw_size,
    draw_sway,
    scale_to,
    share_beyond,
    still_to_go,
)
from asobi.physics.geometry import Point, clamp, direction, dot, rotate

OUT_SHARE, NEAR_SHARE, NEAR = 0.5, 0.2, 0.03  # NEAR is in m either side of the line

# All assumed.
WALKING = 0.3  # m/s above which a player has walked
REACTION = (0.15, 0.45)  # s from the end of the chant until they brake
BRAKING_TIME = (0.3, 0.55)  # s
STEP = (0.15, 0.45)  # m that a step, or a late stop, takes the torso
WALKS_ON, WALK, STROLL = 0.3, (0.5, 1.5), 0.5  # the chance that it is a walk instead; m; m/s at least
CLEARLY = 0.2  # m by which a wobble or a creep may go on past the near cases
ROOM = 0.8  # m from the middle of the robot that nobody blunders into
SWAY_DIRECTION = radians(40)  # from straight ahead, at most
WOBBLE, CREEP, STEP_OUT, LATE = range(4)


class Gesture(Record):
    """An arm goes from hanging to `raised`, and perhaps back."""

    raised: Point  # as in `Body.arms`
    up_at: float  # s
    down_at: float  # s
    takes: float  # s


class Plan(Record):
    speed: float  # m/s at which they were walking
    brake_at: float  # s
    braking_time: float  # s
    steps_at: float  # s at which they move a foot; infinite if never
    gestures: Annotated[Rows[Gesture], 2]
    path: Annotated[Rows[Point], SAMPLES]  # m that the torso is off at each scan, besides any late stop


@kernel
def ease(time: float, start: float, takes: float) -> float:
    """From 0 to 1, smoothly."""
    share = clamp((time - start) / takes, 0.0, 1.0)
    return share * share * (3.0 - 2.0 * share)


@kernel
def _shares(line: float, sway: tuple[float, float]) -> tuple[float, float]:
    """Of the players who only sway, and of those who wobble to near the line. The rest are clearly out."""
    out = share_beyond(line, sway)
    near = share_beyond(line - NEAR, sway) - share_beyond(line + NEAR, sway)
    swaying = (1.0 - OUT_SHARE - NEAR_SHARE / 2.0) / max(1.0 - out - near / 2.0, 1e-9)
    if swaying * near >= NEAR_SHARE:
        return min((1.0 - OUT_SHARE) / (1.0 - out), 1.0), 0.0
    return swaying, NEAR_SHARE - swaying * near


@kernel
def _add_move(plan: Plan, stream: Stream, kind: int, ahead: Point, room: float, farthest: float) -> None:
    """A creep or a step goes `ahead`, and anything else any way, as long as there is `room` before the robot."""
    way = ahead if kind == CREEP or (kind == STEP_OUT and farthest < WALK[0]) else direction(uniform(stream, -pi, pi))
    way = -way if farthest * dot(way, ahead) > max(room, 0.0) else way
    takes = uniform(stream, 2.0, 4.5) if kind == CREEP else uniform(stream, 0.5, 1.2)
    takes = max(takes, farthest / uniform(stream, STROLL, 2.0 * STROLL))
    start = uniform(stream, 0.0, SPAN - takes - 0.2)
    back_at = start + takes + uniform(stream, 0.0, 1.5) if kind == WOBBLE else inf
    for scan in range(SAMPLES):
        share = ease(scan * PERIOD, start, takes) - ease(scan * PERIOD, back_at, takes)
        plan.path[scan] = plan.path[scan] + way * (farthest * share)
    scale_to(plan.path, farthest)
    if kind == STEP_OUT:
        plan.steps_at = start + takes / 2.0


@kernel
def _blunder(plan: Plan, stream: Stream, ahead: Point, room: float, line: float) -> None:
    kind = choose(stream, 4)
    farthest = line + NEAR + uniform(stream, 0.0, CLEARLY)
    if kind in (STEP_OUT, LATE):
        least, most = WALK if chance(stream, WALKS_ON) else STEP
        farthest = uniform(stream, least, most)
    if kind == LATE and plan.speed > WALKING and farthest < room:
        plan.brake_at = -braked_for(plan.speed, plan.braking_time, farthest)
        plan.steps_at = PERIOD
    else:
        _add_move(plan, stream, min(kind, STEP_OUT), ahead, room, farthest)


@kernel
def _draw_gesture(gesture: Gesture, stream: Stream, side: float, moves: bool) -> None:
    """From behind the hip round to across the chest, by up to 55 degrees."""
    gesture.raised = direction(side * uniform(stream, -0.3, 2.0)) * uniform(stream, 0.5, 1.4)
    gesture.takes = uniform(stream, 0.4, 1.2)
    up_at = uniform(stream, -2.0, 4.0)
    down_at = max(up_at + gesture.takes, 0.0) + uniform(stream, 0.0, 4.0)
    gesture.up_at, gesture.down_at = (up_at, down_at) if moves else (inf, inf)


@kernel
def plan_standing(plan: Plan, stream: Stream, player: Body) -> None:
    """For somebody who stands and waits, and whom nobody judges."""
    draw_sway(plan.path, stream, player.facing, draw_size(stream, STANDING))


@kernel
def plan_freeze(plan: Plan, stream: Stream, player: Body, from_robot: float, line: float, fidget: float) -> None:
    sway = AFTER_WALKING if player.speed > WALKING else STANDING
    plan.speed = player.speed
    plan.steps_at = inf
    plan.brake_at = uniform(stream, *REACTION) - LOOK_TIME
    plan.braking_time = uniform(stream, *BRAKING_TIME)
    ahead = rotate(player.facing, uniform(stream, -SWAY_DIRECTION, SWAY_DIRECTION))
    draw_sway(plan.path, stream, ahead, draw_size(stream, sway))

    swaying, near = _shares(line, sway)
    lot = uniform(stream, 0.0, 1.0)
    if lot >= swaying + near:
        _blunder(plan, stream, ahead, from_robot - ROOM, line)
    elif lot >= swaying:
        _add_move(plan, stream, choose(stream, 2), ahead, from_robot - ROOM, line + uniform(stream, -NEAR, NEAR))

    fidgets, arms = chance(stream, fidget), choose(stream, 3)  # the left, the right or both
    _draw_gesture(plan.gestures[0], stream, 1.0, fidgets and arms != 1)
    _draw_gesture(plan.gestures[1], stream, -1.0, fidgets and arms != 0)


@kernel
def raise_arms(plan: Plan, player: Body, time: float) -> None:
    for arm in range(2):
        gesture = plan.gestures[arm]
        share = ease(time, gesture.up_at, gesture.takes) - ease(time, gesture.down_at, gesture.takes)
        player.arms[arm] = gesture.raised * share


@kernel
def follow_plan(plan: Plan, player: Body, scan: int) -> None:
    """Move on to the time of `scan`, which is negative while the robot is still turning to look."""
    time = scan * PERIOD
    before = still_to_go(plan.speed, plan.braking_time, time - PERIOD - plan.brake_at)
    walked = before - still_to_go(plan.speed, plan.braking_time, time - plan.brake_at)
    player.position += player.facing * walked
    player.speed = walked / PERIOD
    if 0 < scan < SAMPLES:
        player.position += plan.path[scan] - plan.path[scan - 1]
    raise_arms(plan, player, time)
