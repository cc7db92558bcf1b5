"""From a lidar's own angles to the robot's."""

from math import pi, radians, remainder, tau

import numpy as np

from asobi.perception.lidar.scan import Scan
from asobi.rigs.parts import Lidar


def aligned(scan: Scan, lidar: Lidar, turn_rate: float) -> Scan:
    """`scan` with the robot's own axes, though still from the lidar, as if all of it were made at its middle.

    Beams outside the rig's field of view become unknown, and so do those that were too close to measure.
    """
    sense, count = -1 if lidar.upside_down else 1, len(scan.ranges)
    middle = remainder(radians(lidar.yaw) + sense * (scan.first_angle + scan.step * (count - 1) / 2), tau)
    ranges = np.where(scan.ranges == -np.inf, np.float32(np.nan), scan.ranges)
    edge_of_view = (radians(lidar.field_of_view) + abs(scan.step)) / 2
    if edge_of_view < min(pi, abs(middle) + abs(scan.step) * (count - 1) / 2):
        bearings = middle + sense * scan.step * (np.arange(count) - (count - 1) / 2)
        ranges = np.where(np.abs((bearings + pi) % tau - pi) <= edge_of_view, ranges, np.float32(np.nan))
    step = sense * scan.step + turn_rate * scan.beam_interval
    return Scan(scan.time, middle - step * (count - 1) / 2, step, ranges, scan.beam_interval)
