"""People at shin height: narrow outlines in front of their neighbours, two by two."""

from math import inf

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Record, Rows
from asobi.perception.lidar.segmentation import CLEAR, Body, Outline, Spot, depth_behind, length, width
from asobi.perception.lidar.shape_fitting import fit_leg
from asobi.physics.geometry import Point, norm, unit

# Assumed, and checked against leg_tracker's demo and positive_1 recordings.
THINNEST = 0.055  # m across a whole leg, at least ...
THICKEST = 0.27  # m ... and at most, in loose trousers
THICK = 0.17  # m, above which an outline may be two legs, and is no table's leg
BOTH = 0.45  # m from end to end of two legs in one outline, at most
NOTCH_REACH = 0.07  # m to each side of a spot ...
NOTCH_DEPTH = 0.03  # m ... and how far behind the line between those two places it lies, where two legs meet
STRIDE = 0.75  # m between a person's legs, at most
BETWEEN = 8  # other candidates that may show between them, at most
HIDDEN_LEG = 0.11  # m from a leg to the person's centre, if it hides the other
PASSING = 0.5  # m behind what hides one edge of it, beyond which a leg ...
MOSTLY = 0.08  # m ... of which this much shows, in three spots or more, counts as whole
IN_VIEW = 0.45  # m to each side of a single leg that must be in view, for the other to be behind it


class Leg(Record):
    centre: Point  # m
    outline: int
    right: float  # m of clearance, as for an outline but for something in front that hides little of it
    left: float  # m
    whole: bool  # whether it is in front of both its neighbours
    paired: bool


@kernel
def _notch(spots: Rows[Spot], first: int, last: int) -> int:
    """The spot at which two legs meet, or -1."""
    deepest = NOTCH_DEPTH
    notch = -1
    for index in range(first + 1, last):
        right = index - 1
        left = index + 1
        while right > first and length(spots, right, index) < NOTCH_REACH:
            right -= 1
        while left < last and length(spots, index, left) < NOTCH_REACH:
            left += 1
        depth = depth_behind(spots[index].position, spots[right].position, spots[left].position)
        if depth > deepest:
            deepest = depth
            notch = index
    return notch


@kernel
def _nearest_pair(legs: Rows[Leg]) -> tuple[int, int]:
    """The nearest two unpaired legs, or (-1, -1). One may be partly hidden, if by the other."""
    least = STRIDE
    pair = (-1, -1)
    for one in range(len(legs)):
        for other in range(one + 1, one if legs[one].paired else min(one + BETWEEN, len(legs))):
            a = legs[one]
            b = legs[other]
            suit = (a.whole or b.whole) if b.outline == a.outline + 1 else (a.whole and b.whole)
            if suit and not b.paired and norm(a.centre - b.centre) < least:
                least = norm(a.centre - b.centre)
                pair = (one, other)
    return pair


@kernel
def _in_the_open(spots: Rows[Spot], first: int, last: int) -> bool:
    """Whether nothing but this leg could be hiding the other."""
    leg = spots[first]
    for way in (-1, 1):
        index = first - 1 if way < 0 else last + 1
        while 0 <= index < len(spots) and abs(spots[index].angle - leg.angle) * leg.range < IN_VIEW:
            if spots[index].range < leg.range - CLEAR:
                return False
            index += way
    return leg.margin * leg.range > IN_VIEW


@kernel
def find_legs(
    spots: Rows[Spot], outlines: Rows[Outline], or_torsos: bool, taken: Flags, legs: Rows[Leg], bodies: Rows[Body]
) -> int:
    """Count the `bodies` filled in from the outlines not `taken`. `legs` is room to work in.

    With `or_torsos` it takes more to be sure, since at chest height anything as narrow as a leg is clutter.
    """
    count = 0
    found = 0
    needed = CLEAR if or_torsos else 0.0
    for index in range(len(outlines)):
        outline = outlines[index]
        first = outline.first
        last = outline.last
        right = outline.right
        left = outline.left
        size = max(width(spots, first, last), length(spots, first, last))
        if taken[index] or max(right, left) <= 0.0 or size > BOTH:
            continue
        notch = _notch(spots, first, last) if size > THICK and min(right, left) >= 0.0 else -1
        if notch >= 0 or (size > THICKEST and min(right, left) > 0.0):
            body = bodies[count]
            cut = notch if notch >= 0 else (first + last) // 2
            body.centre = (fit_leg(spots, first, cut, CLEAR, 0.0) + fit_leg(spots, cut, last, 0.0, CLEAR)) / 2.0
            body.first = first
            body.last = last
            body.clear = min(right, left) > CLEAR
            body.sure = notch >= 0 and min(right, left) >= needed and max(right, left) > CLEAR
            count += 1
        elif size < THICKEST and (min(right, left) <= 0.0 or size > THINNEST):
            leg = legs[found]
            leg.centre = fit_leg(spots, first, last, right, left)
            if last - first >= 2 and size > MOSTLY and -inf < min(right, left) < -PASSING:
                right = abs(right)
                left = abs(left)
            leg.outline = index
            leg.right = right
            leg.left = left
            leg.whole = min(right, left) > 0.0
            found += 1
    while True:
        one, other = _nearest_pair(legs[:found])
        if one < 0:
            break
        legs[one].paired = legs[other].paired = True
        body = bodies[count]
        a = outlines[legs[one].outline]
        b = outlines[legs[other].outline]
        body.centre = (legs[one].centre + legs[other].centre) / 2.0
        body.first = a.first
        body.last = b.last
        body.clear = min(a.right, b.left) > CLEAR
        body.sure = min(legs[one].right, legs[other].left) > needed and (b.last - a.first >= 2 or not or_torsos)
        count += 1
    for leg in legs[:found]:
        if leg.whole and not leg.paired:
            body = bodies[count]
            a = outlines[leg.outline]
            body.centre = leg.centre + HIDDEN_LEG * unit(leg.centre)
            body.first = a.first
            body.last = a.last
            convincing = a.last > a.first and (not or_torsos or width(spots, a.first, a.last) > THICK)
            body.clear = min(a.right, a.left) > CLEAR
            body.sure = convincing and body.clear and _in_the_open(spots, a.first, a.last)
            count += 1
    return count
