"""The user's files that a task needs on a machine that does not share them. See docs/scale.md."""

import hashlib
import io
import os
import pickle
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from asobi.core.errors import AsobiError
from asobi.core.files import write_whole
from asobi.core.imports import import_users_module

MAX_BYTES = 100_000_000  # of a file that is copied


def named_files(value: object) -> set[Path]:
    """The files that any text or path inside `value` names, alone or joined by `+`; and those that its rigs name."""
    files = _files_among(_texts(value), Path())
    for rig in [file for file in files if file.suffix == ".toml"]:
        with suppress(ValueError):  # which whoever reads the rig reports
            files |= _files_among(_texts(tomllib.loads(rig.read_text(encoding="utf-8-sig"))), rig.parent)
    return files


def own_modules(value: object) -> dict[str, Path]:
    """The modules loaded from the current folder, once those that `value` names as `module:function` have been."""
    for text in _texts(value):
        if re.fullmatch(r"\w[\w.]*:(?!\d)[\w.]+", text):  # HOST:PORT names no module
            with suppress(ImportError):  # which whoever loads the policy reports
                import_users_module(text.partition(":")[0])
    here = Path.cwd()
    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        stem = name.replace(".", os.sep)
        if isinstance(file, str) and name.partition(".")[0] != "asobi":
            own = Path(stem, "__init__.py") if file.endswith("__init__.py") else Path(f"{stem}.py")
            if here / own == here / file:
                found[name] = own
    return found


def digest(file: Path) -> str:
    with file.open("rb") as contents:
        return hashlib.file_digest(contents, "sha256").hexdigest()


def packed(file: Path) -> bytes | str:
    """A file's contents; or if its path is absolute, and so cannot lead to a copy, their digest."""
    if file.is_absolute():
        return digest(file)
    if file.stat().st_size > MAX_BYTES:
        raise AsobiError(f"{file} is too large to copy; put it on every node, and name it by its absolute path")
    return file.read_bytes()


@contextmanager
def unpacked(files: Mapping[Path, bytes | str], modules: list[str], depth: int) -> Iterator[None]:
    """Work in a scratch folder with copies of `files`. It is as deep as the user's, for paths with `..`."""
    with TemporaryDirectory(prefix="asobi-") as root:
        (folder := Path(root, *["in"] * depth)).mkdir(parents=True, exist_ok=True)
        for file, contents in files.items():
            if isinstance(contents, bytes):
                write_whole(folder / file, contents)
            elif not file.is_file() or digest(file) != contents:
                raise AsobiError(f"a node lacks {file}, or its copy differs; name it by a relative path to send it")
        sys.path.insert(0, str(folder))
        try:
            with chdir(folder):
                yield
        finally:
            sys.path.remove(str(folder))
            packages = {name.partition(".")[0] for name in modules}
            for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
                del sys.modules[name]


def _files_among(texts: set[str], folder: Path) -> set[Path]:
    paths = {os.path.join(folder, os.path.expanduser(text)) for text in texts}  # noqa: PTH111, PTH118
    return {Path(path) for path in paths if os.path.isfile(path)}  # noqa: PTH113, since any text may come here


def _texts(value: object) -> set[str]:
    texts: set[str] = set()

    class Reader(pickle.Pickler):
        """Pickling visits every part of an object, however it is nested."""

        def persistent_id(self, part: object) -> int | None:
            if not isinstance(part, str | Path):
                return None
            texts.update([str(part), *str(part).split("+")])
            return 0

    Reader(io.BytesIO()).dump(value)
    return texts
