"""`asobi export`, which writes a policy in another format."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from asobi.cli.common import RigOption, SetOption, environment_options

POLICY_HELP = (
    "A built-in policy or a file. For an environment of several parts, give one for each part, joined by +. "
    "Or a Stable-Baselines3 model's .zip, which you must trust: reading it can run code."
)


def export(
    policy: Annotated[str, Argument(metavar="POLICY", help=POLICY_HELP)],
    file: Annotated[Path, Argument(metavar="FILE", help="A new .safetensors or .onnx file.")],
    env: Annotated[str | None, Option(help="The policy's environment. A policy file names its own.")] = None,
    vecnormalize: Annotated[Path | None, Option(metavar="FILE", help="The model's saved VecNormalize.")] = None,
    rig: RigOption = None,
    settings: SetOption = None,
) -> None:
    """Write a policy or an SB3 model as a policy file, or as ONNX."""
    from asobi.train.export import formats

    # The new file records the command that made it.
    flags = [("--env", env), ("--vecnormalize", vecnormalize), ("--rig", rig)]
    flags += [("--set", pair) for pair in settings or ()]
    command = ["asobi", "export", policy, file.name]
    for flag, value in flags:
        if value:
            command += [flag, str(value)]

    options = environment_options(settings, rig)
    action_error = formats.export(policy, file, env, options, vecnormalize, shlex.join(command))
    if action_error is None:
        print(f"Wrote {file}")
    else:
        print(f"Wrote {file}. Its actions are within {action_error:.1e} of the model's.")
