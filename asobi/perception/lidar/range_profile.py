"""Measuring how far a body has moved since a stationary lidar first saw it, by scan matching.

The body's range profile from the first scan is slid over each later scan, sideways and in depth. Beams that disagree
with the rest are outliers, so a waving arm does not count as movement. No shape is assumed, so this works for torsos,
legs and coats alike.
"""

from math import ceil, exp, inf, isnan, nan
from typing import Annotated

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.processor import Int32, add_in_any_order, pad_to_vectors, stack_floats
from asobi.core.records import Floats, Record, Rows, Single
from asobi.physics.geometry import Point, direction

MAX_SAMPLES = 44  # beams of a profile that are kept
PADDED_SAMPLES = 48  # the length of a profile's arrays, which is a whole number of the processor's SIMD vectors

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

TrialSums = tuple[Single, Single, Single]
"""Weighted sums for one sideways shift: of all samples' costs, and of the agreeing samples' residuals and weights."""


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
    beam_shift: int  # whole beams to the left, in the latest fit
    depth_shift: float  # m away from the lidar, in the latest fit
    shift: Point  # m, the latest fit to a fraction of a beam, as away + i left
    agreeing: int  # samples on the body that agree with the latest fit
    disagreeing: int  # samples on the trunk that do not
    hidden: int  # samples that could not be compared


@kernel
def _read_samples(samples: Floats, profile: RangeProfile, ranges: Floats, beam_shift: int) -> None:
    """Copy the scan's range for each sample of the shifted profile, or NaN outside the scan.

    The loops that compare these with the profile use SIMD instructions, which are slow on ranges that lie apart.
    """
    first_beam = profile.first_beam + beam_shift
    count = pad_to_vectors(profile.count)
    if 0 <= first_beam <= len(ranges) - count * profile.stride:
        for sample in range(count):
            samples[sample] = ranges[np.uint64(first_beam + sample * profile.stride)]  # unsigned, so it cannot wrap
    else:
        for sample in range(count):
            beam = first_beam + sample * profile.stride
            samples[sample] = ranges[beam] if 0 <= beam < len(ranges) else nan


@kernel
def _as_stored(profile: RangeProfile, distance: float) -> float:
    """A range at the latest fit, in the form in which a profile stores it."""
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
    samples = stack_floats(PADDED_SAMPLES)
    _read_samples(samples, profile, ranges, 0)
    for sample in range(profile.count):
        _store_sample(profile, sample, _as_stored(profile, samples[sample]))
    for sample in range(profile.count, PADDED_SAMPLES):
        profile.weights[sample] = 0.0


@kernel
def _coarse_depth_shift(profile: RangeProfile, samples: Floats) -> float:
    """Guess the shift in depth from the trunk alone. The trunk faces the lidar, so a sideways move changes little."""
    zero = Single(0)
    max_residual = Single(MAX_COARSE_RESIDUAL)
    total = zero
    count = Int32(0)
    for sample in range(pad_to_vectors(profile.count)):
        current = samples[sample] - Single(profile.depth_shift)
        residual = current - profile.ranges[sample]
        visible = current >= Single(profile.range - OCCLUSION_DISTANCE)
        on_body = visible & (current <= Single(profile.range + BACKGROUND_DISTANCE))
        counts = on_body & (profile.weights[sample] == Single(1))
        clipped = min(max(residual, -max_residual), max_residual)
        total = add_in_any_order(total, clipped if counts else zero)
        count = Int32(count + counts)
    return profile.depth_shift + total / max(count, 1)


@kernel
def _add_sample(sums: TrialSums, profile: RangeProfile, samples: Floats, sample: int) -> TrialSums:
    """Compare one sample of the shifted profile with the scan, and add the result to `sums`."""
    zero = Single(0)
    one = Single(1)
    stored = profile.ranges[sample]
    weight = profile.weights[sample]
    # These do not depend on the shift, so the trials of one loop share them.
    is_limb = weight < one
    boundary = Single(profile.range + BACKGROUND_DISTANCE) if stored == inf else stored
    beyond_cost = one if is_limb else Single(PASS_THROUGH_COST)
    beyond_cost = zero if stored == inf else beyond_cost
    short_cost = one if is_limb else Single(STOP_SHORT_COST)
    nearest_comparable = Single(profile.range - OCCLUSION_DISTANCE) if stored > -inf else Single(nan)

    current = samples[sample] - Single(profile.depth_shift)
    residual = (current - stored) * Single(1 / INLIER_TOLERANCE)
    agrees = residual * residual < one
    cost = beyond_cost if current > boundary else short_cost
    cost = cost if current >= nearest_comparable else Single(HIDDEN_COST)
    cost = residual * residual if agrees else cost
    total_cost, total_residual, total_weight = sums
    return (
        add_in_any_order(total_cost, weight * cost),
        add_in_any_order(total_residual, weight * residual if agrees else zero),
        add_in_any_order(total_weight, weight if agrees else zero),
    )


@kernel
def _finish_trial(sums: TrialSums, profile: RangeProfile, steps: int) -> tuple[float, float]:
    """Return the cost of a shift of `steps` search steps, and the shift in depth that its agreeing beams give."""
    total_cost, total_residual, total_weight = sums
    mean_residual = total_residual / max(total_weight, Single(LIMB_WEIGHT))
    cost_at_best_depth = total_cost - total_residual * mean_residual
    return cost_at_best_depth + SEARCH_STEP_COST * steps**2, profile.depth_shift + INLIER_TOLERANCE * mean_residual


@kernel
def _try_shift(profile: RangeProfile, samples: Floats) -> TrialSums:
    sums = (Single(0), Single(0), Single(0))
    for sample in range(pad_to_vectors(profile.count)):
        sums = _add_sample(sums, profile, samples, sample)
    return sums


@kernel
def _try_three_shifts(
    profile: RangeProfile, right: Floats, middle: Floats, left: Floats
) -> tuple[TrialSums, TrialSums, TrialSums]:
    """`_try_shift` for three sets of samples. One loop is faster than three."""
    right_sums = middle_sums = left_sums = (Single(0), Single(0), Single(0))
    for sample in range(pad_to_vectors(profile.count)):
        right_sums = _add_sample(right_sums, profile, right, sample)
        middle_sums = _add_sample(middle_sums, profile, middle, sample)
        left_sums = _add_sample(left_sums, profile, left, sample)
    return right_sums, middle_sums, left_sums


@kernel
def _count_inliers(profile: RangeProfile, samples: Floats) -> int:
    """Set the profile's three counts for the latest fit. Return the number of samples that are newly visible."""
    agreeing = Int32(0)
    disagreeing = Int32(0)
    hidden = Int32(0)
    revealed = Int32(0)
    for sample in range(pad_to_vectors(profile.count)):
        current = samples[sample] - Single(profile.depth_shift)
        stored = profile.ranges[sample]
        weight = profile.weights[sample]
        in_profile = weight > 0
        agrees = abs(current - stored) < Single(INLIER_TOLERANCE)
        visible = current >= Single(profile.range - OCCLUSION_DISTANCE)
        comparable = visible & (stored > -inf)
        agreeing = Int32(agreeing + (in_profile & agrees))
        hidden = Int32(hidden + (in_profile & (not agrees) & (not comparable)))
        revealed = Int32(revealed + (in_profile & visible & (not comparable)))
        disagreeing = Int32(disagreeing + ((weight == 1) & (not agrees) & comparable))
    profile.agreeing = agreeing
    profile.disagreeing = disagreeing
    profile.hidden = hidden
    return revealed


@kernel
def _refine_profile(profile: RangeProfile, samples: Floats) -> None:
    """Add the newly visible samples to the profile. In the first scans, also average the noise out of the others."""
    for sample in range(profile.count):
        current = _as_stored(profile, samples[sample])
        stored = profile.ranges[sample]
        if isnan(stored):
            _store_sample(profile, sample, current)
        elif profile.scans <= AVERAGED_SCANS and abs(current - stored) < INLIER_TOLERANCE:
            profile.ranges[sample] = stored + (current - stored) / profile.scans


@kernel
def fit_profile(profile: RangeProfile, ranges: Floats) -> None:
    """Fit the profile to a later scan, starting from the last fit. The result is a softmax mean of the trials."""
    beams_per_step = max(round(SEARCH_STEP / (profile.range * profile.step)), 1)
    samples = stack_floats(PADDED_SAMPLES)
    right_samples = stack_floats(PADDED_SAMPLES)
    left_samples = stack_floats(PADDED_SAMPLES)
    _read_samples(samples, profile, ranges, profile.beam_shift)
    _read_samples(right_samples, profile, ranges, profile.beam_shift - beams_per_step)
    _read_samples(left_samples, profile, ranges, profile.beam_shift + beams_per_step)
    profile.depth_shift = _coarse_depth_shift(profile, samples)

    right_sums, middle_sums, left_sums = _try_three_shifts(profile, right_samples, samples, left_samples)
    best_cost, weighted_depth = _finish_trial(middle_sums, profile, 0)
    best_steps = 0
    total_weight = 1.0
    weighted_steps = 0.0
    for side in (1, -1):
        steps = side
        sums = left_sums if side > 0 else right_sums
        while True:
            cost, depth = _finish_trial(sums, profile, steps)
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
            if best_steps != steps or abs(steps) == MAX_SEARCH_STEPS:
                break
            steps += side
            _read_samples(samples, profile, ranges, profile.beam_shift + steps * beams_per_step)
            sums = _try_shift(profile, samples)
    profile.depth_shift = weighted_depth / total_weight
    rotation = direction((profile.beam_shift + beams_per_step * weighted_steps / total_weight) * profile.step)
    profile.shift = (profile.range + profile.depth_shift) * rotation - profile.range
    if best_steps:
        profile.beam_shift += best_steps * beams_per_step
        _read_samples(samples, profile, ranges, profile.beam_shift)

    revealed = _count_inliers(profile, samples)
    profile.scans += 1
    fits_well = profile.agreeing > 2 * profile.disagreeing
    if fits_well and (revealed or profile.scans <= AVERAGED_SCANS):
        _refine_profile(profile, samples)
