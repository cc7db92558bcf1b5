"""Importing code late: the modules that a user names, and a package's public names.

A user's module may be in the current folder, but that folder is never put on `sys.path`. If it were, any library that
tries an optional import, as numba does with `coverage`, would run a file of that name, perhaps a stranger's.
"""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

_IMPORT_MACHINERY = ("importlib", "_frozen_importlib")


class _UserModuleFinder:
    """Finds a named module in the folder where it was named, and there too whatever such a module imports itself.

    It comes last in `sys.meta_path`, so an installed module of the same name wins.
    """

    def __init__(self) -> None:
        self.named: dict[str, Path] = {}
        """The current folder at the time when each top-level module was named."""
        self._found: dict[str, Path] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if path is not None:  # Python finds the parts of a package by itself
            return None
        folder = self.named.get(name) or self._found.get(_importing_package())
        spec = PathFinder.find_spec(name, [str(folder)]) if folder else None
        if folder and spec:
            self._found[name] = folder
        return spec


def _importing_package() -> str:
    """The top-level name of the module whose code asked for the import that is under way."""
    frame = inspect.currentframe()
    while frame:
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if module != __name__ and package not in _IMPORT_MACHINERY:
            return package
        frame = frame.f_back
    return ""


_FINDER = _UserModuleFinder()


def import_users_module(name: str) -> ModuleType:
    """Import a module that is installed, or that lies in the current folder. The name must come from the user."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
    _FINDER.named[name.partition(".")[0]] = Path.cwd()
    return import_module(name)


def lazy_names(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A `__getattr__` for `package`, which imports each public name from its module on first use."""

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return resolve_name(f"{modules[name]}:{name}")

    return load
