"""The command that trains a policy. It imports its work late, so that --help is quick."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from asobi.cli.common import (
    POLICY_HELP,
    RUNS,
    Env,
    Jobs,
    Json,
    Ray,
    RigOption,
    Settings,
    environment_options,
    parse_pairs,
    print_json,
    progress,
)
from asobi.core.errors import AsobiError, needs_extra
from asobi.core.files import locked_folder
from asobi.core.registry import find_entry

if TYPE_CHECKING:
    from asobi.train.pipeline import Request


def train(
    env: Env,
    algo: Annotated[str | None, Option(help="ppo, sac, or for some games supervised: from scratch.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Environment steps in all. The default is the recipe's.")] = None,
    seed: Annotated[int | None, Option(help="The default is 0.")] = None,
    seeds: Annotated[int | None, Option(min=1, metavar="N", help="So many runs at once, in DIR/seed-K.")] = None,
    init: Annotated[str | None, Option(metavar="POLICY", help=f"Start by imitating this. {POLICY_HELP}")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The default is runs/ENV.")] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on from DIR's checkpoint, with its settings.")] = False,
    rig: RigOption = None,
    settings: Settings = None,
    parameters: Annotated[
        list[str] | None, Option("--param", metavar="KEY=VALUE", help="A change to the recipe, such as gamma=0.98.")
    ] = None,
    jobs: Jobs = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Train a policy, and leave it in DIR/policy.safetensors. Without --algo or --init, as `learned` was trained."""
    entry = find_entry(env)
    folder = out or RUNS / entry.name
    changes = parse_pairs(parameters) | ({"steps": steps} if steps else {})
    if (jobs or ray) and not seeds:
        raise AsobiError("one run uses one core; --jobs and --ray are for --seeds")
    with needs_extra("train"):
        from asobi.train import pipeline
    from asobi.policies.file import POLICY_FILE

    request = pipeline.Request(entry.id, algo, seed, init, changes, environment_options(settings, rig))
    told: dict[str, Any]
    try:
        if seeds:
            files = [str(place / POLICY_FILE) for place in _several(request, seeds, folder, jobs, ray, resume=resume)]
            told = {"policies": files}
            words = f"Wrote {seeds} runs; compare them with: asobi bench {entry.name} --policy {folder}"
        else:
            told = {"policy": str(folder / POLICY_FILE), "command": _one(request, folder, resume=resume)}
            words = f"Wrote {folder / POLICY_FILE}, with the learning curve beside it"
    except KeyboardInterrupt:
        print("Interrupted. To carry on, run the same command with --resume.", file=sys.stderr)
        raise
    if as_json:
        print_json({"env": entry.id, **told})
    else:
        print(words)


def _one(request: "Request", folder: Path, *, resume: bool) -> str:
    from asobi.train import pipeline

    with locked_folder(folder):
        legs = pipeline.plan(request, folder, resume=resume)
        with progress("Training", sum(leg.run.recipe.steps for leg in legs)) as update:
            return pipeline.follow(
                request, legs, folder, lambda done, share: update(done, f"success {share:.0%}" if share else "")
            )


def _several(
    request: "Request", count: int, folder: Path, jobs: int | None, ray: str | None, *, resume: bool
) -> list[Path]:
    from asobi.evaluation.parallel.workers import open_workers
    from asobi.train import multi_seed

    with locked_folder(folder):
        runs = multi_seed.plan(request, count, folder, resume=resume, away=ray is not None)
        with open_workers(jobs, ray) as workers, progress("Seeds", count) as update:
            multi_seed.train(runs, workers, update, away=ray is not None)
    return list(runs)
