"""The limit speed, which is that of the fastest ball that a player returns reliably (FORPHEUS, section 3.1).

`limit_speed` measures it from a drill. A `Regressor` estimates it from one swing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asobi.core.errors import AsobiError
from asobi.perception.skill.skeletons import Array, trunk_vector, unit
from asobi.perception.skill.strokes import RIGHT_ARM

# These are the paper's.
TARGET_RADIUS = 0.75  # m
MIN_HIT_RATE = 0.85  # the fraction of returns that must land within that radius
_SPEED_STEP = 0.5  # m/s
# These are assumed.
_MIN_BALLS = 5  # at one speed, for that speed to count; the paper has about 20
TIME_BINS = 16  # into which a swing is averaged, for the network's input


def limit_speed(speeds: ArrayLike, landing_errors: ArrayLike) -> float:
    """Return the last speed (m/s) before fewer than 85 % of a player's returns land within 0.75 m of the target.

    Speeds are rounded to steps of 0.5 m/s. A player who fails at the slowest speed gets one step less, and one who
    never fails gets the fastest.

    Args:
        speeds: Each ball's speed, in m/s.
        landing_errors: The metres by which each return missed the target, or inf if it missed the table.
    """
    speeds = np.asarray(speeds, float)
    errors = np.asarray(landing_errors, float)
    if speeds.ndim != 1 or speeds.shape != errors.shape:
        raise AsobiError(f"give one landing error for each speed, not the shapes {errors.shape} and {speeds.shape}")
    if not (np.isfinite(speeds) & (speeds > 0) & (errors >= 0)).all():
        raise AsobiError("speeds must be above 0, and landing errors 0 or more, with inf for a miss")
    rounded = np.floor(speeds / _SPEED_STEP + 0.5) * _SPEED_STEP
    tested = [speed for speed in np.unique(rounded) if (rounded == speed).sum() >= _MIN_BALLS]
    if not tested:
        raise AsobiError(f"a limit speed needs at least {_MIN_BALLS} balls at one speed")
    limit = tested[0] - _SPEED_STEP
    for speed in tested:
        if (errors[rounded == speed] <= TARGET_RADIUS).mean() < MIN_HIT_RATE:
            break
        limit = speed
    return float(limit)


def arm_features(body: Array) -> Array:
    """Return the network's input: the directions of the upper arm and the forearm, and two angles, through the swing.

    The angles are those at the shoulder and the elbow. The fusion has already filtered the body and normalised its
    time. Unit vectors remove the player's size. Subtracting each feature's mean removes the posture that the ball's
    position requires.
    """
    upper_arm, forearm = unit(np.diff(body[:, RIGHT_ARM], axis=1)).swapaxes(0, 1)
    shoulder_cosine = (-unit(trunk_vector(body)) * upper_arm).sum(axis=1)
    elbow_cosine = (upper_arm * forearm).sum(axis=1)
    angles = np.arccos(np.column_stack([shoulder_cosine, elbow_cosine]).clip(-1, 1))
    features = np.hstack([upper_arm, forearm, angles])
    binned = features.reshape(TIME_BINS, -1, features.shape[1]).mean(axis=1)
    return np.asarray(binned - binned.mean(axis=0)).ravel()


class Regressor(NamedTuple):
    """The paper's network of three layers: the input, a hidden layer of tanh units, and the limit speed."""

    hidden_weight: Array  # (unit, input)
    hidden_bias: Array  # (unit,)
    output_weight: Array  # (unit,)
    output_bias: Array  # (1,)

    def predict(self, body: Array) -> float:
        """Estimate the limit speed (m/s) from one swing of a right-handed body."""
        hidden = np.tanh(self.hidden_weight @ arm_features(body) + self.hidden_bias)
        return float(self.output_weight @ hidden + self.output_bias[0])
