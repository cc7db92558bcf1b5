"""`PingPong-v0` and its planner."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured

import asobi
from asobi.envs.pingpong.ball_simulation import BallSimulator
from asobi.envs.pingpong.options import ReturnOptions
from asobi.train.algorithms.mirror import Mirror
from tests.support.helpers import Constant, field, history
from tests.support.pingpong_data import ace_balls, deepmind_balls, write_balls

ID = "asobi/PingPong-v0"
EXACT = {"noise": 0, "randomize": 0}
STILL = Constant(0, 0, 0, 0, 0)


def one_ball(tmp_path, *state):
    return {"balls": write_balls(tmp_path / "ball.csv", np.array([state], float)), **EXACT}


def episodes(policy="planner", count=300, **options):
    return asobi.evaluate(ID, policy, count, **options).episodes


class Thrash:
    """Full commands that change now and then, which drive the racket at the ends of its travel."""

    random = np.random.default_rng(0)

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        fresh = self.random.choice([-1.0, 0.0, 1.0, 5.0], (len(observation), 5))
        actions = fresh if state is None else np.where(self.random.random(fresh.shape) < 0.1, fresh, state)
        return actions, actions


def test_no_action_takes_the_racket_past_its_limits_or_onto_the_table():
    rackets = history(ID, Thrash(), 200, 300)[2]["racket"]
    position = structured_to_unstructured(rackets["position"])
    velocity = structured_to_unstructured(rackets["velocity"])
    assert position.min(axis=(0, 1)) == pytest.approx((-0.9975, -1.9975, 0.0825), abs=0.0025)
    assert position.max(axis=(0, 1)) == pytest.approx((0.9975, -0.7025, 0.8975), abs=0.0025)
    assert np.linalg.norm(velocity, axis=-1).max() == pytest.approx(6)
    assert np.linalg.norm(np.diff(velocity, axis=0), axis=-1).max() == pytest.approx(0.7)
    assert np.abs(rackets["pitch"]).max() == pytest.approx(np.radians(70))
    assert np.abs(np.diff(rackets["yaw"], axis=0)).max() == pytest.approx(np.radians(7.2))


def test_a_racket_that_could_touch_the_table_is_refused():
    with pytest.raises(asobi.AsobiError, match="could touch the table"):
        gym.make(ID, rig={"racket": {"z": (0.05, 0.9)}})


def test_a_ball_at_top_speed_never_tunnels_through_the_racket():
    task = gym.make_vec(ID, 100, **EXACT).batch.task
    task.scenarios["materials"] = (0, 0, 0.98, 0.25, 0.914, 0.71)
    task.commands["position"] = (0, -1.6, 0.3)
    balls = task.scenarios["ball"]
    balls["position"] = (0, 0, 0.3)
    balls["velocity"] = (0, -30, 0)
    balls["position"]["y"] = np.linspace(-1.2, -0.9, 100)
    balls["position"]["x"] = np.tile([0.07, 0.08], 50)
    court = BallSimulator(task, 0)
    court.reset(np.arange(100))
    for _ in range(3):
        court.step(task.commands)
    assert court.truth["hit"].tolist() == [True, False] * 50
    assert court.truth["ball"]["velocity"]["y"][::2] == pytest.approx(0.3 * 30)


def test_a_volley_is_no_hit_and_a_second_bounce_loses_the_ball(tmp_path):
    long = one_ball(tmp_path, 0, 1.4, 0.3, 0, -6, 1.9, 0, 0, 0)
    in_the_way = {"racket": {"home": (0, -0.72, 0.28), "radius": 0.15, "z": (0.16, 0.9)}}
    _, _, truths = history(ID, STILL, 1, 120, rig=in_the_way, **long)
    assert (truths["hit"][-1, 0], truths["bounces"][-1, 0]) == (True, 0)
    assert not episodes(STILL, 1, rig=in_the_way, **long)["hit"].any()
    short = one_ball(tmp_path, 0, 0.1, 0.3, 0, -0.8, 0.5, 0, 0, 0)
    assert history(ID, "planner", 1, 120, **short)[2]["bounces"][-1, 0] == 2
    assert not episodes(count=1, **short)["hit"].any()


def test_positions_arrive_20_ms_late_with_4_mm_of_noise_at_220_a_second(tmp_path):
    env = gym.make_vec(ID, 500, **one_ball(tmp_path, 0.1, 1.4, 0.3, 0, -6, 1.9, 0, 0, 0) | {"noise": 1})
    env.reset(seed=0)
    sensed = env.batch.world.sensed
    counts = []
    for _ in range(12):
        env.step(np.zeros((500, 5)))
        counts.append(sensed["count"][0])
    newest = sensed["sightings"][:, counts[-1] - 1]
    assert (counts[0], sum(counts), newest["stamp"][0]) == (0, 23, pytest.approx(0.1))
    assert (newest["position"]["x"].mean(), newest["position"]["x"].std()) == pytest.approx((0.1, 0.004), abs=0.0005)


def test_the_constants_vary_over_their_ranges():
    env = gym.make_vec(ID, 2000)
    env.reset(seed=0)
    materials = env.batch.task.scenarios["materials"]
    assert materials.min(axis=0) == pytest.approx((0.12, 0.85 * 0.00465, 0.95, 0.21, 0.884, 0.67), rel=0.002)
    assert materials.max(axis=0) == pytest.approx((0.155, 1.15 * 0.00465, 1.01, 0.29, 0.944, 0.75), rel=0.002)


def test_with_nothing_unknown_the_planner_meets_the_spot_the_speed_and_the_spin():
    played = episodes(target_x=0.3, target_y=1.0, target_speed=4, target_spin=100, **EXACT)
    errors = [np.nanmedian(played[f"{name}_error"]) for name in ("landing", "speed", "spin")]
    assert np.less(errors, (0.02, 0.05, 5)).all()
    landings = history(ID, "planner", 50, 220, target_x=0.3, target_y=1.0, target_spin=100, **EXACT)[2][-1]["landing"]
    assert np.median(structured_to_unstructured(landings["position"]), axis=0) == pytest.approx(
        (0.3, 1.0, 0.02), abs=0.01
    )
    assert np.median(landings["spin"]["x"]) == pytest.approx(-100, abs=5)  # topspin, flying towards +y


def test_ending_at_the_hit_changes_no_score():
    whole = episodes(level="elite")
    short = episodes(level="elite", follow_return=False)
    assert np.mean(whole["returned"] == short["returned"]) > 0.99
    assert np.nanmedian(np.abs(whole["landing_error"] - short["landing_error"])) < 0.001
    assert short["steps"].mean() < whole["steps"].mean() - 30


@pytest.mark.parametrize(("given", "scale"), [("True", 1), ("true", 1), ("false", 0), ("0.5", 0.5)])
def test_contact_noise_is_a_switch_or_a_scale_on_the_command_line_too(given, scale):
    assert ReturnOptions.check({"contact_noise": given}).contact_noise == scale


def test_better_players_contact_noise_and_ignoring_spin_each_make_it_harder():
    usual = episodes()["success"].mean()
    for harder in ({"level": "elite"}, {"contact_noise": True}, {"estimate_spin": False}):
        assert episodes(**harder)["success"].mean() < usual - 0.2


def test_the_players_racket_tells_the_filter_what_spin_to_expect():
    def error(seen):
        env, observations, truths = history(ID, STILL, 500, 7, level="elite", stroke_seen=seen)
        return np.median(np.abs(field(env, observations[-1], "ball.spin.x") - truths[-1]["ball"]["spin"]["x"]))

    assert error(1) < 0.5 * error(0)


def test_a_racket_that_lags_is_sent_ahead_as_for_late_cameras():
    lagging = episodes(rig={"racket": {"delay": 0.03}})
    late = episodes(latency=0.03)
    assert lagging["return"] == pytest.approx(late["return"])
    assert lagging["returned"].mean() > 0.95


def test_the_planner_plays_a_mirrored_ball_in_the_mirrored_way():
    env, observations, _ = history(ID, "planner", 50, 40)
    task = env.batch.task
    planner = asobi.load_policy("planner", env)
    seen, done = (Mirror.of(layout, task) for layout in (task.observation_layout, task.action_layout))
    mirrored = planner.predict(seen.signs.numpy() * observations[-1][:, seen.sources])[0]
    assert mirrored == pytest.approx(done.signs.numpy() * planner.predict(observations[-1])[0], abs=1e-5)


def test_the_planner_has_an_action_for_any_observation():
    env = gym.make_vec(ID, 5000)
    env.observation_space.seed(0)
    wild = env.observation_space.sample()
    for observations in (wild, wild / 10, 0 * wild):
        assert env.action_space.contains(asobi.load_policy("planner", env).predict(observations)[0])


def test_a_short_run_of_ppo_learns_to_hit(cli):
    recipe = ("--param", "envs=256", "--param", "batch_size=512", "--set", "follow_return=false")
    assert cli("train", "PingPong-v1", "--algo", "ppo", "--steps", 500_000, *recipe, "--out", "run")[0] == 0
    assert asobi.evaluate("PingPong-v1", "run/policy.safetensors", 300).episodes["hit"].mean() > 0.5


@pytest.mark.parametrize("kind", ["rallies", "serves"])
def test_real_amateurs_balls_are_returned(data, tmp_path, kind):
    balls = write_balls(tmp_path / "balls.csv", deepmind_balls(data, kind, scoring=True))
    for policy, noise, share, error in (("planner", 0, 0.98, 0.1), ("planner", 1, 0.9, 0.3), ("learned", 0, 0.98, 0.1)):
        played = episodes(policy, 900, balls=balls, contact_noise=noise, follow_return=False)
        assert played["returned"].mean() >= share
        assert np.nanmedian(played["landing_error"]) <= error


def test_learned_returns_no_fewer_elite_shots_than_tuned(data, tmp_path):
    balls = write_balls(tmp_path / "balls.csv", ace_balls(data, scoring=True))
    tuned, learned = (episodes(name, 2000, balls=balls)["returned"].mean() for name in ("tuned", "learned"))
    assert tuned >= 0.65
    assert learned >= max(tuned, 0.75)
