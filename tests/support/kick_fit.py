"""Fits the model of a ball that slides and then rolls to the recorded kicks of RoboCup's Small Size League."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.optimize import least_squares

from asobi.physics.rolling import Kick, distance_and_speed_at

FRAME_PERIOD = 0.0145  # s, assumed: the files have no time stamps, and this is the median of step over reported speed
AT_REST = 0.03  # m; the fit starts after the last row that is this near the ball's first place
BEFORE_THE_END = 3  # rows left out before the ball's farthest point, since the wall has slowed them
# Bounds on the fields of `Kick` and on the kick's time. Without them, the slowest kick's slide fits as a second roll.
BOUNDS = [0.1, 0.5, 1.0, 0.01, 0.0], [20.0, 1.0, 50.0, 1.0, 1.0]


class KickFit(NamedTuple):
    constants: NDArray[np.float64]  # in the order of Kick's fields
    misses: NDArray[np.float64]  # m, for each row
    sliding: NDArray[np.bool_]  # for each row
    length: float  # m
    lost: int  # the number of lost frames that were restored


def fit_kick(path: Path, restore_lost_frames: bool = True) -> KickFit:
    """Fit the model and the time of the kick by least squares, to the distances from the foot to the wall or to rest.

    With `restore_lost_frames`, a step of over twice its neighbours' length is taken to span lost frames.
    """
    table = np.loadtxt(path, delimiter=",", skiprows=1) / 1000
    places = table[table.any(axis=1), :2]
    distances = np.linalg.norm(places - np.median(places[:40], axis=0), axis=1)
    distances = distances[: np.argmax(distances) - BEFORE_THE_END]
    distances = distances[np.flatnonzero(distances < AT_REST)[-1] + 1 :]
    steps = np.diff(distances)
    usual = median_filter(steps, 15, mode="nearest")
    lost = np.where(
        restore_lost_frames & (steps > 2 * usual) & (usual > FRAME_PERIOD),
        np.rint(steps / np.maximum(usual, 1e-6)) - 1,
        0,
    )
    times = FRAME_PERIOD * np.r_[0, np.cumsum(1 + lost)]
    kick = Kick.zeros(1)

    def misses(guess: NDArray[np.float64]) -> Any:
        kick[0] = tuple(guess[:4])
        return np.subtract([distance_and_speed_at(kick[0], time)[0] for time in times + guess[4]], distances)

    speed = usual[5] / FRAME_PERIOD
    fit = least_squares(misses, [speed, 5 / 7, 3, 0.3, FRAME_PERIOD], bounds=BOUNDS)
    speed, speed_kept, sliding, _, start = fit.x
    return KickFit(
        fit.x[:4], fit.fun, times + start < speed * (1 - speed_kept) / sliding, distances[-1], int(lost.sum())
    )
