import hashlib
import itertools
from functools import cache
from math import comb

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import asobi
from asobi.core.registry import SHIPPED_POLICIES
from asobi.envs.configuration import world_type
from asobi.evaluation.statistics import Estimate, estimate_mean
from tests.support.helpers import mean
from tests.support.sweeps import SWEEPS


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (7, 10), (10, 10), (970, 1000)])
def test_a_share_gets_wilsons_interval(hits, count):
    found = estimate_mean(np.arange(count) < hits)
    assert (found.low, found.high) == pytest.approx(stats.binomtest(hits, count).proportion_ci(method="wilson"))


def test_a_number_gets_students_interval_over_the_episodes_that_have_it():
    found = estimate_mean(np.array([1.0, np.nan, 2.0, 6.0]))
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp([1, 2, 6], 0).confidence_interval())
    assert estimate_mean(np.array([np.nan, 4.0])) == Estimate(4.0, None, None)
    assert estimate_mean(np.array([np.nan])) == Estimate(None, None, None)


def test_each_episode_can_be_replayed_by_hand_from_its_seed(entry, monkeypatch):
    batch = SWEEPS[entry.id].max_batch
    monkeypatch.setattr(world_type(entry.id, "fast"), "best_batch", batch)
    episodes = asobi.evaluate(entry.id, "baseline", batch + 6, seed=2).episodes
    env = gym.make(entry.id)
    policy = asobi.load_policy("baseline", env)
    for index in (0, 1, batch // 2, batch - 1, batch, batch + 5):
        observation, _ = env.reset(seed=episodes["seed"][index])
        state = None
        rewards = []
        ended = False
        while not ended:
            action, state = policy.predict(observation, state, deterministic=True)
            observation, reward, terminated, truncated, info = env.step(action)
            rewards.append(reward)
            ended = terminated or truncated
        assert (episodes["steps"][index], episodes["return"][index]) == pytest.approx((len(rewards), sum(rewards)))
        metrics = {
            name: values[index] for name, values in episodes.items() if name not in ("seed", "steps", "return", "cost")
        }
        known = {name: value for name, value in metrics.items() if not np.isnan(value)}
        assert known == {name: value for name, value in info.items() if not name.startswith(("reward_", "cost"))}


def test_a_result_repeats_and_names_its_file(entry):
    first, second = (asobi.evaluate(entry.id, "learned", 5, noise=0.5).summary() for _ in range(2))
    assert first == second != asobi.evaluate(entry.id, "learned", 5, seed=1, noise=0.5).summary()
    assert (
        first["policy_hash"]
        == hashlib.sha256((SHIPPED_POLICIES / f"{entry.name}-learned.safetensors").read_bytes()).hexdigest()
    )
    assert first["options"] == {"noise": 0.5}


@cache
def scored(env_id, policy):
    return asobi.evaluate(env_id, policy, SWEEPS[env_id].episodes[0], **SWEEPS[env_id].separating_options)


def test_the_ranking_by_return_agrees_with_the_ranking_by_success(entry):
    results = [scored(entry.id, name) for name in entry.policies]
    apart = [
        (a, b) for a, b in itertools.permutations(results, 2) if a.metrics["success"].low > b.metrics["success"].high
    ]
    assert 3 * len(apart) >= 2 * comb(len(results), 2), "two pairs in three must differ in success"
    assert [(a.policy, b.policy) for a, b in apart if mean(a, "return") <= mean(b, "return")] == []


def test_learned_and_tuned_lead_the_baseline(entry):
    learned, tuned, baseline = (mean(scored(entry.id, name), "return") for name in ("learned", "tuned", entry.baseline))
    assert min(learned, tuned) > baseline


def test_learned_wins_the_arena_by_20_points_with_no_more_stops():
    learned, tuned = (asobi.evaluate("TagArena-v0", name, 2000) for name in ("learned", "tuned"))
    assert mean(learned, "success") >= max(0.9, mean(tuned, "success") + 0.2)
    assert mean(learned, "emergency_stop") <= mean(tuned, "emergency_stop")


@pytest.mark.parametrize("name", ["thor_magni", "eth", "basketball"])
def test_learned_catches_recorded_people_as_often_as_go_round_and_sooner(tracks, name):
    learned, go_round = (
        asobi.evaluate("Tag-v0", policy, 2000, tracks=tracks / f"{name}.csv", player_speed=0.6)
        for policy in ("learned", "go-round")
    )
    assert mean(learned, "success") >= mean(go_round, "success")
    assert mean(learned, "time_to_touch") < mean(go_round, "time_to_touch")


def test_a_baseline_object_is_scored_at_the_evaluations_control_period():
    by_name, by_object = (
        asobi.evaluate("Tag-v0", policy, 50, control_period=0.025)
        for policy in ("parallel", asobi.load_policy("parallel", "Tag-v0"))
    )
    assert by_name.metrics == by_object.metrics


def test_mistaken_arguments_are_named():
    class Stateless:
        def predict(self, observation, *arguments, **keywords):
            return np.zeros((len(observation), 2))

    for arguments, cause in [
        ((gym.make("asobi/Tag-v0"), "random"), "environment's id"),
        (("Tag-v0", "random", 1e3), "whole number"),
        (("Tag-v0", object()), "predict method"),
        (("Tag-v0", Stateless(), 2), r"must return \(action, state\)"),
    ]:
        with pytest.raises(asobi.AsobiError, match=cause):
            asobi.evaluate(*arguments)
