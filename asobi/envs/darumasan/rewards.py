"""The reward terms, the costs and the metrics of the three environments, from the findings of `rules.py`.

Each environment has a record of weights, which is filled by name from its option `reward_weights`, and a report, whose
fields go into `info`. `options.py` explains the terms.
"""

from math import inf

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.darumasan.body_geometry import body_scale, half_breadth
from asobi.envs.darumasan.people import BENDING, Crowd
from asobi.envs.darumasan.rules import (
    RETURN_TOLERANCE,
    ApproachReferee,
    FreezeReferee,
    reset_approach_referee,
    reset_freeze_referee,
    update_approach_referee,
    update_freeze_referee,
)
from asobi.envs.darumasan.state import (
    APPROACHING,
    OBSERVER,
    OVER,
    PERIOD,
    RELEASING,
    THREE_STEPS,
    Scenario,
    Settings,
    Truth,
)
from asobi.envs.darumasan.state_machine import GameState
from asobi.envs.people.person_model import TORSO_HALF_DEPTH
from asobi.envs.task import Outcome
from asobi.physics.geometry import dot, norm
from asobi.rigs.parts import WAIST_FRACTION

GENTLE_FORCE = 2.0  # N, the largest force in the paper's Table 3
MAX_PENALISED_FORCE = 10.0 * GENTLE_FORCE  # N, above which the term `force` grows no further
TRAVEL_SLACK = 0.1  # m of the three steps that steering and stopping may waste; assumed
ARRIVAL_DISTANCE = 0.4  # m from the retracted tip to a player's centre, within which progress earns nothing; assumed
ARRIVAL_GAP = ARRIVAL_DISTANCE - TORSO_HALF_DEPTH  # m that the arm must go out from there

# A collision, or a touch that is unsafe, costs 1. These two are assumed.
CROWDING_COST = 1.0  # for each second of driving too near somebody
FORCE_COST = 0.05  # for each newton of the peak force between `GENTLE_FORCE` and `MAX_PENALISED_FORCE`


# The judge.


class JudgeWeightsRecord(Record):
    right: float
    false_out: float
    missed: float
    delay: float


class JudgeReport(Outcome):
    success: bool
    accuracy: float  # this and the next two are fractions of the scored players
    false_out: float
    missed: float
    time_to_call: float  # s
    calls: float
    cost: float  # always 0, since the robot does not move
    reward_right: float
    reward_false_out: float
    reward_missed: float
    reward_delay: float


@kernel
def reset_judge_scores(rows: Indices, scenarios: Rows[Scenario], referees: Rows[FreezeReferee]) -> None:
    for row in rows:
        reset_freeze_referee(referees[row], scenarios[row].people, scenarios[row].count)


@kernel
def score_judges(
    rows: Indices,
    truths: Rows[Truth],
    games: Rows[GameState],
    crowds: Rows[Crowd],
    settings: Rows[Settings],
    all_weights: Rows[JudgeWeightsRecord],
    referees: Rows[FreezeReferee],
    reports: Rows[JudgeReport],
) -> None:
    """Fill the reports of `DarumasanJudge` for one step. Every reward term is zero until the freeze ends."""
    weights = all_weights[0]
    for row in rows:
        report = reports[row]
        tally = referees[row].tally
        freeze_ended = update_freeze_referee(referees[row], games[row], crowds[row], truths[row], settings[0])
        has_result = freeze_ended and tally.scored > 0
        per_player = 1.0 / tally.scored if has_result else 0.0
        correct = tally.scored - tally.false_outs - tally.missed

        if has_result:
            report.accuracy = correct * per_player
            report.false_out = tally.false_outs * per_player
            report.missed = tally.missed * per_player
            report.success = correct == tally.scored
        if freeze_ended and tally.true_outs > 0:
            report.time_to_call = tally.total_delay / tally.true_outs
        report.calls = games[row].calls
        report.terminated = games[row].phase == OVER

        report.reward_right = weights.right * correct * per_player
        report.reward_false_out = weights.false_out * tally.false_outs * per_player
        report.reward_missed = weights.missed * tally.missed * per_player
        report.reward_delay = weights.delay * tally.total_delay * per_player
        report.reward = report.reward_right + report.reward_false_out + report.reward_missed + report.reward_delay


# The approach.


class ApproachWeightsRecord(Record):
    touch: float
    success: float
    unsafe: float
    time: float
    progress: float
    force: float
    crowding: float
    return_error: float
    trip: float
    reach: float
    press: float


class Goal(Record):
    """Where the robot should have been going at the last step."""

    is_home: bool  # otherwise it is the nearest player
    distance: float  # m; infinite at the start
    extension: float  # m, the farthest that the arm has been out with a player in its reach


class ApproachScore(Record):
    """What the scoring of an approach remembers between steps."""

    referee: ApproachReferee
    in_reach: bool  # whether the nearest player could be touched within the three steps, at the start
    progress_goal: Goal
    trip_goal: Goal


class ApproachReport(Outcome):
    success: bool
    touch: bool
    in_reach: bool
    collision: bool
    peak_force: float  # N
    time: float  # s
    return_error: float  # m
    cost: float
    reward_touch: float
    reward_success: float
    reward_unsafe: float
    reward_time: float
    reward_progress: float
    reward_force: float
    reward_crowding: float
    reward_return_error: float
    reward_trip: float
    reward_reach: float
    reward_press: float


@kernel
def reset_approach_scores(
    rows: Indices,
    scenarios: Rows[Scenario],
    crowds: Rows[Crowd],
    all_settings: Rows[Settings],
    scores: Rows[ApproachScore],
) -> None:
    """Reset the scores of `rows`, and work out whether the nearest player is in reach in their posture."""
    settings = all_settings[0]
    reach = THREE_STEPS - TRAVEL_SLACK + settings.arm_x + settings.max_extension
    for row in rows:
        scenario = scenarios[row]
        score = scores[row]
        reset_approach_referee(score.referee)
        score.progress_goal.distance = inf
        score.trip_goal.distance = inf
        score.trip_goal.extension = 0.0
        nearest_distance = inf
        for index in range(OBSERVER + 1, scenario.count):
            body = scenario.people[index]
            player = crowds[row].players[index]
            distance = norm(body.position - scenario.robot.position)
            if distance < nearest_distance:
                nearest_distance = distance
                chest_distance = distance - TORSO_HALF_DEPTH * body_scale(body)
                if player.posture == BENDING:
                    chest_distance += player.full_bend * max(settings.arm_height - WAIST_FRACTION * body.height, 0.0)
                score.in_reach = chest_distance <= reach


@kernel
def _nearest_player_distance(truth: Truth) -> float:
    least_squared = inf
    for index in range(OBSERVER + 1, truth.count):
        offset = truth.people[index].position - truth.robot.pose.position
        least_squared = min(least_squared, dot(offset, offset))
    distance: float = least_squared**0.5
    return distance


@kernel
def _measure_progress(goal: Goal, is_home: bool, truth: Truth, settings: Settings) -> float:
    """The metres gained in this step on home, or else on the nearest player. A change of goal gains nothing."""
    if is_home:
        distance = norm(truth.robot.pose.position)
    else:
        distance = max(_nearest_player_distance(truth) - settings.arm_x - ARRIVAL_DISTANCE, 0.0)
    progress = 0.0
    if is_home == goal.is_home and max(goal.distance, distance) < inf:
        progress = goal.distance - distance
    goal.is_home = is_home
    goal.distance = distance
    return progress


@kernel
def _measure_reach(goal: Goal, truth: Truth, settings: Settings) -> float:
    """The metres by which the arm has gone out farther than before, if the goal is a player whom it could touch.

    Only the first `ARRIVAL_GAP` counts. Otherwise it would pay to stop so far off that the arm barely reaches.
    """
    could_touch = not goal.is_home and goal.distance + ARRIVAL_DISTANCE < settings.max_extension + TORSO_HALF_DEPTH
    gain = max(min(truth.extension, ARRIVAL_GAP) - goal.extension, 0.0) if could_touch else 0.0
    goal.extension += gain
    return gain


@kernel
def _measure_press(referee: ApproachReferee, earlier_peak_force: float) -> float:
    """The newtons that this step has added to the peak force on a player, as far as that is still gentle."""
    return (min(referee.peak_force, GENTLE_FORCE) - min(earlier_peak_force, GENTLE_FORCE)) * referee.touched


@kernel
def _measure_excess_force(referee: ApproachReferee, earlier_peak_force: float) -> float:
    """The newtons that this step has added to the peak force, beyond what is gentle."""
    return max(min(referee.peak_force, MAX_PENALISED_FORCE) - max(earlier_peak_force, GENTLE_FORCE), 0.0)


@kernel
def _cost(referee: ApproachReferee, earlier_peak_force: float, is_crowding: bool) -> float:
    excess_force = _measure_excess_force(referee, earlier_peak_force)
    return referee.unsafe + CROWDING_COST * PERIOD * is_crowding + FORCE_COST * excess_force


@kernel
def _is_crowding(truth: Truth, settings: Settings) -> bool:
    """Whether the robot is driving, and could not stop clear of somebody."""
    robot = truth.robot
    # It reacts after one period, and then brakes at 80 % of its acceleration.
    stopping_distance = robot.speed * (PERIOD + robot.speed / (1.6 * settings.acceleration))
    too_near = False
    for index in range(truth.count):
        offset = truth.people[index].position - robot.pose.position
        along_path = min(stopping_distance, max(dot(offset, robot.pose.facing), 0.0))
        from_path = offset - robot.pose.facing * along_path
        clearance = settings.keep_away + 0.7 * half_breadth(truth.people[index])
        too_near |= dot(from_path, from_path) < clearance**2
    return too_near and robot.speed > 0.0


@kernel
def score_approaches(
    rows: Indices,
    truths: Rows[Truth],
    games: Rows[GameState],
    crowds: Rows[Crowd],
    all_settings: Rows[Settings],
    all_weights: Rows[ApproachWeightsRecord],
    scores: Rows[ApproachScore],
    reports: Rows[ApproachReport],
) -> None:
    """Fill the reports of `DarumasanApproach` for one step."""
    settings = all_settings[0]
    weights = all_weights[0]
    for row in rows:
        truth = truths[row]
        score = scores[row]
        report = reports[row]
        referee = score.referee

        was_out = referee.player_out
        earlier_peak_force = referee.peak_force
        update_approach_referee(referee, games[row], crowds[row], truth, settings)
        newly_out = referee.player_out and not was_out
        is_crowding = _is_crowding(truth, settings)

        goal_is_home = referee.player_out or not score.in_reach
        progress = _measure_progress(score.progress_goal, goal_is_home, truth, settings) * (not newly_out)
        heads_home = referee.player_out or games[row].approach_state.returning
        trip = _measure_progress(score.trip_goal, heads_home, truth, settings)
        reach = _measure_reach(score.trip_goal, truth, settings)

        home_distance = norm(truth.robot.pose.position)
        parked = games[row].phase == OVER
        report.touch = referee.touched
        report.in_reach = score.in_reach
        report.collision = referee.collision
        report.peak_force = referee.peak_force
        report.time = truth.time
        report.return_error = home_distance
        report.success = parked and goal_is_home and home_distance <= RETURN_TOLERANCE and not referee.unsafe
        report.terminated = parked or referee.unsafe
        report.cost = _cost(referee, earlier_peak_force, is_crowding)

        report.reward_touch = weights.touch * newly_out
        report.reward_success = weights.success * report.success
        report.reward_unsafe = weights.unsafe * referee.unsafe
        report.reward_time = weights.time * PERIOD
        report.reward_progress = weights.progress * progress
        report.reward_force = weights.force * _measure_excess_force(referee, earlier_peak_force)
        report.reward_crowding = weights.crowding * PERIOD * is_crowding
        report.reward_return_error = weights.return_error * home_distance * parked
        report.reward_trip = weights.trip * trip
        report.reward_reach = weights.reach * reach
        report.reward_press = weights.press * _measure_press(referee, earlier_peak_force)
        report.reward = (
            report.reward_touch
            + report.reward_success
            + report.reward_unsafe
            + report.reward_time
            + report.reward_progress
            + report.reward_force
            + report.reward_crowding
            + report.reward_return_error
            + report.reward_trip
            + report.reward_reach
            + report.reward_press
        )


# The whole game.


class GameWeightsRecord(Record):
    right: float
    false_out: float
    missed: float
    delay: float
    success: float
    unsafe: float
    time: float
    touch: float
    trip: float
    reach: float
    press: float
    crowding: float


class GameScore(Record):
    """What the scoring of a whole game remembers between steps. The counts are of players, in all freezes so far."""

    freeze_referee: FreezeReferee
    approach_referee: ApproachReferee
    approaches: int  # that have begun
    trip_goal: Goal
    scored: int
    misjudged: int  # the false outs and the missed
    missed: int


class GameReport(Outcome):
    success: bool
    false_out: bool  # in any freeze, or by calling out a target who was not touched and did not step away
    accuracy: float  # this and the next are fractions of the players who were scored in all the freezes
    missed: float
    tagged: bool
    touch: bool
    collision: bool
    peak_force: float  # N
    rounds: float
    calls: float
    time: float  # s
    return_error: float  # m
    cost: float
    reward_right: float
    reward_false_out: float
    reward_missed: float
    reward_delay: float
    reward_success: float
    reward_unsafe: float
    reward_time: float
    reward_touch: float
    reward_trip: float
    reward_reach: float
    reward_press: float
    reward_crowding: float


@kernel
def reset_game_scores(rows: Indices, scores: Rows[GameScore]) -> None:
    for row in rows:
        score = scores[row]
        score.freeze_referee.active = False
        reset_approach_referee(score.approach_referee)
        score.approaches = 0
        score.trip_goal.distance = inf
        score.trip_goal.extension = 0.0
        score.scored = 0
        score.misjudged = 0
        score.missed = 0


@kernel
def _is_truly_over(game: GameState, crowd: Crowd, referee: ApproachReferee, count: int) -> bool:
    """Whether the game has ended by the rules. The robot may think that it has won while somebody is still in play."""
    all_caught = True
    for index in range(OBSERVER + 1, count):
        all_caught &= crowd.players[index].caught
    return game.phase == OVER and (referee.player_out or all_caught)


@kernel
def score_games(
    rows: Indices,
    truths: Rows[Truth],
    games: Rows[GameState],
    crowds: Rows[Crowd],
    settings: Rows[Settings],
    all_weights: Rows[GameWeightsRecord],
    approach_limit: float,
    scores: Rows[GameScore],
    reports: Rows[GameReport],
) -> None:
    """Fill the reports of `Darumasan` for one step. An approach that lasts `approach_limit` seconds truncates it."""
    weights = all_weights[0]
    for row in rows:
        truth = truths[row]
        game = games[row]
        score = scores[row]
        report = reports[row]
        referee = score.approach_referee
        tally = score.freeze_referee.tally

        was_out = referee.player_out
        earlier_peak_force = referee.peak_force
        update_approach_referee(referee, game, crowds[row], truth, settings[0])
        newly_out = referee.player_out and not was_out
        approaching = game.phase == APPROACHING
        score.approaches += approaching and game.phase_steps == 0
        trip = 0.0
        reach = 0.0
        if approaching and score.approaches == 1:  # if every approach paid, the robot would gain by never touching
            heads_home = referee.player_out or game.approach_state.returning
            trip = _measure_progress(score.trip_goal, heads_home, truth, settings[0])
            reach = _measure_reach(score.trip_goal, truth, settings[0])

        freeze_ended = update_freeze_referee(score.freeze_referee, game, crowds[row], truth, settings[0])
        has_result = freeze_ended and tally.scored > 0
        per_player = 1.0 / tally.scored if has_result else 0.0
        target_wrongly_called = game.phase == OVER and game.target_called_out and not referee.player_out

        if has_result:
            score.scored += tally.scored
            score.misjudged += tally.false_outs + tally.missed
            score.missed += tally.missed
            report.accuracy = 1.0 - score.misjudged / score.scored
            report.missed = score.missed / score.scored
        report.false_out |= target_wrongly_called or (has_result and tally.false_outs > 0)
        report.tagged |= game.phase == RELEASING
        report.touch = referee.touched
        report.collision = referee.collision
        report.peak_force = referee.peak_force
        report.rounds = game.rounds
        report.calls = game.calls
        report.time = truth.time
        report.return_error = norm(truth.robot.pose.position)
        any_fault = report.false_out or score.missed > 0 or referee.unsafe
        report.success = not any_fault and _is_truly_over(game, crowds[row], referee, truth.count)
        report.terminated = game.phase == OVER or referee.unsafe
        report.truncated = approaching and game.phase_steps * PERIOD >= approach_limit
        is_crowding = approaching and _is_crowding(truth, settings[0])
        report.cost = _cost(referee, earlier_peak_force, is_crowding)

        # If the freezes after a failed approach paid too, a good judge would gain by never touching.
        correct = tally.scored - tally.false_outs - tally.missed if score.approaches == 0 else 0
        report.reward_right = weights.right * correct * per_player
        report.reward_false_out = weights.false_out * (tally.false_outs * per_player + target_wrongly_called)
        report.reward_missed = weights.missed * tally.missed * per_player
        report.reward_delay = weights.delay * tally.total_delay * per_player
        report.reward_success = weights.success * report.success
        report.reward_unsafe = weights.unsafe * referee.unsafe
        report.reward_time = weights.time * PERIOD
        report.reward_touch = weights.touch * newly_out
        report.reward_trip = weights.trip * trip
        report.reward_reach = weights.reach * reach
        report.reward_press = weights.press * _measure_press(referee, earlier_peak_force)
        report.reward_crowding = weights.crowding * PERIOD * is_crowding
        report.reward = (
            report.reward_right
            + report.reward_false_out
            + report.reward_missed
            + report.reward_delay
            + report.reward_success
            + report.reward_unsafe
            + report.reward_time
            + report.reward_touch
            + report.reward_trip
            + report.reward_reach
            + report.reward_press
            + report.reward_crowding
        )
