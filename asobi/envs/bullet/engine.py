"""All of the calls that simulate with PyBullet."""

from cmath import phase
from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, sin, tau
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.envs.bullet.client import Client, pybullet
from asobi.physics.geometry import Point
from asobi.physics.vectors import GRAVITY

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

TIME_STEP = 1 / 80  # s
FACETS = 20  # round an ellipse; a torso is then within 2 mm of its curve
UPRIGHT: Quaternion = (0.0, 0.0, 0.0, 1.0)
AWAY: Vector = (0.0, 0.0, -200.0)  # m, where no ray, robot or camera meets a body

# What a body is to the others, as bits. A ray meets only what is SEEN.
_RAY = 1
FLOOR = 2
WALL = 4
PERSON = 8
ROBOT = 16
SEEN = 32
_BOTH = 0  # two bodies collide when both accept the other; by default, either is enough
_MOVING = (pybullet.JOINT_REVOLUTE, pybullet.JOINT_PRISMATIC)

# One mesh, scaled for every use: PyBullet never lets go of the lists that it is given.
_CORNERS = [(cos(tau * k / FACETS) / 2, sin(tau * k / FACETS) / 2, z) for k in range(FACETS) for z in (-0.5, 0.5)]
_FACES = [(first + k) % len(_CORNERS) for first in range(0, len(_CORNERS), 2) for k in (0, 2, 1, 1, 2, 3)]
_CLOSED = _FACES + [
    end + k for end in (0, 1) for first in range(2, len(_CORNERS) - 2, 2) for k in (0, first, first + 2)
]


def orientation(facing: Point, pitch: float = 0.0) -> Quaternion:
    """Turned to `facing`, then leant forward by `pitch` radians."""
    half_yaw = phase(facing) / 2
    cos_yaw = cos(half_yaw)
    sin_yaw = sin(half_yaw)
    cos_pitch = cos(pitch / 2)
    sin_pitch = sin(pitch / 2)
    return -sin_yaw * sin_pitch, cos_yaw * sin_pitch, sin_yaw * cos_pitch, cos_yaw * cos_pitch


@dataclass(frozen=True)
class Link:
    """A part of a robot. Its mass is centred on `centre`, which is relative to `joint`."""

    shape: int
    mass: float  # kg
    joint: Vector
    centre: Vector = (0.0, 0.0, 0.0)
    axis: Vector | None = None  # fixed without one
    meets: int = 0
    friction: float = 0.0
    stiffness: float | None = None  # N/m of its surface; rigid without one
    inertia: Vector | None = None  # kg m², where it is not that of the shape
    slides: bool = False  # along its axis, and does not turn about it
    parent: int = -1  # the link that carries it, or the root


class Engine:
    def __init__(self) -> None:
        self._client = Client()

    def close(self) -> None:
        self._client.close()

    def clear(self) -> None:
        """Start afresh with a floor. Moving bodies back instead would keep the contacts' caches."""
        client = self._client
        client.resetSimulation()
        client.setGravity(0, 0, -GRAVITY)
        client.setPhysicsEngineParameter(
            fixedTimeStep=TIME_STEP,
            numSolverIterations=20,
            enableConeFriction=0,  # the cone's solver converges so slowly that a turning wheel slips by 2 %
            deterministicOverlappingPairs=1,
            collisionFilterMode=_BOTH,
        )
        self.add_fixture(client.createCollisionShape(pybullet.GEOM_PLANE), FLOOR)

    def step(self) -> None:
        self._client.stepSimulation()

    def sphere(self, radius: float) -> int:
        return int(self._client.createCollisionShape(pybullet.GEOM_SPHERE, radius=radius))

    def box(self, size: Vector) -> int:
        return int(self._client.createCollisionShape(pybullet.GEOM_BOX, halfExtents=[side / 2 for side in size]))

    def capsule(self, radius: float, length: float, centre: Vector = (0, 0, 0), turned: Quaternion = UPRIGHT) -> int:
        """Along z unless `turned`. The `length` includes both ends."""
        frame = {"collisionFramePosition": centre, "collisionFrameOrientation": turned}
        height = length - 2 * radius
        return int(self._client.createCollisionShape(pybullet.GEOM_CAPSULE, radius=radius, height=height, **frame))

    def add_fixture(self, shape: int, kind: int) -> int:
        """A body that moves only when it is placed."""
        body = int(self._client.createMultiBody(0, shape, useMaximalCoordinates=True))
        self._client.setCollisionFilterGroupMask(body, -1, kind, _RAY if kind == SEEN else ROBOT)
        self._client.changeDynamics(body, -1, lateralFriction=1.0)
        return body

    def oval(self, size: Vector, centre: Vector = (0, 0, 0)) -> int:
        """An upright elliptic cylinder."""
        mesh = {"vertices": _CORNERS, "meshScale": size, "collisionFramePosition": centre}
        return int(self._client.createCollisionShape(pybullet.GEOM_MESH, **mesh))

    def skin(self, size: Vector, closed: bool = False) -> int:
        """An oval's sides as triangles. They are poor for contacts, but rays meet them ten times faster than solids."""
        mesh = {"vertices": _CORNERS, "indices": _CLOSED if closed else _FACES, "meshScale": size}
        return int(self._client.createCollisionShape(pybullet.GEOM_MESH, **mesh))

    def add_robot(self, root_mass: float, links: Sequence[Link], position: Vector, facing: Point) -> int:
        """The root is a small ball that meets nothing, so the pose that PyBullet reports is the robot's own."""
        client = self._client
        count = len(links)
        robot = client.createMultiBody(
            baseMass=root_mass,
            baseCollisionShapeIndex=self.sphere(0.05),
            basePosition=position,
            baseOrientation=orientation(facing),
            linkMasses=[link.mass for link in links],
            linkCollisionShapeIndices=[link.shape for link in links],
            linkVisualShapeIndices=[-1] * count,
            linkPositions=[link.joint for link in links],
            linkOrientations=[UPRIGHT] * count,
            linkInertialFramePositions=[link.centre for link in links],
            linkInertialFrameOrientations=[UPRIGHT] * count,
            linkParentIndices=[link.parent + 1 for link in links],
            linkJointTypes=[_MOVING[link.slides] if link.axis else pybullet.JOINT_FIXED for link in links],
            linkJointAxis=[link.axis or (0, 0, 1) for link in links],
        )
        client.changeDynamics(robot, -1, linearDamping=0, angularDamping=0)
        client.setCollisionFilterGroupMask(robot, -1, 0, 0)
        for index, link in enumerate(links):
            client.setCollisionFilterGroupMask(robot, index, ROBOT, link.meets)
            client.changeDynamics(robot, index, lateralFriction=link.friction)
            if link.inertia:
                client.changeDynamics(robot, index, localInertiaDiagonal=link.inertia)
            if link.stiffness:
                client.changeDynamics(robot, index, contactStiffness=link.stiffness, contactDamping=link.stiffness / 50)
        return int(robot)

    def limit_joint(self, body: int, joint: int, angle: float) -> None:
        self._client.changeDynamics(body, joint, jointLowerLimit=-angle, jointUpperLimit=angle)

    def mass(self, body: int) -> float:
        links = range(-1, self._client.getNumJoints(body))
        return float(sum(self._client.getDynamicsInfo(body, link)[0] for link in links))

    def place(self, body: int, position: Vector, turned: Quaternion) -> None:
        self._client.resetBasePositionAndOrientation(body, position, turned)

    def pose(self, body: int) -> tuple[Point, Point]:
        """The position and the facing, in the ground plane."""
        position, (x, y, z, w) = self._client.getBasePositionAndOrientation(body)
        facing = complex(1 - 2 * (y * y + z * z), 2 * (x * y + z * w))
        return complex(position[0], position[1]), facing / abs(facing)

    def spin(self, body: int, joints: Sequence[int], speeds: Sequence[float], max_torque: float) -> None:
        torques = [max_torque] * len(joints)
        mode = pybullet.VELOCITY_CONTROL
        self._client.setJointMotorControlArray(body, joints, mode, targetVelocities=speeds, forces=torques)

    def hold(self, body: int, joint: int, angle: float, rate: float, max_torque: float) -> None:
        """Close on `angle` at `rate` times the error each second."""
        gains = {"positionGain": min(rate * TIME_STEP, 1.0), "velocityGain": 1.0, "force": max_torque}
        self._client.setJointMotorControl2(body, joint, pybullet.POSITION_CONTROL, angle, **gains)

    def joint(self, body: int, joint: int) -> tuple[float, float, float]:
        """The angle, the speed, and the motor's torque."""
        angle, speed, _, torque = self._client.getJointState(body, joint)
        return angle, speed, torque

    def set_joint(self, body: int, joint: int, angle: float) -> None:
        self._client.resetJointState(body, joint, angle)

    def pressed_by(self, body: int, link: int) -> set[int]:
        """The bodies that push on a link."""
        return {contact[2] for contact in self._client.getContactPoints(bodyA=body, linkIndexA=link) if contact[9] > 0}

    def gap(self, body: int, link: int, other: int) -> float:
        """Metres between a link and a body, up to 1, whether or not the two can collide."""
        points = self._client.getClosestPoints(body, other, 1.0, linkIndexA=link)
        return float(min((point[8] for point in points), default=1.0))

    def cast(self, starts: NDArray[Any], ends: NDArray[Any]) -> NDArray[np.float64]:
        """For each ray, the share of its length at which it meets something; 1 for a miss."""
        hits = self._client.rayTestBatch(starts, ends)
        return np.array([hit[2] for hit in hits])
