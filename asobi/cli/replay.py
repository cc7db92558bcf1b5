"""The command `asobi replay`. It imports its work late, so that --help is quick."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from asobi.cli.common import POLICY_HELP, print_json


def replay(
    recording: Annotated[Path, Argument(metavar="RECORDING", help="A file from 'asobi deploy --record'.")],
    policy: Annotated[str | None, Argument(metavar="[POLICY]", help=POLICY_HELP)] = None,
    rig: Annotated[
        Path | None, Option(metavar="FILE", help="Gives the URDF and keyframes to an old recording that lacks them.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON for each step.")] = False,
) -> None:
    """Run a recording through perception, and compare a policy's commands with those that were recorded."""
    from asobi.evaluation.replay import Replay
    from asobi.policies.loading import load_policy

    with closing(Replay(recording, rig)) as replayed:
        loaded_policy = load_policy(policy, replayed.env) if policy else None
        if as_json:
            for step in replayed.steps(loaded_policy):
                print_json(step)
        else:
            print(replayed.table(loaded_policy))
    if not replayed.recording.whole:
        print(f"{recording} was cut short; every step that it holds was read", file=sys.stderr)
