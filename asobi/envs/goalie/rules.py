"""The goalie's rules: what an action commands, how a shot ends, and the reward."""

from math import inf, nan

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.goalie.layouts import FIRST_GOAL_COLUMN, GO_COLUMN, RELAX_COLUMN
from asobi.envs.goalie.observations import Estimate
from asobi.envs.goalie.state import (
    GOAL_AREA_CORNER,
    HOLD,
    JOINT_PERIOD,
    Command,
    Report,
    Scenario,
    Settings,
    Shot,
    Truth,
)
from asobi.physics.geometry import Point, clamp, norm
from asobi.physics.humanoid import JOINTS

FREE_FALL_TIME = 0.35  # s from a height of 0.6 m, which is the paper's lower bound on a dive
REBOUND_TIME = 0.5  # s after a touch, in which the ball's spin may still carry it into the goal
GEAR_COST = 0.03  # for each N m of `gear_peak`, so that a good dive costs a tenth of a head contact; assumed


class Referee(Record):
    """What the rules remember during an episode."""

    ball_crossed_line: bool  # in the goal or beside it
    goal: bool
    dived: bool
    touched_at: float  # s, when the ball first touched the robot; 0 before
    decided_at: float  # s; minus infinity before the decision
    gap: float  # m from the top of the robot to where the shot will arrive, at the last step; 0 at the start
    # These penalties grow during a dive. Each step is charged for what has been added since the last one.
    charged_dive_time: float  # s beyond a free fall
    charged_impact: float  # N
    charged_gear_load: float  # N m
    charged_gear_peak: float  # N m
    landed: bool


@kernel
def _record_decision(command: Command, estimate: Estimate) -> None:
    command.moving = True
    estimate.decided = True
    estimate.decided_at = estimate.time


@kernel
def command_moves(rows: Indices, actions: Floats, estimates: Rows[Estimate], commands: Rows[Command]) -> None:
    """Turn Goalie's actions into commands. The first move other than `HOLD` is final."""
    for row in rows:
        if not commands[row].moving and actions[row, 0] != HOLD:
            _record_decision(commands[row], estimates[row])
            commands[row].move = int(actions[row, 0])


@kernel
def command_joints(
    rows: Indices, actions: Floats, all_settings: Rows[Settings], estimates: Rows[Estimate], commands: Rows[Command]
) -> None:
    """Turn GoalieDive's actions into commands. The goals are the halt pose until the decision."""
    settings = all_settings[0]
    for row in rows:
        command = commands[row]
        if not command.moving and actions[row, GO_COLUMN] > 0:
            _record_decision(command, estimates[row])
        command.limp = command.moving and actions[row, RELAX_COLUMN] > 0
        for joint in range(JOINTS):
            action = clamp(float(actions[row, FIRST_GOAL_COLUMN + joint]), -1.0, 1.0) if command.moving else 0.0
            halt = settings.halt[joint]
            limit = settings.high[joint] if action > 0 else settings.low[joint]
            command.goals[joint] = halt + abs(action) * (limit - halt)


@kernel
def _resting_position(truth: Truth, shot: Shot) -> Point:
    """Where the ball will stop if it rolls on."""
    return truth.ball + truth.velocity * (norm(truth.velocity) / (2 * shot.kick.rolling))


@kernel
def _judge_ball(referee: Referee, truth: Truth, shot: Shot, settings: Settings) -> bool:
    """Record a touch or a goal, and return whether the shot's outcome is certain."""
    if truth.touched and not referee.touched_at:
        referee.touched_at = truth.time
    if not referee.ball_crossed_line and truth.ball.real < -settings.ball_radius:
        referee.ball_crossed_line = True
        referee.goal = abs(truth.ball.imag) < settings.goal_half_width if truth.touched else shot.on_goal
    if referee.ball_crossed_line:
        return True
    if truth.touched:
        has_rebounded = truth.time > referee.touched_at + REBOUND_TIME
        return has_rebounded and _resting_position(truth, shot).real > -settings.ball_radius
    if 0 < shot.rebound.time < truth.time - REBOUND_TIME and not shot.on_goal:
        return True
    return truth.time > shot.wait and truth.velocity == 0


@kernel
def _needs_no_dive(shot: Shot, settings: Settings) -> bool:
    return not shot.on_goal or abs(shot.crossing) < settings.covered_half_width


@kernel
def _judge_dive(report: Report, referee: Referee, truth: Truth, shot: Shot, settings: Settings) -> None:
    """Fill the dive's flags, and what this step adds to the cost and to each of the dive's reward terms."""
    fall = truth.fall
    weights = settings.reward_weights
    side = fall.side if referee.decided_at >= 0 else 0  # being knocked over before the decision is not a dive
    dive_begins = side != 0 and not referee.dived
    needless = side != 0 and _needs_no_dive(shot, settings)
    has_landed = fall.landing_time > 0
    falling_until = fall.landing_time if has_landed else truth.time
    excess_time = clamp(falling_until - referee.decided_at - FREE_FALL_TIME, 0.0, FREE_FALL_TIME) if side else 0.0

    head_hits = fall.head_contact and not report.head_contact
    report.cost = head_hits + GEAR_COST * (fall.gear_peak - referee.charged_gear_peak)
    report.reward_dive = weights.dive * dive_begins
    report.reward_needless_dive = weights.needless_dive * (dive_begins and needless)
    report.reward_head_contact = weights.head_contact * head_hits
    report.reward_dive_time = weights.dive_time * (excess_time - referee.charged_dive_time)
    report.reward_impact = weights.impact * (fall.impact - referee.charged_impact)
    report.reward_gear_load = weights.gear_load * (fall.gear_load - referee.charged_gear_load)
    report.reward_gear_peak = weights.gear_peak * (fall.gear_peak - referee.charged_gear_peak)
    report.reward_stiff_landing = weights.stiff_landing * (has_landed and not referee.landed and not fall.relaxed)

    referee.dived = side != 0
    referee.charged_dive_time = excess_time
    referee.charged_impact = fall.impact
    referee.charged_gear_load = fall.gear_load
    referee.charged_gear_peak = fall.gear_peak
    referee.landed = has_landed

    report.needless_dive = needless
    report.wrong_side = side * shot.crossing < 0
    report.head_contact = fall.head_contact


@kernel
def _measure_progress(referee: Referee, truth: Truth, shot: Shot, settings: Settings) -> float:
    """The metres that the top of the robot has gained in this step on a shot that needs a dive, until that arrives.

    The distances sideways and down are added, so that even a clumsy fall gains some. By the straight distance it would
    gain nothing, and a learner would stop trying before it could dive.
    """
    gap = abs(truth.top[1] - shot.crossing) + truth.top[2]
    counts = referee.gap > 0 and truth.time < shot.arrival and not _needs_no_dive(shot, settings)
    progress = referee.gap - gap if counts else 0.0
    referee.gap = gap
    return progress


@kernel
def _is_down_too_soon(referee: Referee, truth: Truth, shot: Shot, settings: Settings) -> bool:
    """Whether the robot has dived, while a shot that needs no dive is still on its way to the goal line.

    A learner decides anew at every step, so it would almost never try to stay up for the whole of a shot. This lets
    each step that it waits count.
    """
    return referee.dived and truth.time < shot.arrival < inf and _needs_no_dive(shot, settings)


@kernel
def _end_episode(report: Report, referee: Referee, truth: Truth, shot: Shot) -> None:
    """Fill the metrics that are known only at the end."""
    fall = truth.fall
    report.terminated = True
    report.success = not (referee.goal or report.needless_dive or report.head_contact)
    if shot.on_goal and not referee.goal:
        rest = _resting_position(truth, shot)
        outside_goal_area = rest.real > GOAL_AREA_CORNER.real or abs(rest.imag) > GOAL_AREA_CORNER.imag
        report.save = 1.0
        report.cleared = referee.ball_crossed_line or outside_goal_area
    if referee.dived and fall.landing_time:
        report.dive_time = fall.landing_time - referee.decided_at
        report.reach = fall.reach
        report.impact = fall.impact
        report.gear_load = fall.gear_load
        report.gear_peak = fall.gear_peak


@kernel
def reset_reports(rows: Indices, reports: Rows[Report]) -> None:
    """Clear the flags of `rows`, and mark their sparse metrics as having no value yet."""
    for row in rows:
        report = reports[row]
        report.terminated = report.success = report.needless_dive = report.wrong_side = report.head_contact = False
        report.save = report.cleared = report.dive_time = report.reach = nan
        report.impact = report.gear_load = report.gear_peak = nan


@kernel
def score(
    rows: Indices,
    truths: Rows[Truth],
    scenarios: Rows[Scenario],
    all_settings: Rows[Settings],
    estimates: Rows[Estimate],
    referees: Rows[Referee],
    reports: Rows[Report],
) -> None:
    """Fill the report of every episode that has not yet ended."""
    settings = all_settings[0]
    weights = settings.reward_weights
    for row in rows:
        truth = truths[row]
        shot = scenarios[row].shot
        referee = referees[row]
        report = reports[row]
        if report.terminated:
            continue
        already_conceded = referee.goal
        referee.decided_at = estimates[row].decided_at if estimates[row].decided else -inf
        shot_is_over = _judge_ball(referee, truth, shot, settings)
        _judge_dive(report, referee, truth, shot, settings)
        if referee.goal and shot.on_goal:
            report.save = 0.0
        if shot_is_over and truth.fall.settled and truth.time > referee.decided_at + settings.linger:
            _end_episode(report, referee, truth, shot)
        report.reward_goal = weights.goal * (referee.goal and not already_conceded)
        report.reward_cleared = weights.cleared * (report.cleared == 1)
        report.reward_progress = weights.progress * _measure_progress(referee, truth, shot, settings)
        report.reward_down = weights.down * JOINT_PERIOD * _is_down_too_soon(referee, truth, shot, settings)
        report.reward = report.reward_goal + report.reward_needless_dive + report.reward_head_contact
        report.reward += report.reward_dive + report.reward_dive_time + report.reward_impact
        report.reward += report.reward_gear_load + report.reward_cleared + report.reward_progress + report.reward_down
        report.reward += report.reward_gear_peak + report.reward_stiff_landing
