"""Watching people who are meant to keep still, with a lidar that is. Points are in the lidar's frame.

Each person's movement is measured twice: by the centre of all their returns, as the darumasan paper does, and by their
profile, which overlooks arms. Shifts are from the first scan, as away from the lidar + i to its left.
"""

from typing import Any

from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows
from asobi.perception.profiles import BEHIND, Profile, slide_profile, take_profile
from asobi.physics.geometry import Point, bearing, dot, norm, unit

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
    centre, distance = watch.position, norm(watch.position)
    middle, half = (bearing(centre) - sweep.first_angle) / sweep.step, REACH / (max(distance, REACH) * sweep.step)
    crowded = False
    for other in range(len(watches)):
        crowded |= other != slot and watches[other].alive and norm(watches[other].position - centre) < 2.0 * REACH
    count, total, right, left = 0, 0.0j, 0, 0
    first = max(int(middle - half), 0)
    towards, near = rays[first:], ranges[first : max(int(middle + half) + 1, 0)]
    for beam in range(len(near)):
        if near[beam] < distance + BEHIND:
            point = complex(towards[beam].real * float(near[beam]), towards[beam].imag * float(near[beam]))
            gap = dot(point - centre, point - centre)
            if gap < REACH**2 and (not crowded or _is_nearest(watches, slot, point, gap)):
                count, total, right, left = count + 1, total + point, right if count else beam, beam
    watch.seen = count >= FEWEST
    if watch.seen:
        last = watch.last
        last.count, last.centre = count, total * (1.0 / count)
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
    watch.alive, watch.scans, watch.unfit = True, -1, 0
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
            watch.alive, watch.first = watch.seen, watch.last
            middle = round((bearing(watch.origin) - sweep.first_angle) / sweep.step)
            take_profile(watch.profile, ranges, middle, norm(watch.origin), sweep.step, sweep.girth)
        if watch.seen:
            moved = watch.last.centre - watch.first.centre
            watch.position, watch.centre_shift = watch.origin + moved, moved * unit(watch.origin).conjugate()
            watch.centre_peak = max(watch.centre_peak, norm(moved))
        _follow_profile(watch, ranges)
