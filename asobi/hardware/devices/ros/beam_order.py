"""Finds whether a lidar that sees all round lists its beams in the order in which it measured them.

`LaserScan` says that it must. But Slamtec's lidars turn clockwise, and sllidar_node lists their beams backwards under a
positive `time_increment`. Nothing in a message shows that, and de-skewing in the wrong order doubles the error.

The ranges do show it. The lidar never stops turning, so the beams that it measures first follow straight on from the
last of the sweep before, in direction and in time, and see the same thing. Those at the other end of the list come a
whole sweep later, and see something else if the robot has turned.
"""

import numpy as np

from asobi.core.records import Floats

# All assumed.
_END_BEAMS = 3  # at each end of a scan, which must all have changed, so that a lost beam counts for nothing
_NOISE = 0.02  # m by which two ranges of the same thing are taken to differ, at least
_CONTRAST = 3.0  # times as much as one end has changed, by which the other must have
_FAR = 100.0  # m, which stands for nothing in range
_ENOUGH_VOTES = 3
_MOST_VOTES = 8  # that are remembered, so that a wrong belief is soon put right


class BeamOrder:
    def __init__(self) -> None:
        self._votes = 0

    @property
    def sign(self) -> int:
        """1 if the first beam is measured first, -1 if the last one is, and 0 until the scans have shown which."""
        return int(np.sign(self._votes)) if abs(self._votes) >= _ENOUGH_VOTES else 0

    def observe(self, before: Floats, after: Floats) -> None:
        """Take the ranges of two sweeps in a row."""
        # A beam is compared with both sides of the seam, or an edge that crept across it would pass for evidence.
        gaps = np.abs(_ends(after)[:, None] - _ends(before))
        first, last = gaps.reshape(2, -1).min(axis=1).clip(min=_NOISE)  # NaN, and so no vote, if a beam has no reading
        vote = int(last > _CONTRAST * first) - int(first > _CONTRAST * last)
        self._votes = min(max(self._votes + vote, -_MOST_VOTES), _MOST_VOTES)


def _ends(ranges: Floats) -> Floats:
    return np.concatenate([ranges[:_END_BEAMS], ranges[-_END_BEAMS:]]).clip(0, _FAR)
