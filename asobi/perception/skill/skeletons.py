"""One skeleton through a swing, from trackers that are not synchronised (FORPHEUS, section 2.1)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
JOINTS = tuple(f"{side}_{part}" for part in PARTS for side in ("left", "right"))
SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = ([first, first + 1] for first in range(0, 12, 2))
UPPER = 8  # joints, down to the hips. The table hides the rest.
BONES = np.array([SHOULDERS, HIPS, *zip(SHOULDERS + ELBOWS + SHOULDERS, ELBOWS + WRISTS + HIPS, strict=True)])
_ENDS = (np.arange(UPPER) == BONES[..., None]).any(axis=1)  # (bone, joint)

# All assumed.
FRAMES = 48  # of a fused swing, whatever it lasted
BLUR = 0.025  # s: the s.d. of the Gaussian window, which is a low-pass filter at 5.3 Hz
SHORTEST, LONGEST = 0.2, 4.0  # s, of a swing
STRETCH, STRAY = 0.08, 0.2  # trunk lengths, of a bone's error and of a joint's, at which trust falls to a quarter
SUPPORT, COVER = 0.01, 0.75  # a joint is followed if it has this much weight, in this share of the frames


class Sightings(NamedTuple):
    """Skeletons from any streams, in any order. Their axes are the player's: right, up and, in 3D, forward."""

    t: Array
    stream: NDArray[np.intp]
    positions: Array  # (n, 12, 2 or 3)
    confidences: Array  # (n, 12), from 0 to 1


def from_the_table(positions: Array) -> Array:
    """In the axes of a player who faces -y."""
    return positions[..., [0, 2, 1]] * (-1, 1, -1)


def trunk(body: Array) -> Array:
    """From the waist to between the shoulders."""
    return np.asarray((body[..., SHOULDERS, :] - body[..., HIPS, :]).mean(axis=-2))


def fuse(seen: Sightings, start: float, end: float) -> Array | None:
    """The upper body `(FRAMES, UPPER, 2 or 3)` from `start` to `end`, or None if the trunk was not followed.

    A sighting counts by its confidence, by how well its bones keep their lengths, and by how well it agrees with the
    others. An arm's joint that was not followed is NaN.
    """
    near = (seen.t > start - 3 * BLUR) & (seen.t < end + 3 * BLUR)
    t, streams, positions, confidences = Sightings._make(column[near] for column in seen)
    known = np.isfinite(positions[:, :UPPER]).all(axis=2) & (confidences[:, :UPPER] > 0)
    whole = known[:, SHOULDERS + HIPS].all(axis=1)
    if not (SHORTEST <= end - start <= LONGEST and whole.any()):
        return None
    positions = np.where(known[..., None], positions[:, :UPPER], 0.0)
    weights = np.where(known, confidences[:, :UPPER], 0.0) ** 2
    if not (size := np.median(np.linalg.norm(trunk(positions[whole]), axis=1))) > 0:
        return None
    if solid := positions.shape[2] == 3:  # in a picture, bones change their lengths
        lengths, errors = _bones(positions, weights)
        weights *= _trust(errors / (STRETCH * size))
    residuals = positions - _smooth(t, positions, weights, t)[0]
    weights *= _trust(np.linalg.norm(residuals, axis=2) / (STRAY * size))
    for own in (streams == stream for stream in np.unique(streams)):  # cameras disagree by their calibration
        positions[own] -= np.average(residuals[own].reshape(-1, residuals.shape[2]), 0, weights[own].ravel() + 1e-12)
    times = np.linspace(start, end, FRAMES)
    body, support = _smooth(t, positions, weights, times)
    for joint, held in enumerate(support.T > SUPPORT):
        if held.mean() < COVER:
            body[:, joint] = np.nan
        elif not held.all():
            body[:, joint] = np.transpose([np.interp(times, times[held], axis) for axis in body[held, joint].T])
    if solid:
        for (inner, outer), length in zip(BONES[2:6], lengths[2:6], strict=True):
            body[:, outer] = body[:, inner] + length * unit(body[:, outer] - body[:, inner])
    return body if np.isfinite(body[:, SHOULDERS + HIPS]).all() else None


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12))


def _trust(error: Array) -> Array:
    return np.asarray((1 + error**2) ** -2)


def _bones(positions: Array, weights: Array) -> tuple[Array, Array]:
    """Each bone's median length, and for each sighted joint the mean error of its bones."""
    lengths = np.linalg.norm(positions[:, BONES[:, 0]] - positions[:, BONES[:, 1]], axis=2)
    sureness = weights[:, BONES].prod(axis=2) + 1e-12
    usual = np.quantile(lengths, 0.5, axis=0, weights=sureness, method="inverted_cdf")
    whole = (weights[:, BONES] > 0).all(axis=2).astype(float)
    return usual, (whole * np.abs(lengths - usual)) @ _ENDS / np.maximum(whole @ _ENDS, 1)


def _smooth(t: Array, positions: Array, weights: Array, times: Array) -> tuple[Array, Array]:
    """Each joint at `times` by a weighted line through the sightings about then, and the weight that it rests on."""
    lags = (t - times[:, None]) / BLUR
    window = np.exp(-0.5 * np.minimum(lags**2, 100))
    weighted = (weights[..., None] * positions).reshape(len(t), -1)
    total = (window @ weights + 1e-12)[..., None]
    lag, square = ((window * lags**power @ weights)[..., None] / total for power in (1, 2))
    mean, moment = ((one @ weighted).reshape(len(times), UPPER, -1) / total for one in (window, window * lags))
    slope = (moment - lag * mean) / (square - lag**2 + 0.1)  # a lone sighting gives no slope
    return mean - slope * lag, total[..., 0]
