"""One sweep of a 2D lidar."""

from dataclasses import dataclass
from math import tau

import numpy as np
from numpy.typing import NDArray

from asobi.core.records import Floats, Indices

ERROR_CODES = 0.02  # m; Hokuyo's codes reach 0.019, and some drivers pass them on with a minimum range of zero


@dataclass(frozen=True)
class Scan:
    """One sweep of a level lidar, in seconds, radians and metres."""

    time: float  # s, at the middle of the sweep
    first_angle: float  # rad, anticlockwise from the lidar's x axis
    step: float  # rad from one beam to the next; negative for a clockwise sweep
    ranges: Floats  # m; as in ROS's REP 117, +inf is nothing in range, -inf is too close, and NaN is no reading
    beam_interval: float = 0.0  # s from one beam to the next; negative if the last one was measured first

    @property
    def angles(self) -> NDArray[np.float64]:
        """Of each beam, in radians."""
        return self.first_angle + self.step * np.arange(len(self.ranges), dtype=np.float64)

    def beams_at(self, bearings: NDArray[np.float64]) -> Indices:
        """The number of the beam that is nearest to each bearing (rad); past the last, if it is outside the sweep."""
        steps = ((bearings - self.first_angle) / self.step + 0.5) % (tau / abs(self.step))
        return steps.astype(np.int64)


def clean_ranges(raw: NDArray[np.floating], range_min: float, range_max: float) -> Floats:
    """A `LaserScan`'s ranges as a `Scan` holds them. They and the limits are in metres.

    Drivers mark a lost beam with NaN, zero, -inf or a small error code, and no return with +inf or the maximum or more.
    """
    ranges = np.array(raw, np.float32)
    ranges[~(ranges > max(ERROR_CODES, range_min))] = np.nan
    if range_max > ERROR_CODES:  # some leave it unset
        ranges[ranges >= range_max] = np.inf
    return ranges
