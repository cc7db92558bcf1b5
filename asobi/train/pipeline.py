"""What `asobi train` was asked for, as one run or several: a shipped recipe's stages, or a game's parts."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from asobi.core.errors import AsobiError, about
from asobi.core.files import locked_folder
from asobi.core.options import merged
from asobi.core.registry import GeneratedFile, find_entry
from asobi.envs.input_files import INPUTS, names_code, restored_options, with_rig_read
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.file import POLICY_FILE, contents_of, read_contents, write_contents
from asobi.policies.loading import load_policy
from asobi.train import training
from asobi.train.checkpoint import CHECKPOINT_FILE, Progress, read_checkpoint
from asobi.train.recipes import make_recipe
from asobi.train.run import RecipeChanges, Run, command_line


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
    """The runs that are to be carried out in turn. All is checked before any begins. The caller locks `folder`."""
    entry = find_entry(request.env)
    if any(folder.glob(f"seed-*/**/{CHECKPOINT_FILE}")):
        raise AsobiError(f"{folder} holds runs from several seeds; add --seeds, or choose another --out")
    plain = request.algo or request.init or not (entry.recipe or entry.parts)
    if plain or ((folder / CHECKPOINT_FILE).exists() and not (folder / "stage-1").exists()):
        asked = request.algo, request.seed, request.init, dict(request.parameters), dict(request.options)
        return [Leg(folder, training.prepare(folder, entry.id, *asked, resume=resume))]
    parts = _parts(entry.id, folder)
    unbegun = [place for place in _stage_folders(entry.id, folder) if not (place / CHECKPOINT_FILE).exists()]
    has_begun = unbegun != _stage_folders(entry.id, folder)
    if has_begun and not resume:
        raise AsobiError(f"{folder} already holds a run; add --resume to carry on with it, or choose another --out")
    if not has_begun:
        for place in (folder, *unbegun):
            training.check_holds_no_results(place)
    elif unbegun and (folder / POLICY_FILE).exists():
        raise AsobiError(f"{folder} holds a policy, and no checkpoint to resume from; choose another --out")
    request = _as_begun(request, folder)
    if entry.parts and set(request.options) - {"rig"}:
        raise AsobiError(f"{entry.name} is learned part by part, which takes no option but the rig; or give --algo ppo")
    whole = sum(stage.steps for env_id in parts.values() for stage in find_entry(env_id).recipe)
    share = make_recipe("ppo", {"steps": request.parameters.get("steps", whole)}).steps / whole
    return [leg for place, env_id in parts.items() for leg in _stages(replace(request, env=env_id), place, share)]


def _parts(env_id: str, folder: Path) -> dict[Path, str]:
    """The environment that is learned in each folder."""
    return {folder / part: part_id for part, part_id in find_entry(env_id).parts.items()} or {folder: env_id}


def _stage_folders(env_id: str, folder: Path) -> list[Path]:
    """The folder of each stage of a shipped recipe, in order."""
    folders = []
    for place, part_id in _parts(env_id, folder).items():
        folders += [place / f"stage-{number}" for number in range(1, len(find_entry(part_id).recipe))]
        folders.append(place)
    return folders


def _as_begun(request: Request, folder: Path) -> Request:
    """A request that changes nothing in the recipe takes the changes with which the run in `folder` began."""
    first = _stage_folders(request.env, folder)[0]
    changes_options = not all(names_code(request.env, name, value) for name, value in request.options.items())
    if request.parameters or changes_options or not (first / CHECKPOINT_FILE).exists():
        return request
    begun = read_checkpoint(first / CHECKPOINT_FILE).run
    if begun.recipe_changes is None:  # format 1
        return request
    with about(first):
        options = restored_options(request.env, begun.recipe_changes.options, first, request.options)
    seed = begun.seed if request.seed is None else request.seed
    return replace(
        request, seed=seed, parameters=begun.recipe_changes.parameters, options=options | {**request.options}
    )


def _stages(request: Request, folder: Path, share: float) -> list[Leg]:
    legs: list[Leg] = []
    changes = RecipeChanges(dict(request.parameters), dict(with_rig_read(request.options)))
    for stage, place in zip(find_entry(request.env).recipe, _stage_folders(request.env, folder), strict=True):
        steps = max(round(share * stage.steps), 1)
        parameters = {**stage.parameters, **request.parameters, "steps": steps}
        init = str(legs[-1].folder / POLICY_FILE) if legs else stage.init
        options = merged(stage.options, request.options)
        planned = partial(Run.plan, request.env, stage.algo, request.seed or 0, init, parameters)
        generated = {name: value for name, value in options.items() if isinstance(value, GeneratedFile)}
        if (place / CHECKPOINT_FILE).exists():
            begun = read_checkpoint(place / CHECKPOINT_FILE).run
            names = {name: file.name for name, file in generated.items()}
            legs.append(Leg(place, _resumed_stage(begun, planned(options | names), place)))
            continue
        run = planned(options | dict.fromkeys(generated))
        if stage.init:
            _check_teacher(run)
        if generated:  # last, so that a mistake leaves no file
            paths = {name: _generate(file, place / INPUTS / name) for name, file in generated.items()}
            run = planned(options | paths)
        legs.append(Leg(place, replace(run, recipe_changes=changes)))
    return legs


def _generate(file: GeneratedFile, folder: Path) -> str:
    """Write the file into `folder`, unless it is there already, and return its path."""
    path = folder / file.name
    if not path.exists():
        resolve_name(file.writer)(path)
    return str(path)


def _resumed_stage(begun: Run, asked: Run, folder: Path) -> Run:
    """The other stages depend on this one, so not even its steps may change."""
    advice = f"resume with the arguments that began the run; {folder} is of: {begun.command}"
    if begun.parameters.get("steps") != asked.parameters["steps"]:
        raise AsobiError(advice)
    try:
        return begun.resumed(folder, asked.env, asked.algo, asked.seed, asked.init, asked.parameters, asked.options)
    except AsobiError as error:
        raise AsobiError(advice) from error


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
        with nullcontext() if place == folder else locked_folder(place):
            training.train(run, place, partial(_tell, progress, done))
        done += run.recipe.steps
    if legs[-1].folder == folder:
        return legs[-1].run.command
    request = _as_begun(request, folder)
    entry = find_entry(request.env)
    arguments = {"seed": request.seed or 0}
    command = command_line("train", entry.name, arguments, request.parameters, request.options)
    parts = {part: read_contents(folder / part / POLICY_FILE) for part in entry.parts}
    game = make_batch_env(entry.id, 1, "fast", request.options).batch
    write_contents(folder / POLICY_FILE, *contents_of(parts, game, command))
    return command


def _tell(progress: Progress, before: int, steps: int, success: float | None) -> None:
    progress(before + steps, success)
