"""Finding people in one scan, with no model of the background."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import unknown
from asobi.core.kernel import kernel
from asobi.core.records import Rows
from asobi.perception.lidar.legs import Leg, find_legs
from asobi.perception.lidar.scan import Scan
from asobi.perception.lidar.segmentation import Body, Outline, Spot, find_outlines
from asobi.perception.lidar.shape_fitting import Sample
from asobi.perception.lidar.torsos import find_torsos
from asobi.physics.geometry import norm

Sees = Literal["torsos", "legs", "either"]
_SEES = get_args(Sees)

# Both assumed.
APART = 0.28  # m between the centres of two people, at least ...
DOUBT_APART = 0.45  # m ... or this if one of them is in doubt


@kernel
def _drop_doubles(bodies: Rows[Body], kept: Rows[Body]) -> int:
    count = 0
    for sure in (True, False):
        for index in range(len(bodies)):
            alone = bodies[index].sure == sure
            for other in kept[:count]:
                alone = alone and norm(other.centre - bodies[index].centre) > (APART if sure else DOUBT_APART)
            if alone:
                kept[count] = bodies[index]
                count += 1
    return count


def find_bodies(spots: Rows[Spot], outlines: Rows[Outline], sees: Sees) -> Rows[Body]:
    """Everything that could be a person, the sure ones first."""
    if sees not in _SEES:
        raise unknown("value of sees", sees, _SEES)
    taken = np.zeros(len(outlines), bool)
    bodies = Body.zeros(2 * len(outlines))
    count = 0
    if sees != "legs":
        order = np.argsort(outlines["first"] - outlines["last"], kind="stable")
        count = find_torsos(
            spots, outlines, order, sees == "either", taken, taken.copy(), Sample.zeros(len(spots)), bodies
        )
    if sees != "torsos":
        count += find_legs(spots, outlines, sees == "either", taken, Leg.zeros(len(outlines)), bodies[count:])
    kept = Body.zeros(count)
    alone: Rows[Body] = kept[: _drop_doubles(bodies[:count], kept)]
    return alone


def find_people(scan: Scan, sees: Sees = "either") -> NDArray[np.complex128]:
    """The centres of the people in a scan, as x + iy in metres in the lidar's frame.

    `sees` says what is at the lidar's height. Knowing it gives fewer mistakes and better centres than "either".
    """
    bodies = find_bodies(*find_outlines(scan), sees)
    return np.asarray(bodies["centre"][bodies["sure"]])
