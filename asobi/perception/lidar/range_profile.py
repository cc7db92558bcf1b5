"""Measuring how far a body has moved since a stationary lidar first saw it, by scan matching.

The body's range profile from the first scan is slid over each later scan, sideways and in depth. Beams that disagree
with the rest are outliers, so a waving arm does not count as movement. No shape is assumed, so this works for torsos,
legs and coats alike.
"""

from math import ceil, exp, inf, isnan, nan
from typing import TYPE_CHECKING, Annotated

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows, Single
from asobi.physics.geometry import Point, clamp, direction

MAX_SAMPLES = 44  # beams of a profile that are kept
PADDED_SAMPLES = 48  # the length of a profile's arrays, which is a whole number of the processor's SIMD vectors
FIXED_POINT_ONE = 2**22  # a cost of 1, in the integers in which costs are summed

# These were all chosen on simulated players. The widths are an adult's.
HALF_SPAN = 0.3  # m that are kept to each side of the centre, which takes in hanging arms
TRUNK_HALF_WIDTH = 0.15  # m beside the centre, within which a return is from the trunk
TRUNK_DEPTH = 0.22  # m in front of the centre, within which a return is from the trunk
OCCLUSION_DISTANCE = 0.7  # m; a return that is farther in front of the centre hides the body
BACKGROUND_DISTANCE = 0.35  # m; a return that is farther behind the centre has passed the body
INLIER_TOLERANCE = 0.055  # m within which a beam agrees with the shifted profile
MAX_COARSE_RESIDUAL = 0.1  # m; residuals are clipped to this in the first guess at the depth
SEARCH_STEP = 0.011  # m sideways between the shifts that are tried, or one beam if that is more
MAX_SEARCH_STEPS = 10  # to each side; one is always tried, and then more for as long as the last is the best
AVERAGED_SCANS = 5  # the first scans, which are averaged into the profile

# A beam at the limit of agreeing costs 1. Each shift is weighted by exp(-cost).
PASS_THROUGH_COST = 2.0  # for a beam that goes through the trunk, which is impossible
STOP_SHORT_COST = 0.8  # for a beam that stops short of the trunk
HIDDEN_COST = 0.4  # for a beam that is occluded
SEARCH_STEP_COST = 0.1  # for the square of the number of search steps
LIMB_WEIGHT = 0.35  # of a beam beside the trunk

# numba widens every value to 64 bits, unless it is narrowed by a call of `Single` or `Int32`.
if TYPE_CHECKING:
    Int32 = int
else:
    Int32 = np.int32


class RangeProfile(Record):
    """The ranges across one body in its first scan, and the latest fit of them to a later scan."""

    range: float  # m to the body's centre in the first scan
    step: float  # rad between beams
    first_beam: int
    stride: int  # beams between samples
    count: int  # of samples
    side_samples: int  # at each end, which lie beside the trunk
    scans: int  # that it has been fitted to
    ranges: Annotated[Rows[Single], PADDED_SAMPLES]  # m; +inf past the body, and NaN where it has not yet been seen
    weights: Annotated[Rows[Single], PADDED_SAMPLES]  # 1 on the trunk, and 0 past `count`
    trial_ranges: Annotated[Rows[Single], PADDED_SAMPLES]  # m, of the shift that is being tried, less `depth_shift`
    beam_shift: int  # whole beams to the left, in the latest fit
    depth_shift: float  # m away from the lidar, in the latest fit
    shift: Point  # m, the latest fit to a fraction of a beam, as away + i left
    agreeing: int  # samples on the body that agree with the latest fit
    disagreeing: int  # samples on the trunk that do not
    hidden: int  # samples that could not be compared


@kernel
def _range_at(profile: RangeProfile, ranges: Floats, sample: int, beam_shift: int) -> float:
    """The scan's range for one sample of the shifted profile, or NaN outside the scan."""
    beam = np.uint64(profile.first_beam + sample * profile.stride + beam_shift)  # unsigned, so one test does both ends
    return float(ranges[beam]) if beam < np.uint64(len(ranges)) else nan


@kernel
def _profile_range_at(profile: RangeProfile, ranges: Floats, sample: int) -> float:
    """The scan's range for one sample at the latest fit, in the form in which a profile stores it."""
    distance = _range_at(profile, ranges, sample, profile.beam_shift)
    behind_centre = distance - profile.range - profile.depth_shift
    if behind_centre > BACKGROUND_DISTANCE:
        return inf
    return distance - profile.depth_shift if behind_centre >= -OCCLUSION_DISTANCE else nan


@kernel
def _store_sample(profile: RangeProfile, sample: int, distance: float) -> None:
    is_central = profile.side_samples <= sample < profile.count - profile.side_samples
    on_trunk = is_central and profile.range - TRUNK_DEPTH < distance < inf
    profile.ranges[sample] = distance
    profile.weights[sample] = 1.0 if on_trunk else LIMB_WEIGHT


@kernel
def start_profile(
    profile: RangeProfile, ranges: Floats, middle_beam: int, distance: float, step: float, girth: float
) -> None:
    """Store the profile of the body whose centre is `distance` metres along `middle_beam`. An adult's `girth` is 1."""
    half_beams = int(girth * HALF_SPAN / (distance * step))
    profile.range = distance
    profile.step = step
    profile.first_beam = middle_beam - half_beams
    profile.stride = ceil((2 * half_beams + 1) / MAX_SAMPLES)
    profile.count = 2 * half_beams // profile.stride + 1
    profile.side_samples = round(profile.count * (1.0 - TRUNK_HALF_WIDTH / HALF_SPAN) / 2.0)
    profile.scans = 0
    profile.beam_shift = 0
    profile.depth_shift = 0.0
    profile.shift = 0.0j
    for sample in range(profile.count):
        _store_sample(profile, sample, _profile_range_at(profile, ranges, sample))
    for sample in range(profile.count, PADDED_SAMPLES):
        profile.weights[sample] = 0.0


@kernel
def _coarse_depth_shift(profile: RangeProfile, ranges: Floats) -> float:
    """Guess the shift in depth from the trunk alone. The trunk faces the lidar, so a sideways move changes little."""
    total = 0.0
    count = 0
    for sample in range(profile.side_samples, profile.count - profile.side_samples):
        residual = _profile_range_at(profile, ranges, sample) - profile.ranges[sample]
        if profile.weights[sample] == 1.0 and abs(residual) < inf:
            total += clamp(residual, -MAX_COARSE_RESIDUAL, MAX_COARSE_RESIDUAL)
            count += 1
    return profile.depth_shift + total / max(count, 1)


@kernel
def _load_trial_ranges(profile: RangeProfile, ranges: Floats, beam_shift: int) -> None:
    for sample in range(profile.count):
        profile.trial_ranges[sample] = _range_at(profile, ranges, sample, beam_shift) - profile.depth_shift


@kernel
def _evaluate_shift(profile: RangeProfile, ranges: Floats, beam_shift: int) -> tuple[float, float]:
    """Return the cost of a sideways shift, and the shift in depth that its agreeing beams give.

    The loop compiles to SIMD instructions: it has a fixed length, and it sums integers, which may be done in any order.
    """
    _load_trial_ranges(profile, ranges, beam_shift)
    total_cost = 0
    total_residual = 0
    total_weight = 0
    zero = Single(0)
    one = Single(1)
    for sample in range(PADDED_SAMPLES):
        current = profile.trial_ranges[sample]
        stored = profile.ranges[sample]
        weight = profile.weights[sample]
        residual = (current - stored) * Single(1 / INLIER_TOLERANCE)
        fixed_weight = weight * Single(FIXED_POINT_ONE)
        agrees = abs(residual) < one
        comparable = (current >= Single(profile.range - OCCLUSION_DISTANCE)) & (stored > -inf)
        both_background = (current > Single(profile.range + BACKGROUND_DISTANCE)) & (stored == inf)
        # These two steps compile to faster code than one chain of conditions does.
        if both_background:
            outlier_cost = zero
        elif weight < one:  # beside the trunk
            outlier_cost = one
        else:
            outlier_cost = Single(PASS_THROUGH_COST) if residual > zero else Single(STOP_SHORT_COST)
        if agrees:
            cost = residual * residual
        elif comparable:
            cost = outlier_cost
        else:
            cost = Single(HIDDEN_COST)
        total_cost += Int32(fixed_weight * cost)
        total_residual += Int32(fixed_weight * residual if agrees else zero)
        total_weight += Int32(fixed_weight if agrees else zero)
    mean_residual = total_residual / max(total_weight, 1)
    cost_at_best_depth = (total_cost - total_residual * mean_residual) / FIXED_POINT_ONE
    return cost_at_best_depth, profile.depth_shift + INLIER_TOLERANCE * mean_residual


@kernel
def _count_inliers(profile: RangeProfile, ranges: Floats) -> int:
    """Set the profile's three counts for the latest fit. Return the number of samples that are newly visible."""
    _load_trial_ranges(profile, ranges, profile.beam_shift)
    agreeing = 0
    disagreeing = 0
    hidden = 0
    revealed = 0
    for sample in range(PADDED_SAMPLES):
        current = profile.trial_ranges[sample]
        stored = profile.ranges[sample]
        weight = profile.weights[sample]
        in_profile = weight > 0
        agrees = abs(current - stored) < Single(INLIER_TOLERANCE)
        visible = current >= Single(profile.range - OCCLUSION_DISTANCE)
        comparable = visible & (stored > -inf)
        agreeing += in_profile & agrees
        hidden += in_profile & (not agrees) & (not comparable)
        revealed += in_profile & visible & (not comparable)
        disagreeing += (weight == 1) & (not agrees) & comparable
    profile.agreeing = agreeing
    profile.disagreeing = disagreeing
    profile.hidden = hidden
    return revealed


@kernel
def _refine_profile(profile: RangeProfile, ranges: Floats) -> None:
    """Add the newly visible samples to the profile. In the first scans, also average the noise out of the others."""
    for sample in range(profile.count):
        current = _profile_range_at(profile, ranges, sample)
        stored = profile.ranges[sample]
        if isnan(stored):
            _store_sample(profile, sample, current)
        elif profile.scans <= AVERAGED_SCANS and abs(current - stored) < INLIER_TOLERANCE:
            profile.ranges[sample] = stored + (current - stored) / profile.scans


@kernel
def fit_profile(profile: RangeProfile, ranges: Floats) -> None:
    """Fit the profile to a later scan, starting from the last fit. The result is a softmax mean of the trials."""
    beams_per_step = max(round(SEARCH_STEP / (profile.range * profile.step)), 1)
    profile.depth_shift = _coarse_depth_shift(profile, ranges)
    best_cost = inf
    best_steps = 0
    total_weight = 0.0
    weighted_steps = 0.0
    weighted_depth = 0.0
    for side in (1, -1):
        steps = 0 if side > 0 else -1
        while abs(steps) <= 1 or (best_steps == steps - side and abs(steps) <= MAX_SEARCH_STEPS):
            cost, depth = _evaluate_shift(profile, ranges, profile.beam_shift + steps * beams_per_step)
            cost += SEARCH_STEP_COST * steps**2
            weight = exp(-abs(cost - best_cost))
            if cost < best_cost:  # the sums are rescaled, so that the best shift always has a weight of 1
                best_cost = cost
                best_steps = steps
                total_weight = total_weight * weight + 1.0
                weighted_steps = weighted_steps * weight + steps
                weighted_depth = weighted_depth * weight + depth
            else:
                total_weight += weight
                weighted_steps += weight * steps
                weighted_depth += weight * depth
            steps += side
    profile.depth_shift = weighted_depth / total_weight
    rotation = direction((profile.beam_shift + beams_per_step * weighted_steps / total_weight) * profile.step)
    profile.shift = (profile.range + profile.depth_shift) * rotation - profile.range
    profile.beam_shift += best_steps * beams_per_step

    revealed = _count_inliers(profile, ranges)
    profile.scans += 1
    fits_well = profile.agreeing > 2 * profile.disagreeing
    if fits_well and (revealed or profile.scans <= AVERAGED_SCANS):
        _refine_profile(profile, ranges)
