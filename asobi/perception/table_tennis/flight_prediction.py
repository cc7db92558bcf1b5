"""Predicting where a table-tennis ball will be, from a user's samples of where it was.

This module checks the samples, and allows for a ball that touched the net. `flight_model` does the fitting.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import median_filter

from asobi.core.errors import AsobiError
from asobi.core.table import read_table
from asobi.perception.table_tennis.flight_model import Flight, fit_flight
from asobi.physics.table_tennis.ball import BALL_RADIUS, NET_HEIGHT

Array = NDArray[np.float64]
SampleErrorFactory = Callable[[int, str], AsobiError]
"""A function that makes the error for one sample, from its index and the cause."""

# The limits on the samples.
_MIN_SAMPLES = 4
_MAX_SAMPLES = 10_000
_MAX_DURATION = 5.0  # s, of the samples, and also of a forecast beyond them
_MAX_DISTANCE = 10.0  # m from the table's middle, which no ball in play exceeds
_ABSURD_DISTANCE = 1e6  # m; even one sample this far away is refused
_MAX_SPEED = 60.0  # m/s
# A ball that moves faster than this across the table suggests that x and y are exchanged. The distance that the speed
# gives is clipped to a range.
_MAX_CROSS_SPEED = 2.5  # m/s
_CROSS_DISTANCE_RANGE = (0.1, 0.5)  # m

# The limits on the residuals.
_DEFLECTION_DISTANCE = 0.04  # m; a sample that is farther from the flight may have been deflected by the net
OUTLIER_DISTANCE = 0.1  # m; a sample that is this far from the flight is not part of it
_MIN_RUN = 3  # this many samples are more than noise, if they are deflected, or are outliers at the end
_MAX_OUTLIER_FRACTION = 1 / 3


class FittedSamples(NamedTuple):
    """Samples of a ball's position, and the flight that was fitted to them."""

    t: Array  # s
    xyz: Array  # m
    flight: Flight
    residuals: Array  # m from each sample to the flight


def predict_flight(t: ArrayLike, xyz: ArrayLike, at: ArrayLike) -> Array:
    """Predict a table-tennis ball's positions from samples of one flight, which may bounce within them or after them.

    Args:
        t: The samples' times, of shape `(n,)`, in seconds from any origin.
        xyz: The positions, of shape `(n, 3)`, in metres from the middle of the table's top. x is across the table, y is
            along it, and z is up.
        at: The times to predict, of shape `(m,)`. They may be in any order, from the first sample on.

    Returns:
        The positions, of shape `(m, 3)`.
    """
    t = _to_array("t", t)
    xyz = _to_array("xyz", xyz)
    if t.ndim != 1 or xyz.shape != (len(t), 3):
        raise AsobiError(f"t and xyz must have the shapes (n,) and (n, 3), not {t.shape} and {xyz.shape}")
    flight = _fit_samples(t, xyz, lambda row, cause: AsobiError(f"sample {row}: {cause}")).flight
    return flight.positions(checked_times(flight, at))


def read_flight(path: Path) -> FittedSamples:
    """Read a table with the columns t, x, y and z, and fit a flight to it."""
    table = read_table(path, {"t": "s", "x": "m", "y": "m", "z": "m"})
    return _fit_samples(table.numbers("t"), np.column_stack([table.numbers(axis) for axis in "xyz"]), table.error)


def checked_times(flight: Flight, at: ArrayLike) -> Array:
    """Return `at` as an array, after checking that the flight can be evaluated at those times."""
    times = np.atleast_1d(_to_array("at", at))
    if times.ndim != 1:
        raise AsobiError(f"at must have the shape (m,), not {times.shape}")
    outside = times[~((times >= flight.earliest) & (times <= flight.end + _MAX_DURATION))]
    if len(outside):
        raise AsobiError(
            f"at has {outside[0]:.15g}; its times are on the samples' clock, from the first ({flight.earliest:.15g} s) "
            f"until {_MAX_DURATION:g} s after the last ({flight.end:.15g} s)"
        )
    return times


def _fit_samples(t: Array, xyz: Array, make_error: SampleErrorFactory) -> FittedSamples:
    """Fit one flight, or two that meet at the net. Raise an error if the samples do not follow the result."""
    _check_samples(t, xyz, make_error)
    fitted = _with_residuals(t, xyz, fit_flight(t, xyz))
    touch = _find_net_touch(xyz) if _count_deflected(fitted) >= _MIN_RUN else None
    if touch is not None:
        before = fit_flight(t[:touch], xyz[:touch])
        after = fit_flight(t[touch:], xyz[touch:])
        split = _with_residuals(t, xyz, replace(after, before_net=before))
        if _count_deflected(split) <= _count_deflected(fitted) - _MIN_RUN:
            fitted = split
    outliers = ~(fitted.residuals < OUTLIER_DISTANCE)
    if outliers[-_MIN_RUN:].all() or outliers.mean() > _MAX_OUTLIER_FRACTION:
        first_run = int(np.convolve(outliers, np.ones(_MIN_RUN), "valid").argmax())
        raise make_error(
            first_run,
            "the samples stop following one flight about here; give those since the last stroke, "
            "with z from the table's top",
        )
    return fitted


def _with_residuals(t: Array, xyz: Array, flight: Flight) -> FittedSamples:
    return FittedSamples(t, xyz, flight, np.linalg.norm(flight.positions(t) - xyz, axis=1))


def _count_deflected(fitted: FittedSamples) -> int:
    return int((fitted.residuals > _DEFLECTION_DISTANCE).sum())


def _find_net_touch(xyz: Array) -> int | None:
    """Return the first sample after the ball reached the net.

    The result is None unless the ball was low and near enough to touch the net, with enough samples on each side.
    """
    starting_side = np.sign(np.median(xyz[:_MIN_RUN, 1]))
    distances_to_net = starting_side * median_filter(xyz[:, 1], _MIN_RUN, mode="nearest")
    touch = int(np.argmax(distances_to_net < BALL_RADIUS))
    if touch == 0:  # no sample shows the ball at the net, so take the one after the nearest
        touch = int(distances_to_net.argmin()) + 1
    if not _MIN_SAMPLES <= touch <= len(xyz) - _MIN_SAMPLES:
        return None
    is_low = np.median(xyz[touch - 1 : touch + 2, 2]) < NET_HEIGHT + BALL_RADIUS + _DEFLECTION_DISTANCE
    return touch if is_low and distances_to_net.min() < OUTLIER_DISTANCE else None


def _to_array(name: str, values: ArrayLike) -> Array:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise AsobiError(f"{name} must be an array of numbers ({error})") from error


def _check_samples(t: Array, xyz: Array, make_error: SampleErrorFactory) -> None:
    """Raise an error for samples that cannot be of one flight, or that seem to have the wrong units or axes."""

    def refuse(faulty: ArrayLike, cause: str) -> None:
        if np.any(faulty):
            raise make_error(int(np.argmax(faulty)), cause)

    if len(t) < _MIN_SAMPLES:
        raise AsobiError(f"a flight needs at least {_MIN_SAMPLES} samples, and there are {len(t)}")
    refuse(~np.isfinite(np.column_stack([t, xyz])).all(axis=1), "it is not a number; leave the sample out")
    steps = np.diff(t, prepend=-np.inf)
    refuse(steps < 0, "time runs backwards; if another track starts here, give one at a time")
    refuse(steps == 0, "time stands still; each sample needs a time of its own")
    too_late = t > t[0] + _MAX_DURATION
    refuse(too_late, f"over {_MAX_DURATION:g} s from the first sample; give one flight, with t in seconds")
    refuse(np.arange(len(t)) >= _MAX_SAMPLES, f"over the limit of {_MAX_SAMPLES:,} samples; thin them out")

    distances = np.abs(xyz).max(axis=1)
    too_far = distances > _MAX_DISTANCE
    if too_far.mean() > _MAX_OUTLIER_FRACTION:
        refuse(
            too_far,
            f"the ball is over {_MAX_DISTANCE:g} m from the table's middle; x, y and z must be metres, not centimetres",
        )
    refuse(distances > _ABSURD_DISTANCE, "the ball is nowhere near the table; leave the sample out")

    half = len(t) // 2
    travel = np.median(np.abs(xyz[half:] - xyz[:-half]), axis=0)  # on each axis, over half of the samples
    duration = np.median(t[half:] - t[:-half])
    if np.linalg.norm(travel) > _MAX_SPEED * duration:
        raise make_error(half, f"the ball flies at over {_MAX_SPEED:g} m/s; t must be seconds, and x, y and z metres")
    if travel[0] > max(np.clip(_MAX_CROSS_SPEED * duration, *_CROSS_DISTANCE_RANGE), 2 * travel[1]):
        raise make_error(half, "the ball flies along x; x must be across the table, and y along it")
