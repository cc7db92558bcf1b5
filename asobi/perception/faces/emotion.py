"""The map from six signals to pleasure and arousal (the FORPHEUS paper, 3.3), and its fit to questionnaires."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, FiniteFloat, ValidationError

from asobi.core.errors import AsobiError
from asobi.core.files import reserved, write_whole
from asobi.core.table import read_table, read_text

Array = NDArray[np.float64]

SIGNALS = ("rally", "ball_speed", "smile", "seriousness", "pulse_change", "blinks")
FEELINGS = ("pleasure", "arousal")
FREE = np.array([(1, 1, 1, 0, 1, 0), (1, 1, 0, 1, 0, 1)], bool)
"""The paper sets the other elements to zero."""
ASSUMED = np.array([(0.007, 0.01, 0.7, 0.0, -0.009, 0.0), (-0.003, 0.04, 0.0, 0.9, 0.0, -0.05)])
"""The paper's figures are not published. These are rounded from a fit to simulated beginners."""

MOST, STEP = 2, 0.2  # an answer is from -2 to 2, and each step of it is so much of a feeling that spans -1 to 1
FEWEST = 12  # answers
RANGES = {
    "rally": (0, 1000),
    "ball_speed": (0, 40),
    "smile": (0, 1),
    "seriousness": (0, 1),
    "pulse_change": (-100, 100),
}
RANGES |= {"blinks": (0, 5), **dict.fromkeys(FEELINGS, (-MOST, MOST))}

Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class Stored(BaseModel):
    format: Literal[1]
    pleasure: Row
    arousal: Row


class Fit(NamedTuple):
    matrix: Array
    answers: int
    explained: Array
    """For each feeling, the share of the answers' squares that the map foresees when each is left out of the fit."""


def fit_answers(changes: Array, answers: Array) -> Fit:
    """Each row has the change in the signals from one rally to the next, and what the player said of it."""
    if len(answers) < FEWEST:
        raise AsobiError(f"the map needs at least {FEWEST} answers after a first rally, and there are {len(answers)}")
    matrix = np.zeros(FREE.shape)
    explained = np.zeros(len(FEELINGS))
    for feeling, (free, said) in enumerate(zip(FREE, STEP * answers.T, strict=True)):
        if not said.any():
            raise AsobiError(f"every answer on {FEELINGS[feeling]} is 0, so there is nothing to fit")
        solver = np.linalg.pinv(inputs := changes[:, free])
        matrix[feeling, free] = solver @ said
        unseen = (said - inputs @ solver @ said) / np.maximum(1 - np.einsum("ij,ji->i", inputs, solver), 1e-6)
        explained[feeling] = 1 - (unseen @ unseen) / (said @ said)
    return Fit(matrix, len(answers), explained)


def fit_map(paths: Sequence[Path]) -> Fit:
    """Each file is one player's, with a row for each rally in order. The first row's answers are not used."""
    tables = list(map(_read_answers, paths))
    if len({path.resolve() for path in paths}) < len(paths):
        raise AsobiError("a file is given twice, so its answers could not be left out of the fit")
    changes = np.vstack([np.diff(table[:, : len(SIGNALS)], axis=0) for table in tables])
    return fit_answers(changes, np.vstack([table[1:, len(SIGNALS) :] for table in tables]))


def _read_answers(path: Path) -> Array:
    table = read_table(path, dict.fromkeys(RANGES, "") | {"ball_speed": "m/s"})
    columns = {name: table.numbers(name) for name in (*SIGNALS, *FEELINGS)}
    for name, values in columns.items():
        low, high = RANGES[name]
        if len(rows := np.flatnonzero((values < low) | (values > high))):
            raise table.error(int(rows[0]), f"{name} is {values[rows[0]]:g}, and must be from {low} to {high}")
    return np.column_stack(list(columns.values()))


def write_map(path: Path, matrix: Array) -> None:
    rows = dict(zip(FEELINGS, matrix.round(5).tolist(), strict=True))
    with reserved(path):
        write_whole(path, json.dumps({"format": 1, **rows}) + "\n")


def read_map(path: Path) -> Array:
    try:
        stored = Stored.model_validate_json(read_text(path.expanduser()))
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",) and isinstance(problem["input"], int) and problem["input"] > 1:
            raise AsobiError(f"{path} is in format {problem['input']}, and this asobi reads 1; upgrade it") from error
        cause = f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
        raise AsobiError(f"{path} is not a map from 'asobi fit emotion': {cause}") from error
    return np.array([stored.pleasure, stored.arousal])
