"""Simulating the ball as it flies and meets the table, the net and the robot's racket.

Every simulated world uses this: `fast`, `bullet` and the emulated robot. Each contact is found at its exact time within
a step. The recent flight is kept, because a camera's frame shows where the ball was some time ago.
"""

from math import floor, inf
from typing import cast

import numpy as np

from asobi.core.kernel import DispatchCache, kernel
from asobi.core.lanes import LANE_COUNT, get_lane, in_all_lanes, with_lane
from asobi.core.processor import prefetch
from asobi.core.records import Indices, Record, Rows, clear, rows_or_all
from asobi.envs.pingpong.scenario import load_materials
from asobi.envs.pingpong.state import CONTROL_PERIOD, IN_PLAY, LOST, RETURNED, Scenario, Sensed, Settings, Truth
from asobi.envs.pingpong.task import ReturnTask
from asobi.physics.table_tennis.ball import (
    BALL_RADIUS,
    FAR_HALF,
    NEAR_HALF,
    NOMINAL_MATERIALS,
    TABLE_HEIGHT,
    Ball,
    Materials,
    StoredBall,
    bounce_off_racket,
    fly,
    fly_until_contact,
    is_clear_step,
    load_ball,
    next_landing,
    resolve_contact,
    store_ball,
)
from asobi.physics.table_tennis.racket import (
    Racket,
    RacketLimits,
    StoredRacket,
    face_normal,
    interpolate_racket,
    load_racket,
    store_racket,
)
from asobi.physics.vectors import ZERO, Vec, dot, load_vec, norm, perpendicular_part, sample_normal_vec, store_vec

# The random error of a stroke at `contact_noise=1`, as one standard deviation on each axis. It is the difference
# between 38 of Sony AI's real contacts (Conti et al., 2026) and our model of them.
NORMAL_VELOCITY_STD = 0.24  # m/s along the racket's normal
TANGENTIAL_VELOCITY_STD = 0.37  # m/s along the racket's face
SPIN_STD = 18.0  # rad/s

OUT_OF_REACH_MARGIN = 0.3  # m behind the racket's workspace, or below the table's top, at which a missed ball is lost
MAX_CONTACTS_PER_STEP = 4
_CONTACT_SEARCH_ITERATIONS = 4
_CLOSING_SPEED_MARGIN = 2.0  # m/s, in the quick test of whether the ball could reach the racket in this step
_SPARE_SEGMENTS = 8  # in a history, in addition to one for each step, because each contact starts another
_PREFETCH_DISTANCE = 4  # rows


class Segment(Record):
    """A piece of the ball's flight with no contact in it."""

    start_time: float  # s
    ball: StoredBall  # at that time


class Counters(Record):
    """How far one episode has been simulated."""

    segments: int  # the number written to the history so far
    steps: int


History = Rows[Segment]
"""One ball's latest segments, as a ring buffer."""


@kernel
def _distance_from_face(ball: Ball, racket: Racket) -> float:
    """Return the distance from the racket's plane to the ball's centre. It is negative behind the racket."""
    return dot(ball.position - racket.position, face_normal(racket.yaw, racket.pitch))


@kernel
def _is_far_from_racket(ball: Ball, racket_start: Racket, racket_end: Racket, racket_radius: float) -> bool:
    """Return whether the ball is too far from the racket to meet it in this step."""
    max_travel = CONTROL_PERIOD * (norm(ball.velocity) + norm(racket_end.velocity) + _CLOSING_SPEED_MARGIN)
    return norm(ball.position - racket_start.position) > racket_radius + BALL_RADIUS + max_travel


@kernel
def _racket_contact_time(
    ball: Ball,
    ball_after: Ball,
    elapsed: float,
    duration: float,
    racket_start: Racket,
    racket_end: Racket,
    racket_radius: float,
    materials: Materials,
) -> float:
    """Return the time into a free flight at which either face of the racket meets the ball, or infinity.

    The flight begins `elapsed` seconds into the step, and goes from `ball` to `ball_after` in `duration` seconds.
    The racket goes from `racket_start` to `racket_end` in the whole step.
    """
    if _is_far_from_racket(ball, racket_start, racket_end, racket_radius):
        return inf

    # A gap is from the ball's surface to the racket's plane, on the side where the ball starts.
    start_distance = _distance_from_face(ball, interpolate_racket(racket_start, racket_end, elapsed, CONTROL_PERIOD))
    end_distance = _distance_from_face(
        ball_after, interpolate_racket(racket_start, racket_end, elapsed + duration, CONTROL_PERIOD)
    )
    side = 1.0 if start_distance > 0 else -1.0
    early_gap = side * start_distance - BALL_RADIUS
    late_gap = side * end_distance - BALL_RADIUS
    if not early_gap > 0 >= late_gap:
        return inf

    # Find the time at which the gap is zero, by the method of false position.
    early_time = 0.0
    late_time = duration
    time = duration
    ball_then = ball_after
    racket_then = racket_end
    for _ in range(_CONTACT_SEARCH_ITERATIONS):
        time = early_time + (late_time - early_time) * early_gap / (early_gap - late_gap)
        ball_then = fly(ball, time, materials)
        racket_then = interpolate_racket(racket_start, racket_end, elapsed + time, CONTROL_PERIOD)
        gap = side * _distance_from_face(ball_then, racket_then) - BALL_RADIUS
        if gap > 0:
            early_time = time
            early_gap = gap
        else:
            late_time = time
            late_gap = gap

    off_centre = norm(
        perpendicular_part(ball_then.position - racket_then.position, face_normal(racket_then.yaw, racket_then.pitch))
    )
    return time if off_centre <= racket_radius else inf


@kernel
def _rebound_from_racket(ball: Ball, racket: Racket, normal_rate: Vec, scenario: Scenario, noise: float) -> Ball:
    """Return the ball just after the racket hits it.

    `normal_rate` is the time derivative of the racket's normal, and `noise` is the option `contact_noise`.
    """
    normal = face_normal(racket.yaw, racket.pitch)
    offset = ball.position - racket.position
    surface_velocity = racket.velocity - dot(normal_rate, offset) * normal
    if not dot(offset, normal) > 0:  # the back of the racket hits the ball
        normal = ZERO - normal
    position, velocity, spin = bounce_off_racket(ball, normal, surface_velocity, load_materials(scenario))
    error = noise * sample_normal_vec(scenario.contact_stream)
    velocity += NORMAL_VELOCITY_STD * dot(error, normal) * normal + TANGENTIAL_VELOCITY_STD * perpendicular_part(
        error, normal
    )
    spin += noise * SPIN_STD * sample_normal_vec(scenario.contact_stream)
    return Ball(position, velocity, spin)


@kernel
def _record_landing(truth: Truth, ball: Ball, contact: int) -> None:
    """Apply the rules of table tennis to a ball that has fallen to the table's level, on the table or beside it."""
    if truth.ball_status != IN_PLAY:
        return
    if truth.hit:
        is_legal_return = contact == FAR_HALF and truth.bounces == 1
        truth.ball_status = RETURNED if is_legal_return else LOST
        store_ball(truth.landing, ball)
    elif contact == NEAR_HALF:
        truth.bounces += 1
        if truth.bounces > 1:
            truth.ball_status = LOST


@kernel
def _is_out_of_play(ball: Ball, hit: bool, reach: RacketLimits) -> bool:
    """Return whether a ball that was hit has reached the floor, or one that was not has got past the racket."""
    if hit:
        return ball.position.z < -TABLE_HEIGHT
    return ball.position.z < -OUT_OF_REACH_MARGIN or ball.position.y < reach.low.y - OUT_OF_REACH_MARGIN


@kernel
def _append_segment(history: History, counters: Counters, start_time: float, ball: Ball) -> None:
    segment = history[counters.segments % len(history)]
    segment.start_time = start_time
    store_ball(segment.ball, ball)
    counters.segments += 1


@kernel
def _prefetch_history(row: int, counters: Rows[Counters], histories: Rows[History]) -> None:
    """Fetch the segment that a later row will write. Each row is at another place in its ring, so it is not cached."""
    ahead = min(row + _PREFETCH_DISTANCE, len(histories) - 1)
    history = histories[ahead]
    prefetch(history[counters[ahead].segments % len(history)])


@kernel
def _fly_through_contacts(
    truth: Truth,
    racket_end: Racket,
    scenario: Scenario,
    settings: Settings,
    reach: RacketLimits,
    counters: Counters,
    history: History,
) -> Ball:
    """Return the ball after a control period, going from contact to contact. Hits and landings go into `truth`."""
    ball = load_ball(truth.ball)
    racket_start = load_racket(truth.racket)
    materials = load_materials(scenario)
    elapsed = 0.0
    for _ in range(MAX_CONTACTS_PER_STEP):
        _append_segment(history, counters, truth.time + elapsed, ball)
        ball_after, duration, contact = fly_until_contact(ball, CONTROL_PERIOD - elapsed, materials)
        time_to_hit = inf
        if not truth.hit:
            time_to_hit = _racket_contact_time(
                ball, ball_after, elapsed, duration, racket_start, racket_end, reach.radius, materials
            )
        if time_to_hit < inf:
            elapsed += time_to_hit
            truth.hit = True
            normal_change = face_normal(racket_end.yaw, racket_end.pitch) - face_normal(
                racket_start.yaw, racket_start.pitch
            )
            normal_rate = 1 / CONTROL_PERIOD * normal_change
            racket = interpolate_racket(racket_start, racket_end, elapsed, CONTROL_PERIOD)
            ball = fly(ball, time_to_hit, materials)
            ball = _rebound_from_racket(ball, racket, normal_rate, scenario, settings.contact_noise)
            if not settings.follow_return:
                landing, _, landing_contact = next_landing(ball, materials)
                _record_landing(truth, landing, landing_contact)
        else:
            if contact >= NEAR_HALF:  # the ball is at the table's level
                _record_landing(truth, ball_after, contact)
            ball = resolve_contact(ball_after, contact, materials)
            elapsed += duration
        if elapsed > CONTROL_PERIOD - 1e-9:
            break
    return ball


@kernel
def _step(
    truth: Truth,
    racket_end: Racket,
    scenario: Scenario,
    settings: Settings,
    reach: RacketLimits,
    counters: Counters,
    history: History,
) -> None:
    """Advance one ball by a control period, while the racket moves to `racket_end`."""
    start = load_ball(truth.ball)
    ball = fly(start, CONTROL_PERIOD, load_materials(scenario))
    clear_of_racket = truth.hit or _is_far_from_racket(start, load_racket(truth.racket), racket_end, reach.radius)
    # Most steps have no contact. They avoid the general loop, before which LLVM computes the racket's normals.
    if clear_of_racket and is_clear_step(start.position, ball.position):
        _append_segment(history, counters, truth.time, start)
    else:
        ball = _fly_through_contacts(truth, racket_end, scenario, settings, reach, counters, history)

    if truth.bounces and not truth.hit:
        truth.miss_distance = min(truth.miss_distance, norm(ball.position - racket_end.position))
    if truth.ball_status == IN_PLAY and _is_out_of_play(ball, truth.hit, reach):
        truth.ball_status = LOST
    counters.steps += 1
    truth.time = counters.steps * CONTROL_PERIOD
    store_ball(truth.ball, ball)
    store_racket(truth.racket, racket_end)


@kernel
def _step_all(
    rows: Indices,
    commands: Rows[StoredRacket],
    scenarios: Rows[Scenario],
    settings: Rows[Settings],
    reaches: Rows[RacketLimits],
    truths: Rows[Truth],
    counters: Rows[Counters],
    histories: Rows[History],
) -> None:
    for row in rows:
        _prefetch_history(row, counters, histories)
        racket_end = load_racket(commands[row])
        _step(truths[row], racket_end, scenarios[row], settings[0], reaches[0], counters[row], histories[row])


@kernel
def _place_balls_and_rackets(
    rows: Indices, scenarios: Rows[Scenario], reaches: Rows[RacketLimits], truths: Rows[Truth]
) -> None:
    for row in rows:
        store_ball(truths[row].ball, load_ball(scenarios[row].ball))
        store_racket(truths[row].racket, Racket(load_vec(reaches[0].home), ZERO, 0.0, 0.0))
        truths[row].miss_distance = inf


@kernel
def _latest_segment_for(time: float, counters: Counters) -> int:
    """Return the number of the latest segment that could contain `time`, given that each step has at least one."""
    steps_ago = floor(counters.steps - time / CONTROL_PERIOD)
    return counters.segments - 1 - max(steps_ago, 0)


@kernel
def prefetch_past(time: float, counters: Counters, history: History) -> None:
    """Start to load into the cache what `past_position` will probably read."""
    prefetch(history[_latest_segment_for(time, counters) % len(history)])


@kernel
def _flight_to(time: float, scenario: Scenario, counters: Counters, history: History) -> tuple[Ball, float]:
    """Return the ball at the start of the segment that contains `time`, and the seconds from then until `time`."""
    if not counters.segments:
        return load_ball(scenario.ball), 0.0
    oldest = max(counters.segments - len(history), 0)
    index = max(_latest_segment_for(time, counters), oldest)
    segment = history[index % len(history)]
    while index > oldest and segment.start_time > time:
        index -= 1
        segment = history[index % len(history)]
    return load_ball(segment.ball), time - segment.start_time


@kernel
def past_position(time: float, scenario: Scenario, counters: Counters, history: History) -> Vec:
    """Return where the ball was at `time`, which must be no later than now, and no earlier than the history goes."""
    ball, duration = _flight_to(time, scenario, counters, history)
    return fly(ball, duration, load_materials(scenario)).position


@kernel
def add_past_positions(
    rows: Indices,
    scenarios: Rows[Scenario],
    counters: Rows[Counters],
    histories: Rows[History],
    all_sensed: Rows[Sensed],
) -> None:
    """For each sighting of `rows`, add the ball's `past_position` at its stamp to its position."""
    for start in range(0, len(rows), LANE_COUNT):
        group = rows[start : start + LANE_COUNT]
        materials = in_all_lanes(NOMINAL_MATERIALS)
        max_count = 0
        for lane, row in enumerate(group):
            materials = with_lane(materials, lane, load_materials(scenarios[row]))
            max_count = max(max_count, all_sensed[row].count)

        for index in range(max_count):
            flight = in_all_lanes((Ball(ZERO, ZERO, ZERO), 0.0))
            for lane, row in enumerate(group):
                if index < all_sensed[row].count:
                    stamp = all_sensed[row].sightings[index].stamp
                    flight = with_lane(flight, lane, _flight_to(stamp, scenarios[row], counters[row], histories[row]))
            ball, duration = flight
            position = fly(ball, duration, materials).position
            for lane, row in enumerate(group):
                if index < all_sensed[row].count:
                    measured = all_sensed[row].sightings[index].position
                    store_vec(measured, load_vec(measured) + get_lane(position, lane))


@kernel
def _past_position_in_row(
    row: int, time: float, scenarios: Rows[Scenario], counters: Rows[Counters], histories: Rows[History]
) -> Vec:
    return past_position(time, scenarios[row], counters[row], histories[row])


class BallSimulator:
    """Simulates a batch of balls against rackets that follow their commands exactly, and keeps the result in `truth`.

    Args:
        task: The task whose scenarios are played.
        history_seconds: How far into the past `ball_position_at` must reach.
    """

    def __init__(self, task: ReturnTask, history_seconds: float) -> None:
        history_length = round(history_seconds / CONTROL_PERIOD) + _SPARE_SEGMENTS
        self.truth = Truth.zeros(task.size)
        self.counters = Counters.zeros(task.size)
        self.histories = cast(Rows[History], np.zeros((task.size, history_length), Segment.dtype))
        self._task = task
        self._dispatch = DispatchCache()

    def reset(self, rows: Indices) -> None:
        """Start the task's scenario in each of `rows`, with the racket at its home position."""
        clear(rows, self.truth, self.counters)
        _place_balls_and_rackets(rows, self._task.scenarios, self._task.reach, self.truth)

    def step(self, rackets: Rows[StoredRacket], rows: Indices | None = None) -> None:
        """Simulate one control period, at the end of which the rackets are as given."""
        task = self._task
        rows = rows_or_all(rows, task.size)
        self._dispatch.call(
            _step_all,
            rows,
            rackets,
            task.scenarios,
            task.settings,
            task.reach,
            self.truth,
            self.counters,
            self.histories,
        )

    def ball_position_at(self, row: int, time: float) -> Vec:
        """Return where one ball was, in metres, at a recent `time` in seconds since its episode began."""
        return _past_position_in_row(row, time, self._task.scenarios, self.counters, self.histories)
