"""Finding people in one scan, with no model of the background."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import unknown_name_error
from asobi.core.kernel import kernel
from asobi.core.records import Rows
from asobi.perception.lidar.legs import Leg, find_legs
from asobi.perception.lidar.scan import Scan
from asobi.perception.lidar.segmentation import Candidate, segment_scan
from asobi.perception.lidar.shape_fitting import LocalPoint
from asobi.perception.lidar.torsos import find_torsos
from asobi.physics.geometry import norm

Sees = Literal["torsos", "legs", "either"]
"""The part of a person that is at the lidar's height."""
_SEES_VALUES = get_args(Sees)

# The least distance between the centres of two people. Both are assumed.
MIN_SPACING = 0.28  # m
MIN_WEAK_SPACING = 0.45  # m, if one of the candidates is not confident


@kernel
def _suppress_duplicates(candidates: Rows[Candidate], kept: Rows[Candidate]) -> int:
    """Copy to `kept` each candidate that is not too near a kept one, the confident ones first. Return their number."""
    count = 0
    for confident in (True, False):
        min_spacing = MIN_SPACING if confident else MIN_WEAK_SPACING
        for index in range(len(candidates)):
            keep = candidates[index].confident == confident
            for other in kept[:count]:
                keep = keep and norm(other.centre - candidates[index].centre) > min_spacing
            if keep:
                kept[count] = candidates[index]
                count += 1
    return count


def find_candidates(scan: Scan, sees: Sees) -> Rows[Candidate]:
    """Return everything in a scan that could be a person, the confident candidates first."""
    points, segments = segment_scan(scan)
    if sees not in _SEES_VALUES:
        raise unknown_name_error("value of sees", sees, _SEES_VALUES)
    expect_both = sees == "either"
    used = np.zeros(len(segments), bool)
    candidates = Candidate.zeros(2 * len(segments))
    count = 0
    if sees != "legs":
        largest_first = np.argsort(segments["first"] - segments["last"], kind="stable")
        members = np.zeros(len(segments), bool)
        local_points = LocalPoint.zeros(len(points))
        count = find_torsos(points, segments, largest_first, expect_both, used, members, local_points, candidates)
    if sees != "torsos":
        count += find_legs(points, segments, expect_both, used, Leg.zeros(len(segments)), candidates[count:])
    kept = Candidate.zeros(count)
    count = _suppress_duplicates(candidates[:count], kept)
    distinct: Rows[Candidate] = kept[:count]
    return distinct


def find_people(scan: Scan, sees: Sees = "either") -> NDArray[np.complex128]:
    """Return the centres of the people in a scan, as x + iy in metres in the lidar's frame.

    `sees` says what is at the lidar's height: "torsos", "legs" or "either". The first two give fewer mistakes and
    better centres.
    """
    candidates = find_candidates(scan, sees)
    return np.asarray(candidates["centre"][candidates["confident"]])
