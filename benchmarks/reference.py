"""Makes the reference runs: PPO and SAC from scratch, and the shipped recipes from further seeds.

    python -m benchmarks.reference [--most N] [--jobs N] [--ray ADDRESS] [WORD...]

It makes the runs that reference.json lacks and whose names hold every WORD, such as `sac`. Each takes about ten
minutes, and is stored when it ends. The script then writes docs/benchmark-reference.md and its picture. Remove a run
from reference.json to make it again.
"""

import argparse
import csv
import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

import asobi
from asobi.core.files import replacing_atomically
from asobi.core.registry import Entry, find_entry
from asobi.evaluation.parallel.workers import open_workers
from asobi.evaluation.tables import markdown_table
from asobi.games import ENTRIES
from asobi.train import pipeline

MILLION = 1_000_000
STORE = Path(__file__).with_name("reference.json")
PAGE = Path(__file__).parents[1] / "docs/benchmark-reference.md"
SAC_STEPS = MILLION  # SAC takes as long for these as PPO takes for its budget
OVER_20_MINUTES = ("TagArena-v0", "Darumasan-v0")
CURVE_POINTS = 25  # approximately

Runs = dict[str, dict[str, Any]]
"""The results by name. A name such as "Tag-v0 ppo 0" gives the environment, the recipe and the seed."""


def run_names() -> Iterator[str]:
    for entry in ENTRIES:
        yield from (f"{entry.name} {algo} 0" for algo in ("ppo", "sac") if (entry.name, algo) != ("Goalie-v0", "sac"))
        yield from (f"{entry.name} shipped {seed}" for seed in (1, 2) if entry.name not in OVER_20_MINUTES)


def evaluate_policy(entry: Entry, policy: Any) -> dict[str, float]:
    episodes = asobi.evaluate(entry.id, policy, entry.benchmark.episodes).episodes
    return {metric: round(float(episodes[metric].mean()), 4) for metric in ("success", "return")}


def run(name: str) -> dict[str, Any]:
    env, recipe, seed = name.split()
    entry = find_entry(env)
    algo = None if recipe == "shipped" else recipe
    steps = {"steps": SAC_STEPS if algo == "sac" else entry.benchmark.budget} if algo else {}
    request = pipeline.Request(entry.id, algo, int(seed), parameters=steps)
    start = time.process_time()
    with TemporaryDirectory() as place:
        folder = Path(place)
        pipeline.run_stages(request, pipeline.plan(request, folder, resume=False), folder, lambda *_: None)
        minutes = (time.process_time() - start) / 60
        result = evaluate_policy(entry, folder / "policy.safetensors")
        with (folder / "curve.csv").open(encoding="utf-8") as file:
            points = [[round(float(row["steps"])), round(float(row["return"]), 3)] for row in csv.DictReader(file)]
    anchors = {anchor: evaluate_policy(entry, anchor) for anchor in ("random", "tuned", "learned")}
    curve = points[:: -max(len(points) // CURVE_POINTS, 1)][::-1] if algo else []
    return {**steps, "minutes": round(minutes, 1), **result, **anchors, "curve": curve}


def score(result: dict[str, Any], returned: float) -> float:
    """Scale a return so that `random` scores 0 and `tuned` scores 1."""
    return float((returned - result["random"]["return"]) / (result["tuned"]["return"] - result["random"]["return"]))


def plot_curves(runs: Runs) -> None:
    envs = list(dict.fromkeys(name.split()[0] for name, result in runs.items() if result["curve"]))
    rows = -(-len(envs) // 3)
    columns = min(len(envs), 3)
    figure = Figure(figsize=(3.2 * columns, 2.4 * rows), layout="constrained")
    for place, env in enumerate(envs, 1):
        plot = figure.add_subplot(rows, columns, place, title=env, xscale="log", xlabel="steps", ylabel="score")
        for algo, colour in (("ppo", "C0"), ("sac", "C1")):
            if result := runs.get(f"{env} {algo} 0"):
                steps, returns = zip(*result["curve"], strict=True)
                plot.plot(steps, [score(result, value) for value in returns], colour, label=algo.upper())
        plot.axhline(1, color="grey", linestyle=":", label="tuned")
        plot.xaxis.set_major_formatter(EngFormatter(sep=""))
        plot.xaxis.set_minor_formatter("")
        plot.set_ylim(-0.45, 1.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(PAGE.with_suffix(".png"), dpi=80)


def write_page(runs: Runs) -> None:
    scratch = [["environment", "algorithm", "million steps", "minutes", "success", "score"]]
    seeds = [["environment", "minutes", "success, from seed 0 on", "score", "mean score"]]
    for name, result in runs.items():
        env, recipe, seed = name.split()
        if recipe != "shipped":
            results = (
                f"{result['minutes']}",
                f"{100 * result['success']:.1f} %",
                f"{score(result, result['return']):z.2f}",
            )
            scratch.append([f"`{env}`", recipe.upper(), f"{result['steps'] / MILLION:g}", *results])
        elif seed == "1":
            further = [runs[other] for other in runs if other.startswith(f"{env} shipped")]
            seed_runs = [result["learned"], *further]
            minutes = fmean(seed_run["minutes"] for seed_run in further)
            scores = [score(result, seed_run["return"]) for seed_run in seed_runs]
            shares = ", ".join(f"{100 * seed_run['success']:.1f}" for seed_run in seed_runs)
            listed = ", ".join(map("{:.2f}".format, scores))
            seeds.append([f"`{env}`", f"{minutes:.1f}", f"{shares} %", listed, f"{fmean(scores):.2f}"])
    missing = [name for name in run_names() if name not in runs]
    parts = [
        "# Reference runs",
        "`python -m benchmarks.reference` writes this page. Results are on [the protocol's](benchmark.md#protocol-1) "
        "episodes, and minutes are of one core, on virtual machines whose speeds differ up to twofold.",
        "## From scratch",
        "`asobi train ENV --algo ALGO --steps N`, with the default parameters and one seed. SAC takes a million "
        "steps, since each costs it over ten times as much. The curves are of training episodes, with exploration.",
        f"![The score against steps of training]({PAGE.stem}.png)",
        markdown_table(scratch),
        "## The shipped recipes",
        "`asobi train ENV --seed N`. Seed 0 is `learned`. A recipe that takes over 20 minutes has that seed alone.",
        markdown_table(seeds),
        *([f"Not yet run: {', '.join(missing)}."] if missing else []),
    ]
    PAGE.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--most", type=int, help="runs to make")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--ray")
    arguments = parser.parse_args()
    runs: Runs = json.loads(STORE.read_text(encoding="utf-8")) if STORE.exists() else {}
    wanted = [name for name in run_names() if name not in runs and set(arguments.words) <= set(name.split())]
    from benchmarks import reference  # a worker cannot import `run` from __main__

    with open_workers(arguments.jobs, arguments.ray) as workers:
        for index, result in workers.run_tasks(reference.run, [(name,) for name in wanted[: arguments.most]]):
            runs[wanted[index]] = result
            runs = {name: runs[name] for name in run_names() if name in runs}
            lines = (f"{json.dumps(name)}: {json.dumps(stored)}" for name, stored in runs.items())
            with replacing_atomically(STORE) as scratch:
                scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
            print(wanted[index], result["success"], flush=True)
    plot_curves(runs)
    write_page(runs)


if __name__ == "__main__":
    main()
