"""`asobi train` with the recipes that made the shipped policies."""

import json
import shlex
from pathlib import Path

import asobi
from asobi.core.registry import SHIPPED_POLICIES
from asobi.policies.file import read_contents
from asobi.train import pipeline


def test_train_plans_what_made_each_shipped_policy(entry, tmp_path):
    legs = pipeline.plan(pipeline.Request(entry.id), tmp_path, resume=False)
    header = read_contents(SHIPPED_POLICIES / f"{entry.name}-learned.safetensors")[0]
    for part, made in (header.composite or {"": header}).items():
        run = next(leg.run for leg in legs if leg.folder == tmp_path / part)
        words = shlex.split(made.command)
        changes = dict(word.split("=") for flag, word in zip(words, words[1:], strict=False) if flag == "--param")  # noqa: RUF007
        recipe = pipeline.make_recipe(
            words[words.index("--algo") + 1], changes | {"steps": words[words.index("--steps") + 1]}
        )
        assert (run.recipe, bool(run.init)) == (recipe, "--init" in words)
        assert {name for name, one in run.options.items() if made.options.get(name, one) != one} <= {"tracks", "rig"}


def test_a_recipe_of_two_stages_shares_out_its_steps_and_resumes_only_as_it_began(cli, monkeypatch):
    monkeypatch.setattr("asobi.train.algorithms.imitation.UPDATES", 5)
    words = "train", "PingPongRally-v0", "--steps", 2048, "--param", "envs=16", "--param", "lessons=1", "--out", "run"
    assert "--steps 512 --seed 0 --init run/stage-1/policy" in json.loads(cli(*words, "--json")[1])["command"]
    assert "--steps 1536 " in read_contents(Path("run/stage-1/policy.safetensors"))[0].command
    assert cli(*words, "--resume")[0] == 0
    for name in ("policy.safetensors", "checkpoint.pt"):  # as if it had been killed in the first
        Path("run", name).unlink()
    assert "add --resume" in cli(*words)[2]
    assert "arguments that began" in cli(*words, "--resume", "--set", "noise=0")[2]
    assert cli(*words, "--resume")[0] == 0 and asobi.load_policy("run/policy.safetensors", "PingPongRally-v0")


def test_a_game_of_two_parts_trains_each_and_joins_them(cli, monkeypatch):
    monkeypatch.setattr("asobi.train.algorithms.imitation.UPDATES", 5)
    monkeypatch.setattr("asobi.train.algorithms.imitation.ROUND_STEPS", 5)
    assert cli("train", "Darumasan-v0", "--steps", 720, "--param", "envs=8", "--out", "run")[0] == 0
    header = read_contents(Path("run/policy.safetensors"))[0]
    assert [part.env for part in header.composite.values()] == ["asobi/DarumasanJudge-v0", "asobi/DarumasanApproach-v0"]
    assert asobi.load_policy("run/policy.safetensors", "Darumasan-v0")


def test_a_shipped_recipe_whose_teacher_cannot_play_says_what_to_do(cli):
    assert "--algo ppo to start from scratch" in cli("train", "TagArena-v0", "--set", "observation=lidar")[2]
