"""Loads the public table tennis data, and scores the flight and racket models against it.

Ball states are in the table's frame. Each set of them is split into a half for fitting and a half for scoring.
"""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asobi.envs.pingpong.measured_balls import COLUMN_UNITS, DEEPMIND_KEYS, towards_the_robot
from asobi.perception import predict_flight
from asobi.perception.table_tennis.flight_prediction import Array
from asobi.physics.table_tennis.ball import (
    NOMINAL_MATERIALS,
    TABLE_HALF_LENGTH,
    TABLE_HALF_WIDTH,
    Ball,
    bounce_off_racket,
)
from asobi.physics.vectors import ZERO, Vec
from tests.support.csv_columns import read_columns

BallStates = NDArray[np.float64]

# A track is scored at its last sample before LATEST_SCORED, if that sample is after EARLIEST_SCORED.
LATEST_SCORED = 0.2  # s after the bounce
EARLIEST_SCORED = 0.13  # s after the bounce
EARLY_WINDOW = 0.15  # s from the start
MAX_BOUNCE_HEIGHT = 0.05  # m, of a sample at a bounce


def deepmind_balls(data: Path, kind: str, scoring: bool) -> BallStates:
    """Return half of DeepMind's balls. `kind` is "rallies" or "serves". The odd ids are for scoring."""
    balls = json.loads((data / "pingpong" / f"deepmind_{kind}.json").read_text(encoding="utf-8"))
    return towards_the_robot(
        np.array([[ball[key] for key in DEEPMIND_KEYS] for ball in balls if ball["id"] % 2 == scoring])
    )


def ace_balls(data: Path, scoring: bool) -> BallStates:
    """Return half of the human shots against Ace. In order of player and game, every second game is for scoring."""
    with (data / "pingpong" / "ace_match_events.csv").open(encoding="utf-8") as file:
        shots = [row for row in csv.DictReader(file) if row["type"] == "shot_p2"]
    games = sorted({(row["player"], row["game"]) for row in shots})[scoring::2]
    states = np.array(
        [[float(row[name]) for name in COLUMN_UNITS] for row in shots if (row["player"], row["game"]) in games]
    )
    x, y, z = states.reshape(-1, 3, 3).transpose(2, 0, 1)  # their x is along the table
    return np.stack([-y, x, z], axis=2).reshape(-1, 9)


def write_balls(path: Path, states: BallStates) -> Path:
    """Write a CSV file for the `balls` option, and return its path."""
    np.savetxt(path, states, delimiter=",", header=",".join(COLUMN_UNITS), comments="")
    return path


def flight_errors(data: Path) -> Iterator[tuple[int, float, float]]:
    """Yield the number of each TT3D track, and the errors in metres of two predictions of its position.

    The first prediction uses the whole flight before the bounce, and the second uses only the first `EARLY_WINDOW`
    seconds.
    """
    rows = read_columns(data / "pingpong" / "tt3d_trajectories.csv", ["traj", *"txyz"])
    for number in np.unique(rows[:, 0]):
        t = rows[rows[:, 0] == number, 1]
        xyz = rows[rows[:, 0] == number, 2:]
        bounce = xyz[:, 2].argmin()
        scored = np.flatnonzero(t <= t[bounce] + LATEST_SCORED)[-1]
        on_the_table = (np.abs(xyz[bounce]) < (TABLE_HALF_WIDTH, TABLE_HALF_LENGTH, MAX_BOUNCE_HEIGHT)).all()
        if on_the_table and t[bounce] > t[0] + EARLY_WINDOW and t[scored] >= t[bounce] + EARLIEST_SCORED:
            whole, early = (predict_flight(t[s], xyz[s], t[scored]) for s in (t < t[bounce], t <= t[0] + EARLY_WINDOW))
            yield int(number), float(np.linalg.norm(whole - xyz[scored])), float(np.linalg.norm(early - xyz[scored]))


def racket_errors(data: Path) -> Array:
    """Return the errors in velocity (m/s) and spin (rad/s) for each of Ace's contacts, in the racket's frame."""
    names = [f"{kind}{axis}_{when}" for when in ("in", "out") for kind in "vw" for axis in "xyz"]
    contacts = read_columns(data / "pingpong" / "ace_racket_contacts.csv", names).reshape(-1, 4, 3)
    modelled = [
        bounce_off_racket(
            Ball(ZERO, Vec(*velocity), Vec(*spin)), Vec(-np.sign(velocity[0]), 0.0, 0.0), ZERO, NOMINAL_MATERIALS
        )[1:]
        for velocity, spin in contacts[:, :2]
    ]
    return np.asarray(np.linalg.norm(np.array(modelled) - contacts[:, 2:], axis=2))
