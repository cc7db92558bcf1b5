"""Three ranges of environment seeds that never meet: the user's, evaluation's, and training's and tuning's.

| Range          | Holds                                                    |
| -------------- | -------------------------------------------------------- |
| below 2**52    | what people pass to `reset`, and what their trainers use |
| 2**52 to 2**53 | evaluation (JSON still holds these exactly)              |
| from 2**62     | training, tuning and unseeded environments               |
"""

import hashlib

from asobi.core.errors import AsobiError

MAX_EPISODES = 2**20
_MAX_SEED = 2**32 - 1


def check_seed(seed: int) -> None:
    if not 0 <= seed <= _MAX_SEED:
        raise AsobiError(f"seed must be from 0 to {_MAX_SEED}, not {seed}")


def evaluation_seeds(seed: int, episodes: int) -> range:
    """The environment seed of each episode of an evaluation. Two values of `seed` share none."""
    check_seed(seed)
    if not 1 <= episodes <= MAX_EPISODES:
        raise AsobiError(f"episodes must be from 1 to {MAX_EPISODES}, not {episodes}")
    first = 2**52 + seed * MAX_EPISODES
    return range(first, first + episodes)


def practice_seed(seed: int, purpose: str) -> int:
    """The first of a run of environment seeds for training or tuning. Hashed, or seeds 0 and 1 would overlap."""
    digest = hashlib.sha256(f"{purpose} {seed}".encode()).digest()
    return 2**62 + int.from_bytes(digest[:7])
