"""TODO"""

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
from tests.support.csv_columns import columns

States = NDArray[np.float64]

AFTER, SOONEST = 0.2, 0.13  # s after the bounce: the last sample within the first is scored, if it is beyond the second
EARLY = 0.15  # s from the start
LOWEST = 0.05  # m, of a sample at a bounce


def deepmind(data: Path, kind: str, scoring: bool) -> States:
    """`kind` is "rallies" or "serves". Those with odd ids are for scoring."""
    balls = json.loads((data / "pingpong" / f"deepmind_{kind}.json").read_text(encoding="utf-8"))
    return towards_the_robot(
        np.array([[one[key] for key in DEEPMIND_KEYS] for one in balls if one["id"] % 2 == scoring])
    )


def ace(data: Path, scoring: bool) -> States:
    """The people's shots. In order of player and number, the second game, the fourth and so on are for scoring."""
    with (data / "pingpong" / "ace_match_events.csv").open(encoding="utf-8") as file:
        shots = [row for row in csv.DictReader(file) if row["type"] == "shot_p2"]
    games = sorted({(row["player"], row["game"]) for row in shots})[scoring::2]
    states = np.array(
        [[float(row[name]) for name in COLUMN_UNITS] for row in shots if (row["player"], row["game"]) in games]
    )
    x, y, z = states.reshape(-1, 3, 3).transpose(2, 0, 1)  # their x is along the table
    return np.stack([-y, x, z], axis=2).reshape(-1, 9)


def write_table(path: Path, states: States) -> Path:
    np.savetxt(path, states, delimiter=",", header=",".join(COLUMN_UNITS), comments="")
    return path


def flight_errors(data: Path) -> Iterator[tuple[int, float, float]]:
    """Each TT3D track's number, and the error in metres from the flight before its bounce and from its start."""
    rows = columns(data / "pingpong" / "tt3d_trajectories.csv", ["traj", *"txyz"])
    for number in np.unique(rows[:, 0]):
        t = rows[rows[:, 0] == number, 1]
        xyz = rows[rows[:, 0] == number, 2:]
        bounce = xyz[:, 2].argmin()
        scored = np.flatnonzero(t <= t[bounce] + AFTER)[-1]
        on_the_table = (np.abs(xyz[bounce]) < (TABLE_HALF_WIDTH, TABLE_HALF_LENGTH, LOWEST)).all()
        if on_the_table and t[bounce] > t[0] + EARLY and t[scored] >= t[bounce] + SOONEST:
            whole, early = (predict_flight(t[s], xyz[s], t[scored]) for s in (t < t[bounce], t <= t[0] + EARLY))
            yield int(number), float(np.linalg.norm(whole - xyz[scored])), float(np.linalg.norm(early - xyz[scored]))


def racket_errors(data: Path) -> Array:
    """For each of Ace's contacts, the error in the velocity and the spin. They are relative to the racket."""
    names = [f"{kind}{axis}_{when}" for when in ("in", "out") for kind in "vw" for axis in "xyz"]
    contacts = columns(data / "pingpong" / "ace_racket_contacts.csv", names).reshape(-1, 4, 3)
    modelled = [
        bounce_off_racket(
            Ball(ZERO, Vec(*velocity), Vec(*spin)), Vec(-np.sign(velocity[0]), 0.0, 0.0), ZERO, NOMINAL_MATERIALS
        )[1:]
        for velocity, spin in contacts[:, :2]
    ]
    return np.asarray(np.linalg.norm(np.array(modelled) - contacts[:, 2:], axis=2))
