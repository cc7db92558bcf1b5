"""The observations of the three environments, which are filled from the robot's `GameState` and never from the truth.

Every observation must be all zeros before it is filled. `layouts.py` gives the meaning and the unit of each field.
"""

from math import inf

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Rows
from asobi.envs.darumasan.approach_state import TARGET_GATE, ApproachState, gap_to_target, is_home_known
from asobi.envs.darumasan.layouts import (
    FREEZE_TIME,
    MAX_CLEARANCE,
    MAX_DISTANCE,
    MAX_EXTENSION,
    MAX_NEARNESS,
    MAX_SHIFT,
    ApproachObservation,
    BystanderObservation,
    GameObservation,
    JudgeObservation,
    PlaceObservation,
    PlayerObservation,
    RobotObservation,
)
from asobi.envs.darumasan.state import (
    APPROACHING,
    FREEZE_SCANS,
    JUDGING,
    MAX_PLAYERS,
    OVER,
    PERIOD,
    THREE_STEPS,
    Sensed,
    Settings,
)
from asobi.envs.darumasan.state_machine import GameState, JudgeState
from asobi.perception.lidar.motion_detector import MotionTrack
from asobi.perception.lidar.tracking import COAST_TIME, predicted_position
from asobi.physics.geometry import Point, bearing, clamp, dot, norm, to_local, unit

PATH_MARGIN = 0.3  # m to each side of the robot's body, within which a person's centre is in its way; assumed


# The judge.


@kernel
def _clip_shift(metres: float) -> float:
    return clamp(metres, -MAX_SHIFT, MAX_SHIFT)


@kernel
def observe_player(player: PlayerObservation, watch: MotionTrack, called: bool, angle_step: float, time: float) -> None:
    """Fill the observation of one player from their motion detector.

    `angle_step` is the radians between the lidar's beams, and `time` is the seconds since the freeze began.
    """
    first = watch.first
    last = watch.last
    profile = watch.profile
    distance = norm(watch.origin)
    player.watched = 1.0
    player.called = 1.0 if called else 0.0
    player.distance = min(distance, MAX_DISTANCE)
    player.since = clamp(time - watch.scans * PERIOD, 0.0, FREEZE_TIME)

    player.centre_x = _clip_shift(watch.centre_shift.real)
    player.centre_y = _clip_shift(watch.centre_shift.imag)
    player.centre_peak = _clip_shift(watch.centre_peak)
    player.right = _clip_shift((last.right - first.right) * distance)
    player.left = _clip_shift((last.left - first.left) * distance)
    player.width = min(first.count * angle_step * distance, 2.0 * MAX_SHIFT)
    player.growth = _clip_shift(angle_step * (last.count * norm(watch.position) - first.count * distance))

    player.torso_x = _clip_shift(watch.quick_shift.real)
    player.torso_y = _clip_shift(watch.quick_shift.imag)
    player.torso_peak = _clip_shift(norm(watch.quick_peak))
    player.torso_peak_y = _clip_shift(abs(watch.quick_peak.imag))
    player.slow_peak = _clip_shift(norm(watch.slow_peak))
    player.raw_peak = _clip_shift(watch.raw_peak)
    player.top_speed = _clip_shift(watch.top_speed / PERIOD)

    player.agreement = profile.agreeing / max(profile.agreeing + profile.disagreeing, 1)
    player.hidden = profile.hidden / profile.count
    player.peak_agreement = watch.peak_agreement
    player.peak_hidden = watch.peak_hidden
    player.lost = min(watch.failed_fits * PERIOD, FREEZE_TIME)


@kernel
def _observe_freeze(observation: JudgeObservation, judge: JudgeState, scan_index: int) -> None:
    """The first scan of a freeze has the `scan_index` 0."""
    time = scan_index * PERIOD
    freeze = observation.freeze
    freeze.strictness = judge.strictness
    freeze.time = min(time, FREEZE_TIME)
    freeze.last_call = 1.0 if scan_index >= FREEZE_SCANS else 0.0
    for slot in range(MAX_PLAYERS):
        watch = judge.watches[slot]
        if watch.alive:
            observe_player(observation.players[slot], watch, judge.called[slot] > 0, judge.sweep.step, time)


@kernel
def fill_judge_observations(rows: Indices, games: Rows[GameState], observations: Rows[JudgeObservation]) -> None:
    for row in rows:
        game = games[row]
        scan_index = FREEZE_SCANS if game.phase == OVER else game.phase_steps
        _observe_freeze(observations[row], game.judge_state, scan_index)


# The approach.


@kernel
def _observe_robot(robot: RobotObservation, approach: ApproachState) -> None:
    robot.speed = approach.speed
    robot.turn_rate = approach.turn_rate
    robot.heading = bearing(approach.pose.facing)
    robot.extension = clamp(approach.extension, 0.0, MAX_EXTENSION)
    robot.travel_left = max(THREE_STEPS - approach.travelled, 0.0)
    robot.deepest = min(approach.deepest, MAX_SHIFT)
    robot.returning = 1.0 if approach.returning else 0.0


@kernel
def _observe_place(place: PlaceObservation, local: Point, known: bool) -> None:
    place.known = 1.0 if known else 0.0
    place.x = clamp(local.real, -MAX_DISTANCE, MAX_DISTANCE)
    place.y = clamp(local.imag, -MAX_DISTANCE, MAX_DISTANCE)
    place.distance = min(norm(local), MAX_DISTANCE)
    place.bearing = bearing(local)


@kernel
def _observe_bystander(bystander: BystanderObservation, local: Point) -> None:
    nearness = unit(local) * min(1.0 / norm(local), MAX_NEARNESS)
    bystander.near_x = nearness.real
    bystander.near_y = nearness.imag


@kernel
def _observe_people(
    observation: ApproachObservation, game: GameState, chasing: bool, time: float, settings: Settings
) -> None:
    """Fill `clear_ahead` and `others`. While the robot is `chasing` its target, they are not one of the others."""
    approach = game.approach_state
    clear_ahead = MAX_CLEARANCE
    nearest = complex(inf)
    second_nearest = complex(inf)
    for track in game.tracks:
        if not track.alive or time - track.seen_at > COAST_TIME:
            continue
        local = to_local(approach.pose, predicted_position(track, time))
        if local.real > 0.0 and abs(local.imag) < settings.radius + PATH_MARGIN:
            clear_ahead = min(clear_ahead, norm(local))
        if chasing and norm(track.position - approach.target) < TARGET_GATE:
            continue
        if dot(local, local) < dot(nearest, nearest):
            second_nearest = nearest
            nearest = local
        elif dot(local, local) < dot(second_nearest, second_nearest):
            second_nearest = local
    observation.clear_ahead = clear_ahead
    if nearest.real < inf:
        _observe_bystander(observation.others[0], nearest)
    if second_nearest.real < inf:
        _observe_bystander(observation.others[1], second_nearest)


@kernel
def _observe_approach(observation: ApproachObservation, game: GameState, time: float, settings: Settings) -> None:
    approach = game.approach_state
    chasing = approach.has_target and not approach.returning
    _observe_robot(observation.robot, approach)
    if chasing:
        _observe_place(observation.target, to_local(approach.pose, approach.target), True)
        observation.gap = clamp(gap_to_target(approach, settings), -MAX_SHIFT, MAX_CLEARANCE)
    else:
        observation.gap = MAX_CLEARANCE
    _observe_place(observation.home, to_local(approach.pose, approach.home), is_home_known(approach))
    _observe_people(observation, game, chasing, time, settings)


@kernel
def fill_approach_observations(
    rows: Indices,
    sensed: Rows[Sensed],
    games: Rows[GameState],
    settings: Rows[Settings],
    observations: Rows[ApproachObservation],
) -> None:
    for row in rows:
        _observe_approach(observations[row], games[row], sensed[row].time, settings[0])


# The whole game.


@kernel
def fill_game_observations(
    rows: Indices,
    sensed: Rows[Sensed],
    games: Rows[GameState],
    settings: Rows[Settings],
    observations: Rows[GameObservation],
) -> None:
    """Fill the part whose turn it is. The other part stays zero, except that the strictness is always given."""
    for row in rows:
        game = games[row]
        observation = observations[row]
        observation.judge.freeze.strictness = game.judge_state.strictness
        if game.phase == JUDGING:
            observation.turn.judge = 1.0
            _observe_freeze(observation.judge, game.judge_state, game.phase_steps)
        elif game.phase == APPROACHING and game.phase_steps > 0:  # its state is first updated a step after it starts
            observation.turn.approach = 1.0
            _observe_approach(observation.approach, game, sensed[row].time, settings[0])
