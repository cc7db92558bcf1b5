"""The true state, saved states, and options that change between episodes."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence

import asobi
from asobi import AsobiError
from asobi.core.records import as_bytes
from asobi.evaluation.evaluate import make_batch_env

ARENA = "asobi/TagArena-v0"


def explore(env, steps, observations, seed=0):
    """The baseline's actions with some noise, so that every phase of a game is reached. Returns actions and results."""
    policy = asobi.load_policy("baseline", env)
    random = np.random.default_rng(seed)
    state = None
    actions = []
    results = []
    for _ in range(steps):
        action, state = policy.predict(observations, state)
        actions.append(action + random.normal(0, 0.05, action.shape) if action.dtype.kind == "f" else action)
        results.append(env.step(actions[-1]))
        observations = results[-1][0]
    return actions, results


def assert_identical(first, second):
    assert data_equivalence(first, second, exact=True)


def steps_for(entry):
    return {"Darumasan-v0": 300, "GoalieDive-v1": 40, "DarumasanJudge-v1": 4}.get(entry.name, 70)


def check_replay(env_id, steps, **options):
    env = make_batch_env(env_id, 3, "fast", options)
    observations = explore(env, steps // 2, env.reset(seed=0)[0])[1][-1][0]
    saved = pickle.loads(pickle.dumps(env.get_state()))
    true_state = env.state()
    actions, results = explore(env, steps, observations)
    other = make_batch_env(env_id, 3, "fast", options)
    explore(other, 3, other.reset(seed=99)[0])
    for restored in (env, other):
        assert_identical((restored.set_state(saved), restored.state()), (observations, true_state))
        assert_identical([restored.step(action) for action in actions], results)


def test_a_restored_state_replays_bit_for_bit_through_later_episodes(any_version):
    check_replay(any_version.id, steps_for(any_version))


@pytest.mark.parametrize("players", ["held-out", "varied"])
def test_the_other_player_models_replay_too(players):
    check_replay("PingPongRally-v0", 60, players=players, duration=60)


def test_one_episode_is_copied_into_a_batch_and_back_into_a_single_environment(any_version):
    source = make_batch_env(any_version.id, 3, "fast", {})
    source.reset(seed=0)
    saved = source.get_state()
    actions, results = explore(source, steps_for(any_version), source.set_state(saved))
    batch = make_batch_env(any_version.id, 5, "fast", {})
    single = gym.make(any_version.id).unwrapped
    batch.set_state(saved[2])
    single.set_state(batch.get_state()[4])
    for action, (observations, rewards, terminated, truncated, _) in zip(actions, results, strict=True):
        copies = batch.step(action[[2] * 5])
        alone = single.step(action[2])
        assert (copies[0] == observations[2]).all() and (copies[1] == rewards[2]).all()
        assert (alone[0] == observations[2]).all() and alone[1:3] == (rewards[2], terminated[2])
        if terminated[2] or truncated[2]:
            break


def arrays_inside(thing, seen):
    if isinstance(thing, np.ndarray):
        yield thing
    elif id(thing) not in seen and type(thing).__module__.startswith("asobi") and hasattr(thing, "__dict__"):
        seen.add(id(thing))
        for name, member in vars(thing).items():
            if name not in ("_streams", "_commands") or "World" in type(thing).__name__:  # a task's scratch space
                yield from arrays_inside(member, seen)


def test_every_array_of_episodes_that_play_changes_is_saved(entry):
    env = make_batch_env(entry.id, 7, "fast", {})
    observations, _ = env.reset(seed=0)
    arrays = [array for array in arrays_inside(env.batch.world, set()) if array.ndim and len(array) == 7]
    saved = env.get_state()
    before = [np.ascontiguousarray(array).tobytes() for array in arrays]
    explore(env, 30, observations)
    explore(env, 30, env.reset(seed=50)[0])
    env.set_state(saved)
    assert len(arrays) > 5
    assert [as_bytes(np.ascontiguousarray(array)).tobytes() for array in arrays] == before


def test_copies_of_an_episode_keep_its_time_limit_and_then_play_different_episodes():
    env = gym.make(ARENA, players=1, behaviours="flee")
    env.reset(seed=0)
    for _ in range(10):
        env.step(np.zeros(2))
    envs = gym.make_vec(ARENA, 4, max_episode_steps=12, players=1, behaviours="flee")
    envs.set_state(env.unwrapped.get_state())
    results = [envs.step(np.zeros((4, 2))) for _ in range(3)]
    assert [result[3].all() for result in results] == [False, True, False]
    assert len(np.unique(results[-1][0], axis=0)) == 4


def test_a_state_that_does_not_fit_is_refused_by_its_cause():
    envs = gym.make_vec(ARENA, 3)
    with pytest.raises(ResetNeeded):
        envs.get_state()
    envs.reset(seed=0)
    saved = envs.get_state()
    for env, state, cause in [
        (gym.make(ARENA), saved, r"of 3 environments, not 1; choose one with state\[i\]"),
        (gym.make("asobi/Tag-v0"), saved[0], "is of asobi/TagArena-v0"),
        (gym.make(ARENA, latency=0.3), saved[0], "another latency"),
        (gym.make(ARENA), envs.state(), "what get_state returns, not ndarray"),
        (gym.make(ARENA, backend="bullet"), saved[0], "needs the backend fast"),
    ]:
        with env, pytest.raises(AsobiError, match=cause):
            env.unwrapped.set_state(state)


def test_a_users_player_model_without_episode_arrays_cannot_be_saved(monkeypatch):
    env = gym.make("asobi/PingPongRally-v0", players="examples.own_players:Plodders").unwrapped
    env.reset(seed=0)
    with pytest.raises(AsobiError, match=r"Plodders: .* episode_arrays"):
        env.get_state()


def test_the_true_state_is_finite_has_a_name_for_each_element_and_is_the_same_in_a_batch(entry):
    envs = gym.make_vec(entry.id, 4)
    env = gym.make(entry.id).unwrapped
    env.reset(seed=2)
    observations, _ = envs.reset(seed=0)
    assert_identical(env.state(), envs.state()[2])
    assert env.state().shape == (len(env.state_layout.fields),) and env.state().dtype == np.float32
    explore(envs, 20, observations)
    assert np.isfinite(envs.state()).all() and (envs.state()[:, envs.state_layout.index("time")] > 0).all()


@pytest.mark.parametrize(
    ("env_id", "true", "observed", "tolerance"),
    [
        ("Tag-v0", "players[0].y", "players[0].y", 0.02),
        ("Tag-v0", "players[0].vx", "players[0].vx", 0.1),
        ("DarumasanApproach-v0", "robot.speed", "robot.speed", 0.001),
        ("Goalie-v0", "ball.y", "forecast.y", 0.02),
        ("GoalieDive-v0", "angles.left_knee", "angles.left_knee", 0.001),
        ("PingPong-v0", "ball.velocity.y", "ball.velocity.y", 0.05),
        ("PingPong-v0", "target.speed", "target.speed", 0),
        ("PingPongRally-v0", "ball.speed", "last.speed", 0.15),
    ],
)
def test_without_noise_the_true_state_is_what_the_robot_observes(env_id, true, observed, tolerance):
    envs = make_batch_env(env_id, 8, "fast", {"noise": 0})
    observations = explore(envs, 15, envs.reset(seed=0)[0])[1][-1][0]
    states = envs.state()[:, envs.state_layout.index(true)]
    errors = states - observations[:, envs.batch.task.observation_layout.index(observed)]
    assert np.median(np.abs(errors)) <= tolerance < np.median(np.abs(states))


@pytest.mark.parametrize("world", [{"backend": "bullet"}, {"backend": "robot", "emulate": True}])
def test_the_other_worlds_start_in_the_same_true_state(world):
    with gym.make(ARENA) as fast, gym.make(ARENA, **world) as other:
        fast.reset(seed=0)
        other.reset(seed=0)
        assert other.unwrapped.state() == pytest.approx(fast.unwrapped.state(), abs=0.02)


CHANGES = {"noise": 2.5, "latency": 0.12, "randomize": 0.3}


def test_new_options_wait_for_each_environments_next_reset(any_version):
    envs, old, new = (make_batch_env(any_version.id, 4, "fast", options) for options in ({}, {}, CHANGES))
    observations, _ = envs.reset(seed=0)
    old.reset(seed=0)
    new.reset(seed=10)
    envs.set_options(**CHANGES)
    is_new = np.array([False, True, False, True])
    observations, _ = envs.reset(seed=10, options={"reset_mask": is_new})
    playing = np.ones(4, bool)
    for action, result in zip(*explore(envs, min(steps_for(any_version), 25), observations), strict=True):
        before, after = old.step(action), new.step(action)
        for ours, of_old, of_new in zip(result[:4], before[:4], after[:4], strict=True):
            assert_identical(ours[playing & is_new], of_new[playing & is_new])
            assert_identical(ours[playing & ~is_new], of_old[playing & ~is_new])
        playing &= ~(result[2] | result[3])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_curriculum_may_change_an_option_at_every_step(threads):
    envs = gym.make_vec(ARENA, 8, max_episode_steps=9, threads=threads, reward_weights={"time": -1, "touch": 7})
    envs.reset(seed=0)
    weights = np.full(8, -1.0)  # with which each episode began
    ended = np.zeros(8, bool)
    for step in range(2, 40):
        envs.set_options(reward_weights={"time": -step})
        envs.reset(options={"reset_mask": (np.arange(8) == step) | ended})
        weights[(np.arange(8) == step) | ended] = -step
        _, _, terminated, truncated, info = envs.step(np.zeros((8, 2)))
        assert info["reward_time"] == pytest.approx(0.1 * weights)
        ended = terminated | truncated
        assert envs.state()[:, 0].min() == pytest.approx(0.1, abs=0.85) and len(envs.batch._earlier) <= 8
    assert envs.batch.task.options.reward_weights.touch == 7


@pytest.mark.parametrize("backend", ["fast", "bullet"])
def test_a_single_environment_takes_options_from_reset_and_keeps_them(backend):
    def players(env):
        return env.unwrapped.state()[
            [env.unwrapped.state_layout.index(f"players[{n}].present") for n in range(3)]
        ].sum()

    with gym.make(ARENA, players=1, backend=backend) as env:
        env.reset(seed=0)
        env.unwrapped.set_options(players=3)
        env.step(np.zeros(2))
        counts = [players(env)]
        for options in (None, {"players": 2}, None):
            env.reset(options=options)
            counts.append(players(env))
    assert counts == [1, 3, 2, 2]


def test_stable_baselines3_sets_options_in_each_of_its_ways():
    envs = asobi.make_sb3_vec(ARENA, 2)
    envs.reset()
    envs.set_attr("players", 3)
    envs.env_method("set_options", noise=2)
    envs.unwrapped.set_options({"latency": 0.2})
    envs.reset()
    assert [envs.get_attr(name)[1] for name in ("players", "noise", "latency")] == [(3, 3), 2, 0.2]
    assert envs.env_method("state")[1][envs.get_attr("state_layout")[0].index("players[2].present")] == 1
    with pytest.raises(AsobiError, match="share players, so leave out indices"):
        envs.set_attr("players", 1, indices=[0])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"observation": "lidar"}, "observation cannot change"),
        ({"noise": 2, "rig": {"base": {"max_speed": 0.5}}}, "rig cannot change"),
        ({"backend": "bullet"}, "backend cannot change"),
        ({"noise": 2, "playes": 1}, "did you mean 'players'"),
        ({"noise": 9}, "noise=9"),
    ],
)
def test_an_option_that_cannot_change_is_refused_by_name_and_nothing_changes(changes, cause):
    env = gym.make(ARENA)
    with pytest.raises(AsobiError, match=cause):
        env.reset(options=changes)
    assert env.unwrapped.batch.changed_options == {}


def test_a_robots_options_cannot_change():
    with (
        gym.make(ARENA, backend="robot", emulate=True) as env,
        pytest.raises(AsobiError, match="players cannot change"),
    ):
        env.unwrapped.set_options(players=1)


def test_a_state_is_saved_under_the_options_that_its_episodes_began_with():
    envs = gym.make_vec(ARENA, 2)
    envs.reset(seed=0)
    envs.set_options(noise=3)
    saved = envs.get_state()
    expected = envs.step(np.ones((2, 2)))
    envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(AsobiError, match="before set_options and some after"):
        envs.get_state()
    envs.set_state(saved)
    assert_identical(envs.step(np.ones((2, 2))), expected)


def test_a_finished_episode_that_is_restored_starts_the_next_in_same_step_mode():
    source = gym.make_vec(ARENA, 2, max_episode_steps=1)
    source.reset(seed=0)
    source.step(np.zeros((2, 2)))
    envs = gym.make_vec(ARENA, 2, autoreset_mode="SameStep")
    envs.set_state(source.get_state())
    assert envs.step(np.zeros((2, 2)))[1].all()


def test_a_fixed_option_may_be_given_again_with_its_present_value():
    env = gym.make(ARENA)
    env.reset(options={"observation": "tracks", "backend": "fast", "players": 2})
    assert env.unwrapped.batch.changed_options == {"players": [2, 2]}
