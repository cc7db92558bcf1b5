"""Measures how often and how fast the goalie gets up after its dives, in both engines and through the emulated bus.

python -m benchmarks.goalie_get_up [--policy POLICY] [--rig RIG] [--shots N] [--slow-shots N]
"""

import argparse

import numpy as np

from asobi.core.seeds import evaluation_seeds
from asobi.evaluation.tables import markdown_table
from tests.support.goalie_dives import get_up_after_dives, get_up_on_emulated_robot

TIME_ALLOWED = 10.0  # s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="learned")
    parser.add_argument("--rig")
    parser.add_argument("--shots", type=int, default=500, help="in MuJoCo")
    parser.add_argument("--slow-shots", type=int, default=120, help="in PyBullet, and on the emulated robot")
    arguments = parser.parse_args()
    options = {"rig": arguments.rig} if arguments.rig else {}
    slow_seeds = evaluation_seeds(0, arguments.slow_shots)
    results = {
        "MuJoCo": get_up_after_dives(arguments.policy, "fast", evaluation_seeds(0, arguments.shots), **options),
        "PyBullet": get_up_after_dives(arguments.policy, "bullet", slow_seeds, **options),
        "emulated robot": get_up_on_emulated_robot(arguments.policy, slow_seeds, **options),
    }
    rows = [["", "dives", f"up within {TIME_ALLOWED:g} s", "median, s"]]
    for world, seconds in results.items():
        rows.append([world, str(len(seconds)), str((seconds <= TIME_ALLOWED).sum()), f"{np.median(seconds):.1f}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
