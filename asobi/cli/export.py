"""The command that writes a policy in another form. It imports its work late, so that --help is quick."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from asobi.cli.common import RigOption, Settings, environment_options

POLICY_HELP = (
    "A built-in policy or a file; for Darumasan, JUDGE+APPROACH. "
    "Or a Stable-Baselines3 model's .zip, which you must trust: reading it can run code."
)


def export(
    policy: Annotated[str, Argument(metavar="POLICY", help=POLICY_HELP)],
    file: Annotated[Path, Argument(metavar="FILE", help="A new .safetensors or .onnx file.")],
    env: Annotated[str | None, Option(help="The environment that it is for. A policy file says so itself.")] = None,
    vecnormalize: Annotated[Path | None, Option(metavar="FILE", help="The model's saved VecNormalize.")] = None,
    rig: RigOption = None,
    settings: Settings = None,
) -> None:
    """Write a policy or an SB3 model as a policy file, or as ONNX."""
    from asobi.train.export import formats

    given = [("--env", env), ("--vecnormalize", vecnormalize), ("--rig", rig), *(("--set", s) for s in settings or ())]
    flags = [str(word) for pair in given if pair[1] for word in pair]
    command = shlex.join(["asobi", "export", policy, file.name, *flags])
    difference = formats.export(policy, file, env, environment_options(settings, rig), vecnormalize, command)
    print(
        f"Wrote {file}" + ("" if difference is None else f". Its actions are within {difference:.1e} of the model's.")
    )
