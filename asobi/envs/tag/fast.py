"""Tag's fast world: a wheeled base among circles, and a geometric rule for a touch."""

from math import ceil, inf, sin
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import Repeater, kernel
from asobi.core.random_streams import Key, open_stream
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.lidar_noise import error_table
from asobi.envs.tag.arms import from_arm
from asobi.envs.tag.sensor_model import Moment, Sensor, rays_of, scan, sense
from asobi.envs.tag.state import (
    ARM_SPREAD,
    MAX_PEOPLE,
    SCAN_PERIOD,
    SENSOR_STREAM,
    STOP_DISTANCE,
    Scenario,
    Sensed,
    Settings,
    Truth,
    blank_senses,
)
from asobi.envs.tag.task import TagTask
from asobi.envs.task import Image, World
from asobi.physics.geometry import Point, closest_approach, norm, to_local
from asobi.physics.wheeled import Motors, Twist, drive

OVERLAP = 0.035  # m by which a player's circle must cover an arm for it to feel them; from benchmarks/tag_sensor.py

_ARM_WIDTH = sin(ARM_SPREAD)


class Machine(Record):
    """What the fast world keeps besides the truth."""

    motors: Motors
    sensor: Sensor
    offsets: Annotated[Rows[Point], MAX_PEOPLE]  # each player in the robot's frame, as of the last step


@kernel
def is_on_an_arm(offset: Point, radius: float, settings: Settings) -> bool:
    """The paper's touch is a centre within 0.8 m, at 80° to 100° on either side. The other is a body against an arm."""
    if settings.touch_by_contact:
        return from_arm(offset, settings.arm_tip) <= radius - OVERLAP
    return norm(offset) <= settings.reach and abs(offset.real) <= _ARM_WIDTH * norm(offset)


@kernel
def _sweep(truth: Truth, machine: Machine, settings: Settings) -> None:
    """Find the touches and the clearance along the last step, scan by scan, so that a long step misses none."""
    period = settings.period
    truth.nearest = truth.clearance = inf
    scans = ceil(period / SCAN_PERIOD - 1e-9)
    touched_at = stopped_at = inf
    for index in range(truth.count):
        start = machine.offsets[index]
        end = to_local(truth.robot.pose, truth.players[index].position)
        machine.offsets[index] = end
        least = closest_approach(start, end)
        truth.nearest = min(truth.nearest, norm(end))
        truth.clearance = min(truth.clearance, least)
        if least > settings.arm_tip + truth.players[index].radius:
            continue
        for tick in range(1, scans + 1):
            offset = start + (end - start) * (tick / scans)
            time = truth.time - period * (1.0 - tick / scans)
            if norm(offset) <= STOP_DISTANCE:
                stopped_at = min(stopped_at, time)
            elif is_on_an_arm(offset, truth.players[index].radius, settings):
                touched_at = min(touched_at, time)
    if touched_at < stopped_at:
        truth.touched_at = min(truth.touched_at, touched_at)


@kernel
def _reset(
    rows: Indices,
    keys: Rows[Key],
    scenarios: Rows[Scenario],
    settings: Rows[Settings],
    machines: Rows[Machine],
    history: NDArray[Any],
    truths: Rows[Truth],
    sensed: Rows[Sensed],
) -> None:
    for row in rows:
        scenario = scenarios[row]
        machine = machines[row]
        truth = truths[row]
        machine.motors = scenario.motors
        machine.sensor.steps = 0
        open_stream(machine.sensor.stream, keys[row], SENSOR_STREAM)
        truth.time = truth.robot.speed = truth.robot.turn_rate = 0.0
        truth.robot.pose = scenario.robot
        truth.count = scenario.count
        truth.nearest = truth.touched_at = inf
        for index in range(scenario.count):
            truth.players[index] = scenario.players[index]
            machine.offsets[index] = to_local(scenario.robot, scenario.players[index].position)
            truth.nearest = min(truth.nearest, norm(machine.offsets[index]))
        truth.clearance = truth.nearest
        sense(machine.sensor, history[row], truth, settings[0], sensed[row])


@kernel
def _step(
    commands: Rows[Twist],
    settings: Rows[Settings],
    machines: Rows[Machine],
    history: NDArray[Any],
    truths: Rows[Truth],
    sensed: Rows[Sensed],
) -> None:
    period = settings[0].period
    for row in range(len(truths)):
        machine = machines[row]
        truth = truths[row]
        drive(truth.robot, commands[row], machine.motors, period)
        truth.time = machine.sensor.steps * period
        _sweep(truth, machine, settings[0])
        sense(machine.sensor, history[row], truth, settings[0], sensed[row])


@kernel
def _scan(
    rows: Indices,
    settings: Rows[Settings],
    machines: Rows[Machine],
    truths: Rows[Truth],
    rays: NDArray[Any],
    errors: Floats,
    sensed: Rows[Sensed],
    ranges: Floats,
) -> None:
    for row in rows:
        scan(machines[row].sensor, truths[row], settings[0], sensed[row].scan_pose, rays, errors, ranges[row])


class FastWorld(World):
    def __init__(self, task: TagTask) -> None:
        self._task = task
        self._repeater = Repeater()
        self.truth = Truth.zeros(task.size)
        self.sensed = blank_senses(task.size, task.beams)
        self._machines = Machine.zeros(task.size)
        self._history = np.zeros((task.size, ceil(task.latency / task.control_period) + 1), Moment.dtype)
        if task.beams:
            sight = task.settings["sight"][0]
            self._rays = rays_of(sight, task.beams)
            self._errors = error_table(sight["range_error"], task.options.noise, task.beams)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        _reset(
            rows, keys, scenarios, self._task.settings, self._machines, self._history, self.truth, self.sensed.records
        )
        if self._task.beams:
            self._cast_beams(rows)

    def step(self, commands: Rows[Twist]) -> None:
        task = self._task
        task.move_players(self.truth)
        self._repeater.call(
            _step, commands, task.settings, self._machines, self._history, self.truth, self.sensed.records
        )
        if task.beams:
            self._cast_beams(np.arange(task.size))

    def _cast_beams(self, rows: Indices) -> None:
        _scan(rows, self._task.settings, self._machines, self.truth, self._rays, self._errors, *self.sensed)

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)
