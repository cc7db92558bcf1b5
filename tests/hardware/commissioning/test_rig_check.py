"""A rig, checked against an emulated robot that differs from it."""

import json
from pathlib import Path

import pytest

from asobi.rigs.file import rig_to_toml, rig_type


@pytest.fixture
def check(cli):
    def failures(game, believed, truly):
        for name, changes in {"believed": believed, "truly": truly}.items():
            Path(f"{name}.toml").write_text(rig_to_toml(rig_type(game).check(changes)), encoding="utf-8")
        status, output, _ = cli("rig", "check", "believed.toml", "--emulate-as", "truly.toml", "--json")
        found = {one["device"]: one["detail"] for one in json.loads(output)["devices"] if not one["ok"]}
        assert status == 2 * bool(found)
        return found

    return failures


def arms(left, right):
    return {"arms": {"port": "/dev/no-such-port", "left": {"id": left}, "right": {"id": right}}}


def test_a_wrong_id_is_named_with_the_one_that_answers(check):
    assert check("tag", arms(11, 12), arms(11, 12)) == {}
    assert check("tag", arms(11, 21), arms(11, 12)) == {
        "arms": "right arm (id 21) does not answer; the ids that do are 11, 12; the rig does not name 12"
    }


def test_the_goalies_board_is_not_taken_for_a_spare_servo(check):
    found = check("goalie", *({"joints": {"left_knee": {"id": number}}} for number in (43, 34)))
    assert found["bus"].startswith("left_knee (id 43)") and found["bus"].endswith("does not name 34")


def test_a_device_that_the_emulation_lacks_is_not_looked_for_on_its_real_port(check):
    found = check("darumasan", {"avatar": {"port": "/dev/no-such-port"}}, {"avatar": {"fitted": False}})
    assert list(found) == ["avatar"] and "no-such-port" not in found["avatar"]


@pytest.mark.parametrize("drivers", [("ros", "arcos"), ("arcos", "ros")], ids=str)
def test_another_driver_is_a_failure_of_that_device(check, drivers):
    assert list(check("tag", *({"base": {"driver": driver}} for driver in drivers))) == ["base"]


def test_a_robot_of_another_game_is_refused_and_plain_emulation_says_what_it_does_not_test(cli):
    for game in "tag", "goalie":
        Path(f"{game}.toml").write_text(cli("rig", "new", game)[1], encoding="utf-8")
    assert "is of a goalie robot" in cli("rig", "check", "tag.toml", "--emulate-as", "goalie.toml")[2]
    assert "ids are untested" in cli("rig", "check", "tag.toml", "--emulate")[2]
