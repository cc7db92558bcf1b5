"""What the commands share: arguments, KEY=VALUE settings, and progress."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, TextIO

from typer import Argument, Option

from asobi.core.errors import AsobiError

POLICY_HELP = "A name from 'asobi list', a policy file, or module:function."
RUNS = Path("runs")
LOG_INTERVAL = 15.0  # s between lines of progress, where there is no terminal

_JSON_OUTPUT: ContextVar[TextIO] = ContextVar("json_output")

Env = Annotated[str, Argument(metavar="ENV", help="An id from 'asobi list', such as Tag-v0.")]
Backend = Annotated[str, Option(help="The world to play in: fast, bullet or robot.")]
Episodes = Annotated[int, Option(min=1, help="How many episodes.")]
Seed = Annotated[int, Option(help="Picks the episodes. Every policy gets the same ones.")]
Jobs = Annotated[int | None, Option(min=1, help="Processes at once. The default is one for each core.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Use the Ray cluster whose head is at HOST:PORT.")]
Json = Annotated[bool, Option("--json", help="Print JSON alone.")]
RigOption = Annotated[
    Path | None, Option(metavar="FILE", help="A rig file, so that the robot and the field are yours.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="An environment option. Give it as often as needed.")
]


def parse_pairs(pairs: list[str] | None) -> dict[str, Any]:
    """`a=1`, `a=[1, 2]` and `a.b=1` as a dictionary. Plain values stay text, for whoever checks them to convert."""
    values: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals or not key:
            raise AsobiError(f"expected KEY=VALUE, not {pair!r}")
        try:
            value = json.loads(text) if text.startswith(("[", "{")) or text == "null" else text
        except json.JSONDecodeError as error:
            raise AsobiError(f"the value of {key} is not valid JSON: {error}") from error
        *sections, name = key.split(".")
        holder: Any = values
        for section in sections:
            holder = holder.setdefault(section, {}) if isinstance(holder, dict) else None
        if not isinstance(holder, dict) or name in holder:
            raise AsobiError(f"{key} is given twice")
        holder[name] = value
    return values


def environment_options(pairs: list[str] | None, rig: Path | None) -> dict[str, Any]:
    """The options from --set and --rig."""
    options = parse_pairs(pairs)
    if rig and "rig" in options:
        raise AsobiError("give the rig as a file or with --set, not both")
    return options | ({"rig": str(rig)} if rig else {})


@contextmanager
def json_alone() -> Iterator[None]:
    """Keep standard output for `print_json`. Whatever a user's own code prints goes to standard error."""
    _JSON_OUTPUT.set(sys.stdout)
    with redirect_stdout(sys.stderr):
        yield


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False), file=_JSON_OUTPUT.get())


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Yield `update(done, note="")`, which shows on standard error: as a bar, or in a log as a line now and then."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    console = Console(stderr=True)
    logged = time.monotonic()
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[note]}"))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=total, note="")

        def update(done: int, note: str = "") -> None:
            nonlocal logged
            bar.update(task, completed=done, note=note)
            if not console.is_terminal and time.monotonic() > logged + LOG_INTERVAL:
                print(f"{title}: {done:,} of {total:,}  {note}".rstrip(), file=sys.stderr)
                logged = time.monotonic()

        yield update
