"""People at shin height: narrow outlines in front of their neighbours, two by two."""

from math import inf

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.perception.bodies import Body
from asobi.perception.fitting import fit_leg
from asobi.perception.outlines import Outline, Spot, depth_behind, length, width
from asobi.physics.plane import Point, norm, unit

THINNEST = 0.055
THICKEST = 0.25
MERGED = 0.17
BOTH = 0.45
STRIDE = 0.75
NOTCH = 0.03
HIDDEN_LEG = 0.11


class Leg(Record):
    centre: Point  # m
    outline: int
    whole: bool  # whether it is in front of both its neighbours
    paired: bool


@kernel
def _notch(spots: Rows[Spot], first: int, last: int) -> int:
    """The spot at which two legs meet, or -1."""
    deepest, notch = NOTCH, -1
    for index in range(first + 1, last):
        right, left = index - 1, index + 1
        while right > first and length(spots, right, index) < 0.07:
            right -= 1
        while left < last and length(spots, index, left) < 0.07:
            left += 1
        depth = depth_behind(spots[index].position, spots[right].position, spots[left].position)
        if depth > deepest:
            deepest, notch = depth, index
    return notch


@kernel
def _nearest_pair(legs: Rows[Leg], outlines: Rows[Outline]) -> tuple[int, int]:
    least, pair = STRIDE, (-1, -1)
    for one in range(len(legs)):
        for other in range(one + 1, min(one + 8, len(legs))):
            a, b = legs[one], legs[other]
            if a.paired or b.paired or not (a.whole or b.whole):
                continue
            distance = norm(a.centre - b.centre)
            if distance < least and ((a.whole and b.whole) or b.outline == a.outline + 1):
                least, pair = distance, (one, other)
    return pair


@kernel
def find_legs(spots: Rows[Spot], outlines: Rows[Outline], trust_one: bool, legs: Rows[Leg], bodies: Rows[Body]) -> int:
    """Count the `bodies` filled in. A leg on its own is a sure person only with `trust_one`."""
    count, found = 0, 0
    for index in range(len(outlines)):
        outline = outlines[index]
        first, last, open_right, open_left = outline.first, outline.last, outline.right > 0.0, outline.left > 0.0
        across, along = width(spots, first, last), length(spots, first, last)
        if outline.taken or not (open_right or open_left) or max(across, along) > BOTH:
            continue
        whole = open_right and open_left
        notch = _notch(spots, first, last) if max(across, along) > MERGED else -1
        if whole and (notch >= 0 or across > THICKEST):
            cut = notch if notch >= 0 else (first + last) // 2
            body = bodies[count]
            body.centre = (fit_leg(spots, first, cut, True, False) + fit_leg(spots, cut, last, False, True)) / 2.0
            body.first, body.last, body.sure = first, last, notch >= 0
            count += 1
        elif across < THICKEST and along < THICKEST + 0.05 and (not whole or across > THINNEST):
            leg = legs[found]
            leg.centre, leg.outline, leg.whole = fit_leg(spots, first, last, open_right, open_left), index, whole
            found += 1
    while True:
        one, other = _nearest_pair(legs[:found], outlines)
        if one < 0:
            break
        legs[one].paired = legs[other].paired = True
        body = bodies[count]
        body.centre = (legs[one].centre + legs[other].centre) / 2.0
        body.first, body.last = outlines[legs[one].outline].first, outlines[legs[other].outline].last
        body.sure = body.last - body.first >= 2
        count += 1
    for leg in legs[:found]:
        if leg.whole and not leg.paired:
            body, outline = bodies[count], outlines[leg.outline]
            body.centre = leg.centre + HIDDEN_LEG * unit(leg.centre)
            body.first, body.last = outline.first, outline.last
            body.sure = trust_one and outline.last > outline.first and min(outline.right, outline.left) > 0.2
            count += 1
    return count
