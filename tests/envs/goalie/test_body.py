"""The goalie's body in both engines, against ROBOTIS's figures and closed forms."""

from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from asobi.envs.goalie.body import Body
from asobi.envs.goalie.motion_table import motion_table_for, play_moves, scenarios_without_shot
from asobi.envs.goalie.state import LEFT, RIGHT, TICK
from asobi.physics.humanoid import JOINT_ROLES, JOINTS
from asobi.physics.vectors import GRAVITY
from asobi.rigs.file import read_rig
from asobi.rigs.goalie import GoalieRig
from tests.support.goalie_bodies import ENGINES, TALL, hold_goals, mass_in, op3_with, scene_in_pose

both_engines = pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.__name__)

STALL, FREE_SPEED = 3.8, 43 * np.pi / 30  # N m and rad/s of an XM430-W350 at 11.1 V, from ROBOTIS
ARMATURE, FRICTION = 0.045, 0.03  # kg m² and N m, from MuJoCo Menagerie
PADDING = 0.005  # m


def pose(**degrees):
    return np.radians([degrees.get(role, 0) for role in JOINT_ROLES])


ARMS_OUT = pose(left_shoulder_roll=90, right_shoulder_roll=90)  # ROBOTIS's zero pose


def measured(scene):
    """The mass, the centre of mass and the corners of the collision shapes, as the engine itself has them."""
    if not hasattr(scene.engine, "simulations"):
        links = slice(1, 1 + len(scene.body.links))
        masses = scene.engine._model.body_mass[links]
        batch = scene.engine._idle_simulators[0].batch
        data = batch.get_data(0)
        mujoco.mj_kinematics(scene.engine._model, data)
        centres = data.xipos[links]
        return masses.sum(), np.average(centres, 0, masses), scene.posed_body(0).corners()
    client = scene.engine.simulations[0].client
    robot = scene.engine.simulations[0]._robot
    links = range(-1, client.getNumJoints(robot))
    masses = [client.getDynamicsInfo(robot, link)[0] for link in links]
    centres = [client.getBasePositionAndOrientation(robot)[0], *(client.getLinkState(robot, i)[0] for i in links[1:])]
    corners = [client.getAABB(robot, link) for link in links if client.getCollisionShapeData(robot, link)]
    return sum(masses), np.average(centres, 0, masses), np.reshape(corners, (-1, 3))


@both_engines
def test_the_op3_has_robotiss_mass_size_and_centre_of_mass(engine):
    scene = scene_in_pose(Body(GoalieRig()), engine, ARMS_OUT)
    root = scene.states["trunk"]["position"][0].copy()
    hold_goals(scene, ARMS_OUT, 1)
    mass, centre, corners = measured(scene)
    assert mass == pytest.approx(3.147, abs=0.001)
    assert root[2] == pytest.approx(0.27915, abs=1e-4)
    assert centre - root == pytest.approx((-0.0106, 0.0001, -0.0048), abs=0.001)
    assert np.ptp(corners, axis=0)[1:] == pytest.approx((0.6508 + 2 * PADDING, 0.5109), abs=0.003)


def fix(robot, name, parent, place, mass, inertia, size=""):
    shape = size and f'<collision><geometry><box size="{size}"/></geometry></collision>'
    moments = f'ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"'
    link = f'<link name="{name}"><inertial><mass value="{mass}"/><inertia {moments}/></inertial>{shape}</link>'
    ends = f'<parent link="{parent}"/><child link="{name}"/><origin xyz="{place}"/>'
    robot.extend(map(ElementTree.fromstring, (link, f'<joint name="{name}" type="fixed">{ends}</joint>')))


def on_a_stand(folder, engine, weight=0.0, **settings):
    """With its feet in the air, and perhaps a weight in its left hand, 0.2 m from the shoulder."""

    def change(robot):
        fix(robot, "stand", "body", "0 0 -0.4", 50, 5, "1 1 0.04")
        if weight:
            fix(robot, "weight", "l_sho_roll", "0 0.2 0", weight, 1e-5)

    rig = GoalieRig.check(op3_with(folder, change).model_dump() | settings)
    return scene_in_pose(Body(rig), engine, ARMS_OUT)


@both_engines
def test_a_servo_at_full_duty_nears_its_free_speed_as_its_armature_allows(engine, tmp_path):
    """J dw/dt = stall (1 - w / free) - friction. The head's own inertia is a 500th of the armature."""
    states = hold_goals(on_a_stand(tmp_path, engine), ARMS_OUT + pose(head_pan=90), 45)
    speeds = states["speeds"][:, JOINT_ROLES.index("head_pan")]
    times = TICK * np.arange(1, 46)
    top = FREE_SPEED * (1 - FRICTION / STALL)
    assert speeds == pytest.approx(top * (1 - np.exp(-times * STALL / FREE_SPEED / ARMATURE)), abs=0.03 * top)
    assert speeds[-1] == pytest.approx(top, rel=0.005)


@both_engines
def test_a_motor_of_the_least_armature_allowed_reaches_its_free_speed_and_comes_to_rest(engine, tmp_path):
    """60 rpm is 2 pi rad/s, and the least armature is 6 / (2 pi) / 150 + 5 x 6 / (2 x 150²) = 0.00703 kg m²."""
    motors = {"neck": {"stall_torque": 6, "free_speed": 60, "armature": 0.0071}}
    scene = on_a_stand(tmp_path, engine, motors=motors, joints={"head_pan": {"model": "neck"}})
    speeds = hold_goals(scene, ARMS_OUT + pose(head_pan=90), 150)["speeds"][:, JOINT_ROLES.index("head_pan")]
    assert speeds.max() == pytest.approx(2 * np.pi * (1 - 0.015), rel=0.005)
    assert speeds[-10:] == pytest.approx(0, abs=0.01)


@both_engines
@pytest.mark.parametrize(("share", "way"), [(0.95, 1), (1.05, -1)])
def test_a_servo_lifts_a_load_just_under_its_stall_torque_and_gives_way_to_one_just_over(engine, share, way, tmp_path):
    own = 0.17758 * 0.04514 + 0.04127 * (0.0904 + 0.07033)  # kg m of the arm
    scene = on_a_stand(tmp_path, engine, (share * STALL / GRAVITY - own) / 0.2)
    speed = hold_goals(scene, ARMS_OUT + pose(left_shoulder_roll=50), 45)["speeds"][
        -1, JOINT_ROLES.index("left_shoulder_roll")
    ]
    assert speed == pytest.approx(way * FREE_SPEED * (0.05 - FRICTION / STALL), rel=0.25)


@both_engines
def test_the_legs_do_not_pass_through_each_other(engine, tmp_path):
    """The feet are 15 mm apart and 0.25 m below the hips, so they meet when each leg has turned by 1.7 degrees."""
    angles = hold_goals(on_a_stand(tmp_path, engine), ARMS_OUT + pose(left_hip_roll=-20, right_hip_roll=-20), 60)[
        "angles"
    ]
    rolls = np.degrees(angles[-1, [JOINT_ROLES.index("left_hip_roll"), JOINT_ROLES.index("right_hip_roll")]])
    assert rolls.mean() == pytest.approx(-1.7, abs=1)


@both_engines
def test_a_trunk_whose_inertia_has_tilted_axes_stands_upright(engine, tmp_path):
    def tilted(robot):
        inertia = robot.find("link/inertial/inertia")
        inertia.attrib |= {product: str(0.2 * float(inertia.get("izz"))) for product in ("ixy", "ixz")}

    turns = []
    for rig in GoalieRig(), GoalieRig.check(op3_with(tmp_path, tilted)):
        motion_table = motion_table_for(rig, 0.07)
        scene = motion_table.scene(engine, 1)
        scene.reset(np.arange(1), scenarios_without_shot(rig, 1))
        turns.append(hold_goals(scene, motion_table.halt, 30)["trunk"]["quaternion"])
    assert turns[1] == pytest.approx(turns[0], abs=0.005)


@both_engines
def test_the_smallest_ball_at_top_speed_never_tunnels_through_the_trunk(engine):
    motion_table = motion_table_for(GoalieRig(), 0.05)
    speed = 6.0
    scene = motion_table.scene(engine, 1)
    for offset in np.linspace(0, speed * TICK, 6, endpoint=False):
        scene.reset(np.arange(1), scenarios_without_shot(GoalieRig(), 1))
        scene.truth["touched"] = True  # so that the engine moves it
        place = motion_table.start["trunk"]["position"] + (0.2 + offset, 0, 0.07)
        scene.states["ball"] = place, (1, 0, 0, 0), (-speed, 0, 0), (0, 0, 0)
        states = hold_goals(scene, motion_table.halt, 15)
        assert (states["ball"]["position"][:, 0] > states["trunk"]["position"][:, 0]).all()
        assert states["ball_contact"].any() and states["ball"]["velocity"][-1, 0] > 0


@both_engines
@pytest.mark.parametrize(
    ("robot", "mass", "protected"), [(TALL, 6.4, True), (TALL, 6.4, False), (None, 3.147, True)], ids=str
)
def test_a_body_stands_still_and_dives_alike_to_either_side(engine, robot, mass, protected):
    settings = (read_rig(robot) if robot else GoalieRig()).model_dump()
    settings["body"] |= {"yielding_shoulder": protected, "spring_hip": 12.8 * protected}
    motion_table = motion_table_for(GoalieRig.check(settings), 0.07)
    scene = motion_table.scene(engine, 3)
    scene.reset(np.arange(3), scenarios_without_shot(motion_table.body.rig, 3))
    play_moves(scene, motion_table.motions, [0, LEFT, RIGHT], 160)
    falls = scene.truth["fall"]
    assert mass_in(scene) == pytest.approx(mass, abs=0.01)
    assert falls["side"].tolist() == [0, 1, -1]
    assert scene.states["angles"][0] == pytest.approx(motion_table.start["angles"], abs=0.03)
    assert falls["landing_time"][1] == pytest.approx(falls["landing_time"][2], abs=0.02)
    assert (falls["reach"][1:] > 0.85 * motion_table.body.height).all()
    assert np.abs(scene.states["speeds"]).max() < 10  # rad/s; a spring that rang would be at hundreds
    assert np.abs(scene.states["angles"][1:, JOINTS:]).any() == protected
