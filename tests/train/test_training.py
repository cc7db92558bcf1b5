import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import asobi
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.file import read_contents, write_policy
from asobi.train.algorithms import make_recipe
from asobi.train.algorithms.ppo import Ppo
from asobi.train.algorithms.sac import Sac
from asobi.train.checkpoint import read_checkpoint
from asobi.train.run import Run
from asobi.train.sb3_vec_env import TrainingVecEnv
from asobi.train.training import train
from tests.support import ROOT
from tests.support.helpers import forward_actions, mean, python

SMALL = {"envs": 32, "network": "32,32", "batch_size": 256}
SMALL_FLAGS = [word for name, value in SMALL.items() for word in ("--param", f"{name}={value}")]
PPO = "--algo", "ppo"
both_algorithms = pytest.mark.parametrize("algo", ["ppo", "sac"])


def new_learner(run, seed=0):
    env = make_batch_env(run.env, run.recipe.envs, "fast", run.options)
    return (
        Ppo([env], run.recipe, seed, -0.5) if run.algo == "ppo" else Sac(TrainingVecEnv(env), run.recipe, seed, False)
    )


@both_algorithms
@pytest.mark.parametrize("activation", ["relu", "tanh", "silu"])
def test_a_stored_policy_gives_the_trainers_actions_without_torch(tmp_path, algo, activation):
    learner = new_learner(Run.plan("TagArena-v0", algo, parameters={**SMALL, "activation": activation}))
    if algo == "ppo":
        learner.update(learner.play(), 1.0)
    else:
        learner.model.learn(10_500)
    with torch.no_grad():
        learner.actor[-1].weight *= 2 / learner.actor[-1].weight.norm()
    env = gym.make_vec("asobi/TagArena-v0", 100)
    env.reset(seed=0)
    observations = np.concatenate([env.step(actions)[0] for actions in forward_actions(0, 20, 100)])
    observations = np.vstack([observations, env.single_observation_space.low, env.single_observation_space.high])
    normalised = learner.normalised(observations).numpy()
    if algo == "ppo":
        expected = learner.actor(torch.as_tensor(normalised)).detach().numpy().clip(-1, 1)
    else:
        expected, _ = learner.model.predict(normalised, deterministic=True)
    assert np.abs(normalised).max() == 10 and np.abs(expected).max() > 0.9, "clipping and saturation must be tried"

    write_policy(tmp_path / "policy.safetensors", learner.network(), env.batch, "test")
    np.save(tmp_path / "observations.npy", observations)
    code = """
sys.modules["torch"] = None
import asobi, numpy
policy = asobi.load_policy("policy.safetensors", "TagArena-v0")
numpy.save("actions.npy", policy.predict(numpy.load("observations.npy"), None, deterministic=True)[0])
"""
    python(code, cwd=tmp_path)
    assert np.abs(np.load(tmp_path / "actions.npy") - expected).max() < 1e-5


def test_ppo_learns_from_scratch_and_leaves_its_files(cli, tmp_path):
    assert cli("train", "Tag-v0", *PPO, "--steps", 600_000, "--param", "envs=128", "--param", "batch_size=512")[0] == 0
    folder = tmp_path / "runs/Tag-v0"
    assert mean(asobi.evaluate("Tag-v0", folder / "policy.safetensors", 300), "success") > 0.3
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    curve = list(csv.DictReader((folder / "curve.csv").read_text().splitlines()))
    assert float(curve[-1]["return"]) > float(curve[0]["return"])
    assert len(EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("episode/success")) >= len(curve) - 1


def test_the_recorded_command_makes_the_same_policy_again(cli):
    cli(
        "train", "TagArena-v0", *PPO, "--steps", 4000, "--seed", 3, "--set", "players=2", *SMALL_FLAGS, "--out", "first"
    )
    header, first = read_contents(Path("first/policy.safetensors"))
    cli(*header.command.split()[1:], "--out", "second")
    cli(*header.command.split()[1:], "--out", "other", "--seed", 4)
    second, other = (read_contents(Path(f"{name}/policy.safetensors"))[1] for name in ("second", "other"))
    assert header.options["players"] == [2, 2]
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert not np.array_equal(first["observation.mean"], other["observation.mean"])


@both_algorithms
def test_imitation_starts_near_its_teacher(cli, algo):
    frozen = "--steps", 1, "--param", "envs=2", "--param", "learning_rate=1e-9", "--param", "network=64,64"
    assert cli("train", "Tag-v0", "--algo", algo, "--init", "go-round", *frozen, "--out", "run")[0] == 0
    assert mean(asobi.evaluate("Tag-v0", "run/policy.safetensors", 300), "success") > 0.7


@both_algorithms
def test_a_killed_run_resumes_with_its_optimiser_normalisation_and_steps(cli, tmp_path, algo):
    words = ["train", "Tag-v0", "--algo", algo, "--steps", "16384", "--out", "run", *SMALL_FLAGS]
    dies_while_saving = f"""
import os, torch
from asobi.cli.main import main
from asobi.train import monitor

def die(descriptor):
    os.truncate(descriptor, 100)
    os.kill(os.getpid(), 9)

def save(contents, file, whole=torch.save):
    whole(contents, file)
    if contents["learner"]["steps"] > 12_000:
        os.fsync = die

monitor.CHECKPOINT_INTERVAL, torch.save = 0.05 if {algo!r} == "sac" else 0, save
monitor.time.monotonic = iter(x / 100 for x in range(1, 10**7)).__next__
main({words})
"""
    assert subprocess.run([sys.executable, "-c", dies_while_saving], cwd=tmp_path).returncode == -signal.SIGKILL
    before = read_checkpoint(tmp_path / "run/checkpoint.pt")
    assert 11_000 < before.learner["steps"] <= 12_000
    restored = new_learner(before.run, seed=99)
    restored.restore(before.learner)
    states = [
        {**state, "parameters": without_settings(state["parameters"])} for state in (restored.state(), before.learner)
    ]
    torch.testing.assert_close(*states, rtol=0, atol=0)

    assert cli("train", "Tag-v0", "--out", "run", "--resume")[0] == 0
    cli(*words, "--out", "whole")
    resumed, whole = (read_checkpoint(tmp_path / name / "checkpoint.pt").learner for name in ("run", "whole"))
    assert resumed["steps"] == whole["steps"] == 16_384
    assert updates(resumed) == updates(whole) > updates(before.learner) > 0
    assert resumed["normalisation"]["count"] == pytest.approx(whole["normalisation"]["count"], abs=33)


def without_settings(parameters):
    return {name: part.get("state", part) for name, part in parameters.items()}


def updates(state):
    parameters = state["parameters"]
    return parameters.get("critic_optimiser", {}).get("steps") or parameters["critic.optimizer"]["state"][0]["step"]


def test_a_run_is_never_overwritten_or_quietly_changed(cli, tmp_path):
    words = ["train", "Tag-v0", *PPO, "--out", "run", *SMALL_FLAGS]
    cli(*words, "--steps", 1024)
    stored = (tmp_path / "run/checkpoint.pt").read_bytes()
    for more, cause in [
        ([], "add --resume"),
        (["--resume", "--steps", 100], "cannot be fewer"),
        (["--resume", "--seed", 1], "seed=0, not 1"),
        (["--resume", "--set", "latency=0.2"], "not 0.2"),
        (["--resume", "--param", "gamma=0.5"], "not 0.5"),
    ]:
        status, _, error = cli(*words, *more)
        assert (status, cause in error) == (2, True)
    assert (tmp_path / "run/checkpoint.pt").read_bytes() == stored
    assert cli(*words, "--resume", "--steps", 3072)[0] == 0
    assert read_checkpoint(tmp_path / "run/checkpoint.pt").learner["steps"] == 3072
    assert "--steps 3072" in read_contents(Path("run/policy.safetensors"))[0].command


def test_a_damaged_or_newer_checkpoint_is_refused(tmp_path):
    path = tmp_path / "checkpoint.pt"
    torch.save({"format": 99}, path)
    with pytest.raises(asobi.AsobiError, match="newer"):
        read_checkpoint(path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(asobi.AsobiError, match="truncated"):
        read_checkpoint(path)
    whole = (ROOT / "tests/frozen/files/ppo/checkpoint.pt").read_bytes()
    weights = read_checkpoint(ROOT / "tests/frozen/files/ppo/checkpoint.pt").learner["parameters"]["actor"]
    layer = weights["0.weight"].numpy().tobytes()
    path.write_bytes(whole.replace(layer, bytes(len(layer))))
    with pytest.raises(asobi.AsobiError, match="damaged"):
        read_checkpoint(path)


@both_algorithms
def test_a_huge_value_of_any_parameter_is_refused_by_name(cli, algo):
    for name, default in make_recipe(algo, {}):
        if not isinstance(default, bool | str):
            status, _, error = cli("train", "Goalie-v0", "--algo", algo, "--param", f"{name}={10**40}")
            assert (status, error.count("\n"), f"parameter {name}=" in error) == (2, 1, True), error
    assert not any(Path().iterdir())


def test_parameters_that_are_huge_together_get_one_line(cli, monkeypatch):
    error = cli("train", "Tag-v0", *PPO, "--param", "envs=100000", "--param", "rollout=100000")[2]
    assert "envs times rollout must be at most" in error
    assert "--seeds must be at most" in cli("train", "Tag-v0", *PPO, "--seeds", 10**12)[2]
    monkeypatch.setattr("asobi.train.algorithms.ppo.Ppo", lambda *_, **__: np.empty(2**60, np.uint8))
    assert "not enough memory" in cli("train", "Tag-v0", *PPO)[2]


def test_tuning_finds_better_parameters_and_writes_them_as_a_policy(cli):
    options = {"rig": {"base": {"acceleration": 0.4}}}
    status, output, _ = cli(
        "tune", "Tag-v0", "--trials", 40, "--episodes", 128, "--set", "rig.base.acceleration=0.4", "--json"
    )
    found = json.loads(output)
    assert (status, found["trials"], found["levelled_off"]) == (0, 40, False)
    tuned, paper = (asobi.evaluate("Tag-v0", name, **options) for name in (found["policy"], "go-round"))
    assert mean(tuned, "return") > mean(paper, "return")
    assert dict(asobi.load_policy(found["policy"], "Tag-v0").parameters) == found["parameters"]


def test_tuning_stops_when_it_levels_off(cli, monkeypatch):
    monkeypatch.setattr("asobi.train.tuning.tpe.PATIENCE", 3)
    found = json.loads(cli("tune", "Tag-v0", "--episodes", 32, "--json")[1])
    assert found["levelled_off"] and found["trials"] < 30


def test_tuning_a_trainer_prints_a_command_that_runs(cli):
    status, output, _ = cli("tune", "Tag-v0", "--algo", "ppo", "--steps", 100, "--trials", 2, "--episodes", 8)
    command = output.splitlines()[-1].split()
    assert (status, command[:2], "--param" in command) == (0, ["asobi", "train"], True)
    assert cli(*command[1:], "--steps", 100)[0] == 0


def test_an_imitated_actor_and_its_normalisation_are_held_while_the_critic_warms_up(tmp_path, monkeypatch):
    monkeypatch.setattr("asobi.train.algorithms.imitation.UPDATES", 5)
    monkeypatch.setattr("asobi.train.monitor.CHECKPOINT_INTERVAL", 0)
    stored = []
    run = Run.plan("Tag-v0", init="go-round", parameters={**SMALL, "rollout": 16, "steps": 40 * 512})
    train(run, tmp_path, lambda *_: stored.append(read_contents(tmp_path / "policy.safetensors")[1]))
    moved = [not np.array_equal(arrays["layers.0.weight"], stored[0]["layers.0.weight"]) for arrays in stored]
    assert moved == [False] * 3 + [True] * 38  # 5 % of 40 rollouts
    assert np.array_equal(stored[-1]["observation.mean"], stored[0]["observation.mean"])


def test_an_interrupted_run_keeps_its_work_and_resumes_with_part_of_a_nested_option(cli, tmp_path):
    def interrupt(steps, success):
        if steps >= 1024:
            raise KeyboardInterrupt

    run = Run.plan("Tag-v0", parameters={**SMALL, "steps": 2048}, options={"reward_weights": {"time": 0, "touch": 1}})
    with pytest.raises(KeyboardInterrupt):
        train(run, tmp_path / "run", interrupt)
    assert read_checkpoint(tmp_path / "run/checkpoint.pt").learner["steps"] == 1024
    assert cli("train", "Tag-v0", "--out", "run", "--resume", "--set", "reward_weights.time=0")[0] == 0


def test_a_diverged_run_says_so(cli):
    status, _, error = cli("train", "Tag-v0", *PPO, "--steps", 5000, *SMALL_FLAGS, "--param", "learning_rate=1e30")
    assert (status, "diverged" in error) == (2, True)
