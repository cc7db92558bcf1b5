"""What `asobi train` was asked for, as one run or several: a shipped recipe's stages, or a game's parts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from asobi.core.errors import AsobiError
from asobi.core.options import merged
from asobi.core.registry import find_entry
from asobi.policies.file import POLICY_FILE, contents_of, read_contents, write_contents
from asobi.policies.loading import load_policy
from asobi.train import training
from asobi.train.checkpoint import CHECKPOINT_FILE, Progress, read_checkpoint
from asobi.train.evaluation import make_batch_env
from asobi.train.recipes import make_recipe
from asobi.train.run import Run, command_line
from asobi.train.shipped import walkers
from asobi.train.shipped.stages import INVENTED, STAGES


@dataclass(frozen=True)
class Request:
    """What is `None` was not given. With neither `algo` nor `init`, the rest are changes to the shipped recipe."""

    env: str
    algo: str | None = None
    seed: int | None = None
    init: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)


class Leg(NamedTuple):
    folder: Path
    run: Run


def plan(request: Request, folder: Path, *, resume: bool) -> list[Leg]:
    """The runs that are to be carried out in turn. All is checked before any begins."""
    entry = find_entry(request.env)
    if any(folder.glob(f"seed-*/**/{CHECKPOINT_FILE}")):
        raise AsobiError(f"{folder} holds runs from several seeds; add --seeds, or choose another --out")
    plain = request.algo or request.init or not (entry.id in STAGES or entry.parts)
    if plain or ((folder / CHECKPOINT_FILE).exists() and not (folder / "stage-1").exists()):
        asked = request.algo, request.seed, request.init, dict(request.parameters), dict(request.options)
        return [Leg(folder, training.prepare(folder, entry.id, *asked, resume=resume))]
    if (folder / POLICY_FILE).exists() and not ((folder / CHECKPOINT_FILE).exists() or (resume and entry.parts)):
        raise AsobiError(f"{folder} holds a policy, and no checkpoint to resume from; choose another --out")
    if entry.parts and set(request.options) - {"rig"}:
        raise AsobiError(f"{entry.name} is learned part by part, which takes no option but the rig; or give --algo ppo")
    parts = {folder / part: env_id for part, env_id in entry.parts} or {folder: entry.id}
    whole = sum(stage.parameters["steps"] for env_id in parts.values() for stage in STAGES[env_id])
    share = make_recipe("ppo", {"steps": request.parameters.get("steps", whole)}).steps / whole
    legs = [leg for place, env_id in parts.items() for leg in _stages(replace(request, env=env_id), place, share)]
    for place, run in legs:
        if (place / CHECKPOINT_FILE).exists() and not resume:
            raise AsobiError(f"{folder} already holds a run; add --resume to carry on with it, or choose another --out")
        if (place / CHECKPOINT_FILE).exists() and (begun := read_checkpoint(place / CHECKPOINT_FILE).run) != run:
            raise AsobiError(f"resume with the arguments that began the run; {place} is of: {begun.command}")
    return legs


def _stages(request: Request, folder: Path, share: float) -> list[Leg]:
    legs: list[Leg] = []
    for number, stage in enumerate(stages := STAGES[request.env], 1):
        steps = max(round(share * stage.parameters["steps"]), 1)
        parameters = {**stage.parameters, **request.parameters, "steps": steps}
        init = str(legs[-1].folder / POLICY_FILE) if legs else stage.init
        options = merged(stage.options, request.options)
        planned = partial(Run.plan, request.env, stage.algo, request.seed or 0, init, parameters)
        invented = options.get("tracks") == INVENTED
        run = planned(options | {"tracks": None} if invented else options)
        if stage.init:
            _check_teacher(run)
        if invented:  # last, so that a mistake leaves no file
            if not (folder / INVENTED).exists():
                walkers.write(folder / INVENTED)
            run = planned(options | {"tracks": str(folder / INVENTED)})
        legs.append(Leg(folder if number == len(stages) else folder / f"stage-{number}", run))
    return legs


def _check_teacher(run: Run) -> None:
    try:
        load_policy(run.init or "", make_batch_env(run.env, 1, "fast", run.options))
    except AsobiError as error:
        advice = "give --init baseline, or --algo ppo to start from scratch"
        raise AsobiError(
            f"the shipped recipe starts from {run.init}, which cannot play here ({error}); {advice}"
        ) from error


def follow(request: Request, legs: list[Leg], folder: Path, progress: Progress) -> str:
    """Leave the policy in `folder`. Returns the command that it records."""
    done = 0
    for place, run in legs:
        training.train(run, place, partial(_tell, progress, done))
        done += run.recipe.steps
    if legs[-1].folder == folder:
        return legs[-1].run.command
    entry, arguments = find_entry(request.env), {"seed": request.seed or 0}
    command = command_line("train", entry.name, arguments, request.parameters, request.options)
    parts = {part: read_contents(folder / part / POLICY_FILE) for part, _ in entry.parts}
    game = make_batch_env(entry.id, 1, "fast", request.options).batch
    write_contents(folder / POLICY_FILE, *contents_of(parts, game, command))
    return command


def _tell(progress: Progress, before: int, steps: int, success: float | None) -> None:
    progress(before + steps, success)
