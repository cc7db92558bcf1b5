"""Where a table-tennis ball will be, from samples of where it was."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import median_filter

from asobi.core.errors import AsobiError
from asobi.core.table import read_table
from asobi.perception.flight_fit import Array, Flight, fit_flight
from asobi.physics.table_tennis.ball import NET_HEIGHT, RADIUS

Blame = Callable[[int, str], AsobiError]
"""The error for a cause at one sample."""

FEWEST, MOST = 4, 10_000  # samples
LONGEST = 5.0  # s: of the samples, and of a forecast beyond them
HALL, FASTEST = 10.0, 60.0  # m from the table's middle and m/s, which no ball in play exceeds
BRISK, CROSSWISE = 2.5, (0.1, 0.5)  # m/s along x, as a travel within so many m, which tells of exchanged axes
DEFLECTED, ASTRAY = 0.04, 0.1  # m from the fitted flight: perhaps by the net; and not of it
RUN, SHARE = 3, 1 / 3  # so many samples astray at the end, or this share of all, are not of that flight


class Followed(NamedTuple):
    t: Array
    xyz: Array
    flight: Flight
    misses: Array  # m from each sample to the flight


def predict_flight(t: ArrayLike, xyz: ArrayLike, at: ArrayLike) -> Array:
    """The ball's positions `(m, 3)` at the times `at`, from samples `(n,)` and `(n, 3)` of one flight.

    Seconds, from any origin; and metres from the middle of the table's top, with x across, y along and z up. The
    flight may bounce, within the samples or after them. `at` is in any order, from the first sample on.
    """
    t, xyz = _array("t", t), _array("xyz", xyz)
    if t.ndim != 1 or xyz.shape != (len(t), 3):
        raise AsobiError(f"t and xyz must have the shapes (n,) and (n, 3), not {t.shape} and {xyz.shape}")
    flight = follow(t, xyz, lambda row, cause: AsobiError(f"sample {row}: {cause}")).flight
    return flight.positions(checked_times(flight, at))


def read_flight(path: Path) -> Followed:
    table = read_table(path, {"t": "s", "x": "m", "y": "m", "z": "m"})
    return follow(table.numbers("t"), np.column_stack([table.numbers(axis) for axis in "xyz"]), table.error)


def checked_times(flight: Flight, at: ArrayLike) -> Array:
    times = np.atleast_1d(_array("at", at))
    if times.ndim != 1:
        raise AsobiError(f"at must have the shape (m,), not {times.shape}")
    if len(outside := times[~((times >= flight.first) & (times <= flight.end + LONGEST))]):
        raise AsobiError(
            f"at has {outside[0]:.15g}; its times are on the samples' clock, from the first ({flight.first:.15g} s) "
            f"until {LONGEST:g} s after the last ({flight.end:.15g} s)"
        )
    return times


def follow(t: Array, xyz: Array, blame: Blame) -> Followed:
    _check(t, xyz, blame)
    followed = _measured(t, xyz, fit_flight(t, xyz))
    if (followed.misses > DEFLECTED).sum() >= RUN and (touch := _at_the_net(xyz)):
        before, after = fit_flight(t[:touch], xyz[:touch]), fit_flight(t[touch:], xyz[touch:])
        split = _measured(t, xyz, replace(after, before=before))
        if (split.misses > DEFLECTED).sum() <= (followed.misses > DEFLECTED).sum() - RUN:
            followed = split
    astray = ~(followed.misses < ASTRAY)
    if astray[-RUN:].all() or astray.mean() > SHARE:
        raise blame(
            int(np.convolve(astray, np.ones(RUN), "valid").argmax()),
            "the samples stop following one flight about here; give those since the last stroke, "
            "with z from the table's top",
        )
    return followed


def _measured(t: Array, xyz: Array, flight: Flight) -> Followed:
    return Followed(t, xyz, flight, np.linalg.norm(flight.positions(t) - xyz, axis=1))


def _at_the_net(xyz: Array) -> int | None:
    """The first sample after the ball came to the net, if it was low enough to touch, with samples enough each side."""
    gaps = np.sign(np.median(xyz[:RUN, 1])) * median_filter(xyz[:, 1], RUN, mode="nearest")
    touch = int(np.argmax(gaps < RADIUS)) or int(gaps.argmin()) + 1
    if not FEWEST <= touch <= len(xyz) - FEWEST:
        return None
    low = np.median(xyz[touch - 1 : touch + 2, 2]) < NET_HEIGHT + RADIUS + DEFLECTED
    return touch if low and gaps.min() < ASTRAY else None


def _array(name: str, values: ArrayLike) -> Array:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise AsobiError(f"{name} must be an array of numbers ({error})") from error


def _check(t: Array, xyz: Array, blame: Blame) -> None:
    def refuse(faulty: ArrayLike, cause: str) -> None:
        if np.any(faulty):
            raise blame(int(np.argmax(faulty)), cause)

    if len(t) < FEWEST:
        raise AsobiError(f"a flight needs at least {FEWEST} samples, and there are {len(t)}")
    refuse(~np.isfinite(np.column_stack([t, xyz])).all(axis=1), "it is not a number; leave the sample out")
    steps = np.diff(t, prepend=-np.inf)
    refuse(steps < 0, "time runs backwards; if another track starts here, give one at a time")
    refuse(steps == 0, "time stands still; each sample needs a time of its own")
    refuse(t > t[0] + LONGEST, f"over {LONGEST:g} s from the first sample; give one flight, with t in seconds")
    refuse(np.arange(len(t)) >= MOST, f"over the limit of {MOST:,} samples; thin them out")
    if (far := np.abs(xyz).max(axis=1) > HALL).mean() > SHARE:
        refuse(far, f"the ball is over {HALL:g} m from the table's middle; x, y and z must be metres, not centimetres")
    refuse(np.abs(xyz).max(axis=1) > 1e6, "the ball is nowhere near the table; leave the sample out")
    half = len(t) // 2
    travel = np.median(np.abs(xyz[half:] - xyz[:-half]), axis=0)  # in half of the samples
    span = np.median(t[half:] - t[:-half])
    if np.linalg.norm(travel) > FASTEST * span:
        raise blame(half, f"the ball flies at over {FASTEST:g} m/s; t must be seconds, and x, y and z metres")
    if travel[0] > max(np.clip(BRISK * span, *CROSSWISE), 2 * travel[1]):
        raise blame(half, "the ball flies along x; x must be across the table, and y along it")
