"""The fast world's lidar. While the robot judges, its beams are cast at the bodies; finding people is a model."""

from math import cos, inf, radians, sqrt
from typing import Annotated, Any

from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, chance, choose
from asobi.core.records import Floats, Record, Rows
from asobi.envs.darumasan.body_sections import (
    Ellipse,
    arm_at,
    breadth,
    is_hidden_by,
    ray_to_ellipse,
    ray_to_unit_circle,
    squashed,
    torso_at,
)
from asobi.envs.darumasan.layouts import SIGHT
from asobi.envs.darumasan.state import MAX_PEOPLE, PERIOD, Sensed, Settings, Sight, Truth
from asobi.envs.lidar_noise import ERRORS
from asobi.envs.people.gait import MODEL_HEIGHT, Body
from asobi.physics.geometry import Point, Pose, bearing, dot, norm, to_local, to_world, unit
from asobi.rigs.darumasan import DarumasanRig

# Those of tag's torsos, from benchmarks/tag_sensor.py.
CENTRE_ERROR = 0.0096
ERROR_GROWTH = 0.14
DROPOUT = 0.018
WIDEST_SPACING = 0.12


def sight_of(rig: DarumasanRig) -> dict[str, Any]:
    """The fields of `Sight`."""
    lidar = rig.lidar
    view = radians(rig.lidar.field_of_view)
    step = radians(rig.lidar.resolution)
    return {
        "mount": lidar.position,
        "height": lidar.height,
        "first_angle": -view / 2,
        "step": step,
        "edge_of_view": cos(view / 2),
        "farthest": min(SIGHT, lidar.max_range, WIDEST_SPACING / step),
        "centre_error": CENTRE_ERROR,
        "centre_error_growth": ERROR_GROWTH * step,
        "dropout": DROPOUT,
        "range_error": lidar.range_error,
        "girth": (rig.field.shortest_player + rig.field.tallest_player) / (2 * MODEL_HEIGHT),
    }


class Moment(Record):
    """How things stood at one time."""

    robot: Pose
    people: Annotated[Rows[Body], MAX_PEOPLE]


class Sensor(Record):
    stream: Stream
    steps: int
    then: Moment  # at the time of the scan
    first_beam: int  # of those that the last scan wrote ...
    beams: int  # ... and how many


@kernel
def _between(body: Body, before: Body, after: Body, share: float) -> None:
    body.position = before.position + (after.position - before.position) * share
    body.facing = after.facing
    body.radius = after.radius
    body.height = after.height
    body.bend = before.bend + (after.bend - before.bend) * share
    for arm in range(2):
        body.arms[arm] = before.arms[arm] + (after.arms[arm] - before.arms[arm]) * share


@kernel
def look_back(sensor: Sensor, history: Rows[Moment], truth: Truth, latency: float) -> float:
    """Add the present to `history`, a ring, and read from it how things stood `latency` ago. Returns that time."""
    now = history[sensor.steps % len(history)]
    now.robot = truth.robot.pose
    for index in range(truth.count):
        now.people[index] = truth.people[index]
    then = max(sensor.steps - latency / PERIOD, 0.0)
    before = history[int(then) % len(history)]
    after = history[min(int(then) + 1, sensor.steps) % len(history)]
    share = then - int(then)
    robot = sensor.then.robot
    robot.position = before.robot.position + (after.robot.position - before.robot.position) * share
    robot.facing = unit(before.robot.facing + (after.robot.facing - before.robot.facing) * share)
    for index in range(truth.count):
        _between(sensor.then.people[index], before.people[index], after.people[index], share)
    sensor.steps += 1
    return then * PERIOD


@kernel
def is_hidden(eye: Point, people: Rows[Body], count: int, index: int) -> bool:
    """Whether the middle of somebody's torso is behind somebody else."""
    hidden = False
    for other in range(count):
        if other != index:
            hidden |= is_hidden_by(eye, people[index].position, people[other].position, breadth(people[other]))
    return hidden


@kernel
def detect(sensor: Sensor, count: int, settings: Settings, errors: Floats, sensed: Sensed) -> None:
    """The same numbers are drawn whoever is in view, so that every policy meets the same errors."""
    then = sensor.then
    sight = settings.sight
    eye = to_world(then.robot, sight.mount)
    nearest = inf
    draw = choose(sensor.stream, ERRORS)
    sensed.front.valid = False
    for index in range(MAX_PEOPLE):
        detection = sensed.detections[index]
        detection.valid = False
        if index >= count:
            continue
        torso = torso_at(then.people[index], sight.height)
        line = torso[0] - eye
        distance = norm(line)
        missed = chance(sensor.stream, sight.dropout * settings.noise)
        in_view = distance <= sight.farthest and dot(line, then.robot.facing) >= sight.edge_of_view * distance
        if missed or not in_view or is_hidden(eye, then.people, count, index):
            continue
        error = complex(errors[0, draw + 2 * index], errors[0, draw + 2 * index + 1]) * settings.noise
        detection.position = to_local(then.robot, torso[0]) + error * (
            sight.centre_error + sight.centre_error_growth * distance
        )
        detection.valid = True
        if distance < nearest:
            nearest = distance
            ray = line * (1.0 / distance)
            off = errors[0, draw + 2 * MAX_PEOPLE] * settings.noise * sight.range_error / sqrt(3.0)
            sensed.front.valid = True
            sensed.front.position = to_local(then.robot, eye + ray * (ray_to_ellipse(eye, ray, torso) + off))


@kernel
def _cast_at(ellipse: Ellipse, sensor: Sensor, sight: Sight, rays: NDArray[Any], ranges: Floats) -> None:
    """The ellipse is in the lidar's frame."""
    centre, _, along, across = ellipse
    if across <= 0.0 or centre.real <= max(along, across):
        return
    middle = (bearing(centre) - sight.first_angle) / sight.step
    half = max(along, across) / sqrt(dot(centre, centre) - max(along, across) ** 2) / sight.step
    first = max(int(middle - half) + 1, 0)
    end = min(int(middle + half) + 1, len(ranges))
    x_axis = squashed(1.0 + 0.0j, ellipse)
    y_axis = squashed(1.0j, ellipse)
    target = squashed(centre, ellipse)
    towards, lit = rays[first:end], ranges[first:end]  # loops from 0 over slices compile to vector instructions
    for beam in range(len(lit)):
        ray = complex(
            towards[beam].real * x_axis.real + towards[beam].imag * y_axis.real,
            towards[beam].real * x_axis.imag + towards[beam].imag * y_axis.imag,
        )
        lit[beam] = min(float(lit[beam]), ray_to_unit_circle(ray, target))
    if sensor.beams:
        first = min(first, sensor.first_beam)
        end = max(end, sensor.first_beam + sensor.beams)
    sensor.first_beam = first
    sensor.beams = max(end - first, 0)


@kernel
def scan(sensor: Sensor, count: int, sight: Sight, errors: Floats, rays: NDArray[Any], ranges: Floats) -> None:
    """Of the people ahead of the robot. The ground is open, so every other beam has no return."""
    lit = ranges[sensor.first_beam : sensor.first_beam + sensor.beams]
    for beam in range(len(lit)):
        lit[beam] = inf
    sensor.beams = 0
    robot = sensor.then.robot
    for index in range(count):
        body = sensor.then.people[index]
        if dot(body.position - robot.position, robot.facing) <= 0.0:
            continue
        for part in range(3):
            centre, axis, along, across = arm_at(body, part, sight.height) if part < 2 else torso_at(body, sight.height)
            seen = (to_local(robot, centre) - sight.mount, axis * robot.facing.conjugate(), along, across)
            _cast_at(seen, sensor, sight, rays, ranges)
    draw = choose(sensor.stream, ERRORS)
    lit = ranges[sensor.first_beam : sensor.first_beam + sensor.beams]
    own = errors[1, draw + sensor.first_beam :]
    for beam in range(len(lit)):
        lit[beam] += own[beam]
