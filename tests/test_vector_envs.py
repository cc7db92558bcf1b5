"""The native vector environment and the SB3 adapter return what the libraries' own wrappers would."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import VARIANTS, forward_actions, is_slow, lively
from stable_baselines3.common.vec_env import DummyVecEnv

import asobi

SIZE = 8
every_variant = pytest.mark.parametrize(("env_id", "options"), VARIANTS, ids=str)


def budget(options):
    """The environments, the steps, and the options with a time limit."""
    size, steps, limit = (2, 200, 65) if is_slow(options) else (SIZE, 900, 130)
    return size, steps, {**options, "max_episode_steps": limit}


@every_variant
@pytest.mark.parametrize("mode", AutoresetMode)
def test_native_equals_sync_across_episode_ends(env_id, options, mode):
    size, steps, options = budget(options)
    native = gym.make_vec(env_id, size, autoreset_mode=mode, **options)
    sync = gym.make_vec(env_id, size, "sync", {"autoreset_mode": mode}, **options)
    ours = native.reset(seed=3)
    assert data_equivalence(ours, sync.reset(seed=3), exact=True)
    endings, choose = np.zeros(2), lively(env_id, options, size)
    for _ in range(steps):
        actions = choose(ours[0])
        ours, theirs = native.step(actions), sync.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        endings += ours[2].sum(), ours[3].sum()
        if mode is AutoresetMode.DISABLED and (ended := ours[2] | ours[3]).any():
            resets = [env.reset(options={"reset_mask": ended}) for env in (native, sync)]
            assert data_equivalence(*resets, exact=True)
    assert endings.all(), "both terminations and truncations must have been compared"


@every_variant
def test_sb3_adapter_equals_dummy_vec_env(env_id, options):
    size, steps, options = budget(options)
    ours, theirs = (
        asobi.make_sb3_vec(env_id, size, **options),
        DummyVecEnv([lambda: gym.make(env_id, **options)] * size),
    )
    ours.seed(3), theirs.seed(3)
    step = [ours.reset()]
    assert np.array_equal(step[0], theirs.reset())
    endings, choose = set(), lively(env_id, options, size)
    for _ in range(steps):
        actions = choose(step[0])
        step = ours.step(actions)
        assert data_equivalence(step, theirs.step(actions), exact=True)
        endings |= {info["TimeLimit.truncated"] for info in step[3] if "terminal_observation" in info}
    assert endings == {True, False}


def test_sb3_is_told_terminated_when_the_limit_falls_on_the_outcome(entry):
    def finish(**options):
        env = asobi.make_sb3_vec(entry.id, 1, **options)
        policy, state = asobi.load_policy("baseline", env), None
        env.seed(0)
        observations = env.reset()
        for steps in itertools.count(1):
            actions, state = policy.predict(observations, state, deterministic=True)
            observations, _, dones, infos = env.step(actions)
            if dones[0]:
                return steps, infos[0]["TimeLimit.truncated"]

    steps, truncated = finish()
    assert not truncated
    assert finish(max_episode_steps=steps) == (steps, False)
    assert finish(max_episode_steps=steps - 1) == (steps - 1, True)


@pytest.mark.parametrize("make", [gym.make_vec, asobi.make_sb3_vec])
def test_each_step_returns_fresh_arrays(entry, make):
    env = make(entry.id, SIZE)
    env.reset()
    arrays = []
    for actions in forward_actions(0, 2, SIZE):
        *parts, info = env.step(actions)
        arrays += [*parts, *(info.values() if isinstance(info, dict) else ())]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))


def test_a_seed_gives_one_scenario_at_any_batch_size(entry):
    assert np.array_equal(
        gym.make_vec(entry.id, 50).reset(seed=0)[0][40:], gym.make_vec(entry.id, 10).reset(seed=40)[0]
    )


def test_one_bad_action_in_a_batch_is_named(entry):
    env, actions = gym.make_vec(entry.id, SIZE), forward_actions(0, SIZE)
    env.reset(seed=0)
    actions[5, 1] = np.nan
    with pytest.raises(asobi.AsobiError, match="environment 5"):
        env.step(actions)


def test_stepping_before_a_reset_is_refused(entry):
    with pytest.raises(gym.error.ResetNeeded):
        gym.make_vec(entry.id, SIZE).step(forward_actions(0, SIZE))
