"""`asobi collect`, which writes a Minari dataset."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from asobi.cli.common import POLICY_HELP, JsonFlag, RigOption, SetOption, environment_options, print_json, progress_bar
from asobi.core.errors import AsobiError, needs_extra

DEFAULT_EPISODES = 1000
NOISE_HELP = (
    "For data of mixed quality. Each episode gets action noise with a standard deviation from 0 up to this, "
    "or for a choice that probability of a random one."
)


def collect(
    source: Annotated[
        str, Argument(metavar="ENV", help="An id from 'asobi list', or a file from 'asobi deploy --record'.")
    ],
    policy: Annotated[str | None, Argument(metavar="[POLICY]", help=f"{POLICY_HELP} A recording needs none.")] = None,
    dataset_id: Annotated[
        str | None, Option("--id", help="The dataset's id, such as mine/expert-v0. The default is ENV-POLICY-v0.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder of datasets. The default is Minari's.")] = None,
    backend: Annotated[str | None, Option(help="The world to play in: fast (the default), bullet or robot.")] = None,
    episodes: Annotated[int | None, Option(min=1, help=f"The default is {DEFAULT_EPISODES}.")] = None,
    seed: Annotated[int | None, Option(help="Selects the episodes, which eval never plays. The default is 0.")] = None,
    noise: Annotated[float | None, Option(help=NOISE_HELP)] = None,
    rig: RigOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a Minari dataset from a policy's episodes, or from a robot's recording."""
    with needs_extra("minari"):
        from asobi.train import datasets

    # The dataset records the command that made it.
    policy_words = [policy] if policy else []
    play_words = _flag_words([("--backend", backend), ("--episodes", episodes), ("--seed", seed), ("--noise", noise)])
    rig_words = _flag_words([("--rig", rig)])
    set_words = _flag_words(("--set", pair) for pair in settings or ())
    command = shlex.join(["asobi", "collect", source, *policy_words, *play_words, *rig_words, *set_words])
    destination = datasets.Destination(dataset_id, out, command)

    is_recording = Path(source).suffix == ".mcap" or (policy is None and Path(source).is_file())
    if is_recording:
        unusable_words = [*policy_words, *play_words, *set_words]
        if unusable_words:
            raise AsobiError(
                f"a recording holds its own actions and settings, so leave out {shlex.join(unusable_words)}"
            )
        summary = datasets.collect_recording(Path(source), rig, destination)
    elif policy is None:
        raise AsobiError(f"{source} is no recording, so give a POLICY to play it, such as baseline")
    else:
        options = environment_options(settings, rig)
        episodes = episodes or DEFAULT_EPISODES
        backend = backend or "fast"
        with progress_bar("Episodes", episodes) as update:
            summary = datasets.collect(
                source, policy, options, episodes, seed or 0, backend, noise or 0.0, destination, update
            )

    if as_json:
        print_json(summary)
    else:
        size = f"{summary['episodes']:,} episodes, {summary['steps']:,} steps"
        print(f"Wrote {summary['dataset']} to {summary['folder']}: {size}")


def _flag_words(flags: Iterable[tuple[str, object]]) -> list[str]:
    """Return each flag that has a value, followed by that value."""
    words = []
    for flag, value in flags:
        if value is not None:
            words += [flag, str(value)]
    return words
