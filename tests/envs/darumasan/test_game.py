"""The approach, and the whole game that it is a part of."""

import itertools
import re

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.envs.darumasan.state import CHANT, MAX_PLAYERS, OUT, OVER, STOP, WON
from asobi.games.darumasan import WHOLE_GAME
from asobi.rigs.darumasan import DarumasanRig
from tests.support import ROOT
from tests.support.helpers import Constant, field, history, mean

APPROACH = "asobi/DarumasanApproach-v0"
GAME = "asobi/Darumasan-v0"
CHILDREN = ROOT / "examples/children.toml"


def approach(episodes=300, parameters=None, **options):
    return asobi.evaluate(APPROACH, asobi.load_policy("approach", APPROACH, **parameters or {}), episodes, **options)


def touches(result):
    return result.episodes["touch"][result.episodes["in_reach"]].mean()


def test_the_allowance_is_what_reaches_a_player_who_bends_back():
    without, with_it = (approach(parameters={"allowance": one}, postures="bending", step_away=0) for one in (0, 0.075))
    assert touches(without) < 0.05 < 0.8 < touches(with_it)


@pytest.mark.parametrize("posture", ["away", "facing"])
def test_an_upright_player_is_touched_as_lightly_as_in_table_3(posture):
    result = approach(postures=posture, step_away=0)
    assert touches(result) == 1
    assert 0.87 < np.median(result.episodes["peak_force"]) < 2.0


def test_a_player_who_steps_away_is_out_with_no_touch():
    result = approach(step_away=1)
    assert touches(result) < 0.1 < 0.95 < mean(result, "success")


def test_nobody_in_reach_needs_only_the_return():
    played = approach(players=1).episodes
    assert played["success"][~played["in_reach"]].all()
    assert (~played["in_reach"] & ~played["touch"]).sum() > 20


@pytest.mark.parametrize("randomize", [0, 1])
def test_the_robot_drives_three_steps_and_no_more(randomize):
    _, _, truths = history(APPROACH, Constant(1, 0, 0), 100, 100, randomize=randomize)
    travelled = abs(np.diff(truths["robot"]["pose"]["position"], axis=0)).sum(axis=0)
    assert 4.0 < np.median(travelled) <= travelled.max() <= 4.0905
    assert truths["robot"]["speed"].max() == pytest.approx(0.8, rel=0.031)


def test_the_arm_keeps_its_travel_and_slows_the_base():
    _, _, truths = history(APPROACH, Constant(1, 0, 1), 1, 30, randomize=0)
    assert (truths["extension"].max(), truths["robot"]["speed"].max()) == pytest.approx((0.36, 0.25))
    assert not history(APPROACH, Constant(0, 0, 0.059 / 0.36), 1, 10)[2]["extension"].any()


def face_to_face(gap, height=1.7):
    """One player stands `gap` metres beyond the drawn-in tip."""
    env = gym.make(APPROACH, players=1, postures="facing", step_away=0, randomize=0)
    env.reset(seed=0)
    truth = env.unwrapped.batch.world.truth
    position, facing = truth["robot"]["pose"].item(0)
    for name, value in {"position": position + facing * (0.28 + gap + 0.12), "facing": -facing, "radius": 0.2}.items():
        truth["people"][name][0, 1] = value
    truth["people"]["height"][0, 1] = height
    return env


def until_the_end(env, action, steps=20):
    for _ in range(steps):
        _, _, terminated, _, info = env.step(action)
        if terminated:
            break
    return terminated, info


def test_the_arm_is_a_spring():
    terminated, info = until_the_end(env := face_to_face(0.2), [0, 0, 0.3 / 0.36])
    truth = env.unwrapped.batch.world.truth[0]
    gap = abs(truth["people"]["position"][1] - truth["robot"]["pose"]["position"]) - 0.28 - 0.12  # they sway
    assert (terminated, info["touch"]) == (False, True)
    assert truth["contact"]["force"] == pytest.approx(20 * (0.3 - gap), abs=0.05)


@pytest.mark.parametrize(
    ("gap", "height", "action"), [(0.2, 1.7, [1, 0, 0]), (-0.03, 1.7, [0, 0, 0]), (0.2, 1.4, [0, 0, 1])]
)
def test_a_collision_a_hard_push_or_a_touch_at_the_neck_ends_in_failure(gap, height, action):
    terminated, info = until_the_end(face_to_face(gap, height), action)
    assert (terminated, info["success"], info["reward_unsafe"]) == (True, False, -8)
    assert info["collision"] == (action[0] > 0)


def test_the_robot_returns_to_the_observer_and_not_to_where_it_started():
    env, observations, truths = history(APPROACH, "approach", 100, 230)
    robot = truths["robot"]["pose"]
    assert (abs(robot["position"][0]) > 0.3).mean() > 0.3
    assert abs(robot["position"][-1]).max() < 0.15
    assert abs(np.angle(robot["facing"][-1])).max() < np.radians(10)
    assert field(env, observations[-1], "home.known").all()


@pytest.mark.parametrize(
    ("policy", "options"),
    [("approach", {"lapses": 1}), ("learned", {"lapses": 1}), ("approach", {"distance": (1.0, 1.8)})],
)
def test_the_robot_gets_home_safely_with_a_poor_observer_or_a_near_player(policy, options):
    played = asobi.evaluate(APPROACH, policy, 300, **options).episodes
    assert (played["steps"] < 400).mean() > 0.98
    assert played["collision"].mean() < 0.02


def test_the_baseline_brakes_within_what_a_slow_base_can():
    slow = {"base": {"acceleration": 0.4}}
    assert mean(asobi.evaluate(APPROACH, "approach", 200, rig=slow), "collision") == 0
    with pytest.raises(asobi.AsobiError, match=r"acceleration is 1\.0, not 0\.4"):
        asobi.evaluate(APPROACH, "learned", 1, rig=slow)


def test_a_robot_that_gets_nowhere_gives_up():
    env, observations, _ = history(APPROACH, Constant(0, 0, 0), 1, 100)
    assert field(env, observations, "robot.returning")[[60, 100], 0].tolist() == [0, 1]


def test_a_target_who_is_gone_is_not_called_out():
    env = face_to_face(1.0)
    policy = asobi.load_policy("approach", env)
    batch = env.unwrapped.batch
    state = None
    observation = env.step([0, 0, 0])[0]
    batch.world.truth["count"] = 1
    for _ in range(120):
        action, state = policy.predict(observation, state)
        observation = env.step(action)[0]
    assert (
        batch.task.game_states["approach_state"]["returning"][0],
        batch.task.game_states["target_called_out"][0],
    ) == (True, False)


def test_a_game_waits_for_its_players():
    env = gym.make(GAME, players=1)
    env.reset(seed=0)
    places = env.unwrapped.batch.world.truth["people"]["position"]
    rounds = []
    for place in (-0.3 + 1.6j, 4 + 0j):
        places[0, 1] = place
        rounds.append([env.step(np.zeros(7)) for _ in range(30)][-1][-1]["rounds"])
    assert rounds == [0, 1]


def test_the_other_games_rig_is_named(cli):
    assert "that rig is for darumasan" in cli("eval", "Tag-v0", "baseline", "--rig", CHILDREN)[2]
    status, output, _ = cli("bench", "--rig", CHILDREN, "--episodes", 2, "--no-clips", "--jobs", 1)
    assert (status, "Darumasan-v1" in output, "Tag" in output) == (0, True, False)


def test_learned_is_safe_as_sure_as_tuned_and_a_sixth_sooner_than_the_paper():
    learned, tuned, paper = (asobi.evaluate(APPROACH, name, 2000) for name in ("learned", "tuned", "approach"))
    assert mean(learned, "success") >= max(0.97, mean(tuned, "success"))
    assert mean(learned, "time") <= 5 / 6 * mean(paper, "time")
    assert (learned.episodes["collision"].any(), learned.episodes["peak_force"].max() > 20) == (False, False)


def games(policy, size, **options):
    """For each game, its phases in order, and what the robot said."""
    env = gym.make_vec(GAME, size, **options)
    policy = asobi.load_policy(policy, env)
    (observations, _) = env.reset(seed=0)
    state = None
    game_states = env.batch.task.game_states
    phases = []
    said = []
    while not (game_states["phase"] == OVER).all():
        assert len(phases) < 3000
        phases.append(game_states["phase"].copy())
        actions, state = policy.predict(observations, state)
        env.advance(actions)
        observations = env.batch.task.observations.flat.copy()
        said.append(env.batch.task._commands["avatar_command"]["says"].copy())
    return [
        ("".join("gcljkrsaw."[phase] for phase, _ in itertools.groupby(own)).rstrip("."), words[words > 0].tolist())
        for own, words in zip(np.transpose(phases), np.transpose(said), strict=True)
    ]


def test_a_game_follows_the_flowchart_to_a_touch_or_a_win():
    played = games("it", 60)
    for phases, said in played:
        assert re.fullmatch(r"g(cljk|cl?rsa)*(cljkw|cl?rsa)", phases)
        assert (said.count(CHANT), said.count(STOP)) == (phases.count("c"), phases.count("s"))
        assert said[-1] == (WON if phases[-1] == "w" else OUT)
    assert {phases[-1] for phases, _ in played} == {"w", "a"}


def test_out_of_turn_an_action_does_nothing():
    _, _, truths = history(GAME, Constant(*[1] * 7), 20, 60)
    assert not truths["robot"]["speed"].any() and not truths["extension"].any()


def test_the_caught_leave_the_field_and_a_tag_releases_them():
    env, observations, truths = history(GAME, "it", 60, 330, players=4)
    people = truths["people"]["position"][..., 1:]
    judging = field(env, observations, "turn.judge") > 0
    approaching = field(env, observations, "turn.approach") > 0
    waiting = people.real < 0
    assert waiting[judging].any()
    freed = waiting.any(axis=0) & approaching.any(axis=0)[:, None]
    assert freed.sum() > 5
    assert not waiting[approaching].any()


@pytest.mark.parametrize("rig", [{}, CHILDREN], ids=["adults", "children"])
def test_learned_wins_the_whole_game_by_20_points(rig):
    learned, paper = (asobi.evaluate(GAME, name, 200, rig=rig) for name in ("learned", "it"))
    assert mean(learned, "success") > mean(paper, "success") + 0.2


class NeverCalls:
    """It approaches as `learned` does."""

    def __init__(self):
        self._learned = asobi.load_policy("learned", GAME)

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        action, state = self._learned.predict(observation, state, episode_start)
        action[..., :MAX_PLAYERS] = -1
        return action, state


@pytest.mark.parametrize("options", [{}, WHOLE_GAME.benchmark.hard], ids=["standard", "hard"])
def test_a_judge_who_never_calls_loses_to_every_controller(options):
    never = asobi.evaluate(GAME, NeverCalls(), 150, **options)
    assert not (never.episodes["success"] & (never.episodes["missed"] > 0)).any()
    for name in ("it", "tuned"):
        other = asobi.evaluate(GAME, name, 150, **options)
        assert mean(never, "success") < mean(other, "success") and mean(never, "return") < mean(other, "return")


@pytest.mark.parametrize(("whole", "parts"), [("it", "threshold+approach"), ("learned", "learned+learned")])
def test_a_composite_plays_as_its_parts_do_and_can_be_stored(cli, whole, parts):
    assert cli("export", parts, "both.safetensors", "--env", "Darumasan-v0")[0] == 0
    results = [asobi.evaluate(GAME, name, 40).metrics for name in (whole, parts, "both.safetensors")]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("eval Darumasan-v0 learned+learned+it", "needs JUDGE+APPROACH"),
        ("eval Darumasan-v0 approach+threshold", "unknown policy 'approach'"),
        ("export random+approach x.safetensors --env Darumasan-v0", "random is code"),
    ],
)
def test_a_wrong_composite_is_explained(cli, line, cause):
    status, _, error = cli(*line.split())
    assert (status, cause in error) == (2, True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"field": {"shortest_player": 1.1}}, "would miss a player of 1.1 m"),
        ({"field": {"shortest_player": 1.5}}, "neck or head"),
        ({"lidar": {"height": 0.72}, "arm": {"height": 0.8}}, "only legs"),
        ({"lidar": {"height": 0.95}}, "the lidar aims the arm"),
        ({"arm": {"max_force": 25}}, "max_force"),
        ({"field": {"x": [-3, 3]}}, "field.x must reach"),
    ],
)
def test_a_rig_that_does_not_suit_its_players_is_refused(settings, cause):
    with pytest.raises(asobi.AsobiError, match=cause):
        DarumasanRig.check(settings)


def test_a_section_given_in_part_keeps_this_robots_own_defaults():
    rig = DarumasanRig.check({"base": {"radius": 0.33}})
    assert (rig.base.max_speed, rig.base.mass, rig.changed()) == (0.8, 11.5, {"base": {"radius": 0.33}})
