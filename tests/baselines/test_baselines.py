"""What every baseline must do; and the tag paper's controllers, against its equations and its results."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

import asobi
from asobi.baselines.tag import departure_angle, orbit_target
from tests.support.helpers import mean

TAG = "asobi/Tag-v0"
PLAYERS = [1 + 0.5j, 0.9 - 0.2j, 0.3 + 1.1j, -0.4 - 0.8j]


@pytest.mark.parametrize("player", PLAYERS)
def test_the_orbit_target_is_algorithm_1s_point_c(player):
    p = np.array([player.real, player.imag])
    radius = 0.8
    lead = np.radians(20)
    q = (np.hypot(*p) - radius) / np.hypot(*p) * p
    phi = np.sign(p[1]) * lead
    c = p + np.array([[np.cos(phi), -np.sin(phi)], [np.sin(phi), np.cos(phi)]]) @ (q - p)
    assert orbit_target(player, radius, lead) == pytest.approx(complex(*c))


@pytest.mark.parametrize("player", PLAYERS[:3])
def test_the_departure_angle_is_equation_1s(player):
    left = 0.8j
    right = -0.8j
    theta_l = np.degrees(abs(np.angle((player - left) / (right - left))))
    theta_r = np.degrees(abs(np.angle((player - right) / (left - right))))
    assert np.degrees(departure_angle(player, 0.8)) == pytest.approx(
        theta_l - 90 if theta_l > theta_r else 90 - theta_r
    )


def seeing(player, velocity=0j, touched=0):
    layout = gym.make(TAG).unwrapped.batch.task.observation_layout
    observation = np.zeros(len(layout), np.float32)
    values = {"tracked": 1, "x": player.real, "y": player.imag, "vx": velocity.real, "vy": velocity.imag}
    for name, value in values.items():
        observation[layout.index(f"players[0].{name}")] = value
    observation[layout.index("robot.touched")] = touched
    return observation


def aim(action):
    """The bearing of the target, for a steering gain of 1."""
    return action[1] * np.radians(110)


@pytest.mark.parametrize("name", ["go-round", "parallel", "onward"])
@pytest.mark.parametrize(
    ("player", "velocity", "side"), [(2 + 1j, 0j, -1), (2 - 1j, 0j, 1), (2 + 0.1j, -0.5j, 1), (2 - 0.1j, 0.5j, -1)]
)
def test_the_chase_follows_the_tangent_that_the_paper_picks(name, player, velocity, side):
    policy = asobi.load_policy(name, TAG, steering_gain=1, chase_radius=0.6)
    action, _ = policy.predict(seeing(player, velocity), None, deterministic=True)
    assert aim(action) == pytest.approx(np.angle(player) + side * np.arcsin(0.6 / abs(player)), abs=1e-5)


def actions_over_time(name, observation, steps, **parameters):
    policy = asobi.load_policy(name, TAG, **parameters)
    state = None
    actions = []
    for _ in range(steps):
        action, state = policy.predict(observation, state, deterministic=True)
        actions.append(action)
    return np.array(actions)


def test_go_round_widens_its_circle_to_2_m_and_stops_6_s_after_the_first_touch():
    player = -0.3 + 0.7j
    actions = actions_over_time("go-round", seeing(player, touched=1), 70, steering_gain=0.5)
    for step, radius in [(0, 0.8), (5, 1.3), (12, 2.0), (40, 2.0)]:
        assert aim(actions[step]) == pytest.approx(
            0.5 * np.angle(orbit_target(player, radius, np.radians(20))), abs=1e-5
        )
    assert actions.any(axis=1).sum() == pytest.approx(60, abs=1)


def test_onward_drives_straight_for_2_s_and_stops():
    assert actions_over_time("onward", seeing(0.7 + 0.6j), 25).tolist() == [[1, 0]] * 20 + [[0, 0]] * 5


def test_a_batch_acts_as_its_rows_would_and_episode_start_clears_one():
    policy = asobi.load_policy("go-round", TAG)
    batch = np.array([seeing(player) for player in PLAYERS])
    actions, state = policy.predict(batch, None, deterministic=True)
    assert np.array_equal(actions, [policy.predict(row, None, deterministic=True)[0] for row in batch])
    far = np.array([seeing(5 + 1j)] * 4)
    before = state.copy()
    actions, _ = policy.predict(far, state, np.array([True, False, False, False]), deterministic=True)
    fresh, _ = policy.predict(far, None, deterministic=True)
    assert (actions == fresh).all(axis=1).tolist() == [True, False, False, False]
    assert np.array_equal(state, before)


def test_every_baseline_plays_a_batch_as_it_would_each_row(entry):
    env = gym.make_vec(entry.id, 4)
    policy = asobi.load_policy("baseline", env)
    observations = env.reset(seed=0)[0]
    state = None
    states = [None] * 4
    played = set()
    for _ in range(100):
        actions, state = policy.predict(observations, state)
        singly, states = zip(*map(policy.predict, observations, states), strict=True)
        assert actions in env.action_space and np.array_equal(actions, singly)
        played.add(actions.tobytes())
        observations = env.step(actions)[0]
    assert len(played) > 1


def test_sb3_can_evaluate_a_baseline():
    env = VecMonitor(asobi.make_sb3_vec(TAG, 10))
    env.seed(0)
    assert evaluate_policy(asobi.load_policy("baseline", env), env, 30)[0] > 2


def test_a_baseline_refuses_raw_ranges_and_unknown_parameters():
    with pytest.raises(asobi.AsobiError, match="observation lacks"):
        asobi.load_policy("go-round", gym.make("asobi/TagArena-v0", observation="lidar"))
    with pytest.raises(asobi.AsobiError, match="did you mean 'steering_gain'"):
        asobi.load_policy("go-round", TAG, stearing_gain=3)


@pytest.mark.parametrize("period", [0.025, 0.1])
@pytest.mark.parametrize("speed", [0.5, 0.6, 0.75])
def test_go_round_touches_95_percent_and_leads_parallel_which_leads_onward(speed, period):
    go_round, parallel, onward = (
        asobi.evaluate(TAG, name, player_speed=speed, control_period=period)
        for name in ("go-round", "parallel", "onward")
    )
    assert mean(go_round, "touch") >= 0.95
    assert mean(go_round, "touch") > mean(parallel, "touch") > mean(onward, "touch")
    assert mean(parallel, "emergency_stop") < mean(onward, "emergency_stop")


@pytest.mark.parametrize("start", ["left", "right"])
@pytest.mark.parametrize(
    ("path", "speed"),
    [("straight", 0.74), ("curve", 0.74), ("zigzag", 0.74), ("straight", 0.37), ("curve", 0.37), ("zigzag", 0.5)],
)
def test_go_round_touches_without_a_stop_in_every_real_trial(path, speed, start):
    assert mean(
        asobi.evaluate(TAG, "go-round", 1, path=path, start=start, player_speed=speed, control_period=0.025), "success"
    )
