"""The files and the code that an environment's options name, for options that are stored and opened again.

A checkpoint, a recording or a dataset holds a copy of each file, so it opens wherever it is moved. It may come from a
stranger, so its options can lead only to those copies, and to code that the user names again.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePath
from pkgutil import resolve_name
from typing import Any, get_args

from asobi.core.errors import AsobiError
from asobi.core.files import check_does_not_exist, write_atomically
from asobi.core.options import merged
from asobi.core.privacy import RIG_FILE_SETTINGS, shareable_options
from asobi.core.registry import find_entry
from asobi.rigs.file import read_rig

INPUTS = "inputs"  # the folder of the copies, which has a folder for each setting

Options = Mapping[str, Any]
Setting = tuple[str, ...]
"""An option's name, or the names that lead to a setting of the rig."""


def input_files(env_id: str, options: Options) -> dict[str, bytes]:
    """The contents of every file that `options` depend on, by the relative path at which `restored_options` looks."""
    files = {}
    for setting, path in _named_files(env_id, options):
        for name, contents in _with_dependencies(setting, Path(path).expanduser()).items():
            files[f"{INPUTS}/{setting[-1]}/{name}"] = contents
    return files


def write_input_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write what `input_files` gave into `folder`. A copy that is there already stays."""
    for name, contents in files.items():
        parts = PurePath(name).parts
        if len(parts) != 3 or parts[0] != INPUTS or os.pardir in parts:
            raise AsobiError(f"{name!r} is not the name of an input file")
        path = folder / name
        if not (path.is_file() and path.read_bytes() == contents):
            check_does_not_exist(path)
            write_atomically(path, contents)


def restored_options(env_id: str, stored: Options, folder: Path, given: Options) -> dict[str, Any]:
    """`stored` options that are safe to make an environment with.

    Each file becomes its copy in `folder`, or where there is none, the file that the user has `given` for that setting.
    Code is accepted only if the user has `given` the same name.
    """
    if not isinstance(stored.get("rig", {}), Mapping):
        raise AsobiError("its rig is not a table of settings")
    for name, value in stored.items():
        if names_code(env_id, name, value) and given.get(name) != value:
            raise AsobiError(f"it names the code {value!r}, which runs only if you name it too, with --set {name}=...")
    users_files = dict(_named_files(env_id, with_rig_read(given)))

    def restored(setting: Setting, path: str) -> str:
        copy = folder / INPUTS / setting[-1] / PurePath(path).name
        if _is_complete_copy(setting, copy, folder):
            return str(copy)
        if setting in users_files:
            return users_files[setting]
        flag = "--rig FILE" if setting[0] == "rig" else f"--set {setting[0]}=FILE"
        raise AsobiError(f"it holds no copy of its {setting[-1]}, {path!r}; name that file yourself, with {flag}")

    return _with_files_replaced(env_id, stored, restored)


def comparable_options(env_id: str, options: Options) -> dict[str, Any]:
    """Options that are equal when two runs play alike: files go by name and contents, and addresses are left out."""

    def described(setting: Setting, path: str) -> str:
        contents = b"".join(_with_dependencies(setting, Path(path).expanduser()).values())
        return f"{PurePath(path).name} (SHA-256 {hashlib.sha256(contents).hexdigest()[:16]})"

    return shareable_options(_with_files_replaced(env_id, options, described))


def with_file_names(env_id: str, options: Options) -> dict[str, Any]:
    """Options in which files go by their names alone, and addresses are left out. No file is read."""
    return shareable_options(_with_files_replaced(env_id, options, lambda _, path: PurePath(path).name))


def with_rig_read(options: Options) -> Options:
    """The user's options, with the settings of their rig in place of its file."""
    if isinstance(rig := options.get("rig"), str):
        return {**options, "rig": read_rig(rig).model_dump(mode="json")}
    return options


def names_code(env_id: str, name: str, value: object) -> bool:
    """Whether an option's value names code to import, and not something built in or a file."""
    game = find_entry(env_id).game
    if not isinstance(value, str):
        return False
    if name in game.code_options:
        return value not in game.code_options[name]
    return name in game.policy_options and ":" in value


def _file_options(env_id: str) -> tuple[str, ...]:
    entry = find_entry(env_id)
    if entry.game.file_options is not None:
        return entry.game.file_options
    fields = type(resolve_name(entry.task)(1, {}).options).model_fields
    return tuple(name for name, field in fields.items() if Path in (field.annotation, *get_args(field.annotation)))


def _named_files(env_id: str, options: Options) -> Iterator[tuple[Setting, str]]:
    policy_options = find_entry(env_id).game.policy_options
    for name in (*_file_options(env_id), *policy_options):
        value = options.get(name)
        built_in = name in policy_options and value in ("baseline", *find_entry(policy_options[name]).policies)
        if value and isinstance(value, str) and not built_in and not names_code(env_id, name, value):
            yield (name,), value
    yield from _rig_files(("rig",), options.get("rig"))


def _rig_files(setting: Setting, value: Any) -> Iterator[tuple[Setting, str]]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _rig_files((*setting, name), inner)
    elif setting[-1] in RIG_FILE_SETTINGS and value and isinstance(value, str):
        yield setting, value


def _with_files_replaced(env_id: str, options: Options, replace: Callable[[Setting, str], str]) -> dict[str, Any]:
    replaced = dict(options)
    for setting, path in _named_files(env_id, options):
        change: Any = replace(setting, path)
        for name in reversed(setting):
            change = {name: change}
        replaced = merged(replaced, change)
    return replaced


def _with_dependencies(setting: Setting, path: Path) -> dict[str, bytes]:
    """The contents of a file, and of those that it names, by their names in one folder."""
    if setting[-1] == "urdf":
        from asobi.envs.goalie.urdf import self_contained_urdf  # it loads MuJoCo

        return self_contained_urdf(path)
    return {path.name: path.read_bytes()}


def _is_complete_copy(setting: Setting, copy: Path, folder: Path) -> bool:
    """Whether a copy, and each file that it names, is a file inside `folder`. A link could lead out of it."""

    def is_inside(path: Path) -> bool:
        return os.path.isfile(path) and path.resolve().is_relative_to(folder.resolve())  # noqa: PTH113, for any text

    if not is_inside(copy):
        return False
    if setting[-1] != "urdf":
        return True
    from asobi.envs.goalie.urdf import mesh_names

    return all(re.fullmatch(r"[\w.-]+", name) and is_inside(copy.parent / name) for name in mesh_names(copy))
