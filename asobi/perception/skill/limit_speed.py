"""The fastest ball that a player returns reliably: measured in a drill, or estimated from a swing (FORPHEUS, 3.1)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asobi.core.errors import AsobiError
from asobi.perception.skill.skeletons import Array, trunk, unit
from asobi.perception.skill.strokes import ARM

NEAR, RELIABLE, STEP = 0.75, 0.85, 0.5  # m from the target, the share of balls, and m/s: the paper's
FEWEST = 5  # balls at a speed, for it to count; assumed. The paper has about 20.
MOMENTS = 16  # of a swing, as the network's input; assumed


def limit_speed(speeds: ArrayLike, landing_errors: ArrayLike) -> float:
    """The last speed, in steps of 0.5 m/s, before under 85 % of a player's returns land within 0.75 m of the target.

    Give each ball's speed, and the metres by which its return missed the target, or inf if it missed the table.
    A player who fails at the slowest speed gets one step less, and one who never fails gets the fastest.
    """
    speeds = np.asarray(speeds, float)
    errors = np.asarray(landing_errors, float)
    if speeds.ndim != 1 or speeds.shape != errors.shape:
        raise AsobiError(f"give one landing error for each speed, not the shapes {errors.shape} and {speeds.shape}")
    if not (np.isfinite(speeds) & (speeds > 0) & (errors >= 0)).all():
        raise AsobiError("speeds must be above 0, and landing errors 0 or more, with inf for a miss")
    steps = np.floor(speeds / STEP + 0.5) * STEP
    tried = [step for step in np.unique(steps) if (steps == step).sum() >= FEWEST]
    if not tried:
        raise AsobiError(f"a limit speed needs at least {FEWEST} balls at one speed")
    limit = tried[0] - STEP
    for step in tried:
        if (errors[steps == step] <= NEAR).mean() < RELIABLE:
            break
        limit = step
    return float(limit)


def arm_series(body: Array) -> Array:
    """The network's input: the upper arm, the forearm, and the angles at shoulder and elbow, through the swing.

    Fusion has filtered it and normalised its time. Bones of unit length take out the physique, and taking away each
    series' mean takes out the posture that the ball's place asks for.
    """
    upper, fore = unit(np.diff(body[:, ARM], axis=1)).swapaxes(0, 1)
    cosines = np.column_stack([(-unit(trunk(body)) * upper).sum(axis=1), (upper * fore).sum(axis=1)])
    series = np.hstack([upper, fore, np.arccos(cosines.clip(-1, 1))])
    series = series.reshape(MOMENTS, -1, series.shape[1]).mean(axis=1)
    return np.asarray(series - series.mean(axis=0)).ravel()


class Regressor(NamedTuple):
    """The paper's three layers: the input, one of tanh units, and the limit speed."""

    hidden_weight: Array  # (unit, input)
    hidden_bias: Array
    output_weight: Array
    output_bias: Array  # (1,)

    def limit(self, body: Array) -> float:
        hidden = np.tanh(self.hidden_weight @ arm_series(body) + self.hidden_bias)
        return float(self.output_weight @ hidden + self.output_bias[0])
