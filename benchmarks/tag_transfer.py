"""Success in each world on the same episodes, and against latency.

python benchmarks/tag_transfer.py [worlds | latency] [--env ENV]
"""

import argparse
from math import sqrt
from typing import Any

import numpy as np

import asobi
from asobi.core.registry import ENTRIES
from asobi.train.bench import cells, markdown_table

POLICIES = ("go-round", "learned")
SIMULATED, EMULATED = 300, 100  # episodes
LATENCIES = (0.0, 0.05, 0.1, 0.15, 0.2)  # s
SWEEP = {"fast": 2000, "bullet": 100}  # episodes


def difference(ours: asobi.Evaluation, theirs: asobi.Evaluation) -> str:
    """In points of success, over the episodes that both played, with its 95 % interval."""
    won = ours.episodes["success"]
    gains = 100.0 * won - 100.0 * theirs.episodes["success"][: len(won)]
    return f"{gains.mean():+.1f} ± {1.96 * np.std(gains, ddof=1) / sqrt(len(gains)):.1f}"


def worlds(env_ids: list[str]) -> list[list[str]]:
    rows = [["success", "fast", "bullet", "bullet − fast", "emulated robot", "robot − bullet"]]
    for env_id in env_ids:
        for policy in POLICIES:
            fast, bullet = (asobi.evaluate(env_id, policy, SIMULATED, backend=name) for name in ("fast", "bullet"))
            robot = asobi.evaluate(env_id, policy, EMULATED, backend="robot", emulate=True)
            shares = [cells(result)["success"] for result in (fast, bullet, robot)]
            differences = difference(bullet, fast), difference(robot, bullet)
            rows.append([f"{env_id}, {policy}", *shares[:2], differences[0], shares[2], differences[1]])
    return rows


def latency(env_ids: list[str]) -> list[list[str]]:
    rows = [["success, %", *(f"{1000 * delay:.0f} ms" for delay in LATENCIES)]]
    for env_id in env_ids:
        for policy in POLICIES:
            for backend, episodes in SWEEP.items():
                results = (asobi.evaluate(env_id, policy, episodes, backend=backend, latency=one) for one in LATENCIES)
                shares = (f"{100 * result.episodes['success'].mean():.1f}" for result in results)
                rows.append([f"{env_id}, {policy}, {backend}", *shares])
    return rows


def main() -> None:
    tables: dict[str, Any] = {"worlds": worlds, "latency": latency}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=list(tables))
    parser.add_argument("--env")
    arguments = parser.parse_args()
    env_ids = [arguments.env] if arguments.env else [entry.name for entry in ENTRIES if entry.game == "tag"]
    for name in [arguments.table] if arguments.table else tables:
        print(markdown_table(tables[name](env_ids)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
