"""The commands that read a player's swings, and refit the models that do. Each imports its work late."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from asobi.cli.common import Json, print_json
from asobi.core.files import check_new

Files = Annotated[list[Path], Argument(metavar="FILE...", help="Sessions as docs/skill.md has them, one a player.")]
Hand = Annotated[str | None, Option(help="The racket's hand, left or right. Without it, the skeletons tell.")]
Model = Annotated[Path | None, Option(metavar="FILE", help="A model from 'asobi fit', in place of the shipped one.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write the whole model to a new .safetensors file.")]


def swings(
    file: Annotated[Path, Argument(metavar="FILE", help="A table of skeletons and the ball, or an .npz of clips.")],
    hand: Hand = None,
    model: Model = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw them, in a .png or .jpg file.")] = None,
    as_json: Json = False,
) -> None:
    """Tell a table-tennis player's forehands from backhands, and estimate the fastest ball that they return."""
    from asobi.analysis.swing_report import in_words, report, write_plot
    from asobi.perception.skill.model import read_model
    from asobi.perception.skill.swing_files import read_sessions

    chosen = read_model(model)
    players = [report(session, chosen, hand) for session in read_sessions(file)]
    if plot:
        write_plot(plot, players)
    if as_json:
        print_json({"players": players})
    else:
        print("\n\n".join(map(in_words, players)) + (f"\n\nWrote {plot}" if plot else ""))
    if not model:
        print("The shipped model knows simulated players only; 'asobi fit skill' fits it to people.", file=sys.stderr)


def strokes(files: Files, out: Out = None, hand: Hand = None, model: Model = None, as_json: Json = False) -> None:
    """The two HMMs that tell forehand from backhand."""
    from asobi.analysis.skill_fit import refit_strokes

    told = _refit(refit_strokes, files, out, hand, model)
    if as_json:
        return print_json(told)
    for player in told["players"]:
        print(f"{_introduction(player)}, {player['accuracy']:.1%} right when held out")
    held = "players" if len(told["players"]) > 1 else "parts of this one session"
    print(f"The kind is right for {told['accuracy']:.1%} of swings, as the mean over held-out {held}.")


def skill(files: Files, out: Out = None, hand: Hand = None, model: Model = None, as_json: Json = False) -> None:
    """The networks that estimate a limit speed from one swing, from players' drills."""
    from asobi.analysis.skill_fit import refit_networks

    told = _refit(refit_networks, files, out, hand, model)
    if as_json:
        return print_json(told)
    for player in told["players"]:
        print(
            f"{_introduction(player)}, " + "forehand {forehand:g}, backhand {backhand:g} m/s".format(**player["limits"])
        )
    print(f"After ten swings of a held-out player, the estimate is off by {told['error']:.2f} m/s on average.")
    print(f"Guessing the other players' mean is off by {told['error_of_the_mean']:.2f} m/s.")


def _refit(
    fit: Callable[..., Any], files: list[Path], out: Path | None, hand: str | None, model: Path | None
) -> dict[str, Any]:
    from asobi.perception.skill.model import read_model, write_model

    check_new(out)
    fitted, told = fit(files, read_model(model), hand)
    if out:
        words = [*files, *(["--hand", hand] if hand else []), *(["--model", model] if model else [])]
        command = shlex.join(["asobi", "fit", told["model"], *map(str, words)])
        write_model(out, replace(fitted, commands=[*fitted.commands, command]))
    print(f"Wrote {out}" if out else "Give --out FILE to keep the model", file=sys.stderr)
    return {**told, "file": out and str(out)}


def _introduction(player: dict[str, Any]) -> str:
    return "{name}: {hand}-handed, {used} of {swings} swings used".format(**player)
