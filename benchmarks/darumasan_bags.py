"""Runs the judges on real lidar recordings. Walkers should be out, and the person who stands still should not.

    python -m benchmarks.darumasan_bags DATA

A freeze starts at every scan in which the person stands, and once a second elsewhere. tests/support/lidar_recordings.py
says who counts as a walker.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from asobi.analysis.freeze_report import RecordedJudge, select_freeze_scans
from asobi.analysis.people_report import TrackedScan
from asobi.evaluation.tables import markdown_table
from tests.support.lidar_recordings import (
    CORRIDOR,
    CORRIDOR_2,
    DEMO,
    MATCH_RADIUS,
    STANDING_POSITION,
    STANDING_SCANS,
    read_scans,
    walkers_out,
)

BAGS = {DEMO: "/scan", CORRIDOR: "/scan2", CORRIDOR_2: "/scan2"}
POLICIES = ("threshold", "tuned", "learned")


def standing_person_is_still(judge: RecordedJudge, freezes: list[list[TrackedScan]]) -> Iterator[bool]:
    """For each freeze, yield whether the judge finds the standing person and does not call them out."""
    for moments in freezes:
        nearby = [
            person
            for person in judge.judge(moments)
            if abs(complex(person.x, person.y) - STANDING_POSITION) < MATCH_RADIUS
        ]
        yield bool(nearby) and all(person.out_at is None for person in nearby)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the judges on real recordings.")
    parser.add_argument("data", type=Path, help="the folder that holds lidar/")
    parser.add_argument("--policy", action="append", help="in place of the built-in ones")
    arguments = parser.parse_args()
    judges = {name: RecordedJudge(name, 0.08) for name in arguments.policy or POLICIES}
    rows = [["at 80 mm", *judges]]
    for name, topic in BAGS.items():
        sweeps = read_scans(arguments.data / "lidar" / name, topic)
        cases = [("walkers who are out", walkers_out, range(0, len(sweeps), 10))]
        if name == DEMO:
            cases.append(("starts from which the stander is still", standing_person_is_still, STANDING_SCANS[1]))
        for what, outcomes, starts in cases:
            freezes = [select_freeze_scans(sweeps, sweeps[start].stamp - sweeps[0].stamp) for start in starts]
            results = [list(outcomes(judge, freezes)) for judge in judges.values()]
            rows.append([f"{Path(name).stem}: {what}", *(f"{sum(right)} of {len(right)}" for right in results)])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
