"""Fitting a table-tennis ball's whole flight to samples of its position, by robust least squares with priors.

The unknowns are the position, velocity and spin at the first sample, and the constants of the air and the table.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from asobi.core.kernel import kernel
from asobi.physics.table_tennis.ball import (
    BALL_RADIUS,
    FAR_HALF,
    FORECAST_STEP,
    NEAR_HALF,
    NET,
    NET_HEIGHT,
    NOMINAL_MATERIALS,
    Ball,
    Materials,
    fly_until_contact,
    resolve_contact,
)
from asobi.physics.vectors import GRAVITY, Vec

# The priors of the first four fields of `Materials`. The means are near the nominal values, and were chosen on TT3D's
# even-numbered tracks. The standard deviations are about those between simulated episodes.
_MATERIAL_MEANS = np.array([0.14, 0.0053, 0.99, 0.24])
_MATERIAL_STDS = np.array([0.0108, 0.0004185, 0.018, 0.024])
# The prior of the topspin, corkscrew spin and sidespin. The corkscrew's is DeepMind's, and the others are assumed.
_SPIN_STDS = np.array([100.0, 26.0, 60.0])  # rad/s
# The fit estimates the samples' noise on each axis, between these standard deviations.
_MIN_NOISE_STD = 0.003  # m
_MAX_NOISE_STD = 0.02  # m
_CAUCHY_SCALE = 3.0  # standard deviations, at which a sample has half of its weight
_MEDIAN_NORMAL_DISTANCE = 1.54  # standard deviations, the median length of a normal error in three dimensions

# The first fit is to this many samples, or to this many seconds of them if that is more. Each later fit takes in more.
_INITIAL_SAMPLES = 5
_INITIAL_DURATION = 0.05  # s
_GROWTH_FACTOR = 1.6
_BOUNCE_HEIGHT = 0.1  # m; if the initial samples go lower, they may hide a bounce
_BOUNCE_SPEED = 2.5  # m/s, up and down, which are then tried as initial guesses too
_MAX_GUESS_SAMPLES = 100
_MAX_STEPS = 5000  # of one simulation, so that a wild guess ends


class Contact(NamedTuple):
    time: float  # s
    position: list[float]  # m
    is_net: bool  # if not, it is with the table


@kernel
def _simulate(
    state: NDArray[np.float64],
    times: NDArray[np.float64],
    observed_duration: float,
    positions: NDArray[np.float64],
    contacts: NDArray[np.float64],
) -> int:
    """Simulate a flight from time 0, and return the number of contacts that were recorded.

    Args:
        state: As in `Flight`.
        times: Rising times, in seconds.
        observed_duration: The net is ignored for this many seconds, in which the samples show whether the ball passed.
            After that, a ball passes if its centre clears the cord: a forecast cannot tell a graze from a near miss.
        positions: Gets the position at each of the times.
        contacts: Gets a row of time, x, y, z and kind for each contact, for as many as it has room.
    """
    position = Vec(state[0], state[1], state[2])
    velocity = Vec(state[3], state[4], state[5])
    spin = Vec(state[6], state[7], state[8])
    ball = Ball(position, velocity, spin)
    materials = Materials(
        state[9], state[10], state[11], state[12], NOMINAL_MATERIALS.racket_restitution, NOMINAL_MATERIALS.racket_grip
    )
    now = 0.0
    steps = 0
    count = 0
    for row in range(len(times)):
        while now < times[row] - 1e-9 and steps < _MAX_STEPS + row:
            ball, elapsed, contact = fly_until_contact(ball, min(times[row] - now, FORECAST_STEP), materials)
            now += elapsed
            steps += 1
            hits_net = contact == NET and now > observed_duration and ball.position.z < NET_HEIGHT
            if hits_net or contact in (NEAR_HALF, FAR_HALF):
                ball = resolve_contact(ball, contact, materials)
                if count < len(contacts):
                    contacts[count, 0] = now
                    contacts[count, 1], contacts[count, 2], contacts[count, 3] = ball.position
                    contacts[count, 4] = contact
                    count += 1
        positions[row, 0], positions[row, 1], positions[row, 2] = ball.position
    return count


@dataclass(frozen=True)
class Flight:
    """A fitted flight, which can be evaluated within its samples and after them."""

    state: NDArray[np.float64]
    """The position, velocity and spin at `start`, and then the first four fields of `Materials`."""
    start: float  # s, of the first sample
    end: float  # s, of the last sample
    before_net: "Flight | None" = None
    """If the ball touched the net at `start`, this is its flight until then."""

    @property
    def earliest(self) -> float:
        """The time of the first sample, with those before the net included."""
        return self.before_net.start if self.before_net else self.start

    def positions(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the positions (m) at `times` (s), which may be in any order, from `earliest` on."""
        order = np.argsort(times, kind="stable")
        result = np.empty((len(times), 3))
        _simulate(self.state, times[order] - self.start, self.end - self.start, result, np.empty((0, 5)))
        result[order] = result.copy()
        if self.before_net:
            early = times < self.start
            result[early] = self.before_net.positions(times[early])
        return result

    def contacts(self, until: float) -> list[Contact]:
        """Return the contacts with the table and the net, in order, up to the time `until`."""
        rows = np.empty((_MAX_STEPS, 5))
        duration = np.array([until - self.start])
        count = _simulate(self.state, duration, self.end - self.start, np.empty((1, 3)), rows)
        later = [Contact(self.start + time, position, kind == NET) for time, *position, kind in rows[:count].tolist()]
        if not self.before_net:
            return later
        net_touch = Contact(self.start, self.state[:3].tolist(), True)
        return [*self.before_net.contacts(self.before_net.end), net_touch, *later]


def fit_flight(t: NDArray[np.float64], xyz: NDArray[np.float64]) -> Flight:
    """Fit a flight to positions `xyz` (m) at rising times `t` (s). Return the best that was found, however poor."""
    initial_count = max(_INITIAL_SAMPLES, int(np.searchsorted(t, t[0] + _INITIAL_DURATION)))
    guesses = [_initial_guess(t[:initial_count] - t[0], xyz[:initial_count])]
    if xyz[:initial_count, 2].min() < _BOUNCE_HEIGHT:
        x, y, _, vx, vy, _ = guesses[0]
        z = max(xyz[0, 2], 1.05 * BALL_RADIUS)
        guesses += [np.array([x, y, z, vx, vy, vz]) for vz in (-_BOUNCE_SPEED, _BOUNCE_SPEED)]

    def loss(flight: Flight) -> float:
        return float(np.square(_cauchy_residuals((flight.positions(t) - xyz) / _MIN_NOISE_STD)).sum())

    return min((_fit_incrementally(t, xyz, initial_count, guess) for guess in guesses), key=loss)


def _initial_guess(t: NDArray[np.float64], xyz: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the position and the velocity at time 0, by the Theil-Sen estimator."""
    straight = xyz + np.outer(t**2, (0, 0, GRAVITY / 2))  # as if there were no gravity
    early, late = np.triu_indices(min(len(t), _MAX_GUESS_SAMPLES), 1)
    velocity = np.median((straight[late] - straight[early]) / (t[late] - t[early])[:, None], axis=0)
    position = np.median(straight - np.outer(t, velocity), axis=0)
    return np.concatenate([position, velocity])


def _cauchy_residuals(errors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale errors of shape (n, 3), in standard deviations, so that their squares add up to the Cauchy loss."""
    squares = np.square(errors / _CAUCHY_SCALE).sum(axis=1, keepdims=True) + 1e-12
    return np.ravel(errors * np.sqrt(np.log1p(squares) / squares))


def _fit_incrementally(
    t: NDArray[np.float64], xyz: NDArray[np.float64], count: int, guess: NDArray[np.float64]
) -> Flight:
    """Fit the first `count` samples from a `guess` at the position and velocity, and then more and more samples.

    Each fit starts from the last one, which predicts the new samples well enough to show an outlier among them.
    """
    heading = np.exp(1j * np.arctan2(guess[4], guess[3]))
    spin_axes = np.array([(-heading.imag, heading.real, 0), (heading.real, heading.imag, 0), (0, 0, 1)])

    # The parameters are the position and the velocity, and then three of spin and four of materials. Those last seven
    # are in standard deviations of their priors, so each is its own residual.
    def to_flight(parameters: NDArray[np.float64]) -> Flight:
        spin = parameters[6:9] * _SPIN_STDS @ spin_axes
        materials = _MATERIAL_MEANS + parameters[9:] * _MATERIAL_STDS
        return Flight(np.concatenate([parameters[:6], spin, materials]), float(t[0]), float(t[-1]))

    def position_errors(parameters: NDArray[np.float64]) -> NDArray[np.float64]:
        return to_flight(parameters).positions(t[:count]) - xyz[:count]

    def residuals(parameters: NDArray[np.float64]) -> NDArray[np.float64]:
        errors = np.nan_to_num(position_errors(parameters) / noise_std).clip(-1e6, 1e6)
        return np.concatenate([_cauchy_residuals(errors), parameters[6:]])

    parameters = np.concatenate([guess, np.zeros(7)])
    noise_std = _MIN_NOISE_STD
    while True:
        parameters = least_squares(residuals, parameters, method="lm", ftol=1e-6, max_nfev=700).x
        if count >= len(t):
            return to_flight(parameters)
        median_error = np.median(np.linalg.norm(position_errors(parameters), axis=1))
        noise_std = np.clip(median_error / _MEDIAN_NORMAL_DISTANCE, _MIN_NOISE_STD, _MAX_NOISE_STD)
        count = round(_GROWTH_FACTOR * count)
