"""People at chest height: outlines as wide as a body, each joined to its arms.

Whether an outline at chest height has the shape of a person, and not that of a wall, a corner or two legs.
"""

from math import inf, sqrt

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Indices, Rows
from asobi.perception.lidar.segmentation import CLEAR, Body, Outline, Spot, length, width
from asobi.perception.lidar.shape_fitting import Sample, fit_line, fit_torso
from asobi.physics.geometry import Point, clamp, norm, unit

# All fitted to ray-cast people and pilasters, and to the corridor of the RobAIR recording 16-55-12.
FLAT = 0.021  # m r.m.s. from a line, below which an outline is flat ...
FLAT_TORSO = 0.013  # m ... and this for its part on the ellipse, or where there is little noise
SIDE_ON = 0.36  # m of width, below which an arm and the torso behind it can line up and look flat
BOARD = 0.55  # m of width, above which an outline is flat if it is so without ...
STRAYS = 2  # ... this many spots at each end
HOLLOW = 0.1  # m by which the middle of an inner corner lies behind its ends
FEW = 5  # spots, below which the shape says nothing
ON_TORSO = 0.04  # m in front of the ellipse, within which a spot is the torso's and not an arm's
CLOSE_FIT, FAIR_FIT, LOOSE_FIT = 0.029, 0.047, 0.055  # m r.m.s.: for a body that is not clear, one that is, and a doubt
CORNER, TORSO_CORNER = 0.5, 0.8  # of the misfit, overall and on the ellipse: two lines that beat either are a corner
CENTRE_IN_VIEW = 0.04  # m inside both ends, for a body that is not clear ...
STANDS_OUT = 0.3  # m ... and how far it must be in front of its neighbour at one end
SOLID_SHARE = 0.2  # of the width that must be torso, at least
SOLID = 0.14  # m of torso in view, at least, where legs are also expected


@kernel
def _on_torso(samples: Rows[Sample], depth: float) -> tuple[float, float, int]:
    """The width in all, the r.m.s. misfit and the number of the samples that the fit left to the torso."""
    solid = 0.0
    misfit = 0.0
    count = 0
    for index in range(len(samples)):
        off = samples[index].centre - depth
        if off >= -ON_TORSO:
            solid = solid + samples[index].width
            misfit = misfit + off * off
            count = count + 1
    return solid, sqrt(misfit / count), count


@kernel
def _from_corner(samples: Rows[Sample]) -> float:
    """The r.m.s. distance from the best two straight lines."""
    least = inf
    count = len(samples)
    for tip in range(1, count - 1):
        right = fit_line(samples[: tip + 1], -inf)
        left = fit_line(samples[tip:], -inf)
        least = min(least, (tip * right**2 + (count - tip) * left**2) / count)
    return sqrt(least)


@kernel
def _is_board(samples: Rows[Sample], across: float) -> bool:
    """Whether the outline is flat but for its noise. A real back is nearly so, and passes only if the noise is low."""
    trim = STRAYS if across > BOARD and len(samples) > 2 * FEW else 0
    middle = samples[trim : len(samples) - trim]
    roughness = 0.0
    for index in range(1, len(middle) - 1):
        roughness += (middle[index - 1].depth - 2.0 * middle[index].depth + middle[index + 1].depth) ** 2
    noise = sqrt(roughness / (6.0 * max(len(middle) - 2, 1)))
    return fit_line(middle, -inf) < clamp(2.0 * noise, FLAT_TORSO, FLAT)


@kernel
def judge_torso(samples: Rows[Sample], right: float, left: float, or_legs: bool, body: Body) -> bool:
    """Whether the samples could be a person. If so, `body` gets its grades, and its centre as depth + i side.

    `right` and `left` are the clearances of the ends. What stands clear at both need only not be flat or hollow.
    Whatever touches something, or is partly hidden, must look the part.
    """
    flat = fit_line(samples, -inf) < FLAT
    clearance = min(right, left)
    if len(samples) < 2 or (flat and clearance <= 0.0):
        return False
    body.clear = clearance > CLEAR
    body.centre, misfit = fit_torso(samples, right > 0.0, left > 0.0, body.clear)
    solid, torso_misfit, on_torso = _on_torso(samples, body.centre.real)
    if misfit > LOOSE_FIT or (or_legs and solid < SOLID):
        return False
    low = samples[0].side
    high = samples[-1].side
    across = high - low + samples[0].width
    corner = _from_corner(samples)
    if body.clear:
        hollow = samples[len(samples) // 2].depth - (samples[0].depth + samples[-1].depth) / 2.0 > HOLLOW
        unlike = _is_board(samples, across) or (hollow and corner < CORNER * misfit)
        plausible = not unlike or across < SIDE_ON or len(samples) < FEW
        body.sure = body.shapely = plausible and misfit < FAIR_FIT and solid > SOLID_SHARE * across
        return True
    body.shapely = (
        not flat
        and misfit < CLOSE_FIT
        and on_torso >= FEW
        and corner > max(CORNER * misfit, TORSO_CORNER * torso_misfit)
        and fit_line(samples, body.centre.real - ON_TORSO) > FLAT_TORSO
        and low + CENTRE_IN_VIEW < body.centre.imag < high - CENTRE_IN_VIEW
    )
    body.sure = body.shapely and max(right, left) > STANDS_OUT
    return corner > CORNER * misfit and on_torso >= FEW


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
    first = outlines[low].first
    last = outlines[high].last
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
                spot = spots[index]
                sample = samples[count]
                local = spot.position * axis.conjugate()
                sample.depth = local.real
                sample.side = local.imag
                sample.width = spot.breadth * spot.range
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
        low = int(seed)
        high = int(seed)
        before = -1
        while high - low > before:
            before = high - low
            for way in (-1, 1):
                part = _adjoining(spots, outlines, taken, low, high, way)
                low = min(low, part)
                high = max(high, part)
            parts[seed] = parts[low] = parts[high] = True
        right = outlines[low]
        left = outlines[high]
        body = bodies[count]
        wide = width(spots, right.first, left.last) > (WIDER_THAN_A_LEG if or_legs else NARROWEST)
        found = False
        if wide and max(right.right, left.left) >= 0.0:
            axis = unit(unit(spots[right.first].position) + unit(spots[left.last].position))
            seen = _sample(spots, outlines[low : high + 1], parts[low : high + 1], axis, samples)
            found = judge_torso(samples[:seen], right.right, left.left, or_legs, body)
            body.centre = body.centre * axis
            body.first = right.first
            body.last = left.last
        for index in range(low, high + 1):
            taken[index] |= found and body.sure and parts[index]
            parts[index] = False
        count += found
    _vouch(bodies[:count])
    return count
