"""Varied bodies, and the range of robots that a policy file suits."""

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.envs.goalie.layouts import FIRST_GOAL_COLUMN
from asobi.envs.goalie.state import Randomization
from asobi.envs.goalie.task import DiveTask
from asobi.envs.goalie.variation import BodySampler
from asobi.physics.humanoid import JOINT_ROLES
from asobi.policies.file import read_contents
from tests.support.goalie_bodies import TALL, op3_with
from tests.support.helpers import field

DIVE = "asobi/GoalieDive-v1"
SAME_SHOT = {"randomize": 0, "noise": 0, "speed": 3, "distance": 2, "aim": 0.7, "linger": 0.8}


def test_bodies_vary_alike_on_both_sides_and_the_option_scales_it():
    body = DiveTask(1, {}).motion_table.body
    sampler = BodySampler(body)
    left, right = (body.links.index(f"{side}_knee") for side in "lr")
    spreads = []
    for scale in (0, 1, 2):
        randomizations = Randomization.zeros(200)
        randomizations["body_variation"] = scale
        randomizations["body_seed"] = np.arange(200)
        samples = [sampler.sample(randomization) for randomization in randomizations]
        assert all(sample.mass_factors[left] == sample.mass_factors[right] for sample in samples)
        spreads.append(np.ptp(np.log([sample.size for sample in samples])) / 2)
    assert spreads == pytest.approx([0, 0.02, 0.04], abs=0.002)


def test_both_engines_give_an_episode_the_same_body():
    reaches = [
        asobi.evaluate(DIVE, "keyframes", 5, backend=backend, body_variation=scale, **SAME_SHOT).episodes["reach"]
        for backend, scale in (("fast", 0), ("fast", 3), ("bullet", 3))
    ]
    assert np.ptp(reaches[0]) < 0.02 < 0.04 < np.ptp(reaches[1])
    assert reaches[2] == pytest.approx(reaches[1], abs=0.035)


def heavier(factor):
    def change(robot):
        for mass in robot.iter("mass"):
            mass.set("value", str(factor * float(mass.get("value"))))

    return change


@pytest.mark.parametrize("env_id", [DIVE, "asobi/GoalieDive-v0", "asobi/Goalie-v1"])
@pytest.mark.parametrize("policy", ["tuned", "learned"])
def test_a_shipped_policy_is_refused_only_outside_its_range(env_id, policy, tmp_path):
    assert asobi.load_policy(policy, gym.make(env_id, rig=op3_with(tmp_path, heavier(1.04))))
    with pytest.raises(
        asobi.AsobiError, match=r"height is from 0\.4\d+ to 0\.5\d+, and this one's is 0\.9.*asobi tune"
    ):
        asobi.load_policy(policy, gym.make(env_id, rig=TALL))


@pytest.mark.parametrize(
    ("rig", "figure"),
    [
        ({"joints": {f"{side}_knee": {"model": "MX-28(2.0)"} for side in ("left", "right")}}, "leg_torque"),
        ({"limits": {"hip_roll": (-20, 20)}}, "left_hip_roll_low"),
    ],
)
def test_weaker_servos_and_narrower_joints_are_out_of_range(rig, figure):
    with pytest.raises(asobi.AsobiError, match=figure):
        asobi.load_policy("learned", gym.make(DIVE, rig=rig))


def test_a_network_gives_the_same_angles_on_a_robot_whose_joints_turn_farther(tmp_path):
    def without_soft_limits(robot):
        for joint in robot.findall("joint[safety_controller]"):
            joint.remove(joint.find("safety_controller"))

    goals = []
    knee_actions = []
    for rig in ({}, op3_with(tmp_path, without_soft_limits)):
        env = gym.make(DIVE, rig=rig, body_variation=0, **SAME_SHOT)
        policy = asobi.load_policy("learned", env)
        observation = env.reset(seed=0)[0]
        while not field(env, observation, "decision.since") > 0.1:
            action = policy.predict(observation)[0]
            observation = env.step(action)[0]
        goals.append(env.unwrapped.batch.task.commands["goals"][0].copy())
        knee_actions.append(action[FIRST_GOAL_COLUMN + JOINT_ROLES.index("left_knee")])
    assert goals[1] == pytest.approx(goals[0], abs=0.01)
    assert abs(knee_actions[1]) < 0.9 * abs(knee_actions[0])


def test_a_policy_that_met_one_body_suits_only_that_body(cli, tmp_path):
    assert cli("tune", "Goalie-v0", "--trials", 2, "--episodes", 8, "--jobs", 1, "--out", "one.safetensors")[0] == 0
    assert read_contents(tmp_path / "one.safetensors")[0].ranges is None
    with pytest.raises(asobi.AsobiError, match="a robot whose mass is"):
        asobi.load_policy("one.safetensors", gym.make("asobi/Goalie-v0", rig=op3_with(tmp_path, heavier(1.04))))


def test_the_learned_dive_plays_on_the_makers_own_op3(data):
    rig = data / "bodies/op3/rig.toml"
    learned, keyframes = (asobi.evaluate(DIVE, name, 40, rig=rig).metrics for name in ("learned", "keyframes"))
    assert learned["success"].mean > keyframes["success"].mean
    assert learned["gear_peak"].mean <= keyframes["gear_peak"].mean


def test_the_wide_goal_has_policies_of_its_own():
    usual, wide = (asobi.evaluate(DIVE, "learned", 1, goal_width=width) for width in (1.5, 2.6))
    assert usual.policy_hash != wide.policy_hash
