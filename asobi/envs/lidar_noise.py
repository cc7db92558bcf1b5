"""The fast worlds read a lidar's errors from a table, since drawing one for each beam would cost more than the beam."""

import numpy as np
from numpy.typing import NDArray

from asobi.rigs.parts import BEAM_DROPOUT

ERRORS = 2**14  # places in the table at which a scan's may begin


def error_table(range_error: float, noise: float, most: int) -> NDArray[np.float32]:
    """Standard normal numbers in row 0. In row 1, a beam's error in metres, or NaN where it is lost.

    A scan reads up to `most` in a row.
    """
    random = np.random.default_rng(0)
    table = random.standard_normal((2, ERRORS + most), np.float32)
    table[1] *= range_error * noise
    table[1, random.random(table.shape[1]) < BEAM_DROPOUT * noise] = np.nan
    return table
