"""Fitting a torso's ellipse and a leg's circle to spots, to find the centre that lies behind the visible surface."""

from math import inf, pi, sqrt

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.perception.lidar.segmentation import Spot, width
from asobi.physics.geometry import Point, direction, unit

# An adult's build; all assumed.
HALF_WIDTH = 0.17  # m, of the torso without the arms
HALF_DEPTH = 0.12  # m
SHOULDER = 0.22  # m from the centre to the middle of an arm, sideways
SWING = 0.12  # m that an arm moves fore and aft
ARM_RADIUS = 0.04  # m
LEG_RADIUS = 0.06  # m

# The ellipses tried; all assumed.
HEADINGS = 10  # in half a turn
SIZE_STEP = 0.11  # the share by which a small or a large torso differs
SHIFT_STEP = 0.03  # m between places, across the line of sight ...
SHIFTS = 4  # ... and how many to each side of the middle, unless both ends stand clear

# The cost of an ellipse, in m²; all fitted to ray-cast people.
ARM_MISFIT = 0.035  # m off the ellipse that a spot counts as, if it is where an arm can be
WORST_MISFIT = 0.07  # m, the most that any spot counts as
IN_FRONT = 0.025  # m before the ellipse, beyond which a spot has no say in its depth
SHIFT_COST = 0.01  # per m² from the middle of the outline
SPILL_COST = 0.3  # per m² that the ellipse reaches past an open end
ARMLESS_COST = 0.25  # per m² by which no spot is as far out as an arm
SIZE_COST = 0.0075  # per square share


class Sample(Record):
    """A spot as seen along the line of sight to a body."""

    depth: float  # m
    side: float  # m to the left
    width: float  # m
    centre: float  # m, the depth at which it puts the centre of the ellipse being tried; -inf if it is beside that


@kernel
def _try_ellipse(samples: Rows[Sample], side: float, facing: Point, size: float) -> tuple[float, float, float, float]:
    """The mean square misfit, the best depth, half the width as seen, and how far the samples fall short of an arm."""
    a = HALF_WIDTH * size
    b = HALF_DEPTH * size
    half = sqrt((a * facing.real) ** 2 + (b * facing.imag) ** 2)
    skew = (b * b - a * a) * facing.real * facing.imag / half
    bulge = a * b / half
    per_half = 1.0 / half
    total = 0.0
    count = 0
    for index in range(len(samples)):
        sample = samples[index]
        across = (sample.side - side) * per_half
        sample.centre = -inf
        if abs(across) < 1.0:
            sample.centre = sample.depth - skew * across + bulge * sqrt(1.0 - across * across)
            total = total + sample.centre
            count = count + 1
    if count == 0:
        return inf, 0.0, half, 0.0
    depth = total / count
    for margin in (0.0, IN_FRONT):
        total = 0.0
        count = 0
        for index in range(len(samples)):
            if samples[index].centre >= depth - margin - 1e-9:
                total = total + min(samples[index].centre, depth + WORST_MISFIT)
                count = count + 1
        depth = total / count
    misfit = 0.0
    short = inf
    for index in range(len(samples)):
        sample = samples[index]
        off = sample.centre - depth
        arm = inf
        local = complex(sample.depth - depth, sample.side - side) * facing.conjugate()
        short = min(short, (SHOULDER + ARM_RADIUS) * size - abs(local.imag))
        if off < -ARM_MISFIT:
            ahead = abs(local.real) - SWING - ARM_RADIUS
            aside = abs(abs(local.imag) - SHOULDER * size) - ARM_RADIUS
            arm = ARM_MISFIT**2 + max(ahead, 0.0) ** 2 + max(aside, 0.0) ** 2
        misfit += min(off * off, min(arm, WORST_MISFIT**2))
    return misfit / len(samples), depth, half, max(short, 0.0)


@kernel
def fit_torso(samples: Rows[Sample], open_right: bool, open_left: bool, clear: bool) -> tuple[Point, float]:
    """The centre, as depth + i side, and the r.m.s. misfit. Each sample's `centre` is left as that ellipse gives it.

    The body ends where its samples do only at an open end. If both are `clear`, the centre is in the middle, even
    for a walker, whose arms swing opposite ways.
    """
    right = samples[0].side - samples[0].width / 2.0
    left = samples[-1].side + samples[-1].width / 2.0
    shifts = 0 if clear else SHIFTS
    middle = (right + left) / 2.0
    turn = direction(pi / HEADINGS)
    least = inf
    best_side = middle
    best_facing = 1.0 + 0.0j
    best_size = 1.0
    for trial in range(-shifts, shifts + 3):  # each place at the usual size, and then the best one smaller and larger
        side = middle + trial * SHIFT_STEP if trial <= shifts else best_side
        size = 1.0 if trial <= shifts else 1.0 - SIZE_STEP if trial == shifts + 1 else 1.0 + SIZE_STEP
        facing = 1.0 + 0.0j
        for _ in range(HEADINGS):
            misfit, _, half, short = _try_ellipse(samples, side, facing, size)
            spill = open_right * max(right - side + half, 0.0) + open_left * max(side + half - left, 0.0)
            cost = misfit + SHIFT_COST * (side - middle) ** 2 + SPILL_COST * spill**2 + SIZE_COST * (size - 1.0) ** 2
            cost += ARMLESS_COST * (open_right and open_left) * short**2
            if cost < least:
                least = cost
                best_side = side
                best_facing = facing
                best_size = size
            facing *= turn
    misfit, depth, _, _ = _try_ellipse(samples, best_side, best_facing, best_size)
    return complex(depth, best_side), sqrt(misfit)


@kernel
def fit_line(samples: Rows[Sample], nearest_centre: float) -> float:
    """The r.m.s. distance in depth from a straight line, of the samples whose `centre` is at least that far."""
    count = 0
    x = 0.0
    y = 0.0
    xx = 0.0
    xy = 0.0
    yy = 0.0
    for index in range(len(samples)):
        sample = samples[index]
        if sample.centre >= nearest_centre:
            count = count + 1
            x = x + sample.depth
            y = y + sample.side
            xx = xx + sample.depth**2
            xy = xy + sample.depth * sample.side
            yy = yy + sample.side**2
    if count < 3:
        return 0.0
    xx = xx - x * x / count
    xy = xy - x * y / count
    yy = yy - y * y / count
    return sqrt(max(xx - xy * xy / yy, 0.0) / count)


@kernel
def fit_leg(spots: Rows[Spot], first: int, last: int, right: float, left: float) -> Point:
    """The centre of a circle through the spots. It reaches on past an end that has no clearance, `right` or `left`."""
    axis = unit(spots[first].position + spots[last].position)
    seen = width(spots, first, last)
    radius = max(seen / 2.0, LEG_RADIUS)
    side = (int(right > 0.0) - int(left > 0.0)) * (radius - seen / 2.0)
    depth = 0.0
    for index in range(first, last + 1):
        local = spots[index].position * axis.conjugate()
        depth += local.real + sqrt(max(radius**2 - (local.imag - side) ** 2, 0.0))
    return complex(depth / (last - first + 1), side) * axis
