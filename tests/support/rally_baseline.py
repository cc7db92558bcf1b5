"""The rally's `fixed` controller at its best speed, which other policies are compared with."""

from typing import Any

import numpy as np

import asobi
from asobi.core.seeds import training_seed
from asobi.evaluation.evaluate import make_batch_env, play_episodes

ENV = "asobi/PingPongRally-v0"


def best_fixed_policy(**options: Any) -> Any:
    """Return `fixed` at the speed with the highest return under these options, found on training seeds."""
    env = make_batch_env(ENV, 1000, "fast", options)
    first = training_seed(0, "fixed")
    policies = [asobi.load_policy("fixed", env, speed=speed) for speed in np.arange(2.6, 4.7, 0.1).round(1)]
    return max(policies, key=lambda policy: play_episodes(env, policy, range(first, first + 1000))["return"].mean())
