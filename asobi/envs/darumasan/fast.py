"""Darumasan's fast world: a wheeled base with a springy arm, among ellipses."""

from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import Repeater, kernel
from asobi.core.random_streams import Key, open_stream
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.darumasan.body_sections import girth, ray_to_ellipse, shoulder_height, torso_at
from asobi.envs.darumasan.sensor_model import Moment, Sensor, detect, look_back, scan
from asobi.envs.darumasan.state import (
    DRIVING,
    HARD_STOP,
    MAX_PEOPLE,
    PERIOD,
    SENSOR_STREAM,
    Command,
    Scenario,
    Sensed,
    Settings,
    Truth,
    blank_senses,
)
from asobi.envs.darumasan.task import DarumasanTask
from asobi.envs.lidar_noise import error_table
from asobi.envs.people.gait import FOOTPRINT
from asobi.envs.task import Image, World
from asobi.physics.geometry import Point, clamp, dot
from asobi.physics.wheeled import Motors, drive
from asobi.rigs.darumasan import ARM_OUT, SHORTEST_EXTENSION, TIP_RADIUS

_NEAR = 1.5  # m between centres, beyond which nothing can touch


class Machine(Record):
    """What the fast world keeps besides the truth."""

    motors: Motors
    arm_error: float  # m
    extension: float  # m, as the servo reports it
    start: Point  # m, the odometry's origin
    sensor: Sensor


@kernel
def _meet(truth: Truth, settings: Settings) -> None:
    robot = truth.robot.pose
    contact = truth.contact
    contact.force = 0.0
    contact.person = -1
    contact.high = False
    contact.collision = False
    for index in range(truth.count):
        body = truth.people[index]
        apart = body.position - robot.position
        if dot(apart, apart) > _NEAR**2:
            continue
        on_toes = dot(apart, apart) < (settings.radius + FOOTPRINT * girth(body)) ** 2
        contact.collision |= on_toes and truth.robot.speed > DRIVING
        gap = ray_to_ellipse(robot.position, robot.facing, torso_at(body, settings.arm_height)) - settings.arm_x
        gap -= TIP_RADIUS * (sqrt(1.0 + body.bend**2) - 1.0)  # a round tip meets a slope sooner
        force = settings.stiffness * (truth.extension - max(gap, 0.0)) + HARD_STOP * max(-gap, 0.0)
        if force > contact.force:
            contact.force = force
            contact.person = index
            contact.high = settings.arm_height + TIP_RADIUS > shoulder_height(body)


@kernel
def _sense(
    machine: Machine, history: Rows[Moment], truth: Truth, settings: Settings, errors: Floats, sensed: Sensed
) -> None:
    sensor = machine.sensor
    sensed.time = truth.time
    sensed.extension = machine.extension
    sensed.button = truth.button
    sensed.odometry = truth.robot
    sensed.odometry.pose.position -= machine.start
    sensed.scan_time = look_back(sensor, history, truth, settings.latency)
    sensed.scan_pose.position = sensor.then.robot.position - machine.start
    sensed.scan_pose.facing = sensor.then.robot.facing
    detect(sensor, truth.count, settings, errors, sensed)


@kernel
def _reset(
    rows: Indices,
    keys: Rows[Key],
    scenarios: Rows[Scenario],
    settings: Rows[Settings],
    machines: Rows[Machine],
    history: NDArray[Any],
    errors: Floats,
    truths: Rows[Truth],
    sensed: Rows[Sensed],
) -> None:
    for row in rows:
        scenario = scenarios[row]
        machine = machines[row]
        truth = truths[row]
        machine.motors = scenario.motors
        machine.arm_error = scenario.arm_error
        machine.start = scenario.robot.position
        machine.sensor.steps = 0
        open_stream(machine.sensor.stream, keys[row], SENSOR_STREAM)
        truth.time = truth.robot.speed = truth.robot.turn_rate = truth.extension = machine.extension = 0.0
        truth.robot.pose = scenario.robot
        truth.count = scenario.count
        truth.button = False
        for index in range(scenario.count):
            truth.people[index] = scenario.people[index]
        _meet(truth, settings[0])
        _sense(machine, history[row], truth, settings[0], errors, sensed[row])


@kernel
def _step(
    commands: Rows[Command],
    all_settings: Rows[Settings],
    machines: Rows[Machine],
    history: NDArray[Any],
    errors: Floats,
    truths: Rows[Truth],
    sensed: Rows[Sensed],
) -> None:
    settings = all_settings[0]
    most = settings.arm_speed * PERIOD
    for row in range(len(truths)):
        command = commands[row]
        machine = machines[row]
        truth = truths[row]
        drive(truth.robot, command.twist, machine.motors, PERIOD)
        goal = command.extension if command.extension >= SHORTEST_EXTENSION else 0.0
        machine.extension += clamp(goal - machine.extension, -most, most)
        truth.extension = machine.extension + machine.arm_error * (machine.extension > ARM_OUT)
        truth.time = machine.sensor.steps * PERIOD
        _meet(truth, settings)
        _sense(machine, history[row], truth, settings, errors, sensed[row])


@kernel
def _scan(
    rows: Indices,
    settings: Rows[Settings],
    machines: Rows[Machine],
    truths: Rows[Truth],
    errors: Floats,
    rays: NDArray[Any],
    ranges: Floats,
) -> None:
    for row in rows:
        scan(machines[row].sensor, truths[row].count, settings[0].sight, errors, rays, ranges[row])


class FastWorld(World):
    def __init__(self, task: DarumasanTask) -> None:
        self._task = task
        self._repeater = Repeater()
        self.truth = Truth.zeros(task.size)
        self.sensed = blank_senses(task.size, task.beams)
        self._machines = Machine.zeros(task.size)
        self._history = np.zeros((task.size, ceil(task.latency / PERIOD) + 1), Moment.dtype)
        most = task.beams + 2 * MAX_PEOPLE + 1
        self._errors = error_table(task.settings["sight"]["range_error"][0], task.options.noise, most)
        self._all_rows = np.arange(task.size)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        state = self._machines, self._history, self._errors, self.truth, self.sensed.records
        _reset(rows, keys, scenarios, self._task.settings, *state)
        self._cast_beams(rows)

    def step(self, commands: Rows[Command]) -> None:
        self._task.move_people(self.truth)
        state = self._machines, self._history, self._errors, self.truth, self.sensed.records
        self._repeater.call(_step, commands, self._task.settings, *state)
        self._cast_beams(self._all_rows)

    def _cast_beams(self, rows: Indices) -> None:
        task = self._task
        if task.beams:
            judged = task.about_to_judge(rows)
            _scan(judged, task.settings, self._machines, self.truth, self._errors, task.rays, self.sensed.ranges)

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)
