"""Measures perception and touch in `bullet`, and fits the fast world's models to them.

    python -m benchmarks.tag_sensor [--rig FILE] [--episodes N]

It uses seeds that evaluation does not.
"""

import argparse
from math import radians

import numpy as np

from asobi.evaluation.tables import markdown_table
from asobi.rigs.file import read_rig
from asobi.rigs.tag import TagRig
from tests.support.tag_detection import MATCH_RADIUS, measure

BANDS = ((0.5, 1), (1, 2), (2, 3), (3, 5), (5, 7), (7, 11), (0.5, 5))  # m


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rig")
    parser.add_argument("--episodes", type=int, default=100)
    arguments = parser.parse_args()
    rig = read_rig(arguments.rig) if arguments.rig else TagRig()
    assert isinstance(rig, TagRig)
    sightings, false, overlaps, drifts = measure({"rig": rig}, arguments.episodes)
    ranges, errors = sightings.T
    rows = [["range", "sightings", "missed", "median error", "95th percentile", "s.d. along each axis"]]
    for low, high in BANDS:
        band = errors[(ranges >= low) & (ranges < high)]
        if len(found := band[band <= MATCH_RADIUS]):
            figures = (*np.percentile(found, (50, 95)), np.sqrt(np.mean(found**2) / 2))
            cells = (f"{1000 * figure:.0f} mm" for figure in figures)
            rows.append([f"{low}–{high} m", f"{len(band):,}", f"{np.mean(band > MATCH_RADIUS):.1%}", *cells])
    print(markdown_table(rows))
    found = errors <= MATCH_RADIUS
    line = np.polyfit(ranges[found], errors[found], 1)
    # Scaled so that a round normal error has the measured mean square, the tail's share included.
    growth, error = line * np.sqrt(np.mean(errors[found] ** 2) / 2 / np.mean(np.polyval(line, ranges[found]) ** 2))
    growth /= radians(rig.lidar.resolution)
    print(f"\nFit: error {error:.4f} m, growth {growth:.2f} of the beams' spacing, dropout {np.mean(~found):.3f}")
    print(f"False people a scan: {false:.4f}")
    print(
        f"At a touch, a player's circle overlaps the arm's axis by {np.percentile(overlaps, (10, 50, 90)).round(3)} m"
    )
    print(f"Odometry's error at the end of an episode: {np.percentile(drifts, (50, 95)).round(3)} m (median, 95th)")


if __name__ == "__main__":
    main()
