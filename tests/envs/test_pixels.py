"""`observation="pixels"`."""

import json

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import asobi
from asobi.envs.tag.pixels import PIXEL_SIZE, SIDE
from tests.support.helpers import TINY

ENVS = ("Tag-v0", "TagArena-v0", "Goalie-v0", "Goalie-v1")


def make(env_id, **options):
    return gym.make(f"asobi/{env_id}", observation="pixels", **options)


def centroid(image):
    """The row and the column of the brightness's centre."""
    weights = image[..., 0].astype(float)
    return (np.indices(weights.shape) * weights).sum(axis=(1, 2)) / weights.sum()


@pytest.mark.parametrize("env_id", ENVS)
def test_both_checkers_take_it_for_an_image_and_the_game_is_the_same(env_id):
    check_env(make(env_id).unwrapped)
    sb3_check_env(make(env_id))
    seen, tracked = (asobi.evaluate(env_id, "random", 20, noise=0, observation=kind) for kind in ("pixels", "tracks"))
    assert seen.episodes["return"].tolist() == tracked.episodes["return"].tolist()


@pytest.mark.parametrize("world", [{}, {"backend": "bullet"}, {"backend": "robot", "emulate": True}])
def test_tags_player_is_drawn_where_they_stand(world):
    with make("Tag-v0", **world) as env:
        image, _ = env.reset(seed=1)
        layout = env.unwrapped.state_layout
        player = env.unwrapped.state()[[layout.index("players[0].x"), layout.index("players[0].y")]]
    assert image[SIDE // 2 - 1 : SIDE // 2 + 1].any(), "the arms"
    image[SIDE // 2 - 1 :] = 0
    drawn = ((SIDE - 1) / 2 - centroid(image)) * PIXEL_SIZE
    assert player[1] > 0.5 and drawn == pytest.approx(player, abs=0.25)  # a scan shows the near side of a body


def test_tags_arms_light_up_at_a_touch():
    envs = gym.make_vec("asobi/TagArena-v0", 64, observation="pixels", latency=0, noise=0)
    envs.reset(seed=0)
    touched = []
    lit = []
    for _ in range(60):
        images, *_ = envs.step(np.tile([1.0, 0.3], (64, 1)))
        touched.append(envs.state()[:, envs.state_layout.index("touched")] > 0)
        lit.append(images[:, SIDE // 2, SIDE // 2, 0] > 100)
    assert np.any(touched) and np.array_equal(touched, lit)


@pytest.mark.parametrize("backend", ["fast", "bullet"])
def test_the_goalie_sees_the_ball_where_its_camera_has_it(backend):
    with make("Goalie-v0", backend=backend, distance=1.5) as env:
        env.reset(seed=1)
        image = [env.step(0)[0] for _ in range(4)][-1]
        task = env.unwrapped.batch.task
        ball = task.scenarios["shot"]["start"][0]
        after_decision = env.step(1)[0]
    pose = task.motion_table.camera_pose
    forward, left, up = (np.array([ball.real, ball.imag, task.ball_radius]) - pose[:3, 3]) @ pose[:3, :3]
    camera = task.rig.camera
    fx, fy = camera.focal_length
    expected = 17.5 - 36 * fy / camera.height * up / forward, 31.5 - 64 * fx / camera.width * left / forward
    assert abs(expected[1] - 31.5) > 3 and centroid(image - after_decision) == pytest.approx(expected, abs=0.7)


@pytest.mark.parametrize("env_id", ["TagArena-v0", "Goalie-v1"])
def test_a_policy_of_pixels_trains_exports_and_plays_on_the_emulated_robot(cli, env_id):
    pixels = "--set", "observation=pixels"
    assert cli("train", env_id, *TINY, *pixels, "--param", "memory=4", "--out", "run")[0] == 0
    assert cli("export", "run/policy.safetensors", "policy.onnx")[0] == 0
    envs = gym.make_vec(f"asobi/{env_id}", 3, observation="pixels")
    images, _ = envs.reset(seed=0)
    ours, _ = asobi.load_policy("run/policy.safetensors", envs).predict(images)
    theirs, _ = onnxruntime.InferenceSession("policy.onnx").run(
        None, {"observation": images, "state": np.zeros((3, 8))}
    )
    assert theirs == pytest.approx(ours, abs=1e-6)
    robot = "--backend", "robot", "--set", "emulate=true", "--episodes", 1, "--json"
    assert json.loads(cli("eval", env_id, "run/policy.safetensors", *pixels, *robot)[1])["episodes"] == 1
    assert "another observation layout" in cli("eval", env_id, "run/policy.safetensors")[2]
    assert "use the default observation" in cli("eval", env_id, "baseline", *pixels)[2]
