"""The checkpoint: one file of tensors and plain values, from which a run carries on. See docs/files.md."""

import pickle
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from asobi.core.errors import AsobiError
from asobi.core.files import replacing
from asobi.train.run import Run

FORMAT = 1
CHECKPOINT_FILE = "checkpoint.pt"
DIVERGED = "training diverged; try a lower learning_rate. The files hold the last sound state"

Curve = list[dict[str, float]]
Progress = Callable[[int, float | None], None]
"""Told the steps so far, and the share of recent episodes that succeeded."""


@dataclass(frozen=True)
class Checkpoint:
    run: Run
    learner: dict[str, Any]
    curve: Curve
    """The learning curve so far: `steps`, `seconds`, `return` and each metric, at each point."""


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    contents = {
        "format": FORMAT,
        "run": asdict(checkpoint.run),
        "learner": checkpoint.learner,
        "curve": checkpoint.curve,
    }
    with replacing(path) as scratch:
        torch.save(contents, scratch)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        contents = torch.load(path, map_location="cpu", weights_only=True)
        if contents["format"] > FORMAT:
            raise AsobiError(
                f"{path} is in format {contents['format']}, newer than this asobi's {FORMAT}; upgrade asobi"
            )
        return Checkpoint(Run(**contents["run"]), contents["learner"], contents["curve"])
    except (pickle.UnpicklingError, RuntimeError, OSError, EOFError, KeyError, IndexError, TypeError) as error:
        raise AsobiError(f"{path} is truncated, or not an asobi checkpoint") from error
