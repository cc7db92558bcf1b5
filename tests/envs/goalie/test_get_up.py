"""Getting up, with the shipped motions and with those that `asobi fit get-up` finds."""

import json

import numpy as np
import pytest

from asobi.core.seeds import training_seed
from asobi.envs.goalie.get_up import BACK, FRONT, SIDE, lying_on, usable_keyframes
from asobi.envs.goalie.task import DiveTask
from asobi.rigs.file import read_rig
from asobi.rigs.goalie import GoalieRig
from asobi.rigs.keyframes import DEFAULT_KEYFRAMES, Keyframes
from asobi.train.tuning import get_up as search
from tests.support.goalie_bodies import TALL
from tests.support.goalie_dives import get_up_after_dives, get_up_on_emulated_robot

SEED = training_seed(0, "dev")
NEEDS_A_DIVE = {"aim": 0.6, "speed": 2.5, "distance": 2.5}


def test_the_way_in_which_it_lies_follows_from_the_up_direction():
    assert [lying_on(np.array(up)) for up in ((1, 0.3, 0), (-1, 0.3, 0), (0.3, -1, 0))] == [BACK, FRONT, SIDE]


def test_the_op3_gets_up_from_its_side_its_front_and_its_back():
    rig = GoalieRig()
    trials = search.try_get_up(rig, rig.read_keyframes(), "MuJoCo", 32, seed=1)
    assert all(trial.got_up for trial in trials) and sum(trial.got_up for trial in trials) >= 29


@pytest.mark.parametrize("policy", ["keyframes", "learned"])
def test_it_gets_up_after_a_dive_in_ten_seconds(policy):
    seconds = get_up_after_dives(policy, "fast", range(SEED, SEED + 6), **NEEDS_A_DIVE)
    assert len(seconds) == 6 and 3 < seconds.min() <= seconds.max() < 10


def test_it_gets_up_through_the_emulated_bus():
    [seconds] = get_up_on_emulated_robot("keyframes", range(SEED, SEED + 1), **NEEDS_A_DIVE)
    assert 3 < seconds < 10


@pytest.mark.parametrize("named_file", ["", str(DEFAULT_KEYFRAMES)], ids=["by default", "in a file that the rig names"])
def test_the_op3s_motions_are_not_played_on_a_robot_that_they_do_not_get_up(named_file):
    rig = read_rig(TALL)
    rig = rig.model_copy(update={"body": rig.body.model_copy(update={"keyframes": named_file})})
    keyframes = usable_keyframes(DiveTask(1, {"rig": rig}).motion_table)
    assert keyframes.dive and not (keyframes.get_up or keyframes.get_up_front or keyframes.get_up_back)


def test_a_search_writes_keyframes_only_if_they_get_the_robot_up(cli, tmp_path, monkeypatch):
    tiny = {"WIDE_SIGMAS": (0.01,), "MAX_WIDE_GENERATIONS": 1, "ROBUST_GENERATIONS": 1, "ROBUST_ROBOTS": 1}
    for name, value in (tiny | {"LYING_POSES": 8, "TRIED_ROBOTS": {"MuJoCo": 6}}).items():
        monkeypatch.setattr(search, name, value)
    monkeypatch.setattr("asobi.train.tuning.cmaes.POPULATION", 4)
    monkeypatch.setattr(search, "POPULATION", 4)
    assert "too few robots up" in cli("fit", "get-up", "--rig", TALL, "--out", "tall.toml")[2]
    assert not (tmp_path / "tall.toml").exists()
    monkeypatch.setattr(search, "MIN_REHEARSED_SHARE", 0)
    results = json.loads(cli("fit", "get-up", "--out", "own.toml", "--json")[1])["results"]
    found = Keyframes.read(tmp_path / "own.toml")
    assert sum(result["robots"] for result in results) == 6
    assert found.dive == GoalieRig().read_keyframes().dive and found.get_up_back["rise"].both["knee"] == 90
