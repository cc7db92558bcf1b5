"""The flight and racket models against public measurements.

python benchmarks/pingpong_flight.py DATA
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from asobi.core.table import read_table
from asobi.evaluation.tables import markdown_table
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

AFTER, SOONEST = 0.2, 0.13  # s after the bounce: the last sample within the first is scored, if it is beyond the second
EARLY = 0.15  # s from the start
LOWEST = 0.05  # m, of a sample at a bounce


def columns(path: Path, names: list[str]) -> Array:
    table = read_table(path, dict.fromkeys(names, ""))
    return np.column_stack([table.numbers(name) for name in names])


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


def spread(errors: Array, digits: int) -> str:
    return " / ".join(f"{one:.{digits}f}" for one in np.percentile(errors, (50, 90)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    errors = np.array(list(flight_errors(data)))
    rows = [["TT3D, median / 90 %, cm", "tracks", "from the flight up to the bounce", f"from its first {EARLY} s"]]
    for name, some in (
        ("all", errors),
        ("even", errors[errors[:, 0] % 2 == 0]),
        ("odd", errors[errors[:, 0] % 2 == 1]),
    ):
        rows.append([name, str(len(some)), spread(100 * some[:, 1], 2), spread(100 * some[:, 2], 2)])
    print(markdown_table(rows))
    speeds, spins = racket_errors(data).T
    print(f"\nRacket, {len(speeds)} contacts, median / 90 %: {spread(speeds, 2)} m/s and {spread(spins, 0)} rad/s")


if __name__ == "__main__":
    main()
