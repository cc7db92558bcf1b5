"""Fitting a torso's ellipse and a leg's circle to spots, to find the centre that lies behind the visible surface."""

from math import cos, inf, pi, sin, sqrt

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.perception.outlines import Spot, width
from asobi.physics.plane import Point, clamp, unit

# All assumed.
HALF_WIDTH = 0.17  # m, of an adult's torso without the arms
HALF_DEPTH = 0.12  # m
SIZE_STEP = 0.17  # the share by which a small or a large torso differs
HEADINGS = 8  # tried in half a turn
SHIFT_STEP = 0.025  # m between the sideways places tried
ARM = 0.04  # m off the ellipse: what a spot in front of it or beside it counts as, since it may be an arm
HOLE = 0.08  # m off the ellipse: the most that a spot behind it counts as
LEG_RADIUS = 0.06  # m


class Sample(Record):
    """A spot as seen along the line of sight to a body."""

    depth: float  # m
    side: float  # m to the left
    centre: float  # m, the depth at which it puts the centre of the ellipse being tried; -inf if it is beside that


@kernel
def _try_ellipse(samples: Rows[Sample], side: float, heading: float, size: float) -> tuple[float, float, float]:
    """The mean square misfit, the depth of the centre, and half the width of the shadow."""
    a, b, c, s = HALF_WIDTH * size, HALF_DEPTH * size, cos(heading), sin(heading)
    half = sqrt((a * c) ** 2 + (b * s) ** 2)
    skew, bulge = (a * a - b * b) * s * c / half, a * b / half
    total, count = 0.0, 0
    for sample in samples:
        across = (sample.side - side) / half
        sample.centre = -inf
        if abs(across) < 1.0:
            sample.centre = sample.depth - skew * across + bulge * sqrt(1.0 - across * across)
            total, count = total + sample.centre, count + 1
    if count == 0:
        return inf, 0.0, half
    depth = total / count
    for _ in range(2):
        total, count = 0.0, 0
        for sample in samples:
            if sample.centre > depth - ARM / 2.0:
                total, count = total + min(sample.centre, depth + HOLE), count + 1
        depth = total / count
    misfit = 0.0
    for sample in samples:
        misfit += clamp(sample.centre - depth, -ARM, HOLE) ** 2
    return misfit / len(samples), depth, half


@kernel
def fit_torso(
    samples: Rows[Sample], right: float, left: float, open_right: bool, open_left: bool
) -> tuple[Point, float]:
    """The centre, as depth + i side, and the r.m.s. misfit. Each sample's `centre` is left as that ellipse gives it.

    The outline spans the sides from `right` to `left`, and the body ends there only if that end is open. With both
    open, the middle is a good guess even for a walker, whose arms swing opposite ways.
    """
    middle, pull = (right + left) / 2.0, 0.15 if open_right and open_left else 0.01
    reach = 2 if open_right and open_left else 6
    least, best_side, best_heading, best_size = inf, middle, 0.0, 1.0
    for trial in range(-reach, reach + 3):
        side = middle + trial * SHIFT_STEP if trial <= reach else best_side
        size = 1.0 if trial <= reach else 1.0 + SIZE_STEP * (2 * (trial - reach) - 3)
        for turn in range(HEADINGS):
            misfit, _, half = _try_ellipse(samples, side, pi * turn / HEADINGS, size)
            spill = open_right * max(right - side + half, 0.0) + open_left * max(side + half - left, 0.0)
            cost = misfit + pull * (side - middle) ** 2 + 0.2 * spill**2 + 0.003 * (size - 1.0) ** 2
            if cost < least:
                least, best_side, best_heading, best_size = cost, side, pi * turn / HEADINGS, size
    misfit, depth, _ = _try_ellipse(samples, best_side, best_heading, best_size)
    return complex(depth, best_side), sqrt(misfit)


@kernel
def bend(samples: Rows[Sample], centre: float, tolerance: float) -> tuple[float, float, int]:
    """The r.m.s. distance from a straight line and from the ellipse, and the count, of the samples near the ellipse."""
    count, x, y, xx, xy, yy, misfit = 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for sample in samples:
        if sample.centre >= centre - tolerance:
            count, x, y = count + 1, x + sample.depth, y + sample.side
            xx, xy, yy = xx + sample.depth**2, xy + sample.depth * sample.side, yy + sample.side**2
            misfit += (sample.centre - centre) ** 2
    if count < 3:
        return 0.0, 0.0, count
    xx, xy, yy = xx - x * x / count, xy - x * y / count, yy - y * y / count
    return sqrt(max(xx - xy * xy / yy, 0.0) / count), sqrt(misfit / count), count


@kernel
def fit_leg(spots: Rows[Spot], first: int, last: int, open_right: bool, open_left: bool) -> Point:
    """The centre of a circle through the spots. If one end is hidden, the circle reaches on behind what hides it."""
    axis, seen = unit(spots[first].position + spots[last].position), width(spots, first, last)
    radius = max(seen / 2.0, LEG_RADIUS)
    side = (int(open_right) - int(open_left)) * (radius - seen / 2.0)
    depth = 0.0
    for index in range(first, last + 1):
        local = spots[index].position * axis.conjugate()
        depth += local.real + sqrt(max(radius**2 - (local.imag - side) ** 2, 0.0))
    return complex(depth / (last - first + 1), side) * axis
