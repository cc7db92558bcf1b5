"""A table of lidar errors for the fast worlds.

Sampling an error for each beam would cost more than casting the beam. A scan instead reads consecutive columns of a
fixed table, from a random start.
"""

import numpy as np
from numpy.typing import NDArray

from asobi.rigs.parts import BEAM_DROPOUT

ERROR_TABLE_STARTS = 2**14  # the number of columns at which a scan may start to read
RANGE_ERROR_ROW = 1


def error_table(range_error: float, noise: float, max_beams: int) -> NDArray[np.float32]:
    """Make the table. Row 0 holds standard normal numbers. Row 1 holds range errors in metres, or NaN for a lost beam.

    Args:
        range_error: The standard deviation of a range in metres, at `noise=1`.
        noise: The option that scales the errors and the chance of losing a beam.
        max_beams: The most columns that one scan reads.
    """
    random = np.random.default_rng(0)
    table = random.standard_normal((2, ERROR_TABLE_STARTS + max_beams), np.float32)
    table[RANGE_ERROR_ROW] *= range_error * noise
    lost = random.random(table.shape[1]) < BEAM_DROPOUT * noise
    table[RANGE_ERROR_ROW, lost] = np.nan
    return table
