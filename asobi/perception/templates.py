"""What a lidar would see of people of many sizes, turned every way: the shapes that `matching` tries."""

from cmath import rect
from functools import cache
from itertools import product
from math import ceil, log, pi
from typing import Annotated, Any

import numpy as np

from asobi.core.records import Record, Rows, Single
from asobi.perception.fitting import ARM_RADIUS, HALF_DEPTH, HALF_WIDTH, LEG_RADIUS, SHOULDER
from asobi.physics.geometry import Point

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
    cells, sides = template["cells"], CELL * (np.arange(CELLS) + 0.5 - CELLS / 2)
    arms = [(1j * side * SHOULDER, ARM_RADIUS, ARM_RADIUS) for side in (1, -1)]
    for index, (centre, deep, wide) in enumerate([*solids, *arms]):
        centre, deep, wide = centre * facing * size, deep * size, wide * size
        half = abs(complex(wide * facing.real, deep * facing.imag))
        skew, bulge = (deep**2 - wide**2) * facing.real * facing.imag / half, deep * wide / half
        across = (sides - centre.imag) / half
        root = np.sqrt(np.maximum(1 - across**2, 1e-6))
        depth = centre.real + skew * across - bulge * root
        nearest = (np.abs(across) < 1) & ((cells["squareness"] == 0) | (depth < cells["depth"]))
        cells["depth"][nearest], cells["solid"][nearest] = depth[nearest], index < len(solids)
        cells["squareness"][nearest] = 1 / np.hypot(1, (skew + bulge * across / root)[nearest] / half)
        template["reach"] = max(template["reach"], centre.imag + half)
        if index < len(solids):
            template["girth"] = template["reach"]
            template["spans"][index] = complex(centre.imag - half, centre.imag + half)
