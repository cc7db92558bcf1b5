"""Finding people on ground where there is nothing else, whatever their size and posture and however little shows.

Each outline, the widest first, is matched against templates. A template scores the metres of outline that lie on it,
and loses those where beams pass through it. What is in front of it costs nothing, being an arm or somebody else.

What a lidar would see of people of many sizes, turned every way: the shapes that `matching` tries.
"""

from cmath import rect
from functools import cache
from itertools import product
from math import atan, ceil, exp, inf, log, pi, tau
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Floats, Record, Rows, Single
from asobi.perception.lidar.scan import Scan
from asobi.perception.lidar.segmentation import Outline, Spot, find_outlines, length, width
from asobi.perception.lidar.shape_fitting import ARM_RADIUS, HALF_DEPTH, HALF_WIDTH, LEG_RADIUS, SHOULDER, Sample
from asobi.physics.geometry import Point, bearing, norm, unit

CELL, CELLS = 0.01, 96  # m across the line of sight, and how many there are, with the centre in the middle

# All assumed.
HEADINGS = 10  # in half a turn
SIZE_STEP = 0.13  # the share by which one size exceeds the last, at most
HIP, THIGH_SWING = 0.09, 0.06  # m from the centre to the middle of a thigh: sideways, and fore and aft in a walk
THIGH_SIZES = (1.1, 1.0, 0.9)

_Oval = tuple[Point, float, float]  # m: the centre, as forward + i left, half the depth and half the width


class Cell(Record):
    depth: Single  # m by which the surface lies behind the centre
    squareness: Single  # the cosine of its slant; 0 beside the body
    solid: bool  # it is not a hanging arm, which may well be elsewhere


class Template(Record):
    size: float  # of an average adult's
    reach: float  # m to each side, with the arms hanging
    girth: float  # m to each side, without them
    spans: Annotated[Rows[Point], 2]  # m, each from + i to: where no beam can pass
    cells: Annotated[Rows[Cell], CELLS]


@cache
def templates(smallest: float, largest: float, thighs: bool) -> Rows[Template]:
    """Torsos between two sizes and, if the lidar is so low, the `thighs` of an adult."""
    sizes = np.geomspace(largest, smallest, ceil(log(largest / smallest) / log(1 + SIZE_STEP)) + 1)
    shapes: list[tuple[float, list[_Oval]]] = [(size, [(0j, HALF_DEPTH, HALF_WIDTH)]) for size in sizes]
    for size, swing in product(THIGH_SIZES if thighs else (), (0.0, THIGH_SWING, -THIGH_SWING)):
        shapes.append((size, [(side * complex(swing, HIP), LEG_RADIUS, LEG_RADIUS) for side in (1, -1)]))
    made = Template.zeros(len(shapes) * HEADINGS)
    for template, ((size, ovals), heading) in zip(made, product(shapes, range(HEADINGS)), strict=True):
        _draw(template, size, ovals, rect(1.0, pi * heading / HEADINGS))
    return made


def _draw(template: Any, size: float, solids: list[_Oval], facing: Point) -> None:
    template["size"] = size
    cells = template["cells"]
    sides = CELL * (np.arange(CELLS) + 0.5 - CELLS / 2)
    arms = [(1j * side * SHOULDER, ARM_RADIUS, ARM_RADIUS) for side in (1, -1)]
    for index, (centre, deep, wide) in enumerate([*solids, *arms]):
        centre = centre * facing * size
        deep = deep * size
        wide = wide * size
        half = abs(complex(wide * facing.real, deep * facing.imag))
        skew = (deep**2 - wide**2) * facing.real * facing.imag / half
        bulge = deep * wide / half
        across = (sides - centre.imag) / half
        root = np.sqrt(np.maximum(1 - across**2, 1e-6))
        depth = centre.real + skew * across - bulge * root
        nearest = (np.abs(across) < 1) & ((cells["squareness"] == 0) | (depth < cells["depth"]))
        cells["depth"][nearest] = depth[nearest]
        cells["solid"][nearest] = index < len(solids)
        cells["squareness"][nearest] = 1 / np.hypot(1, (skew + bulge * across / root)[nearest] / half)
        template["reach"] = max(template["reach"], centre.imag + half)
        if index < len(solids):
            template["girth"] = template["reach"]
            template["spans"][index] = complex(centre.imag - half, centre.imag + half)


# All fitted to ray-cast people, by benchmarks/darumasan_sensor.py.
TOLERANCE = 0.04  # m off a template's surface, at which a spot no longer counts for it
THROUGH = 2.0  # what a metre costs where beams pass through
SPILL = 0.02  # m of a template that may stand in the open, besides the space between two beams
DOUBT = 0.01  # m of score by which a match counts 1/e as much as the best, in the mean that gives the centre
DEEP = 0.45  # m before and behind an outline, within which spots may be of the same body
LEAST = 0.055  # m of score, at a size of 1, for a person
LONGEST = 1.0  # m, above which an outline is a wall
# In metres at a size of 1, from a person's centre: all is their own, or only what is as narrow as an arm is.
OWN = 0.3
ELBOW = 0.6
REACH = 1.0
SLANTED_ARM, STRAIGHT_ARM = 0.23, 0.11  # m of width

_VIEW = 3 * CELLS  # cells round an outline's middle, which hold any template at either end of it


class Match(Record):
    centre: Point  # m, in the lidar's frame
    size: float
    score: float  # m


@kernel
def _widest_run(spots: Rows[Spot], outlines: Rows[Outline], used: Flags) -> tuple[int, int, bool]:
    """The ends of the widest stretch of an outline that is left, and whether it may go on behind something."""
    widest = 0.0
    best = (-1, -1, False)
    for outline in outlines:
        first = outline.first
        for last in range(outline.first, outline.last + 1):
            if used[last]:
                first = last + 1
            elif (last == outline.last or used[last + 1]) and width(spots, first, last) > widest:
                widest = width(spots, first, last)
                best = (first, last, min(outline.right, outline.left) <= 0.0)
    return best


@kernel
def _sum_open(ranges: Floats, first_angle: float, step: float, middle: Point, sums: NDArray[np.float64]) -> None:
    """For each cell across the line of sight at `middle`, the metres up to it in which the beams pass on."""
    distance = norm(middle)
    start = bearing(middle) - first_angle
    for cell in range(_VIEW):
        beam = int(((start + atan(CELL * (cell + 0.5 - _VIEW / 2) / distance)) / step + 0.5) % (tau / abs(step)))
        sums[cell + 1] = sums[cell] + CELL * (beam < len(ranges) and ranges[beam] > distance + DEEP)


@kernel
def _index(aside: float, cells: int) -> int:
    return min(max(int(aside * (1.0 / CELL) + cells / 2), 0), cells - 1)


@kernel
def _lay(samples: Rows[Sample], template: Template, side: float, depth: float) -> tuple[float, float]:
    """The score of a template at a place, and the depth that would suit it better. With no `depth`, all spots count."""
    score = 0.0
    total = 0.0
    weights = 1e-9
    strictness = 1.0 / TOLERANCE if depth else 0.0
    for index in range(len(samples)):
        sample = samples[index]
        cell = template.cells[_index(sample.side - side, CELLS)]
        off = (sample.depth - cell.depth - depth) * cell.squareness * strictness
        fit = max(1.0 - off * off, -THROUGH * cell.solid * (off > 0.0)) * (cell.squareness > 0.0)
        weight = cell.squareness * cell.squareness * (fit != 0.0)
        score = score + sample.width * fit
        total = total + weight * (sample.depth - cell.depth)
        weights = weights + weight
    return score, total / weights


@kernel
def _match(
    samples: Rows[Sample],
    own: Rows[Sample],
    shapes: Rows[Template],
    sums: NDArray[np.float64],
    slack: float,
    out: Match,
) -> None:
    """The centre is as depth + i side. Each template is tried in the middle of the `own` samples, and at their ends."""
    right = own[0].side - own[0].width / 2.0
    left = own[-1].side + own[-1].width / 2.0
    best = 0.0
    weights = 1e-9
    centre = 0.0j
    size = 0.0
    for template in shapes:
        reach = template.reach
        girth = template.girth
        for side in ((right + left) / 2.0, right + reach, left - reach, right + girth, left - girth):
            spill = 0.0
            for span in template.spans:
                spill += sums[_index(span.imag + side, _VIEW)] - sums[_index(span.real + side, _VIEW)]
            if spill > slack or 2.0 * reach - THROUGH * spill < best:
                continue
            depth = _lay(own, template, side, 0.0)[1]
            score, depth = _lay(samples, template, side, _lay(samples, template, side, depth)[1])
            score -= THROUGH * spill
            if score > max(best - 5.0 * DOUBT, 0.0) and depth > 0.0:
                old = exp(min(best - score, 0.0) / DOUBT)
                new = exp(min(score - best, 0.0) / DOUBT)
                best = max(best, score)
                weights = weights * old + new
                centre = centre * old + complex(depth, side) * new
                size = size * old + template.size * new
    out.centre = centre * (1.0 / weights)
    out.size = size / weights
    out.score = best


@kernel
def _is_limb(middle: Point, across: float, hidden: bool, people: Rows[Match]) -> bool:
    limb = False
    for person in people:
        away = norm(middle - person.centre) / person.size
        limb |= away < REACH and across < person.size * (STRAIGHT_ARM if hidden and away > ELBOW else SLANTED_ARM)
    return limb


@kernel
def _find(
    spots: Rows[Spot],
    outlines: Rows[Outline],
    ranges: Floats,
    first_angle: float,
    step: float,
    shapes: Rows[Template],
    used: Flags,
    sums: NDArray[np.float64],
    samples: Rows[Sample],
    people: Rows[Match],
) -> int:
    """Count the `people` filled in. `used`, `sums` and `samples` are room to work in."""
    count = 0
    while True:
        first, last, hidden = _widest_run(spots, outlines, used)
        if first < 0:
            return count
        middle = spots[(first + last) // 2].position
        seen = 0
        own = 0
        person = people[count]
        spacing = abs(step) * norm(middle)
        axis = unit(middle)
        person.score = -inf
        across = width(spots, first, last) - spacing / 2.0
        if max(across, length(spots, first, last)) < LONGEST and not _is_limb(middle, across, hidden, people[:count]):
            for index in range(len(spots)):
                local = spots[index].position * axis.conjugate()
                own = seen if index == first else own
                near = abs(local.real - norm(middle)) < DEEP and abs(local.imag) < DEEP and not used[index]
                if near or first <= index <= last:
                    sample = samples[seen]
                    seen = seen + 1
                    sample.depth = local.real
                    sample.side = local.imag
                    sample.width = spots[index].breadth * spots[index].range
            _sum_open(ranges, first_angle, step, middle, sums)
            _match(samples[:seen], samples[own : own + last + 1 - first], shapes, sums, SPILL + spacing, person)
        found = person.score > LEAST * person.size
        progress = False
        if found:
            person.centre = person.centre * axis
            count = count + 1
            for index in range(len(spots)):
                if not used[index] and norm(spots[index].position - person.centre) < OWN * person.size:
                    used[index] = True
                    progress = True
        for index in range(first, last + 1):
            used[index] |= not progress


def match_people(scan: Scan, shapes: Rows[Template]) -> NDArray[np.complex128]:
    """The centres of the people in a scan, in the lidar's frame. Anything of a person's width counts as one."""
    spots, outlines = find_outlines(scan)
    people = Match.zeros(len(spots) + 1)
    sweep = (np.array(scan.ranges, np.float32), scan.first_angle, scan.step)
    room = np.zeros(len(spots), bool), np.zeros(_VIEW + 1), Sample.zeros(len(spots))
    return np.asarray(people["centre"][: _find(spots, outlines, *sweep, shapes, *room, people)])
