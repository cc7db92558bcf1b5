"""Whole rallies on the emulated robot, with its senses failing, and in its two studies."""

import csv
import json
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.core.seeds import training_seed
from asobi.hardware.clock import SteppedClock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.ros.skeletons import RosSkeletons
from asobi.hardware.emulators.rosbridge import RosbridgeEmulator
from asobi.hardware.emulators.rosbridge.messages import MessageFormat
from asobi.hardware.emulators.rosbridge.nodes import SkeletonNode
from asobi.hardware.safety.operators import AutoOperator
from asobi.rigs.file import rig_to_toml
from asobi.rigs.parts import Ros
from asobi.rigs.pingpong import PingPongRig, SkeletonTrackers
from tests.support.sweeps import SMALL_RALLY

ENV = "asobi/PingPongRally-v0"
SEED = training_seed(0, "dev")
EASY = np.array([-0.5, -0.6])


def make(**options):
    return closing(gym.make(ENV, backend="robot", emulate=True, rig=SMALL_RALLY, **options))


@pytest.fixture
def rig(tmp_path):
    (path := tmp_path / "rig.toml").write_text(rig_to_toml(PingPongRig.check(SMALL_RALLY)))
    return path


def test_the_player_is_read_through_the_drivers_and_play_goes_on_without_face_or_skeleton_and_says_so():
    def play(exchanges):
        for _ in range(exchanges):
            env.step(EASY)
        return env.unwrapped.batch.task.observations.records[0].copy()

    said = []
    with make(level="super-advanced", tell=said.append) as env:
        env.reset(seed=SEED)
        world = env.unwrapped.batch.world
        person = env.unwrapped.batch.task.people[0]
        seen = play(5)
        assert (seen["seen"].item(), seen["signals"]["rally"], said) == ((1, 1, 1), 5, [])
        assert world.truth["ball"][["speed", "x"]].item(0) == pytest.approx((3.0, -0.27), abs=0.2)
        assert world.sensed["pulse"][0] == pytest.approx(world.truth["player"]["pulse"][0], abs=5)
        assert seen["skill"]["forehand"] == pytest.approx(person["forehand"], abs=1)
        world.emulation.camera.trouble = "stalled"
        world.emulation.bridge.unplug()
        seen = play(2)
        assert (seen["seen"].item(), seen["signals"]["rally"]) == ((0, 0, 0), 7)
        assert ["without the face (no new frame" in said[0], "without the skeleton (the connection" in said[1]] == [
            True
        ] * 2
        assert [remark.split(" in ")[0] for remark in world.remarks()] == ["no face", "no skeleton"]
        world.emulation.camera.trouble = None
        assert play(2)["seen"]["face"] == 1 and said[2:] == ["The face is back."]
        world.pingpong_world.emulation.cameras["left"].trouble = "unplugged"
        with pytest.raises(asobi.AsobiError, match="left: is unplugged"):
            play(1)
        assert not world.robot.supervisor.running


def test_a_drill_logs_swings_that_can_be_read_and_its_returns_can_be_replayed(cli, rig):
    options = "--set", "duration=12", "--drill", "anna.csv", "--record", "run.mcap", "--json"
    told = json.loads(cli("deploy", rig, "fixed", "--emulate", *options)[1])
    assert (told["env"], "motivation" in told["metrics"]) == (ENV, True)
    with rig.with_name("anna.csv").open() as file:
        swings = [row for row in csv.DictReader(file) if row["start"] != "nan"]
    assert len(swings) >= 2 and {float(swing["speed"]) for swing in swings} == {3.5}
    assert all(0.5 < float(swing["end"]) - float(swing["start"]) < 1.5 for swing in swings)
    assert cli("perceive", "swings", "anna.csv")[0] == 0
    steps = [json.loads(line) for line in cli("replay", "run.mcap", "planner", "--json")[1].splitlines()]
    early = [step for step in steps if step["t"] < 0.3 and step["recorded"]]
    assert [step["command"] for step in early] == [pytest.approx(step["recorded"], abs=1e-4) for step in early] != []
    assert "exists" in cli("deploy", rig, "fixed", "--emulate", "--drill", "anna.csv")[2]


def test_a_questionnaire_has_a_row_for_each_rally_and_is_asked_at_rest(tmp_path):
    with make(level="beginner", operator=AutoOperator(), questionnaire=tmp_path / "anna.csv") as env:
        env.reset(seed=SEED)
        world = env.unwrapped.batch.world
        moving = []
        replies = iter([7, -1, 2])
        world.robot.operator.measure = lambda _: moving.append(world.robot.supervisor.running) or next(replies)
        for chosen in (-EASY * 2, (-1, 0), -EASY * 2, (-1, 0)):
            env.step(np.array(chosen, float))
        with pytest.raises(asobi.AsobiError, match="one player's"):
            env.reset()
    rows = np.loadtxt(tmp_path / "anna.csv", delimiter=",", skiprows=1)
    assert (rows[:, [0, 6, 7]].tolist(), moving) == ([[0, 0, 0], [1, -1, 2]], [False] * 3)


def test_rig_check_finds_the_face_and_the_skeletons(cli, rig):
    found = {one["device"]: one for one in json.loads(cli("rig", "check", rig, "--emulate", "--json")[1])["devices"]}
    assert found["face"]["detail"].endswith("it sees a face") and found["skeleton"]["ok"]


@pytest.mark.parametrize(
    ("joints", "scale", "confidence", "cause"),
    [(12, 1, 0.9, None), (17, 1, 0.9, "17 points"), (12, 1000, 0.9, "give metres"), (12, 1, 90, "from 0 to 1")],
)
def test_a_skeleton_of_another_shape_or_unit_is_no_data(joints, scale, confidence, cause):
    body = np.full((joints, 3), 1.5 * scale), np.full(joints, confidence)
    node = SkeletonNode(MessageFormat(2), "/body", 30, lambda time: body)
    with closing(RosbridgeEmulator(Ros(version=2), None, None, node)) as bridge:
        rig = SkeletonTrackers(port=bridge.port, topics=["/body"], rate=30)
        clock = SteppedClock(bridge.advance)
        with closing(RosSkeletons(rig, Ros(version=2), clock, wait=True)) as device:
            clock.sleep(1)
            if cause:
                assert device.drain() == []
                with pytest.raises(asobi.AsobiError, match=cause):
                    device.read()
            else:
                assert (device.read(), len(device.drain())) == ([12], pytest.approx(30, abs=2))


def test_the_operator_confirms_once_for_each_player():
    with make() as env:
        asked = []
        env.unwrapped.batch.world.robot.operator.confirm = asked.append
        env.reset(seed=SEED)
        env.step(EASY)
        assert len(asked) == 1
        env.reset(seed=SEED)
        assert len(asked) == 2


def test_a_study_that_does_not_start_leaves_no_file(cli, rig, tmp_path):
    def decline(request):
        raise Fault("operator", "did not confirm")

    logs = {"drill": tmp_path / "new" / "drill.csv", "questionnaire": tmp_path / "newer" / "answers.csv"}
    with make(**logs) as env, pytest.raises(Fault, match="did not confirm"):
        env.unwrapped.batch.world.robot.operator.confirm = decline
        env.reset(seed=SEED)
    assert "one episode" in cli("deploy", rig, "fixed", "--emulate", "--drill", logs["drill"], "--episodes", "2")[2]
    assert not any(path.exists() for path in logs.values())
