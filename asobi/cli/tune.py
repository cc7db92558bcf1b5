"""The command that searches for parameters. It imports its work late, so that --help is quick."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from asobi.cli.common import (
    RUNS,
    Env,
    Jobs,
    Json,
    Ray,
    RigOption,
    Settings,
    environment_options,
    print_json,
    progress,
)
from asobi.core.errors import AsobiError, needs_extra
from asobi.core.files import locked_file, reserved
from asobi.core.registry import find_entry

BASELINE_TRIALS = 2000
TRAINER_TRIALS = 20
TRAINER_STEPS = 1_000_000


def tune(
    env: Env,
    algo: Annotated[str | None, Option(help="Search this trainer's parameters, not the baseline's.")] = None,
    steps: Annotated[int | None, Option(min=1, help=f"With --algo: steps a trial; {TRAINER_STEPS} by default.")] = None,
    trials: Annotated[
        int | None, Option(min=1, help=f"At most; {BASELINE_TRIALS} by default, or {TRAINER_TRIALS} with --algo.")
    ] = None,
    episodes: Annotated[int | None, Option(min=1, help="That score each trial; 2048, or 64 for a dive.")] = None,
    seed: Annotated[int, Option(help="Picks the search and its episodes.")] = 0,
    init: Annotated[str | None, Option(metavar="POLICY", help="Go on from an earlier search, such as tuned.")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The default is runs/ENV-tuned.safetensors; with --algo, runs/ENV-ALGO.jsonl."),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on from the journal of an interrupted search.")] = False,
    jobs: Jobs = None,
    ray: Ray = None,
    rig: RigOption = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Search the baseline's parameters for the highest return, and write a policy file."""
    if algo and init:
        raise AsobiError("--init is for a baseline; with --algo, the search starts from the recipe")
    if algo and out and out.suffix != ".jsonl":
        raise AsobiError(f"with --algo, the best parameters are printed, and --out names a .jsonl journal, not {out}")
    if not algo and out and out.suffix != ".safetensors":
        raise AsobiError(f"--out must name a .safetensors file, not {out}")
    if steps and not algo:
        raise AsobiError("--steps needs --algo")
    entry = find_entry(env)
    options = environment_options(settings, rig)
    path = out or RUNS / (f"{entry.name}-{algo}.jsonl" if algo else f"{entry.name}-tuned.safetensors")
    journal = path.with_suffix(".jsonl")
    steps = steps or TRAINER_STEPS
    trials = trials or (TRAINER_TRIALS if algo else BASELINE_TRIALS)
    with needs_extra("train"), ExitStack() as stack:
        from asobi.evaluation.parallel.workers import open_workers
        from asobi.train.run import command_line
        from asobi.train.tuning.tune import Budget, tune_baseline, tune_trainer

        stack.enter_context(locked_file(journal))
        stack.enter_context(reserved(None if algo else path))
        workers = stack.enter_context(open_workers(jobs, ray))
        update = stack.enter_context(progress("Trials", trials))

        def report(done: int, best: float) -> None:
            update(done, f"best return {best:.3f}")

        budget = Budget(trials, episodes, seed, workers, journal, resume, report)
        found = (
            tune_trainer(env, algo, steps, options, budget) if algo else tune_baseline(env, path, options, budget, init)
        )
    if as_json:
        print_json({"env": entry.id, "policy": None if algo else str(path), **asdict(found)})
        return
    ending = "levelled off" if found.levelled_off else "ran out of trials"
    print(f"Return {found.mean_return:.3f}, from {found.default_return:.3f}. The search {ending} after {found.trials}.")
    rounded = {name: float(f"{value:.4g}") for name, value in found.parameters.items()}
    if algo:
        print(command_line("train", entry.name, {"algo": algo, "steps": steps}, rounded, options))
    else:
        print(*(f"  {name} = {value}" for name, value in rounded.items()), f"Wrote {path}", sep="\n")
        if any("." in name for name in rounded):
            print(f"Its keyframes are also in {path.with_suffix('.toml')}, which a rig can name as body.keyframes.")
