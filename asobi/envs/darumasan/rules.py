"""The simulated referee, who sees the truth. `rewards.py` turns the referee's findings into rewards and metrics.

In a freeze, a player is out if they take a step, or if their torso moves farther than the strictness. In an approach,
a player is out if the arm touches them, if they step away from it, or if they are called from near enough.
"""

from math import inf
from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.envs.darumasan.people import Crowd
from asobi.envs.darumasan.sensor_model import is_hidden
from asobi.envs.darumasan.state import (
    APPROACHING,
    FREEZE_SCANS,
    JUDGING,
    MAX_PEOPLE,
    MAX_PLAYERS,
    MIN_TOUCH_FORCE,
    OBSERVER,
    PERIOD,
    Settings,
    Truth,
)
from asobi.envs.darumasan.state_machine import GameState, JudgeState
from asobi.envs.people.person_model import Body
from asobi.physics.geometry import Point, norm, to_world
from asobi.rigs.darumasan import FORCE_LIMIT

RETURN_TOLERANCE = 0.3  # m from the observer's spot, within which the robot has returned
MAX_SURFACE_OFFSET = 0.4  # m from a player's centre to the surface to which the call distance is measured; assumed
CALL_GATE = 0.6  # m from where the robot points, within which the call applies to the nearest player; assumed


class PlayerRuling(Record):
    """The referee's findings about one player in one freeze."""

    start: Point  # m, where the player was when the freeze began
    max_displacement: float  # m from there
    step_time: float  # s, copied from the player's plan, which is slow to fetch from memory at every scan
    seen: bool  # whether the centre of the torso has ever been visible to the lidar
    out_at: float  # s into the freeze when the player was out, or infinity
    called_at: float  # s into the freeze when the robot called them out, or infinity


class Tally(Record):
    """The result of one freeze, as numbers of players."""

    scored: int  # those who were in play and visible; a call at nobody adds one
    false_outs: int  # those who kept still but were called out; a call at nobody adds one
    missed: int  # those who moved but were not called out
    true_outs: int  # those who moved and were called out
    total_delay: float  # s from their moves to their calls


class FreezeReferee(Record):
    active: bool  # whether a freeze is in progress
    scans: int  # since the first scan of the freeze
    rulings: Annotated[Rows[PlayerRuling], MAX_PEOPLE]  # indexed like the people
    slot_players: Annotated[Rows[int], MAX_PLAYERS]  # the index of the player in each of the robot's slots, or -1
    slot_counted: Annotated[Rows[int], MAX_PLAYERS]  # 1 once the slot's call has been counted
    tally: Tally


class ApproachReferee(Record):
    """What has truly happened between the robot and the people since the episode began."""

    touched: bool  # whether the arm has touched a player
    player_out: bool  # whether a player has been touched, has stepped away, or has been called from near enough
    peak_force: float  # N
    collision: bool
    unsafe: bool  # whether there was a collision, a push above the limit, or a touch at the neck or head


# A freeze.


@kernel
def reset_freeze_referee(referee: FreezeReferee, people: Rows[Body], count: int) -> None:
    """Begin a freeze with the first `count` of the `people` where they are now."""
    referee.active = True
    referee.scans = 0
    tally = referee.tally
    tally.scored = 0
    tally.false_outs = 0
    tally.missed = 0
    tally.true_outs = 0
    tally.total_delay = 0.0
    for slot in range(MAX_PLAYERS):
        referee.slot_counted[slot] = False
        referee.slot_players[slot] = -1
    for index in range(count):
        ruling = referee.rulings[index]
        ruling.start = people[index].position
        ruling.max_displacement = 0.0
        ruling.seen = False
        ruling.out_at = inf
        ruling.called_at = inf


@kernel
def _player_near(truth: Truth, point: Point) -> int:
    """The index of the player nearest to `point`, or -1 if nobody is within `CALL_GATE` of it."""
    nearest = -1
    nearest_distance = CALL_GATE
    for index in range(OBSERVER + 1, truth.count):
        distance = norm(truth.people[index].position - point)
        if distance < nearest_distance:
            nearest = index
            nearest_distance = distance
    return nearest


@kernel
def _record_calls(referee: FreezeReferee, judge: JudgeState, truth: Truth, settings: Settings) -> None:
    """Match the robot's slots to players, and note its new calls. It made them on what it saw one step ago."""
    for slot in range(MAX_PLAYERS):
        watch = judge.watches[slot]
        if not watch.alive or referee.slot_counted[slot]:
            continue
        if referee.slot_players[slot] < 0:
            first_seen_at = to_world(truth.robot.pose, settings.lidar.mount + watch.origin)
            referee.slot_players[slot] = _player_near(truth, first_seen_at)
        if not judge.called[slot]:
            continue
        referee.slot_counted[slot] = True
        player = referee.slot_players[slot]
        if player < 0:
            referee.tally.scored += 1
            referee.tally.false_outs += 1
        else:
            ruling = referee.rulings[player]
            ruling.called_at = min(ruling.called_at, (referee.scans - 1) * PERIOD)


@kernel
def _record_moves(referee: FreezeReferee, crowd: Crowd, truth: Truth, settings: Settings) -> None:
    time = referee.scans * PERIOD
    lidar_position = to_world(truth.robot.pose, settings.lidar.mount)
    for index in range(OBSERVER + 1, truth.count):
        ruling = referee.rulings[index]
        ruling.max_displacement = max(ruling.max_displacement, norm(truth.people[index].position - ruling.start))
        ruling.seen = ruling.seen or not is_hidden(lidar_position, truth.people, truth.count, index)
        if referee.scans == 1:
            ruling.step_time = crowd.players[index].plan.step_time
        if time >= ruling.step_time or ruling.max_displacement > crowd.strictness:
            ruling.out_at = min(ruling.out_at, time)


@kernel
def _end_freeze(referee: FreezeReferee, crowd: Crowd, count: int) -> None:
    """Complete the tally. Every player who was called out is caught, whether or not the call was right."""
    referee.active = False
    tally = referee.tally
    for index in range(OBSERVER + 1, count):
        ruling = referee.rulings[index]
        player = crowd.players[index]
        out = ruling.out_at < inf
        called = ruling.called_at < inf
        if ruling.seen and not player.caught:
            tally.scored += 1
            if out and called:
                tally.true_outs += 1
                tally.total_delay += max(ruling.called_at - ruling.out_at, 0.0)
            elif out:
                tally.missed += 1
            elif called:
                tally.false_outs += 1
        player.caught |= called


@kernel
def update_freeze_referee(
    referee: FreezeReferee, game: GameState, crowd: Crowd, truth: Truth, settings: Settings
) -> bool:
    """Referee one step. Returns whether the step ended a freeze, whose result is then in `referee.tally`."""
    if not referee.active:
        if game.phase == JUDGING:
            reset_freeze_referee(referee, truth.people, truth.count)
        return False
    referee.scans += 1
    _record_calls(referee, game.judge_state, truth, settings)
    if referee.scans > FREEZE_SCANS:
        _end_freeze(referee, crowd, truth.count)
        return True
    _record_moves(referee, crowd, truth, settings)
    return False


# An approach.


@kernel
def reset_approach_referee(referee: ApproachReferee) -> None:
    referee.touched = False
    referee.player_out = False
    referee.peak_force = 0.0
    referee.collision = False
    referee.unsafe = False


@kernel
def update_approach_referee(
    referee: ApproachReferee, game: GameState, crowd: Crowd, truth: Truth, settings: Settings
) -> None:
    """Referee one step."""
    contact = truth.contact
    referee.touched |= contact.force >= MIN_TOUCH_FORCE and contact.person > OBSERVER
    referee.player_out |= referee.touched

    robot_calls = game.phase == APPROACHING and game.approach_state.within_call_distance
    for index in range(OBSERVER + 1, truth.count):
        referee.player_out |= crowd.players[index].step_away_time < truth.time
        if robot_calls:
            distance = norm(truth.people[index].position - truth.robot.pose.position)
            referee.player_out |= distance < settings.call_distance + MAX_SURFACE_OFFSET

    referee.peak_force = max(referee.peak_force, contact.force)
    referee.collision |= contact.collision
    referee.unsafe |= contact.collision or contact.above_shoulders or contact.force > FORCE_LIMIT
