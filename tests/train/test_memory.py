"""Policies with memory: trained by our PPO or converted from Stable-Baselines3, stored, exported and deployed."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import asobi
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.file import read_contents, write_contents
from asobi.train.algorithms import make_recipe
from asobi.train.algorithms.memory import Memory, Sequences
from asobi.train.algorithms.mirror import Mirror
from asobi.train.algorithms.ppo import Ppo, make_envs
from tests.support.helpers import TINY, python, results_by_policy

ARENA = "TagArena-v0"
POLICY = "run/policy.safetensors"


def trained_ppo(**parameters):
    """After a few large updates, so that its memory has an effect."""
    small = {"envs": 32, "network": (16, 16), "batch_size": 128, "memory": 8, "learning_rate": 0.02}
    recipe = make_recipe("ppo", small | parameters)
    ppo = Ppo(make_envs(ARENA, {}, recipe.envs), recipe, 0, -0.5)
    for _ in range(4):
        ppo.update(ppo.play(), 1.0)
    return ppo


def test_the_layer_is_torchs_lstm_and_forgets_where_an_episode_begins():
    torch.manual_seed(0)
    ours = Memory(3, 5)
    theirs = torch.nn.LSTM(3, 5)
    theirs.weight_ih_l0.data, theirs.weight_hh_l0.data = (
        part.clone() for part in ours.gates.weight.data.split([3, 5], 1)
    )
    theirs.bias_ih_l0.data = ours.gates.bias.data
    theirs.bias_hh_l0.data.zero_()
    inputs = torch.randn(6, 2, 3)
    continues = torch.ones(6, 2)
    continues[4] = 0
    outputs = ours(inputs.flatten(0, 1), Sequences(torch.zeros(2, 10), continues)).view(6, 2, 8)
    torch.testing.assert_close(outputs[..., 3:], torch.cat([theirs(inputs[:4])[0], theirs(inputs[4:])[0]]))


def test_an_update_sees_the_outputs_that_the_rollout_had():
    ppo = trained_ppo(rollout=40)
    rollout = ppo.play()
    minibatch = ppo._minibatches()[0]
    columns = minibatch[: len(minibatch) // 40]
    sequences = Sequences(rollout.memory.state[columns], rollout.memory.continues[:, columns])
    assert rollout.memory.state.any() and not sequences.continues.all()
    again = ppo._forward(ppo.actor, rollout.observations[:-1].flatten(0, 1)[minibatch], sequences)
    torch.testing.assert_close(again, rollout.outputs.flatten(0, 1)[minibatch], atol=1e-4, rtol=0)


def test_the_stored_network_acts_as_the_actor_remembers_and_keeps_its_symmetry():
    ppo = trained_ppo(mirror=True)
    network = ppo.network()
    env = make_batch_env(ARENA, 4, "fast", {})
    mirror = Mirror.of(env.batch.task.observation_layout, env.batch.task)
    observations, _ = env.reset(seed=0)
    sequences = Sequences(torch.zeros(4, 16), torch.ones(1, 4))
    state = mirrored_state = None
    for _ in range(8):
        actions, state = network.predict(observations, state)
        outputs = ppo._forward(ppo.actor, ppo.normalised(observations), sequences)
        assert actions == pytest.approx(outputs.detach().clamp(-1, 1).numpy(), abs=1e-4)
        image, mirrored_state = network.predict(observations[:, mirror.sources] * mirror.signs.numpy(), mirrored_state)
        assert image == pytest.approx(actions * (1, -1), abs=1e-3)
        observations = env.step(actions)[0]
    fresh, _ = network.predict(observations)
    partly, _ = network.predict(observations, state, np.array([True, True, False, False]))
    assert (partly[:2] == fresh[:2]).all() and (partly[2:] != fresh[2:]).any()


def assert_same_in_onnx(cli, env_id, path, steps=40):
    assert cli("export", path, "policy.onnx")[0] == 0
    onnx.checker.check_model("policy.onnx", full_check=True)
    session = onnxruntime.InferenceSession("policy.onnx")
    env = make_batch_env(env_id, 3, "fast", {})
    policy = asobi.load_policy(path, env)
    observations, _ = env.reset(seed=0)
    state = None
    their_state = np.zeros((3, session.get_inputs()[1].shape[1]))
    for _ in range(steps):
        actions, state = policy.predict(observations, state)
        theirs, their_state = session.run(["action", "next_state"], {"observation": observations, "state": their_state})
        assert theirs == pytest.approx(actions, abs=1e-6)
        observations = env.step(actions)[0]


def test_a_recurrent_policy_resumes_is_benchmarked_and_exports(cli):
    words = "train", ARENA, *TINY, "--param", "memory=8", "--param", "critic=state", "--out", "run"
    assert cli(*words)[0] == cli(*words, "--resume", "--steps", 4096)[0] == 0
    assert read_contents(Path(POLICY))[0].format == 2
    rows = results_by_policy(
        cli("bench", ARENA, "--policy", "a=run", "--episodes", 4, "--no-clips", "--jobs", 1, "--json")[1]
    )
    assert rows["a"]["training"].endswith("with memory, true state for the critic")
    assert_same_in_onnx(cli, ARENA, POLICY)


def test_a_recurrent_part_of_the_whole_game_starts_each_turn_afresh_in_onnx(cli):
    assert cli("train", "DarumasanJudge-v0", *TINY, "--param", "memory=4", "--out", "run")[0] == 0
    assert cli("export", f"{POLICY}+learned", "whole.safetensors", "--env", "Darumasan-v0")[0] == 0
    assert_same_in_onnx(cli, "Darumasan-v0", "whole.safetensors", steps=250)


def test_a_recurrent_policy_of_ranges_plays_on_the_emulated_robot_without_torch(cli, tmp_path):
    assert cli("train", ARENA, *TINY, "--param", "memory=8", "--set", "observation=lidar", "--out", "run")[0] == 0
    Path("tag.toml").write_text(cli("rig", "new", "tag")[1])
    code = f"""
from asobi.cli.main import main
assert main("deploy tag.toml {POLICY} --emulate --set observation=lidar --json".split()) == 0
assert "torch" not in sys.modules
"""
    assert json.loads(python(code, cwd=tmp_path).stdout)["episodes"] == 1


def test_a_file_whose_memory_has_the_wrong_shape_is_refused(cli):
    assert cli("train", ARENA, *TINY, "--param", "memory=8", "--out", "run")[0] == 0
    header, arrays = read_contents(Path(POLICY))
    write_contents(Path("cut.safetensors"), header, arrays | {"memory.0.bias": arrays["memory.0.bias"][:-4]})
    assert "arrays do not lead" in cli("eval", ARENA, "cut.safetensors")[2]


def stacked(envs):
    return VecFrameStack(envs, 3)


LSTM = {"n_steps": 8, "batch_size": 32, "policy_kwargs": {"lstm_hidden_size": 12, "n_lstm_layers": 2}}


@pytest.mark.parametrize(
    ("env_id", "algorithm", "wrappers", "keywords"),
    [
        (ARENA, RecurrentPPO, [VecNormalize], LSTM),
        ("Goalie-v0", RecurrentPPO, [stacked], LSTM),
        (ARENA, PPO, [VecNormalize, stacked], {"n_steps": 16}),
        (ARENA, PPO, [stacked, VecNormalize], {"n_steps": 16}),
        ("Goalie-v0", DQN, [stacked], {"buffer_size": 200, "learning_starts": 20}),
    ],
)
def test_a_converted_model_acts_as_it_does_inside_its_wrappers(cli, env_id, algorithm, wrappers, keywords):
    raw = envs = asobi.make_sb3_vec(env_id, 4, max_episode_steps=12)
    for wrapper in wrappers:
        envs = wrapper(envs)
    model = algorithm("MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy", envs, 0.01, seed=0, **keywords)
    model.learn(64).save("model.zip")
    flags = []
    if normaliser := model.get_vec_normalize_env():
        normaliser.training = False
        normaliser.save("statistics.pkl")
        flags = ["--vecnormalize", "statistics.pkl"]
    status, _, error = cli("export", "model.zip", "policy.safetensors", "--env", env_id, *flags)
    assert status == 0, error

    policy = asobi.load_policy("policy.safetensors", env_id)
    observations = envs.reset()
    starts = np.ones(4, bool)
    our_state = their_state = None
    for _ in range(30):
        theirs, their_state = model.predict(observations, their_state, starts, deterministic=True)
        ours, our_state = policy.predict(raw.unwrapped.batch.task.observations.flat, our_state, starts)
        assert ours == pytest.approx(theirs, abs=1e-4)
        observations, _, starts, _ = envs.step(theirs)
    assert_same_in_onnx(cli, env_id, "policy.safetensors")


def test_a_symmetric_actor_with_memory_starts_by_imitating_and_goes_on_from_its_own_file(cli, monkeypatch):
    monkeypatch.setattr("asobi.train.algorithms.imitation.UPDATES", 5)
    monkeypatch.setattr("asobi.train.algorithms.imitation.ROUND_STEPS", 5)
    words = "train", ARENA, *TINY, "--param", "memory=4"
    assert cli(*words, "--init", "tuned", "--out", "run")[0] == 0
    assert cli(*words, "--init", POLICY, "--param", "learning_rate=1e-9", "--out", "next")[0] == 0
    first, second = (read_contents(Path(folder, "policy.safetensors"))[1] for folder in ("run", "next"))
    assert second["memory.0.weight"] == pytest.approx(first["memory.0.weight"], abs=1e-6)
