"""Finding people at shin height. Narrow segments in front of their neighbours are legs, which are paired."""

from math import inf

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Record, Rows
from asobi.perception.lidar.segmentation import (
    ISOLATED_CLEARANCE,
    Candidate,
    ScanPoint,
    Segment,
    apparent_width,
    chord_length,
    depth_behind,
)
from asobi.perception.lidar.shape_fitting import fit_leg
from asobi.physics.geometry import Point, norm, unit

# These are assumed, and were checked against leg_tracker's demo and positive_1 recordings.
MIN_LEG_WIDTH = 0.055  # m, of a leg that is not partly hidden
MAX_LEG_WIDTH = 0.27  # m, in loose trousers
THICK_WIDTH = 0.17  # m; a wider segment may be two legs, and is not a table's leg
MAX_TWO_LEG_WIDTH = 0.45  # m from end to end of two legs in one segment
# Two legs meet at a notch. It lies NOTCH_DEPTH behind the line between the points NOTCH_REACH to each side of it.
NOTCH_REACH = 0.07  # m
NOTCH_DEPTH = 0.03  # m
MAX_STRIDE = 0.75  # m between a person's legs
PAIRING_WINDOW = 8  # legs; the two of a pair are fewer than this many apart in the scan's order
HIDDEN_LEG_OFFSET = 0.11  # m from a leg to the person's centre, if that leg hides the other
# A leg with one edge hidden still counts as whole, if what hides it is this far in front, and this much of it shows in
# three points or more.
MIN_OCCLUDER_DISTANCE = 0.5  # m
MIN_VISIBLE_WIDTH = 0.08  # m
SINGLE_LEG_MARGIN = 0.45  # m that must be visible to each side of a single leg, to infer that the other is behind it


class Leg(Record):
    centre: Point  # m
    segment: int
    right_clearance: float  # m, as for a segment, but positive if something far in front hides only a little of the leg
    left_clearance: float  # m
    whole: bool  # whether both clearances are positive
    paired: bool


@kernel
def _find_notch(points: Rows[ScanPoint], first: int, last: int) -> int:
    """Return the point at which two legs meet, or -1."""
    deepest = NOTCH_DEPTH
    notch = -1
    for index in range(first + 1, last):
        right = index - 1
        left = index + 1
        while right > first and chord_length(points, right, index) < NOTCH_REACH:
            right -= 1
        while left < last and chord_length(points, index, left) < NOTCH_REACH:
            left += 1
        depth = depth_behind(points[index].position, points[right].position, points[left].position)
        if depth > deepest:
            deepest = depth
            notch = index
    return notch


@kernel
def _classify_segments(
    points: Rows[ScanPoint],
    segments: Rows[Segment],
    expect_torsos: bool,
    used: Flags,
    legs: Rows[Leg],
    candidates: Rows[Candidate],
) -> tuple[int, int]:
    """Put segments of one leg in `legs`, and segments of two legs in `candidates`. Return the two counts."""
    required_clearance = ISOLATED_CLEARANCE if expect_torsos else 0.0
    leg_count = 0
    count = 0
    for index in range(len(segments)):
        first = segments[index].first
        last = segments[index].last
        right = segments[index].right_clearance
        left = segments[index].left_clearance
        min_clearance = min(right, left)
        max_clearance = max(right, left)
        size = max(apparent_width(points, first, last), chord_length(points, first, last))
        if used[index] or max_clearance <= 0.0 or size > MAX_TWO_LEG_WIDTH:
            continue
        notch = _find_notch(points, first, last) if size > THICK_WIDTH and min_clearance >= 0.0 else -1
        if notch >= 0 or (size > MAX_LEG_WIDTH and min_clearance > 0.0):
            split = notch if notch >= 0 else (first + last) // 2
            right_leg = fit_leg(points, first, split, ISOLATED_CLEARANCE, 0.0)
            left_leg = fit_leg(points, split, last, 0.0, ISOLATED_CLEARANCE)
            candidate = candidates[count]
            candidate.centre = (right_leg + left_leg) / 2.0
            candidate.first = first
            candidate.last = last
            candidate.isolated = min_clearance > ISOLATED_CLEARANCE
            candidate.confident = (
                notch >= 0 and min_clearance >= required_clearance and max_clearance > ISOLATED_CLEARANCE
            )
            count += 1
        elif size < MAX_LEG_WIDTH and (min_clearance <= 0.0 or size > MIN_LEG_WIDTH):
            leg = legs[leg_count]
            leg.centre = fit_leg(points, first, last, right, left)
            if last - first >= 2 and size > MIN_VISIBLE_WIDTH and -inf < min_clearance < -MIN_OCCLUDER_DISTANCE:
                right = abs(right)
                left = abs(left)
            leg.segment = index
            leg.right_clearance = right
            leg.left_clearance = left
            leg.whole = min(right, left) > 0.0
            leg_count += 1
    return leg_count, count


@kernel
def _nearest_pair(legs: Rows[Leg]) -> tuple[int, int]:
    """Return the nearest two unpaired legs, or (-1, -1). One of them may be partly hidden, but only by the other."""
    best_distance = MAX_STRIDE
    pair = (-1, -1)
    for right_index in range(len(legs)):
        right = legs[right_index]
        if right.paired:
            continue
        for left_index in range(right_index + 1, min(right_index + PAIRING_WINDOW, len(legs))):
            left = legs[left_index]
            adjacent = left.segment == right.segment + 1
            visible_enough = (right.whole or left.whole) if adjacent else (right.whole and left.whole)
            if visible_enough and not left.paired and norm(right.centre - left.centre) < best_distance:
                best_distance = norm(right.centre - left.centre)
                pair = (right_index, left_index)
    return pair


@kernel
def _pair_legs(segments: Rows[Segment], expect_torsos: bool, legs: Rows[Leg], candidates: Rows[Candidate]) -> int:
    """Pair the legs greedily, the nearest first. Fill `candidates` with the pairs, and return their number."""
    required_clearance = ISOLATED_CLEARANCE if expect_torsos else 0.0
    count = 0
    while True:
        right_index, left_index = _nearest_pair(legs)
        if right_index < 0:
            return count
        right_leg = legs[right_index]
        left_leg = legs[left_index]
        right_leg.paired = True
        left_leg.paired = True
        right = segments[right_leg.segment]
        left = segments[left_leg.segment]
        candidate = candidates[count]
        candidate.centre = (right_leg.centre + left_leg.centre) / 2.0
        candidate.first = right.first
        candidate.last = left.last
        candidate.isolated = min(right.right_clearance, left.left_clearance) > ISOLATED_CLEARANCE
        has_clearance = min(right_leg.right_clearance, left_leg.left_clearance) > required_clearance
        candidate.confident = has_clearance and (left.last - right.first >= 2 or not expect_torsos)
        count += 1


@kernel
def _has_open_surroundings(points: Rows[ScanPoint], first: int, last: int) -> bool:
    """Whether nothing but this leg could be hiding the person's other leg."""
    leg = points[first]
    for side in (-1, 1):
        index = first - 1 if side < 0 else last + 1
        while 0 <= index < len(points) and abs(points[index].angle - leg.angle) * leg.range < SINGLE_LEG_MARGIN:
            if points[index].range < leg.range - ISOLATED_CLEARANCE:
                return False
            index += side
    return leg.view_margin * leg.range > SINGLE_LEG_MARGIN


@kernel
def _add_single_legs(
    points: Rows[ScanPoint], segments: Rows[Segment], expect_torsos: bool, legs: Rows[Leg], candidates: Rows[Candidate]
) -> int:
    """Fill `candidates` with the whole legs that have no pair, as if each hid the other leg. Return their number."""
    count = 0
    for leg in legs:
        if leg.whole and not leg.paired:
            segment = segments[leg.segment]
            first = segment.first
            last = segment.last
            candidate = candidates[count]
            candidate.centre = leg.centre + HIDDEN_LEG_OFFSET * unit(leg.centre)
            candidate.first = first
            candidate.last = last
            candidate.isolated = min(segment.right_clearance, segment.left_clearance) > ISOLATED_CLEARANCE
            wide_enough = last > first and (not expect_torsos or apparent_width(points, first, last) > THICK_WIDTH)
            candidate.confident = wide_enough and candidate.isolated and _has_open_surroundings(points, first, last)
            count += 1
    return count


@kernel
def find_legs(
    points: Rows[ScanPoint],
    segments: Rows[Segment],
    expect_torsos: bool,
    used: Flags,
    legs: Rows[Leg],
    candidates: Rows[Candidate],
) -> int:
    """Fill `candidates` from the segments that are not `used`, and return their number. `legs` is scratch space.

    With `expect_torsos`, a confident candidate needs more evidence: at chest height, anything this narrow is clutter.
    """
    leg_count, count = _classify_segments(points, segments, expect_torsos, used, legs, candidates)
    count += _pair_legs(segments, expect_torsos, legs[:leg_count], candidates[count:])
    count += _add_single_legs(points, segments, expect_torsos, legs[:leg_count], candidates[count:])
    return count
