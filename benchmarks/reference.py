"""Makes the reference runs: `asobi train ENV --algo ppo` from three seeds, in the newest version of each environment.

    python -m benchmarks.reference [ENV...]

It makes the runs that reference.json lacks, one at a time and on every core, so leave the machine idle. As each ends,
it is stored, and docs/benchmark-reference.md and its picture are written. Remove a run from reference.json to make it
again.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from numpy.typing import NDArray

import asobi
from asobi.core.files import replacing_atomically
from asobi.core.registry import Entry, find_entry, newest_entries
from asobi.core.seeds import training_seed
from asobi.evaluation.evaluate import make_batch_env, play_episodes
from asobi.evaluation.tables import markdown_table

STORE = Path(__file__).with_name("reference.json")
PAGE = Path(__file__).parents[1] / "docs/benchmark-reference.md"
SEEDS = (0, 1, 2)
CURVE_POINTS = 25  # approximately
CONSTANTS = 40  # actions that are tried
CONSTANT_EPISODES = 200  # for each
ONE_SEED = ("GoalieDive-v1",)  # a run takes over ten minutes

Results = dict[str, dict[str, Any]]
"""By name. "Tag-v0 1" is the run from seed 1, and "Tag-v0" holds the successes that the runs are compared with."""


def success(entry: Entry, policy: Any) -> float:
    """The policy's share of successes on the protocol's episodes."""
    return round(float(asobi.evaluate(entry.id, policy, entry.benchmark.episodes).episodes["success"].mean()), 4)


class Constant:
    """A policy whose action never changes. `actions` has one for the whole batch, or one for each row."""

    def __init__(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def predict(
        self, observation: NDArray[Any], state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[NDArray[Any], None]:
        return np.broadcast_to(self._actions, (len(observation), *self._actions.shape[1:])), None


def best_constant(entry: Entry) -> Constant:
    """The most successful of some constant actions, on episodes that no evaluation plays."""
    env = make_batch_env(entry.id, CONSTANTS * CONSTANT_EPISODES, "fast", {})
    layout = env.batch.task.action_layout
    if layout.shape:
        actions = np.random.default_rng(0).choice((-1, -0.3, 0, 0, 0.3, 1), (CONSTANTS, *layout.shape))
        actions[0] = 0
    else:
        actions = np.arange(CONSTANTS) % len(layout.units())
    first_seed = training_seed(0, "constant")
    policy = Constant(actions.repeat(CONSTANT_EPISODES, axis=0))
    successes = play_episodes(env, policy, range(first_seed, first_seed + env.num_envs))["success"]
    return Constant(actions[[successes.reshape(CONSTANTS, -1).mean(axis=1).argmax()]])


def comparisons(entry: Entry) -> dict[str, float]:
    constant = success(entry, best_constant(entry))
    return {"constant": constant, "baseline": success(entry, "baseline"), "tuned": success(entry, "tuned")}


def train(entry: Entry, seed: int, *flags: str) -> dict[str, Any]:
    """Run the whole command in a new process, and time it by the wall clock."""
    with TemporaryDirectory() as folder:
        words = ["-m", "asobi", "train", entry.name, "--algo", "ppo", "--seed", str(seed), "--out", folder, *flags]
        start = time.monotonic()
        subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)
        seconds = time.monotonic() - start
        with Path(folder, "curve.csv").open(encoding="utf-8") as file:
            points = [[int(row["steps"]), round(float(row["success"]), 3)] for row in csv.DictReader(file)]
        curve = points[:: -max(len(points) // CURVE_POINTS, 1)][::-1]
        return {
            "seconds": round(seconds, 1),
            "success": success(entry, Path(folder, "policy.safetensors")),
            "curve": curve,
        }


def runs_of(name: str, results: Results) -> list[dict[str, Any]]:
    return [results[f"{name} {seed}"] for seed in SEEDS if f"{name} {seed}" in results]


def plot_curves(names: list[str], results: Results) -> None:
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(2.8 * columns, 2.3 * rows + 0.3), layout="constrained")
    for place, name in enumerate(names, 1):
        plot = figure.add_subplot(rows, columns, place, title=name, xlabel="steps", ylim=(0, 1.02))
        for index, run in enumerate(runs_of(name, results)):
            plot.plot(*zip(*run["curve"], strict=True), "C0", linewidth=1, label=None if index else "PPO")
        plot.axhline(results[name]["tuned"], color="C1", linestyle="--", label="tuned")
        plot.axhline(results[name]["constant"], color="grey", linestyle=":", label="best constant action")
        plot.xaxis.set_major_formatter(EngFormatter(sep=""))
        plot.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(PAGE.with_suffix(".png"), dpi=80)


def write_page(names: list[str], results: Results) -> None:
    rows = [["success, %", "best constant", "baseline", "`tuned`", "PPO, by seed", "million steps", "seconds"]]
    for name in names:
        runs = runs_of(name, results)
        others = [f"{100 * results[name][policy]:.1f}" for policy in ("constant", "baseline", "tuned")]
        seeds = ", ".join(f"{100 * run['success']:.1f}" for run in runs)
        steps = runs[0]["curve"][-1][0] / 1e6
        rows.append([f"`{name}`", *others, seeds, f"{steps:.1f}", f"{fmean(run['seconds'] for run in runs):.0f}"])
    parts = [
        "# Reference runs",
        "`python -m benchmarks.reference` writes this page. Each run is `asobi train ENV --algo ppo --seed N`: from "
        "scratch, by reward alone, with the default options and the environment's own parameters. Success is on "
        "[the protocol's](benchmark.md#protocol-1) episodes. The best constant action is the best of 40, chosen on "
        "other episodes. Seconds are of the whole command, on two cores of a virtual machine, and are the mean of runs "
        "on a Xeon and on an EPYC, with the kernels already compiled.",
        markdown_table(rows),
        "The curves are of training episodes, with exploration.",
        f"![Success against steps of training]({PAGE.stem}.png)",
    ]
    PAGE.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def publish(results: Results) -> None:
    """Store the results, and write the page."""
    lines = (f"{json.dumps(name)}: {json.dumps(result)}" for name, result in sorted(results.items()))
    with replacing_atomically(STORE) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    names = [entry.name for entry in newest_entries() if runs_of(entry.name, results)]
    plot_curves(names, results)
    write_page(names, results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", metavar="ENV")
    entries = [find_entry(name) for name in parser.parse_args().envs]
    results: Results = json.loads(STORE.read_text(encoding="utf-8")) if STORE.exists() else {}
    for seed in SEEDS:
        for entry in entries or newest_entries():
            if entry.name in ONE_SEED and seed != SEEDS[0]:
                continue
            if entry.name not in results:
                results[entry.name] = comparisons(entry)  # this also compiles the kernels
            name = f"{entry.name} {seed}"
            if name not in results:
                results[name] = train(entry, seed)
                publish(results)
                print(name, results[name]["success"], results[name]["seconds"], flush=True)
    publish(results)


if __name__ == "__main__":
    main()
