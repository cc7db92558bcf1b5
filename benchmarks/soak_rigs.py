"""Plays for an emulated hour on each robot, and injects a random fault every 30 s on average.

    python -m benchmarks.soak_rigs [GAME...] [--seconds N] [--jobs N]

tests/support/robot_soak.py describes the run and its checks.
"""

import argparse

from asobi.evaluation.parallel.workers import open_workers
from asobi.evaluation.tables import markdown_table
from tests.support.robot_soak import (
    COLUMNS,
    GAMES,
    soak,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", metavar="GAME")
    parser.add_argument("--seconds", type=float, default=3600)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    names = arguments.games or list(GAMES)
    rows = [["robot", *COLUMNS, "growth, MB"]]
    remarks = []

    with open_workers(arguments.jobs, None) as workers:
        for index, (counts, growth) in workers.run_tasks(soak, [(name, arguments.seconds) for name in names]):
            rows.append([names[index], *(str(counts.pop(column, 0)) for column in COLUMNS), f"{growth:z.1f}"])
            remarks += [f"{names[index]}, {times} × {what}" for what, times in counts.items()]
    print(markdown_table(rows), *remarks, sep="\n")


if __name__ == "__main__":
    main()
