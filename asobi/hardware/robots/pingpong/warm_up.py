"""Compiling, before any device is connected."""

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
    """It uses up the `task`."""
    rows = np.arange(1)
    actions = np.zeros((1, len(task.action_layout)), np.float32)
    all_finite(actions)
    task.reset(rows, Key.zeros(1))
    task.observe(rows, Sensed.zeros(1))
    task.command(actions)
    task.score(Truth.zeros(1))
    racket = Racket(ZERO, ZERO, 0.0, 0.0)
    track = SpinTrack.zeros(1)[0]
    interpolate_racket(
        racket,
        step_racket(racket, clip_norm(face_normal(0.0, 0.0), 1.0), 0.0, 0.0, task.reach[0], CONTROL_PERIOD),
        0.0,
        CONTROL_PERIOD,
    )
    update_with_position(track, 0.0, ZERO, 1.0, True)
    state_std(track, VELOCITY)
    next_landing(fly_with_bounces(estimated_ball(track), 0.0, estimated_materials(track)), estimated_materials(track))
    if emulated:
        court = BallSimulator(task, CONTROL_PERIOD)
        court.reset(rows)
        court.step(task.commands)
        court.ball_position_at(0, 0.0)
