"""The goalie's rules: what an action commands, and how a shot ends."""

from math import inf, nan
from typing import Any

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.goalie.motion_table import stops
from asobi.envs.goalie.observations import Belief
from asobi.envs.goalie.state import GOAL_AREA, HOLD, Command, Fall, Report, Scenario, Settings, Shot, Truth
from asobi.physics.geometry import Point, clamp, norm
from asobi.physics.humanoid import JOINTS

FREE_FALL = 0.35  # s from 0.6 m, the paper's bound on a dive
REBOUND = 0.5  # s after a touch, in which the ball's spin may yet carry it on


class Referee(Record):
    over: bool  # the ball has crossed the line, in the goal or beside it
    goal: bool
    dived: bool
    touched_at: float  # s
    decided_at: float  # s; minus infinity before the decision
    slowness: float  # s, ...
    impact: float  # ... N and ...
    gear_load: float  # ... N m that have been paid for


@kernel
def _decide(command: Command, belief: Belief) -> None:
    command.moving = True
    belief.decided = True
    belief.decided_at = belief.time


@kernel
def choose_moves(actions: Floats, beliefs: Rows[Belief], commands: Rows[Command]) -> None:
    for row in range(len(commands)):
        if not commands[row].moving and actions[row, 0] != HOLD:
            _decide(commands[row], beliefs[row])
            commands[row].move = int(actions[row, 0])


@kernel
def set_goals(actions: Floats, all_settings: Rows[Settings], beliefs: Rows[Belief], commands: Rows[Command]) -> None:
    settings = all_settings[0]
    for row in range(len(commands)):
        command = commands[row]
        if not command.moving and actions[row, 0] > 0:
            _decide(command, beliefs[row])
        command.limp = command.moving and actions[row, 1] > 0
        for joint in range(JOINTS):
            share = clamp(float(actions[row, 2 + joint]), -1.0, 1.0) * command.moving
            halt = settings.halt[joint]
            command.goals[joint] = halt + abs(share) * (
                (settings.high[joint] if share > 0 else settings.low[joint]) - halt
            )


@kernel
def _resting_place(truth: Truth, shot: Shot) -> Point:
    return truth.ball + truth.velocity * (norm(truth.velocity) / (2 * shot.kick.rolling))


@kernel
def _follow_ball(referee: Referee, truth: Truth, shot: Shot, settings: Settings) -> bool:
    """Whether the shot is decided."""
    if truth.touched and not referee.touched_at:
        referee.touched_at = truth.time
    if not referee.over and truth.ball.real < -settings.radius:
        referee.over = True
        referee.goal = abs(truth.ball.imag) < settings.half_goal if truth.touched else shot.on_goal
    if referee.over:
        return True
    if truth.touched:
        return truth.time > referee.touched_at + REBOUND and _resting_place(truth, shot).real > -settings.radius
    return truth.time > shot.wait and truth.velocity == 0


@kernel
def _needs_no_dive(shot: Shot, settings: Settings) -> bool:
    return not shot.on_goal or abs(shot.crossing) < settings.guarded


@kernel
def gains(
    scenarios: Rows[Scenario], settings: Rows[Settings], beliefs: Rows[Belief], blocked: Any, falls: Any, table: Floats
) -> None:
    """For each move but the first, what making it now would add to the return of standing still."""
    weights = settings[0].reward_weights
    for row in range(len(table)):
        shot = scenarios[row].shot
        now = beliefs[row].time
        for move in range(1, len(blocked)):
            fall: Fall = falls[move, -1]
            saved = int(stops(blocked, move, shot, now)) - int(stops(blocked, HOLD, shot, now)) if shot.on_goal else 0
            diving = weights.dive + weights.needless_dive * _needs_no_dive(shot, settings[0]) if fall.side else 0.0
            table[row, move - 1] = diving + weights.head_contact * fall.head_contact - weights.goal * saved


@kernel
def _judge(report: Report, referee: Referee, truth: Truth, shot: Shot, settings: Settings) -> None:
    """Each term is what this step adds."""
    fall = truth.fall
    weights = settings.reward_weights
    side = fall.side if referee.decided_at >= 0 else 0  # to be knocked over is no dive
    dives = side != 0 and not referee.dived
    needless = side != 0 and _needs_no_dive(shot, settings)
    down_by = fall.landed if fall.landed else truth.time
    slowness = clamp(down_by - referee.decided_at - FREE_FALL, 0.0, FREE_FALL) if side else 0.0
    report.reward_dive = weights.dive * dives
    report.reward_needless_dive = weights.needless_dive * (dives and needless)
    report.reward_head_contact = weights.head_contact * (fall.head_contact and not report.head_contact)
    report.reward_dive_time = weights.dive_time * (slowness - referee.slowness)
    report.reward_impact = weights.impact * (fall.impact - referee.impact)
    report.reward_gear_load = weights.gear_load * (fall.gear_load - referee.gear_load)
    referee.dived = side != 0
    referee.slowness = slowness
    referee.impact = fall.impact
    referee.gear_load = fall.gear_load
    report.needless_dive = needless
    report.wrong_side = side * shot.crossing < 0
    report.head_contact = fall.head_contact
    if referee.goal and shot.on_goal:
        report.save = 0.0


@kernel
def _close(report: Report, referee: Referee, truth: Truth, shot: Shot) -> None:
    fall = truth.fall
    rest = _resting_place(truth, shot)
    report.terminated = True
    report.success = not (referee.goal or report.needless_dive or report.head_contact)
    if shot.on_goal and not referee.goal:
        report.save = 1.0
        report.cleared = referee.over or rest.real > GOAL_AREA.real or abs(rest.imag) > GOAL_AREA.imag
    if referee.dived and fall.landed:
        report.dive_time = fall.landed - referee.decided_at
        report.reach = fall.reach
        report.impact = fall.impact
        report.gear_load = fall.gear_load
        report.gear_peak = fall.gear_peak


@kernel
def begin(rows: Indices, reports: Rows[Report]) -> None:
    for row in rows:
        report = reports[row]
        report.terminated = report.success = report.needless_dive = report.wrong_side = report.head_contact = False
        report.save = report.cleared = report.dive_time = report.reach = nan
        report.impact = report.gear_load = report.gear_peak = nan


@kernel
def score(
    truths: Rows[Truth],
    scenarios: Rows[Scenario],
    all_settings: Rows[Settings],
    beliefs: Rows[Belief],
    referees: Rows[Referee],
    reports: Rows[Report],
) -> None:
    settings = all_settings[0]
    for row in range(len(reports)):
        truth = truths[row]
        shot = scenarios[row].shot
        referee = referees[row]
        report = reports[row]
        if report.terminated:
            continue
        conceded = referee.goal
        weights = settings.reward_weights
        referee.decided_at = beliefs[row].decided_at if beliefs[row].decided else -inf
        shot_is_over = _follow_ball(referee, truth, shot, settings)
        _judge(report, referee, truth, shot, settings)
        if shot_is_over and truth.fall.settled and truth.time > referee.decided_at + settings.linger:
            _close(report, referee, truth, shot)
        report.reward_goal = weights.goal * (referee.goal and not conceded)
        report.reward_cleared = weights.cleared * (report.cleared == 1)
        report.reward = report.reward_goal + report.reward_needless_dive + report.reward_head_contact
        report.reward += report.reward_dive + report.reward_dive_time + report.reward_impact
        report.reward += report.reward_gear_load + report.reward_cleared
