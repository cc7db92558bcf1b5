"""The fast world's model of the lidar, and of the errors in finding people with it. Its figures are assumed."""

from math import cos, inf
from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows
from asobi.core.streams import Stream, chance, normal_pair
from asobi.envs.tag.constants import FIELD_OF_VIEW, SIGHT
from asobi.envs.tag.layouts import MAX_RANGE
from asobi.envs.tag.records import Sensed, Settings, Truth
from asobi.perception.tracking import MAX_PEOPLE
from asobi.physics.plane import Point, Pose, direction, norm, to_local, unit
from asobi.physics.rays import ray_to_circle, ray_to_walls

# At `noise=1`.
CENTRE_ERROR = 0.02  # m, standard deviation along each axis ...
CENTRE_ERROR_GROWTH = 0.003  # ... and its rise with each metre of range
DROPOUT = 0.05  # the chance that a person in view is missed in one scan
RANGE_ERROR = 0.015  # m, standard deviation: half of the UTM-30LX's rated ±30 mm
BEAM_DROPOUT = 0.005

_EDGE_OF_VIEW = cos(FIELD_OF_VIEW / 2)


class Moment(Record):
    """How things stood at the end of one step."""

    robot: Pose
    players: Annotated[Rows[Point], MAX_PEOPLE]


class Sensor(Record):
    stream: Stream
    steps: int
    players: Annotated[Rows[Point], MAX_PEOPLE]  # in the robot's frame at the time of the scan


@kernel
def _look_back(sensor: Sensor, history: Rows[Moment], truth: Truth, settings: Settings, sensed: Sensed) -> None:
    """Add the present to `history`, a ring, and read from it how things stood `latency` ago."""
    now = history[sensor.steps % len(history)]
    now.robot = truth.robot.pose
    for index in range(truth.count):
        now.players[index] = truth.players[index].position
    then = max(sensor.steps - settings.latency / settings.period, 0.0)
    before, after = history[int(then) % len(history)], history[min(int(then) + 1, sensor.steps) % len(history)]
    share = then - int(then)
    sensed.scan_time = then * settings.period
    sensed.scan_pose.position = before.robot.position + (after.robot.position - before.robot.position) * share
    sensed.scan_pose.facing = unit(before.robot.facing + (after.robot.facing - before.robot.facing) * share)
    for index in range(truth.count):
        position = before.players[index] + (after.players[index] - before.players[index]) * share
        sensor.players[index] = to_local(sensed.scan_pose, position)
    sensor.steps += 1


@kernel
def _is_visible(sensor: Sensor, truth: Truth, index: int) -> bool:
    """Whether the player's centre is in view and behind nobody else."""
    distance, ray = norm(sensor.players[index]), unit(sensor.players[index])
    visible = distance <= SIGHT and ray.real >= _EDGE_OF_VIEW
    for other in range(truth.count):
        if other != index:
            visible &= ray_to_circle(ray, sensor.players[other], truth.players[other].radius) >= distance
    return visible


@kernel
def sense(sensor: Sensor, history: Rows[Moment], truth: Truth, settings: Settings, sensed: Sensed) -> None:
    _look_back(sensor, history, truth, settings, sensed)
    sensed.time = truth.time
    sensed.odometry = truth.robot
    sensed.touched = truth.touched_at <= sensed.scan_time + 1e-9
    for index in range(MAX_PEOPLE):
        detection = sensed.detections[index]
        detection.valid = index < truth.count and _is_visible(sensor, truth, index)
        detection.position = sensor.players[index] if detection.valid else 0.0j
        if index < truth.count and settings.noise > 0.0:
            # Drawn whether or not the player is in view, so that every policy meets the same errors.
            error = normal_pair(sensor.stream) * (CENTRE_ERROR + CENTRE_ERROR_GROWTH * norm(detection.position))
            detection.position += error * settings.noise
            detection.valid &= not chance(sensor.stream, DROPOUT * settings.noise)


@kernel
def scan(sensor: Sensor, truth: Truth, settings: Settings, pose: Pose, ranges: Floats) -> None:
    """Cast the beams at the walls, and at the players where `sense` last put them."""
    spacing = FIELD_OF_VIEW / len(ranges)
    ray, turn = direction((spacing - FIELD_OF_VIEW) / 2), direction(spacing)
    errors = 0.0j
    for beam in range(len(ranges)):
        distance = ray_to_walls(ray * pose.facing, pose.position, settings.half_field)
        for index in range(truth.count):
            distance = min(distance, ray_to_circle(ray, sensor.players[index], truth.players[index].radius))
        errors = normal_pair(sensor.stream) if beam % 2 == 0 else complex(errors.imag)
        if chance(sensor.stream, BEAM_DROPOUT * settings.noise):
            distance = inf
        ranges[beam] = min(max(distance + errors.real * RANGE_ERROR * settings.noise, 0.0), MAX_RANGE)
        ray *= turn
