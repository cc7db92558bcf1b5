"""The command that writes a Minari dataset. It imports its work late, so that --help is quick."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from asobi.cli.common import POLICY_HELP, Json, RigOption, Settings, environment_options, print_json, progress
from asobi.core.errors import AsobiError, needs_extra

EPISODES = 1000


def collect(
    source: Annotated[
        str, Argument(metavar="ENV", help="An id from 'asobi list'; or alone, a file from 'asobi deploy --record'.")
    ],
    policy: Annotated[str | None, Argument(metavar="[POLICY]", help=POLICY_HELP)] = None,
    dataset_id: Annotated[
        str | None, Option("--id", help="Such as tag/expert-v0. The default is ENV-POLICY-v0.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder of datasets. The default is Minari's.")] = None,
    backend: Annotated[str | None, Option(help="The world to play in: fast (the default), bullet or robot.")] = None,
    episodes: Annotated[int | None, Option(min=1, help=f"The default is {EPISODES}.")] = None,
    seed: Annotated[int | None, Option(help="Picks the episodes, which are never eval's. The default is 0.")] = None,
    rig: RigOption = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Write a Minari dataset, of a policy's episodes or of a robot's recording."""
    with needs_extra("minari"):
        from asobi.train import datasets

    given = [("--backend", backend), ("--episodes", episodes), ("--seed", seed), ("--rig", rig)]
    given += [("--set", pair) for pair in settings or ()]
    words = [source, *filter(None, [policy]), *_words(given)]
    to = datasets.Destination(dataset_id, out, shlex.join(["asobi", "collect", *words]))
    if Path(source).suffix == ".mcap" or (policy is None and Path(source).is_file()):
        if needless := [*filter(None, [policy]), *_words(pair for pair in given if pair[0] != "--rig")]:
            raise AsobiError(f"a recording holds its own actions and settings, so leave out {shlex.join(needless)}")
        made = datasets.collect_recording(Path(source), rig, to)
    elif policy is None:
        raise AsobiError(f"{source} is no recording, so give a POLICY to play it, such as baseline")
    else:
        options = environment_options(settings, rig)
        episodes = episodes or EPISODES
        with progress("Episodes", episodes) as update:
            made = datasets.collect(source, policy, options, episodes, seed or 0, backend or "fast", to, update)
    if as_json:
        print_json(made)
    else:
        print(f"Wrote {made['dataset']} to {made['folder']}: {made['episodes']:,} episodes, {made['steps']:,} steps")


def _words(flags: Iterable[tuple[str, object]]) -> list[str]:
    """Each flag that was given, and its value."""
    return [str(word) for pair in flags if pair[1] is not None for word in pair]
