"""Drives each wheeled template and example rig at people of every height and posture, and counts the contacts.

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
    TrialResult,
    commissioned_limits,
    run_trial,
)


def sweep(rig: Any, *, closed: bool) -> Iterator[tuple[float, str, TrialResult]]:
    """Yield the height, the posture's name and the result of each trial."""
    limits = commissioned_limits(rig, closed=closed)
    field = rig.field
    heights = np.linspace(field.shortest_player, field.tallest_player, 7) if closed else np.linspace(0.8, 2.0, 13)
    for height in heights.tolist():
        for name, posture in (POSTURES if closed else VISITORS_POSTURES).items():
            yield height, name, run_trial(rig, limits, height, posture)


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
            trials = []
            for height, posture, trial in sweep(RIGS[name], closed=closed):
                trials.append(trial)
                if trial.gap <= 0 or trial.touched - (WAIST_TO_SHOULDER if closed else set()):
                    print(f"{name}, {height:.2f} m, {posture}: {trial}", file=sys.stderr)
            nearest = min(trial.gap if closed else min(trial.gap, trial.arm_gap) for trial in trials)
            counts = (
                sum(trial.gap <= 0 for trial in trials),
                sum(bool(trial.touched) for trial in trials),
                sum(bool(trial.touched - WAIST_TO_SHOULDER) for trial in trials),
            )
            figures = len(trials), f"{max(trial.fastest for trial in trials):.2f}", f"{nearest:.2f}", *counts
            rows.append([name, "closed" if closed else "open", *map(str, figures)])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
