"""Drawing triangles with a depth buffer, for pictures that need no physics engine."""

from math import ceil, floor

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Indices


@kernel
def rasterise(points: NDArray[np.float64], triangles: Indices, depths: NDArray[np.float64], nearest: Indices) -> None:
    """Write the index of the nearest triangle at each pixel into the image `nearest`, and its depth into `depths`.

    Each row of `points` is a column and a row in pixels, and a depth. Each row of `triangles` indexes three points.
    A pixel is left as it is if no triangle there is nearer than its depth.
    """
    height, width = depths.shape
    for index in range(len(triangles)):
        ax, ay, a_depth = points[triangles[index, 0]]
        bx, by, b_depth = points[triangles[index, 1]]
        cx, cy, c_depth = points[triangles[index, 2]]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if not area:
            continue
        for row in range(max(ceil(min(ay, by, cy)), 0), min(floor(max(ay, by, cy)) + 1, height)):
            for column in range(max(ceil(min(ax, bx, cx)), 0), min(floor(max(ax, bx, cx)) + 1, width)):
                a_weight = ((bx - column) * (cy - row) - (by - row) * (cx - column)) / area
                b_weight = ((cx - column) * (ay - row) - (cy - row) * (ax - column)) / area
                c_weight = 1 - a_weight - b_weight
                depth = a_weight * a_depth + b_weight * b_depth + c_weight * c_depth
                if min(a_weight, b_weight, c_weight) > -1e-9 and depth < depths[row, column]:
                    depths[row, column] = depth
                    nearest[row, column] = index
