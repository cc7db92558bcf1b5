"""The commands that fit a paper's small model to a user's own data."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from asobi.cli.common import Json, RigOption, Settings, environment_options, print_json
from asobi.cli.skill import skill, strokes

app = Typer(help="Fit one of the papers' small models to your own data.", rich_markup_mode=None)
app.command()(strokes)
app.command()(skill)


@app.command()
def separator(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Tables of shot, t, x, y, as a dry run logs them.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the baseline, with this line, as a policy.")] = None,
    env: Annotated[str, Option(help="The policy's environment: Goalie-v0 or GoalieDive-v0.")] = "Goalie-v0",
    rig: RigOption = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """The goalie's line between balls that arrive within a second and those that do not."""
    from asobi.analysis.model_fits import separator_from

    options = environment_options(settings, rig)
    words = [*files, "--env", env, *(["--rig", rig] if rig else []), *(f"--set={pair}" for pair in settings or ())]
    line, shots = separator_from(files, env, options, out, shlex.join(["asobi", "fit", "separator", *map(str, words)]))
    if as_json:
        parameters = {"separator_speed": line.speed, "separator_slope": line.slope}
        counts = {"accuracy": line.accuracy, "sightings": line.sightings, "shots": shots}
        print_json({"model": "separator", "parameters": parameters, **counts, "policy": out and str(out)})
    else:
        print(f"A ball arrives within a second if it is faster than {line.speed:g} m/s + {line.slope:g}/s x distance.")
        print(f"That is right for {line.accuracy:.1%} of the {line.sightings:,} sightings, in {shots} shots.")
    print(f"Wrote {out}" if out else "Give --out FILE to keep it as a policy", file=sys.stderr)


@app.command()
def emotion(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Each a player's 'asobi deploy --questionnaire'.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the map to a new .json file.")] = None,
    as_json: Json = False,
) -> None:
    """The map from a ping-pong player's six signals to their pleasure and arousal."""
    from asobi.evaluation.tables import markdown_table
    from asobi.perception.faces.emotion import FEELINGS, SIGNALS, fit_map, write_map

    matrix, answers, explained = fit_map(files)
    if out:
        write_map(out, matrix)
    rows = list(zip(FEELINGS, matrix.round(5).tolist(), explained.round(3).tolist(), strict=True))
    if as_json:
        parameters = {feeling: dict(zip(SIGNALS, row, strict=True)) for feeling, row, _ in rows}
        counts = {"answers": answers, "explained": {feeling: share for feeling, _, share in rows}}
        print_json({"model": "emotion", "parameters": parameters, **counts, "file": out and str(out)})
    else:
        cells = [[feeling, *(f"{value:z.3g}" for value in row), f"{share:.0%}"] for feeling, row, share in rows]
        print(markdown_table([[f"{answers} answers", *SIGNALS, "explained, held out"], *cells]))
    print(f"Wrote {out}; use it with --set emotion={out}" if out else "Give --out FILE to keep it", file=sys.stderr)
