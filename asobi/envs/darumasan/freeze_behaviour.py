"""What a simulated player does from the end of the chant to the end of the freeze.

The whole movement is sampled in advance as a `FreezePlan`. Its times count from the start of the freeze, so they are
negative while the robot is still turning to look.

By design, half the players are out, and a fifth are borderline: their largest displacement is within 30 mm of the
strictness. Under a strictness so small that sway alone gives more than that, the fractions are larger.
"""

from math import inf, pi, radians
from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, bernoulli, uniform, uniform_integer
from asobi.core.records import Record, Rows
from asobi.envs.darumasan.state import LOOK_TIME, PERIOD
from asobi.envs.people.person_model import Body
from asobi.envs.people.sway import (
    AFTER_WALKING_AMPLITUDE,
    SAMPLES,
    SPAN,
    STANDING_AMPLITUDE,
    distance_to_stop,
    probability_beyond,
    sample_sway_amplitude,
    sample_sway_path,
    scale_to_amplitude,
    time_since_braking,
)
from asobi.physics.geometry import Point, clamp, direction, dot, rotate

OUT_FRACTION = 0.5
BORDERLINE_FRACTION = 0.2
BORDERLINE_MARGIN = 0.03  # m to either side of the strictness

# The kinds of move.
WOBBLE = 0  # the torso goes out and comes back
CREEP = 1  # the torso drifts slowly forwards
STEP = 2  # the player takes a step, or walks on
LATE_STOP = 3  # the player is still braking when the freeze begins

LEFT_ARM, RIGHT_ARM, BOTH_ARMS = range(3)

# All of these are assumed. A pair is a range to sample from.
WALKING_SPEED = 0.3  # m/s above which a player counts as walking when the chant ends
REACTION_TIME = (0.15, 0.45)  # s from the end of the chant until they brake
BRAKING_TIME = (0.3, 0.55)  # s
MAX_SWAY_ANGLE = radians(40)  # between straight ahead and the main direction of their sway
ROBOT_KEEP_OUT = 0.8  # m from the robot's centre, within which nobody moves by mistake

STEP_LENGTH = (0.15, 0.45)  # m that a step or a late stop moves the torso
WALK_PROBABILITY = 0.3  # that it is a walk instead
WALK_LENGTH = (0.5, 1.5)  # m
MAX_EXCESS = 0.2  # m by which a wobble or a creep that is clearly out goes beyond the borderline
MOVE_DURATION = (0.5, 1.2)  # s, of a wobble's way out or of a step
CREEP_DURATION = (2.0, 4.5)  # s
MOVE_SPEED_LIMIT = (0.5, 1.0)  # m/s on average, which makes a long move last longer
MOVE_END_MARGIN = 0.2  # s before the end of the freeze, by which a move is complete
WOBBLE_HOLD = (0.0, 1.5)  # s before a wobble comes back

GESTURE_DIRECTION = (-0.3, 2.0)  # rad outwards from straight ahead: from across the chest round to behind the hip
GESTURE_SLOPE = (0.5, 1.4)  # the tangent of the raised arm's angle from hanging, which is up to 55 degrees
GESTURE_DURATION = (0.4, 1.2)  # s to raise or to lower the arm
GESTURE_START = (-2.0, 4.0)  # s
GESTURE_HOLD = (0.0, 4.0)  # s of the freeze for which the arm stays up


class ArmGesture(Record):
    """An arm goes up from hanging, and may come down again before the freeze ends."""

    raised: Point  # its value in `Body.arms` once it is up
    raise_time: float  # s; infinite for an arm that stays down
    lower_time: float  # s
    duration: float  # s that each of the two movements takes


class FreezePlan(Record):
    speed: float  # m/s at which the player was walking
    brake_time: float  # s, when they start to brake
    braking_duration: float  # s
    step_time: float  # s, when they move a foot; infinite if they never do
    gestures: Annotated[Rows[ArmGesture], 2]  # of the left arm and the right
    path: Annotated[Rows[Point], SAMPLES]  # m, the torso's offset at each scan, apart from the braking


@kernel
def smoothstep(time: float, start: float, duration: float) -> float:
    """A value that rises smoothly from 0 at `start` to 1 at `start + duration`."""
    fraction = clamp((time - start) / duration, 0.0, 1.0)
    return fraction * fraction * (3.0 - 2.0 * fraction)


@kernel
def _behaviour_probabilities(strictness: float, sway: tuple[float, float]) -> tuple[float, float]:
    """The probabilities that a player only sways, and that they make a borderline move. Otherwise they are clearly out.

    They are chosen to give `OUT_FRACTION` and `BORDERLINE_FRACTION` overall. Half of the borderline moves are out.
    `sway` is the mean and the standard deviation of the sway's size.
    """
    sway_out = probability_beyond(strictness, sway)
    sway_clearly_out = probability_beyond(strictness + BORDERLINE_MARGIN, sway)
    sway_borderline = probability_beyond(strictness - BORDERLINE_MARGIN, sway) - sway_clearly_out
    only_sways = (1.0 - OUT_FRACTION - BORDERLINE_FRACTION / 2.0) / max(1.0 - sway_out - sway_borderline / 2.0, 1e-9)
    if only_sways * sway_borderline >= BORDERLINE_FRACTION:
        return min((1.0 - OUT_FRACTION) / (1.0 - sway_out), 1.0), 0.0
    return only_sways, BORDERLINE_FRACTION - only_sways * sway_borderline


@kernel
def _add_move(plan: FreezePlan, stream: Stream, kind: int, ahead: Point, room: float, distance: float) -> None:
    """Add a wobble, a creep or a step to the path, so that the largest displacement is `distance` metres.

    A creep or a short step goes along the unit vector `ahead`, and any other move goes in a random direction. The move
    is reversed if it would use more than the `room` between the player and the robot.
    """
    if kind == CREEP or (kind == STEP and distance < WALK_LENGTH[0]):
        heading = ahead
    else:
        heading = direction(uniform(stream, -pi, pi))
    if distance * dot(heading, ahead) > max(room, 0.0):
        heading = -heading

    duration = uniform(stream, *CREEP_DURATION) if kind == CREEP else uniform(stream, *MOVE_DURATION)
    duration = max(duration, distance / uniform(stream, *MOVE_SPEED_LIMIT))
    start = uniform(stream, 0.0, SPAN - duration - MOVE_END_MARGIN)
    return_start = inf
    if kind == WOBBLE:
        return_start = start + duration + uniform(stream, *WOBBLE_HOLD)

    for scan_index in range(SAMPLES):
        time = scan_index * PERIOD
        fraction = smoothstep(time, start, duration) - smoothstep(time, return_start, duration)
        plan.path[scan_index] = plan.path[scan_index] + heading * (distance * fraction)
    scale_to_amplitude(plan.path, distance)
    if kind == STEP:
        plan.step_time = start + duration / 2.0


@kernel
def _add_clear_move(plan: FreezePlan, stream: Stream, ahead: Point, room: float, strictness: float) -> None:
    """Add a move of any kind that puts the player clearly out. A late stop that is impossible becomes a step."""
    kind = uniform_integer(stream, LATE_STOP + 1)
    distance = strictness + BORDERLINE_MARGIN + uniform(stream, 0.0, MAX_EXCESS)
    if kind in (STEP, LATE_STOP):
        shortest, longest = WALK_LENGTH if bernoulli(stream, WALK_PROBABILITY) else STEP_LENGTH
        distance = uniform(stream, shortest, longest)
    if kind == LATE_STOP and plan.speed > WALKING_SPEED and distance < room:
        plan.brake_time = -time_since_braking(plan.speed, plan.braking_duration, distance)
        plan.step_time = PERIOD
    else:
        _add_move(plan, stream, STEP if kind == LATE_STOP else kind, ahead, room, distance)


@kernel
def _sample_gesture(gesture: ArmGesture, stream: Stream, side: float, moves: bool) -> None:
    """`side` is 1 for the left arm and -1 for the right. The stream advances whether or not the arm `moves`."""
    gesture.raised = direction(side * uniform(stream, *GESTURE_DIRECTION)) * uniform(stream, *GESTURE_SLOPE)
    gesture.duration = uniform(stream, *GESTURE_DURATION)
    raise_time = uniform(stream, *GESTURE_START)
    lower_time = max(raise_time + gesture.duration, 0.0) + uniform(stream, *GESTURE_HOLD)
    gesture.raise_time = raise_time if moves else inf
    gesture.lower_time = lower_time if moves else inf


@kernel
def sample_standing_sway(plan: FreezePlan, stream: Stream, body: Body) -> None:
    """Fill only the plan's `path`, for a player who stands and waits while nobody judges them."""
    sample_sway_path(plan.path, stream, body.facing, sample_sway_amplitude(stream, STANDING_AMPLITUDE))


@kernel
def sample_freeze_plan(
    plan: FreezePlan, stream: Stream, body: Body, robot_distance: float, strictness: float, fidget: float
) -> None:
    """Sample how a player stops, sways, moves and gestures in one freeze.

    Args:
        plan: The plan to fill.
        stream: The player's random stream.
        body: The player when the chant ends.
        robot_distance: The metres from the player to the robot's centre when the freeze begins.
        strictness: The metres that a torso may move.
        fidget: The probability that the player moves an arm.
    """
    plan.speed = body.speed
    plan.step_time = inf
    plan.brake_time = uniform(stream, *REACTION_TIME) - LOOK_TIME
    plan.braking_duration = uniform(stream, *BRAKING_TIME)
    sway = AFTER_WALKING_AMPLITUDE if body.speed > WALKING_SPEED else STANDING_AMPLITUDE
    ahead = rotate(body.facing, uniform(stream, -MAX_SWAY_ANGLE, MAX_SWAY_ANGLE))
    sample_sway_path(plan.path, stream, ahead, sample_sway_amplitude(stream, sway))

    only_sways, borderline = _behaviour_probabilities(strictness, sway)
    room = robot_distance - ROBOT_KEEP_OUT
    choice = uniform(stream, 0.0, 1.0)
    if choice >= only_sways + borderline:
        _add_clear_move(plan, stream, ahead, room, strictness)
    elif choice >= only_sways:
        kind = uniform_integer(stream, CREEP + 1)  # a wobble or a creep
        distance = strictness + uniform(stream, -BORDERLINE_MARGIN, BORDERLINE_MARGIN)
        _add_move(plan, stream, kind, ahead, room, distance)

    fidgets = bernoulli(stream, fidget)
    which_arms = uniform_integer(stream, BOTH_ARMS + 1)
    _sample_gesture(plan.gestures[LEFT_ARM], stream, 1.0, fidgets and which_arms != RIGHT_ARM)
    _sample_gesture(plan.gestures[RIGHT_ARM], stream, -1.0, fidgets and which_arms != LEFT_ARM)


@kernel
def apply_gestures(plan: FreezePlan, body: Body, time: float) -> None:
    """Put the arms where the plan has them at `time`."""
    for arm in range(2):
        gesture = plan.gestures[arm]
        if time <= gesture.raise_time:
            body.arms[arm] = 0.0j
            continue
        risen = smoothstep(time, gesture.raise_time, gesture.duration)
        lowered = smoothstep(time, gesture.lower_time, gesture.duration)
        body.arms[arm] = gesture.raised * (risen - lowered)


@kernel
def follow_freeze_plan(plan: FreezePlan, body: Body, scan_index: int) -> None:
    """Advance `body` by one period, to the time of `scan_index`. That is negative before the freeze begins."""
    time = scan_index * PERIOD
    left_before = distance_to_stop(plan.speed, plan.braking_duration, time - PERIOD - plan.brake_time)
    left_now = distance_to_stop(plan.speed, plan.braking_duration, time - plan.brake_time)
    walked = left_before - left_now
    body.position += body.facing * walked
    body.speed = walked / PERIOD
    if 0 < scan_index < SAMPLES:
        body.position += plan.path[scan_index] - plan.path[scan_index - 1]
    apply_gestures(plan, body, time)
