"""Fitting an ellipse to a torso and a circle to a leg, to find the centre that lies behind the visible surface."""

from math import inf, pi, sqrt

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.perception.lidar.segmentation import ScanPoint, apparent_width
from asobi.physics.geometry import Point, direction, unit

# An adult's dimensions. These are all assumed.
TORSO_HALF_WIDTH = 0.17  # m, without the arms
TORSO_HALF_DEPTH = 0.12  # m
ARM_OFFSET = 0.22  # m sideways from the torso's centre to the middle of an arm
ARM_SWING = 0.12  # m that an arm moves forwards and backwards
ARM_RADIUS = 0.04  # m
LEG_RADIUS = 0.06  # m

# The grid of ellipses that is searched. These are all assumed.
HEADINGS = 10  # in half a turn
SIZE_STEP = 0.11  # the fraction by which a small or a large torso differs from the usual one
SHIFT_STEP = 0.03  # m between positions, across the line of sight
SHIFTS = 4  # positions to each side of the middle; an isolated body is tried only in the middle

# The cost of an ellipse, which is in m². These were all fitted to ray-cast people.
ARM_RESIDUAL = 0.035  # m, the residual that is given to a point which lies where an arm can be
MAX_RESIDUAL = 0.07  # m; larger residuals are capped at this
FRONT_MARGIN = 0.025  # m; a point that is farther in front of the ellipse does not affect the ellipse's depth
SHIFT_COST = 0.01  # per m² of distance from the middle of the points
OVERHANG_COST = 0.3  # per m² that the ellipse reaches past an open end
MISSING_ARM_COST = 0.25  # per m² by which the outermost point falls short of where an arm should be
SIZE_COST = 0.0075  # per squared fraction of size


class LocalPoint(Record):
    """A scan point in the frame of the line of sight to a body."""

    depth: float  # m along the line of sight
    lateral: float  # m to the left
    width: float  # m
    centre_depth: float  # m, the depth that it implies for the centre of the latest ellipse; -inf if it is beside that


@kernel
def _refine_depth(points: Rows[LocalPoint], depth: float) -> float:
    """Average the points' `centre_depth` again, without those well in front of the ellipse, which may be arms."""
    for margin in (0.0, FRONT_MARGIN):
        total = 0.0
        count = 0
        for index in range(len(points)):
            if points[index].centre_depth >= depth - margin - 1e-9:
                total += min(points[index].centre_depth, depth + MAX_RESIDUAL)
                count += 1
        depth = total / count
    return depth


@kernel
def _fit_ellipse_depth(
    points: Rows[LocalPoint], lateral: float, facing: Point, size: float
) -> tuple[float, float, float, float]:
    """Fit the depth of one ellipse, and set each point's `centre_depth`.

    Returns:
        The mean squared residual, the depth, the ellipse's apparent half width, and the distance by which the outermost
        point falls short of an arm.
    """
    a = TORSO_HALF_WIDTH * size
    b = TORSO_HALF_DEPTH * size
    # At u half widths from the centre, the near surface lies at a depth of skew × u - bulge × sqrt(1 - u²).
    half_width = sqrt((a * facing.real) ** 2 + (b * facing.imag) ** 2)
    skew = (b * b - a * a) * facing.real * facing.imag / half_width
    bulge = a * b / half_width
    inverse_half_width = 1.0 / half_width
    total = 0.0
    count = 0
    for index in range(len(points)):
        point = points[index]
        u = (point.lateral - lateral) * inverse_half_width
        point.centre_depth = -inf
        if abs(u) < 1.0:
            point.centre_depth = point.depth - skew * u + bulge * sqrt(1.0 - u * u)
            total += point.centre_depth
            count += 1
    if count == 0:
        return inf, 0.0, half_width, 0.0
    depth = _refine_depth(points, total / count)

    squares = 0.0
    arm_shortfall = inf
    for index in range(len(points)):
        point = points[index]
        residual = point.centre_depth - depth
        on_body = complex(point.depth - depth, point.lateral - lateral) * facing.conjugate()  # forward + i left
        arm_shortfall = min(arm_shortfall, (ARM_OFFSET + ARM_RADIUS) * size - abs(on_body.imag))
        arm_cost = inf
        if residual < -ARM_RESIDUAL:
            ahead_of_arm = abs(on_body.real) - ARM_SWING - ARM_RADIUS
            beside_arm = abs(abs(on_body.imag) - ARM_OFFSET * size) - ARM_RADIUS
            arm_cost = ARM_RESIDUAL**2 + max(ahead_of_arm, 0.0) ** 2 + max(beside_arm, 0.0) ** 2
        squares += min(residual * residual, min(arm_cost, MAX_RESIDUAL**2))
    return squares / len(points), depth, half_width, max(arm_shortfall, 0.0)


@kernel
def fit_torso(points: Rows[LocalPoint], open_right: bool, open_left: bool, isolated: bool) -> tuple[Point, float]:
    """Search for the best ellipse, and leave each point's `centre_depth` as that ellipse gives it.

    Args:
        points: The body's points, from right to left.
        open_right: Whether nothing hides the right end, so that the body ends where its points do.
        open_left: The same for the left end.
        isolated: Whether both ends are isolated. The centre is then in the middle of the points. That holds for
            somebody who walks too, because the arms swing opposite ways.

    Returns:
        The centre as depth + i lateral, and the r.m.s. residual, both in metres.
    """
    right = points[0].lateral - points[0].width / 2.0
    left = points[-1].lateral + points[-1].width / 2.0
    middle = (right + left) / 2.0
    shifts = 0 if isolated else SHIFTS
    heading_step = direction(pi / HEADINGS)
    best_cost = inf
    best_lateral = middle
    best_facing = 1.0 + 0.0j
    best_size = 1.0
    # Each position is tried at the usual size. The last two trials are the best position, smaller and larger.
    for trial in range(-shifts, shifts + 3):
        if trial <= shifts:
            lateral = middle + trial * SHIFT_STEP
            size = 1.0
        else:
            lateral = best_lateral
            size = 1.0 - SIZE_STEP if trial == shifts + 1 else 1.0 + SIZE_STEP
        facing = 1.0 + 0.0j
        for _ in range(HEADINGS):
            mean_square, _, half_width, arm_shortfall = _fit_ellipse_depth(points, lateral, facing, size)
            right_overhang = open_right * max(right - lateral + half_width, 0.0)
            left_overhang = open_left * max(lateral + half_width - left, 0.0)
            cost = mean_square + SHIFT_COST * (lateral - middle) ** 2
            cost += OVERHANG_COST * (right_overhang + left_overhang) ** 2
            cost += SIZE_COST * (size - 1.0) ** 2
            if open_right and open_left:
                cost += MISSING_ARM_COST * arm_shortfall**2
            if cost < best_cost:
                best_cost = cost
                best_lateral = lateral
                best_facing = facing
                best_size = size
            facing *= heading_step
    mean_square, depth, _, _ = _fit_ellipse_depth(points, best_lateral, best_facing, best_size)
    return complex(depth, best_lateral), sqrt(mean_square)


@kernel
def line_residual(points: Rows[LocalPoint], min_centre_depth: float) -> float:
    """Fit a line to the points with at least that `centre_depth`, and return their r.m.s. residual in depth (m)."""
    count = 0
    sum_x = 0.0
    sum_y = 0.0
    sum_xx = 0.0
    sum_xy = 0.0
    sum_yy = 0.0
    for index in range(len(points)):
        point = points[index]
        if point.centre_depth >= min_centre_depth:
            count += 1
            sum_x += point.depth
            sum_y += point.lateral
            sum_xx += point.depth**2
            sum_xy += point.depth * point.lateral
            sum_yy += point.lateral**2
    if count < 3:
        return 0.0
    xx = sum_xx - sum_x * sum_x / count
    xy = sum_xy - sum_x * sum_y / count
    yy = sum_yy - sum_y * sum_y / count
    return sqrt(max(xx - xy * xy / yy, 0.0) / count)


@kernel
def fit_leg(points: Rows[ScanPoint], first: int, last: int, right_clearance: float, left_clearance: float) -> Point:
    """Return the centre of a circle through the points. The circle may extend past an end that has no clearance."""
    line_of_sight = unit(points[first].position + points[last].position)
    visible_width = apparent_width(points, first, last)
    radius = max(visible_width / 2.0, LEG_RADIUS)
    lateral = (int(right_clearance > 0.0) - int(left_clearance > 0.0)) * (radius - visible_width / 2.0)
    total_depth = 0.0
    for index in range(first, last + 1):
        local = points[index].position * line_of_sight.conjugate()
        total_depth += local.real + sqrt(max(radius**2 - (local.imag - lateral) ** 2, 0.0))
    return complex(total_depth / (last - first + 1), lateral) * line_of_sight
