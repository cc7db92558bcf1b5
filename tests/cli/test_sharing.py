"""What a user moves or sends on opens there, and holds nothing about their machine or their bystanders."""

import json
import os
import shutil
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
import torch
from pydantic import BaseModel
from rosbags.highlevel import AnyReader
from safetensors.numpy import save_file

import asobi
from asobi.core.privacy import RIG_FILE_SETTINGS
from asobi.core.registry import SHIPPED_POLICIES
from asobi.policies.file import read_contents
from asobi.rigs.file import FilePath
from asobi.rigs.goalie import OP3_URDF
from asobi.rigs.keyframes import DEFAULT_KEYFRAMES
from tests.support import ROOT
from tests.support.helpers import TINY, contents_below, python, write_tracks

SAMPLES = ROOT / "tests/frozen/files"
SECRETS = ("/dev/serial/by-id/usb-A1B2", "192.0.2.7")
SHOT = "--set", "distance=2", "--set", "speed=2.5", "--set", "linger=0.5"
TETRAHEDRON = "v 0 0 0\nv .01 0 0\nv 0 .01 0\nv 0 0 .01\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture
def mine(cli, tmp_path):
    """A folder of a user's input files."""
    (folder := tmp_path / "home-of-anna").mkdir()
    for name in ("tracks.csv", "balls.csv", "emotion.json", "skill.safetensors", "shots.csv", "clips.npz"):
        shutil.copy(SAMPLES / name, folder)
    shutil.copy(SHIPPED_POLICIES / "PingPong-v0-tuned.safetensors", folder / "returner.safetensors")
    shutil.copy(SHIPPED_POLICIES / "Tag-v0-tuned.safetensors", folder / "teacher.safetensors")
    (folder / "meshes").mkdir()
    (folder / "meshes/nose.obj").write_text(TETRAHEDRON)
    nose = '<collision><geometry><mesh filename="package://robot/meshes/nose.obj"/></geometry></collision>'
    (folder / "own.urdf").write_text(
        OP3_URDF.read_text("utf-8").replace("<collision>", f"{nose}<collision>", 1), "utf-8"
    )
    shutil.copy(DEFAULT_KEYFRAMES, folder / "own.toml")
    body = 'body = {urdf = "own.urdf", keyframes = "own.toml"}'
    (folder / "goalie.toml").write_text(f'format = 1\ngame = "goalie"\n{body}\nbus.port = "{SECRETS[0]}"')
    ports = f'base.port = "{SECRETS[0]}"\nlidar.port = "{SECRETS[1]}:10940"\nlidar.topic = "/front/scan"'
    (folder / "tag.toml").write_text(f'format = 1\ngame = "tag"\n{ports}')
    return folder


def leaks(folder, mine):
    """The files that hold a device, an address, or a path to the user's folder or to the installation."""
    files = contents_below(folder)
    assert files
    secrets = [secret.encode() for secret in (*SECRETS, mine.name, str(ROOT))]
    return [(path, secret) for path, contents in files.items() for secret in secrets if secret in contents]


def settings(model, *names):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from settings(type(field.default), *names, name)
        else:
            yield (*names, name), field


def test_every_setting_of_a_rig_that_names_a_file_is_known_as_one(entry):
    for names, field in settings(type(gym.make(entry.id).unwrapped.batch.task.options)):
        if names[0] == "rig":
            assert (names[-1] in RIG_FILE_SETTINGS) == (FilePath.__metadata__[0] in field.metadata), names


@pytest.mark.parametrize(
    "words",
    [
        "Tag-v0 --set tracks={0}/tracks.csv --rig {0}/tag.toml",
        "PingPong-v0 --set balls={0}/balls.csv",
        "Goalie-v0 --rig {0}/goalie.toml",
        "PingPongRally-v0 --set emotion={0}/emotion.json --set skill={0}/skill.safetensors "
        "--set returner={0}/returner.safetensors",
    ],
    ids=lambda words: words.split()[0],
)
def test_a_run_resumes_alike_after_it_is_moved_and_its_input_files_are_gone(cli, mine, words):
    env, *more = words.format(mine).split()
    assert cli("train", env, *TINY, *more, "--out", "run")[0] == 0
    assert not leaks("run", mine)
    shutil.copytree("run", "moved")
    assert cli("train", env, *more, "--out", "run", "--resume", "--steps", 1024)[0] == 0
    shutil.rmtree(mine)
    assert cli("train", env, "--out", Path("moved").resolve(), "--resume", "--steps", 1024)[0] == 0
    stayed, moved = (read_contents(Path(folder, "policy.safetensors")) for folder in ("run", "moved"))
    assert moved[0].training.steps == 1024
    np.testing.assert_equal(moved[1], stayed[1])


def test_a_run_is_not_resumed_with_another_file_of_the_same_name(cli, mine):
    words = "train", "Tag-v0", *TINY, "--set", f"tracks={mine}/tracks.csv", "--out", "run", "--resume"
    assert cli(*words)[0] == 0
    write_tracks(mine / "tracks.csv", [(0, 1, 0, 0), (5, 1, 4, 0)])
    assert "the run to resume has tracks=tracks.csv (SHA-256" in cli(*words)[2]


def test_a_run_of_two_stages_goes_on_to_the_second_after_it_is_moved(cli, mine, monkeypatch):
    monkeypatch.setattr("asobi.train.algorithms.imitation.UPDATES", 5)
    monkeypatch.setattr("asobi.train.algorithms.imitation.ROUND_STEPS", 5)
    words = "--steps", 2048, "--seed", 3, "--param", "envs=16", "--param", "lessons=1"
    words += "--set", f"emotion={mine}/emotion.json"
    assert cli("train", "PingPongRally-v0", *words, "--out", mine / "run")[0] == 0
    assert not leaks(mine / "run", mine)
    expected = read_contents(mine / "run/policy.safetensors")[1]
    shutil.copytree(mine / "run", "whole")
    assert cli("train", "PingPongRally-v0", *words, "--out", "whole", "--resume")[0] == 0
    shutil.copytree(mine / "run/stage-1", "moved/stage-1")
    shutil.rmtree(mine)
    assert cli("train", "PingPongRally-v0", "--out", "moved", "--resume")[0] == 0
    np.testing.assert_equal(read_contents(Path("moved/policy.safetensors"))[1], expected)


def test_a_first_format_run_finds_its_invented_people_in_its_own_folder(cli, mine):
    Path("moved").mkdir()
    contents = torch.load(ROOT / "tests/frozen/files/run-with-inputs/checkpoint.pt")
    contents["run"]["options"]["tracks"] = "runs/Tag-v0/invented-people.csv"
    torch.save(contents | {"format": 1}, "moved/checkpoint.pt")
    shutil.copy(mine / "tracks.csv", "moved/invented-people.csv")
    assert cli("train", "Tag-v0", "--out", "moved", "--resume", "--steps", 10_000)[0] == 0


def test_a_run_of_a_users_own_game_keeps_the_file_that_its_option_names(tmp_path):
    game = (ROOT / "examples/new_game.py").read_text("utf-8")
    head, found, tail = game.partition("class Options(Keywords):\n")
    assert found
    (tmp_path / "my_game.py").write_text(f'{head}{found}    maze: __import__("pathlib").Path | None = None\n{tail}')
    (tmp_path / "maze.txt").write_text("walls")
    code = """
from pathlib import Path
from asobi.envs.input_files import input_files
print(input_files("Catch-v0", {"maze": "maze.txt"}))
"""
    done = python(code, cwd=tmp_path, env=os.environ | {"ASOBI_GAMES": "my_game"})
    assert done.stdout == "{'inputs/maze/maze.txt': b'walls'}\n"


def test_a_search_resumes_after_its_files_are_moved(cli, mine):
    def search(folder):
        words = "--trials", 1, "--episodes", 2, "--jobs", 1, "--resume", "--init", folder / "teacher.safetensors"
        return cli("tune", "Tag-v0", *words, "--rig", folder / "tag.toml", "--set", f"tracks={folder}/tracks.csv")[0]

    assert search(mine) == 0
    assert not leaks("runs", mine)
    Path("runs/Tag-v0-tuned.safetensors").unlink()
    assert search(mine.rename("elsewhere")) == 0


def replayed(cli, *words):
    status, output, error = cli("replay", *words, "jump-rule", "--json")
    assert status == 0, error
    return [json.loads(line) for line in output.splitlines()]


def topics(path):
    with AnyReader([Path(path)]) as reader:
        return set(reader.topics)


def test_a_goalies_recording_replays_alike_with_no_frames_and_without_the_rigs_files(cli, mine):
    deploy = "deploy", mine / "goalie.toml", "jump-rule", "--emulate", *SHOT
    assert "give a file to record to" in cli(*deploy, "--frames")[2]
    assert cli(*deploy, "--record", "sent/plain.mcap")[0] == 0
    assert cli(*deploy, "--record", "sent/frames.mcap", "--frames")[0] == 0
    shutil.rmtree(mine)
    assert topics("sent/frames.mcap") - topics("sent/plain.mcap") == {"/camera/image"}
    assert Path("sent/plain.mcap").stat().st_size < 640 * 480 * 3 / 4
    assert Path("sent/frames.mcap").stat().st_mode & 0o777 == 0o600
    steps = replayed(cli, "sent/plain.mcap")
    assert steps == replayed(cli, "sent/frames.mcap") and any(step["ball"] for step in steps)
    assert all(step["command"] == step["recorded"] for step in steps[:-1]) and steps[-2]["recorded"]["moving"]
    assert cli("collect", Path("sent/plain.mcap").resolve(), "--out", "sent")[0] == 0
    assert not leaks("sent", mine)


def test_a_first_format_recording_takes_its_files_from_the_users_rig(cli, mine):
    old = (SAMPLES / "goalie.mcap").read_bytes()
    roomy = b'"body": {"urdf": "", "keyframes": "", "pad_stiffness": 3000.0, '
    assert roomy in old
    Path("old.mcap").write_bytes(old.replace(roomy, b'"body": {"keyframes": "/gone/own.toml", '.ljust(len(roomy))))
    assert "name that file yourself, with --rig FILE" in cli("replay", "old.mcap")[2]
    assert replayed(cli, "--rig", mine / "goalie.toml", "old.mcap") == replayed(cli, SAMPLES / "goalie.mcap")
    assert cli("collect", "old.mcap", "--rig", mine / "goalie.toml", "--out", "datasets")[0] == 0


def test_a_dataset_recovers_its_environment_after_it_is_moved(cli, mine, monkeypatch):
    words = "--episodes", 1, "--rig", mine / "tag.toml", "--set", f"tracks={mine}/tracks.csv", "--out", "made"
    assert cli("collect", "Tag-v0", mine / "teacher.safetensors", *words, "--id", "ours/tag-v0")[0] == 0
    assert not leaks("made", mine)
    shutil.rmtree(mine)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("made").rename("moved").resolve()))
    dataset = minari.load_dataset("ours/tag-v0")
    (about,) = dataset.storage.get_episode_metadata([0])
    env = dataset.recover_environment()
    observations = [env.reset(seed=about["seed"])[0], *(env.step(action)[0] for action in dataset[0].actions)]
    np.testing.assert_array_equal(observations, dataset[0].observations)


def test_policies_and_models_keep_their_settings_but_no_address_or_absolute_path(cli, mine):
    rig = json.dumps({"base": {"port": SECRETS[0]}, "lidar": {"topic": "/front/scan"}})
    for line in (
        f"export baseline sent/a.safetensors --env Tag-v0 --rig {mine}/tag.toml --set tracks={mine}/tracks.csv",
        f"export baseline sent/b.safetensors --env Tag-v0 --set rig.lidar.port={SECRETS[1]} --set rig.lidar.topic=/a/b",
        f"export baseline sent/c.safetensors --env Tag-v0 --set rig={rig.replace(' ', '')}",
        f"fit separator {mine}/shots.csv --set=rig.bus.port={SECRETS[0]} --out sent/d.safetensors",
        f"fit strokes {mine}/clips.npz --model {mine}/skill.safetensors --out sent/e.safetensors",
    ):
        assert cli(*line.split())[0] == 0
    assert not leaks("sent", mine)
    first, second, third = (read_contents(Path(f"sent/{name}.safetensors"))[0] for name in "abc")
    assert first.command.endswith("--rig tag.toml --set tracks=tracks.csv")
    assert second.command.endswith("--env Tag-v0 --set rig.lidar.topic=/a/b")
    assert first.options["rig"]["lidar"]["topic"] == "/front/scan" and "/front/scan" in third.command


def test_exporting_an_old_policy_file_leaves_its_addresses_and_paths_behind(cli, mine):
    header, arrays = read_contents(SHIPPED_POLICIES / "Darumasan-v0-learned.safetensors")
    for own in (header, *header.composite.values()):
        own.options["rig"]["base"]["port"] = SECRETS[0]
        own.command = f"asobi export {mine}/judge.safetensors+{mine}/approach.safetensors both.safetensors"
    save_file(arrays, "old.safetensors", {"asobi": header.model_dump_json()})
    for name in ("new.onnx", "new.safetensors"):
        assert cli("export", "old.safetensors", f"sent/{name}")[0] == 0
    assert not leaks("sent", mine)
    assert " judge.safetensors+approach.safetensors " in read_contents(Path("sent/new.safetensors"))[0].command


def test_reports_tell_entries_apart_without_addresses_or_absolute_paths(cli, mine):
    for name in "ab":
        (mine / name).mkdir()
        shutil.copy(SHIPPED_POLICIES / "Tag-v0-tuned.safetensors", mine / name / "policy.safetensors")
        shutil.copy(mine / "tracks.csv", mine / name)
    words = "--episodes", 2, "--rig", mine / "tag.toml", "--set", f"tracks={mine}/tracks.csv", "--json"
    entries = [f"--policy={mine}/{name}/policy.safetensors" for name in "ab"]
    more = "--sweep", f"tracks={mine}/a/tracks.csv,{mine}/b/tracks.csv", "--no-clips", "--jobs", 1, "--out", "sent/one"
    (found,) = json.loads(cli("bench", "Tag-v0", *words, *entries, *more)[1])["environments"]
    assert [row["runs"] for row in found["policies"][-2:]] == [["a/policy.safetensors"], ["b/policy.safetensors"]]
    assert list(found["policies"][0]["sweep"]) == ["a/tracks.csv", "b/tracks.csv"]
    left_out = "TagArena-v0", "--episodes", 1, "--set", "observation=lidar", "--no-clips", "--jobs", 1
    assert "learned is left out" in cli("bench", *left_out, "--out", "sent/two")[2]
    Path("sent/eval.json").write_text(cli("eval", "Tag-v0", mine / "teacher.safetensors", *words)[1])
    assert not leaks("sent", mine)
    result = asobi.evaluate("Tag-v0", "tuned", 1, tracks=mine / "tracks.csv")
    assert result.options["tracks"] == str(mine / "tracks.csv"), "a program can still make the environment from it"
