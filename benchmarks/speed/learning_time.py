"""Measures how long `asobi train` takes, from scratch, to beat a hand-coded controller."""

import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import asobi
from asobi.core.registry import Entry
from benchmarks.speed.stepping import Table

SMALL_PPO = "--algo ppo --param network=64,64 --param envs=512 --param batch_size=2048 --param learning_rate=0.008"
SUPERVISED = ("DarumasanJudge-v0", "Goalie-v0", "PingPong-v0")
FIRST_STEPS = 250_000
MINUTE_STEPS = 3_000_000
MAX_SECONDS = 45.0  # a run that takes longer is not doubled


def return_and_success(entry: Entry, policy: str | Path) -> tuple[float, float]:
    """Return the policy's mean return and success rate, on the benchmark protocol's episodes."""
    metrics = asobi.evaluate(entry.id, policy, entry.benchmark.episodes).episodes
    return float(metrics["return"].mean()), float(metrics["success"].mean())


def time_training(entry: Entry, recipe: str, steps: int, seed: int = 0) -> tuple[float, float, float]:
    """Run `asobi train`. Return its CPU seconds including start-up, and the policy's return and success rate."""
    with TemporaryDirectory() as folder:
        words = f"-m asobi train {entry.name} {recipe} --steps {steps} --seed {seed} --out".split()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *words, folder], check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return seconds, *return_and_success(entry, Path(folder, "policy.safetensors"))


def _cells(returned: float, success: float) -> list[str]:
    return [f"{returned:.2f}", f"{100 * success:.1f} %"]


def baseline_table(entries: list[Entry]) -> Table:
    """Yield the cost of beating each baseline.

    Each try is a new run with twice the steps, since a run's learning rate falls to zero over its own length.
    """
    yield [
        "to pass the baseline",
        "by",
        "million steps",
        "seconds",
        "return",
        "success",
        "the baseline's",
        "",
        "passed",
    ]
    for entry in entries:
        baseline = return_and_success(entry, "baseline")
        steps = FIRST_STEPS
        name, recipe = ("supervised", "--algo supervised") if entry.name in SUPERVISED else ("PPO", SMALL_PPO)
        time_training(entry, recipe, 1)  # this run compiles the kernels
        while (run := time_training(entry, recipe, steps))[1] <= baseline[0] and run[0] < MAX_SECONDS:
            steps *= 2
        cost = f"{steps / 1e6:g}", f"{run[0]:.0f}"
        yield [
            f"`{entry.name}`",
            name,
            *cost,
            *_cells(*run[1:]),
            *_cells(*baseline),
            "yes" if run[1] > baseline[0] else "no",
        ]


def minute_table(entries: list[Entry]) -> Table:
    yield ["`TagArena-v0`", "seconds", "return", "success"]
    for entry in entries:
        if entry.name == "TagArena-v0":
            yield ["`tuned`", "", *_cells(*return_and_success(entry, "tuned"))]
            for seed in range(3):
                seconds, *result = time_training(entry, SMALL_PPO, MINUTE_STEPS, seed)
                yield [f"seed {seed}", f"{seconds:.0f}", *_cells(*result)]
