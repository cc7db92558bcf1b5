"""The judges on real lidar recordings: are walkers out, and is the one who stands not?

    python -m benchmarks.darumasan_bags DATA

A freeze starts at every scan of the stander's stretch, and once a second elsewhere. Nobody labelled these recordings,
so a walker is somebody whom the people tracker, which the judges do not use for movement, follows for half a metre
within a second, with no break or hop.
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
    NEAR,
    STANDER,
    STANDING,
    read,
    walkers_out,
)

BAGS = {DEMO: "/scan", CORRIDOR: "/scan2", CORRIDOR_2: "/scan2"}
POLICIES = ("threshold", "tuned", "learned")


def stander_still(judge: RecordedJudge, freezes: list[list[TrackedScan]]) -> Iterator[bool]:
    """A freeze that does not find them counts against the judge."""
    for moments in freezes:
        there = [one for one in judge.judge(moments) if abs(complex(one.x, one.y) - STANDER) < NEAR]
        yield bool(there) and all(one.out_at is None for one in there)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the judges on real recordings.")
    parser.add_argument("data", type=Path, help="the folder that holds lidar/")
    parser.add_argument("--policy", action="append", help="in place of the built-in ones")
    arguments = parser.parse_args()
    judges = {name: RecordedJudge(name, 0.08) for name in arguments.policy or POLICIES}
    rows = [["at 80 mm", *judges]]
    for name, topic in BAGS.items():
        sweeps = read(arguments.data / "lidar" / name, topic)
        cases = [("walkers who are out", walkers_out, range(0, len(sweeps), 10))]
        cases += [("starts from which the stander is still", stander_still, STANDING[1])] * (name == DEMO)
        for what, outcomes, starts in cases:
            freezes = [select_freeze_scans(sweeps, sweeps[start].stamp - sweeps[0].stamp) for start in starts]
            results = [list(outcomes(judge, freezes)) for judge in judges.values()]
            rows.append([f"{Path(name).stem}: {what}", *(f"{sum(right)} of {len(right)}" for right in results)])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
