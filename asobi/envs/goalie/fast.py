"""Goalie's fast world, which has no physics: a move blocks what it blocked in its rehearsal."""

from typing import Any

import numpy as np

from asobi.core.kernel import Repeater, kernel
from asobi.core.random_streams import Key, Stream
from asobi.core.records import Indices, Record, Rows
from asobi.envs.goalie.motion_table import FRAMES, stops
from asobi.envs.goalie.scenario import ball_at
from asobi.envs.goalie.sensor_model import Eye, eye_of, look, open_senses
from asobi.envs.goalie.state import FRAME_PERIOD, Command, Fall, Scenario, Sensed, Truth
from asobi.envs.goalie.task import DecisionTask
from asobi.envs.task import Image, World


class Clock(Record):
    frames: int
    moved: int  # frames since the decision


@kernel
def _move(truth: Truth, clock: Clock, scenario: Scenario, move: int, radius: float, blocked: Any, falls: Any) -> None:
    frame = min(clock.moved, FRAMES - 1)
    rehearsed: Fall = falls[move, frame]
    fall = truth.fall
    fall.side = rehearsed.side
    fall.head_contact = rehearsed.head_contact
    fall.settled = rehearsed.settled or frame == FRAMES - 1
    if truth.touched:
        return
    truth.ball, truth.velocity = ball_at(scenario.shot, truth.time)
    if truth.ball.real <= radius and stops(blocked, move, scenario.shot, truth.time - clock.moved * FRAME_PERIOD):
        truth.touched = True
        truth.ball = ball_at(scenario.shot, scenario.shot.arrival)[0]
        truth.velocity = 0j


@kernel
def _play(
    rows: Indices,
    frames: int,
    commands: Rows[Command],
    scenarios: Rows[Scenario],
    eyes: Rows[Eye],
    blocked: Any,
    falls: Any,
    clocks: Rows[Clock],
    streams: Rows[Stream],
    truths: Rows[Truth],
    senses: Rows[Sensed],
) -> None:
    """Go on by one frame, or with none, start."""
    for row in rows:
        clock = clocks[row]
        command = commands[row]
        truth = truths[row]
        sensed = senses[row]
        if not frames:
            clock.frames = 0
            clock.moved = 0
            truth.touched = False
            truth.ball = scenarios[row].shot.start
        clock.frames += frames
        clock.moved += command.moving
        sensed.time = truth.time = clock.frames * FRAME_PERIOD
        _move(truth, clock, scenarios[row], command.move, eyes[0].radius, blocked, falls)
        if not command.moving:
            look(sensed, eyes[0], scenarios[row], streams[row])


class FastWorld(World):
    def __init__(self, task: DecisionTask) -> None:
        self._task = task
        self._rows = np.arange(task.size)
        self._repeater = Repeater()
        self.truth = Truth.zeros(task.size)
        self.sensed = Sensed.zeros(task.size)
        self._clocks = Clock.zeros(task.size)
        self._streams = Stream.zeros(task.size)
        self._fixed = (task.scenarios, eye_of(task), task.rehearsal.blocked, task.rehearsal.falls)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        open_senses(rows, keys, self._streams, self.sensed)
        _play(rows, 0, self._task.commands, *self._fixed, self._clocks, self._streams, self.truth, self.sensed)

    def step(self, commands: Rows[Command]) -> None:
        changing = (self._clocks, self._streams, self.truth, self.sensed)
        self._repeater.call(_play, self._rows, 1, commands, *self._fixed, *changing)

    def draw(self, row: int) -> Image:
        frame = min(self._clocks["moved"][row], FRAMES - 1)
        return self._task.draw(row, self.truth, self._task.rehearsal.states[self._task.commands["move"][row], frame])
