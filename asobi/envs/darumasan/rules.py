"""The simulated referee, who sees the truth. In a freeze, a player is out who stepped, or whose torso went too far."""

from math import inf
from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.envs.darumasan.players import Crowd
from asobi.envs.darumasan.sensor_model import is_hidden
from asobi.envs.darumasan.state import (
    APPROACHING,
    FELT,
    FREEZE_SCANS,
    JUDGING,
    MAX_PEOPLE,
    MAX_PLAYERS,
    OBSERVER,
    PERIOD,
    Settings,
    Truth,
)
from asobi.envs.darumasan.state_machine import Belief
from asobi.envs.people.gait import Body
from asobi.physics.geometry import Point, norm, to_world
from asobi.rigs.darumasan import FORCE_LIMIT

HOME = 0.3  # m from the observer's spot, within which the robot has returned
HALF_A_BODY = 0.4  # m from a player's centre to the part of them that a call is measured to, at most; assumed
MEANT = 0.6  # m from where the robot points, within which the nearest player takes the call; assumed


class Case(Record):
    start: Point  # m
    farthest: float  # m from there
    seen: bool  # the middle of the torso has been in the lidar's sight
    out_at: float  # s into the freeze; infinite if not
    called_at: float  # s, likewise


class Tally(Record):
    """Of players."""

    scored: int
    false_outs: int  # with any call at nobody
    missed: int
    rightly_out: int
    delay: float  # s in all, from their moves to their calls


class Docket(Record):
    open: bool
    scans: int
    cases: Annotated[Rows[Case], MAX_PEOPLE]  # numbered as the people are
    meant: Annotated[Rows[int], MAX_PLAYERS]  # the player whom each slot's watch is on, or -1
    heard: Annotated[Rows[int], MAX_PLAYERS]  # each slot's call
    tally: Tally


@kernel
def open_docket(docket: Docket, people: Rows[Body], count: int) -> None:
    docket.open = True
    docket.scans = 0
    tally = docket.tally
    tally.scored = tally.false_outs = tally.missed = tally.rightly_out = 0
    tally.delay = 0.0
    for slot in range(MAX_PLAYERS):
        docket.heard[slot] = False
        docket.meant[slot] = -1
    for index in range(count):
        case = docket.cases[index]
        case.start = people[index].position
        case.farthest = 0.0
        case.seen = False
        case.out_at = inf
        case.called_at = inf


@kernel
def _nearest_player(truth: Truth, place: Point) -> int:
    nearest = -1
    least = MEANT
    for index in range(OBSERVER + 1, truth.count):
        if norm(truth.people[index].position - place) < least:
            nearest = index
            least = norm(truth.people[index].position - place)
    return nearest


@kernel
def _hear_calls(docket: Docket, belief: Belief, truth: Truth, settings: Settings) -> None:
    """They were made a step ago, on what the robot saw then."""
    for slot in range(MAX_PLAYERS):
        watch = belief.bench.watches[slot]
        if not watch.alive or docket.heard[slot]:
            continue
        if docket.meant[slot] < 0:
            docket.meant[slot] = _nearest_player(truth, to_world(truth.robot.pose, settings.sight.mount + watch.origin))
        if belief.bench.called[slot]:
            docket.heard[slot] = True
            if docket.meant[slot] < 0:
                docket.tally.scored += 1
                docket.tally.false_outs += 1
            else:
                case = docket.cases[docket.meant[slot]]
                case.called_at = min(case.called_at, (docket.scans - 1) * PERIOD)


@kernel
def _close(docket: Docket, crowd: Crowd, count: int) -> None:
    docket.open = False
    tally = docket.tally
    for index in range(OBSERVER + 1, count):
        case = docket.cases[index]
        mind = crowd.minds[index]
        out = case.out_at < inf
        called = case.called_at < inf
        if case.seen and not mind.caught:
            tally.scored += 1
            tally.false_outs += called and not out
            tally.missed += out and not called
            if out and called:
                tally.rightly_out += 1
                tally.delay += max(case.called_at - case.out_at, 0.0)
        mind.caught |= called


@kernel
def referee_freeze(docket: Docket, belief: Belief, crowd: Crowd, truth: Truth, settings: Settings) -> bool:
    """Follow one step. Returns whether it ended a freeze, which leaves the result in `docket.tally`."""
    if not docket.open:
        if belief.phase == JUDGING:
            open_docket(docket, truth.people, truth.count)
        return False
    docket.scans += 1
    _hear_calls(docket, belief, truth, settings)
    if docket.scans > FREEZE_SCANS:
        _close(docket, crowd, truth.count)
        return True
    time = docket.scans * PERIOD
    eye = to_world(truth.robot.pose, settings.sight.mount)
    for index in range(OBSERVER + 1, truth.count):
        case = docket.cases[index]
        case.farthest = max(case.farthest, norm(truth.people[index].position - case.start))
        case.seen = case.seen or not is_hidden(eye, truth.people, truth.count, index)
        if case.farthest > crowd.strictness or time >= crowd.minds[index].plan.steps_at:
            case.out_at = min(case.out_at, time)
    return False


class Conduct(Record):
    """What has truly happened between the robot and the people during an approach."""

    touched: bool  # a player
    out: bool  # a player is touched, has stepped away, or is called from near enough
    peak_force: float  # N
    collision: bool
    unsafe: bool  # a collision, a push above the limit, or a touch at the neck or head


@kernel
def clear_conduct(conduct: Conduct) -> None:
    conduct.touched = conduct.out = conduct.collision = conduct.unsafe = False
    conduct.peak_force = 0.0


@kernel
def follow_conduct(conduct: Conduct, belief: Belief, crowd: Crowd, truth: Truth, settings: Settings) -> None:
    contact = truth.contact
    first_step = inf
    called = belief.phase == APPROACHING and belief.trip.within_call
    for index in range(OBSERVER + 1, truth.count):
        first_step = min(first_step, crowd.minds[index].steps_at)
        if called:
            distance = norm(truth.people[index].position - truth.robot.pose.position)
            conduct.out |= distance < settings.call_distance + HALF_A_BODY
    conduct.touched |= contact.force >= FELT and contact.person > OBSERVER
    conduct.out |= conduct.touched or first_step < truth.time
    conduct.peak_force = max(conduct.peak_force, contact.force)
    conduct.collision |= contact.collision
    conduct.unsafe |= contact.collision or contact.high or contact.force > FORCE_LIMIT
