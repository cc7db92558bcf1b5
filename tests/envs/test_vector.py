"""The native vector environment and the SB3 adapter return what the libraries' own wrappers would."""

import copy
import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

import asobi
from tests.support.helpers import python
from tests.support.sweeps import VARIANTS, MixedPolicy, for_each, random_actions, sweep_of

SIZE = 6


def runs(variant):
    """The environments, the time limit and the most steps of each run."""
    if variant.slow:
        return [(2, 3, 6), (2, variant.sweep.baseline_steps, variant.sweep.baseline_steps)]
    return [(SIZE, limit, 3 * limit + 5) for limit in variant.sweep.time_limits]


def compare(variant, start):
    """`start` gives a generator of who was terminated and who only truncated, at each step that it has compared."""
    endings = np.zeros(2)
    for size, limit, most in runs(variant):
        steps = itertools.islice(start(size, limit), most)
        for ended in steps:
            endings += np.sum(ended, axis=1)
            if variant.slow and endings.all():
                list(itertools.islice(steps, 3))  # into the next episode
                break
    assert endings.all(), "both terminations and truncations must have been compared"


# A world sees only which rows are reset. In PyBullet the default mode is enough, with the SB3 adapter's as a second.
@pytest.mark.parametrize(
    ("variant", "mode"),
    [(one, mode) for one in VARIANTS for mode in ([AutoresetMode.NEXT_STEP] if one.slow else AutoresetMode)],
    ids=lambda value: value.name,
)
def test_native_equals_sync_across_episode_ends(variant, mode):
    def start(size, limit):
        def reset(**keywords):
            ours, theirs = (env.reset(**copy.deepcopy(keywords)) for env in (native, sync))
            assert data_equivalence(ours, theirs, exact=True)
            return ours[0]

        native = variant.make_vec(size, autoreset_mode=mode, max_episode_steps=limit)
        sync = variant.make_vec(size, "sync", {"autoreset_mode": mode}, max_episode_steps=limit)
        observations = reset(seed=3)
        ended = False
        choose = MixedPolicy(variant, native, np.arange(size) % 2 == 0)
        for step in itertools.count():
            actions = choose(observations, ended)
            ours = observations, _, terminated, truncated, _ = native.step(actions)
            assert data_equivalence(ours, sync.step(actions), exact=True)
            ended = terminated | truncated
            if step == 1:  # so that episodes of one length end at different steps
                observations = reset(options={"reset_mask": np.arange(size) == 0})
            if mode is AutoresetMode.DISABLED and ended.any():
                observations = reset(options={"reset_mask": ended})
            yield terminated, truncated & ~terminated

    compare(variant, start)


@for_each(VARIANTS)
def test_sb3_adapter_equals_dummy_vec_env(variant):
    def start(size, limit):
        ours = asobi.make_sb3_vec(variant.id, size, max_episode_steps=limit, **variant.options)
        theirs = DummyVecEnv([lambda: Monitor(variant.make(max_episode_steps=limit))] * size)
        ours.seed(3), theirs.seed(3)
        observations = ours.reset()
        dones = False
        assert np.array_equal(observations, theirs.reset())
        choose = MixedPolicy(variant, ours, np.arange(size) % 2 == 0)
        while True:
            actions = choose(observations, dones)
            step = observations, _, dones, infos = ours.step(actions)
            their_step = theirs.step(actions)
            for row in np.flatnonzero(dones):
                episode, their_episode = infos[row].pop("episode"), their_step[3][row].pop("episode")
                assert (episode["r"], episode["l"]) == pytest.approx((their_episode["r"], their_episode["l"]), abs=1e-3)
                assert infos[row].pop("is_success") == infos[row]["success"]
            assert data_equivalence(step, their_step, exact=True)
            assert ["terminal_observation" in info for info in infos] == dones.tolist()
            truncated = np.array([info["TimeLimit.truncated"] for info in infos])
            yield dones & ~truncated, truncated

    compare(variant, start)


def test_sb3_is_told_terminated_when_the_limit_falls_on_the_outcome(entry):
    def finish(**options):
        env = asobi.make_sb3_vec(entry.id, 1, **options)
        policy = asobi.load_policy("baseline", env)
        state = None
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
    for actions in random_actions(entry.id, 2, SIZE):
        *parts, info = env.step(actions)
        arrays += [*parts, *(info.values() if isinstance(info, dict) else ())]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))


def test_a_seed_gives_one_scenario_at_any_batch_size(entry):
    assert np.array_equal(
        gym.make_vec(entry.id, 50).reset(seed=0)[0][40:], gym.make_vec(entry.id, 10).reset(seed=40)[0]
    )


def test_one_bad_action_in_a_batch_is_named(entry):
    env = gym.make_vec(entry.id, SIZE)
    actions = random_actions(entry.id, SIZE).astype(np.float32)
    env.reset(seed=0)
    actions.reshape(SIZE, -1)[5, -1] = np.nan
    with pytest.raises(asobi.AsobiError, match="environment 5"):
        env.step(actions)


def test_stepping_before_a_reset_is_refused(entry):
    with pytest.raises(gym.error.ResetNeeded):
        gym.make_vec(entry.id, SIZE).step(random_actions(entry.id, SIZE))


def test_the_episodes_are_the_same_on_any_number_of_threads(any_version):
    def play(threads):
        env = gym.make_vec(any_version.id, size, threads=threads)
        assert env.batch.threads == (threads if env.batch.world.rows_per_thread else 1)
        return [env.reset(seed=5), *(env.step(actions) for actions in random_actions(any_version.id, 100, size))]

    size = min(48, sweep_of(any_version.id).max_batch)
    assert data_equivalence(play(1), play(3), exact=True)


def test_a_large_batch_uses_every_core_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(3))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [gym.make_vec("asobi/Tag-v0", size).batch.threads for size in (16, 4096)] == [1, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert gym.make_vec("asobi/Tag-v0", 4096).batch.threads == 1
    with pytest.raises(asobi.AsobiError, match="threads must be a whole number"):
        gym.make_vec("asobi/Tag-v0", 4, threads=0)


def test_a_player_model_that_plays_the_whole_batch_at_once_gets_one_thread():
    assert gym.make_vec("asobi/PingPongRally-v0", 8, threads=2, players="moods").batch.threads == 1


def test_a_forked_child_steps_on_threads_after_its_parent_has():
    code = """
import multiprocessing, asobi, gymnasium as gym, numpy as np
env = gym.make_vec("asobi/Tag-v0", 8, threads=2)
def play():
    env.reset(seed=0)
    return env.step(np.ones((8, 2)))[0].tolist()
first = play()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(play).get(60) == first)
"""
    assert python(code).stdout == "True\n"
