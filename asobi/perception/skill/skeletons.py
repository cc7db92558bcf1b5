"""Fusing the skeletons from unsynchronised trackers into one body through a swing (the FORPHEUS paper, section 2.1).

A `body` is the result: an array (SWING_FRAMES, UPPER_JOINT_COUNT, 2 or 3) of joint positions in the player's frame.
That frame's axes are to the player's right, up and, in 3D, forward.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import AsobiError

Array = NDArray[np.float64]

_PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
JOINTS = tuple(f"{side}_{part}" for part in _PARTS for side in ("left", "right"))
# Each of these has the index of the left joint, and then that of the right one.
SHOULDERS = [0, 1]
ELBOWS = [2, 3]
WRISTS = [4, 5]
HIPS = [6, 7]
KNEES = [8, 9]
ANKLES = [10, 11]
TRUNK_JOINTS = SHOULDERS + HIPS
UPPER_JOINT_COUNT = 8  # the joints down to the hips; the table hides the rest

# A bone is a pair of joints. The arms' bones are the upper arms and then the forearms, each with its inner joint first.
_BONES = np.array([SHOULDERS, HIPS, *zip(SHOULDERS + ELBOWS + SHOULDERS, ELBOWS + WRISTS + HIPS, strict=True)])
_ARM_BONES = slice(2, 6)
_BONE_HAS_JOINT = (np.arange(UPPER_JOINT_COUNT) == _BONES[..., None]).any(axis=1)  # (bone, joint)

# These are all assumed.
SWING_FRAMES = 48  # of a fused swing, however long it lasted
MIN_SWING_TIME = 0.2  # s
MAX_SWING_TIME = 4.0  # s
_WINDOW_STD = 0.025  # s, of the Gaussian window, which is a low-pass filter at 5.3 Hz
# A measurement's weight falls to a quarter at each of these errors.
_BONE_ERROR_SCALE = 0.08  # trunk lengths, of the lengths of its bones
_JOINT_ERROR_SCALE = 0.2  # trunk lengths from the smoothed position
# A joint counts as tracked if it has this much weight in this fraction of the frames.
_MIN_SUPPORT = 0.01
_MIN_TRACKED_FRACTION = 0.75


class Skeletons(NamedTuple):
    """Skeletons from any streams, in any order, in the player's frame."""

    t: Array  # (n,), s
    stream: NDArray[np.intp]  # (n,)
    positions: Array  # (n, 12, 2 or 3)
    confidences: Array  # (n, 12), from 0 to 1

    def select(self, rows: slice | NDArray[np.bool_]) -> "Skeletons":
        return Skeletons(self.t[rows], self.stream[rows], self.positions[rows], self.confidences[rows])


def checked_skeleton(positions: ArrayLike, confidences: ArrayLike) -> tuple[Array, Array]:
    """Check one skeleton, and return copies of its arrays, because a driver may reuse its own."""
    positions = np.array(positions, float)
    confidences = np.array(confidences, float)
    if positions.shape != (len(JOINTS), 3) or confidences.shape != (len(JOINTS),):
        raise AsobiError(f"a skeleton has the shapes (12, 3) and (12,), not {positions.shape} and {confidences.shape}")
    if confidences.max() > 1:
        raise AsobiError(f"a joint's confidence is from 0 to 1, not {confidences.max():g}")
    return positions, confidences


def table_to_player_frame(positions: Array) -> Array:
    """Convert positions from the table's frame to the axes of a player who faces -y."""
    return positions[..., [0, 2, 1]] * (-1, 1, -1)


def trunk_vector(positions: Array) -> Array:
    """Return the vector from between the hips to between the shoulders, for each skeleton."""
    return np.asarray((positions[..., SHOULDERS, :] - positions[..., HIPS, :]).mean(axis=-2))


def unit(vectors: Array) -> Array:
    """Normalise the vectors of the last axis."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12))


def fuse_skeletons(skeletons: Skeletons, start: float, end: float) -> Array | None:
    """Return the body from `start` to `end` (s), or None if the trunk was not tracked.

    A measurement is weighted by its confidence, by how well its bones keep their lengths, and by how well it agrees
    with the others. A joint of an arm that was not tracked is NaN.
    """
    in_swing = (skeletons.t > start - 3 * _WINDOW_STD) & (skeletons.t < end + 3 * _WINDOW_STD)
    t, streams, positions, confidences = skeletons.select(in_swing)
    positions = positions[:, :UPPER_JOINT_COUNT]
    confidences = confidences[:, :UPPER_JOINT_COUNT]
    measured = np.isfinite(positions).all(axis=2) & (confidences > 0)
    has_trunk = measured[:, TRUNK_JOINTS].all(axis=1)
    if not (MIN_SWING_TIME <= end - start <= MAX_SWING_TIME and has_trunk.any()):
        return None
    positions = np.where(measured[..., None], positions, 0.0)
    weights = np.where(measured, confidences, 0.0) ** 2
    trunk_length = np.median(np.linalg.norm(trunk_vector(positions[has_trunk]), axis=1))
    if not trunk_length > 0:
        return None

    dimensions = positions.shape[2]
    if dimensions == 3:  # in an image, bones change their lengths
        bone_lengths, bone_errors = _measure_bones(positions, weights)
        weights *= _robust_weight(bone_errors / (_BONE_ERROR_SCALE * trunk_length))
    smoothed, _ = _local_linear_fit(t, positions, weights, t)
    residuals = positions - smoothed
    weights *= _robust_weight(np.linalg.norm(residuals, axis=2) / (_JOINT_ERROR_SCALE * trunk_length))
    for stream in np.unique(streams):  # each camera's calibration gives its stream a bias
        rows = streams == stream
        positions[rows] -= np.average(residuals[rows].reshape(-1, dimensions), 0, weights[rows].ravel() + 1e-12)

    body = _resample(t, positions, weights, np.linspace(start, end, SWING_FRAMES))
    if dimensions == 3:
        for (inner, outer), length in zip(_BONES[_ARM_BONES], bone_lengths[_ARM_BONES], strict=True):
            body[:, outer] = body[:, inner] + length * unit(body[:, outer] - body[:, inner])
    return body if np.isfinite(body[:, TRUNK_JOINTS]).all() else None


def _robust_weight(error: Array) -> Array:
    return np.asarray((1 + error**2) ** -2)


def _measure_bones(positions: Array, weights: Array) -> tuple[Array, Array]:
    """Return each bone's weighted median length, and the mean error in length of the bones at each measured joint."""
    lengths = np.linalg.norm(positions[:, _BONES[:, 0]] - positions[:, _BONES[:, 1]], axis=2)
    bone_weights = weights[:, _BONES].prod(axis=2) + 1e-12
    medians = np.quantile(lengths, 0.5, axis=0, weights=bone_weights, method="inverted_cdf")
    measured = (weights[:, _BONES] > 0).all(axis=2).astype(float)
    total_errors = (measured * np.abs(lengths - medians)) @ _BONE_HAS_JOINT
    return medians, total_errors / np.maximum(measured @ _BONE_HAS_JOINT, 1)


def _resample(t: Array, positions: Array, weights: Array, times: Array) -> Array:
    """Return the joints at `times`, with short gaps interpolated. A joint that is missing too often is NaN."""
    body, support = _local_linear_fit(t, positions, weights, times)
    for joint, tracked in enumerate(support.T > _MIN_SUPPORT):
        if tracked.mean() < _MIN_TRACKED_FRACTION:
            body[:, joint] = np.nan
        elif not tracked.all():
            body[:, joint] = np.transpose([np.interp(times, times[tracked], axis) for axis in body[tracked, joint].T])
    return body


def _local_linear_fit(t: Array, positions: Array, weights: Array, times: Array) -> tuple[Array, Array]:
    """Estimate each joint at `times` by linear regression in a Gaussian window. Also return each one's total weight."""
    lags = (t - times[:, None]) / _WINDOW_STD
    window = np.exp(-0.5 * np.minimum(lags**2, 100))
    weighted_positions = (weights[..., None] * positions).reshape(len(t), -1)
    shape = (len(times), UPPER_JOINT_COUNT, -1)
    total_weight = (window @ weights + 1e-12)[..., None]
    mean_lag = ((window * lags) @ weights)[..., None] / total_weight
    mean_squared_lag = ((window * lags**2) @ weights)[..., None] / total_weight
    mean_position = (window @ weighted_positions).reshape(shape) / total_weight
    mean_product = ((window * lags) @ weighted_positions).reshape(shape) / total_weight
    # The ridge term of 0.1 gives a lone measurement a slope of zero.
    slope = (mean_product - mean_lag * mean_position) / (mean_squared_lag - mean_lag**2 + 0.1)
    return mean_position - slope * mean_lag, total_weight[..., 0]
