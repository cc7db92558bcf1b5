"""How far the arm may go, by the raw scan alone, whatever the tracker thinks."""

from math import atan2

import numpy as np
from numpy.typing import NDArray

from asobi.hardware.driving import Outlook
from asobi.rigs.darumasan import TIP_RADIUS, DarumasanRig

# All assumed.
DEEPEST = 0.2  # m beyond the nearest return in line, which leaves room for a player who bends back
LANE = 2 * TIP_RADIUS  # m to each side of the arm's line, within which a return is in line
HEAD_LANE = 0.12  # m, likewise for narrow things: a head is wider than its neck, and a turn takes time to stop
UNKNOWN_SHARE = 0.25  # of the beams along the arm that may have no reading
NARROWEST_TORSO = 0.2  # m. An adult's head is as long as this, and a child of 1.1 m is wider.
JUMP = 0.12  # m between neighbouring returns, from which they are of two things
NOSE = 0.1  # m by which something may be nearer at the arm's height than at the lidar's
END_POINTS = 3  # that are averaged at each end of a thing, against the noise

UNKNOWN = "the lidar has no reading along the arm"
NARROW = "what is before the arm is too narrow to be a torso"
TOO_DEEP = f"the arm would go over {DEEPEST} m into what is before it"


def permit_reach(asked: float, outlook: Outlook, rig: DarumasanRig) -> tuple[float, str]:
    """The extension that is allowed, and why, if it is less."""
    now, scan, then = outlook.now, outlook.scan, outlook.then
    arm, turn = rig.arm, then.facing / now.facing
    lidar = (then.position - now.position) / now.facing + turn * rig.lidar.position
    rays = turn * np.exp(1j * scan.angles)
    # From the robot's right to its left, even where the seam of an all-round scan is ahead.
    ahead = np.flatnonzero(rays.real > 0)
    ahead = ahead[np.argsort(rays.imag[ahead], kind="stable")]
    rays, ranges = rays[ahead], scan.ranges[ahead]
    corners = [complex(x, y) - lidar for x in (arm.x, arm.x + arm.max_extension) for y in (-LANE, LANE)]
    edges = [atan2(corner.imag, corner.real) for corner in corners]
    along = (min(edges) <= np.angle(rays)) & (np.angle(rays) <= max(edges))
    if not along.any() or np.isnan(ranges[along]).mean() > UNKNOWN_SHARE:
        return 0.0, UNKNOWN
    known = ~np.isnan(ranges)
    points = lidar + rays[known] * np.minimum(ranges[known], rig.lidar.max_range)
    gaps, aside = points.real - arm.x, np.abs(points.imag)
    things = np.cumsum(np.abs(np.diff(points, prepend=points[0])) > JUMP)
    nearest = float(gaps[aside <= LANE].min(initial=np.inf))
    # What is beside and behind the nearest thing in line is a player's own arm, as a rule.
    at_risk = (aside <= LANE) | ((aside <= HEAD_LANE) & (gaps < nearest))
    for thing in set(things[at_risk & (gaps < arm.max_extension + NOSE)].tolist()):
        if _width(points[things == thing]) < NARROWEST_TORSO:
            return 0.0, NARROW
    deepest = max(nearest + DEEPEST, 0.0)
    return (asked, "") if asked <= deepest else (deepest, TOO_DEEP)


def _width(points: NDArray[np.complex128]) -> float:
    return float(abs(points[:END_POINTS].mean() - points[-END_POINTS:].mean()))
