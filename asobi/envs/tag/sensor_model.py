"""The fast world's model of the lidar, and of the errors in finding people with it."""

from math import cos, radians
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, chance, choose, normal_pair
from asobi.core.records import Floats, Record, Rows
from asobi.envs.lidar_noise import ERRORS
from asobi.envs.tag.layouts import MAX_RANGE
from asobi.envs.tag.state import MAX_PEOPLE, SIGHT, Sensed, Settings, Sight, Truth
from asobi.physics.geometry import Point, Pose, norm, ray_to_circle, ray_to_walls, to_local, unit
from asobi.rigs.tag import TagRig


class Fit(NamedTuple):
    error: float  # m, standard deviation along each axis ...
    growth: float  # ... and its rise, as a share of the distance between two beams where the person is
    dropout: float
    widest_spacing: float  # m between beams beyond which nobody is found; assumed


# From benchmarks/tag_sensor.py, for the paper's rig and for examples/ros_robot.toml. Between the two, legs are assumed.
TORSOS = Fit(0.0096, 0.14, 0.018, 0.12)
LEGS = Fit(0.0054, 0.38, 0.02, 0.09)


def sight_of(rig: TagRig) -> dict[str, float]:
    """The fields of `Sight`."""
    view = radians(rig.lidar.field_of_view)
    spacing = radians(rig.lidar.resolution)
    fit = TORSOS if rig.lidar_sees == "torsos" else LEGS
    return {
        "field_of_view": view,
        "edge_of_view": cos(view / 2),
        "farthest": min(SIGHT, rig.lidar.max_range, fit.widest_spacing / spacing),
        "centre_error": fit.error,
        "centre_error_growth": fit.growth * spacing,
        "dropout": fit.dropout,
        "max_range": rig.lidar.max_range,
        "range_error": rig.lidar.range_error,
    }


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
    before = history[int(then) % len(history)]
    after = history[min(int(then) + 1, sensor.steps) % len(history)]
    share = then - int(then)
    sensed.scan_time = then * settings.period
    sensed.scan_pose.position = before.robot.position + (after.robot.position - before.robot.position) * share
    sensed.scan_pose.facing = unit(before.robot.facing + (after.robot.facing - before.robot.facing) * share)
    for index in range(truth.count):
        position = before.players[index] + (after.players[index] - before.players[index]) * share
        sensor.players[index] = to_local(sensed.scan_pose, position)
    sensor.steps += 1


@kernel
def _is_visible(sensor: Sensor, truth: Truth, sight: Sight, index: int) -> bool:
    """Whether the player's centre is in view and behind nobody else."""
    distance = norm(sensor.players[index])
    ray = unit(sensor.players[index])
    visible = distance <= sight.farthest and ray.real >= sight.edge_of_view
    for other in range(truth.count):
        if other != index:
            visible &= ray_to_circle(ray, sensor.players[other], truth.players[other].radius) >= distance
    return visible


@kernel
def sense(sensor: Sensor, history: Rows[Moment], truth: Truth, settings: Settings, sensed: Sensed) -> None:
    _look_back(sensor, history, truth, settings, sensed)
    sight = settings.sight
    sensed.time = truth.time
    sensed.odometry = truth.robot
    sensed.touched = truth.touched_at <= sensed.scan_time + 1e-9
    for index in range(MAX_PEOPLE):
        detection = sensed.detections[index]
        detection.valid = index < truth.count and _is_visible(sensor, truth, sight, index)
        detection.position = sensor.players[index] if detection.valid else 0.0j
        if index < truth.count and settings.noise > 0.0:
            # Drawn whether or not the player is in view, so that every policy meets the same errors.
            spread = sight.centre_error + sight.centre_error_growth * norm(detection.position)
            detection.position += normal_pair(sensor.stream) * spread * settings.noise
            detection.valid &= not chance(sensor.stream, sight.dropout * settings.noise)


def rays_of(sight: Any, beams: int) -> Any:
    return np.exp(1j * float(sight["field_of_view"]) * ((np.arange(beams) + 0.5) / beams - 0.5))


@kernel
def scan(
    sensor: Sensor, truth: Truth, settings: Settings, pose: Pose, rays: NDArray[Any], errors: Floats, ranges: Floats
) -> None:
    """Cast the beams at the walls, and at the players where `sense` last put them. Each loop compiles to vectors."""
    facing = pose.facing
    position = pose.position
    half_field = settings.half_field
    for beam in range(len(ranges)):
        ranges[beam] = ray_to_walls(rays[beam] * facing, position, half_field)
    for index in range(truth.count):
        centre = sensor.players[index]
        radius = truth.players[index].radius
        for beam in range(len(ranges)):
            ranges[beam] = min(float(ranges[beam]), ray_to_circle(rays[beam], centre, radius))
    own = errors[1, choose(sensor.stream, ERRORS) :]
    farthest = min(settings.sight.max_range, MAX_RANGE)
    for beam in range(len(ranges)):
        distance = ranges[beam] + own[beam]
        ranges[beam] = max(distance, 0.0) if distance <= farthest else MAX_RANGE
