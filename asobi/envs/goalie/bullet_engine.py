"""The goalie in PyBullet, with a simulation for each row.

PyBullet has no armature, so each servo gets a rotor: a light link that a gear turns many times faster than the joint.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np

from asobi.core.files import write_whole
from asobi.core.records import Indices, Rows
from asobi.envs.bullet.client import Client, pybullet
from asobi.envs.goalie.body import Body, matrix_of
from asobi.envs.goalie.engine import BALL_DAMPING, BALL_GRIP, BALL_RATE, GRIP, PAD_DAMPING
from asobi.envs.goalie.state import ARMS, BALL_DENSITY, BALL_INERTIA, HEAD, TICK, State
from asobi.envs.goalie.urdf import add_link
from asobi.physics.vectors import GRAVITY

SUBSTEPS, ITERATIONS = 2, 150  # with 30, the gears slip in a hard push, and a dive lands 40 ms late
GEAR = 200.0  # so that a rotor adds next to nothing to the inertia of the link that carries it
SKIN_GRIP = GRIP**0.5  # PyBullet multiplies the coefficients of two surfaces
_FLAGS = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_USE_SELF_COLLISION | pybullet.URDF_IGNORE_VISUAL_SHAPES


def _with_rotors(body: Body) -> str:
    robot = ElementTree.fromstring(body.urdf)
    for slot, name in body.names.items():
        if armature := body.gearings[slot]["armature"]:
            add_link(robot, f"{name} rotor", body.heaviest, "continuous", "0 1 0", armature / GEAR**2)
    return ElementTree.tostring(robot, "unicode")


class _Simulation:
    def __init__(self, body: Body, radius: float) -> None:
        self.client = Client()
        self._body = body
        self._radius = radius
        self._urdf = _with_rotors(body)
        self._slots = list(body.names)
        self._signs = body.signs[self._slots]
        self._rests = body.rests[self._slots]
        self._start: tuple[Any, ...] = ()
        self._history: list[Any] = []

    def place(self, state: Any, build: Any) -> None:
        """Most of a shot needs no physics, and some shots none, so the bodies are loaded at the first step."""
        self._start = state.copy(), build.copy()
        self._history = []

    def __reduce__(self) -> tuple[Any, ...]:
        # A PyBullet state does not restore exactly, so a copy takes every step of the episode again.
        return _Simulation, (self._body, self._radius), (self._start, self._history)

    def __setstate__(self, past: tuple[Any, list[Any]]) -> None:
        self._start, history = past
        for state in history:
            self.step(state.copy())

    def _load(self, state: Any, build: Any) -> None:
        client = self.client
        client.resetSimulation()  # moving bodies back instead would keep the contacts' caches
        client.setGravity(0, 0, -GRAVITY)
        client.setPhysicsEngineParameter(
            fixedTimeStep=TICK / SUBSTEPS, numSolverIterations=ITERATIONS, deterministicOverlappingPairs=1
        )
        self._floor = client.createMultiBody(0, client.createCollisionShape(pybullet.GEOM_PLANE))
        client.changeDynamics(self._floor, -1, lateralFriction=build["grip"] / SKIN_GRIP)
        mass = BALL_DENSITY * (2 * self._radius) ** 2
        self._ball = client.createMultiBody(mass, client.createCollisionShape(pybullet.GEOM_SPHERE, self._radius))
        inertia = [BALL_INERTIA * mass * self._radius**2] * 3
        rate = BALL_RATE
        surface = {"contactStiffness": mass * rate**2, "contactDamping": 2 * BALL_DAMPING * rate * mass}
        client.changeDynamics(
            self._ball, -1, localInertiaDiagonal=inertia, lateralFriction=BALL_GRIP / SKIN_GRIP, **surface
        )
        client.changeDynamics(self._ball, -1, linearDamping=0, angularDamping=0, maxJointVelocity=1e4)
        self._load_robot(float(build["payload"]))
        trunk = state["trunk"]
        angles = self._rests + self._signs * state["angles"][self._slots]
        centre = client.multiplyTransforms(trunk["position"], np.roll(trunk["turn"], -1), *self._inertial)
        client.resetBasePositionAndOrientation(self._robot, *centre)
        for joint, angle in zip(self._joints, angles, strict=True):
            client.resetJointState(self._robot, joint, angle)

    def _load_robot(self, payload: float) -> None:
        client = self.client
        body = self._body
        with TemporaryDirectory() as folder:
            write_whole(path := Path(folder, "goalie.urdf"), self._urdf)
            self._robot = robot = client.loadURDF(str(path), flags=_FLAGS)
        infos = [client.getJointInfo(robot, index) for index in range(client.getNumJoints(robot))]
        joints = {info[1].decode(): info[0] for info in infos}
        links = {body.links[0]: -1} | {info[12].decode(): info[0] for info in infos}
        self._joints = [joints[name] for name in body.names.values()]
        self._parts = {links[link]: part for link, part in body.parts.items()}
        # PyBullet gives the base's pose in its inertial frame.
        self._inertial = client.getDynamicsInfo(robot, -1)[3:5]
        self._root = client.invertTransform(*self._inertial)
        client.changeDynamics(robot, -1, linearDamping=0, angularDamping=0, maxJointVelocity=1e5)
        client.setJointMotorControlArray(robot, range(len(infos)), pybullet.VELOCITY_CONTROL, forces=[0] * len(infos))
        self._driven = list(self._joints)
        self._ratios = np.ones(len(self._joints))
        for index, name in enumerate(body.names.values()):
            if (rotor := joints.get(f"{name} rotor")) is not None:
                ends = (robot, joints[name], robot, rotor, pybullet.JOINT_GEAR, (0, 1, 0), (0, 0, 0), (0, 0, 0))
                client.changeConstraint(client.createConstraint(*ends), gearRatio=-1 / GEAR, maxForce=1e4)
                client.changeDynamics(
                    robot, rotor, mass=1e-6, localInertiaDiagonal=client.getDynamicsInfo(robot, rotor)[2]
                )
                self._driven[index] = rotor
                self._ratios[index] = 1 / GEAR
        pad = body.rig.body.pad_stiffness
        for link, part in self._parts.items():
            client.changeDynamics(robot, link, lateralFriction=SKIN_GRIP)
            if part == ARMS:
                client.changeDynamics(robot, link, contactStiffness=pad, contactDamping=pad * PAD_DAMPING)
        for first, second in body.apart:
            client.setCollisionFilterPair(robot, robot, links[first], links[second], False)
        mass, _, inertia = client.getDynamicsInfo(robot, links[body.heaviest])[:3]
        client.changeDynamics(robot, links[body.heaviest], mass=mass + payload, localInertiaDiagonal=inertia)

    def mass(self) -> float:
        links = range(-1, self.client.getNumJoints(self._robot))
        return float(sum(self.client.getDynamicsInfo(self._robot, link)[0] for link in links))

    def step(self, state: Any) -> None:
        if not self._history:
            self._load(*self._start)
        self._history.append(state.copy())
        client = self.client
        robot = self._robot
        ball = state["ball"]
        client.resetBasePositionAndOrientation(self._ball, ball["position"], ball["turn"][[1, 2, 3, 0]])
        client.resetBaseVelocity(self._ball, ball["velocity"], matrix_of(ball["turn"]) @ ball["spin"])
        torques = (self._signs * self._ratios * state["torques"][self._slots]).tolist()
        floor = [0.0] * 3
        kicked = False
        for _ in range(SUBSTEPS):
            client.setJointMotorControlArray(robot, self._driven, pybullet.TORQUE_CONTROL, forces=torques)
            client.stepSimulation()
            for _, _, other, link, *_, force, _, _, _, _ in client.getContactPoints(robot):
                kicked |= other == self._ball and force > 0
                if other == self._floor and self._parts[link] <= HEAD:
                    floor[self._parts[link]] += force / SUBSTEPS
        state["floor"] = floor
        state["kicked"] = kicked
        angles = [joint[0] for joint in client.getJointStates(robot, self._joints)]
        speeds = self._ratios * [joint[1] for joint in client.getJointStates(robot, self._driven)]
        state["angles"][self._slots] = self._signs * (angles - self._rests)
        state["speeds"][self._slots] = self._signs * speeds
        state["ball"] = self._rigid(self._ball, *client.getBasePositionAndOrientation(self._ball))
        state["trunk"] = self._rigid(
            robot, *client.multiplyTransforms(*client.getBasePositionAndOrientation(robot), *self._root)
        )

    def _rigid(self, body: int, position: Any, quaternion: Any) -> tuple[Any, ...]:
        """Its velocity is that of its centre of mass."""
        velocity, spin = self.client.getBaseVelocity(body)
        turn = np.array([quaternion[3], *quaternion[:3]])
        return position, turn, velocity, spin @ matrix_of(turn)


class BulletEngine:
    """See `Engine`."""

    def __init__(self, body: Body, ball_radius: float, size: int) -> None:
        self.simulations = [_Simulation(body, ball_radius) for _ in range(size)]

    def place(self, row: int, state: Any, build: Any) -> None:
        self.simulations[row].place(state, build)

    def step(self, rows: Indices, states: Rows[State]) -> None:
        for row in rows.tolist():
            self.simulations[row].step(states[row])

    def close(self) -> None:
        for simulation in self.simulations:
            simulation.client.close()
