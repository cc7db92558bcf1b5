"""Means with 95 % confidence intervals."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

_UPPER_QUANTILE = 0.975  # of a two-sided 95 % interval

MetricValues = NDArray[Any]
"""One metric's value in each episode. Its dtype is that of the report's field. NaN means that an episode has none."""


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95 % confidence interval. A field is None if too few episodes define it."""

    mean: float | None
    low: float | None
    high: float | None


def is_binary(values: MetricValues) -> bool:
    """Whether the values are yes-or-no outcomes, so that their mean is a proportion.

    They are if they are booleans, or if they are zeros and ones with some NaN. For example, the goalie's `save` is NaN
    where a shot was not on goal.
    """
    if values.dtype == np.bool_:
        return True
    defined = values[~np.isnan(values)]
    return 0 < len(defined) < len(values) and bool(np.isin(defined, (0, 1)).all())


def estimate_mean(values: MetricValues) -> Estimate:
    """Estimate the mean of the values that are not NaN, with Wilson's interval if they are binary, or Student's."""
    defined = values[~np.isnan(values)]
    return _wilson_interval(defined) if is_binary(values) else _student_interval(defined)


def _wilson_interval(outcomes: MetricValues) -> Estimate:
    count = len(outcomes)
    proportion = float(outcomes.mean())
    z = float(ndtri(_UPPER_QUANTILE))
    centre = (proportion + z**2 / (2 * count)) / (1 + z**2 / count)
    half_width = z * sqrt(proportion * (1 - proportion) / count + z**2 / (4 * count**2)) / (1 + z**2 / count)
    # Rounding must not move a bound outside [0, 1], or past the mean.
    low = min(max(centre - half_width, 0.0), proportion)
    high = max(min(centre + half_width, 1.0), proportion)
    return Estimate(proportion, low, high)


def _student_interval(values: MetricValues) -> Estimate:
    count = len(values)
    if count == 0:
        return Estimate(None, None, None)
    if count == 1:
        return Estimate(float(values[0]), None, None)
    mean = float(values.mean())
    half_width = float(stdtrit(count - 1, _UPPER_QUANTILE) * values.std(ddof=1) / sqrt(count))
    return Estimate(mean, mean - half_width, mean + half_width)
