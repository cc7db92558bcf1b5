"""`asobi tune`, which searches for the best parameters of a baseline or of a training algorithm."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from asobi.cli.common import (
    RUNS_FOLDER,
    EnvArgument,
    JobsOption,
    JsonFlag,
    RayOption,
    RigOption,
    SetOption,
    environment_options,
    print_json,
    progress_bar,
)
from asobi.core.errors import AsobiError, needs_extra
from asobi.core.files import locked_file, reserved
from asobi.core.registry import find_entry

BASELINE_TRIALS = 2000
TRAINER_TRIALS = 20
TRAINER_STEPS = 1_000_000  # in each trial


def tune(
    env: EnvArgument,
    algo: Annotated[str | None, Option(help="Search this trainer's parameters, not the baseline's.")] = None,
    steps: Annotated[
        int | None, Option(min=1, help=f"With --algo, the steps of each trial. The default is {TRAINER_STEPS}.")
    ] = None,
    trials: Annotated[
        int | None,
        Option(min=1, help=f"The most trials. The default is {BASELINE_TRIALS}, or {TRAINER_TRIALS} with --algo."),
    ] = None,
    episodes: Annotated[
        int | None,
        Option(min=1, help="The episodes that score each trial. The default is 2048, or fewer for a slow environment."),
    ] = None,
    seed: Annotated[int, Option(help="Seeds the search, and selects its episodes.")] = 0,
    init: Annotated[
        str | None, Option(metavar="POLICY", help="Start from the result of an earlier search, such as tuned.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The default is runs/ENV-tuned.safetensors; with --algo, runs/ENV-ALGO.jsonl."),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue from the journal of an interrupted search.")] = False,
    jobs: JobsOption = None,
    ray: RayOption = None,
    rig: RigOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Search the baseline's parameters for the highest return, and write a policy file."""
    _check_flags(algo, steps, init, out)
    entry = find_entry(env)
    options = environment_options(settings, rig)
    default_name = f"{entry.name}-{algo}.jsonl" if algo else f"{entry.name}-tuned.safetensors"
    path = out or RUNS_FOLDER / default_name
    journal = path.with_suffix(".jsonl")
    steps = steps or TRAINER_STEPS
    trials = trials or (TRAINER_TRIALS if algo else BASELINE_TRIALS)

    with needs_extra("train"), ExitStack() as stack:
        from asobi.evaluation.parallel.workers import open_workers
        from asobi.train.run import command_line
        from asobi.train.tuning.tune import SearchSettings, tune_baseline, tune_trainer

        stack.enter_context(locked_file(journal))
        if not algo:
            stack.enter_context(reserved(path))
        workers = stack.enter_context(open_workers(jobs, ray))
        update = stack.enter_context(progress_bar("Trials", trials))

        def show_progress(done: int, best_return: float) -> None:
            update(done, f"best return {best_return:.3f}")

        search = SearchSettings(trials, episodes, seed, workers, journal, resume, show_progress)
        if algo:
            best = tune_trainer(env, algo, steps, options, search)
        else:
            best = tune_baseline(env, path, options, search, init)

    if as_json:
        print_json({"env": entry.id, "policy": None if algo else str(path), **asdict(best)})
        return
    ending = "levelled off" if best.levelled_off else "ran out of trials"
    print(f"Return {best.mean_return:.3f}, from {best.default_return:.3f}. The search {ending} after {best.trials}.")
    rounded = {name: float(f"{value:.4g}") for name, value in best.parameters.items()}
    if algo:
        print(command_line("train", entry.name, {"algo": algo, "steps": steps}, rounded, options))
    else:
        _print_baseline_parameters(rounded, path)


def _check_flags(algo: str | None, steps: int | None, init: str | None, out: Path | None) -> None:
    if algo and init:
        raise AsobiError("--init is for a baseline; with --algo, the search starts from the recipe")
    if algo and out and out.suffix != ".jsonl":
        raise AsobiError(f"with --algo, the best parameters are printed, and --out names a .jsonl journal, not {out}")
    if not algo and out and out.suffix != ".safetensors":
        raise AsobiError(f"--out must name a .safetensors file, not {out}")
    if steps and not algo:
        raise AsobiError("--steps needs --algo")


def _print_baseline_parameters(parameters: dict[str, float], path: Path) -> None:
    for name, value in parameters.items():
        print(f"  {name} = {value}")
    print(f"Wrote {path}")
    has_keyframes = any("." in name for name in parameters)  # only the parameters of keyframes have dotted names
    if has_keyframes:
        print(f"Its keyframes are also in {path.with_suffix('.toml')}, which a rig can name as body.keyframes.")
