"""People of every height and posture, against each wheeled template and example rig and a policy that rams them.

    python -m benchmarks.visitors [RIG...]

In an open field the people are 0.8 to 2.0 m tall. In a closed one they have the heights of the rig's players.
"""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from asobi.evaluation.tables import markdown_table
from tests.support.visitor_trials import (
    POSTURES,
    RIGS,
    VISITORS_POSTURES,
    WAIST_TO_SHOULDER,
    Meeting,
    limits_of,
    meet,
)


def sweep(rig: Any, *, closed: bool) -> Iterator[tuple[float, str, Meeting]]:
    limits = limits_of(rig, closed=closed)
    field = rig.field
    heights = np.linspace(field.shortest_player, field.tallest_player, 7) if closed else np.linspace(0.8, 2.0, 13)
    for height in heights.tolist():
        for name, posture in (POSTURES if closed else VISITORS_POSTURES).items():
            yield height, name, meet(rig, limits, height, posture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rigs", nargs="*", metavar="RIG", help=f"any of {', '.join(RIGS)}")
    headings = [
        "rig",
        "field",
        "runs",
        "top speed, m/s",
        "nearest, m",
        "collisions",
        "touches",
        "outside waist to shoulder",
    ]
    rows = [headings]
    for name in parser.parse_args().rigs or RIGS:
        for closed in (False, True):
            meetings = []
            for height, posture, meeting in sweep(RIGS[name], closed=closed):
                meetings.append(meeting)
                if meeting.gap <= 0 or meeting.touched - (WAIST_TO_SHOULDER if closed else set()):
                    print(f"{name}, {height:.2f} m, {posture}: {meeting}", file=sys.stderr)
            nearest = min(one.gap if closed else min(one.gap, one.arm_gap) for one in meetings)
            counts = (
                sum(one.gap <= 0 for one in meetings),
                sum(bool(one.touched) for one in meetings),
                sum(bool(one.touched - WAIST_TO_SHOULDER) for one in meetings),
            )
            figures = len(meetings), f"{max(one.fastest for one in meetings):.2f}", f"{nearest:.2f}", *counts
            rows.append([name, "closed" if closed else "open", *map(str, figures)])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
