"""How a person who tries to keep still sways, and how one stops short."""

from math import erfc, exp, log, sqrt

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, normal_pair
from asobi.core.records import Rows
from asobi.physics.geometry import Point, dot

SPAN, SAMPLES, MODES = 5.0, 51, 8  # s of sway, its points, and the cosines that it is made of

# The shapes, from the heads of people at a kerb in the VRU Trajectory Dataset (TH Aschaffenburg), by
# examples/measure_sway.py. Those people are not trying to freeze, so no size is taken from them.
STOP_POWER = 0.81  # speed falls as this power of the time that is left
SPECTRUM = (0.62, 0.46, 0.33, 0.25, 0.21, 0.17, 0.15, 0.15)  # the size of the cosine of k half waves in the span
ACROSS = 0.33  # of the sway along its main direction

# The sizes: the mean and standard deviation in metres of the farthest point from the start, in Table 1 of the
# darumasan paper. We take them to be log-normal, and to be reached within the span.
STANDING = (0.0109, 0.0095)
AFTER_WALKING = (0.0374, 0.0208)

_WAVES = np.array(SPECTRUM)[:, None] * (np.cos(np.outer(np.arange(1, MODES + 1), np.linspace(0, np.pi, SAMPLES))) - 1)


@kernel
def _log_normal(size: tuple[float, float]) -> tuple[float, float]:
    """The mean and the standard deviation of the logarithm."""
    variance = log(1.0 + (size[1] / size[0]) ** 2)
    return log(size[0]) - variance / 2.0, sqrt(variance)


@kernel
def draw_size(stream: Stream, size: tuple[float, float]) -> float:
    middle, spread = _log_normal(size)
    return exp(middle + spread * normal_pair(stream).real)


@kernel
def share_beyond(distance: float, size: tuple[float, float]) -> float:
    """The chance that sway goes farther than `distance`."""
    middle, spread = _log_normal(size)
    return erfc((log(distance) - middle) / (spread * sqrt(2.0))) / 2.0 if distance > 0.0 else 1.0


@kernel
def scale_to(path: Rows[Point], farthest: float) -> None:
    most = 1e-18
    for index in range(SAMPLES):
        most = max(most, dot(path[index], path[index]))
    factor = farthest / sqrt(most)
    for index in range(SAMPLES):
        path[index] = path[index] * factor


@kernel
def draw_sway(path: Rows[Point], stream: Stream, main_direction: Point, farthest: float) -> None:
    """Fill `path` with offsets from the start."""
    for index in range(SAMPLES):
        path[index] = 0.0j
    for mode in range(MODES):
        draw = normal_pair(stream)
        weight = complex(draw.real, ACROSS * draw.imag) * main_direction
        for index in range(SAMPLES):
            path[index] = path[index] + weight * _WAVES[mode, index]
    scale_to(path, farthest)


@kernel
def still_to_go(speed: float, braking_time: float, braked_for: float) -> float:
    """Metres until somebody stands, who began to brake `braked_for` seconds ago; that is negative before they do."""
    stop = speed * braking_time / (STOP_POWER + 1.0)
    if braked_for <= 0.0:
        return stop - speed * braked_for
    return stop * (1.0 - braked_for / braking_time) ** (STOP_POWER + 1.0) if braked_for < braking_time else 0.0


@kernel
def braked_for(speed: float, braking_time: float, to_go: float) -> float:
    """The inverse of `still_to_go`."""
    stop = still_to_go(speed, braking_time, 0.0)
    if to_go >= stop:
        return (stop - to_go) / speed
    return float(braking_time * (1.0 - (to_go / stop) ** (1.0 / (STOP_POWER + 1.0))))
