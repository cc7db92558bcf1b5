"""Options and commands as they are stored for others to read: with no device, address or absolute path in them."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

ADDRESS_SETTINGS = ("port", "source")
"""The settings, in any section of a rig, that hold a device's path or a network address."""
RIG_FILE_SETTINGS = ("urdf", "keyframes")
"""The settings, in any section of a built-in rig, that name a file."""


def shareable_name(name: str) -> str:
    """Shorten an absolute path to the name of its file. The parts of `JUDGE+APPROACH` are shortened one by one."""
    parts = re.split(r"\+(?=/)", name)  # any other plus sign may belong to a folder's name
    return "+".join(PurePath(part).name if PurePath(part).is_absolute() else part for part in parts)


def shareable_names(names: Iterable[str]) -> dict[str, str]:
    """`shareable_name` for each, with just enough of an absolute path's folders to keep the names different."""
    paths = {name: PurePath(name).parts for name in names}
    short = {}
    for name, parts in paths.items():
        others = [other for other_name, other in paths.items() if other_name != name]
        length = 1
        while length < len(parts) - 1 and any(other[-length:] == parts[-length:] for other in others):
            length += 1
        if length > 1 and PurePath(name).is_absolute():
            short[name] = str(PurePath(*parts[-length:]))
        else:
            short[name] = shareable_name(name)
    return short


def shareable_options(options: Mapping[str, Any], *, in_section: bool = False) -> dict[str, Any]:
    """An environment's options, whole or in part, without the rig's addresses and with no absolute path."""
    kept: dict[str, Any] = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            section = shareable_options(value, in_section=True)
            if section:
                kept[name] = section
        elif in_section and name in ADDRESS_SETTINGS:
            continue
        elif isinstance(value, str) and (not in_section or _names_file(name, value)):
            kept[name] = shareable_name(value)
        else:
            kept[name] = value
    return kept


def _names_file(setting: str, value: str) -> bool:
    """Whether a rig's setting names a file. An unknown one does only if the file exists: ROS topics look like paths."""
    return setting in RIG_FILE_SETTINGS or os.path.isfile(value)  # noqa: PTH113, as pathlib's raises for some text


def shareable_setting(key: str, text: str) -> str | None:
    """The VALUE of `--set KEY=VALUE` as `shareable_options` leaves it, or None if nothing of it is left."""
    *sections, name = key.strip().split(".")
    value: Any = text.strip()
    if value.startswith("{"):
        value = json.loads(value)
    kept = shareable_options({name: value}, in_section=bool(sections)).get(name)
    if kept == value:
        return text
    return json.dumps(kept) if isinstance(kept, Mapping) else kept


def shareable_command(command: str) -> str:
    """A command line, without the settings that give an address and with no absolute path."""
    try:
        given = shlex.split(command)
        words = iter(given)
        kept: list[str] = []
        for word in words:
            if word.partition("=")[0] != "--set":
                kept.append(shareable_name(word))
                continue
            key, _, text = (word.partition("=")[2] or next(words, "")).partition("=")
            value = shareable_setting(key, text)
            if value is not None:
                kept += ["--set", f"{key}={value}"]
    except ValueError:  # asobi did not write it, so nothing is known about its words
        return ""
    return command if kept == given else shlex.join(kept)
