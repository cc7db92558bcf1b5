"""Three ranges of environment seeds that never meet: the user's, evaluation's, and training's and tuning's.

| Range          | Holds                                                    |
| -------------- | -------------------------------------------------------- |
| below 2**52    | what people pass to `reset`, and what their trainers use |
| 2**52 to 2**53 | evaluation (JSON still holds these exactly)              |
| from 2**62     | training, tuning and unseeded environments               |
"""

import hashlib
from numbers import Integral

from asobi.core.errors import AsobiError

MAX_EPISODES = 2**20
_MAX_SEED = 2**32 - 1


def _checked_integer(name: str, value: int, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise AsobiError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


def check_seed(seed: int) -> int:
    return _checked_integer("seed", seed, 0, _MAX_SEED)


def evaluation_seeds(seed: int, episodes: int) -> range:
    """The environment seed of each episode of an evaluation. Two values of `seed` share none."""
    first = 2**52 + check_seed(seed) * MAX_EPISODES
    return range(first, first + _checked_integer("episodes", episodes, 1, MAX_EPISODES))


def training_seed(seed: int, purpose: str) -> int:
    """The first of a range of environment seeds for training or tuning. A hash keeps the ranges of seeds apart."""
    digest = hashlib.sha256(f"{purpose} {seed}".encode()).digest()
    return 2**62 + int.from_bytes(digest[:7])
