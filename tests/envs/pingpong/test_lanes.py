"""A batch computes most of its balls in SIMD lanes, and a single environment's filter does not."""

import gymnasium as gym
import numpy as np
import pytest

import asobi  # noqa: F401
from asobi.core.lanes import LANE_COUNT

OPTIONS = [{}, {"level": "elite", "noise": 3.0}, {"estimate_spin": False}, {"latency": 0.05}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_row_of_a_batch_observes_exactly_what_a_single_environment_does(options):
    spec = gym.spec("asobi/PingPong-v0")
    size = 2 * LANE_COUNT + 3  # the last group is not full
    batch = gym.make_vec(spec, size, **options)
    batch.reset(seed=list(range(size)))
    actions = np.zeros(batch.action_space.shape, np.float32)
    observations = [batch.step(actions)[0].copy() for _ in range(150)]

    single = gym.make(spec, **options)
    for row in range(size):
        single.reset(seed=row)
        for expected in observations:
            observation, _, terminated, truncated, _ = single.step(actions[row])
            if terminated or truncated:
                break
            np.testing.assert_array_equal(observation, expected[row])
