"""People at chest height: outlines as wide as a body, each joined to its arms."""

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Indices, Rows
from asobi.perception.bodies import CLEAR, Body
from asobi.perception.fitting import Sample
from asobi.perception.outlines import Outline, Spot, length, width
from asobi.perception.shapes import judge_torso
from asobi.physics.geometry import Point, norm, unit

# All assumed.
NARROWEST = 0.15  # m across the line of sight ...
WIDER_THAN_A_LEG = 0.23  # m ... or this where legs are also expected
SPAN = 0.82  # m from one arm to the other, at most
ARM_GAP = 0.13  # m across the line of sight between an arm and the torso, at most
ARM_STEP = 0.4  # m between their nearest ends, at most
ROW = 0.75  # m between the centres of people who stand shoulder to shoulder, at most


@kernel
def _adjoining(spots: Rows[Spot], outlines: Rows[Outline], taken: Flags, low: int, high: int, way: int) -> int:
    """The next part of the body from `low` to `high`, leftwards if `way` is 1 and rightwards if -1; else `low`."""
    first, last = outlines[low].first, outlines[high].last
    index, edge, far_edge = (high + 1, last, first) if way > 0 else (low - 1, first, last)
    while 0 <= index < len(outlines):
        part = outlines[index]
        near, far, onward = (part.first, part.last, part.left) if way > 0 else (part.last, part.first, part.right)
        if (abs(spots[near].angle - spots[edge].angle) - spots[edge].breadth) * spots[edge].range > ARM_GAP:
            break
        in_reach = length(spots, edge, near) < ARM_STEP and length(spots, far_edge, far) < SPAN
        # A wall just behind the body also comes in narrow pieces, but those stand clear of nothing.
        if in_reach and not taken[index] and onward > (CLEAR if spots[near].range > spots[edge].range else 0.0):
            return index
        index += way
    return low


@kernel
def _sample(spots: Rows[Spot], outlines: Rows[Outline], parts: Flags, axis: Point, samples: Rows[Sample]) -> int:
    """Count the `samples` filled in from those outlines that are `parts`, as seen along `axis`."""
    count = 0
    for part in range(len(outlines)):
        if parts[part]:
            for index in range(outlines[part].first, outlines[part].last + 1):
                spot, sample = spots[index], samples[count]
                local = spot.position * axis.conjugate()
                sample.depth, sample.side, sample.width = local.real, local.imag, spot.breadth * spot.range
                count += 1
    return count


@kernel
def _vouch(bodies: Rows[Body]) -> None:
    """Someone in the middle of a row stands clear of nothing, and is taken on the word of a neighbour."""
    for _ in range(2):
        for body in bodies:
            for other in bodies:
                body.sure |= body.shapely and other.sure and norm(body.centre - other.centre) < ROW


@kernel
def find_torsos(
    spots: Rows[Spot],
    outlines: Rows[Outline],
    order: Indices,
    or_legs: bool,
    taken: Flags,
    parts: Flags,
    samples: Rows[Sample],
    bodies: Rows[Body],
) -> int:
    """Grow a body from each outline in `order`, and count the `bodies` filled in.

    The outlines of the sure ones are marked as `taken`. `parts` and `samples` are room to work in.
    """
    count = 0
    for seed in order:
        if taken[seed] or length(spots, outlines[seed].first, outlines[seed].last) > SPAN:
            continue
        low, high, before = int(seed), int(seed), -1
        while high - low > before:
            before = high - low
            for way in (-1, 1):
                part = _adjoining(spots, outlines, taken, low, high, way)
                low, high = min(low, part), max(high, part)
            parts[seed] = parts[low] = parts[high] = True
        right, left, body = outlines[low], outlines[high], bodies[count]
        wide = width(spots, right.first, left.last) > (WIDER_THAN_A_LEG if or_legs else NARROWEST)
        found = False
        if wide and max(right.right, left.left) >= 0.0:
            axis = unit(unit(spots[right.first].position) + unit(spots[left.last].position))
            seen = _sample(spots, outlines[low : high + 1], parts[low : high + 1], axis, samples)
            found = judge_torso(samples[:seen], right.right, left.left, or_legs, body)
            body.centre, body.first, body.last = body.centre * axis, right.first, left.last
        for index in range(low, high + 1):
            taken[index] |= found and body.sure and parts[index]
            parts[index] = False
        count += found
    _vouch(bodies[:count])
    return count
