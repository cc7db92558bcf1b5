"""What every environment must do, on every simulated backend."""

import copy
import gc
import itertools
import os
import pickle
import shutil
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from helpers import (
    ROOT,
    VARIANTS,
    Constant,
    fingerprint,
    fingerprint_of,
    forward_actions,
    is_slow,
    lively,
    make_brief,
    mean,
    python,
)
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import asobi

pytestmark = pytest.mark.parametrize(
    ("env_id", "options"), VARIANTS, ids=lambda value: str(value).removeprefix("asobi/")
)


def test_both_checkers_pass_without_a_warning(env_id, options):
    check_env(gym.make(env_id, **options).unwrapped)
    sb3_check_env(gym.make(env_id, **options))


def test_returns_are_plain_python_and_share_no_memory(env_id, options):
    env = gym.make(env_id, **options)
    observations = [env.reset(seed=0)[0]]
    for action in forward_actions(0, 3):
        observation, reward, terminated, truncated, info = env.step(action)
        observations.append(observation)
        assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)
        assert {type(value) for value in info.values()} == {bool, float}
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(observations, 2))


def test_every_observation_field_varies_and_keeps_its_bounds(env_id, options):
    size, steps = (4, 200) if is_slow(options) else (256, 400)
    env, choose = gym.make_vec(env_id, size, **options), lively(env_id, options, size)
    batches = [env.reset(seed=0)[0]]
    for _ in range(steps):
        batches.append(env.step(choose(batches[-1]))[0])
    # The baseline never loses everybody from view, so start afresh some more times, and then look away.
    batches += [env.reset(seed=size * start)[0] for start in range(10)]
    batches += [env.step(np.tile((0, step < 16), (size, 1)).astype(float))[0] for step in range(60)]
    observations = np.concatenate(batches)
    names = np.array(list(env.batch.task.observation_layout.fields))
    assert not list(names[np.ptp(observations, axis=0) == 0])
    space = env.single_observation_space
    assert not list(names[~((observations >= space.low) & (observations <= space.high)).all(axis=0)])


def test_reward_is_the_sum_of_its_terms(env_id, options):
    size = 2 if is_slow(options) else 64
    env = gym.make_vec(env_id, size, **options)
    env.reset(seed=0)
    for actions in forward_actions(0, 200, size):
        _, rewards, _, _, info = env.step(actions)
        assert rewards == pytest.approx(sum(values for name, values in info.items() if name.startswith("reward_")))


def test_a_time_limit_only_truncates(env_id, options):
    env = gym.make(env_id, max_episode_steps=3, **options)
    env.reset(seed=0)
    assert [env.step(np.zeros(2))[2:4] for _ in range(3)] == [(False, False), (False, False), (False, True)]


def test_a_new_process_repeats_five_episodes_bit_for_bit(env_id, options):
    other = python(f"import helpers; print(helpers.fingerprint_of({env_id!r}, {options}, 7))").stdout.strip()
    assert other == fingerprint_of(env_id, options, 7) != fingerprint_of(env_id, options, 8)


def test_a_used_env_matches_a_new_one(env_id, options):
    env = make_brief(env_id, options)
    fingerprint(env, 1, episodes=20)
    assert fingerprint(env, 7) == fingerprint_of(env_id, options, 7)


def test_unseeded_envs_differ(env_id, options):
    assert fingerprint_of(env_id, options, None) != fingerprint_of(env_id, options, None)


def test_two_envs_do_not_disturb_each_other(env_id, options):
    class Disturbed(gym.Wrapper):
        def step(self, action):
            other.reset()
            other.step(action)
            return super().step(action)

    other, env = make_brief(env_id, options), make_brief(env_id, options)
    assert fingerprint(Disturbed(env), 7) == fingerprint_of(env_id, options, 7)
    other.close()
    assert fingerprint(env, 7) == fingerprint_of(env_id, options, 7)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"])
def test_a_copy_carries_on_from_mid_episode(env_id, options, clone):
    env, actions = gym.make(env_id, render_mode="rgb_array", **options), forward_actions(0, 10)
    env.reset(seed=0)
    env.step(actions[0])
    env.render()
    twin = clone(env)
    for action in actions:
        assert data_equivalence(env.step(action), twin.step(action), exact=True)


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_child_processes_play_the_same_after_the_parent_has(env_id, options, method):
    code = f"""
import multiprocessing, helpers
env = helpers.make_brief({env_id!r}, {options})
print(helpers.fingerprint(env, 7))
with multiprocessing.get_context({method!r}).Pool(1) as pool:
    print(pool.apply(helpers.fingerprint, (env, 7)))
"""
    parent, child = python(code).stdout.split()
    assert parent == child


def test_memory_is_flat_over_resets_and_new_envs(env_id, options):
    def use(resets, cycles):
        for _ in range(resets):
            env.reset()
            env.step(np.zeros(2))
        for _ in range(cycles):
            with gym.make(env_id, **options) as other:
                other.reset()
        gc.collect()
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return resident if is_slow(options) else tracemalloc.get_traced_memory()[0]

    env = gym.make(env_id, **options)
    use(10, 2)
    if not is_slow(options):  # an engine's own memory shows only in the process's size
        tracemalloc.start()
    try:
        before = use(10, 10)
        assert use(2000, 100) - before < (10_000_000 if is_slow(options) else 50_000)
    finally:
        tracemalloc.stop()


def test_a_read_only_install_works_and_prints_nothing(env_id, options, tmp_path, tmp_path_factory):
    shutil.copytree(ROOT / "asobi", tmp_path / "asobi", ignore=shutil.ignore_patterns("__pycache__"))
    files = sorted(tmp_path.rglob("*"))
    for path in files:
        path.chmod(0o555)
    code = f"""
import asobi, gymnasium
assert asobi.__file__.startswith({str(tmp_path)!r})
env = gymnasium.make({env_id!r}, **{options})
env.reset(), env.step(env.action_space.sample()), env.close()
"""
    settings = {"PYTHONDONTWRITEBYTECODE": "1", "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
    done = python(code, cwd=tmp_path, env=os.environ | settings)
    assert (done.stdout, done.stderr) == ("", "")
    assert sorted(tmp_path.rglob("*")) == files  # permissions do not stop root, so look
    for path in files:
        path.chmod(0o755)


def test_rendering_needs_no_display_and_leaves_the_episode_alone(env_id, options, monkeypatch):
    class Watched(gym.Wrapper):
        def step(self, action):
            frames.append(self.render())
            return super().step(action)

    monkeypatch.delenv("DISPLAY", raising=False)
    frames, env = [], gym.make(env_id, render_mode="rgb_array", max_episode_steps=6, **options)
    assert fingerprint(Watched(env), 7, 2) == fingerprint(env, 7, 2)
    assert (frames[0].dtype, frames[0].shape[2]) == (np.uint8, 3)
    assert not np.array_equal(frames[0], frames[5])


def test_rendering_costs_nothing_until_called(env_id, options):
    code = f"""
import gymnasium, helpers
helpers.fingerprint(gymnasium.make({env_id!r}, render_mode="rgb_array", **{options}), 0, 1)
print("cv2" in sys.modules)
"""
    assert python(code).stdout.strip() == "False"


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ([np.nan, 0], "finite"),
        ([0, np.inf], "finite"),
        ([0.0], "shape"),
        ([[0.0, 0.0]], "shape"),
        (None, "shape"),
        (["a", "b"], "numbers"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(env_id, options, action, cause):
    env, twin = gym.make(env_id, **options), gym.make(env_id, **options)
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(asobi.AsobiError, match=cause):
        env.step(action)
    assert data_equivalence(env.step([1, 0.5]), twin.step([1, 0.5]), exact=True)


def test_a_wrong_option_names_the_nearest_right_one(env_id, options):
    with pytest.raises(asobi.AsobiError, match="did you mean 'latency'"):
        gym.make(env_id, latancy=0.1, **options)


def test_no_fixed_action_nor_chance_reaches_the_baseline(env_id, options):
    episodes = 5 if is_slow(options) else 300
    baseline = asobi.evaluate(env_id, "baseline", episodes, backend=options.get("backend", "fast"))
    actions = [(0, 0), (0, 1), (1, 1)] if is_slow(options) else itertools.product((0, 0.5, 1), (-1, 0, 0.3, 1))
    fixed = [Constant(*action) for action in actions]
    for trick in ["random", *fixed]:
        result = asobi.evaluate(env_id, trick, episodes, **options)
        assert mean(result, "return") < mean(baseline, "return")
        assert mean(result, "success") < mean(baseline, "success")
