"""Reads numbers from the CSV files of the public data sets."""

from pathlib import Path

import numpy as np

from asobi.core.table import read_table
from asobi.perception.table_tennis.flight_prediction import Array


def read_columns(path: Path, names: list[str]) -> Array:
    """Return the named columns, as an array of shape (rows, names)."""
    table = read_table(path, dict.fromkeys(names, ""))
    return np.column_stack([table.numbers(name) for name in names])
