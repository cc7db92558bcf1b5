"""The judges on real lidar recordings: are walkers out, and is the one who stands not?

    python benchmarks/darumasan_bags.py DATA

A freeze starts at every scan of the stander's stretch, and once a second elsewhere. Nobody labelled these recordings,
so a walker is somebody whom the people tracker, which the judges do not use for movement, follows for half a metre
within a second, with no break or hop.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from asobi.analysis.freeze_report import RecordedJudge, select_freeze_scans
from asobi.analysis.people_report import TrackedScan
from asobi.evaluation.tables import markdown_table
from asobi.perception.lidar.bags import RecordedScan, open_bag

DEMO = "leg_tracker/demo_stationary_simple_environment.bag"
BAGS = {DEMO: "/scan", "robair/2017-09-07-16-55-12.bag": "/scan2", "robair/2017-09-07-16-57-44.bag": "/scan2"}
STANDER, STANDS = 2.43 - 0.96j, range(1170, 1265)  # m, and the scans
NEAR, WALK, HOP = 0.3, 0.5, 0.25  # m
SECOND = 10  # scans
POLICIES = ("threshold", "tuned", "learned")


def read(path: Path, topic: str) -> list[RecordedScan]:
    with open_bag(path, topic) as bag:
        return list(bag)


def walked(moments: list[TrackedScan], person: int, since: float) -> bool:
    """A track that only hops between two things, as it does along a wall at the end of the lidar's range, has not."""
    seen = [{one.id: one.local for one in at.people if one.seen} for at in moments[round(10 * since) :]]
    places = np.array([people.get(person, np.nan) for people in seen])
    stretches = (places[first : first + SECOND + 1] for first in range(len(places) - SECOND))
    return any(abs(one[-1] - one[0]) > WALK and (abs(np.diff(one)) < HOP).all() for one in stretches)


def walkers_out(judge: RecordedJudge, freezes: list[list[TrackedScan]]) -> Iterator[bool]:
    for moments in freezes:
        yield from (one.out_at is not None for one in judge.judge(moments) if walked(moments, one.id, one.seen_from))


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
        cases += [("starts from which the stander is still", stander_still, STANDS)] * (name == DEMO)
        for what, outcomes, starts in cases:
            freezes = [select_freeze_scans(sweeps, sweeps[start].stamp - sweeps[0].stamp) for start in starts]
            results = [list(outcomes(judge, freezes)) for judge in judges.values()]
            rows.append([f"{Path(name).stem}: {what}", *(f"{sum(right)} of {len(right)}" for right in results)])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
