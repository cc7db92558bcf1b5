"""A table-tennis ball's whole flight, fitted to samples of its position by least squares with priors.

The unknowns are the first sample's position, velocity and spin, and the constants of the air and the table.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from asobi.core.kernel import kernel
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
    position, velocity = Vec(state[0], state[1], state[2]), Vec(state[3], state[4], state[5])
    ball = Ball(position, velocity, Vec(state[6], state[7], state[8]))
    materials = Materials(state[9], state[10], state[11], state[12], NOMINAL[4], NOMINAL[5])
    now, steps, count = 0.0, 0, 0
    for row in range(len(times)):
        while now < times[row] - 1e-9 and steps < MOST_STEPS + row:
            ball, taken, contact = approach(ball, min(times[row] - now, STRIDE), materials)
            now, steps = now + taken, steps + 1
            if contact in (NEAR_HALF, FAR_HALF) or (contact == NET and now > known and ball.position.z < NET_HEIGHT):
                ball = after_contact(ball, contact, materials)
                if count < len(contacts):
                    contacts[count, 0], contacts[count, 4] = now, contact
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
        order, found = np.argsort(times, kind="stable"), np.empty((len(times), 3))
        _trace(self.state, times[order] - self.start, self.end - self.start, found, np.empty((0, 5)))
        found[order] = found.copy()
        if self.before:
            found[times < self.start] = self.before.positions(times[times < self.start])
        return found

    def contacts(self, until: float) -> list[Contact]:
        rows, span = np.empty((MOST_STEPS, 5)), np.array([until - self.start])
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
        (x, y, _, vx, vy, _), height = guesses[0], max(xyz[0, 2], 1.05 * RADIUS)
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
        spin, materials = unknowns[6:9] * SPIN_DOUBTS @ axes, MATERIALS + unknowns[9:] * MATERIAL_DOUBTS
        return Flight(np.concatenate([unknowns[:6], spin, materials]), float(t[0]), float(t[-1]))

    def misses(unknowns: Array) -> Array:
        return flight(unknowns).positions(t[:count]) - xyz[:count]

    def residuals(unknowns: Array) -> Array:
        return np.concatenate([_softened(np.nan_to_num(misses(unknowns) / error).clip(-1e6, 1e6)), unknowns[6:]])

    unknowns, error = np.concatenate([guess, np.zeros(7)]), LEAST_ERROR
    while True:
        unknowns = least_squares(residuals, unknowns, method="lm", ftol=1e-6, max_nfev=700).x
        if count >= len(t):
            return flight(unknowns)
        error = np.clip(np.median(np.linalg.norm(misses(unknowns), axis=1)) / MEDIAN_DISTANCE, LEAST_ERROR, MOST_ERROR)
        count = round(GROWTH * count)
