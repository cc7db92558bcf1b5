"""The public ball states, in the table's frame, each set in a half for fitting and a half for scoring."""

import csv
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asobi.envs.pingpong.measured_balls import COLUMN_UNITS, DEEPMIND_KEYS, towards_the_robot

States = NDArray[np.float64]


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
