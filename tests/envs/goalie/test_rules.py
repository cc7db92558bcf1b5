"""Shots, the forecast, the referee, and the paper's jump decision."""

import math
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from scipy.integrate import quad

import asobi
from asobi.baselines.goalie import fit_separator, recorded_tracks
from asobi.envs.goalie.state import HOLD, LEFT, RIGHT, SQUAT
from asobi.evaluation.evaluate import play_episodes
from asobi.physics.rolling import Kick, distance_and_speed_at, time_to_cover
from tests.support.helpers import field, history

GOALIE = "asobi/Goalie-v0"
DIVE = "asobi/GoalieDive-v0"


class Always:
    def __init__(self, move):
        self.move = move

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return np.full(len(observation), self.move), None


@cache
def played(move):
    """A thousand shots at a goalie who makes one move at once, and the shots."""
    env = gym.make_vec(GOALIE, 1000, distance=(2, 4))
    return play_episodes(env, Always(move), range(1000)), env.batch.task.scenarios["shot"].copy()


def test_a_kicked_ball_slides_rolls_and_stops_as_the_closed_form_says():
    kick = Kick.one(speed=3.0, roll_speed_ratio=0.6, sliding=4.0, rolling=0.3)[0]
    stop = (3**2 - 1.8**2) / 8 + 1.8**2 / 0.6
    assert distance_and_speed_at(kick, 0.3) == pytest.approx((0.72, 1.8))
    assert distance_and_speed_at(kick, 100.0) == pytest.approx((stop, 0))
    assert quad(lambda time: distance_and_speed_at(kick, time)[1], 0, 2, points=[0.3])[0] == pytest.approx(
        distance_and_speed_at(kick, 2.0)[0]
    )
    assert [time_to_cover(kick, distance_and_speed_at(kick, time)[0]) for time in (0.1, 2.0)] == pytest.approx(
        [0.1, 2.0]
    )
    assert time_to_cover(kick, stop + 0.01) == math.inf


def test_shots_are_on_goal_wide_or_short_from_the_stated_ranges():
    env = gym.make_vec(GOALIE, 2000)
    env.reset(seed=0)
    shots = env.batch.task.scenarios["shot"]
    for values, ends in ((np.abs(shots["start"]), (1, 4)), (shots["kick"]["speed"], (0.5, 4))):
        assert (values.min(), values.max()) == pytest.approx(ends, abs=0.02)
    wide = np.abs(shots["crossing"]) > 0.75
    assert min(shots["on_goal"].mean(), wide.mean(), (~wide & ~shots["on_goal"]).mean()) > 0.2
    assert not (wide & shots["on_goal"]).any()


def test_standing_still_concedes_what_passes_the_feet_and_nothing_else():
    result, shots = played(HOLD)
    aside = np.abs(shots["crossing"])
    assert np.array_equal(np.isnan(result["save"]), ~shots["on_goal"])
    assert result["success"][~shots["on_goal"] | (aside < 0.05)].all()
    assert not result["success"][shots["on_goal"] & (aside > 0.2)].any()
    assert not result["needless_dive"].any()


def test_a_dive_is_needless_when_standing_or_squatting_would_have_done():
    dived, shots = played(LEFT)
    would_have_done = played(HOLD)[0]["success"] | played(SQUAT)[0]["success"]
    assert np.mean(dived["needless_dive"] == would_have_done) > 0.95  # the rest glance off a hand or a knee
    assert not dived["success"][dived["needless_dive"]].any()
    assert np.array_equal(dived["wrong_side"], shots["crossing"] < 0)
    assert np.array_equal(played(RIGHT)[0]["wrong_side"], shots["crossing"] > 0)


def test_the_first_move_is_final():
    env = gym.make(GOALIE, speed=0.5, distance=4)
    env.reset(seed=0)
    steps = [env.step(move) for move in [HOLD, SQUAT, *[LEFT] * 25]]
    assert [field(env, step[0], "decision.made") for step in steps[:2]] == [0, 1]
    assert not steps[-1][-1]["needless_dive"]


@pytest.mark.parametrize("action", [4, -1, 1.5])
def test_a_move_that_does_not_exist_is_refused_with_those_that_do(action):
    env = gym.make(GOALIE)
    env.reset(seed=0)
    with pytest.raises(asobi.AsobiError, match=r"2 \(dive left\)"):
        env.step(action)


def test_less_of_a_wider_goal_is_saved():
    saves = [
        asobi.evaluate(GOALIE, "jump-rule", 2000, **options).metrics["save"] for options in ({"goal_width": 2.6}, {})
    ]
    assert saves[0].high < saves[1].low


def test_the_forecast_knows_the_contact_point_and_its_own_doubt():
    env, observations, truths = history(GOALIE, Always(HOLD), 500, 32, speed=(2, 3), distance=(3, 4), noise=0.5)
    shots = env.batch.task.scenarios["shot"]
    last = observations[-1]
    error = field(env, last, "forecast.contact") - shots["crossing"]
    assert np.median(np.abs(error)) < 0.02
    assert np.median(field(env, last, "forecast.doubt")) < 0.05 < field(env, observations[3], "forecast.doubt").min()
    # Frames are two steps old, and the forecast makes that up.
    late, forecast = (field(env, last, f"{name}.x") - truths[-1]["ball"].real for name in ("ball", "forecast"))
    assert abs(forecast.mean()) < 0.02 < 0.08 < late.mean()


@pytest.mark.parametrize(
    ("ball", "move"),
    [
        ((1.0, 0.0, -2.0, 0.8), LEFT),  # p = 0.4
        ((1.0, 0.4, -2.0, -1.6), RIGHT),  # p = -0.4: on the left now, and the paper's sign would give 1.2
        ((1.0, 0.3, -2.0, -0.5), SQUAT),  # p = 0.05
        ((1.0, 0.0, -2.0, -1.6), HOLD),  # p = -0.8, beyond the post
        ((3.0, 0.0, -2.0, 0.3), HOLD),  # over a second away
        ((1.0, 0.4, 2.0, 0.0), HOLD),  # going away
    ],
)
def test_the_jump_rule_is_section_three(ball, move):
    env = gym.make(GOALIE)
    observation = np.zeros(env.observation_space.shape, np.float32)
    observation[1:5] = ball
    assert asobi.load_policy("jump-rule", env).predict(observation)[0] == move


def test_the_jump_rule_takes_its_limits_from_the_robot_and_the_goal():
    parameters = asobi.load_policy("jump-rule", gym.make(GOALIE, goal_width=2.6)).parameters
    assert (parameters.p_min, parameters.p_max) == (pytest.approx(0.06 + 0.0285 + 0.02, abs=0.002), 1.3)


def straight_shots(deceleration):
    times = np.arange(90) / 30
    for speed in np.linspace(1, 4, 25):
        for start in (1.5, 2.5, 4):
            xs = start - speed * times + deceleration * times**2 / 2
            seen = (xs > 0.1) & (speed > deceleration * times)
            yield times[seen], xs[seen] + 0j


@pytest.mark.parametrize("deceleration", [0.3, 0.9])
def test_the_separator_finds_the_speed_that_covers_the_distance_in_a_second(deceleration):
    """That is d + a / 2, and a velocity over three frames is one frame old."""
    found = fit_separator(straight_shots(deceleration))
    assert (found.speed + 2 * found.slope, found.slope) == pytest.approx(
        (2 + deceleration * (1 / 2 + 1 / 30), 1), abs=0.06
    )
    assert found.accuracy > 0.98


def test_shots_that_cannot_be_separated_are_refused_with_the_cause(tmp_path):
    with pytest.raises(asobi.AsobiError, match="both fast and slow"):
        fit_separator([(np.arange(20) / 30, np.linspace(2, 0.1, 20) + 0j)])
    for rows, cause in (
        ("1,0,300,0", "metres"),
        ("1,0.1,3,0\n1,0.0,2.9,0", "row 3: t does not increase"),
        ("1,0,3,0\n1,33,2.9,0", "come 33 apart; t must be seconds"),
    ):
        (path := tmp_path / "shots.csv").write_text(f"shot,t,x,y\n{rows}\n")
        with pytest.raises(asobi.AsobiError, match=cause):
            recorded_tracks(path)


@pytest.mark.parametrize("ball", [0.14, 0.23])
def test_the_table_saves_what_the_real_motions_do(ball):
    table, physics = (asobi.evaluate(one, "baseline", 200, ball_diameter=ball).episodes for one in (GOALIE, DIVE))
    on_goal = ~np.isnan(table["save"])
    assert np.mean(table["save"][on_goal] == physics["save"][on_goal]) > 0.8  # it is fitted to the other engine
    assert np.mean(table["needless_dive"] == physics["needless_dive"]) > 0.95


def test_learned_succeeds_more_than_tuned_with_half_its_needless_dives():
    learned, tuned = (asobi.evaluate(GOALIE, name, 20_000).metrics for name in ("learned", "tuned"))
    assert learned["success"].mean > tuned["success"].mean
    assert learned["needless_dive"].mean <= tuned["needless_dive"].mean / 2
