"""The checkpoint: one file of tensors and plain values, from which a run is resumed. See docs/files.md."""

import json
import pickle
from collections.abc import Callable
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, NotRequired, TypedDict
from zipfile import BadZipFile, ZipFile

import torch
from pydantic import TypeAdapter

from asobi.core.errors import AsobiError
from asobi.core.files import write_atomically
from asobi.train.migrations import migrated
from asobi.train.run import Run

FORMAT = 3
CHECKPOINT_FILE = "checkpoint.pt"
DIVERGED = "training diverged; try a lower learning_rate. The files hold the last sound state"

Curve = list[dict[str, float]]
Progress = Callable[[int, float | None], None]
"""A callback that takes the steps so far, and the share of recent episodes that succeeded."""


class LearnerState(TypedDict):
    """All that training has changed."""

    steps: int
    parameters: dict[str, Any]
    """The state dictionaries of the networks and their optimisers."""
    normalisation: dict[str, torch.Tensor]
    # Only SAC has the rest.
    temperature: NotRequired[torch.Tensor]
    replay: NotRequired[dict[str, torch.Tensor]]
    replay_position: NotRequired[int]


@dataclass(frozen=True)
class Checkpoint:
    run: Run
    """The options of a checkpoint that was read may be a stranger's. Only `Run.resumed` makes them safe to use."""
    learner: LearnerState
    curve: Curve
    """The learning curve so far: `steps`, `seconds`, `return` and each metric, at each point."""


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    contents = {
        "format": FORMAT,
        "run": asdict(checkpoint.run.shareable()),
        "learner": checkpoint.learner,
        "curve": checkpoint.curve,
    }
    serialised = BytesIO()  # torch's own writer does not say why a write failed
    torch.save(contents, serialised)
    write_atomically(path, serialised.getvalue())


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint in any released format."""
    try:
        with ZipFile(path) as archive:
            damaged_member = archive.testzip()  # torch writes checksums, and does not check them
        if damaged_member:
            raise BadZipFile(damaged_member)
        contents = torch.load(path, map_location="cpu", weights_only=True)
        if contents["format"] <= FORMAT:
            contents = migrated(contents)
            run = TypeAdapter(Run).validate_json(json.dumps(contents["run"]))
            curve = TypeAdapter(list[dict[str, int | float]]).validate_python(contents["curve"])
            return Checkpoint(run, contents["learner"], curve)
    except (
        BadZipFile,
        pickle.UnpicklingError,
        RuntimeError,
        OSError,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise AsobiError(f"{path} is truncated or damaged, or not an asobi checkpoint") from error
    raise AsobiError(f"{path} is in format {contents['format']}, newer than this asobi's {FORMAT}; upgrade asobi")
