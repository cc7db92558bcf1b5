"""Measures how well darumasan's robot detects people in PyBullet, by posture, for adults and for children.

    python -m benchmarks.darumasan_sensor [SCANS]

An error is measured from the middle of the body, in the lidar's plane. A miss has no detection within 0.25 m.
"""

import argparse

from asobi.rigs.darumasan import DarumasanRig
from tests.support.darumasan_detection import (
    CHILDREN,
    POSTURES,
    measure,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="?", type=int, default=300, help="for each posture")
    scans = parser.parse_args().scans
    print("| Players | Posture | Missed | One too many | Error, r.m.s. | 95 % within |\n" + "| --- " * 6 + "|")
    for name, rig in (("adults", DarumasanRig()), ("children", DarumasanRig.check(CHILDREN))):
        for posture in POSTURES:
            missed, extra, rms, worst = measure(rig, posture, scans).values()
            print(f"| {name} | {posture} | {missed:.1%} | {extra:.1%} | {rms * 1e3:.0f} mm | {worst * 1e3:.0f} mm |")


if __name__ == "__main__":
    main()
