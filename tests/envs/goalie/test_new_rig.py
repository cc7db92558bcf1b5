"""`asobi rig new goalie --urdf`: the rig of a robot whose right rig is known, however its URDF is written."""

import re
from xml.etree.ElementTree import fromstring, tostring

import cv2
import numpy as np
import pytest

import asobi
from asobi.envs.goalie.body import Body
from asobi.envs.goalie.new_rig import rig_from_urdf
from asobi.rigs.file import read_rig
from asobi.rigs.goalie import OP3_URDF, GoalieRig
from tests.support.goalie_bodies import TALL, op3_with

OP3 = GoalieRig()


def roles(rig):
    return {role: (joint.name, joint.rest) for role, joint in rig.joints.present.items()}


def under_turned_root(rpy):
    def change(robot):
        robot.append(fromstring('<link name="base"/>'))
        links = '<parent link="base"/><child link="body"/>'
        robot.append(fromstring(f'<joint name="mount" type="fixed">{links}<origin rpy="{rpy}"/></joint>'))

    return change


def with_reversed_axes(robot):
    for joint in robot.findall("joint[axis]"):
        axis = joint.find("axis")
        axis.set("xyz", " ".join(str(-float(value)) for value in axis.get("xyz").split()))
        for tag, low, high in (
            ("limit", "lower", "upper"),
            ("safety_controller", "soft_lower_limit", "soft_upper_limit"),
        ):
            limit = joint.find(tag)
            limit.attrib |= {low: str(-float(limit.get(high))), high: str(-float(limit.get(low)))}


def with_meaningless_names(robot):
    names = {}
    text = tostring(robot, "unicode")
    return re.sub(r'(name|link)="(\w+)"', lambda m: f'{m[1]}="p{names.setdefault(m[2], len(names))}"', text).encode()


def with_continuous_joints(robot):
    for joint in robot.findall("joint[axis]"):
        joint.set("type", "continuous")
        joint[:] = [part for part in joint if part.tag not in ("limit", "safety_controller")]


def with_waist(robot):
    mass = '<mass value="0.1"/><inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>'
    robot.append(fromstring(f'<link name="pelvis"><inertial>{mass}</inertial></link>'))
    for side in "lr":
        robot.find(f"joint[@name='{side}_hip_yaw']/parent").set("link", "pelvis")
    inside = '<parent link="pelvis"/><child link="body"/><axis xyz="0 0 1"/><limit lower="-1" upper="1"/>'
    robot.append(fromstring(f'<joint name="waist" type="revolute">{inside}</joint>'))


def bent_outline(rig):
    """The corners of the robot's shapes, with every joint a different way from its rest angle."""
    body = Body(rig)
    body.stand_on_mark(np.linspace(0.1, 0.5, len(OP3.joints.present)))
    return np.sort(body.corners(), axis=0)


def test_the_op3s_rig_is_found_from_its_urdf_and_drawn(cli, tmp_path):
    status, text, guesses = cli("rig", "new", "goalie", "--urdf", OP3_URDF)
    (tmp_path / "found.toml").write_text(text, encoding="utf-8")
    rig = read_rig(tmp_path / "found.toml")
    assert (status, rig.joints, rig.halt) == (0, OP3.joints, OP3.halt)
    assert "XM430-W350. If it is not, give --servo" in guesses and "No link is named as a camera" in guesses
    assert cv2.imread("goalie-rig.png").std() > 10
    assert "exists" in cli("rig", "new", "goalie", "--urdf", OP3_URDF, "--picture", "goalie-rig.png")[2]


@pytest.mark.parametrize(
    "change",
    [
        under_turned_root("1.5707963 0 0"),
        under_turned_root("0 0 3.1415927"),
        with_reversed_axes,
        with_meaningless_names,
        with_continuous_joints,
        with_waist,
    ],
)
def test_the_same_robot_moves_alike_however_its_urdf_is_written(change, tmp_path):
    rig, guesses, _ = rig_from_urdf(op3_with(tmp_path, change).urdf, ["XM430-W350"])
    assert bent_outline(rig) == pytest.approx(bent_outline(OP3), abs=1e-4)
    assert Body(rig).limits == pytest.approx(Body(OP3).limits, abs=0.01)
    assert any("lock them: waist" in guess for guess in guesses) == (change is with_waist)


def test_a_robot_with_fewer_joints_gets_its_roles_its_camera_and_the_servos_that_are_named():
    known = read_rig(TALL)
    rig, *_ = rig_from_urdf(known.urdf, ["MX-64(2.0)", "leg=MX-106(2.0)", "knee = XH540-W270"])
    assert (roles(rig), rig.camera.link) == (roles(known), known.camera.link)
    models = [getattr(rig.joints, f"right_{joint}").model for joint in ("shoulder_pitch", "hip_roll", "knee")]
    assert models == ["MX-64(2.0)", "MX-106(2.0)", "XH540-W270"]


def test_an_offset_centres_a_joint_that_would_come_near_the_end_of_its_servos_turn():
    known = read_rig(TALL)
    joints = rig_from_urdf(known.urdf, [])[0].joints
    assert joints.left_shoulder_pitch.offset == pytest.approx(known.joints.left_shoulder_pitch.offset, abs=5)
    assert joints.left_knee.offset == 0


def test_only_limits_that_are_the_same_as_an_impossible_knees_are_replaced(tmp_path):
    def with_free_knees(robot):
        for side in "lr":
            knee = robot.find(f"joint[@name='{side}_knee']")
            knee.remove(knee.find("safety_controller"))
            knee.find("limit").attrib.update(lower="-2.5", upper="2.5")

    rig, *_ = rig_from_urdf(op3_with(tmp_path, with_free_knees).urdf, [])
    assert [joint for joint, _ in rig.limits if rig.limits.of(joint)] == ["knee"]


def test_a_teams_robot_stands_and_dives_with_only_its_servos_named(data):
    [urdf] = (data / "bodies/wolfgang").rglob("robot.urdf")
    rig, *_ = rig_from_urdf(urdf, ["MX-64(2.0)", "leg=MX-106(2.0)"])
    found = {role: joint.name for role, joint in rig.joints.present.items()}
    assert found == {role: role.title().replace("_", "").replace("Left", "L").replace("Right", "R") for role in found}
    assert len(found) == 20
    played = asobi.evaluate("GoalieDive-v1", "keyframes", 4, rig=rig, speed=2.5, distance=2.5, aim=0.7).episodes
    assert (played["reach"] > 0.6).all() and not played["wrong_side"].any()


def without_arms(robot):
    robot[:] = [part for part in robot if not re.search("_sho_|_el", part.get("name"))]


def eight_times_as_heavy(robot):
    for element in (*robot.iter("mass"), *robot.iter("inertia")):
        element.attrib = {name: str(8 * float(value)) for name, value in element.items()}


@pytest.mark.parametrize(
    ("change", "servo", "cause"),
    [
        (without_arms, "XM430-W350", "needs two arms"),
        (eight_times_as_heavy, "MX-28(2.0)", r"stands in no crouch with knees of MX-28\(2.0\)"),
        (len, "MX-160", "servo.*MX-106"),
        (len, "legs=MX-106", "legs.*leg"),
    ],
)
def test_what_gives_no_rig_is_refused_with_the_cause(change, servo, cause, tmp_path):
    with pytest.raises(asobi.AsobiError, match=cause):
        rig_from_urdf(op3_with(tmp_path, change).urdf, [servo])
