"""Scores the flight and racket models against public measurements.

python -m benchmarks.pingpong_flight DATA
"""

import argparse
from pathlib import Path

import numpy as np

from asobi.evaluation.tables import markdown_table
from asobi.perception.table_tennis.flight_prediction import Array
from tests.support.pingpong_data import EARLY_WINDOW, flight_errors, racket_errors


def spread(errors: Array, digits: int) -> str:
    """Format the median and the 90th percentile."""
    return " / ".join(f"{value:.{digits}f}" for value in np.percentile(errors, (50, 90)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    errors = np.array(list(flight_errors(data)))
    rows = [
        ["TT3D, median / 90 %, cm", "tracks", "from the flight up to the bounce", f"from its first {EARLY_WINDOW} s"]
    ]
    for name, subset in (
        ("all", errors),
        ("even", errors[errors[:, 0] % 2 == 0]),
        ("odd", errors[errors[:, 0] % 2 == 1]),
    ):
        rows.append([name, str(len(subset)), spread(100 * subset[:, 1], 2), spread(100 * subset[:, 2], 2)])
    print(markdown_table(rows))
    speeds, spins = racket_errors(data).T
    print(f"\nRacket, {len(speeds)} contacts, median / 90 %: {spread(speeds, 2)} m/s and {spread(spins, 0)} rad/s")


if __name__ == "__main__":
    main()
