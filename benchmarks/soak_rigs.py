"""An emulated hour of each robot, with a fault from the fault benchmarks at random, every 30 s on average.

    python -m benchmarks.soak_rigs [GAME...] [--seconds N] [--jobs N]

The baseline and random actions take turns. After each fault its cause is mended where a person could mend it, and the
robot plays on; if it refuses, the program starts again. Every 10 ms, what the devices have been told is checked.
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
