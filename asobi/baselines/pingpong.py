"""The return planner of section 2.3 of the FORPHEUS paper. It has no memory, and plans again at every step.

1. `find_hitting_point` predicts the ball to a point at which to hit it.
2. `plan_stroke` simulates the return backwards from the target, to find how the ball must leave the racket. It then
   inverts the model of the rebound, which gives the racket's normal and velocity at the hit.
3. `_swing_velocity` moves the racket along a path that passes through the hitting point with that velocity.
"""

from collections.abc import Mapping
from math import asin, atan2, inf, nan, sqrt, tanh
from typing import Annotated, Any

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows
from asobi.envs.pingpong.interception import DEFAULT_CRITERIA, HitCriteria, find_hitting_point
from asobi.envs.pingpong.layouts import Observation, TargetObservation
from asobi.envs.pingpong.observations import read_vector, write_vector
from asobi.envs.pingpong.state import CONTROL_PERIOD
from asobi.envs.pingpong.task import ReturnTask
from asobi.perception.table_tennis.spin_filter import materials_with_drag
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import (
    BALL_RADIUS,
    NET_HEIGHT,
    Ball,
    Materials,
    bounce_off_racket,
    fly,
    solve_stroke,
)
from asobi.physics.table_tennis.racket import RacketLimits
from asobi.physics.vectors import GRAVITY, UP, ZERO, Vec, clip_norm, cross, load_vec, norm, perpendicular_part

HOMING_GAIN = 4.0  # 1/s, with which the racket returns home when there is no ball to hit
TOWARDS_PLAYER = Vec(0.0, 1.0, 0.0)
SAFEST_TARGET = Vec(0.0, 0.8, BALL_RADIUS)  # m, near the middle of the player's half

# The shooting method in `plan_stroke`.
PLAN_ITERATIONS = 12
FLIGHT_STEPS = 5  # integration steps in the flight of each iteration
FIRST_TIME_FACTOR = 0.85  # the first guess of the flight time, as a fraction of the time at the landing speed
RELAXATION = 0.8  # the fraction of the error in distance and in height that an iteration corrects
MIN_TIME_RATIO = 0.7  # the bounds on the factor by which that changes the flight time
MAX_TIME_RATIO = 1.4
SLOWDOWN_GAIN = 0.6  # the fraction by which the return is slowed, for each metre that it is too low at the net
MAX_SLOWDOWN = 0.15  # the bounds on that fraction in one iteration
MAX_SPEEDUP = 0.1
MIN_SPEED_FRACTION = 0.4  # of the target's speed


class PlannerParameters(Keywords):
    """The paper gives no values, so these are ours."""

    fall: Annotated[float, Field(ge=-3), Search(-0.5, 2.0)] = DEFAULT_CRITERIA.fall_speed
    """After its bounce, the ball is hit when it falls this fast, in m/s."""
    height: Annotated[float, Field(ge=0), Search(0.1, 0.4)] = DEFAULT_CRITERIA.height
    """The ball is hit sooner if it falls to this height, in metres."""
    margin: Annotated[float, Field(ge=0), Search(0.03, 0.4)] = DEFAULT_CRITERIA.margin
    """The ball is hit sooner if it is this many metres from the back of the workspace, or half as far from a side."""
    clearance: Annotated[float, Field(ge=0), Search(0.0, 0.4)] = 0.1
    """The metres by which a return should clear the net. A return that would pass lower is slowed."""
    brush: Annotated[float, Field(gt=0), Search(0.3, 5.0)] = 2.5
    """The racket's top speed along its own face, in m/s. Spin that would need more is given up."""
    backswing: Annotated[float, Field(ge=0.01), Search(0.03, 0.15)] = 0.07
    """The swing starts as far from the hitting point as the racket goes in this many seconds at its final speed."""
    gain: Annotated[float, Field(gt=0, le=100), Search(8.0, 60.0)] = 25.0
    """The gain, in 1/s, of the position feedback that keeps the racket on the swing's path."""
    commitment: Annotated[float, Field(gt=0), Search(0.01, 0.12)] = 0.04
    """The seconds before the hit over which that feedback fades out, so that it leaves the swing's velocity alone."""
    caution: Annotated[float, Field(ge=0), Search(0.0, 0.04)] = 0.0
    """The fraction by which the aim moves to the middle of the player's half, for each rad/s of `ball.spin_doubt`."""


class PlannerConstants(Record):
    """`PlannerParameters` and a step's seconds, for kernels."""

    fall: float
    height: float
    margin: float
    clearance: float
    brush: float
    backswing: float
    gain: float
    commitment: float
    caution: float
    period: float


class NoState(Record):
    """The planner remembers nothing, but a record needs a field."""

    unused: bool


@kernel
def _fly_backwards(landing: Ball, flight_time: float, materials: Materials) -> tuple[Ball, float]:
    """Return the ball `flight_time` before it lands, and its height at the net, which is infinite if it is not met."""
    step = -flight_time / FLIGHT_STEPS
    ball = landing
    height_at_net = inf
    for _ in range(FLIGHT_STEPS):
        earlier = fly(ball, step, materials)
        if earlier.position.y < 0 <= ball.position.y:
            time_to_net = step * ball.position.y / (ball.position.y - earlier.position.y)
            height_at_net = fly(ball, time_to_net, materials).position.z
        ball = earlier
    return ball, height_at_net


@kernel
def plan_stroke(
    incoming: Ball, aim_point: Vec, target: TargetObservation, materials: Materials, constants: PlannerConstants
) -> tuple[Vec, Vec]:
    """Find the stroke that returns a ball to a point, by a shooting method.

    Each iteration simulates the return backwards from a guess of its landing, and then corrects the guess by how far
    that flight ends from the hitting point. Horizontal vectors are complex numbers.

    Args:
        incoming: The ball at the hitting point, just before the hit.
        aim_point: Where the centre of the ball should be as it lands, in metres.
        target: The speed and the topspin with which the ball should land.
        materials: The physical constants for the simulation.
        constants: The planner's parameters.

    Returns:
        The racket's unit normal at the hit, and its velocity in m/s.
    """
    hit_point = incoming.position
    wanted_travel = complex(aim_point.x - hit_point.x, aim_point.y - hit_point.y)

    # The first guess of the landing is that of a parabola.
    heading = wanted_travel / abs(wanted_travel)
    landing_speed = 1.0 * target.speed  # horizontal. Multiplying by 1.0 converts it to double precision.
    flight_time = FIRST_TIME_FACTOR * abs(wanted_travel) / landing_speed
    landing_vz = (aim_point.z - hit_point.z) / flight_time - GRAVITY * flight_time / 2
    wanted_spin = target.spin * cross(UP, Vec(heading.real, heading.imag, 0.0))
    spin = wanted_spin

    normal = UP
    racket_velocity = ZERO
    for _ in range(PLAN_ITERATIONS):
        # Simulate backwards from the landing, to find how the ball must leave the racket.
        landing = Ball(aim_point, Vec(landing_speed * heading.real, landing_speed * heading.imag, landing_vz), spin)
        outgoing, height_at_net = _fly_backwards(landing, flight_time, materials)

        # Invert the rebound model. The next flight uses the spin that this stroke gives, within the limit on brushing.
        normal, racket_velocity = solve_stroke(incoming, outgoing.velocity, wanted_spin, materials)
        brush_velocity = perpendicular_part(racket_velocity, normal)
        excess_brush = brush_velocity - clip_norm(brush_velocity, constants.brush)
        spin = bounce_off_racket(incoming, normal, racket_velocity - excess_brush, materials).spin
        if norm(excess_brush) > 0:
            wanted_spin = spin

        # A return that is too low at the net is slowed, which gives it a higher arc.
        missing_height = NET_HEIGHT + BALL_RADIUS + constants.clearance - height_at_net
        slowdown = clamp(SLOWDOWN_GAIN * missing_height, -MAX_SPEEDUP, MAX_SLOWDOWN)
        next_speed = clamp(landing_speed * (1 - slowdown), MIN_SPEED_FRACTION * target.speed, target.speed)

        # Correct the flight time by the error in distance, the descent by that in height, and the heading likewise.
        travel = complex(aim_point.x - outgoing.position.x, aim_point.y - outgoing.position.y)
        time_ratio = clamp(1 + RELAXATION * (abs(wanted_travel) / abs(travel) - 1), MIN_TIME_RATIO, MAX_TIME_RATIO)
        next_flight_time = time_ratio * landing_speed / next_speed * flight_time
        start_height = outgoing.position.z - outgoing.velocity.z * (next_flight_time - flight_time)
        landing_vz -= RELAXATION * (hit_point.z - start_height) / next_flight_time
        heading *= wanted_travel / travel / abs(wanted_travel / travel)
        landing_speed = next_speed
        flight_time = next_flight_time
    return normal, racket_velocity


@kernel
def _swing_velocity(
    gap: Vec, hit_velocity: Vec, time_to_hit: float, constants: PlannerConstants, reach: RacketLimits
) -> Vec:
    """Return the velocity command that follows the swing's path: a feedforward term, plus position feedback.

    The path starts from rest, and passes with `hit_velocity` through the point that is `gap` from the racket. At a time
    t before the hit, it is backswing × tanh(t / backswing) × `hit_velocity` short of that point.
    """
    # A command that is held for several ticks suits the middle one.
    time_after_step = time_to_hit - (CONTROL_PERIOD + constants.period) / 2
    feedforward = (1 - tanh(time_after_step / constants.backswing) ** 2) * hit_velocity
    position_error = gap - constants.backswing * tanh(time_to_hit / constants.backswing) * hit_velocity
    gain = constants.gain * clamp(time_after_step / constants.commitment, 0.0, 1.0)
    max_feedback = sqrt(reach.acceleration * norm(position_error))  # so that the racket can brake in time
    return feedforward + clip_norm(gain * position_error, max_feedback)


@kernel
def _plan_command(observation: Observation, constants: PlannerConstants, reach: RacketLimits) -> tuple[Vec, Vec]:
    """Return the racket's normal and velocity command. The command is NaN if there is no ball, or no stroke for it."""
    observed = observation.ball
    ball = Ball(read_vector(observed.position), read_vector(observed.velocity), read_vector(observed.spin))
    materials = materials_with_drag(observed.drag)
    criteria = HitCriteria(constants.fall, constants.height, constants.margin)
    incoming, time_to_hit = find_hitting_point(ball, int(observed.bounces), materials, reach, criteria)
    if time_to_hit == inf:
        return TOWARDS_PLAYER, nan * TOWARDS_PLAYER

    aim_point = Vec(1.0 * observation.target.x, 1.0 * observation.target.y, BALL_RADIUS)
    aim_point += min(constants.caution * observed.spin_doubt, 1.0) * (SAFEST_TARGET - aim_point)
    normal, hit_velocity = plan_stroke(incoming, aim_point, observation.target, materials, constants)

    gap = incoming.position - BALL_RADIUS * normal - read_vector(observation.racket.position)
    return normal, _swing_velocity(gap, hit_velocity, time_to_hit, constants, reach)


@kernel
def _fill_action(
    observation: Observation, constants: PlannerConstants, reach: RacketLimits, action: Rows[float]
) -> None:
    normal, velocity = _plan_command(observation, constants, reach)
    if not norm(velocity) < inf:  # there is no plan, so return home
        normal = TOWARDS_PLAYER
        velocity = HOMING_GAIN * (load_vec(reach.home) - read_vector(observation.racket.position))
    yaw = atan2(normal.x, normal.y)
    pitch = asin(clamp(normal.z, -1.0, 1.0))
    write_vector(action, 1 / reach.max_speed * clip_norm(velocity, reach.max_speed), 1.0)
    action[3] = clamp(yaw / reach.max_tilt, -1.0, 1.0)
    action[4] = clamp(pitch / reach.max_tilt, -1.0, 1.0)


@kernel
def _fill_actions(
    observations: Rows[Observation], constants: Rows[PlannerConstants], reaches: Rows[RacketLimits], actions: Floats
) -> None:
    for row in range(len(observations)):
        _fill_action(observations[row], constants[0], reaches[0], actions[row])


class Planner(Controller):
    """The policy `planner`, which is the baseline of `PingPong`."""

    parameters_type = PlannerParameters
    constants_type = PlannerConstants
    view_type = Observation
    view_fields = tuple(ReturnTask.observation_layout.fields)
    state_type = NoState
    trial_episodes = 1024

    def __init__(self, task: ReturnTask, parameters: Mapping[str, Any]) -> None:
        super().__init__(task, parameters)
        self._reach = task.reach

    def _act(
        self, views: Rows[Observation], constants: Rows[PlannerConstants], states: Rows[NoState], actions: Floats
    ) -> None:
        _fill_actions(views, constants, self._reach, actions)
