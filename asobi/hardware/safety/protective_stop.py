"""The protective stop and the field's boundary: a base may do only what it can brake from in time.

A command is tried in a model: held for the robot's reaction time, and then braked to a halt. If that comes too near a
lidar return or an edge of the field, it is slowed until it does not. People are taken to stand still.
"""

from math import inf, radians, tau
from typing import Any

from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows
from asobi.physics.geometry import Point, Pose, clamp, direction, dot, norm, to_local, to_world
from asobi.physics.wheeled import Base, Motors, Twist, drive

# All assumed.
REACTION = 0.1  # s: a tick of the supervisor, a command's time on the wire, and as much again to spare
BRAKING = 0.8  # the share of the rig's accelerations that is counted on
BLIND_WEDGE = radians(10)  # of unknown beams, anywhere ahead, that could hide a person within the stopping distance
SLICE = 0.05  # s of the model's motion between checks
SHARES = 5  # speeds that are tried, from that asked for down to 0
NOISE = 0.005  # m of the model's travel that may be only the odometry's noise

FREE, BLOCKED, BOUNDARY, BLIND = range(4)


class Bounds(Record):
    max_speed: float
    max_turn_rate: float
    radius: float  # m
    keep_away: float  # m from every return, and from the edge of the field
    open_space: bool
    brakes: Motors
    low: Point  # m, the field's corners
    high: Point


class Case(Record):
    """In the field's frame."""

    robot: Base
    asked: Twist
    count: int  # of the returns that have been gathered
    blind: bool  # part of the way ahead is unknown to some lidar
    allowed: Twist  # the result ...
    reason: int  # ... and why it is less
    trial: Twist  # scratch
    model: Base  # scratch


class Sweep(Record):
    """Where the beams of one scan went, in the field's frame."""

    lidar: Pose  # at the time of the scan, with the robot's axes
    first_angle: float
    step: float


@kernel
def gather(
    cases: Rows[Case], all_bounds: Rows[Bounds], sweeps: Rows[Sweep], ranges: Floats, points: NDArray[Any]
) -> None:
    """Add the returns of one scan that matter to `points`, and note whether part of the way ahead is unknown."""
    case = cases[0]
    bounds = all_bounds[0]
    sweep = sweeps[0]
    fastest = max(case.robot.speed, bounds.max_speed)
    horizon = bounds.keep_away + fastest * (REACTION + SLICE) + fastest**2 / (2.0 * bounds.brakes.acceleration)
    unknown = 0.0
    ray = direction(sweep.first_angle)
    turn = direction(sweep.step)
    # A scan that goes all round is followed on past its seam, where a blind wedge could hide in two halves.
    overlap = int(BLIND_WEDGE / abs(sweep.step)) + 1 if len(ranges) * abs(sweep.step) > tau - 3.0 * BLIND_WEDGE else 0
    for beam in range(len(ranges) + overlap):
        distance = float(ranges[beam % len(ranges)])
        unknown = unknown + abs(sweep.step) if distance != distance and ray.real > 0.0 else 0.0
        case.blind |= unknown >= BLIND_WEDGE and not bounds.open_space
        if distance < inf and beam < len(ranges):
            point = to_world(sweep.lidar, ray * distance)
            if norm(point - case.robot.pose.position) < horizon:
                points[case.count] = point
                case.count += 1
        ray *= turn


@kernel
def _closing(before: float, after: float, keep_away: float) -> float:
    """How far a gap goes under what must be kept. One that is already too small must only not shrink."""
    return min(keep_away, before) - after


@kernel
def _intrusion(case: Case, bounds: Bounds, points: NDArray[Any]) -> tuple[float, float]:
    """The metres by which `case.trial` would come too near a return, and too near the edge of the field."""
    case.model = case.robot
    start = case.robot.pose.position
    keep = bounds.keep_away
    time = 0.0
    crowding = straying = 0.0
    while time < REACTION or case.model.speed > 0.0:
        if time >= REACTION:
            case.trial.speed = case.trial.turn_rate = 0.0
        drive(case.model, case.trial, bounds.brakes, SLICE)
        time += SLICE
        here = case.model.pose.position
        for point in points:
            if dot(point - here, point - here) < keep * keep:
                crowding = max(crowding, _closing(norm(point - start), norm(point - here), keep))
        for corner, inwards in ((bounds.low, 1.0), (bounds.high, -1.0)):
            before = (start - corner) * inwards
            after = (here - corner) * inwards
            straying = max(straying, _closing(before.real, after.real, keep), _closing(before.imag, after.imag, keep))
    return crowding, straying


@kernel
def _worst(case: Case, bounds: Bounds, points: NDArray[Any], speed: float, turn_rate: float) -> float:
    case.trial.speed = speed
    case.trial.turn_rate = turn_rate
    crowding, straying = _intrusion(case, bounds, points)
    if case.reason == FREE and max(crowding, straying) > 0.0 and speed > 0.0:
        case.reason = BLOCKED if crowding >= straying else BOUNDARY
    return max(crowding, straying)


@kernel
def permit(cases: Rows[Case], all_bounds: Rows[Bounds], gathered: NDArray[Any]) -> None:
    """Fill in `allowed` and `reason`. The robot never reverses, since most lidars cannot see behind."""
    case = cases[0]
    bounds = all_bounds[0]
    blind = case.blind
    points = gathered[: case.count]
    speed = 0.0 if blind else clamp(case.asked.speed, 0.0, bounds.max_speed)
    turn_rate = clamp(case.asked.turn_rate, -bounds.max_turn_rate, bounds.max_turn_rate)
    case.reason = BLIND if blind else FREE
    case.allowed.speed = case.allowed.turn_rate = 0.0
    for point in points:
        if norm(to_local(case.robot.pose, point)) < bounds.radius:  # even a turn on the spot would strike it
            case.reason = BLOCKED
            return
    for share in range(SHARES - 1, 0, -1):
        slower = speed * share / (SHARES - 1)
        if slower > 0.0 and _worst(case, bounds, points, slower, turn_rate) <= 0.0:
            case.allowed.speed = slower
            case.allowed.turn_rate = turn_rate
            return
    if _worst(case, bounds, points, 0.0, turn_rate) <= _worst(case, bounds, points, 0.0, 0.0) + NOISE:
        case.allowed.turn_rate = turn_rate
