"""What the robot may do, and how an episode is scored."""

from math import copysign, inf, nan, sqrt

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.tag.observations import Belief, forget
from asobi.envs.tag.state import GETAWAY_TIME, SIGHT, STOP_DISTANCE, Report, Scenario, Settings, Truth
from asobi.physics.geometry import clamp, norm
from asobi.physics.wheeled import Twist

WALL_BRAKING = 0.5  # the share of the robot's braking that the speed limit near a wall counts on
WALL_LEAVING = 0.5  # s of braking allowed on top when facing away from it: less than it takes to turn back
ROUNDING = 1e-6  # s, so that a sum of periods reaches the time that it should


class Chase(Record):
    """What scoring remembers between steps."""

    gap: float  # m beyond arm's reach to the nearest player; infinite until a real robot has seen one
    duration: float  # s, the scenario's


@kernel
def begin(
    rows: Indices,
    scenarios: Rows[Scenario],
    settings: Rows[Settings],
    beliefs: Rows[Belief],
    chases: Rows[Chase],
    reports: Rows[Report],
) -> None:
    for row in rows:
        scenario = scenarios[row]
        nearest = inf
        for index in range(scenario.count):
            nearest = min(nearest, norm(scenario.players[index].position - scenario.robot.position))
        forget(beliefs[row], settings[0])
        chases[row].gap = max(nearest - settings[0].reach, 0.0)
        chases[row].duration = scenario.duration
        report = reports[row]
        report.success = report.touch = report.emergency_stop = False
        report.time_to_touch = nan
        report.min_distance = min(nearest, SIGHT)


@kernel
def _wall_speed_limit(position: float, heading: float, settings: Settings) -> float:
    """Along one axis of the field: the speed from which the robot halts by the margin, however it then steers."""
    room = max(settings.half_field - settings.wall_margin - abs(position), 0.0)
    leaving = max(-heading * copysign(1.0, position), 0.0)
    return sqrt(2.0 * WALL_BRAKING * settings.acceleration * room) + leaving * WALL_LEAVING * settings.acceleration


@kernel
def limit(actions: Floats, beliefs: Rows[Belief], all_settings: Rows[Settings], commands: Rows[Twist]) -> None:
    settings = all_settings[0]
    for row in range(len(commands)):
        command = commands[row]
        pose = beliefs[row].pose
        if beliefs[row].waiting:
            command.speed = command.turn_rate = 0.0
            continue
        command.speed = settings.max_speed * clamp(float(actions[row, 0]), 0.0, 1.0)
        command.turn_rate = settings.max_turn_rate * clamp(float(actions[row, 1]), -1.0, 1.0)
        if settings.half_field < inf:
            command.speed = min(
                command.speed,
                _wall_speed_limit(pose.position.real, pose.facing.real, settings),
                _wall_speed_limit(pose.position.imag, pose.facing.imag, settings),
            )


@kernel
def score(truths: Rows[Truth], settings: Rows[Settings], chases: Rows[Chase], reports: Rows[Report]) -> None:
    weights = settings[0].reward_weights
    period = settings[0].period
    for row in range(len(reports)):
        truth = truths[row]
        chase = chases[row]
        report = reports[row]
        gap = max(truth.nearest - settings[0].reach, 0.0)
        gained = 0.0 if report.touch or chase.gap == inf else chase.gap - gap
        first_touch = truth.touched_at < inf and not report.touch
        chase.gap = gap
        if first_touch:
            report.touch = True
            report.time_to_touch = truth.touched_at
        report.min_distance = min(report.min_distance, truth.clearance)
        report.emergency_stop = truth.clearance <= STOP_DISTANCE
        report.success = not report.emergency_stop and truth.time + ROUNDING >= truth.touched_at + GETAWAY_TIME
        report.terminated = report.success or report.emergency_stop
        report.truncated = not report.terminated and not report.touch and truth.time + ROUNDING >= chase.duration

        report.reward_touch = weights.touch if first_touch else 0.0
        report.reward_success = weights.success if report.success else 0.0
        report.reward_emergency_stop = weights.emergency_stop if report.emergency_stop else 0.0
        report.reward_time = weights.time * period
        report.reward_approach = weights.approach * gained
        report.reward = (
            report.reward_touch
            + report.reward_success
            + report.reward_emergency_stop
            + report.reward_time
            + report.reward_approach
        )
