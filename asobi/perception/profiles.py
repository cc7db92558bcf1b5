"""How far a body has moved since a still lidar first saw it, by sliding its first outline over the present one.

Beams that disagree with the rest are left out, so a waving arm does not count. No shape is assumed: it serves torsos,
legs and coats alike.
"""

from math import ceil, exp, inf, isnan, nan
from typing import Annotated, Any

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows, Single
from asobi.physics.geometry import Point, clamp, direction

SAMPLES = 44  # beams of an outline that are kept, at most ...
ROOM = 48  # ... in arrays that are a whole number of the processor's vectors
UNITS = 2**22  # in which a cost of 1 is summed

# All chosen on simulated players. The widths are an adult's.
HALF_SPAN = 0.3  # m either side of the centre that is kept, which takes in hanging arms
HALF_TRUNK, TRUNK_DEPTH = 0.15, 0.22  # m aside and in front of the centre, within which a return is the trunk's
IN_FRONT, BEHIND = 0.7, 0.35  # m from the centre, beyond which a return hides the body, or has passed it
AGREE = 0.055  # m within which a beam agrees with the slid outline
LEAP = 0.1  # m that one beam may pull the first guess
HOP = 0.011  # m sideways between the places that are tried, or one beam if that is more
MOST_HOPS = 10  # to each side: one is tried, and then more for as long as the last is the best
REFINING = 5  # scans that are averaged into the profile

# A beam at the limit of agreeing costs 1, and a place is weighted by exp(-cost).
THROUGH, COVERED = 2.0, 0.8  # a beam that goes through the trunk, which cannot be, and one that stops short of it
UNKNOWN = 0.4  # a hidden beam
LIMB = 0.35  # the weight of a beam beside the trunk
HOP_COST = 0.1  # for the square of the hops

f32: Any = np.float32  # numba widens what it is not told to keep narrow
i32: Any = np.int32


class Profile(Record):
    range: float  # m to the centre at first
    step: float  # rad between beams
    first: int  # beam
    stride: int  # beams between samples
    count: int
    trunk: int  # samples at each end that lie beside the trunk
    scans: int
    ranges: Annotated[Rows[Single], ROOM]  # m; +inf past the body, and NaN where it has not yet been seen
    weights: Annotated[Rows[Single], ROOM]  # 1 on the trunk, and 0 past `count`
    now: Annotated[Rows[Single], ROOM]  # m, of the place that is being tried, less the depth
    beams: int  # the last fit: to the left ...
    depth: float  # ... and m away
    shift: Point  # m, the same between beams, as away + i to the left
    agreeing: int  # samples on the body that agree with the last fit ...
    disagreeing: int  # ... on the trunk that do not ...
    hidden: int  # ... and that it could not see


@kernel
def _raw(profile: Profile, ranges: Floats, sample: int, beams: int) -> float:
    beam = np.uint64(profile.first + sample * profile.stride + beams)  # one test then covers both ends
    return float(ranges[beam]) if beam < np.uint64(len(ranges)) else nan


@kernel
def _as_kept(profile: Profile, distance: float) -> float:
    beyond = distance - profile.range - profile.depth
    return inf if beyond > BEHIND else distance - profile.depth if beyond >= -IN_FRONT else nan


@kernel
def _keep(profile: Profile, sample: int, distance: float) -> None:
    within = profile.trunk <= sample < profile.count - profile.trunk
    profile.ranges[sample] = distance
    profile.weights[sample] = 1.0 if within and profile.range - TRUNK_DEPTH < distance < inf else LIMB


@kernel
def take_profile(profile: Profile, ranges: Floats, middle: int, distance: float, step: float, girth: float) -> None:
    """Keep the outline of the body whose centre is `distance` along the beam `middle`. An adult's `girth` is 1."""
    half = int(girth * HALF_SPAN / (distance * step))
    profile.range, profile.step, profile.first = distance, step, middle - half
    profile.stride = ceil((2 * half + 1) / SAMPLES)
    profile.count = 2 * half // profile.stride + 1
    profile.trunk = round(profile.count * (1.0 - HALF_TRUNK / HALF_SPAN) / 2.0)
    profile.scans, profile.beams, profile.depth, profile.shift = 0, 0, 0.0, 0.0j
    for sample in range(profile.count):
        _keep(profile, sample, _as_kept(profile, _raw(profile, ranges, sample, 0)))
    for sample in range(profile.count, ROOM):
        profile.weights[sample] = 0.0


@kernel
def _rough_depth(profile: Profile, ranges: Floats) -> float:
    """Of the trunk alone, which faces the lidar, so that a sideways move changes little."""
    pull, count = 0.0, 0
    for sample in range(profile.trunk, profile.count - profile.trunk):
        off = _as_kept(profile, _raw(profile, ranges, sample, profile.beams)) - profile.ranges[sample]
        if profile.weights[sample] == 1.0 and abs(off) < inf:
            pull, count = pull + clamp(off, -LEAP, LEAP), count + 1
    return profile.depth + pull / max(count, 1)


@kernel
def _read(profile: Profile, ranges: Floats, beams: int) -> None:
    for sample in range(profile.count):
        profile.now[sample] = _raw(profile, ranges, sample, beams) - profile.depth


@kernel
def _try(profile: Profile, ranges: Floats, beams: int) -> tuple[float, float]:
    """The cost of a place, and the depth that its agreeing beams give.

    The loop compiles to vector instructions: it has one length, and sums whole numbers, which any order gives alike.
    """
    _read(profile, ranges, beams)
    cost, pull, weights, zero, one = 0, 0, 0, f32(0), f32(1)
    for sample in range(ROOM):
        now, then, weight = profile.now[sample], profile.ranges[sample], profile.weights[sample]
        off, units = (now - then) * f32(1 / AGREE), weight * f32(UNITS)
        agrees, known = abs(off) < one, (now >= f32(profile.range - IN_FRONT)) & (then > -inf)
        past = (now > f32(profile.range + BEHIND)) & (then == inf)
        clash = zero if past else one if weight < one else f32(THROUGH) if off > zero else f32(COVERED)
        cost += i32(units * (off * off if agrees else clash if known else f32(UNKNOWN)))
        pull += i32(units * off if agrees else zero)
        weights += i32(units if agrees else zero)
    mean = pull / max(weights, 1)
    return (cost - pull * mean) / UNITS, profile.depth + AGREE * mean


@kernel
def _count_and_refine(profile: Profile, ranges: Floats) -> None:
    """What comes into view is added to the profile, as long as the rest still fits."""
    _read(profile, ranges, profile.beams)
    agreeing, disagreeing, hidden, revealed = 0, 0, 0, 0
    for sample in range(ROOM):
        now, then, weight = profile.now[sample], profile.ranges[sample], profile.weights[sample]
        kept, agrees, shows = weight > 0, abs(now - then) < f32(AGREE), now >= f32(profile.range - IN_FRONT)
        known = shows & (then > -inf)
        agreeing += kept & agrees
        hidden += kept & (not agrees) & (not known)
        revealed += kept & shows & (not known)
        disagreeing += (weight == 1) & (not agrees) & known
    profile.agreeing, profile.disagreeing, profile.hidden = agreeing, disagreeing, hidden
    profile.scans += 1
    if (revealed or profile.scans <= REFINING) and agreeing > 2 * disagreeing:
        for sample in range(profile.count):
            now, then = _as_kept(profile, _raw(profile, ranges, sample, profile.beams)), profile.ranges[sample]
            if isnan(then):
                _keep(profile, sample, now)
            elif profile.scans <= REFINING and abs(now - then) < AGREE:
                profile.ranges[sample] = then + (now - then) / profile.scans


@kernel
def slide_profile(profile: Profile, ranges: Floats) -> None:
    """Fit the profile to a later scan, starting from the last fit."""
    hop = max(round(HOP / (profile.range * profile.step)), 1)
    profile.depth = _rough_depth(profile, ranges)
    least, best, weights, side, depth = inf, 0, 0.0, 0.0, 0.0
    for way in (1, -1):
        hops = 0 if way > 0 else -1
        while abs(hops) <= 1 or (best == hops - way and abs(hops) <= MOST_HOPS):
            cost, its_depth = _try(profile, ranges, profile.beams + hops * hop)
            cost += HOP_COST * hops**2
            weight = exp(-abs(cost - least))
            if cost < least:
                least, best = cost, hops
                weights, side, depth = weights * weight + 1.0, side * weight + hops, depth * weight + its_depth
            else:
                weights, side, depth = weights + weight, side + weight * hops, depth + weight * its_depth
            hops += way
    profile.depth = depth / weights
    turned = direction((profile.beams + hop * side / weights) * profile.step)
    profile.shift = (profile.range + profile.depth) * turned - profile.range
    profile.beams += best * hop
    _count_and_refine(profile, ranges)
