"""For speed.py: how long `asobi train` takes, from scratch, to pass a hand-coded controller."""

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
PATIENCE = 45.0  # s, after which a run is not doubled


def played(entry: Entry, policy: str | Path) -> tuple[float, float]:
    """The return and the success, on the protocol's episodes."""
    metrics = asobi.evaluate(entry.id, policy, entry.benchmark.episodes).episodes
    return float(metrics["return"].mean()), float(metrics["success"].mean())


def trained(entry: Entry, recipe: str, steps: int, seed: int = 0) -> tuple[float, float, float]:
    """The seconds of the whole command, its start-up included; then the return and the success."""
    with TemporaryDirectory() as folder:
        words = f"-m asobi train {entry.name} {recipe} --steps {steps} --seed {seed} --out".split()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *words, folder], check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return seconds, *played(entry, Path(folder, "policy.safetensors"))


def _cells(returned: float, success: float) -> list[str]:
    return [f"{returned:.2f}", f"{100 * success:.1f} %"]


def baseline_table(entries: list[Entry]) -> Table:
    """The steps double from run to run, since a run's learning rate falls to zero over its own length."""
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
        bar = played(entry, "baseline")
        steps = FIRST_STEPS
        name, recipe = ("supervised", "--algo supervised") if entry.name in SUPERVISED else ("PPO", SMALL_PPO)
        trained(entry, recipe, 1)  # which compiles
        while (run := trained(entry, recipe, steps))[1] <= bar[0] and run[0] < PATIENCE:
            steps *= 2
        cost = f"{steps / 1e6:g}", f"{run[0]:.0f}"
        yield [f"`{entry.name}`", name, *cost, *_cells(*run[1:]), *_cells(*bar), "yes" if run[1] > bar[0] else "no"]


def minute_table(entries: list[Entry]) -> Table:
    yield ["`TagArena-v0`", "seconds", "return", "success"]
    for entry in entries:
        if entry.name == "TagArena-v0":
            yield ["`tuned`", "", *_cells(*played(entry, "tuned"))]
            for seed in range(3):
                seconds, *result = trained(entry, SMALL_PPO, MINUTE_STEPS, seed)
                yield [f"seed {seed}", f"{seconds:.0f}", *_cells(*result)]
