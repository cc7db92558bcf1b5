"""What users' programs are written against: the public names, the commands' flags, and the fields of their JSON.

Only the fields are read, since the shipped policies may improve. Each runs among the samples; see frozen.py.
"""

import inspect
import json
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

import cv2
import numpy as np
from typer.main import get_command

import asobi.perception
from asobi.cli.main import app, main
from tests.support.helpers import TINY


def run(line):
    with redirect_stdout(StringIO()) as output:
        assert main(line.split()) == 0
    return output.getvalue()


def told(line):
    return json.loads(run(f"{line} --json"))


def told_by_line(line):
    return [json.loads(one) for one in run(f"{line} --json").splitlines()]


def _fullest(values):
    return max(map(_keys, values), key=lambda keys: len(str(keys)))


def _keys(value):
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return {"each": _fullest(value)}
    return {key: _keys(own) for key, own in value.items()} if isinstance(value, dict) else None


def _fields(line):
    return _fullest(told_by_line(line))


def _parameters(function):
    """With its place, for each that can be given by place."""
    parameters = enumerate(inspect.signature(function).parameters.values())
    return {one.name: place if one.kind <= one.POSITIONAL_OR_KEYWORD else None for place, one in parameters}


def _members(thing):
    if inspect.isfunction(thing):
        return _parameters(thing)
    own = {name: one for name, one in vars(thing).items() if name == "__init__" or not name.startswith("_")}
    own = {name: one for name, one in own.items() if getattr(one, "__module__", None) != "typing"}
    methods = {name: _parameters(one) if inspect.isfunction(one) else None for name, one in own.items()}
    return dict.fromkeys(inspect.get_annotations(thing)) | methods


def names():
    modules = asobi, asobi.perception
    return {f"{one.__name__}.{name}": _members(getattr(one, name)) for one in modules for name in one.__all__}


def flags(command=None):
    command = command or get_command(app)
    own = {flag: None for one in command.params for flag in (*one.opts, *one.secondary_opts) if flag.startswith("-")}
    return own | {name: flags(one) for name, one in getattr(command, "commands", {}).items()}


def benched(more):
    run(f"bench TagArena-v0 --no-clips --jobs 1 --policy network.safetensors --out bench {more}")
    columns = Path("bench/episodes/TagArena-v0.csv").read_text().partition("\n")[0].split(",")
    return _keys(json.loads(Path("bench/results.json").read_text())) | {"episodes.csv": dict.fromkeys(columns)}


def faceless():
    video = cv2.VideoWriter("blank.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 64))
    for _ in range(30):
        video.write(np.zeros((64, 64, 3), np.uint8))
    video.release()
    return _fields("perceive vitals blank.avi")


def dived():
    run("deploy goalie.toml keyframes --env GoalieDive-v0 --emulate --record dive.mcap")
    return _fields("replay dive.mcap keyframes")


_TRAIN = " ".join(map(str, ("train Tag-v0", *TINY)))
_LINES = {
    "list": "list",
    "eval": "eval Tag-v0 go-round --episodes 2",
    "train": _TRAIN,
    "train-seeds": f"{_TRAIN} --seeds 1 --jobs 1",
    "tune": "tune Tag-v0 --trials 1 --episodes 2 --jobs 1",
    "collect": "collect tag.mcap --id frozen-v0 --out datasets",
    "rig-check": "rig check tag.toml --emulate",
    "rig-calibrate": "rig calibrate tag.toml touch --emulate",
    "deploy": "deploy tag.toml go-round --emulate --set path=curve",
    "perceive-people": "perceive people tag.mcap",
    "perceive-freeze": "perceive freeze darumasan.mcap --start 0",
    "fit-strokes": "fit strokes clips.npz",
}
SURFACE = {
    "names": names,
    "flags": flags,
    "bench": partial(benched, "--episodes 4"),
    "bench-in-full": partial(benched, "--episodes 1 --backend bullet --sweep noise=0,1 --papers"),
    "perceive-vitals": faceless,
    "replay-dive": dived,
    **{name: partial(_fields, line) for name, line in _LINES.items()},
}
