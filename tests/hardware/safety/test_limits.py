"""What the supervisor allows by default: in an open field, in a closed one, under a speed cap, and behind a guard."""

import json
import os
import pty
import sys
from contextlib import ExitStack
from math import hypot
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.core.options import merged
from asobi.core.seeds import training_seed
from asobi.envs.goalie.state import LEFT
from asobi.hardware.recording.file import TYPES, Recording
from asobi.hardware.robots.tag.emulation import TagEmulation
from asobi.hardware.safety.limits import UNRESTRICTED
from asobi.hardware.safety.operators import KeyboardOperator
from asobi.rigs.darumasan import DarumasanRig
from asobi.rigs.file import read_rig
from asobi.rigs.pingpong import PingPongRig
from asobi.rigs.tag import TagRig
from tests.support import ROOT, visitor_trials
from tests.support.fault_injection import RecordingOperator
from tests.support.helpers import commissioned
from tests.support.pingpong_rigs import low_resolution_rig
from tests.support.visitor_trials import (
    POSTURES,
    RIGS,
    VISITORS_POSTURES,
    WAIST_TO_SHOULDER,
    commissioned_limits,
    run_trial,
)

SEED = training_seed(0, "dev")
STORED = ROOT / "tests/frozen/files"
LIGHT = {"avatar": {"fitted": False}, "lidar": {"rate": 20, "resolution": 0.5}, "base": {"topics": {"rate": 20}}}


@pytest.fixture
def make(tmp_path):
    """A commissioned robot, rehearsed as a real one: its environment, its world and its operator."""

    def make(env_id, rig, *, closed=False, **options):
        operator = RecordingOperator()
        path = commissioned(rig, tmp_path, closed=closed, emulated=rig)
        env = gym.make(f"asobi/{env_id}", backend="robot", rig=path, emulate_as=rig, operator=operator, **options)
        return exits.enter_context(env), env.unwrapped.batch.world, operator

    with ExitStack() as exits:
        yield make


@pytest.mark.parametrize(
    ("name", "height", "posture"),
    [
        ("darumasan", 1.05, "facing"),
        ("darumasan", 1.38, "facing"),
        ("children", 1.5, "facing"),
        ("tag", 0.8, "crouching"),
        ("ros_robot", 1.0, "bending towards it"),
    ],
)
def test_in_an_open_field_a_ramming_policy_touches_nobody(name, height, posture):
    rig = RIGS[name]
    seconds = visitor_trials.RAM_SECONDS + visitor_trials.SPIN_SECONDS * (rig.game == "tag")
    trial = run_trial(rig, commissioned_limits(rig, closed=False), height, VISITORS_POSTURES[posture], seconds)
    assert 0.05 < min(trial.gap, trial.arm_gap) < 1 and trial.fastest > 0.95 * rig.base.max_speed


def test_in_an_open_field_tags_arms_do_not_swing_into_a_child_who_follows_it():
    trial = run_trial(
        RIGS["tag"], commissioned_limits(RIGS["tag"], closed=False), 1.25, VISITORS_POSTURES["close behind it"], 7
    )
    assert min(trial.gap, trial.arm_gap) > 0.05


def test_the_papers_robot_with_no_limits_does_hit_a_child_and_touch_a_neck():
    assert run_trial(DarumasanRig(), UNRESTRICTED, 1.05, POSTURES["facing"], visitor_trials.RAM_SECONDS).gap <= 0
    assert run_trial(DarumasanRig(), UNRESTRICTED, 1.38, POSTURES["facing"], visitor_trials.RAM_SECONDS).touched & {
        "neck",
        "head",
    }


@pytest.mark.parametrize("name", RIGS)
def test_every_template_and_example_has_full_speed_in_an_open_field_and_contact_in_a_closed_one(name):
    open_field, closed = (commissioned_limits(RIGS[name], closed=closed) for closed in (False, True))
    assert (open_field.speed, open_field.contact, closed.contact) == (np.inf, False, True)


@pytest.mark.parametrize(
    ("name", "setting", "posture"),
    [("children", "tallest", "facing"), ("tag", "shortest", "bending back"), ("ros_robot", "tallest", "side-on")],
)
def test_in_a_closed_field_a_player_is_touched_between_waist_and_shoulder(name, setting, posture):
    rig = RIGS[name]
    trial = run_trial(
        rig, commissioned_limits(rig, closed=True), getattr(rig.field, f"{setting}_player"), POSTURES[posture]
    )
    assert trial.touched and trial.touched <= WAIST_TO_SHOULDER and trial.gap > 0


def test_a_stored_rig_has_no_low_lidar_and_keeps_to_a_quarter_of_a_metre_a_second():
    rig = read_rig(STORED / "tag.toml")
    assert run_trial(rig, commissioned_limits(rig, closed=False), 1.7, POSTURES["facing"], 2).fastest == pytest.approx(
        0.25, abs=0.02
    )
    assert commissioned_limits(rig, closed=True).speed == np.inf


@pytest.mark.parametrize(
    "settings",
    [
        {"low_lidar": {"fitted": True}, "safety": {"open_space": True}},
        {"lidar": {"height": 0.3, "x": 0.25, "field_of_view": 180}},
    ],
    ids=["dark clothes count as clear", "blind at the flanks"],
)
def test_a_low_lidar_that_could_miss_somebody_does_not_lift_the_cap(settings):
    assert commissioned_limits(TagRig.check(settings), closed=False).speed == 0.25


@pytest.mark.parametrize(
    ("rig", "cause"),
    [
        (read_rig(STORED / "tag.toml"), "below the waist of a player of 1.9 m"),
        (DarumasanRig.check(merged(RIGS["children"].model_dump(), {"field": {"tallest_player": 1.5}})), "of 1.5 m"),
        (TagRig.check({"arms": {"height": 1.19}, "field": {"shortest_player": 1.6}}), "above the shoulders"),
    ],
)
def test_a_closed_field_allows_no_contact_outside_waist_to_shoulder(rig, cause):
    limits = commissioned_limits(rig, closed=True)
    assert not limits.contact and cause in limits.reasons[0]


def test_a_fault_of_the_low_lidar_stops_the_robot_and_is_named(make):
    env, world, _ = make("TagArena-v0", RIGS["tag"], players=1)
    env.reset(seed=1)
    world.emulation.low_lidar.wire.unplug()
    with pytest.raises(asobi.AsobiError, match=r"^low_lidar: "):
        [env.step(np.ones(2)) for _ in range(3)]


def test_in_an_open_field_darumasan_stops_short_and_calls_and_its_recording_replays(make, cli):
    rig = DarumasanRig.check(LIGHT | {"low_lidar": {"fitted": True, "rate": 10, "resolution": 1}})
    env, world, operator = make("DarumasanApproach-v0", rig, players=1, distance=2.2, record="run.mcap")
    policy = asobi.load_policy("approach", env)
    (observation, _) = env.reset(seed=SEED)
    state = None
    ended = False
    reach = 0.0
    while not ended:
        action, state = policy.predict(observation, state)
        observation, _, ended, _, info = env.step(action)
        reach = max(reach, world.emulation.arm.extension)
    env.close()
    assert (info["success"], info["touch"], "Out!" in operator.told) == (True, False, True)
    assert reach < 0.02 and world.conditions["contact"] is False
    *steps, _ = map(json.loads, cli("replay", "run.mcap", "approach", "--json")[1].splitlines())
    assert all(step["command"] == step["recorded"] for step in steps)


def test_every_start_in_a_closed_field_has_the_operator_confirm_it(make):
    env, _, operator = make("DarumasanJudge-v0", DarumasanRig.check(LIGHT), closed=True, players=1)
    env.reset(seed=SEED)
    while not env.step(np.zeros(env.action_space.shape))[2]:
        pass
    env.reset(seed=SEED + 1)
    assert ["field is closed" in request and "1.6 to 1.9 m" in request for request in operator.asked] == [True, True]
    assert "on its mark" not in operator.asked[1]


def test_the_declaration_can_be_withdrawn_without_the_robot(cli, tmp_path):
    rig = commissioned(RIGS["tag"], tmp_path)
    assert "touch nobody" not in cli("rig", "commission", rig)[1]
    assert "touch nobody" in cli("rig", "commission", rig, "--open-field")[1]
    assert "touch nobody" in cli("rig", "commission", rig)[1]


def test_emulation_leaves_open_space_as_the_rig_has_it():
    with gym.make("asobi/Tag-v0", backend="robot", rig=RIGS["ros_robot"], emulate=True) as env:
        assert not env.unwrapped.batch.world.emulation.rig.safety.open_space


@pytest.mark.parametrize("policy", ["learned", "tuned"])
def test_a_shipped_policy_runs_under_a_speed_cap(cli, policy):
    short = ("--set", "path=straight", "--set", "linger=0", "--record", "run.mcap")
    result = json.loads(cli("deploy", STORED / "tag.toml", policy, "--emulate", "--speed", 0.2, "--json", *short)[1])
    assert result["options"]["speed_cap"] == 0.2
    sent = [data for topic, data in Recording(Path("run.mcap")) if topic == "/cmd_vel"]
    twists = [TYPES.deserialize_cdr(data, "geometry_msgs/msg/TwistStamped").twist for data in sent]
    assert max(twist.linear.x + 0.33 * abs(twist.angular.z) for twist in twists) == pytest.approx(0.2)
    assert Recording(Path("run.mcap")).header["conditions"]["speed_cap"] == 0.2


def test_a_policy_that_refuses_a_slower_rig_names_the_speed_cap(cli):
    assert "deploy --speed" in cli("deploy", ROOT / "examples/ros_robot.toml", "learned", "--emulate")[2]


def test_the_speed_cap_holds_a_goalies_joints():
    with gym.make("asobi/Goalie-v0", backend="robot", emulate=True, speed_cap=0.25) as env:
        env.reset(seed=SEED)
        robot = env.unwrapped.batch.world.robot
        goals = robot.limbs.goals.copy()
        began = robot.clock.now()
        for _ in range(9):
            env.step(LEFT)
        rate = np.abs(robot.limbs.goals - goals).max() / (robot.clock.now() - began)
        assert 0.1 < rate * robot.body.height < 0.28


def swing(env, world, steps=25):
    """The racket's top speed."""
    speeds = []
    for _ in range(steps):
        env.step(np.array([1.0, 0, 0, 0, 0]))
        speeds.append(hypot(*world.emulation.racket(world.robot.clock.now()).velocity))
    return max(speeds)


@pytest.mark.parametrize("protection", [{}, {"safety": {"hold_to_run": True}}], ids=["none", "hold-to-run"])
def test_the_racket_has_its_full_speed_only_with_something_to_keep_people_clear(make, protection):
    env, world, _ = make("PingPong-v0", PingPongRig.check(low_resolution_rig(rate=60, **protection)))
    env.reset(seed=SEED)
    assert swing(env, world) > 5 if protection else swing(env, world) == pytest.approx(0.25)


def test_an_opened_guard_holds_the_racket_until_the_operator_confirms_and_a_silent_one_is_a_fault(make):
    env, world, operator = make("PingPong-v0", PingPongRig.check(low_resolution_rig(rate=60, guard={"fitted": True})))
    guard = world.emulation.guard
    clock = world.robot.clock
    env.reset(seed=SEED)
    for guard.closed in (False, True):
        clock.sleep(0.05)
    assert swing(env, world) == 0
    env.reset(seed=SEED)
    assert operator.asked[-1].startswith("The guard was opened") and swing(env, world) > 5
    guard.closed = False
    clock.sleep(0.05)
    with pytest.raises(asobi.AsobiError, match="guard: it is open"):
        env.reset(seed=SEED)
    guard.closed = True
    clock.sleep(0.05)
    env.reset(seed=SEED)
    guard.trouble = "lost"
    with pytest.raises(asobi.AsobiError, match=r"guard: .* is silent"):
        swing(env, world)


@pytest.fixture
def paced(monkeypatch):
    """`realtime` on the stepped clock, so that a slow machine cannot fail the test."""
    monkeypatch.setattr(
        "asobi.hardware.robots.tag.robot_type.TagEmulation",
        lambda *given, realtime, **more: TagEmulation(*given, **more),
    )
    return lambda **options: gym.make("asobi/TagArena-v0", backend="robot", emulate=True, realtime=True, **options)


def test_in_real_time_an_emulated_robot_obeys_the_stop_key_and_hold_to_run(paced, monkeypatch):
    ours, theirs = pty.openpty()
    with os.fdopen(theirs) as terminal, os.fdopen(ours, "wb", buffering=0) as keys:
        monkeypatch.setattr(sys, "stdin", terminal)
        monkeypatch.setattr(KeyboardOperator, "confirm", lambda self, request: None)
        with paced(rig={"safety": {"hold_to_run": True}}, players=1) as env:
            env.reset(seed=1)
            env.step(np.ones(2))
            assert set(env.unwrapped.batch.world.held_back) == {"the hold-to-run key is not held"}
            keys.write(b" ")
            with pytest.raises(asobi.AsobiError, match="stop key"):
                [env.step(np.ones(2)) for _ in range(100)]


def test_hold_to_run_cannot_be_rehearsed_in_real_time_without_a_terminal(paced):
    with pytest.raises(asobi.AsobiError, match="needs a terminal"):
        paced(rig={"safety": {"hold_to_run": True}})
