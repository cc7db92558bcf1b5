"""Compares success between the backends on the same episodes, and measures how it falls with latency.

python -m benchmarks.transfer worlds ENV... [--simulated N] [--emulated N] [--policy NAME] [--rig RIG]
python -m benchmarks.transfer latency ENV... [--policy NAME]
"""

import argparse
from collections.abc import Iterator
from math import sqrt
from typing import Any

import numpy as np

import asobi
from asobi.core.registry import find_entry
from asobi.evaluation.tables import markdown_table

RATE_METRICS = ("success", "accuracy", "save")  # those that an environment has are compared
LATENCIES = (0.0, 0.05, 0.1, 0.15, 0.2)  # s
SWEEP = {"fast": 2000, "bullet": 100}  # episodes


def format_rate(result: asobi.Evaluation, metric: str) -> str:
    estimate = result.metrics[metric]
    mean, low, high = (100 * (value or 0.0) for value in (estimate.mean, estimate.low, estimate.high))
    return f"{mean:.1f} % ({low:.1f}–{min(high, 100):.1f})"


def difference(ours: asobi.Evaluation, theirs: asobi.Evaluation, metric: str) -> str:
    """Return the mean difference in percentage points, with its 95 % interval, over the episodes that both played."""
    won = ours.episodes[metric]
    gains = 100.0 * won - 100.0 * theirs.episodes[metric][: len(won)]
    return f"{np.nanmean(gains):+.1f} ± {1.96 * np.nanstd(gains, ddof=1) / sqrt(np.isfinite(gains).sum()):.1f}"


def worlds(env_id: str, policy: str, arguments: Any) -> Iterator[list[str]]:
    rig = {"rig": arguments.rig} if arguments.rig else {}
    fast, bullet = (asobi.evaluate(env_id, policy, arguments.simulated, backend=backend, **rig) for backend in SWEEP)
    robot = asobi.evaluate(env_id, policy, arguments.emulated, backend="robot", emulate=True, **rig)
    for metric in (name for name in RATE_METRICS if name in fast.metrics):
        simulated = format_rate(fast, metric), format_rate(bullet, metric), difference(bullet, fast, metric)
        yield [
            f"{env_id}, {policy}, {metric}",
            *simulated,
            format_rate(robot, metric),
            difference(robot, bullet, metric),
        ]


def latency(env_id: str, policy: str, arguments: Any) -> Iterator[list[str]]:
    for backend, episodes in SWEEP.items():
        results = (asobi.evaluate(env_id, policy, episodes, backend=backend, latency=delay) for delay in LATENCIES)
        yield [
            f"{env_id}, {policy}, {backend}",
            *(f"{100 * result.episodes['success'].mean():.1f}" for result in results),
        ]


TABLES = {
    "worlds": (worlds, ["", "fast", "bullet", "bullet − fast", "emulated robot", "robot − bullet"]),
    "latency": (latency, ["success, %", *(f"{1000 * delay:.0f} ms" for delay in LATENCIES)]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=list(TABLES))
    parser.add_argument("envs", nargs="+", metavar="ENV")
    parser.add_argument("--simulated", type=int, default=300, help="episodes in fast and in bullet")
    parser.add_argument("--emulated", type=int, default=100, help="episodes on the emulated robot")
    parser.add_argument("--policy", help="the default is both the baseline and learned")
    parser.add_argument("--rig")
    arguments = parser.parse_args()
    rows_of, headings = TABLES[arguments.table]
    cases = []
    for env_id in arguments.envs:
        policies = [arguments.policy] if arguments.policy else [find_entry(env_id).baseline, "learned"]
        cases += [(env_id, policy) for policy in policies]
    print(markdown_table([headings, *(row for case in cases for row in rows_of(*case, arguments))]))


if __name__ == "__main__":
    main()
