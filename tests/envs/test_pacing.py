"""A paced version plays the ticks of its unpaced one, and asks the policy only where there is something to decide."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import asobi
from asobi.envs.darumasan.state import APPROACHING, CATCHING, PERIOD
from asobi.envs.pacing import PacedPolicy, pacing_of
from asobi.evaluation.evaluate import play_episodes
from asobi.evaluation.video import each_tick
from tests.support.helpers import Constant, mean
from tests.support.sweeps import PACED, MixedPolicy, Variant, for_each, random_actions

FAST = [Variant(entry, "fast") for entry in PACED]
# The whole of darumasan has the same worlds as its parts, and takes far longer in PyBullet.
SIMULATED = FAST + [Variant(entry, "bullet") for entry in PACED if not entry.parts]
every_paced = for_each(FAST)


def play_steps(env, seed):
    """Return the observations that the baseline was asked with, and the last step's result with the summed rewards."""
    policy = asobi.load_policy("baseline", env)
    asked = [env.reset(seed=seed)[0]]
    state = None
    steps = []
    while not steps or not any(steps[-1][2:4]):
        action, state = policy.predict(asked[-1], state)
        steps.append(env.step(action))
        asked.append(steps[-1][0])
    return asked, totals(steps)


def totals(steps):
    _, _, terminated, truncated, info = steps[-1]
    terms = {name: sum(step[4][name] for step in steps) for name in info if name.startswith(("reward_", "cost"))}
    return info | terms | {"return": sum(step[1] for step in steps), "ending": terminated + 2 * truncated}


class Noting:
    def __init__(self, policy):
        self.policy = policy
        self.asked = []

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        self.asked.append(observation[0])
        return self.policy.predict(observation, state, episode_start)


def same_world(env):
    """The options that give an older version the world of `env`. Only the goalie's differ."""
    options = dict(env.unwrapped.batch.task.options)
    return {name: options[name] for name in ("posts", "pixel_error", "body_variation") if name in options}


@for_each(SIMULATED)
def test_a_step_is_the_sum_of_the_unpaced_versions_ticks(variant):
    paced = variant.make()
    task = paced.unwrapped.batch.task
    weights = dict(task.options.reward_weights)
    options = variant.options | same_world(paced)
    unpaced = gym.make(paced.unwrapped.batch.entry.versions[-1].id, **options, reward_weights=weights)
    for seed in range(1 if variant.slow else 8):
        asked, result = play_steps(paced, seed)
        noting = Noting(asobi.load_policy("baseline", paced))
        policy = PacedPolicy(noting, unpaced.unwrapped.batch.task, pacing_of(task))
        unpaced.reset(seed=seed)
        ticks = []
        while not ticks or not any(ticks[-1][2:4]):
            ticks.append(unpaced.step(policy.action().reshape(unpaced.action_space.shape)))
        assert np.array_equal(asked, [*noting.asked, ticks[-1][0]])
        assert result == pytest.approx(totals(ticks), abs=1e-9)
        assert len(asked) < len(ticks) - 3


@every_paced
def test_both_checkers_pass_without_a_warning(variant):
    check_env(variant.make().unwrapped)
    sb3_check_env(variant.make())


@pytest.mark.parametrize(
    ("variant", "mode"),
    [(one, mode) for one in SIMULATED for mode in (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP)[: 2 - one.slow]],
    ids=lambda value: value.name,
)
def test_environments_that_take_different_numbers_of_ticks_do_not_disturb_each_other(variant, mode):
    size, steps = (2, 3) if variant.slow else (4, 80)
    native = variant.make_vec(size, autoreset_mode=mode)
    sync = variant.make_vec(size, "sync", {"autoreset_mode": mode})
    observations, _ = native.reset(seed=3)
    assert np.array_equal(observations, sync.reset(seed=3)[0])
    choose = MixedPolicy(variant, native, np.arange(size) % 2 == 0)
    ended = False
    for _ in range(steps):
        actions = choose(observations, ended)
        ours = observations, _, terminated, truncated, _ = native.step(actions)
        assert data_equivalence(ours, sync.step(actions), exact=True)
        ended = terminated | truncated


@every_paced
def test_a_copy_and_a_pickle_carry_on(variant):
    env = variant.make()
    env.reset(seed=0)
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    for action in random_actions(variant.id, 5):
        step = env.step(action)
        assert all(data_equivalence(step, twin.step(action), exact=True) for twin in twins)


@every_paced
def test_the_time_limit_is_the_unpaced_versions(variant):
    env = variant.make().unwrapped
    ticks = env.batch.task.options.time_limit / env.batch.task.control_period
    assert round(ticks) == env.batch.entry.versions[-1].max_episode_steps <= env.batch.entry.max_episode_steps


@every_paced
def test_the_time_limit_truncates_at_its_tick_even_before_the_first_action(variant):
    env = variant.make_vec(1, time_limit=0.2)
    ticks = list(each_tick(env, Constant.of(variant.sweep.no_op), 0, lambda count: count))
    assert ticks == list(range(round(0.2 / env.batch.task.control_period) + 1))
    assert env.batch.report(0)[1:3] == (False, True)


def test_a_whole_game_is_truncated_when_an_approach_lasts_too_long():
    env = gym.make_vec("asobi/Darumasan-v1", 1)
    spinning = Constant.of((0, 0, 0, 0, 0, 1, 0))
    phases = list(each_tick(env, spinning, 0, lambda _: env.batch.task.game_states["phase"].item(0)))
    assert env.batch.report(0)[1:3] == (False, True)
    assert phases.count(APPROACHING) * PERIOD == pytest.approx(40, abs=0.2)


def test_skipping_without_a_time_limit_is_refused():
    with pytest.raises(asobi.AsobiError, match="skip_idle needs a time_limit"):
        gym.make("asobi/Goalie-v0", skip_idle=True)


@every_paced
def test_the_baseline_succeeds_as_often_as_when_it_is_asked_at_every_tick(variant):
    episodes = variant.sweep.episodes[0]
    env = variant.make()
    versions = [version.id for version in env.unwrapped.batch.entry.versions]
    newest, oldest = (mean(asobi.evaluate(one, "baseline", episodes, **same_world(env)), "success") for one in versions)
    assert newest == pytest.approx(oldest, abs=0.01 + 4 / episodes)


@every_paced
def test_standing_still_chance_and_every_fixed_action_lose_to_the_baseline(variant):
    def score(policy):
        played = play_episodes(env, policy, range(env.num_envs))
        return np.array([played["return"].mean(), played["success"].mean()])

    env = variant.make_vec(variant.sweep.episodes[0] // 3)
    tricks = {"random": asobi.load_policy("random", env), "nothing": Constant.of(variant.sweep.no_op)}
    tricks |= {action: Constant.of(action) for action in variant.sweep.exploits}
    baseline = score(asobi.load_policy("baseline", env))
    assert [name for name, trick in tricks.items() if not (score(trick) < baseline).all()] == []


def test_the_goalie_is_first_asked_just_after_the_kick_wherever_the_ball_goes():
    env = gym.make_vec("asobi/Goalie-v1", 2000, speed=(1.5, 4))  # a slower ball takes longer to be seen moving
    env.reset(seed=0)
    shots = env.batch.task.scenarios["shot"]
    delays = env.batch.world.truth["time"] - shots["wait"]
    assert np.percentile(delays, [1, 99]) == pytest.approx([0.1, 0.1], abs=0.1)
    assert delays[shots["on_goal"]].mean() == pytest.approx(delays[~shots["on_goal"]].mean(), abs=0.02)


def test_the_avatar_points_in_turn_at_each_player_who_is_called_out_as_the_freeze_ends():
    env = gym.make_vec("asobi/Darumasan-v1", 1, players=3)
    game = env.batch.task.game_states

    def pointed_at(_):
        avatar = env.batch.task._commands["avatar_command"][0]
        return float(avatar["bearing"]) if avatar["pointing"] and game["phase"][0] == CATCHING else None

    bearings = [bearing for bearing in each_tick(env, Constant.of((1, 1, 1, 1, 0, 0, 0)), 1, pointed_at) if bearing]
    held = np.unique(bearings, return_counts=True)[1]
    assert (held >= 8).sum() == game["calls"][0] >= 3


def test_each_version_reports_only_the_options_that_differ_from_its_own_defaults():
    assert asobi.evaluate("DarumasanApproach-v0", "baseline", 1).options == {}
    assert asobi.evaluate("DarumasanApproach-v0", "baseline", 1, action_repeat=3).options == {"action_repeat": 3}
    assert asobi.evaluate("DarumasanApproach-v1", "baseline", 1, action_repeat=1).options == {"action_repeat": 1}


def summed_terms(env, policy):
    """Play one episode in each environment. Return its last report, and the sum of each reward term."""
    env.reset(seed=0)
    reports = env.batch.task.reports
    last = reports.copy()
    sums = {name: np.zeros(env.num_envs) for name in reports.dtype.names if name.startswith("reward_")}
    playing = np.ones(env.num_envs, np.bool_)
    state = None
    while playing.any():
        actions, state = policy.predict(env.batch.task.observations.flat.copy(), state)
        _, terminated, truncated = env.advance(actions)
        for name, total in sums.items():
            total[playing] += reports[name][playing]
        last[playing] = reports[playing]
        playing &= ~(terminated | truncated)
    return last, sums


def test_the_arm_is_paid_for_a_gentle_press_and_not_for_reaching_from_far_off():
    env = gym.make_vec("asobi/DarumasanApproach-v1", 200, step_away=0, reward_weights={"reach": 1, "press": 1})
    last, sums = summed_terms(env, asobi.load_policy("baseline", env))
    touched = last["touch"]
    assert touched.sum() > 150
    assert sums["reward_press"][touched] == pytest.approx(np.minimum(last["peak_force"][touched], 2), abs=0.1)
    assert not sums["reward_press"][~touched].any()
    assert 0.1 < np.median(sums["reward_reach"]) <= sums["reward_reach"].max() < 0.281


def test_a_needless_dive_costs_each_second_until_the_ball_arrives_and_a_needed_one_gains_progress():
    steady = {"pixel_error": 0, "body_variation": 0, "reward_weights": {"down": -1}}
    env = gym.make_vec("asobi/GoalieDive-v1", 24, speed=2.5, distance=3, aim=(0, 0.7), **steady)
    last, sums = summed_terms(env, asobi.load_policy("keyframes", env, p_min=0, separator_slope=0))
    needless = last["needless_dive"]
    shots = env.batch.task.scenarios["shot"]
    left_after_decision = shots["arrival"] - env.batch.task.estimates["decided_at"]
    time_to_fall = (left_after_decision + sums["reward_down"])[needless]
    assert 3 < needless.sum() < 20
    assert time_to_fall == pytest.approx(0.4, abs=0.1)  # a little under the dive's 0.47 s
    assert not sums["reward_down"][~needless].any()
    assert not sums["reward_progress"][needless].any()
    assert (sums["reward_progress"][~needless] > 1).all()
