"""Measuring the movement of people who are meant to keep still, with a stationary lidar.

Each person's movement is measured in two ways: by the centroid of all their returns, as the darumasan paper does, and
by their range profile, which ignores arms. Points are in the lidar's frame. A shift is measured from the first scan, as
away from the lidar + i to its left.
"""

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.processor import Int32, SinglePoint, add_in_any_order, pad_to_vectors, prefetch
from asobi.core.records import Floats, Record, Rows, Single
from asobi.perception.lidar.range_profile import BACKGROUND_DISTANCE, RangeProfile, fit_profile, start_profile
from asobi.physics.geometry import Point, bearing, dot, norm, quick_bearing, squared_norm, unit

# These are all assumed, or were chosen on simulated players.
GATE = 0.7  # m from a person's centre within which a return is theirs, unless it is nearer to somebody else's
MIN_SPACING = 0.55  # m; a detection is somebody new only if it is this far from every track
MIN_RETURNS = 3  # that show a person; a profile's fit also needs this many agreeing samples
BASELINE_SCANS = 3  # the first scans, whose mean shift is taken as zero, because one scan alone is noisy
# The weight of the newest scan in the two exponential moving averages of the profile's shift.
QUICK_SMOOTHING = 0.5
SLOW_SMOOTHING = 0.25


class MotionDetectorSettings(Record):
    first_angle: float  # rad, of the first beam
    step: float  # rad between beams, anticlockwise
    girth: float  # of the people who are expected; an adult's is 1


class Cluster(Record):
    """The returns from one person in one scan."""

    count: int
    centre: Point  # m, their centroid
    right: float  # rad, the angle of the rightmost return
    left: float  # rad, the angle of the leftmost return


class MotionTrack(Record):
    """One person's movement since their first scan. A peak is the largest shift so far."""

    alive: bool
    gate_start: int  # the first beam that crossed the gate, in the newest scan
    gate_beams: int  # how many beams crossed it
    scans: int  # since the first
    position: Point  # m, of the body's centre
    origin: Point  # m, the position in the first scan
    first: Cluster  # in the first scan
    last: Cluster  # in the latest scan that had enough returns
    seen: bool  # whether the newest scan had enough returns
    centre_shift: Point  # m, of the centroid
    centre_peak: float  # m, the left side of the paper's equation 1
    profile: RangeProfile
    profile_fits: bool  # whether the profile fitted the newest scan
    failed_fits: int  # the number of scans that it did not fit
    baseline: Point  # m, the profile's mean shift in the first scans
    quick_shift: Point  # m, the profile's shift from the baseline, smoothed a little
    slow_shift: Point  # m, the same shift, smoothed more
    raw_peak: float  # m, of the profile's shift with no smoothing
    quick_peak: Point  # m
    slow_peak: Point  # m
    peak_agreement: float  # the fraction of the profile that agreed, at the quick peak
    peak_hidden: float  # the fraction of the profile that was hidden, at the quick peak
    top_speed: float  # m per scan, the largest change in the quick shift


@kernel
def find_free_slot(tracks: Rows[MotionTrack], position: Point) -> int:
    """Return the first free slot for somebody at `position`, or -1 if they already have a track or there is no room."""
    free = -1
    for slot in range(len(tracks) - 1, -1, -1):
        if not tracks[slot].alive:
            free = slot
        elif squared_norm(tracks[slot].position - position) < MIN_SPACING**2:
            return -1
    return free


@kernel
def start_motion_track(track: MotionTrack, position: Point) -> None:
    """Start a track whose first scan is the next one. If that scan does not show the person, the track is dropped."""
    track.alive = True
    track.scans = -1
    track.position = position
    track.origin = position
    track.centre_shift = 0.0j
    track.centre_peak = 0.0
    track.failed_fits = 0
    track.baseline = 0.0j
    track.quick_shift = 0.0j
    track.slow_shift = 0.0j
    track.raw_peak = 0.0
    track.quick_peak = 0.0j
    track.slow_peak = 0.0j
    track.peak_agreement = 0.0
    track.peak_hidden = 0.0
    track.top_speed = 0.0


@kernel
def _is_nearest_track(tracks: Rows[MotionTrack], slot: int, point: Point, squared_distance: float) -> bool:
    """Whether no other track is nearer to `point` than the one in `slot`, which is at `squared_distance` from it."""
    for other in range(len(tracks)):
        offset = point - tracks[other].position
        if other != slot and tracks[other].alive and dot(offset, offset) < squared_distance:
            return False
    return True


@kernel
def _is_nearer_than(neighbour: Point, offset: Point) -> bool:
    """Whether a return is at least as near to a track as to its neighbour. Both are given relative to the track."""
    return dot(offset, SinglePoint(neighbour)) <= Single(squared_norm(neighbour) / 2.0)


@kernel
def _gather_returns(
    tracks: Rows[MotionTrack],
    slot: int,
    neighbours: tuple[Point, Point],
    has_more_neighbours: bool,
    settings: MotionDetectorSettings,
    rays: NDArray[np.complex64],
    ranges: Floats,
) -> None:
    """Gather the returns in a track's gate that are not nearer to a neighbour, and set its `seen` and `last`."""
    track = tracks[slot]
    centre = track.position
    distance = norm(centre)
    middle_beam = (quick_bearing(centre) - settings.first_angle) / settings.step
    half_beams = GATE / (max(distance, GATE) * settings.step)
    first_beam = max(int(middle_beam - half_beams), 0)
    beams = Int32(max(int(middle_beam + half_beams) + 1 - first_beam, 0))
    track.gate_start = first_beam
    track.gate_beams = beams
    gated_rays = rays[first_beam:]
    gated_ranges = ranges[first_beam : first_beam + pad_to_vectors(beams)]

    count = Int32(0)
    total_x = Single(0)
    total_y = Single(0)
    right = beams
    left = Int32(0)
    for beam in range(len(gated_ranges)):
        point = complex(gated_rays[beam].real * gated_ranges[beam], gated_rays[beam].imag * gated_ranges[beam])
        offset = SinglePoint(point) - SinglePoint(centre)
        belongs = (Int32(beam) < beams) & (gated_ranges[beam] < Single(distance + BACKGROUND_DISTANCE))
        belongs &= squared_norm(offset) < Single(GATE**2)
        belongs &= _is_nearer_than(neighbours[0], offset) & _is_nearer_than(neighbours[1], offset)
        if has_more_neighbours and belongs:
            belongs = _is_nearest_track(tracks, slot, point, squared_norm(offset))
        count = Int32(count + belongs)
        # Offsets are small, so their sum loses little to rounding.
        total_x = add_in_any_order(total_x, offset.real if belongs else Single(0))
        total_y = add_in_any_order(total_y, offset.imag if belongs else Single(0))
        right = min(right, Int32(beam) if belongs else beams)
        left = max(left, Int32(beam) if belongs else Int32(0))

    track.seen = count >= MIN_RETURNS
    if track.seen:
        cluster = track.last
        cluster.count = count
        cluster.centre = complex(Single(centre.real) + total_x / count, Single(centre.imag) + total_y / count)
        cluster.right = settings.first_angle + (first_beam + right) * settings.step
        cluster.left = settings.first_angle + (first_beam + left) * settings.step


@kernel
def _cluster_returns(
    tracks: Rows[MotionTrack], slot: int, settings: MotionDetectorSettings, rays: NDArray[np.complex64], ranges: Floats
) -> None:
    """Find the tracks whose gates overlap one track's, and then gather the returns that belong to it."""
    count = 0
    neighbours = (0.0j, 0.0j)  # relative to the track; one at zero takes no returns from it
    for other in range(len(tracks)):
        offset = tracks[other].position - tracks[slot].position
        if other != slot and tracks[other].alive and squared_norm(offset) < (2.0 * GATE) ** 2:
            count += 1
            neighbours = (offset, neighbours[0])
    # Each call is compiled for its own constant. The usual one then has no inner loop, and uses SIMD instructions.
    if count <= len(neighbours):
        _gather_returns(tracks, slot, neighbours, False, settings, rays, ranges)
    else:
        _gather_returns(tracks, slot, neighbours, True, settings, rays, ranges)


@kernel
def _update_profile_shift(track: MotionTrack, ranges: Floats) -> None:
    """Fit the track's profile to a scan, and update the smoothed shifts and their peaks."""
    profile = track.profile
    fit_profile(profile, ranges)
    track.profile_fits = profile.agreeing >= max(MIN_RETURNS, profile.disagreeing)
    if not track.profile_fits:
        track.failed_fits += 1
        return
    if track.scans < BASELINE_SCANS:
        track.baseline += (profile.shift - track.baseline) * (1.0 / (track.scans + 1))
    shift = profile.shift - track.baseline
    change = (shift - track.quick_shift) * QUICK_SMOOTHING
    track.quick_shift += change
    track.slow_shift += (shift - track.slow_shift) * SLOW_SMOOTHING
    track.raw_peak = max(track.raw_peak, norm(profile.shift))
    track.top_speed = max(track.top_speed, norm(change))
    if dot(track.slow_shift, track.slow_shift) > dot(track.slow_peak, track.slow_peak):
        track.slow_peak = track.slow_shift
    if dot(track.quick_shift, track.quick_shift) > dot(track.quick_peak, track.quick_peak):
        track.quick_peak = track.quick_shift
        track.peak_agreement = profile.agreeing / (profile.agreeing + profile.disagreeing)
        track.peak_hidden = profile.hidden / profile.count


@kernel
def prefetch_motion_tracks(tracks: Rows[MotionTrack], ranges: Floats) -> None:
    """Start to load what `update_motion_tracks` will read into the processor's cache."""
    for slot in range(len(tracks)):
        track = tracks[slot]
        if track.alive:
            prefetch(track)
            prefetch(ranges[track.gate_start : track.gate_start + track.gate_beams])


@kernel
def update_motion_tracks(
    tracks: Rows[MotionTrack], settings: MotionDetectorSettings, rays: NDArray[np.complex64], ranges: Floats
) -> None:
    """Update every live track with one scan. `rays` has the unit direction of each beam, and `ranges` is in metres."""
    for slot in range(len(tracks)):
        track = tracks[slot]
        if not track.alive:
            continue
        _cluster_returns(tracks, slot, settings, rays, ranges)
        track.scans += 1
        if track.scans == 0:
            track.alive = track.seen
            track.first = track.last
            middle_beam = round((bearing(track.origin) - settings.first_angle) / settings.step)
            start_profile(track.profile, ranges, middle_beam, norm(track.origin), settings.step, settings.girth)
        if track.seen:
            displacement = track.last.centre - track.first.centre
            track.position = track.origin + displacement
            track.centre_shift = displacement * unit(track.origin).conjugate()
            track.centre_peak = max(track.centre_peak, norm(displacement))
        _update_profile_shift(track, ranges)
