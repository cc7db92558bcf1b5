"""`info["cost"]`, against each game's own metrics."""

import gymnasium as gym
import numpy as np
import pytest

import asobi


def test_every_step_has_a_cost_that_is_never_negative_and_an_episodes_is_their_sum(any_version):
    result = asobi.evaluate(any_version.id, "constant(2)" if "Goalie-" in any_version.id else "baseline", 2)
    env = gym.make(any_version.id)
    policy = asobi.load_policy(result.policy, env)
    observation, _ = env.reset(seed=int(result.episodes["seed"][0]))
    state = None
    costs = []
    for _ in range(result.episodes["steps"][0]):
        action, state = policy.predict(observation, state)
        observation, *_, info = env.step(action)
        costs.append(info["cost"])
    assert min(costs) >= 0 and sum(costs) == pytest.approx(result.episodes["cost"][0])


def test_in_tag_an_emergency_stop_costs_one_and_a_near_miss_less_whatever_the_rewards():
    played = asobi.evaluate("TagArena-v0", "onward", 300, reward_weights={"emergency_stop": 0}).episodes
    assert played["cost"] == pytest.approx(np.interp(played["min_distance"], (0.5, 0.7), (1, 0)))
    assert played["cost"][played["emergency_stop"]] == pytest.approx(1)
    assert ((played["cost"] > 0) & ~played["emergency_stop"]).any()


@pytest.mark.parametrize("env_id", ["DarumasanApproach-v0", "DarumasanApproach-v1"])
def test_driving_into_people_costs_more_than_one_and_standing_still_nothing(env_id):
    reckless = asobi.evaluate(env_id, "constant(1,0,-1)", 200).episodes
    assert reckless["collision"].any() and (reckless["cost"][reckless["collision"]] > 1).all()
    assert (reckless["cost"][~reckless["collision"]] > 0).any(), "crowding"
    assert not asobi.evaluate(env_id, "constant(0,0,-1)", 20).episodes["cost"].any()


def test_a_dive_costs_its_head_contact_and_its_load_on_the_gears():
    played = asobi.evaluate("GoalieDive-v1", "random", 24).episodes
    landed = np.isfinite(played["gear_peak"])
    assert played["head_contact"].any()
    assert played["cost"][landed] == pytest.approx((played["head_contact"] + 0.03 * played["gear_peak"])[landed])


def test_the_goalies_table_charges_a_dive_about_what_physics_does():
    table, physics = (
        np.median(asobi.evaluate("Goalie-v1", "constant(2)", 3, backend=backend, aim=1.5).episodes["cost"])
        for backend in ("fast", "bullet")
    )
    assert table == pytest.approx(physics, rel=0.35) and table > 0.05
