"""People at chest height: an outline as wide as a body, with its arms, that is convex and in front of its neighbours."""

from math import inf

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Rows
from asobi.perception.bodies import Body
from asobi.perception.fitting import Sample, bend, fit_torso
from asobi.perception.outlines import Outline, Spot, length, width
from asobi.physics.plane import norm, unit

SPAN = 0.75  # m from one arm to the other, at most
WIDEST = 0.9
ARM_GAP = 0.13  # m across the line of sight between an arm and the torso, at most
ARM_STEP = 0.36  # m between their nearest ends, at most
BACKGROUND = 0.45
FLAT = 0.021
MISFIT = 0.04


@kernel
def _adjoining(spots: Rows[Spot], outlines: Rows[Outline], end: int, other_end: int, way: int) -> int:
    """The next piece of the body beyond the outline `end`, to the left if `way` is 1 and the right if -1, or `end`."""
    edge = outlines[end].last if way > 0 else outlines[end].first
    far_edge = outlines[other_end].first if way > 0 else outlines[other_end].last
    index = end + way
    while 0 <= index < len(outlines):
        piece = outlines[index]
        near, far = (piece.first, piece.last) if way > 0 else (piece.last, piece.first)
        if (abs(spots[near].angle - spots[edge].angle) - spots[edge].breadth) * spots[edge].range > ARM_GAP:
            break
        if not piece.taken and length(spots, edge, near) < ARM_STEP and length(spots, far_edge, far) < SPAN:
            onward = piece.left if way > 0 else piece.right
            if onward > 0.0 or width(spots, piece.first, piece.last) < 0.15:
                return index
        index += way
    return end


@kernel
def _judge(spots: Rows[Spot], right: Outline, left: Outline, samples: Rows[Sample], body: Body) -> bool:
    """Fit the body that runs from one outline to another, and say whether it could be a person."""
    a, b = spots[right.first], spots[left.last]
    axis, count = unit(unit(a.position) + unit(b.position)), 0
    for index in range(right.first, left.last + 1):
        if abs(spots[index].range - (a.range + b.range) / 2.0) < BACKGROUND:
            local = spots[index].position * axis.conjugate()
            samples[count].depth, samples[count].side = local.real, local.imag
            count += 1
    if count < 2:
        return False
    seen = samples[:count]
    low, high = seen[0].side - a.breadth * a.range / 2.0, seen[count - 1].side + b.breadth * b.range / 2.0
    centre, misfit = fit_torso(seen, low, high, right.right > 0.0, left.left > 0.0)
    straight, round_, on_torso = bend(seen, centre.real, 0.04)
    overall, _, _ = bend(seen, centre.real, inf)
    body.centre, body.first, body.last = centre * axis, right.first, left.last
    if min(right.right, left.left) > 0.0:
        body.sure = misfit < MISFIT and (count < 6 or overall > FLAT or straight > round_)
    else:
        inside = min(centre.imag - low, high - centre.imag)
        body.sure = misfit < 0.033 and on_torso >= 5 and straight > 1.4 * round_ and straight > FLAT and inside > 0.08
    return misfit < 0.06


@kernel
def find_torsos(
    spots: Rows[Spot],
    outlines: Rows[Outline],
    order: Indices,
    narrowest: float,
    samples: Rows[Sample],
    bodies: Rows[Body],
) -> int:
    """Grow a body from each outline in `order`, and count the `bodies` filled in."""
    count = 0
    for seed in order:
        if outlines[seed].taken or length(spots, outlines[seed].first, outlines[seed].last) > WIDEST:
            continue
        low = high = int(seed)
        for _ in range(4):
            low, was = _adjoining(spots, outlines, low, high, -1), high - low
            high = _adjoining(spots, outlines, high, low, 1)
            if high - low == was:
                break
        right, left = outlines[low], outlines[high]
        if max(right.right, left.left) < 0.0 or width(spots, right.first, left.last) < narrowest:
            continue
        if _judge(spots, right, left, samples, bodies[count]):
            for index in range(low, high + 1):
                near = norm(spots[outlines[index].first].position - bodies[count].centre) < SPAN
                outlines[index].taken |= near and bodies[count].sure
            count += 1
    return count
