"""Builds goalies with changed bodies, and places them in either physics engine."""

from xml.etree import ElementTree

import numpy as np

from asobi.envs.goalie.bullet_engine import BulletEngine
from asobi.envs.goalie.motion_table import scenarios_without_shot
from asobi.envs.goalie.mujoco_engine import MujocoEngine
from asobi.envs.goalie.scene import Scene, send_servo_goals
from asobi.envs.goalie.state import PhysicsState
from asobi.physics.humanoid import JOINTS
from asobi.rigs.goalie import OP3_URDF, GoalieRig
from tests.support import ROOT

ENGINES = (MujocoEngine, BulletEngine)
TALL = ROOT / "examples/tall_goalie/rig.toml"


def op3_with(folder, change, **body):
    """Return a rig whose URDF, in `folder`, is the OP3's after `change` has edited its XML tree.

    If `change` returns bytes, they are written instead.
    """
    robot = ElementTree.parse(OP3_URDF).getroot()
    path = folder / "robot.urdf"
    written = change(robot)
    path.write_bytes(written if isinstance(written, bytes) else ElementTree.tostring(robot))
    return GoalieRig.check({"body": {"urdf": str(path), **body}})


def scene_in_pose(body, engine, angles):
    """Return a scene of one robot that stands on the floor with these joint angles. Its servos have no delay."""
    start = PhysicsState.zeros(1)[0]
    scenarios = scenarios_without_shot(body.rig, 1)
    start["angles"][:JOINTS] = angles
    scenarios["randomization"]["delay"] = 0
    start["trunk"]["position"], start["trunk"]["quaternion"] = body.stand_on_mark(angles)
    scene = Scene(body, engine(body, 0.07, 1), 0.07, start, angles, 1)
    scene.reset(np.arange(1), scenarios)
    return scene


def hold_goals(scene, goals, ticks):
    """Send the servo goals, and return the state after each of `ticks` ticks."""
    send_servo_goals(scene.robots[0], scene.constants[0], goals, False)
    states = PhysicsState.zeros(ticks)
    for tick in range(ticks):
        scene.tick()
        states[tick] = scene.states[0]
    return states


def mass_in(scene):
    engine = scene.engine
    return engine.simulations[0].mass() if isinstance(engine, BulletEngine) else engine._model.body_mass[:-1].sum()
