"""Compiling the ping-pong robot's kernels before any device is connected, since a robot could not wait for that."""

import numpy as np

from asobi.core.random_streams import Key
from asobi.envs.batch import all_finite
from asobi.envs.pingpong.ball_simulation import BallSimulator
from asobi.envs.pingpong.state import CONTROL_PERIOD, Sensed, Truth
from asobi.envs.pingpong.task import ReturnTask
from asobi.perception.table_tennis.spin_filter import (
    VELOCITY,
    SpinTrack,
    estimated_ball,
    estimated_materials,
    state_std,
    update_with_position,
)
from asobi.physics.table_tennis.ball import fly_with_bounces, next_landing
from asobi.physics.table_tennis.racket import Racket, face_normal, interpolate_racket, step_racket
from asobi.physics.vectors import ZERO, clip_norm


def warm_up(task: ReturnTask, *, emulated: bool) -> None:
    """Call each kernel that an episode needs, with made-up data. This changes the task's state."""
    rows = np.arange(1)
    actions = np.zeros((1, len(task.action_layout)), np.float32)
    all_finite(actions)
    task.reset(rows, Key.zeros(1))
    task.observe(rows, Sensed.zeros(1))
    task.command(actions)
    task.score(Truth.zeros(1))

    racket = Racket(ZERO, ZERO, 0.0, 0.0)
    velocity = clip_norm(face_normal(0.0, 0.0), 1.0)
    next_racket = step_racket(racket, velocity, 0.0, 0.0, task.reach[0], CONTROL_PERIOD)
    interpolate_racket(racket, next_racket, 0.0, CONTROL_PERIOD)

    track = SpinTrack.zeros(1)[0]
    update_with_position(track, 0.0, ZERO, 1.0, True)
    state_std(track, VELOCITY)
    ball = fly_with_bounces(estimated_ball(track), 0.0, estimated_materials(track))
    next_landing(ball, estimated_materials(track))

    if emulated:
        simulator = BallSimulator(task, CONTROL_PERIOD)
        simulator.reset(rows)
        simulator.step(task.commands)
        simulator.ball_position_at(0, 0.0)
