"""Compiling, before any device is connected."""

import numpy as np

from asobi.core.random_streams import Key
from asobi.envs.batch import all_finite
from asobi.envs.pingpong.ball_simulation import Court
from asobi.envs.pingpong.state import PERIOD, Sensed, Truth
from asobi.envs.pingpong.task import ReturnTask
from asobi.perception.table_tennis.spin_filter import VELOCITY, Track, believed, doubt, estimate, sight
from asobi.physics.table_tennis.ball import next_landing, travel
from asobi.physics.table_tennis.racket import Racket, between, face, steered
from asobi.physics.vectors import ZERO, shortened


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
    track = Track.zeros(1)[0]
    between(racket, steered(racket, shortened(face(0.0, 0.0), 1.0), 0.0, 0.0, task.reach[0], PERIOD), 0.0, PERIOD)
    sight(track, 0.0, ZERO, 1.0, True)
    doubt(track, VELOCITY)
    next_landing(travel(estimate(track), 0.0, believed(track)), believed(track))
    if emulated:
        court = Court(task, PERIOD)
        court.reset(rows)
        court.step(task.commands)
        court.ball_at(0, 0.0)
