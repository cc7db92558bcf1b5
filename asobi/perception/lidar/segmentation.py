"""Cutting a scan into outlines: the unbroken surfaces between jumps in range. Nothing here knows what a person is.

What the searches for torsos and for legs both give.
"""

from math import inf, pi

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point, cross, direction, norm, unit

# All assumed.
GRAIN = 0.02  # m across which returns are averaged, which quietens near surfaces and bounds the work on them
JUMP = 0.08  # m of range between neighbours that parts two surfaces ...
JUMP_SLOPE = 1.5  # ... plus this many times the distance between the beams
BRIDGE = 0.05  # m of lost beams across which a surface may go on ...
BRIDGE_BEAMS = 1  # ... or this many beams, however far apart they are
LONG = 0.7  # m from end to end, above which an outline may be several things that touch, and is cut at its creases
CREASE_REACH = 0.2  # m to each side of a spot ...
CREASE_DEPTH = 0.05  # m ... and how far behind the line between those two places a crease lies
SEAM = 0.2  # rad, the width of the emptiest sector, in which a full circle is cut open ...
NO_RETURN = 100.0  # m ... and the range that a beam with no return counts as there


class Spot(Record):
    """The mean of a few neighbouring returns."""

    position: Point  # m
    range: float  # m
    angle: float  # rad; it rises from spot to spot, and may pass pi
    breadth: float  # rad that its beams cover
    margin: float  # rad to the nearer edge of view


class Outline(Record):
    """`right` and `left` say how much farther the next surface is, beyond each end.

    That is +inf if there is none, 0 at a crease, negative if it hides this one, and -inf at the edge of view.
    """

    first: int  # the spot at the right end, as the lidar sees it
    last: int  # the spot at the left end
    right: float  # m
    left: float  # m


@kernel
def width(spots: Rows[Spot], first: int, last: int) -> float:
    """Metres across the line of sight, from one edge to the other."""
    a = spots[first]
    b = spots[last]
    return (b.angle - a.angle + (a.breadth + b.breadth) / 2.0) * (a.range + b.range) / 2.0


@kernel
def length(spots: Rows[Spot], first: int, last: int) -> float:
    return norm(spots[last].position - spots[first].position)


@kernel
def depth_behind(point: Point, right: Point, left: Point) -> float:
    """How far `point` lies behind the line between two others."""
    return cross(point - right, unit(left - right))


def _emptiest_beam(ranges: Floats, window: int) -> int:
    """The middle of the `window` beams that reach farthest, in a scan that goes all round."""
    totals = np.cumsum(np.fmin(np.concatenate([ranges, ranges[:window]]), NO_RETURN), dtype=float)
    return int(np.argmax(totals[window:] - totals[:-window]) + 1 + window // 2) % len(ranges)


@kernel
def _trace(
    ranges: Floats, first_angle: float, step: float, beyond: float, spots: Rows[Spot], outlines: Rows[Outline]
) -> int:
    """Fill in the spots and the outlines between jumps, and count those. `beyond` is what lies outside the scan."""
    spot = -1
    count = 0
    last_beam = -1
    last_range = 0.0
    merged = 0
    for beam in range(len(ranges)):
        distance = float(ranges[beam])
        if not 0.0 < distance < inf:
            continue
        lost = beam - last_beam - 1
        spacing = step * (min(distance, last_range) if count else distance)
        rise = distance - (last_range if count else beyond)
        adjoins = lost <= BRIDGE_BEAMS or lost * spacing < BRIDGE
        parted = count == 0 or not adjoins or abs(rise) > JUMP + JUMP_SLOPE * spacing * (lost + 1)
        if parted:
            if count:
                outlines[count - 1].left = rise if adjoins else inf
            outlines[count].first = spot + 1
            outlines[count].right = -rise if adjoins else inf
            count += 1
        if parted or lost or (merged + 0.5) * spacing > GRAIN:
            spot = spot + 1
            merged = 0
        merged += 1
        spots[spot].range += (distance - spots[spot].range) / merged
        spots[spot].angle = first_angle + step * (beam - (merged - 1) / 2.0)
        spots[spot].breadth = step * merged
        spots[spot].margin = max(step * min(beam, len(ranges) - 1 - beam), beyond)
        outlines[count - 1].last = spot
        last_beam = beam
        last_range = spots[spot].range
    if count:
        outlines[count - 1].left = beyond if (len(ranges) - 1 - last_beam) * step * last_range < BRIDGE else inf
    for index in range(spot + 1):
        spots[index].position = spots[index].range * direction(spots[index].angle)
    return count


@kernel
def _next_crease(spots: Rows[Spot], first: int, last: int) -> int:
    """The deepest spot of the first crease between two spots, or `last`."""
    right = first
    left = first
    deepest = CREASE_DEPTH
    crease = last
    for index in range(first + 1, last):
        while right < index - 1 and length(spots, right + 1, index) > CREASE_REACH:
            right += 1
        while left < last and (left <= index or length(spots, index, left) < CREASE_REACH):
            left += 1
        depth = depth_behind(spots[index].position, spots[right].position, spots[left].position)
        if depth > deepest:
            deepest = depth
            crease = index
        elif crease < last and depth < CREASE_DEPTH / 2.0:
            break
    return crease


@kernel
def _cut(spots: Rows[Spot], whole: Rows[Outline], pieces: Rows[Outline]) -> int:
    count = 0
    for outline in whole:
        first = outline.first
        long = length(spots, outline.first, outline.last) > LONG
        while first <= outline.last:
            piece = pieces[count]
            piece.first = first
            piece.last = _next_crease(spots, first, outline.last) if long else outline.last
            piece.right = outline.right if first == outline.first else 0.0
            piece.left = outline.left if piece.last == outline.last else 0.0
            first = piece.last + 1
            count = count + 1
    return count


def find_outlines(scan: Scan) -> tuple[Rows[Spot], Rows[Outline]]:
    """The spots of a scan and the outlines that they form, both in anticlockwise order."""
    ranges = scan.ranges
    first_angle = float(scan.first_angle)
    step = abs(float(scan.step))
    beyond = -inf
    if scan.step < 0:
        ranges, first_angle = ranges[::-1], first_angle - step * (len(ranges) - 1)
    ranges = np.array(ranges, np.float32)
    if len(ranges) > 2 and step * (len(ranges) + 1.5) > 2 * pi:
        ranges = ranges[: round(2 * pi / step)]
        seam = _emptiest_beam(ranges, int(SEAM / step) + 1)
        ranges = np.concatenate([ranges[seam:], ranges[:seam]])
        first_angle = first_angle + seam * step
        beyond = inf
    spots = Spot.zeros(len(ranges))
    whole = Outline.zeros(len(ranges))
    pieces = Outline.zeros(len(ranges))
    whole = whole[: _trace(ranges, first_angle, step, beyond, spots, whole)]
    if beyond > 0 and len(whole) and np.isfinite(ranges[:2]).any() and np.isfinite(ranges[-2:]).any():
        rise = spots["range"][0] - spots["range"][whole["last"][-1]]
        whole["right"][0], whole["left"][-1] = (-rise, rise) if abs(rise) > JUMP else (0.0, 0.0)
    count = _cut(spots, whole, pieces)
    return spots[: pieces["last"][count - 1] + 1 if count else 0], pieces[:count]


CLEAR = 0.2  # m in front of its neighbour at which an outline stands clear; fitted to the RobAIR recording 16-55-12


class Body(Record):
    centre: Point  # m, in the lidar's frame
    sure: bool  # if not, it is enough to go on following a person, but not to find one
    shapely: bool  # whether it looks like a torso, wherever it stands
    clear: bool  # whether it stands clear at both ends, and so is no part of a wall
    first: int  # its rightmost spot; the background may show between this and the last
    last: int  # its leftmost spot
