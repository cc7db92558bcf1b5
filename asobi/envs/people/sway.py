"""How a person sways while they try to keep still, and how they brake to an abrupt stop.

A sway is a path of `SAMPLES` offsets from its start. Its amplitude is the distance of the farthest of them.
"""

from math import erfc, exp, log, sqrt

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, normal_pair
from asobi.core.records import Rows
from asobi.physics.geometry import Point, dot

SPAN = 5.0  # s that a sway lasts
SAMPLES = 51  # the number of points in its path
MODES = 8  # the number of cosines that are summed to make it

# The shapes come from the heads of people at a kerb in the VRU Trajectory Dataset (TH Aschaffenburg), measured by
# examples/measure_sway.py. Those people are not trying to keep still, so no amplitude is taken from them.
STOP_POWER = 0.81  # in a stop, speed falls as this power of the time that is left
SPECTRUM = (0.62, 0.46, 0.33, 0.25, 0.21, 0.17, 0.15, 0.15)  # the weight of the cosine with 1, 2, ... half waves
ACROSS = 0.33  # the sway across its main direction, as a fraction of the sway along it

# The amplitudes come from Table 1 of the darumasan paper, as a mean and a standard deviation in metres. We assume that
# they are log-normal, and that they are reached within SPAN.
STANDING_AMPLITUDE = (0.0109, 0.0095)
AFTER_WALKING_AMPLITUDE = (0.0374, 0.0208)

# A row for each mode and a column for each sample. Every mode starts at 0.
_PHASES = np.outer(np.arange(1, MODES + 1), np.linspace(0, np.pi, SAMPLES))
_MODE_SHAPES = np.array(SPECTRUM)[:, None] * (np.cos(_PHASES) - 1)


@kernel
def _log_normal_parameters(mean_and_std: tuple[float, float]) -> tuple[float, float]:
    """The mean and the standard deviation of the logarithm, from those of the quantity itself."""
    mean, std = mean_and_std
    log_variance = log(1.0 + (std / mean) ** 2)
    return log(mean) - log_variance / 2.0, sqrt(log_variance)


@kernel
def sample_sway_amplitude(stream: Stream, mean_and_std: tuple[float, float]) -> float:
    """Sample a sway's amplitude in metres, from the log-normal distribution with this mean and standard deviation."""
    log_mean, log_std = _log_normal_parameters(mean_and_std)
    return exp(log_mean + log_std * normal_pair(stream).real)


@kernel
def probability_beyond(distance: float, mean_and_std: tuple[float, float]) -> float:
    """The probability that `sample_sway_amplitude` gives more than `distance` metres."""
    log_mean, log_std = _log_normal_parameters(mean_and_std)
    if distance > 0.0:
        return erfc((log(distance) - log_mean) / (log_std * sqrt(2.0))) / 2.0
    return 1.0


@kernel
def scale_to_amplitude(path: Rows[Point], amplitude: float) -> None:
    """Scale `path` in place, so that its farthest point is `amplitude` metres from the start."""
    largest_square = 1e-18
    for index in range(SAMPLES):
        largest_square = max(largest_square, dot(path[index], path[index]))
    factor = amplitude / sqrt(largest_square)
    for index in range(SAMPLES):
        path[index] = path[index] * factor


@kernel
def sample_sway_path(path: Rows[Point], stream: Stream, main_direction: Point, amplitude: float) -> None:
    """Fill `path` with a random sway of `amplitude` metres, mostly along the unit vector `main_direction`."""
    for index in range(SAMPLES):
        path[index] = 0.0j
    for mode in range(MODES):
        normal = normal_pair(stream)
        weight = complex(normal.real, ACROSS * normal.imag) * main_direction
        for index in range(SAMPLES):
            path[index] = path[index] + weight * _MODE_SHAPES[mode, index]
    scale_to_amplitude(path, amplitude)


@kernel
def distance_to_stop(speed: float, braking_time: float, elapsed: float) -> float:
    """The metres that a person has still to travel before they stand still.

    Args:
        speed: Their speed in m/s before they brake.
        braking_time: The seconds that their whole stop takes.
        elapsed: The seconds since they began to brake. It is negative before they do.
    """
    braking_distance = speed * braking_time / (STOP_POWER + 1.0)
    if elapsed <= 0.0:
        return braking_distance - speed * elapsed
    if elapsed < braking_time:
        return float(braking_distance * (1.0 - elapsed / braking_time) ** (STOP_POWER + 1.0))
    return 0.0


@kernel
def time_since_braking(speed: float, braking_time: float, distance_left: float) -> float:
    """The seconds since a person began to brake, with `distance_left` metres to go. It inverts `distance_to_stop`."""
    braking_distance = distance_to_stop(speed, braking_time, 0.0)
    if distance_left >= braking_distance:
        return (braking_distance - distance_left) / speed
    return float(braking_time * (1.0 - (distance_left / braking_distance) ** (1.0 / (STOP_POWER + 1.0))))
