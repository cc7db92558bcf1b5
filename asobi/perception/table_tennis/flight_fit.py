"""Where a table-tennis ball will be, from samples of where it was.

A table-tennis ball's whole flight, fitted to samples of its position by least squares with priors.

The unknowns are the first sample's position, velocity and spin, and the constants of the air and the table.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import median_filter
from scipy.optimize import least_squares

from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.core.table import read_table
from asobi.physics.table_tennis.ball import (
    FAR_HALF,
    NEAR_HALF,
    NET,
    NET_HEIGHT,
    NOMINAL,
    RADIUS,
    STRIDE,
    Ball,
    Materials,
    after_contact,
    approach,
)
from asobi.physics.vectors import GRAVITY, Vec

Array = NDArray[np.float64]

MATERIALS = np.array([0.14, 0.0053, 0.99, 0.24])
"""The expected first four of `Materials`: near the nominal ones, chosen on TT3D's even-numbered tracks."""

# Standard deviations.
SPIN_DOUBTS = np.array([100.0, 26.0, 60.0])  # rad/s: topspin, corkscrew (DeepMind's), sidespin; the others assumed
MATERIAL_DOUBTS = np.array([0.0108, 0.0004185, 0.018, 0.024])  # about those between simulated episodes
LEAST_ERROR, MOST_ERROR = 0.003, 0.02  # m, of a sample on each axis, between which the fit finds it

OUTLYING = 3.0  # standard deviations, at which a sample has half of its weight
MEDIAN_DISTANCE = 1.54  # standard deviations, of a normal error in three dimensions
FIRST_SAMPLES, FIRST_SPAN, GROWTH = 5, 0.05, 1.6  # the fit takes in a few samples, or so many seconds, and then more
LOW, BOUNCING = 0.1, 2.5  # m, below which those may hide a bounce; and m/s, up or down, to be tried for one
MOST_STEPS = 5000  # of a path, so that a wild guess ends


class Contact(NamedTuple):
    time: float  # s
    position: list[float]  # m
    net: bool  # or else the table


@kernel
def _trace(state: Array, times: Array, known: float, positions: Array, contacts: Array) -> int:
    """Fill `positions` at rising `times`, and rows of `contacts` with time, position and kind. Returns their number.

    The net is left out for the `known` seconds, in which the samples show whether the ball passed it. After them,
    one whose centre clears the cord passes, because a forecast cannot tell a graze from a near miss.
    """
    position = Vec(state[0], state[1], state[2])
    velocity = Vec(state[3], state[4], state[5])
    ball = Ball(position, velocity, Vec(state[6], state[7], state[8]))
    materials = Materials(state[9], state[10], state[11], state[12], NOMINAL[4], NOMINAL[5])
    now = 0.0
    steps = 0
    count = 0
    for row in range(len(times)):
        while now < times[row] - 1e-9 and steps < MOST_STEPS + row:
            ball, taken, contact = approach(ball, min(times[row] - now, STRIDE), materials)
            now = now + taken
            steps = steps + 1
            if contact in (NEAR_HALF, FAR_HALF) or (contact == NET and now > known and ball.position.z < NET_HEIGHT):
                ball = after_contact(ball, contact, materials)
                if count < len(contacts):
                    contacts[count, 0] = now
                    contacts[count, 4] = contact
                    contacts[count, 1], contacts[count, 2], contacts[count, 3] = ball.position
                    count += 1
        positions[row, 0], positions[row, 1], positions[row, 2] = ball.position
    return count


@dataclass(frozen=True)
class Flight:
    state: Array
    """Position, velocity and spin at `start`, and then the first four of `Materials`."""
    start: float  # s, of the first sample
    end: float  # s, of the last
    before: "Flight | None" = None
    """The flight until `start`, of a ball that touched the net then."""

    @property
    def first(self) -> float:
        return self.before.start if self.before else self.start

    def positions(self, times: Array) -> Array:
        """At times in any order, from `first` on."""
        order = np.argsort(times, kind="stable")
        found = np.empty((len(times), 3))
        _trace(self.state, times[order] - self.start, self.end - self.start, found, np.empty((0, 5)))
        found[order] = found.copy()
        if self.before:
            found[times < self.start] = self.before.positions(times[times < self.start])
        return found

    def contacts(self, until: float) -> list[Contact]:
        rows = np.empty((MOST_STEPS, 5))
        span = np.array([until - self.start])
        count = _trace(self.state, span, self.end - self.start, np.empty((1, 3)), rows)
        own = [Contact(self.start + time, place, kind == NET) for time, *place, kind in rows[:count].tolist()]
        if not self.before:
            return own
        return [*self.before.contacts(self.before.end), Contact(self.start, self.state[:3].tolist(), True), *own]


def fit_flight(t: Array, xyz: Array) -> Flight:
    """The times must rise. It is the best flight that was found, however poor."""
    first = max(FIRST_SAMPLES, int(np.searchsorted(t, t[0] + FIRST_SPAN)))
    guesses = [_guess(t[:first] - t[0], xyz[:first])]
    if xyz[:first, 2].min() < LOW:
        (x, y, _, vx, vy, _) = guesses[0]
        height = max(xyz[0, 2], 1.05 * RADIUS)
        guesses += [np.array([x, y, height, vx, vy, vz]) for vz in (-BOUNCING, BOUNCING)]
    flights = [_grow(t, xyz, first, guess) for guess in guesses]
    return min(flights, key=lambda one: np.square(_softened((one.positions(t) - xyz) / LEAST_ERROR)).sum())


def _guess(t: Array, xyz: Array) -> Array:
    """Position and velocity at time 0, by Theil and Sen's medians."""
    weightless = xyz + np.outer(t**2, (0, 0, GRAVITY / 2))
    early, late = np.triu_indices(min(len(t), 100), 1)
    velocity = np.median((weightless[late] - weightless[early]) / (t[late] - t[early])[:, None], axis=0)
    return np.concatenate([np.median(weightless - np.outer(t, velocity), axis=0), velocity])


def _softened(misses: Array) -> Array:
    """Such that their squares add up to Cauchy's loss."""
    squares = np.square(misses / OUTLYING).sum(axis=1, keepdims=True) + 1e-12
    return np.ravel(misses * np.sqrt(np.log1p(squares) / squares))


def _grow(t: Array, xyz: Array, count: int, guess: Array) -> Flight:
    """Each fit starts from the last, which has forecast its new samples well enough to tell an outlier among them."""
    heading = np.exp(1j * np.arctan2(guess[4], guess[3]))
    axes = np.array([(-heading.imag, heading.real, 0), (heading.real, heading.imag, 0), (0, 0, 1)])

    def flight(unknowns: Array) -> Flight:
        spin = unknowns[6:9] * SPIN_DOUBTS @ axes
        materials = MATERIALS + unknowns[9:] * MATERIAL_DOUBTS
        return Flight(np.concatenate([unknowns[:6], spin, materials]), float(t[0]), float(t[-1]))

    def misses(unknowns: Array) -> Array:
        return flight(unknowns).positions(t[:count]) - xyz[:count]

    def residuals(unknowns: Array) -> Array:
        return np.concatenate([_softened(np.nan_to_num(misses(unknowns) / error).clip(-1e6, 1e6)), unknowns[6:]])

    unknowns = np.concatenate([guess, np.zeros(7)])
    error = LEAST_ERROR
    while True:
        unknowns = least_squares(residuals, unknowns, method="lm", ftol=1e-6, max_nfev=700).x
        if count >= len(t):
            return flight(unknowns)
        error = np.clip(np.median(np.linalg.norm(misses(unknowns), axis=1)) / MEDIAN_DISTANCE, LEAST_ERROR, MOST_ERROR)
        count = round(GROWTH * count)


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
    t = _array("t", t)
    xyz = _array("xyz", xyz)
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
        before = fit_flight(t[:touch], xyz[:touch])
        after = fit_flight(t[touch:], xyz[touch:])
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
