"""Takes random steps in each fast environment, and looks for a NaN, a memory leak, or a command outside the limits.

    python -m benchmarks.soak_envs [ENV...] [--steps N] [--seed N] [--jobs N]

Actions go 20 % beyond their bounds. Half of the batch holds each action for 25 steps, and so reaches the limits.
"""

import argparse

from asobi.core.registry import find_entry
from asobi.evaluation.parallel.workers import open_workers
from asobi.evaluation.tables import markdown_table
from asobi.games import ENTRIES
from tests.support.env_soak import (
    BATCH,
    soak,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", metavar="ENV")
    parser.add_argument("--steps", type=int, default=100_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    entries = list(map(find_entry, arguments.envs)) or [entry for entry in ENTRIES if entry.is_oldest]

    with open_workers(arguments.jobs, None) as workers:
        tasks = [(entry.id, arguments.steps, BATCH, arguments.seed) for entry in entries]
        found = dict(workers.run_tasks(soak, tasks))
    rows = [["environment", "steps", "episodes", *found[0].faults, "growth, MB"]]
    for index, (steps, episodes, faults, growth) in sorted(found.items()):
        rows.append([entries[index].name, f"{steps:,}", f"{episodes:,}", *map(str, faults.values()), f"{growth:z.1f}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
