"""The work of `asobi fit separator`: fitting the goalie's separating line to a user's logs of shots."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from asobi.baselines.goalie import Separator, fit_separator, recorded_tracks
from asobi.core.errors import AsobiError
from asobi.core.files import check_does_not_exist, reserved
from asobi.core.registry import find_entry
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.file import ControllerConfig, make_controller, write_policy


def fit_separator_to_logs(
    logs: Sequence[Path], env_id: str, options: Mapping[str, Any], out: Path | None, command: str
) -> tuple[Separator, int]:
    """Fit the line, and return it with the number of shots.

    Args:
        logs: The files of recorded shots.
        env_id: One of the goalie's environments.
        options: That environment's options.
        out: If given, a new policy file, which gets the environment's baseline with the fitted line.
        command: The command line, which is stored in that file.
    """
    entry = find_entry(env_id)
    if entry.game.name != "goalie":
        raise AsobiError(f"the separator is the goalie's, and {entry.id} is {entry.game.name}'s")
    if out and out.suffix != ".safetensors":
        raise AsobiError(f"a policy file's name ends in .safetensors, and {out} does not")
    check_does_not_exist(out)
    tracks = [track for log in logs for track in recorded_tracks(log)]
    line = fit_separator(tracks)
    if out:
        batch = make_batch_env(entry.id, 1, "fast", options).batch
        fitted = make_controller(entry.baseline, {"separator_speed": line.speed, "separator_slope": line.slope}, batch)
        with reserved(out):
            write_policy(out, ControllerConfig(name=entry.baseline, parameters=dict(fitted.parameters)), batch, command)
    return line, len(tracks)
