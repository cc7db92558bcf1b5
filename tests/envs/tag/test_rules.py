"""`Tag-v0`, and the rules that both tag environments share."""

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.envs.tag.fast import is_touching
from tests.support.helpers import Constant, field, history, truth, write_tracks

TAG = "asobi/Tag-v0"


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("distance", "degrees", "touches"),
    [(0.79, 90, True), (0.81, 90, False), (0.7, 81, True), (0.7, 79, False), (0.7, 99, True), (0.7, 101, False)],
)
def test_a_touch_is_within_0_8_m_at_80_to_100_degrees(distance, degrees, side, touches):
    settings = gym.make("asobi/Tag-v0").unwrapped.batch.task.settings[0]
    assert is_touching(distance * np.exp(1j * side * np.radians(degrees)), 0.2, settings) == touches


@pytest.mark.parametrize(
    ("offset", "touches"),
    [(0.95j, True), (-1.02j, False), (0.15 + 0.6j, True), (-0.19 - 0.6j, False), (0.6 + 0j, False)],
)
def test_a_touch_by_contact_is_a_body_pressed_against_an_arm(offset, touches):
    settings = gym.make("asobi/TagArena-v0").unwrapped.batch.task.settings[0]
    assert is_touching(offset, 0.2, settings) == touches


def test_the_robot_has_the_papers_top_speeds_and_never_reverses():
    _, _, truths = history(TAG, Constant(5, -5), 1, 20)
    assert truths["robot"]["speed"][[1, -1], 0] == pytest.approx([0.1, 0.75])
    assert truths["robot"]["turn_rate"][[1, -1], 0] == pytest.approx(np.radians([-30, -110]))
    assert not history(TAG, Constant(-1, 0), 1, 20)[2]["robot"]["pose"]["position"].any()


def test_random_paths_are_the_papers():
    _, _, truths = history(TAG, Constant(0, 0), 2000, 250, player_speed=0.5)
    positions = truths["players"]["position"][..., 0]
    start = positions[0]
    travel = positions[-1] - positions[0]
    assert (start.real == 1.8).all()
    assert (start.imag.min(), start.imag.max()) == pytest.approx((-0.5, 2.5), abs=0.02)
    assert travel.mean() == pytest.approx(4 * 1.0, abs=0.15)
    assert (travel.real.std(), travel.imag.std()) == pytest.approx([np.sqrt(4 * 3**2 / 12)] * 2, rel=0.05)
    speeds = np.abs(np.diff(positions, axis=0)) / 0.1
    assert (np.median(speeds[:20]), speeds.max(), speeds[-1].max()) == pytest.approx((0.5, 0.5, 0))


def test_the_player_walks_at_one_of_the_papers_speeds_by_default():
    speeds = history(TAG, Constant(0, 0), 100, 0)[2]["players"]["speed"][0, :, 0]
    assert set(speeds.round(6)) == {0.5, 0.6, 0.75}


@pytest.fixture
def pass_by(tmp_path):
    """Drive straight past somebody who stands `aside` metres from the robot's line."""

    def run(aside, **options):
        env = gym.make(TAG, tracks=write_tracks(tmp_path / "still.csv", [(0, 1, 0, 0)]), **options)
        for seed in range(10_000):
            env.reset(seed=seed)
            if abs(truth(env)["players"]["position"][0, 0].imag - aside) < 0.02:
                break
        steps = [env.step([1, 0])]
        while not any(steps[-1][2:4]):
            steps.append(env.step([1, 0]))
        return len(steps), *steps[-1][2:], sum(step[4]["reward_touch"] for step in steps)

    return run


@pytest.mark.parametrize("period", [0.025, 0.1, 0.5])
def test_success_is_a_touch_and_two_clear_seconds_at_any_period(pass_by, period):
    steps, terminated, truncated, info, touch_reward = pass_by(0.65, control_period=period)
    reaches_the_zone = (1.8 - 0.65 * np.tan(np.radians(10))) / 0.75 + 0.75 / 2
    assert (terminated, truncated, info["success"], info["emergency_stop"]) == (True, False, True, False)
    assert info["time_to_touch"] == pytest.approx(reaches_the_zone, abs=0.03)
    assert 2 - 1e-6 <= steps * period - info["time_to_touch"] < 2 + period
    assert info["min_distance"] == pytest.approx(0.65, abs=0.02)
    assert touch_reward == 0.5


def test_passing_too_close_is_an_emergency_stop_and_no_touch(pass_by):
    _, terminated, truncated, info, _ = pass_by(0.4)
    assert (terminated, truncated, info["emergency_stop"], info["touch"], info["success"]) == (
        True,
        False,
        True,
        False,
        False,
    )
    assert "time_to_touch" not in info
    assert (info["reward_emergency_stop"], info["reward_success"]) == (-1, 0)


@pytest.mark.parametrize("period", [0.025, 0.1])
def test_passing_too_wide_runs_out_after_the_same_seconds_at_any_period(pass_by, period):
    steps, terminated, truncated, info, _ = pass_by(0.9, control_period=period, linger=12)
    assert (terminated, truncated, info["touch"]) == (False, True, False)
    assert steps * period == pytest.approx(12)


def test_reward_terms_can_be_reweighted(pass_by):
    *_, info, touch_reward = pass_by(0.65, reward_weights={"touch": 7, "time": 0})
    assert (touch_reward, info["reward_time"], info["reward_success"]) == (7, 0, 2)


def test_a_stop_after_a_touch_counts_as_a_touch_and_not_as_a_success():
    episodes = asobi.evaluate(TAG, "go-round", 500).episodes
    assert (episodes["touch"] & episodes["emergency_stop"]).any()
    assert np.array_equal(episodes["success"], episodes["touch"] & ~episodes["emergency_stop"])
    assert np.array_equal(episodes["emergency_stop"], episodes["min_distance"] <= 0.5)


def test_the_robot_waits_until_a_player_enters_its_detection_area():
    env, observations, truths = history(TAG, Constant(1, 0), 300, 60, detection_range=2.0, detection_angle=0.4)
    player = truths["players"]["position"][..., 0]
    has_entered = np.logical_or.accumulate((np.abs(player) <= 2) & (np.abs(np.angle(player)) <= 0.4))
    assert np.array_equal(truths["robot"]["speed"][1:] > 0, has_entered[:-1])
    assert not field(env, observations, "players[0].tracked")[~has_entered].any()
    assert 0 < has_entered[0].sum() < has_entered[-1].sum() < 300


@pytest.mark.parametrize("path", ["straight", "curve", "zigzag"])
@pytest.mark.parametrize(("start", "side"), [("left", 1), ("right", -1)])
def test_go_round_sets_out_for_the_chosen_side_of_a_real_path(path, start, side):
    env, observations, truths = history(TAG, "go-round", 1, 10, path=path, start=start)
    assert (truths["players"]["position"][0, 0, 0], truths["robot"]["pose"]["position"][0, 0]) == (1.8, 0)
    assert truths["players"]["speed"][5, 0, 0] == pytest.approx(0.74)
    assert (np.sign(field(env, observations, "players[0].y")) == -side).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"player_speed": -1}, "player_speed"),
        ({"player_speed": (0.8, 0.4)}, "low end first"),
        ({"noise": float("nan")}, "noise"),
        ({"control_period": 0}, "control_period"),
        ({"path": "circle"}, "zigzag"),
        ({"start": "left"}, "needs a real path"),
        ({"path": "curve", "tracks": "a.csv"}, "either tracks or path"),
        ({"reward_weights": {"tuch": 1}}, "did you mean 'touch'"),
        ({"backend": "fsat"}, "did you mean 'fast'"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(asobi.AsobiError, match=cause):
        gym.make(TAG, **options)


def test_a_touch_is_felt_late_by_the_latency():
    env, observations, truths = history(TAG, "go-round", 50, 150, latency=0.3)
    felt = field(env, observations, "robot.touched") == 1
    assert felt.any()
    assert np.array_equal(felt, truths["touched_at"] + 0.3 <= truths["time"] + 1e-6)


def test_a_chase_earns_its_ground_and_pays_for_its_time():
    env = gym.make(TAG, path="straight", start="left", player_speed=0.4)
    env.reset(seed=0)
    infos = [env.step([0, 0])[4] for _ in range(50)]
    assert sum(info["reward_approach"] for info in infos) == pytest.approx(0.1 * -(0.4 * 5))
    assert sum(info["reward_time"] for info in infos) == pytest.approx(-0.02 * 5)
