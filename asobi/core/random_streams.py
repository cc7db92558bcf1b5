"""Random streams keyed by (seed, episode, purpose), so that a seed means one scenario whatever else happens.

The generator is SplitMix64 (Steele, Lea and Flood, 2014): a counter, scrambled.
"""

from math import copysign, exp, factorial, log, pi, sqrt

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.lanes import multiply_add
from asobi.core.records import Record

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_SINE_SERIES = tuple((-1) ** term / factorial(2 * term + 1) for term in reversed(range(11)))  # Taylor's, highest first


class Key(Record):
    """Names one episode of one environment."""

    seed: np.uint64
    episode: np.uint64


class Stream(Record):
    counter: np.uint64


@kernel
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def open_stream(stream: Stream, key: Key, purpose: int) -> None:
    """Start `stream` at the beginning of the episode's sequence for `purpose`."""
    bits = _scramble(key.seed + _INCREMENT)
    bits = _scramble(bits + (key.episode + np.uint64(1)) * _INCREMENT)
    stream.counter = _scramble(bits + np.uint64(purpose + 1) * _INCREMENT)


@kernel
def uniform(stream: Stream, low: float, high: float) -> float:
    """Sample uniformly from [low, high)."""
    stream.counter += _INCREMENT
    return low + (high - low) * float(np.int64(_scramble(stream.counter) >> np.uint64(11))) * 2.0**-53


@kernel
def log_uniform_around(stream: Stream, nominal: float, spread: float) -> float:
    """Sample a log-uniform value that differs from `nominal` by up to about the share `spread`."""
    return nominal * exp(uniform(stream, -spread, spread))


@kernel
def bernoulli(stream: Stream, probability: float) -> bool:
    """Return true with the given probability."""
    return uniform(stream, 0.0, 1.0) < probability


@kernel
def uniform_integer(stream: Stream, count: int) -> int:
    """Sample an integer from 0 to `count` - 1."""
    return int(uniform(stream, 0.0, float(count)))


@kernel
def _sine(angle: float) -> float:
    """The sine of an angle within ±π/2, to rounding error. `math.sin` branches, which is slow for random angles."""
    series = 0.0
    for coefficient in _SINE_SERIES:
        series = multiply_add(series, angle * angle, coefficient)
    return series * angle


@kernel
def normal_pair(stream: Stream) -> complex:
    """Sample two independent standard normal values, as the parts of a complex number (Box and Muller)."""
    radius = sqrt(-2.0 * log(1.0 - uniform(stream, 0.0, 1.0)))
    angle = uniform(stream, -pi, pi)
    cosine = _sine(pi / 2 - abs(angle))
    sine = copysign(_sine(min(abs(angle), pi - abs(angle))), angle)
    return complex(radius * cosine, radius * sine)
