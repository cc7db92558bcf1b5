"""`asobi export`: to ONNX, and from Stable-Baselines3."""

import json
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import asobi
from asobi.train.export import from_sb3

ARENA = "TagArena-v0"
GOALIE = "Goalie-v0"


def observations_for(space, count=200):
    """Anywhere within the bounds, at their corners, and far beyond."""
    random = np.random.default_rng(0)
    shape = (count, *space.shape)
    corners = np.where(random.random(shape) < 0.5, space.low, space.high)
    return np.float32([*random.uniform(space.low, space.high, shape), *corners, *random.choice([-1e6, 1e6], shape)])


def assert_same_in_onnx(path, policy, observations):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    for batch in (observations, *observations[::7, None]):
        (theirs,) = session.run(["action"], {"observation": batch})
        (ours, _) = policy.predict(batch)
        np.testing.assert_allclose(theirs, ours, atol=1e-5, rtol=0, strict=True)


def test_every_learned_policy_acts_the_same_in_onnx(cli, entry):
    env = gym.make(entry.id)
    assert cli("export", "learned", "policy.onnx", "--env", entry.name)[0] == 0
    assert_same_in_onnx("policy.onnx", asobi.load_policy("learned", env), observations_for(env.observation_space))
    metadata = {one.key: one.value for one in onnx.load("policy.onnx").metadata_props}
    task = env.unwrapped.batch.task
    assert metadata["env"] == entry.id
    assert [name for name, _ in json.loads(metadata["observation"])] == list(task.observation_layout.fields)


def trained(algorithm, env_id=ARENA, normalised=True, normalisation=None, options=None, **keywords):
    """Briefly, and saved in the current folder. Returns what gives its actions for raw observations."""
    envs = asobi.make_sb3_vec(env_id, 8, **options or {})
    envs = VecNormalize(envs, **normalisation or {}) if normalised else envs
    brief = {PPO: {"n_steps": 8, "n_epochs": 1}, A2C: {}}.get(algorithm, {"buffer_size": 200, "learning_starts": 40})
    model = algorithm(keywords.pop("policy", "MlpPolicy"), envs, seed=0, learning_rate=0.003, **brief, **keywords)
    model.learn(64).save("model.zip")
    if normalised:
        envs.save("statistics.pkl")
    return lambda raw: model.predict(envs.normalize_obs(raw) if normalised else raw, deterministic=True)[0]


def layers(activation, *widths, **keywords):
    return {"policy_kwargs": {"activation_fn": activation, "net_arch": list(widths), **keywords}}


CONVERT = ["export", "model.zip", "policy.safetensors", "--env"]
STATISTICS = ["--vecnormalize", "statistics.pkl"]


@pytest.mark.parametrize(
    ("algorithm", "env_id", "keywords"),
    [
        (PPO, ARENA, {"normalisation": {"clip_obs": 3.0}}),
        (PPO, ARENA, {"normalisation": {"norm_obs": False}}),
        (PPO, ARENA, {"use_sde": True, **layers(nn.SiLU, 16, squash_output=True)}),
        (PPO, GOALIE, layers(nn.ReLU)),
        (A2C, ARENA, {"normalised": False}),
        (SAC, ARENA, layers(nn.ReLU, 32, 32)),
        (SAC, ARENA, {"normalised": False, **layers(nn.Tanh, 32)}),
        (TD3, ARENA, layers(nn.ReLU, 32, 16)),
        (DQN, GOALIE, {}),
    ],
)
def test_a_converted_model_acts_as_it_did_and_so_does_its_onnx(cli, algorithm, env_id, keywords):
    model = trained(algorithm, env_id, **keywords)
    assert cli(*CONVERT, env_id, *STATISTICS * keywords.get("normalised", True))[::2] == (0, "")
    env = gym.make(f"asobi/{env_id}")
    policy = asobi.load_policy("policy.safetensors", env)
    observations = observations_for(env.observation_space)[:400]
    expected = model(observations)
    assert len(np.unique(expected)) > 1
    np.testing.assert_allclose(policy.predict(observations)[0], expected, atol=1e-5, rtol=0)
    assert cli("export", "policy.safetensors", "policy.onnx")[0] == 0
    assert_same_in_onnx("policy.onnx", policy, observations)


def test_a_model_for_another_robot_deploys_on_it(cli):
    Path("slow.toml").write_text('format = 1\ngame = "tag"\nbase.max_speed = 0.5')
    trained(PPO, options={"rig": "slow.toml"})
    assert cli(*CONVERT, ARENA, *STATISTICS, "--rig", "slow.toml")[0] == 0
    assert cli("export", "policy.safetensors", "policy.onnx")[0] == 0
    assert "max_speed is 0.5" in cli("eval", ARENA, "policy.safetensors")[2]
    status, output, _ = cli("deploy", "slow.toml", "policy.safetensors", "--emulate", "--json")
    assert (status, json.loads(output)["env"]) == (0, f"asobi/{ARENA}")


class Doubling(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


class OwnPolicy(ActorCriticPolicy):
    pass


@pytest.mark.parametrize(
    ("algorithm", "keywords", "words", "cause"),
    [
        (PPO, {}, [ARENA], "trained under VecNormalize"),
        (SAC, layers(nn.ReLU, 8), [ARENA], "trained under VecNormalize"),
        (PPO, {}, ["Tag-v0", *STATISTICS], "the shape (40,), not (14,)"),
        (PPO, {}, [ARENA, "--vecnormalize", "model.zip"], "cannot be read as a VecNormalize"),
        (PPO, {"policy": OwnPolicy}, [ARENA, *STATISTICS], "its policy is a OwnPolicy"),
        (PPO, layers(nn.ELU, 8), [ARENA, *STATISTICS], "its actor has a ELU"),
        (PPO, layers(nn.ReLU, 8, features_extractor_class=Doubling), [ARENA, *STATISTICS], "has a Doubling"),
        (SAC, {"use_sde": True, **layers(nn.ReLU, 8)}, [ARENA, *STATISTICS], "has a Hardtanh"),
    ],
)
def test_a_model_that_would_act_otherwise_is_refused(cli, algorithm, keywords, words, cause):
    trained(algorithm, **keywords)
    status, _, error = cli(*CONVERT, *words)
    assert (status, cause in error, Path("policy.safetensors").exists()) == (2, True, False), error


def test_wrappers_that_do_not_match_the_model_are_refused(cli):
    trained(PPO)
    trained(PPO, normalised=False)
    assert "trained without VecNormalize" in cli(*CONVERT, ARENA, *STATISTICS)[2]
    Path("statistics.pkl").write_bytes(pickle.dumps({}))
    assert "it holds a dict" in cli(*CONVERT, ARENA, *STATISTICS)[2]
    PPO("MlpPolicy", gym.wrappers.FrameStackObservation(gym.make(f"asobi/{ARENA}"), 2)).save("model.zip")
    assert "a wrapper changed them" in cli(*CONVERT, ARENA)[2]


@pytest.mark.parametrize(("algorithm", "env_id"), [(SAC, ARENA), (TD3, ARENA), (DDPG, ARENA), (DQN, GOALIE)])
def test_an_off_policy_model_takes_statistics_only_if_it_was_trained_with_them(cli, algorithm, env_id):
    trained(algorithm, env_id, **layers(nn.ReLU, 8))
    later = VecNormalize.load("statistics.pkl", asobi.make_sb3_vec(env_id, 8))
    later.reset()
    later.save("statistics.pkl")
    assert cli("export", "model.zip", "right.safetensors", "--env", env_id, *STATISTICS)[0] == 0
    trained(algorithm, env_id, normalised=False, **layers(nn.ReLU, 8))
    status, _, error = cli(*CONVERT, env_id, *STATISTICS)
    assert (status, "trained without VecNormalize" in error, Path("policy.safetensors").exists()) == (2, True, False)


def test_the_conversion_checks_itself(cli, monkeypatch):
    trained(PPO)
    monkeypatch.setattr(from_sb3, "ACTIVATIONS", {"relu": nn.Tanh})
    assert "its actions would be off by" in cli(*CONVERT, ARENA, *STATISTICS)[2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tuned new.onnx --env Tag-v0", "tuned is the controller go-round"),
        ("learned+approach new.onnx --env Darumasan-v0", "the approach of learned+approach is the controller"),
        ("random new.onnx --env Tag-v0", "random is code"),
        ("learned new.onnx", "--env"),
        ("learned new.pt --env Tag-v0", "an .onnx file"),
        ("learned old.onnx --env Tag-v0", "old.onnx exists"),
        ("learned new.onnx --env Tag-v0 --vecnormalize old.zip", "--vecnormalize is for"),
        ("old.onnx new.onnx", "does not read it"),
        ("old.zip new.onnx", "give --env"),
        ("old.zip new.onnx --env Tag-v0", "cannot be read as a Stable-Baselines3 model"),
        ("none.zip new.onnx --env Tag-v0", "none.zip: No such file"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(cli, line, cause):
    for name in ("old.onnx", "old.zip"):
        Path(name).write_text("mine")
    status, _, error = cli("export", *line.split())
    assert (status, cause in error) == (2, True), error
    assert [path.read_text() for path in Path().iterdir()] == ["mine", "mine"]
