"""Means with 95 % intervals."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

_QUANTILE = 0.975


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95 % interval. A value that too few episodes define is `None`."""

    mean: float | None
    low: float | None
    high: float | None


def are_flags(values: NDArray[Any]) -> bool:
    """Booleans; or zeros and ones with gaps, as `save` has where a shot was not on goal."""
    known = values[~np.isnan(values)]
    return values.dtype == np.bool_ or (0 < len(known) < len(values) and bool(np.isin(known, (0, 1)).all()))


def estimate(values: NDArray[Any]) -> Estimate:
    """Wilson's interval for flags, and Student's for numbers, among which NaN means "none in this episode"."""
    known = values[~np.isnan(values)]
    if are_flags(values):
        count = len(known)
        share = float(known.mean())
        z = float(ndtri(_QUANTILE))
        centre = (share + z**2 / (2 * count)) / (1 + z**2 / count)
        half = z * sqrt(share * (1 - share) / count + z**2 / (4 * count**2)) / (1 + z**2 / count)
        return Estimate(share, min(max(centre - half, 0.0), share), max(min(centre + half, 1.0), share))
    if len(known) < 2:
        return Estimate(float(known[0]) if len(known) else None, None, None)
    mean = float(known.mean())
    half = float(stdtrit(len(known) - 1, _QUANTILE) * known.std(ddof=1) / sqrt(len(known)))
    return Estimate(mean, mean - half, mean + half)
