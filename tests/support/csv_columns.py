"""TODO"""

from pathlib import Path

import numpy as np

from asobi.core.table import read_table
from asobi.perception.table_tennis.flight_prediction import Array


def columns(path: Path, names: list[str]) -> Array:
    table = read_table(path, dict.fromkeys(names, ""))
    return np.column_stack([table.numbers(name) for name in names])
