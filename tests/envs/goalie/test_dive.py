"""The dive: the paper's figures, the keyframes in both engines, and searching and learning it."""

import json
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
import torch

import asobi
from asobi.baselines.controller import Search
from asobi.physics.humanoid import JOINT_ROLES, JOINTS, interpolate_keyframes
from asobi.rigs.goalie import GoalieRig
from asobi.rigs.keyframes import Keyframes
from asobi.train.algorithms.mirror import Mirror
from asobi.train.tuning.cmaes import POPULATION, evolve
from tests.support.goalie_dives import ENGINES, SPRING, dives, free_fall, pendulum
from tests.support.helpers import Constant, field, history

DIVE = "asobi/GoalieDive-v0"
both_engines = pytest.mark.parametrize("engine", ENGINES)


@cache
def falls(engine, policy="keyframes", relax=True, **body):
    keyframes = asobi.load_policy(policy, DIVE).keyframes
    if not relax:
        keyframes = keyframes.with_values({"dive.relax.at": 1.25})
    return dives(GoalieRig.check({"body": body}), keyframes, ENGINES[engine], 2 if engine == "PyBullet" else 8)[0]


def test_the_benchmarks_of_figure_three_are_the_papers():
    times = [curve[0][-1] for curve in (free_fall(), pendulum(0.1), pendulum(0.25))]
    assert times == pytest.approx([0.35, 0.87, 0.64], abs=0.005)


@both_engines
def test_keyframes_land_as_the_paper_describes_on_both_sides(engine):
    fall = falls(engine)
    assert (fall["side"] == (1, -1)).all()
    assert 0.35 < fall["landing_time"].min() <= fall["landing_time"].max() <= 0.64
    assert fall["reach"].min() >= 0.5
    assert (fall["arm_first"] & fall["relaxed"] & ~fall["head_contact"]).all()
    assert fall["landing_time"][:, 0] == pytest.approx(fall["landing_time"][:, 1], abs=0.01)


@both_engines
def test_tuned_reaches_farther_and_spares_the_gears_as_keyframes_do(engine):
    tuned, keyframes = falls(engine, "tuned"), falls(engine)
    assert (tuned["relaxed"] & ~tuned["head_contact"]).all()
    assert tuned["reach"].mean() > keyframes["reach"].mean() + 0.03
    assert tuned["gear_peak"].mean() < 1.1 * keyframes["gear_peak"].mean() or engine == "PyBullet"
    assert tuned["gear_peak"].mean() < 4.5  # a dive that keeps its servos on has over 6


@pytest.mark.parametrize("policy", ["keyframes", "tuned"])
def test_the_engines_agree(policy):
    mujoco, bullet = (falls(engine, policy)[:2] for engine in ENGINES)
    assert mujoco["landing_time"] == pytest.approx(bullet["landing_time"], abs=0.05)
    assert mujoco["reach"] == pytest.approx(bullet["reach"], abs=0.06)


@both_engines
def test_relaxing_lowers_the_gear_load_and_the_protections_the_impact(engine):
    assert falls(engine)["gear_load"].mean() < falls(engine, relax=False)["gear_load"].mean()
    assert falls(engine, yielding_shoulder=True, spring_hip=SPRING)["impact"].mean() < falls(engine)["impact"].mean()


def test_a_motion_is_mirrored_and_blends_over_its_time():
    frame = {"at": 1, "over": 2, "yielding": {"knee": 90}, "head": {"head_pan": 90}}
    keyframes = Keyframes.check({"format": 1, "halt": {}, "dive": {"bend": frame}, "squat": {"limp": {"at": 0}}})
    goals = np.zeros(JOINTS)
    motion = keyframes.motion(keyframes.dive, JOINT_ROLES)[0]
    interpolate_keyframes(motion, 2.0, True, goals)
    moved = {role: goal for role, goal in zip(JOINT_ROLES, goals, strict=True) if goal}
    assert moved == pytest.approx({"right_knee": np.pi / 4, "head_pan": -np.pi / 4})


def test_joints_keep_the_halt_pose_until_go_and_then_stop_at_their_limits():
    env = gym.make(DIVE, noise=0, speed=0.5, distance=4)
    names = list(env.unwrapped.batch.task.action_layout.fields)
    action = np.zeros(len(names), np.float32)
    action[names.index("goals.left_elbow")] = 5
    env.reset(seed=0)
    for go, degrees in ((0, 0), (1, 90)):
        action[0] = go
        observation = [env.step(action)[0] for _ in range(40)][-1]
        assert np.degrees(field(env, observation, "angles.left_elbow")) == pytest.approx(degrees, abs=1)


def test_a_limp_robot_collapses_and_that_counts_as_a_dive():
    class Faint:
        def predict(self, observation, state=None, episode_start=None, deterministic=True):
            return np.tile(np.r_[1, 1, np.zeros(JOINTS)], (len(observation), 1)), None

    assert asobi.evaluate(DIVE, Faint(), 4, speed=0.5, distance=4).episodes["needless_dive"].all()


def test_a_dive_that_rests_on_the_legs_ends_and_its_goals_count(tmp_path):
    (path := tmp_path / "bow.toml").write_text(
        GoalieRig().read_keyframes().text().split("[dive")[0]
        + "".join(
            f"[{motion}.bow]\nat = 0\nover = 0.8\nboth = {{hip_pitch=72, knee=0, ankle_pitch=-20, shoulder_roll=90}}\n"
            for motion in ("dive", "squat")
        )
    )
    played = asobi.evaluate(DIVE, "keyframes", 6, speed=4, aim=0.7, rig={"body": {"keyframes": str(path)}}).episodes
    assert np.isnan(played["dive_time"]).all()
    assert (played["save"].tolist(), played["steps"].max() < 400) == ([0] * 6, True)


def test_to_be_knocked_over_is_no_dive():
    env, _, truths = history(
        DIVE, Constant(*np.zeros(2 + JOINTS)), 8, 120, speed=6, distance=1, aim=0, ball_diameter=0.25
    )
    assert truths[-1]["fall"]["side"].any()
    assert not env.batch.task.reports["needless_dive"].any()


def test_the_mirror_of_a_dive_to_the_left_is_a_dive_to_the_right():
    env, observations, truths = history(DIVE, "keyframes", 40, 60, noise=0, randomize=0, speed=4, distance=2)
    task = env.batch.task
    mirror = Mirror.of(task.observation_layout, task)
    names = list(task.observation_layout.fields)
    body = slice(names.index("decision.made"), None)
    left, right = (
        observations[np.argmax(field(env, observations[:, row], "decision.since") > 0.29), row]
        for row in (np.argmax(truths[-1]["fall"]["side"] == side) for side in (1, -1))
    )
    assert np.abs(left - right)[body].max() > 1
    assert (mirror.signs * torch.tensor(left)[mirror.sources]).numpy()[body] == pytest.approx(right[body], abs=0.05)
    turned = [name for name, sign in zip(names[: body.start], mirror.signs, strict=False) if sign < 0]
    assert turned == ["ball.y", "ball.vy", "forecast.y", "forecast.vy", "forecast.contact"]


def test_tied_weights_stay_tied_through_training(cli):
    recipe = ("--param", "mirror=true", "--param", "lessons=1", "--param", "envs=64")
    path = json.loads(cli("train", "Goalie-v0", "--init", "jump-rule", "--steps", 4000, *recipe, "--json")[1])["policy"]
    env, observations, _ = history("asobi/Goalie-v0", "jump-rule", 50, 30)
    network = asobi.load_policy(path, env)
    task = env.batch.task
    mirror = Mirror.of(task.observation_layout, task)
    seen = np.concatenate(observations)
    moves, mirrored = (network.predict(one)[0] for one in (seen, mirror.signs.numpy() * seen[:, mirror.sources]))
    assert {2, 3} <= set(moves)
    assert np.array_equal(np.array([0, 1, 3, 2])[moves], mirrored)
    assert "no mirror image" in cli("train", "PingPongRally-v0", "--algo", "ppo", "--param", "mirror=true")[2]
    assert "use ppo" in cli("train", "Goalie-v0", "--algo", "sac", "--out", "other")[2]


def test_evolution_climbs_a_coupled_hill_and_keeps_to_its_ranges():
    def heights(points, _):
        return [-10 * (at["a"] - at["b"]) ** 2 - (at["a"] + at["b"] - 1.2) ** 2 + at["c"] for at in points]

    ranges = dict.fromkeys("abc", Search(0, 1))
    centres, trials, _ = evolve(dict.fromkeys("abc", 0.2), ranges, heights, 30 * POPULATION, 0)
    assert (centres[0], trials) == (pytest.approx({"a": 0.6, "b": 0.6, "c": 1}, abs=0.03), 30 * POPULATION)


def test_tune_writes_keyframes_that_a_rig_can_name(cli, tmp_path):
    found = json.loads(cli("tune", "GoalieDive-v0", "--trials", 3, "--episodes", 2, "--json")[1])
    written = "runs/GoalieDive-v0-tuned.toml"
    assert Keyframes.read(tmp_path / written).dive["extend"].at == found["parameters"]["dive.extend.at"]
    assert "exists" in cli("tune", "GoalieDive-v0")[2]
    assert (
        "must be parameters of keyframes"
        in cli("tune", "GoalieDive-v0", "--init", "random", "--out", "b.safetensors")[2]
    )
    assert cli("eval", "Goalie-v0", "jump-rule", "--set", f"rig.body.keyframes={written}")[0] == 0


def test_a_policy_for_another_halt_pose_is_refused(tmp_path):
    (path := tmp_path / "own.toml").write_text(GoalieRig().read_keyframes().with_values({"halt.both.elbow": 20}).text())
    with pytest.raises(asobi.AsobiError, match="left_elbow_halt"):
        asobi.load_policy("learned", gym.make(DIVE, rig={"body": {"keyframes": str(path)}}))
