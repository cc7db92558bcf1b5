"""`asobi rig commission`, rehearsed on emulated robots, and what its stored results allow."""

import json
import re
import shutil
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.core.options import merged
from asobi.hardware.commissioning import scripted_operator
from asobi.hardware.commissioning.checks import Results
from asobi.hardware.robot import load_robot_type
from asobi.hardware.robots.pingpong import racket_calibration
from asobi.hardware.robots.wheeled.emulation import WheeledEmulation
from asobi.rigs.darumasan import DarumasanRig
from asobi.rigs.file import read_rig, rig_to_toml, rig_type, update_rig
from asobi.rigs.goalie import GoalieRig
from asobi.rigs.pingpong import PingPongRig
from asobi.rigs.tag import TagRig
from tests.support import ROOT, rig_mistakes
from tests.support.helpers import commissioned
from tests.support.pingpong_rigs import low_resolution_rig

GAMES = ("tag", "darumasan", "goalie", "pingpong")
ROS_RIG = read_rig(ROOT / "examples/ros_robot.toml")
RIGS = rig_mistakes.RIGS | {"pingpong": PingPongRig.check(low_resolution_rig(rate=60))}


def write(name, rig):
    Path(name).write_text(rig_to_toml(rig), encoding="utf-8")
    return Path(name)


def changed(rig, **sections):
    return type(rig).check(merged(rig.model_dump(), sections))


def lacking(path, emulated=None):
    rig = read_rig(path)
    results = Results(rig, emulated)
    return [check.name for check in load_robot_type(rig.game).plan.checks(rig) if results.reason_to_run(check)]


def run_check(name, rig, true=None):
    """One check alone, on the robot of `true`."""
    robot = load_robot_type(rig.game)
    (check,) = (check for check in robot.plan.checks(rig) if check.name == name)
    with redirect_stderr(StringIO()), robot.open_check_context(rig, true or rig) as context:
        return check.run(context)


@pytest.mark.parametrize("game", GAMES)
def test_a_robot_that_is_not_commissioned_is_refused_with_the_command(cli, game):
    rig = write("rig.toml", rig_type(game).template())
    status, _, error = cli("deploy", rig, "baseline", "--emulate-as", rig)
    assert (status, error.count("\n")) == (2, 1) and "run: asobi rig commission RIG --emulate-as" in error
    rig.write_text(re.sub(r'(port|source) = ""', r'\1 = "no-such-device"', rig.read_text("utf-8")), "utf-8")
    assert cli("deploy", rig, "baseline")[2].endswith("run: asobi rig commission RIG\n")


@pytest.mark.parametrize(("game", "part"), [("tag", "touch"), ("darumasan", "arm"), ("goalie", "camera")])
def test_no_calibration_moves_a_robot_that_is_not_commissioned(cli, game, part):
    rig = write("rig.toml", rig_type(game).template())
    rig.write_text(re.sub(r'(port|source) = ""', r'\1 = "no-such-device"', rig.read_text("utf-8")), "utf-8")
    assert "asobi rig commission" in cli("rig", "calibrate", rig, part)[2]


@pytest.mark.parametrize("game", GAMES[:3])
def test_a_right_rig_passes_and_keeps_its_text_and_then_plays(cli, game):
    rig, true = (write(name, rig_type(game).template()) for name in ("rig.toml", "true.toml"))
    status, output, _ = cli("rig", "commission", rig, "--emulate-as", true, "--json")
    assert (status, all(check["ok"] for check in json.loads(output)["checks"])) == (0, True)
    assert rig.read_text("utf-8").startswith(true.read_text("utf-8"))
    assert not lacking(rig, read_rig(true))
    with gym.make(f"asobi/{game.title()}-v0", backend="robot", rig=rig, emulate_as=true) as env:
        env.reset(seed=0)
    assert lacking(rig) == lacking(true), "a rehearsal proves nothing about the real robot"


def test_a_rehearsal_leaves_the_real_results_and_plain_emulation_stores_nothing(cli, tmp_path):
    rig = commissioned(ROS_RIG, tmp_path)
    rig.chmod(0o600)
    before = rig.read_bytes()
    wrong = write("wrong.toml", changed(ROS_RIG, arms={"left": {"sign": -1}}))
    assert cli("rig", "commission", rig, "--emulate")[0] == 0
    assert rig.read_bytes() == before
    status, _, error = cli("rig", "commission", rig, "--emulate-as", wrong, "--again")
    assert (status, "reverse arms.left.sign" in error, lacking(rig)) == (2, True, [])
    assert rig.read_bytes() != before and rig.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("game", "change", "void"),
    [
        ("tag", {"arms": {"right": {"sign": -1}}}, ["arms"]),
        ("tag", {"low_lidar": {"height": 0.2}}, ["dimensions", "low_lidar"]),
        ("tag", {"base": {"port": "another"}}, ["base", "watchdog"]),
        ("tag", {"arms": {"touch_threshold": 0.3}, "field": {"arena": 6}}, []),
        ("darumasan", {"safety": {"hold_to_run": True}}, ["stop key"]),
        ("goalie", {"joints": {"left_knee": {"sign": -1}}}, ["left_knee", "offsets", "camera"]),
        ("pingpong", {"racket": {"origin": [0, 0, 0.1]}}, ["racket"]),
        ("pingpong", {"left": {"latency": 0.03}}, ["cameras", "racket"]),
        ("pingpong", {"guard": {"fitted": True}}, ["guard"]),
    ],
)
def test_a_changed_setting_voids_just_the_results_that_rest_on_it(tmp_path, game, change, void):
    path = commissioned(rig_type(game).template(), tmp_path)
    update_rig(path, change)
    assert lacking(path) == void


def test_results_rest_on_the_contents_of_the_urdf_and_survive_a_move(tmp_path):
    folder = shutil.copytree(ROOT / "examples/tall_goalie", tmp_path / "here")
    path = commissioned(read_rig(folder / "rig.toml"), folder)
    update_rig(path, {"body": {"urdf": "tall_goalie.urdf"}})
    moved = folder.rename(tmp_path / "there")
    assert not lacking(moved / path.name)
    (moved / "tall_goalie.urdf").write_text((moved / "tall_goalie.urdf").read_text().replace("0 1 0", "0 -1 0", 1))
    assert "left_knee" in lacking(moved / path.name)


def test_a_failure_removes_the_earlier_pass_and_no_later_check_runs(cli, tmp_path):
    true = write("true.toml", ROS_RIG)
    rig = commissioned(ROS_RIG, tmp_path, emulated=ROS_RIG)
    update_rig(rig, {"lidar": {"upside_down": True}, "base": {"port": "another"}})
    status, output, error = cli("rig", "commission", rig, "--emulate-as", true)
    assert (status, "creep" in error, output.splitlines()[-1].split()[:2]) == (2, False, ["lidar", "FAILED"])
    update_rig(rig, {"lidar": {"upside_down": False}})
    assert lacking(rig, ROS_RIG) == ["lidar", "base", "watchdog"]


def test_results_never_travel_in_a_dump_of_the_rig(tmp_path):
    rig = read_rig(commissioned(TagRig.template(), tmp_path))
    assert rig.commissioning and not TagRig.check(rig.model_dump()).commissioning


CHOSEN = {
    "tag": ["arms.left.sign", "arms.left and", "lidar.upside_down", "low_lidar.x +", "the lidars have"],
    "ros_robot": ["lidar.yaw +180", "arms.right.offset"],
    "darumasan": ["arm.servo.sign", "arm.travel_per_turn", "avatar.body and", "arm.height"],
    "goalie": [
        "joints.right_knee.sign",
        "joints.left_hip_roll and joints.right_hip_roll",
        "joints.head_tilt.offset",
        "bus.tilt_signs (1",
        "camera.turned[1] +",
    ],
    "pingpong": ["racket.origin[2] +0.5", "racket.turned[0] -14"],
}


@pytest.mark.parametrize(("name", "start"), [(name, start) for name, starts in CHOSEN.items() for start in starts])
def test_a_wrong_sign_origin_or_id_is_caught_before_anything_moves_fast(tmp_path, name, start):
    rig = read_rig(commissioned(RIGS[name], tmp_path, emulated=RIGS[name]))
    outcome = rig_mistakes.try_mistake(
        rig, next(one for one in rig_mistakes.mistakes(rig) if one.name.startswith(start))
    )
    assert outcome.failure and not outcome.failure.startswith("refused at once")
    assert outcome.fastest <= (0.6 if name == "goalie" else 0.251)
    assert outcome.lowest > 0.1


def test_the_watchdog_is_measured_and_not_believed():
    """A ROS 2 TurtleBot3 has no command time-out at all."""
    assert re.search(r"stops 0\.[23] s after", run_check("watchdog", ROS_RIG))
    for seconds in (0.0, 1.0):
        with pytest.raises(asobi.AsobiError, match=r"drove on for over 0\.2 s"):
            run_check("watchdog", ROS_RIG, changed(ROS_RIG, base={"topics": {"watchdog": seconds}}))


def test_a_report_of_no_speed_from_a_base_that_drives_on_is_no_watchdog(monkeypatch):
    def odometry(self, right=WheeledEmulation.odometry):
        position, heading, speed, turn_rate = right(self)
        return position, heading, speed * (position.real < 0.13), turn_rate

    monkeypatch.setattr(WheeledEmulation, "odometry", odometry)
    with pytest.raises(asobi.AsobiError, match="drove on"):
        run_check("watchdog", ROS_RIG, changed(ROS_RIG, base={"topics": {"watchdog": 0}}))


@pytest.mark.parametrize(("gains", "cause"), [((1.3, 1), "1.3"), ((1, 1.3), "1.3"), ((5, 1), "far faster")])
def test_a_base_that_goes_faster_than_it_is_told_fails(monkeypatch, gains, cause):
    def drive(self, speed, turn_rate, right=WheeledEmulation.drive):
        right(self, gains[0] * speed, gains[1] * turn_rate)

    monkeypatch.setattr(WheeledEmulation, "drive", drive)
    with pytest.raises(asobi.AsobiError, match=cause):
        run_check("base", ROS_RIG)


def test_a_lidar_that_was_never_covered_does_not_pass(monkeypatch):
    monkeypatch.setattr(WheeledEmulation, "as_reported", lambda self, name, scan: scan)
    with pytest.raises(asobi.AsobiError, match="still gives ranges"):
        run_check("lidar", ROS_RIG)


def test_darumasans_template_and_example_use_the_topics_of_ypspur_ros():
    node = DarumasanRig.check({"base": {"topics": {"command": "/ypspur_ros/cmd_vel", "odometry": "/ypspur_ros/odom"}}})
    for rig in (DarumasanRig.template(), read_rig(ROOT / "examples/children.toml")):
        assert "drives forwards" in run_check("base", changed(node, base=rig.base.model_dump()), node)


@pytest.mark.parametrize("signs", [(-1, 1), (1, -1)], ids=["backwards", "turns right"])
@pytest.mark.parametrize("odometry_too", [False, True])
def test_a_base_that_goes_the_wrong_way_is_caught_whatever_its_odometry_says(monkeypatch, signs, odometry_too):
    def drive(self, speed, turn_rate, right=WheeledEmulation.drive):
        right(self, signs[0] * speed, signs[1] * turn_rate)

    def odometry(self, right=WheeledEmulation.odometry):
        position, heading, speed, turn_rate = right(self)
        return signs[0] * position, signs[1] * heading, signs[0] * speed, signs[1] * turn_rate

    monkeypatch.setattr(WheeledEmulation, "drive", drive)
    if odometry_too:
        monkeypatch.setattr(WheeledEmulation, "odometry", odometry)
    with pytest.raises(asobi.AsobiError, match=r"directions"):
        run_check("base", ROS_RIG)


def test_a_lidar_that_takes_dark_cloth_for_open_space_must_be_declared():
    slamtec = changed(ROS_RIG, lidar={"trust_no_echo": False})
    with pytest.raises(asobi.AsobiError, match=r"lidar\.trust_no_echo = false"):
        run_check("lidar", ROS_RIG, slamtec)
    with gym.make("asobi/TagArena-v0", backend="robot", rig=slamtec, emulate=True, players=1) as env:
        env.reset(seed=1)
        world = env.unwrapped.batch.world
        for covered in (set(), {"lidar"}):
            world.emulation.covered = covered
            for _ in range(4):
                env.step(np.array([1.0, 0.0]))
            assert (world.robot.base.sent[0] == 0) == bool(covered)


def test_a_stop_key_that_is_not_heard_fails_and_so_does_a_hold_key_that_sticks(monkeypatch):
    rig = TagRig.check({"safety": {"hold_to_run": True}})
    monkeypatch.setattr("asobi.hardware.commissioning.checks.KEY_TIMEOUT", 0.2)
    assert "hold-to-run" in run_check("stop key", rig)
    for method, cause in (("_let_go", "still repeats"), ("_press_stop_key", "no key came")):
        monkeypatch.setattr(scripted_operator.ScriptedOperator, method, lambda self: None)
        with pytest.raises(asobi.AsobiError, match=cause):
            run_check("stop key", rig)


def test_the_racket_passes_where_its_frame_is_right():
    assert "mm of where it is sent" in run_check("racket", changed(RIGS["pingpong"], racket={"z": (0.08, 0.6)}))


def test_a_guard_whose_signal_never_changes_fails(monkeypatch):
    rig = changed(RIGS["pingpong"], guard={"fitted": True})
    assert run_check("guard", rig)
    monkeypatch.setattr("asobi.hardware.emulators.rosbridge.switches.InterlockNode.__setattr__", _keeps_closed)
    with pytest.raises(asobi.AsobiError, match="closed while it is open"):
        run_check("guard", rig)


def _keeps_closed(node, name, value):
    if name != "closed":
        object.__setattr__(node, name, value)


def test_calibrating_the_racket_with_a_wrong_origin_sends_it_nothing(monkeypatch):
    emulations = []
    true = changed(RIGS["pingpong"], racket={"origin": (0.0, 0.0, -0.6)})
    robot = load_robot_type("pingpong")
    make = robot.emulate
    monkeypatch.setattr(racket_calibration, "miscalibrated", lambda rig: true)
    monkeypatch.setattr(robot, "emulate", lambda *a, **k: emulations.append(make(*a, **k)) or emulations[0])
    with pytest.raises(asobi.AsobiError, match=r"-0\.60\) m from where the rig has the racket; correct racket\.origin"):
        robot.calibrate(RIGS["pingpong"], "racket", True)
    assert emulations[0].node.accepted == 0


def test_only_a_robot_with_a_field_can_declare_it_closed(cli):
    rig = write("rig.toml", PingPongRig())
    assert "no field to declare" in cli("rig", "commission", rig, "--emulate", "--closed-field")[2]


def optical_rig(folder, **camera):
    """The OP3, with its camera on a link that has z forward and y down, as ROS's optical frames do (REP 103)."""
    link = """<link name="optical"/><joint name="to_optical" type="fixed"><parent link="head_tilt"/>
    <child link="optical"/><origin xyz="0.01425 -0.019 0.04975" rpy="-1.5707963 0 -1.5707963"/></joint></robot>"""
    (urdf := folder / "optical.urdf").write_text(GoalieRig().urdf.read_text("utf-8").replace("</robot>", link), "utf-8")
    return GoalieRig.check(
        {"body": {"urdf": str(urdf)}, "camera": {"link": "optical", "position": (0, 0, 0), **camera}}
    )


@pytest.mark.parametrize("command", ["rig check {} --emulate", "eval Goalie-v0 jump-rule --rig {}"])
def test_a_goalie_whose_camera_link_is_an_optical_frame_is_refused_with_the_cure(cli, tmp_path, command):
    status, _, error = cli(*command.format(write("rig.toml", optical_rig(tmp_path))).split())
    assert (status, "optical frame" in error, "camera.turned = [90, -90, 0]" in error) == (2, True, True)


def test_that_cure_lets_the_goalie_see(tmp_path):
    assert "it sees a ball within" in run_check("camera", optical_rig(tmp_path, turned=(90, -90, 0)))
