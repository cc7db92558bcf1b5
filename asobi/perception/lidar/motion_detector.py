"""Watching people who are meant to keep still, with a lidar that is. Points are in the lidar's frame.

Each person's movement is measured twice: by the centre of all their returns, as the darumasan paper does, and by their
profile, which overlooks arms. Shifts are from the first scan, as away from the lidar + i to its left.

How far a body has moved since a still lidar first saw it, by sliding its first outline over the present one.

Beams that disagree with the rest are left out, so a waving arm does not count. No shape is assumed: it serves torsos,
legs and coats alike.
"""

from math import ceil, exp, inf, isnan, nan
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows, Single
from asobi.physics.geometry import Point, bearing, clamp, direction, dot, norm, unit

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
    profile.range = distance
    profile.step = step
    profile.first = middle - half
    profile.stride = ceil((2 * half + 1) / SAMPLES)
    profile.count = 2 * half // profile.stride + 1
    profile.trunk = round(profile.count * (1.0 - HALF_TRUNK / HALF_SPAN) / 2.0)
    profile.scans = 0
    profile.beams = 0
    profile.depth = 0.0
    profile.shift = 0.0j
    for sample in range(profile.count):
        _keep(profile, sample, _as_kept(profile, _raw(profile, ranges, sample, 0)))
    for sample in range(profile.count, ROOM):
        profile.weights[sample] = 0.0


@kernel
def _rough_depth(profile: Profile, ranges: Floats) -> float:
    """Of the trunk alone, which faces the lidar, so that a sideways move changes little."""
    pull = 0.0
    count = 0
    for sample in range(profile.trunk, profile.count - profile.trunk):
        off = _as_kept(profile, _raw(profile, ranges, sample, profile.beams)) - profile.ranges[sample]
        if profile.weights[sample] == 1.0 and abs(off) < inf:
            pull = pull + clamp(off, -LEAP, LEAP)
            count = count + 1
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
    cost = 0
    pull = 0
    weights = 0
    zero = f32(0)
    one = f32(1)
    for sample in range(ROOM):
        now = profile.now[sample]
        then = profile.ranges[sample]
        weight = profile.weights[sample]
        off = (now - then) * f32(1 / AGREE)
        units = weight * f32(UNITS)
        agrees = abs(off) < one
        known = (now >= f32(profile.range - IN_FRONT)) & (then > -inf)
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
    agreeing = 0
    disagreeing = 0
    hidden = 0
    revealed = 0
    for sample in range(ROOM):
        now = profile.now[sample]
        then = profile.ranges[sample]
        weight = profile.weights[sample]
        kept = weight > 0
        agrees = abs(now - then) < f32(AGREE)
        shows = now >= f32(profile.range - IN_FRONT)
        known = shows & (then > -inf)
        agreeing += kept & agrees
        hidden += kept & (not agrees) & (not known)
        revealed += kept & shows & (not known)
        disagreeing += (weight == 1) & (not agrees) & known
    profile.agreeing = agreeing
    profile.disagreeing = disagreeing
    profile.hidden = hidden
    profile.scans += 1
    if (revealed or profile.scans <= REFINING) and agreeing > 2 * disagreeing:
        for sample in range(profile.count):
            now = _as_kept(profile, _raw(profile, ranges, sample, profile.beams))
            then = profile.ranges[sample]
            if isnan(then):
                _keep(profile, sample, now)
            elif profile.scans <= REFINING and abs(now - then) < AGREE:
                profile.ranges[sample] = then + (now - then) / profile.scans


@kernel
def slide_profile(profile: Profile, ranges: Floats) -> None:
    """Fit the profile to a later scan, starting from the last fit."""
    hop = max(round(HOP / (profile.range * profile.step)), 1)
    profile.depth = _rough_depth(profile, ranges)
    least = inf
    best = 0
    weights = 0.0
    side = 0.0
    depth = 0.0
    for way in (1, -1):
        hops = 0 if way > 0 else -1
        while abs(hops) <= 1 or (best == hops - way and abs(hops) <= MOST_HOPS):
            cost, its_depth = _try(profile, ranges, profile.beams + hops * hop)
            cost += HOP_COST * hops**2
            weight = exp(-abs(cost - least))
            if cost < least:
                least = cost
                best = hops
                weights = weights * weight + 1.0
                side = side * weight + hops
                depth = depth * weight + its_depth
            else:
                weights = weights + weight
                side = side + weight * hops
                depth = depth + weight * its_depth
            hops += way
    profile.depth = depth / weights
    turned = direction((profile.beams + hop * side / weights) * profile.step)
    profile.shift = (profile.range + profile.depth) * turned - profile.range
    profile.beams += best * hop
    _count_and_refine(profile, ranges)


# All assumed, or chosen on simulated players.
REACH = 0.7  # m from a person's centre within which a return is theirs, unless it is nearer to somebody else's
APART = 0.55  # m from everybody who is watched, at least, for a detection to be somebody new
FEWEST = 3  # returns that show a person, and agreeing samples that make a fit
SETTLING = 3  # scans whose mean is taken as the profile's start, since the first alone is noisy
QUICK, SLOW = 0.5, 0.25  # the weight of the newest scan in the two smoothings


class Sweep(Record):
    first_angle: float  # rad
    step: float  # rad, anticlockwise
    girth: float  # of the people who are expected; an adult's is 1


class Returns(Record):
    count: int
    centre: Point  # m, their mean
    right: float  # rad, of the outermost two
    left: float


class Watch(Record):
    alive: bool
    scans: int  # since the first
    position: Point  # m, of the body's centre
    origin: Point  # m, the same at first
    first: Returns
    last: Returns  # of the last scan that had enough
    seen: bool  # whether that is the newest
    centre_shift: Point  # m
    centre_peak: float  # m, the left side of the paper's equation 1
    profile: Profile
    fits: bool  # whether the profile did in the newest scan
    unfit: int  # scans in which it did not
    zero: Point  # m, the profile's mean shift while settling
    quick: Point  # m, its shift from there, smoothed a little ...
    slow: Point  # ... and more
    raw_peak: float  # m, the farthest that each has been
    quick_peak: Point
    slow_peak: Point
    peak_agreement: float  # the share of the profile that agreed, at the quick peak ...
    peak_hidden: float  # ... and that was hidden
    top_speed: float  # m from one scan to the next, of the quick shift


@kernel
def _is_nearest(watches: Rows[Watch], slot: int, point: Point, gap: float) -> bool:
    """`gap` is the square of the distance from the point to the person in the slot."""
    for other in range(len(watches)):
        apart = point - watches[other].position
        if other != slot and watches[other].alive and dot(apart, apart) < gap:
            return False
    return True


@kernel
def _gather(watches: Rows[Watch], slot: int, sweep: Sweep, rays: NDArray[Any], ranges: Floats) -> None:
    watch = watches[slot]
    centre = watch.position
    distance = norm(watch.position)
    middle = (bearing(centre) - sweep.first_angle) / sweep.step
    half = REACH / (max(distance, REACH) * sweep.step)
    crowded = False
    for other in range(len(watches)):
        crowded |= other != slot and watches[other].alive and norm(watches[other].position - centre) < 2.0 * REACH
    count = 0
    total = 0.0j
    right = 0
    left = 0
    first = max(int(middle - half), 0)
    towards = rays[first:]
    near = ranges[first : max(int(middle + half) + 1, 0)]
    for beam in range(len(near)):
        if near[beam] < distance + BEHIND:
            point = complex(towards[beam].real * float(near[beam]), towards[beam].imag * float(near[beam]))
            gap = dot(point - centre, point - centre)
            if gap < REACH**2 and (not crowded or _is_nearest(watches, slot, point, gap)):
                count, total, right, left = count + 1, total + point, right if count else beam, beam
    watch.seen = count >= FEWEST
    if watch.seen:
        last = watch.last
        last.count = count
        last.centre = total * (1.0 / count)
        last.right = sweep.first_angle + (first + right) * sweep.step
        last.left = sweep.first_angle + (first + left) * sweep.step


@kernel
def free_slot(watches: Rows[Watch], position: Point) -> int:
    """Where somebody at `position` would be watched; -1 if they are already, or there is no room."""
    free = -1
    for slot in range(len(watches) - 1, -1, -1):
        if not watches[slot].alive:
            free = slot
        elif norm(watches[slot].position - position) < APART:
            return -1
    return free


@kernel
def start_watch(watch: Watch, position: Point) -> None:
    """The next scan is this person's first. If it does not show them, the watch is dropped."""
    watch.alive = True
    watch.scans = -1
    watch.unfit = 0
    watch.position = watch.origin = position
    watch.centre_shift = watch.zero = watch.quick = watch.slow = watch.quick_peak = watch.slow_peak = 0.0j
    watch.centre_peak = watch.raw_peak = watch.peak_agreement = watch.peak_hidden = watch.top_speed = 0.0


@kernel
def _follow_profile(watch: Watch, ranges: Floats) -> None:
    profile = watch.profile
    slide_profile(profile, ranges)
    watch.fits = profile.agreeing >= max(FEWEST, profile.disagreeing)
    if not watch.fits:
        watch.unfit += 1
        return
    if watch.scans < SETTLING:
        watch.zero += (profile.shift - watch.zero) * (1.0 / (watch.scans + 1))
    change = (profile.shift - watch.zero - watch.quick) * QUICK
    watch.quick += change
    watch.slow += (profile.shift - watch.zero - watch.slow) * SLOW
    watch.raw_peak, watch.top_speed = max(watch.raw_peak, norm(profile.shift)), max(watch.top_speed, norm(change))
    if dot(watch.slow, watch.slow) > dot(watch.slow_peak, watch.slow_peak):
        watch.slow_peak = watch.slow
    if dot(watch.quick, watch.quick) > dot(watch.quick_peak, watch.quick_peak):
        watch.quick_peak = watch.quick
        watch.peak_agreement = profile.agreeing / (profile.agreeing + profile.disagreeing)
        watch.peak_hidden = profile.hidden / profile.count


@kernel
def watch_scan(watches: Rows[Watch], sweep: Sweep, rays: NDArray[Any], ranges: Floats) -> None:
    """Take in a scan. `rays` are its beams' directions."""
    for slot in range(len(watches)):
        watch = watches[slot]
        if not watch.alive:
            continue
        _gather(watches, slot, sweep, rays, ranges)
        watch.scans += 1
        if watch.scans == 0:
            watch.alive = watch.seen
            watch.first = watch.last
            middle = round((bearing(watch.origin) - sweep.first_angle) / sweep.step)
            take_profile(watch.profile, ranges, middle, norm(watch.origin), sweep.step, sweep.girth)
        if watch.seen:
            moved = watch.last.centre - watch.first.centre
            watch.position, watch.centre_shift = watch.origin + moved, moved * unit(watch.origin).conjugate()
            watch.centre_peak = max(watch.centre_peak, norm(moved))
        _follow_profile(watch, ranges)
