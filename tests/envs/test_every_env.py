"""What every environment must do, on every simulated backend."""

import copy
import itertools
import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import asobi
from asobi.core.registry import find_entry
from asobi.evaluation.evaluate import play_episodes
from asobi.games import ENTRIES
from tests.support.helpers import Constant, python
from tests.support.memory import resident_megabytes
from tests.support.sweeps import VARIANTS, WORLDS, MixedPolicy, fingerprint, for_each, fresh_fingerprint, random_actions

every_variant = for_each(VARIANTS)
every_task_and_world = for_each([variant for variant in VARIANTS if not variant.slow or variant in WORLDS])


def test_every_world_has_an_environment_to_stand_for_it():
    worlds = {world for entry in ENTRIES for backend, world in entry.worlds.items() if backend != "robot"}
    assert {find_entry(variant.id).worlds[variant.backend] for variant in WORLDS} == worlds


@every_variant
def test_both_checkers_pass_without_a_warning(variant):
    check_env(variant.make().unwrapped)
    sb3_check_env(variant.make())


@every_variant
def test_returns_are_plain_python_and_share_no_memory(variant):
    env = variant.make()
    observations = [env.reset(seed=0)[0]]
    for action in random_actions(variant.id, 3):
        observation, reward, terminated, truncated, info = env.step(action)
        observations.append(observation)
        assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)
        assert {type(value) for value in info.values()} == {bool, float}
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(observations, 2))


@every_variant
def test_every_field_varies_within_its_bounds_and_the_reward_is_the_sum_of_its_terms(variant):
    sweep = variant.sweep
    size, steps = (
        (2, sweep.bullet_steps) if variant.slow else (min(256, sweep.max_batch), max(400, sweep.baseline_steps))
    )
    options = sweep.varying_options | (sweep.rare_event_options if variant.slow else {})
    defaults = dict(gym.make(variant.id).unwrapped.batch.task.options.reward_weights)
    weights = {name: weight or 0.5 for name, weight in defaults.items()}  # a term of weight 0 could miss the sum
    env = variant.make_vec(size, **options | {"reward_weights": weights})
    assert {f"reward_{name}" for name in weights} == {n for n in env.batch.info_names if n.startswith("reward_")}
    choose = MixedPolicy(variant, env, np.arange(size) % 2 == 0)
    ended = False
    batches = [env.reset(seed=0)[0]]
    for _ in range(steps):
        observations, rewards, terminated, truncated, info = env.step(choose(batches[-1], ended))
        terms = sum(values for name, values in info.items() if name.startswith("reward_"))
        assert np.abs(rewards - terms).max() < 1e-9
        batches.append(observations)
        ended = terminated | truncated
    observations = np.concatenate(batches)
    space = env.single_observation_space
    names = np.array(list(env.batch.task.observation_layout.fields))
    assert not names[~((observations >= space.low) & (observations <= space.high)).all(axis=0)].tolist()
    varies = np.ptp(observations, axis=0) > 0
    for rare in sweep.rare_fields if variant.slow else ():
        slots = np.char.endswith(names, f"].{rare}")
        varies[slots] = varies[slots].any()
        varies[names == rare] = True
    assert not names[~varies].tolist()


@every_variant
def test_a_time_limit_only_truncates(variant):
    env = variant.make(max_episode_steps=3)
    env.reset(seed=0)
    still = variant.sweep.no_op
    assert [env.step(still)[2:4] for _ in range(3)] == [(False, False), (False, False), (False, True)]


def test_a_new_process_repeats_five_episodes_bit_for_bit_and_loads_no_renderer_until_called():
    code = """
from tests.support import sweeps
for sees in (False, True):
    assert "cv2" not in sys.modules
    for variant in reversed(sweeps.VARIANTS):
        if sees == (variant.slow and variant.sweep.uses_opencv):
            print(variant.name, sweeps.fingerprint(variant, variant.make(render_mode="rgb_array"), 7))
assert "asobi.envs.rendering.canvas" not in sys.modules
"""
    theirs = dict(line.split() for line in python(code).stdout.splitlines())
    assert theirs == {variant.name: fresh_fingerprint(variant) for variant in VARIANTS}


@every_variant
def test_a_used_env_matches_a_new_one(variant):
    env = variant.make()
    fingerprint(variant, env, 1, episodes=1 if variant.slow else 20, steps=variant.sweep.baseline_steps)
    fingerprint(variant, env, 2, episodes=1, steps=variant.sweep.warm_up_steps)  # left in the middle of play
    assert fingerprint(variant, env, 7) == fresh_fingerprint(variant)


@every_task_and_world
def test_other_seeds_and_unseeded_envs_differ(variant):
    assert len({fingerprint(variant, variant.make(), seed, 2, 5) for seed in (7, 8, None, None)}) == 4


@every_task_and_world
def test_two_envs_do_not_disturb_each_other(variant):
    class Disturbed(gym.Wrapper):
        def step(self, action):
            other.reset()
            other.step(action)
            return super().step(action)

    other = variant.make()
    env = variant.make()
    assert fingerprint(variant, Disturbed(env), 7, 2) == fresh_fingerprint(variant, 7, 2)
    other.close()
    assert fingerprint(variant, env, 7, 2) == fresh_fingerprint(variant, 7, 2)


@every_variant
def test_a_copy_and_a_pickle_carry_on_from_mid_episode(variant):
    env = variant.make(render_mode="rgb_array")
    fingerprint(variant, env, 0, episodes=1, steps=variant.sweep.warm_up_steps)
    env.render()
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    for action in random_actions(variant.id, 10):
        step = env.step(action)
        assert all(data_equivalence(step, twin.step(action), exact=True) for twin in twins)


def test_child_processes_play_the_same_after_the_parent_has():
    code = """
import multiprocessing
from tests.support import sweeps
plays = [(variant, variant.make(), 7, 2) for variant in sweeps.WORLDS]
parent = [sweeps.fingerprint(*play) for play in plays]
for method in ("fork", "forkserver", "spawn"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        print(method, pool.starmap(sweeps.fingerprint, plays) == parent)
"""
    assert python(code).stdout.splitlines() == ["fork True", "forkserver True", "spawn True"]


@every_task_and_world
def test_memory_is_flat_over_resets_and_new_envs(variant, own_garbage):
    def use(resets, cycles):
        for _ in range(resets):
            env.reset()
            env.step(variant.sweep.exploits[0])  # the goalie's engines load nothing until it moves
        for _ in range(cycles):
            with variant.make() as other:
                other.reset()
        return np.array([resident_megabytes(), tracemalloc.get_traced_memory()[0]])

    env = variant.make()
    use(10, 2)
    if not variant.slow:
        tracemalloc.start()
    try:
        before = use(10, 10)
        megabytes, traced = use(*variant.sweep.leak_test_counts if variant.slow else (2000, 100)) - before
        assert megabytes < 10 and traced < 50_000  # an engine's own memory shows only in the first
    finally:
        tracemalloc.stop()


@every_task_and_world
def test_rendering_needs_no_display_and_leaves_the_episode_alone(variant, monkeypatch):
    class Watched(gym.Wrapper):
        def step(self, action):
            frames.append(self.render())
            return super().step(action)

    monkeypatch.delenv("DISPLAY", raising=False)
    frames = []
    env = variant.make(render_mode="rgb_array")
    assert fingerprint(variant, Watched(env), 7, 2, 3) == fingerprint(variant, variant.make(), 7, 2, 3)
    assert (frames[0].dtype, frames[0].shape[2]) == (np.uint8, 3)
    assert not np.array_equal(frames[0], frames[2])


def bad_vectors(sweep):
    good = sweep.action_distribution[1]
    return good, [
        ([np.nan, *good[1:]], "finite"),
        ([*good[:-1], np.inf], "finite"),
        (good[1:], "shape"),
        (["a"] * len(good), "numbers"),
    ]


def bad_choices(sweep):
    """The good one does nothing, so that a bad one that was taken would show."""
    unknown = (np.nan, np.inf, -1, len(sweep.action_distribution), 1.5)
    return sweep.no_op, [*((action, r"one of 0 \(") for action in unknown), ("a", "numbers")]


@every_variant
def test_a_bad_action_is_refused_and_changes_nothing(variant):
    env = variant.make()
    twin = variant.make()
    env.reset(seed=0), twin.reset(seed=0)
    good, bad = bad_choices(variant.sweep) if variant.sweep.is_discrete else bad_vectors(variant.sweep)
    for action, cause in [*bad, ([good], "shape"), (None, "shape")]:
        with pytest.raises(asobi.AsobiError, match=cause):
            env.step(action)
        assert data_equivalence(env.step(good), twin.step(good), exact=True)


@every_variant
def test_a_wrong_option_names_the_nearest_right_one(variant):
    with pytest.raises(asobi.AsobiError, match="did you mean 'latency'"):
        variant.make(latancy=0.1)


@for_each([variant for variant in VARIANTS if variant.has_baseline])  # a trick is blind to the kind of observation
def test_no_fixed_action_nor_chance_reaches_the_baseline(variant):
    def score(policy):
        played = play_episodes(env, policy, range(episodes))
        return np.array([played["return"].mean(), played["success"].mean()])[
            : 2 - (variant.slow and sweep.compare_return_only)
        ]

    sweep = variant.sweep
    episodes = sweep.episodes[1] if variant.slow else sweep.episodes[0] // 3
    # In PyBullet the steps that are saved would only lower a trick's return.
    env = (
        variant.make_vec(1, max_episode_steps=sweep.baseline_steps, **sweep.winnable_options)
        if variant.slow
        else variant.make_vec(episodes)
    )
    exploits = {"random": asobi.load_policy("random", env), "nothing": Constant.of(sweep.no_op)}
    exploits |= {action: Constant.of(action) for action in sweep.exploits[: 1 if variant.slow else None]}
    baseline = score(asobi.load_policy("baseline", env))
    assert [name for name, trick in exploits.items() if not (score(trick) < baseline).all()] == []
