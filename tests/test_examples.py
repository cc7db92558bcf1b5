"""The examples of using asobi with your own code, each at a small size."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
import pytest

import asobi
from tests.support import ROOT
from tests.support.helpers import mean, python, results_by_policy

EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def in_reach(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


@pytest.fixture
def example(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_tables_lead_to_examples():
    listed = set(re.findall(r"\]\(([\w.]+)/?\)", (EXAMPLES / "README.md").read_text("utf-8")))
    assert listed and listed <= {path.name for path in EXAMPLES.iterdir()}


def test_plain_sb3_leaves_a_policy_file(example):
    assert "success" in example("plain_sb3.py", "--steps", 1)
    asobi.load_policy("runs/sb3/policy.safetensors", "TagArena-v0")


def test_the_single_file_ppo_learns_and_what_it_saves_plays_the_same(example):
    before, after = map(float, re.findall(r"([\d.]+)%", example("ppo.py", "--steps", 200_000)))
    assert after > before + 5
    assert 100 * mean(asobi.evaluate("TagArena-v0", "examples.ppo:load", 500), "success") == pytest.approx(after)


def test_the_controller_beats_chance():
    ours, chance = (asobi.evaluate("Tag-v0", name, 200) for name in ("examples.own_controller:DriveBy", "random"))
    assert ours.metrics["success"].low > 0.5 > mean(chance, "success")


def test_the_added_reward_is_the_square_of_the_turn_rate(example):
    assert example("own_reward.py", "--steps", 1).count("turning at") == 2
    calm = runpy.run_path(str(EXAMPLES / "own_reward.py"))["Calm"]
    rewards = []
    for weight in (0.0, 0.5):
        (envs := calm(asobi.make_sb3_vec("TagArena-v0", 1, randomize=0), weight)).seed(0)
        envs.reset()
        rewards.append([envs.step(np.float32([[0, 1]]))[1][0] for _ in range(6)][-1])
    assert rewards[0] - rewards[1] == pytest.approx(0.5 * np.radians(110) ** 2, rel=0.02)  # the rig's top turn rate


def test_a_network_trains_on_pixels(example):
    assert "(48, 48, 3) uint8" in example("pixels.py", "--steps", 32, "--picture", "seen.png")
    first, *_, last = np.hsplit(cv2.imread("seen.png"), 3)
    assert (first != last).any()


def test_the_six_value_step_shows_that_the_baseline_costs_more_than_learned(example):
    baseline, learned = map(float, re.findall(r"cost ([\d.]+)", example("safety_gymnasium.py")))
    assert baseline > 2 * learned > 0


def test_the_planner_beats_tuned(example):
    planner, tuned = map(float, re.findall(r"([\d.]+)%", example("planning.py", "--episodes", 10, "--seed", 1)))
    assert planner > tuned


def test_a_users_driver_plays_and_is_supervised(cli):
    rig = EXAMPLES / "own_driver.toml"
    assert "speaks lines of text; battery 12.6 V" in cli("rig", "check", rig, "--emulate")[1]
    assert json.loads(cli("deploy", rig, "learned", "--emulate", "--json")[1])["metrics"]["success"]["mean"] == 1
    with gym.make("asobi/TagArena-v0", backend="robot", emulate=True, rig=rig) as env:
        env.reset(seed=0)
        env.unwrapped.batch.world.emulation.base.wire.trouble = "lost"
        with pytest.raises(asobi.AsobiError, match="base: it sends no odometry"):
            [env.step(np.float32([1, 0])) for _ in range(3)]


@pytest.mark.parametrize(
    ("driver", "cause"),
    [
        ("pioneer", "'arcos' or 'ros', or a driver"),
        ("none:Base", "cannot import"),
        ("tests.support.helpers:Constant", "no emulator"),
    ],
)
def test_a_wrong_driver_is_named(cli, driver, cause):
    Path("rig.toml").write_text(f'format = 1\ngame = "tag"\nbase.driver = "{driver}"')
    status, _, error = cli("deploy", "rig.toml", "baseline", "--emulate")
    assert (status, cause in error) == (2, True), error


NEW_GAME = """
import gymnasium as gym, asobi
from gymnasium.utils.env_checker import check_env
from asobi.cli.main import main
for line in [
    "list",
    "train Catch-v0 --steps 4096",
    "eval Catch-v0 runs/Catch-v0/policy.safetensors",
    "export runs/Catch-v0/policy.safetensors catch.onnx",
    "play Catch-v0 follow --episodes 1 --video catch.mp4",
]:
    assert main(line.split()) == 0, line
assert main("eval Catch-v0 learned".split()) == 2
check_env(gym.make("asobi/Catch-v0").unwrapped)
few, many, chance = (asobi.evaluate("Catch-v0", *how) for how in (("follow", 3), ("follow", 200), ("random", 200)))
assert few.episodes["miss"].tolist() == many.episodes["miss"][:3].tolist()
assert many.metrics["success"].low > chance.metrics["success"].high
"""


WITH_NEW_GAME = {"ASOBI_GAMES": "examples.new_game", "PYTHONPATH": str(ROOT)}


def test_a_new_game_works_with_the_commands(tmp_path):
    done = python(NEW_GAME, cwd=tmp_path, env=os.environ | WITH_NEW_GAME)
    assert "policies: random, follow (baseline)\n" in done.stdout and "unknown policy 'learned'" in done.stderr


@pytest.fixture
def catch(tmp_path):
    """Runs a command on the new game, beside a new `catch.toml`. Its own process keeps the game out of other tests."""

    def run(line):
        command = [sys.executable, "-m", "asobi", *line.split()]
        variables = os.environ | WITH_NEW_GAME
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=1200)
        assert "Traceback" not in done.stderr, done.stderr
        return done.returncode, done.stdout, done.stderr

    (tmp_path / "catch.toml").write_text(run("rig new catch")[1], "utf-8")
    return run


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def test_a_new_games_robot_is_checked_commissioned_and_plays_as_in_simulation(catch):
    assert catch("rig check catch.toml --emulate")[1].split()[:2] == ["cart", "ok"]
    checks = json.loads(catch("rig commission catch.toml --emulate --json")[1])["checks"]
    assert {check["check"]: check["ok"] for check in checks} == {"stop key": True, "direction": True, "limits": True}
    on_robot, simulated = (
        json.loads(catch(f"{command} --episodes 10 --json")[1])["metrics"]["miss"]["mean"]
        for command in ("deploy catch.toml follow --emulate", "eval Catch-v0 follow")
    )
    assert on_robot == pytest.approx(simulated, abs=0.05)  # what the cart travels in one control period


def test_a_new_games_real_robot_is_refused_until_it_is_commissioned(catch, tmp_path):
    assert "the rig gives no cart.port" in catch("deploy catch.toml follow")[2]
    edit(tmp_path / "catch.toml", 'port = ""', f'port = "{tmp_path / "no-such-device"}"')
    status, _, error = catch("deploy catch.toml follow")
    assert status == 2 and "lacks 2 of its 2 checks" in error and error.endswith("run: asobi rig commission RIG\n")


def test_a_new_games_check_finds_a_wrong_sign_and_its_pass_lets_the_robot_play(catch, tmp_path):
    shutil.copy(tmp_path / "catch.toml", tmp_path / "true.toml")
    edit(tmp_path / "true.toml", "sign = 1", "sign = -1")
    assert "reverse cart.sign" in catch("rig commission catch.toml --emulate-as true.toml")[2]
    assert "will not move" in catch("deploy catch.toml follow --emulate-as true.toml")[2]
    edit(tmp_path / "catch.toml", "sign = 1", "sign = -1")
    assert catch("rig commission catch.toml --emulate-as true.toml")[0] == 0
    assert catch("deploy catch.toml follow --emulate-as true.toml")[0] == 0


def test_what_a_new_games_robot_lacks_is_named(catch, tmp_path):
    assert "a catch robot has nothing to calibrate" in catch("rig calibrate catch.toml wheel --emulate")[2]
    assert "CartType names no recorder" in catch("deploy catch.toml follow --emulate --record run.mcap")[2]
    assert not (tmp_path / "run.mcap").exists()


SUPERVISED_CART = """
import gymnasium as gym, pytest, asobi, examples.new_game
with gym.make("asobi/Catch-v0", backend="robot", emulate=True, speed_cap=0.3) as env:
    emulation = env.unwrapped.batch.world.emulation
    env.reset(seed=0)
    env.step([1.0])
    assert emulation.speed == 0.3
    emulation.clock.sleep(0.3)
    assert emulation.speed == 0
    with pytest.raises(asobi.AsobiError, match="policy: its next command"):
        env.step([1.0])
    env.reset(seed=0)
    emulation.wire.trouble = "lost"
    with pytest.raises(asobi.AsobiError, match="cart: it sends no reports"):
        [env.step([1.0]) for _ in range(5)]
"""


def test_a_new_games_robot_is_capped_and_stopped_for_a_late_policy_or_a_silent_device():
    python(SUPERVISED_CART)


def test_a_new_games_recipe_and_benchmark_terms_are_used(catch):
    assert catch("train Catch-v0")[0] == 0
    trained = "runs/Catch-v0/policy.safetensors"
    rows = results_by_policy(catch(f"bench Catch-v0 --policy {trained} --no-clips --jobs 1 --json")[1])
    assert set(rows) == {"random", "constant", "follow", trained} and rows[trained]["within_budget"]
    assert catch("bench Catch-v0 --hard --quick --no-clips --jobs 1")[0] == 0


def test_a_game_that_cannot_be_imported_is_named(cli, monkeypatch):
    monkeypatch.setenv("ASOBI_GAMES", "no_such_game")
    assert "cannot import no_such_game, which ASOBI_GAMES names" in cli("list")[2]
