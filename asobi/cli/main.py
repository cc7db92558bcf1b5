"""The entry point: the commands, and one clear line for a user's mistake."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext

import typer

from asobi.cli import bench, collect, export, fit, perceive, robot, train, tune, watch
from asobi.cli.common import json_alone
from asobi.core.errors import AsobiError

app = typer.Typer(
    help="Environments for robots that play with people: train, evaluate and compare policies.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(watch.list_environments)
app.command("eval")(watch.evaluate)
app.command()(train.train)
app.command()(tune.tune)
app.command()(export.export)
app.command()(collect.collect)
app.command()(watch.play)
app.command()(bench.bench)
app.add_typer(robot.rig_app, name="rig")
app.command()(robot.deploy)
app.command()(robot.replay)
app.add_typer(perceive.app, name="perceive")
app.add_typer(fit.app, name="fit")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with json_alone() if "--json" in words and "--help" not in words else nullcontext():
            return app(words, prog_name="asobi", standalone_mode=False) or 0
    except typer.TyperException as error:
        message = error.format_message()
    except AsobiError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError as error:
        message = f"there is not enough memory for these settings ({error})"
    print(f"asobi: {message}", file=sys.stderr)
    return 2
