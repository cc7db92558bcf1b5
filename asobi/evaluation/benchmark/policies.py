"""Who plays: the built-in policies, and the user's own, each of which may have several training seeds."""

import filecmp
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import combinations, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from asobi.core.errors import AsobiError
from asobi.core.policy import act
from asobi.core.privacy import shareable_names
from asobi.core.registry import SHIPPED_POLICIES, Entry, all_entries
from asobi.envs.input_files import with_file_names
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.file import POLICY_FILE, Training, env_of, read_contents
from asobi.policies.loading import load_policy


def _built_in_names() -> set[str]:
    return {"baseline", *(name for entry in all_entries() for name in entry.policies)}


class Entrant(NamedTuple):
    name: str
    policies: tuple[str, ...]
    """One for each training seed, as `load_policy` takes it."""


def parse(specs: Sequence[str]) -> list[Entrant]:
    """Each is `POLICY` or `NAME=POLICY`. A folder stands for the runs in it, and a repeated name gathers seeds."""
    found: dict[str, dict[Path, str]] = {}
    for spec in specs:
        named = None if Path(spec).exists() else re.fullmatch(r"([^=/]+)=(.+)", spec)
        name, policy = named.groups() if named else (spec, spec)
        if named and name in _built_in_names():
            raise AsobiError(f"{name} is a built-in policy's name; give {policy} another")
        policies = list(map(str, _runs(Path(policy)))) if Path(policy).is_dir() else [policy]
        if not policies:
            raise AsobiError(f"there is no {POLICY_FILE} in {policy} or below it")
        found.setdefault(name, {}).update({Path(one).resolve(): one for one in policies})
    titles = shareable_names([*_built_in_names(), *found])
    return [Entrant(titles[name], tuple(policies.values())) for name, policies in found.items()]


def _runs(folder: Path) -> Iterator[Path]:
    """What lies below a run's own policy is its earlier stages."""
    if (folder / POLICY_FILE).is_file():
        yield folder / POLICY_FILE
    else:
        for inner in sorted(filter(Path.is_dir, folder.iterdir())):
            yield from _runs(inner)


def made_for(policy: str) -> str | None:
    """A file's environment. Code may play in any."""
    return env_of(Path(policy)) if policy not in _built_in_names() and Path(policy).is_file() else None


def trainings(policy: str) -> list[Training]:
    """How `asobi train` made a file, or those of its parts that it made."""
    if not made_for(policy):
        return []
    header = read_contents(Path(policy))[0]
    return [part.training for part in (header.composite or {"": header}).values() if part.training]


def options_of(policy: str) -> dict[str, Any]:
    """Those that a file was made with. Files go by their names, since each run has its own copies."""
    env_id = made_for(policy)
    return with_file_names(env_id, read_contents(Path(policy))[0].options) if env_id else {}


def check_all_play(own: Sequence[Entrant], entries: Sequence[Entry]) -> None:
    for entrant in own:
        envs = [made_for(policy) for policy in entrant.policies]
        if None not in envs and not any(entry.id in envs for entry in entries):
            raise AsobiError(f"{entrant.name} is made for {envs[0]}, which is not being compared")


def line_up(
    entry: Entry, own: Sequence[Entrant], conditions: Sequence[Mapping[str, Any]]
) -> tuple[list[Entrant], list[str]]:
    """The built-in policies that can play with each set of options, then the user's own, which must.

    Also why any built-in one cannot.
    """
    entrants = []
    left_out = []
    envs = [make_batch_env(entry.id, 2, "fast", options) for options in conditions]
    for name in entry.policies:
        try:
            for env in envs:
                load_policy(name, env)
            entrants.append(Entrant(name, (name,)))
        except AsobiError as error:
            cause = str(error).removeprefix(f"{SHIPPED_POLICIES}{os.sep}")
            left_out.append(f"{entry.name}: {name} is left out: {cause}")
    for name, policies in own:
        suited = Entrant(name, tuple(policy for policy in policies if made_for(policy) in (None, entry.id)))
        _check_seeds(suited)
        for policy, env in product(suited.policies, envs):
            with naming(policy, entry.id):
                env.advance(act(load_policy(policy, env), env.reset(seed=0)[0], None, np.ones(2, np.bool_))[0])
        if suited.policies and name not in [entrant.name for entrant in entrants]:
            entrants.append(suited)
    return entrants, left_out


@contextmanager
def naming(policy: str, env_id: str) -> Iterator[None]:
    """An error inside says who was playing, and where."""
    try:
        yield
    except AsobiError as error:
        raise AsobiError(f"{policy} in {env_id}: {str(error).removeprefix(f'{policy}: ')}") from error
    except Exception as error:
        error.add_note(f"while {policy} played {env_id}")
        raise


def _check_seeds(entrant: Entrant) -> None:
    """An interquartile mean is over runs that differ in their seed, and in nothing else."""
    for one, other in combinations(filter(made_for, entrant.policies), 2):
        if fault := _not_seeds(one, other):
            raise AsobiError(f"{one} and {other} {fault}, so they are not seeds of one entry; give each a NAME")


def _not_seeds(one: str, other: str) -> str | None:
    ours = trainings(one)
    theirs = trainings(other)
    recipes = [[(part.algo, part.taught, part.parameters) for part in parts] for parts in (ours, theirs)]
    if ours and theirs and recipes[0] != recipes[1]:
        return "were trained differently"
    if ours and theirs and ours[0].seed == theirs[0].seed:
        return "have the same seed"
    if options_of(one) != options_of(other):
        return "were made with different options"
    return "are copies" if filecmp.cmp(one, other, shallow=False) else None
