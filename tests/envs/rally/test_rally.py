"""The rally's rules, its players, the Meta-AI and the map to emotions."""

import json

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.envs.rally.players import BUILT_IN
from asobi.evaluation.statistics import estimate_mean
from asobi.perception.faces.emotion import EMOTION_PER_ANSWER, FITTED_ELEMENTS, SIGNALS, read_emotion_map
from tests.support.rally_baseline import best_fixed_policy

ENV = "asobi/PingPongRally-v0"


def action(speed, x=0.0):
    return np.array([(speed - 4) / 2, x / 0.45], np.float32)


def field(env, observations, name):
    return observations[..., env.unwrapped.batch.task.observation_layout.index(name)]


def test_players_come_in_the_papers_shares_and_a_level_can_be_asked_for():
    (env := gym.make_vec(ENV, 6000)).reset(seed=0)
    assert np.bincount(env.batch.task.people["level"]) / 6000 == pytest.approx(np.array([8, 12, 5, 5]) / 30, abs=0.02)
    (env := gym.make_vec(ENV, 600, level="beginner,advanced")).reset(seed=0)
    assert np.bincount(env.batch.task.people["level"]) / 600 == pytest.approx(np.array([8, 0, 5]) / 13, abs=0.06)


def test_play_lasts_five_minutes_and_the_return_is_the_weighted_feelings():
    env = gym.make(ENV)
    ended = False
    env.reset(seed=1)
    world = env.unwrapped.batch.world
    times = []
    total = 0.0
    while not ended:
        _, reward, ended, truncated, info = env.step(action(3.5))
        times.append(world.truth["time"][0])
        total += reward
    assert times[-2] < 300 <= times[-1] and not truncated
    assert total == pytest.approx(10 * info["motivation"] + 3 * info["pleasure"] * times[-1] / 300)


@pytest.mark.parametrize("players", BUILT_IN)
def test_a_fresh_player_returns_most_balls_at_their_limit_and_few_well_above_it(players):
    def returned(over):
        env.reset(seed=0)
        people = env.batch.task.people
        chosen = people["forehand"] < 4.4
        actions = np.column_stack([(people["forehand"] + over - 4) / 2, 0.5 * people["side"]])
        for _ in range(2):
            env.step(actions)
        return env.batch.world.truth["player"]["returned"][chosen].mean()

    env = gym.make_vec(ENV, 2000, players=players)
    assert returned(-1) > 0.95 > returned(0) > 0.82 and returned(1.5) < 0.2


def test_the_skill_estimate_is_the_mean_of_the_last_ten_swings_of_each_kind():
    env = gym.make(ENV, level="advanced")
    limits = {True: [], False: []}
    env.reset(seed=3)
    for step in range(60):
        observation, *_ = env.step(action(3, 0.4 * (-1) ** (step // 3)))
        if (sensed := env.unwrapped.batch.world.sensed[0])["swing"]:
            limits[bool(sensed["forehand"])].append(sensed["limit"])
    assert min(map(len, limits.values())) > 10
    for name, kind in (("forehand", True), ("backhand", False)):
        assert field(env, observation, f"skill.{name}") == pytest.approx(np.mean(limits[kind][-10:]))


def test_a_lost_face_keeps_the_last_signals():
    env = gym.make_vec(ENV, 500, noise=4)
    env.reset(seed=0)
    before, after = (env.step(np.zeros((500, 2)))[0] for _ in range(2))
    lost = field(env, after, "seen.face") == 0
    changed = field(env, after - before, "signals.smile") != 0
    assert lost.any() and not changed[lost].any() and changed[~lost].mean() > 0.8


def test_the_meta_ai_keeps_speeds_up_or_slows_down_by_the_three_patterns_and_switches_course_after_repeats():
    env = gym.make(ENV)
    policy = asobi.load_policy("meta-ai", env, faster=0.2, slower=0.1, repeats=3, width=0.3)
    (observation, _) = env.reset(seed=0)
    layout = env.unwrapped.batch.task.observation_layout
    state = None
    sent = []
    observation[[layout.index("skill.forehand"), layout.index("skill.backhand")]] = 4.0, 3.5
    for change in ((0, 0), (1, 1), (1, -1), (-1, 1), (-1, -1), (-1, 1), (1, 1), (1, 1), (1, 1)):
        observation[[layout.index("emotion.pleasure"), layout.index("emotion.arousal")]] += 0.1 * np.array(change)
        chosen, state = policy.predict(observation, state)
        sent.append((4 + 2 * chosen[0], 0.45 * chosen[1]))
    speeds, courses = np.transpose(sent)
    assert speeds == pytest.approx([4, 4, 4.2, 4.1, 4, 3.4, 3.4, 3.4, 3.4])
    assert courses == pytest.approx([-0.3] * 5 + [0.3] * 4)


def test_beginners_agree_in_direction_with_the_papers_questionnaire():
    policies = "meta-ai", best_fixed_policy(level="beginner")
    on, off = (asobi.evaluate(ENV, policy, 500, level="beginner").episodes for policy in policies)
    more = {name: np.mean(on[name] > off[name]) for name in ("arousal", "motivation", "pleasure")}
    assert min(more["arousal"], more["motivation"]) > 0.5 > more["pleasure"]


def test_fixed_has_the_speed_that_suits_the_population_best():
    assert asobi.load_policy("fixed", ENV).parameters.speed == pytest.approx(
        best_fixed_policy().parameters.speed, abs=0.11
    )


def test_learned_motivates_more_than_tuned_and_pleases_about_as_much_as_fixed():
    learned, tuned, fixed = (asobi.evaluate(ENV, name, 1000).metrics for name in ("learned", "tuned", "fixed"))
    assert learned["motivation"].low > tuned["motivation"].high
    assert learned["pleasure"].mean >= fixed["pleasure"].mean - 0.02


@pytest.mark.parametrize("players", ["surprise", "moods"])
def test_learned_motivates_players_of_whom_it_knows_nothing_more_than_tuned_does(players):
    learned, tuned = (asobi.evaluate(ENV, name, 500, players=players).episodes for name in ("learned", "tuned"))
    assert estimate_mean(learned["motivation"] - tuned["motivation"]).low > 0


def test_held_out_players_are_those_of_the_two_models_about_equally_often():
    mixed, surprise, moods = (
        asobi.evaluate(ENV, "meta-ai", 200, players=players, duration=30).episodes["motivation"]
        for players in ("held-out", "surprise", "moods")
    )
    assert ((mixed == surprise) ^ (mixed == moods)).all() and 80 < (mixed == moods).sum() < 120


def test_a_users_own_players_plug_in_and_wrong_ones_are_named(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)
    slow, fast = (
        asobi.evaluate(ENV, asobi.load_policy("fixed", ENV, speed=speed), 50, players="examples.own_players:Plodders")
        for speed in (2.0, 6.0)
    )
    assert (slow.metrics["success"].mean, fast.metrics["success"].mean) == (1, 0)
    for name, cause in (("flaw", "did you mean 'flow'"), ("nowhere:Players", "cannot import"), ("math:sqrt", "reset")):
        with pytest.raises(asobi.AsobiError, match=cause):
            gym.make(ENV, players=name)


TRUE_MAP = FITTED_ELEMENTS * np.array([(0.01, 0.05, 0.8, 0, -0.01, 0), (-0.005, 0.1, 0, 0.7, 0, -0.3)])


def answers(path, seed, rallies=40, spoil=lambda text: text):
    """A player who feels exactly as `TRUE_MAP` has it."""
    signals = np.random.default_rng(seed).uniform((0, 4, 0.3, 0.3, -3, 0.2), (8, 5, 0.5, 0.5, 3, 0.4), (rallies, 6))
    said = np.diff(signals, axis=0, prepend=signals[:1]) @ TRUE_MAP.T / EMOTION_PER_ANSWER
    rows = [[*SIGNALS, "pleasure", "arousal"], *np.c_[signals, said].round(5)]
    path.write_text(spoil("\n".join(",".join(map(str, row)) for row in rows)))
    return path


def test_the_map_is_found_from_questionnaires_and_then_used(cli, tmp_path):
    files = [answers(tmp_path / f"{seed}.csv", seed) for seed in range(2)]
    told = json.loads(cli("fit", "emotion", *files, "--out", "map.json", "--json")[1])
    assert (told["answers"], told["explained"]) == (78, {"pleasure": 1, "arousal": 1})
    assert read_emotion_map(tmp_path / "map.json") == pytest.approx(TRUE_MAP, abs=1e-3)
    (env := gym.make(ENV, emotion="map.json")).reset(seed=0)
    observation, *_ = env.step(action(3))
    assert observation[6:8] == pytest.approx(TRUE_MAP @ observation[:6], abs=0.01)
    assert "exists already" in cli("fit", "emotion", *files, "--out", "map.json")[2]
    assert "given twice" in cli("fit", "emotion", *files, files[0])[2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rallies": 5}, "at least 12 answers"),
        ({"spoil": lambda text: text + "\n3,4,55,0.4,0,0.3,1,1"}, "row 42: smile is 55"),
        ({"spoil": lambda text: text + "\n3,4,0.5,0.4,0,0.3,5,1"}, "pleasure is 5, and must be from -2 to 2"),
        ({"spoil": lambda text: text.replace("blinks", "winks")}, "no column named blinks"),
    ],
)
def test_a_wrong_questionnaire_is_refused_by_its_cause(cli, tmp_path, changes, cause):
    status, _, error = cli("fit", "emotion", answers(tmp_path / "a.csv", 0, **changes))
    assert status == 2 and cause in error


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"format": 2}', "format 2"), ('{"format": 1, "pleasure": [1]}', "pleasure"), ("[", "not a map")],
)
def test_a_newer_or_damaged_map_is_refused(tmp_path, text, cause):
    (path := tmp_path / "map.json").write_text(text)
    with pytest.raises(asobi.AsobiError, match=cause):
        gym.make(ENV, emotion=path)


@pytest.mark.parametrize(("version", "cause"), [(2, "in format 2.*upgrade"), ("1", "format Input should be 1")])
def test_only_a_newer_map_asks_for_an_upgrade(tmp_path, version, cause):
    (path := tmp_path / "map.json").write_text(json.dumps({"format": version, "pleasure": [0] * 6, "arousal": [0] * 6}))
    with pytest.raises(asobi.AsobiError, match=cause):
        read_emotion_map(path)


class Unsound:
    def __init__(self, size):
        pass

    def reset(self, rows):
        pass

    def play(self, people, balls, responses):
        responses["pleasure"] = np.nan


class Copying(Unsound):
    def play(self, people, balls, responses):
        return responses.copy()


@pytest.mark.parametrize(("players", "cause"), [("Unsound", "pleasure is not finite"), ("Copying", "in place")])
def test_a_mistake_in_your_own_players_is_named(players, cause):
    with pytest.raises(asobi.AsobiError, match=f"{players}: .*{cause}"):
        asobi.evaluate("PingPongRally-v0", "baseline", 2, players=f"{__name__}:{players}")
