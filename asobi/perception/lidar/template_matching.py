"""Finding people on ground where there is nothing else, whatever their size and posture, and however little is visible.

A template is the surface that a lidar would see of a person of one size and heading. Each segment of the scan, the
widest first, is matched against all templates. A template scores the metres of segment that lie on it, and loses those
where beams pass through it. Points in front of it cost nothing, because they may be an arm or somebody else.
"""

from cmath import rect
from functools import cache
from itertools import product
from math import atan, ceil, exp, inf, log, pi, tau
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Floats, Record, Rows, Single
from asobi.perception.lidar.scan import Scan
from asobi.perception.lidar.segmentation import ScanPoint, Segment, apparent_width, chord_length, segment_scan
from asobi.perception.lidar.shape_fitting import (
    ARM_OFFSET,
    ARM_RADIUS,
    LEG_RADIUS,
    TORSO_HALF_DEPTH,
    TORSO_HALF_WIDTH,
    LocalPoint,
)
from asobi.physics.geometry import Point, bearing, norm, unit

CELL_WIDTH = 0.01  # m across the line of sight
TEMPLATE_CELLS = 96  # the body's centre is in the middle of them
WINDOW_CELLS = 3 * TEMPLATE_CELLS  # around a segment's middle; they hold any template at either end of the segment

# The templates. These are all assumed.
HEADINGS = 10  # in half a turn
MAX_SIZE_STEP = 0.13  # the fraction by which one size exceeds the next
THIGH_OFFSET = 0.09  # m sideways from the body's centre to the middle of a thigh
THIGH_SWING = 0.06  # m that a thigh moves forwards and backwards in a walk
THIGH_SIZES = (1.1, 1.0, 0.9)

# The matching. These were all fitted to ray-cast people, by benchmarks/darumasan_sensor.py.
TOLERANCE = 0.04  # m from a template's surface, at which a point no longer adds to its score
PASS_THROUGH_COST = 2.0  # per metre of a template that beams pass through
MAX_OVERHANG = 0.02  # m of a template that may lie in free space, in addition to the spacing of two beams
TEMPERATURE = 0.01  # m of score, of the softmax that averages the matches' centres
NEIGHBOURHOOD = 0.45  # m from a segment's middle, in depth and sideways, within which points may be of the same body
MAX_SEGMENT_LENGTH = 1.0  # m; a longer segment is a wall
# The rest are for a person of size 1, and scale with the size.
MIN_SCORE = 0.055  # m
BODY_RADIUS = 0.3  # m from a person's centre, within which every point belongs to them
ARM_REACH = 1.0  # m from their centre, within which a segment as narrow as an arm belongs to them
ELBOW_REACH = 0.6  # m; beyond this, a partly hidden segment must be as narrow as a straight arm
SLANTED_ARM_WIDTH = 0.23  # m
STRAIGHT_ARM_WIDTH = 0.11  # m


class Cell(Record):
    """A strip of a template, along the line of sight."""

    depth: Single  # m by which the surface lies behind the body's centre
    incidence: Single  # the cosine of the angle between the beam and the surface's normal; 0 beside the body
    solid: bool  # false for a hanging arm, which may well be somewhere else


class Template(Record):
    """The near surface of a person of one size and heading."""

    size: float  # an average adult's is 1
    half_width: float  # m, with the arms hanging
    solid_half_width: float  # m, without the arms
    solid_spans: Annotated[Rows[Point], 2]  # m, each as right edge + i left edge; no beam can pass through them
    cells: Annotated[Rows[Cell], TEMPLATE_CELLS]


class Match(Record):
    centre: Point  # m, in the lidar's frame
    size: float
    score: float  # m


class _Ellipse(NamedTuple):
    """The cross section of a body part, for a person of size 1."""

    centre: Point  # m, as forward + i left
    half_depth: float  # m
    half_width: float  # m


@cache
def make_templates(smallest: float, largest: float, thighs: bool) -> Rows[Template]:
    """Return the templates of torsos between two sizes, at every heading. An average adult's size is 1.

    With `thighs`, which is for a low lidar, there are also templates of an adult's thighs.
    """
    size_count = ceil(log(largest / smallest) / log(1 + MAX_SIZE_STEP)) + 1
    torso = [_Ellipse(0j, TORSO_HALF_DEPTH, TORSO_HALF_WIDTH)]
    shapes = [(size, torso) for size in np.geomspace(largest, smallest, size_count)]
    if thighs:
        for size, swing in product(THIGH_SIZES, (0.0, THIGH_SWING, -THIGH_SWING)):
            pair = [_Ellipse(side * complex(swing, THIGH_OFFSET), LEG_RADIUS, LEG_RADIUS) for side in (1, -1)]
            shapes.append((size, pair))
    result = Template.zeros(len(shapes) * HEADINGS)
    for row, ((size, solids), heading) in enumerate(product(shapes, range(HEADINGS))):
        _render_template(result, row, size, solids, rect(1.0, pi * heading / HEADINGS))
    return result


def _render_template(out: Rows[Template], row: int, size: float, solids: list[_Ellipse], facing: Point) -> None:
    """Fill one row of `out` with the near surface of the `solids` and of two hanging arms."""
    out["size"][row] = size
    cells = out["cells"][row]
    laterals = CELL_WIDTH * (np.arange(TEMPLATE_CELLS) + 0.5 - TEMPLATE_CELLS / 2)
    arms = [_Ellipse(1j * side * ARM_OFFSET, ARM_RADIUS, ARM_RADIUS) for side in (1, -1)]
    for index, ellipse in enumerate([*solids, *arms]):
        is_solid = index < len(solids)
        centre = ellipse.centre * facing * size
        a = ellipse.half_width * size
        b = ellipse.half_depth * size
        # At u apparent half widths from the centre, the near surface is at a depth of skew × u - bulge × sqrt(1 - u²).
        apparent = abs(complex(a * facing.real, b * facing.imag))
        skew = (b**2 - a**2) * facing.real * facing.imag / apparent
        bulge = b * a / apparent
        u = (laterals - centre.imag) / apparent
        root = np.sqrt(np.maximum(1 - u**2, 1e-6))
        depth = centre.real + skew * u - bulge * root
        visible = (np.abs(u) < 1) & ((cells["incidence"] == 0) | (depth < cells["depth"]))
        cells["depth"][visible] = depth[visible]
        cells["solid"][visible] = is_solid
        cells["incidence"][visible] = 1 / np.hypot(1, (skew + bulge * u / root)[visible] / apparent)
        out["half_width"][row] = max(out["half_width"][row], centre.imag + apparent)
        if is_solid:
            out["solid_half_width"][row] = out["half_width"][row]
            out["solid_spans"][row, index] = complex(centre.imag - apparent, centre.imag + apparent)


@kernel
def _widest_run(points: Rows[ScanPoint], segments: Rows[Segment], used: Flags) -> tuple[int, int, bool]:
    """Find the widest run of unused points within one segment.

    Returns:
        Its first and last points, or -1 for both if all are used, and whether the segment may be partly hidden.
    """
    widest = 0.0
    best = (-1, -1, False)
    for segment in segments:
        first = segment.first
        for last in range(segment.first, segment.last + 1):
            if used[last]:
                first = last + 1
            elif (last == segment.last or used[last + 1]) and apparent_width(points, first, last) > widest:
                widest = apparent_width(points, first, last)
                best = (first, last, min(segment.right_clearance, segment.left_clearance) <= 0.0)
    return best


@kernel
def _accumulate_free_space(
    ranges: Floats, first_angle: float, step: float, middle: Point, free_space: NDArray[np.float64]
) -> None:
    """Fill `free_space` with the cumulative metres in which beams pass, over the window's cells around `middle`."""
    distance = norm(middle)
    middle_angle = bearing(middle) - first_angle
    for cell in range(WINDOW_CELLS):
        angle = middle_angle + atan(CELL_WIDTH * (cell + 0.5 - WINDOW_CELLS / 2) / distance)
        beam = int((angle / step + 0.5) % (tau / abs(step)))
        is_free = beam < len(ranges) and ranges[beam] > distance + NEIGHBOURHOOD
        free_space[cell + 1] = free_space[cell] + CELL_WIDTH * is_free


@kernel
def _cell_index(lateral: float, cells: int) -> int:
    return min(max(int(lateral * (1.0 / CELL_WIDTH) + cells / 2), 0), cells - 1)


@kernel
def _score(points: Rows[LocalPoint], template: Template, lateral: float, depth: float) -> tuple[float, float]:
    """Return the score of a template at a position, and a better depth for it.

    A `depth` of 0 means that there is no estimate yet, and then no point is rejected for its residual.
    """
    score = 0.0
    weighted_depth = 0.0
    total_weight = 1e-9
    scale = 1.0 / TOLERANCE if depth else 0.0
    for index in range(len(points)):
        point = points[index]
        cell = template.cells[_cell_index(point.lateral - lateral, TEMPLATE_CELLS)]
        residual = (point.depth - cell.depth - depth) * cell.incidence * scale
        # Flags are multiplied in, so that this inner loop has no branches.
        min_fit = -PASS_THROUGH_COST * cell.solid * (residual > 0.0)  # only a point behind a solid part costs anything
        fit = max(1.0 - residual * residual, min_fit) * (cell.incidence > 0.0)
        weight = cell.incidence * cell.incidence * (fit != 0.0)
        score += point.width * fit
        weighted_depth += weight * (point.depth - cell.depth)
        total_weight += weight
    return score, weighted_depth / total_weight


@kernel
def _match_run(
    neighbourhood: Rows[LocalPoint],
    run: Rows[LocalPoint],
    bank: Rows[Template],
    free_space: NDArray[np.float64],
    max_overhang: float,
    out: Match,
) -> None:
    """Try each template in the middle of the `run` and at its ends, and score it on the whole `neighbourhood`.

    `out` gets the best score, and the softmax means of the size and of the centre, as depth + i lateral.
    """
    right = run[0].lateral - run[0].width / 2.0
    left = run[-1].lateral + run[-1].width / 2.0
    best_score = 0.0
    total_weight = 1e-9
    weighted_centre = 0.0j
    weighted_size = 0.0
    for template in bank:
        outer = template.half_width
        inner = template.solid_half_width
        for lateral in ((right + left) / 2.0, right + outer, left - outer, right + inner, left - inner):
            overhang = 0.0
            for span in template.solid_spans:
                span_right = _cell_index(span.real + lateral, WINDOW_CELLS)
                span_left = _cell_index(span.imag + lateral, WINDOW_CELLS)
                overhang += free_space[span_left] - free_space[span_right]
            if overhang > max_overhang or 2.0 * outer - PASS_THROUGH_COST * overhang < best_score:
                continue
            _, depth = _score(run, template, lateral, 0.0)
            _, depth = _score(neighbourhood, template, lateral, depth)
            score, depth = _score(neighbourhood, template, lateral, depth)
            score -= PASS_THROUGH_COST * overhang
            if score > max(best_score - 5.0 * TEMPERATURE, 0.0) and depth > 0.0:
                rescale = exp(min(best_score - score, 0.0) / TEMPERATURE)
                weight = exp(min(score - best_score, 0.0) / TEMPERATURE)
                best_score = max(best_score, score)
                total_weight = total_weight * rescale + weight
                weighted_centre = weighted_centre * rescale + complex(depth, lateral) * weight
                weighted_size = weighted_size * rescale + template.size * weight
    out.centre = weighted_centre * (1.0 / total_weight)
    out.size = weighted_size / total_weight
    out.score = best_score


@kernel
def _is_arm(middle: Point, width: float, partly_hidden: bool, people: Rows[Match]) -> bool:
    """Whether a run may be the arm of somebody who has already been found."""
    for person in people:
        distance = norm(middle - person.centre) / person.size
        arm_width = STRAIGHT_ARM_WIDTH if partly_hidden and distance > ELBOW_REACH else SLANTED_ARM_WIDTH
        if distance < ARM_REACH and width < person.size * arm_width:
            return True
    return False


@kernel
def _gather_neighbourhood(
    points: Rows[ScanPoint], used: Flags, first: int, last: int, middle: Point, out: Rows[LocalPoint]
) -> tuple[int, int]:
    """Fill `out` with a run and the unused points near it. Return their number, and where the run starts among them."""
    line_of_sight = unit(middle)
    count = 0
    run_start = 0
    for index in range(len(points)):
        local = points[index].position * line_of_sight.conjugate()
        if index == first:
            run_start = count
        is_near = abs(local.real - norm(middle)) < NEIGHBOURHOOD and abs(local.imag) < NEIGHBOURHOOD
        if (is_near and not used[index]) or first <= index <= last:
            out[count].depth = local.real
            out[count].lateral = local.imag
            out[count].width = points[index].angular_width * points[index].range
            count += 1
    return count, run_start


@kernel
def _claim_points(points: Rows[ScanPoint], person: Match, used: Flags) -> bool:
    """Mark the points of a person's body as `used`, and return whether there were any."""
    claimed = False
    for index in range(len(points)):
        if not used[index] and norm(points[index].position - person.centre) < BODY_RADIUS * person.size:
            used[index] = True
            claimed = True
    return claimed


@kernel
def _match_all_runs(
    points: Rows[ScanPoint],
    segments: Rows[Segment],
    ranges: Floats,
    first_angle: float,
    step: float,
    bank: Rows[Template],
    used: Flags,
    free_space: NDArray[np.float64],
    local_points: Rows[LocalPoint],
    people: Rows[Match],
) -> int:
    """Fill `people`, and return their number. `used`, `free_space` and `local_points` are scratch space."""
    count = 0
    while True:
        first, last, partly_hidden = _widest_run(points, segments, used)
        if first < 0:
            return count
        middle = points[(first + last) // 2].position
        beam_spacing = abs(step) * norm(middle)
        width = apparent_width(points, first, last) - beam_spacing / 2.0
        person = people[count]
        person.score = -inf
        short_enough = max(width, chord_length(points, first, last)) < MAX_SEGMENT_LENGTH
        if short_enough and not _is_arm(middle, width, partly_hidden, people[:count]):
            gathered, run_start = _gather_neighbourhood(points, used, first, last, middle, local_points)
            run = local_points[run_start : run_start + last + 1 - first]
            _accumulate_free_space(ranges, first_angle, step, middle, free_space)
            _match_run(local_points[:gathered], run, bank, free_space, MAX_OVERHANG + beam_spacing, person)
        claimed = False
        if person.score > MIN_SCORE * person.size:
            person.centre = person.centre * unit(middle)
            count += 1
            claimed = _claim_points(points, person, used)
        if not claimed:  # every pass must use up some points, so that the loop ends
            for index in range(first, last + 1):
                used[index] = True


def match_people(scan: Scan, bank: Rows[Template]) -> NDArray[np.complex128]:
    """Return the centres of the people in a scan, as x + iy in metres in the lidar's frame.

    `bank` comes from `make_templates`. Anything that is as wide as a person counts as one.
    """
    points, segments = segment_scan(scan)
    ranges = np.array(scan.ranges, np.float32)
    used = np.zeros(len(points), bool)
    free_space = np.zeros(WINDOW_CELLS + 1)
    local_points = LocalPoint.zeros(len(points))
    people = Match.zeros(len(points) + 1)
    count = _match_all_runs(
        points, segments, ranges, scan.first_angle, scan.step, bank, used, free_space, local_points, people
    )
    return np.asarray(people["centre"][:count])
