"""Goalie's fast world. It has no physics: the motion table says what a move blocks, and when."""

from asobi.core.kernel import DispatchCache, kernel
from asobi.core.random_streams import Key, Stream
from asobi.core.records import Flags, Indices, Record, Rows, rows_or_all
from asobi.envs.goalie.motion_table import TABLE_FRAMES, stops_shot
from asobi.envs.goalie.scenario import ball_at
from asobi.envs.goalie.sensor_model import CameraModel, make_camera_model, reset_sensors, sense_ball
from asobi.envs.goalie.state import FRAME_PERIOD, Command, Fall, Scenario, Sensed, Shot, Truth
from asobi.envs.goalie.task import DecisionTask
from asobi.envs.task import Image, World


class FrameCounter(Record):
    since_start: int
    since_decision: int


@kernel
def _look_up_fall(fall: Fall, falls: Rows[Fall], move: int, frames_since_decision: int) -> None:
    frame = min(frames_since_decision, TABLE_FRAMES - 1)
    recorded: Fall = falls[move, frame]
    fall.side = recorded.side
    fall.head_contact = recorded.head_contact
    fall.settled = recorded.settled or frame == TABLE_FRAMES - 1


@kernel
def _move_ball(truth: Truth, shot: Shot, ball_radius: float, blocked: Flags, move: int, decided_at: float) -> None:
    """Move the ball along its shot. If the robot blocks it, it stops dead at the goal line."""
    truth.ball, truth.velocity = ball_at(shot, truth.time)
    if truth.ball.real <= ball_radius and stops_shot(blocked, move, shot, decided_at):
        truth.touched = True
        truth.ball = ball_at(shot, shot.arrival)[0]
        truth.velocity = 0j


@kernel
def _advance(
    rows: Indices,
    elapsed_frames: int,
    commands: Rows[Command],
    scenarios: Rows[Scenario],
    camera: Rows[CameraModel],
    blocked: Flags,
    falls: Rows[Fall],
    counters: Rows[FrameCounter],
    streams: Rows[Stream],
    truths: Rows[Truth],
    all_sensed: Rows[Sensed],
) -> None:
    """Fill the truth and the senses of `rows`. `elapsed_frames` is 1 for a step, and 0 to start an episode."""
    for row in rows:
        counter = counters[row]
        command = commands[row]
        shot = scenarios[row].shot
        truth = truths[row]
        sensed = all_sensed[row]
        if not elapsed_frames:
            counter.since_start = 0
            counter.since_decision = 0
            truth.touched = False
            truth.ball = shot.start
        counter.since_start += elapsed_frames
        counter.since_decision += command.moving
        sensed.time = truth.time = counter.since_start * FRAME_PERIOD
        _look_up_fall(truth.fall, falls, command.move, counter.since_decision)
        if not truth.touched:
            decided_at = truth.time - counter.since_decision * FRAME_PERIOD
            _move_ball(truth, shot, camera[0].ball_radius, blocked, command.move, decided_at)
        if not command.moving:
            sense_ball(sensed, camera[0], scenarios[row], streams[row])


class FastWorld(World[Rows[Scenario], Rows[Command], Rows[Sensed], Rows[Truth]]):
    """See `asobi.envs.task.World`."""

    steps_rows = True
    rows_per_thread = 2048

    def __init__(self, task: DecisionTask) -> None:
        self._task = task
        self._dispatch = DispatchCache()
        self.truth = Truth.zeros(task.size)
        self.sensed = Sensed.zeros(task.size)
        self._counters = FrameCounter.zeros(task.size)
        self._streams = Stream.zeros(task.size)
        # The arguments of `_advance` that it only reads, and those that it writes.
        self._inputs = (task.scenarios, make_camera_model(task), task.motion_table.blocked, task.motion_table.falls)
        self._outputs = (self._counters, self._streams, self.truth, self.sensed)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        reset_sensors(rows, keys, self._streams, self.sensed)
        _advance(rows, 0, self._task.commands, *self._inputs, *self._outputs)

    def step(self, commands: Rows[Command], rows: Indices | None = None) -> None:
        rows = rows_or_all(rows, self._task.size)
        self._dispatch.call(_advance, rows, 1, commands, *self._inputs, *self._outputs)

    def draw(self, row: int) -> Image:
        move = self._task.commands["move"][row]
        frame = min(self._counters["since_decision"][row], TABLE_FRAMES - 1)
        return self._task.draw(row, self.truth, self._task.motion_table.states[move, frame])
