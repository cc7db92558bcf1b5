"""The rig file: commented TOML, written from a rig's own fields. See docs/robot.md."""

import os
import textwrap
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Final, Literal, Self, TypeVar

import tomlkit
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator
from tomlkit.items import Table

from asobi.core.errors import AsobiError, unknown
from asobi.core.files import locked_file, replacing
from asobi.core.options import Keywords, merged
from asobi.core.registry import games_with_rigs, qualified_name

FORMAT: Final = 1
MAX_BYTES = 100_000
_COMMENT_WIDTH = 100

Checked = TypeVar("Checked", bound=Keywords)


def _anchored(path: str, info: ValidationInfo) -> str:
    expanded = os.path.expanduser(path)  # noqa: PTH111, as pathlib's raises for "~robots/a.urdf"
    return path and str(Path(info.context or "", expanded).absolute())


FilePath = Annotated[str, AfterValidator(_anchored)]
"""Another file, relative to the rig's own folder; or "" for none."""


class Inline(Keywords):
    """A section that takes one line, because there are many like it. Its owner's docstring explains it."""


class PassedCheck(Keywords):
    """A check of `asobi rig commission` that the robot has passed."""

    name: str
    date: str
    rehearsed: bool = False
    """Whether the robot was emulated. Such a result never counts for a real robot."""
    found: str
    rests_on: tuple[str, ...]
    """The settings as they were then, each as "name = value". The result is void once any of them differs."""


class Rig(Keywords):
    format: Literal[1] = FORMAT
    """The version of this file's layout. A setting that is left out takes the value that `asobi rig new` prints,
    unless its comment gives another."""
    game: str
    commissioning: Annotated[tuple[PassedCheck, ...], Field(exclude=True)] = ()
    """It is left out of every dump, so that no policy, recording or checkpoint can carry it to another robot."""

    recommended: ClassVar[dict[str, Any]] = {}
    """The settings in which a new rig departs from the paper's robot. They are no defaults, since a stored rig that
    leaves one out describes a robot that was built without it."""

    @classmethod
    def template(cls) -> Self:
        """The rig that `asobi rig new` prints."""
        return cls.check(cls.recommended)

    @model_validator(mode="before")
    @classmethod
    def _from_its_own_defaults(cls, values: Any) -> Any:
        """Robots share the kinds of section, but not what is in them."""
        if not isinstance(values, Mapping):
            return values
        sections = {name: field.default for name, field in cls.model_fields.items()}
        return merged({name: one.model_dump() for name, one in sections.items() if isinstance(one, Keywords)}, values)


def rig_type(game: object) -> type[Rig]:
    rigs = {name: qualified_name(one.rig) for name, one in games_with_rigs().items() if one.rig}
    if not isinstance(game, str) or game not in rigs:
        raise unknown("game", game, rigs)
    found: type[Rig] = resolve_name(rigs[game])
    return found


def read_toml(path: Path, newest: int, check: Callable[[dict[str, Any]], Checked]) -> Checked:
    """What `check` makes of a file in a format up to `newest`. Every error names the file."""
    try:
        values = tomllib.loads(_text(path.expanduser()))
        if "format" not in values:
            raise AsobiError(f"it has no format; its first line should be: format = {newest}")
        if isinstance(values["format"], int) and values["format"] > newest:
            raise AsobiError(f"in format {values['format']}, newer than this asobi's {newest}; upgrade asobi")
        checked = check(values)
        _check_switches(values, checked)
        return checked
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise AsobiError(f"{path}: not TOML in UTF-8 ({error})") from error
    except OSError as error:
        raise AsobiError(f"{path}: {error.strerror}") from error
    except AsobiError as error:
        raise AsobiError(f"{path}: {error}") from error


def _check_switches(given: Any, read: Any, *names: str) -> None:
    """Pydantic takes true for 1, so `spring_hip = true` would be a spring of 1 N."""
    if isinstance(given, bool) and not isinstance(read, bool):
        raise AsobiError(f"{'.'.join(names)} takes a number, not {str(given).lower()}")
    if isinstance(given, dict):
        for name, value in given.items():
            _check_switches(value, dict(read)[name], *names, name)
    elif isinstance(given, list):
        for value, own in zip(given, read, strict=False):
            _check_switches(value, own, *names)


def read_rig(path: str | os.PathLike[str]) -> Rig:
    def check(values: dict[str, Any]) -> Rig:
        if "game" not in values:
            raise AsobiError("it has no game; start from what 'asobi rig new' prints")
        return rig_type(values["game"]).check(values, "setting", Path(path).expanduser().parent)

    return read_toml(Path(path), FORMAT, check)


def rig_for(game: str) -> BeforeValidator:
    """Lets an option hold a rig for this game that is given as its file."""

    def read(value: Any) -> Any:
        rig = read_rig(value) if isinstance(value, str | os.PathLike) else value
        if isinstance(rig, Rig) and rig.game != game:
            raise AsobiError(f"that rig is for {rig.game}, and this environment needs one for {game}")
        return rig

    return BeforeValidator(read)


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise AsobiError(f"over {MAX_BYTES:,} bytes, which is too large for a file of this kind")
    return path.read_text(encoding="utf-8-sig")


def rig_text(rig: Rig) -> str:
    document = tomlkit.document()
    _fill(document, rig, type(rig).check({}))
    return document.as_string()


def _fill(table: tomlkit.TOMLDocument | Table, section: Keywords, defaults: Keywords) -> None:
    _explain(table, type(section).__doc__)
    for name, field in type(section).model_fields.items():
        if field.exclude:
            continue
        value = getattr(section, name)
        default = getattr(defaults, name)
        if isinstance(value, Inline):
            (line := tomlkit.inline_table()).update(value.model_dump())
            table.add(name, line)
        elif isinstance(value, Keywords):
            _fill(inner := tomlkit.table(), value, default)
            table.add(name, inner)
        else:
            table.add(tomlkit.nl())
            _explain(table, field.description)
            if value != default:
                _explain(table, f"If it is left out, it is {tomlkit.item(default).as_string()}.")
            table.add(name, value)


def _explain(table: tomlkit.TOMLDocument | Table, text: str | None) -> None:
    for line in textwrap.wrap(" ".join((text or "").split()), _COMMENT_WIDTH):
        table.add(tomlkit.comment(line))


def update_rig(path: Path, changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Change settings in a user's file, and keep the rest of it, comments and all."""
    with _editing(path) as document:
        _update(document, changes)


def store_commissioning(path: Path, results: Sequence[PassedCheck]) -> None:
    """Replace the results of commissioning in a user's file, and keep the rest of it."""
    tables = tomlkit.aot()
    for result in results:
        table = tomlkit.item(result.model_dump(mode="json", exclude_defaults=True))
        table["rests_on"].multiline(bool(result.rests_on))
        tables.append(table)
    with _editing(path) as document:
        document.pop("commissioning", None)
        document.append("commissioning", tables)


@contextmanager
def _editing(path: Path) -> Iterator[tomlkit.TOMLDocument]:
    """The file is replaced at the end of the block, and only if it still reads as a rig."""
    path = path.expanduser().resolve()
    with locked_file(path):
        document = tomlkit.parse(_text(path))
        yield document
        with replacing(path) as scratch:
            scratch.write_text(document.as_string(), encoding="utf-8")
            read_rig(scratch)


def _update(table: Any, changes: Mapping[str, Any]) -> None:
    for name, value in changes.items():
        if isinstance(value, Mapping):
            _update(table.setdefault(name, tomlkit.table()), value)
        else:
            table[name] = value
