"""A thin layer over PyBullet, with every physics call that the scenes of wheeled robots make.

Shapes, bodies, links and joints are PyBullet's integer ids. A link and the joint that carries it have the same index,
and -1 is a body's root. Units are SI, and z is up.
"""

from cmath import phase
from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, sin, tau

import numpy as np
from numpy.typing import NDArray

from asobi.envs.bullet.client import Client, pybullet
from asobi.physics.geometry import Point
from asobi.physics.vectors import GRAVITY

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # x, y, z, w

TIME_STEP = 1 / 80  # s
UPRIGHT: Quaternion = (0.0, 0.0, 0.0, 1.0)  # no rotation
OUT_OF_SCENE: Vector = (0.0, 0.0, -200.0)  # m; no ray, robot or camera meets a body that is placed here

# Collision groups, as bits. A ray meets only the bodies of LIDAR_GROUP, and nothing else collides with those.
_RAY_GROUP = 1
FLOOR_GROUP = 2
WALL_GROUP = 4
PERSON_GROUP = 8
ROBOT_GROUP = 16
LIDAR_GROUP = 32
_BOTH_MUST_ACCEPT = 0  # a filter mode: two bodies collide only if each accepts the other. By default one is enough.

_ROOT = -1  # the index of a body's root link
_NO_VISUAL_SHAPE = -1
_ROOT_RADIUS = 0.05  # m, of the ball that is a robot's root
_STIFFNESS_PER_DAMPING = 50  # 1/s, for a soft surface
_MAX_DISTANCE = 1.0  # m, beyond which the distance between two bodies is not measured

# Positions in the tuples that PyBullet returns.
_CONTACT_OTHER_BODY = 2
_CONTACT_DISTANCE = 8
_CONTACT_NORMAL_FORCE = 9
_RAY_HIT_FRACTION = 2

# The mesh of a cylinder of unit diameter and height. Every elliptic cylinder scales this one mesh, because PyBullet
# never frees the lists that it is given. The vertices alternate between the bottom and the top.
_FACETS = 20  # a torso is then within 2 mm of its true curve
_CYLINDER_VERTICES = [
    (cos(tau * facet / _FACETS) / 2, sin(tau * facet / _FACETS) / 2, z) for facet in range(_FACETS) for z in (-0.5, 0.5)
]
_VERTEX_COUNT = len(_CYLINDER_VERTICES)
_SIDE_TRIANGLES = [
    (first + offset) % _VERTEX_COUNT
    for first in range(0, _VERTEX_COUNT, 2)
    for offset in (0, 2, 1, 1, 2, 3)  # two triangles for each facet
]
_END_TRIANGLES = [
    end + vertex
    for end in (0, 1)  # the bottom and the top
    for first in range(2, _VERTEX_COUNT - 2, 2)
    for vertex in (0, first, first + 2)  # a fan from the end's first vertex
]
_ALL_TRIANGLES = _SIDE_TRIANGLES + _END_TRIANGLES


def orientation(facing: Point, pitch: float = 0.0) -> Quaternion:
    """The rotation that turns a body about z to `facing`, and then tilts it forward by `pitch` radians."""
    half_yaw = phase(facing) / 2
    cos_yaw = cos(half_yaw)
    sin_yaw = sin(half_yaw)
    cos_pitch = cos(pitch / 2)
    sin_pitch = sin(pitch / 2)
    return -sin_yaw * sin_pitch, cos_yaw * sin_pitch, sin_yaw * cos_pitch, cos_yaw * cos_pitch


@dataclass(frozen=True)
class Link:
    """One rigid part of a robot, and the joint that attaches it to its parent."""

    shape: int
    mass: float  # kg
    joint: Vector  # m, the joint's position in the parent's frame
    centre: Vector = (0.0, 0.0, 0.0)  # m, the centre of mass, relative to the joint
    axis: Vector | None = None  # the joint's axis; without one, the joint is fixed
    collides_with: int = 0  # the collision groups that the link collides with, as bits
    friction: float = 0.0
    stiffness: float | None = None  # N/m of its surface; without one, the surface is rigid
    inertia: Vector | None = None  # kg m², if it differs from the shape's
    slides: bool = False  # whether the joint slides along its axis, instead of turning about it
    parent: int = _ROOT  # the index of the link that carries this one


def _joint_type(link: Link) -> int:
    if link.axis is None:
        return int(pybullet.JOINT_FIXED)
    return int(pybullet.JOINT_PRISMATIC if link.slides else pybullet.JOINT_REVOLUTE)


class Engine:
    """One PyBullet simulation. Call `clear` before building a scene in it."""

    def __init__(self) -> None:
        self._client = Client()

    def close(self) -> None:
        self._client.close()

    def clear(self) -> None:
        """Remove everything, and add a floor. Moving bodies back instead would keep PyBullet's cached contacts."""
        client = self._client
        client.resetSimulation()
        client.setGravity(0, 0, -GRAVITY)
        client.setPhysicsEngineParameter(
            fixedTimeStep=TIME_STEP,
            numSolverIterations=20,
            enableConeFriction=0,  # the cone's solver converges so slowly that a turning wheel slips by 2 %
            deterministicOverlappingPairs=1,
            collisionFilterMode=_BOTH_MUST_ACCEPT,
        )
        self.add_static_body(client.createCollisionShape(pybullet.GEOM_PLANE), FLOOR_GROUP)

    def step(self) -> None:
        """Simulate `TIME_STEP` seconds."""
        self._client.stepSimulation()

    # Shapes. Each method returns a collision shape's id. A `size` is the full extent along x, y and z.

    def sphere(self, radius: float) -> int:
        return int(self._client.createCollisionShape(pybullet.GEOM_SPHERE, radius=radius))

    def box(self, size: Vector) -> int:
        return int(self._client.createCollisionShape(pybullet.GEOM_BOX, halfExtents=[side / 2 for side in size]))

    def capsule(self, radius: float, length: float, centre: Vector = (0, 0, 0), rotation: Quaternion = UPRIGHT) -> int:
        """A capsule that lies along z before its `rotation`. The `length` includes both rounded ends."""
        shape = self._client.createCollisionShape(
            pybullet.GEOM_CAPSULE,
            radius=radius,
            height=length - 2 * radius,
            collisionFramePosition=centre,
            collisionFrameOrientation=rotation,
        )
        return int(shape)

    def elliptic_cylinder(self, size: Vector, centre: Vector = (0, 0, 0)) -> int:
        """A solid, upright elliptic cylinder."""
        shape = self._client.createCollisionShape(
            pybullet.GEOM_MESH, vertices=_CYLINDER_VERTICES, meshScale=size, collisionFramePosition=centre
        )
        return int(shape)

    def cylinder_surface(self, size: Vector, closed: bool = False) -> int:
        """The side of an upright elliptic cylinder as triangles, and also its two ends if it is `closed`.

        Triangles are poor for contacts, but a ray is tested against them ten times faster than against a solid.
        """
        triangles = _ALL_TRIANGLES if closed else _SIDE_TRIANGLES
        shape = self._client.createCollisionShape(
            pybullet.GEOM_MESH, vertices=_CYLINDER_VERTICES, indices=triangles, meshScale=size
        )
        return int(shape)

    # Bodies.

    def add_static_body(self, shape: int, group: int) -> int:
        """Add a body that moves only when it is placed, in a collision `group`. Return its id."""
        body = int(self._client.createMultiBody(0, shape, useMaximalCoordinates=True))
        accepted_groups = _RAY_GROUP if group == LIDAR_GROUP else ROBOT_GROUP
        self._client.setCollisionFilterGroupMask(body, _ROOT, group, accepted_groups)
        self._client.changeDynamics(body, _ROOT, lateralFriction=1.0)
        return body

    def add_robot(self, root_mass: float, links: Sequence[Link], position: Vector, facing: Point) -> int:
        """Add a robot made of `links`, and return its id.

        Its root is a small ball that collides with nothing, so the pose that PyBullet reports is the robot's own.
        """
        client = self._client
        count = len(links)
        robot = client.createMultiBody(
            baseMass=root_mass,
            baseCollisionShapeIndex=self.sphere(_ROOT_RADIUS),
            basePosition=position,
            baseOrientation=orientation(facing),
            linkMasses=[link.mass for link in links],
            linkCollisionShapeIndices=[link.shape for link in links],
            linkVisualShapeIndices=[_NO_VISUAL_SHAPE] * count,
            linkPositions=[link.joint for link in links],
            linkOrientations=[UPRIGHT] * count,
            linkInertialFramePositions=[link.centre for link in links],
            linkInertialFrameOrientations=[UPRIGHT] * count,
            linkParentIndices=[link.parent + 1 for link in links],  # here PyBullet numbers the root 0
            linkJointTypes=[_joint_type(link) for link in links],
            linkJointAxis=[link.axis or (0, 0, 1) for link in links],
        )
        client.changeDynamics(robot, _ROOT, linearDamping=0, angularDamping=0)
        client.setCollisionFilterGroupMask(robot, _ROOT, 0, 0)
        for index, link in enumerate(links):
            client.setCollisionFilterGroupMask(robot, index, ROBOT_GROUP, link.collides_with)
            client.changeDynamics(robot, index, lateralFriction=link.friction)
            if link.inertia:
                client.changeDynamics(robot, index, localInertiaDiagonal=link.inertia)
            if link.stiffness:
                damping = link.stiffness / _STIFFNESS_PER_DAMPING
                client.changeDynamics(robot, index, contactStiffness=link.stiffness, contactDamping=damping)
        return int(robot)

    def mass(self, body: int) -> float:
        """The mass of a body with all its links, in kg."""
        links = range(_ROOT, self._client.getNumJoints(body))
        return float(sum(self._client.getDynamicsInfo(body, link)[0] for link in links))

    def place(self, body: int, position: Vector, rotation: Quaternion) -> None:
        """Move a body at once, without simulating its motion."""
        self._client.resetBasePositionAndOrientation(body, position, rotation)

    def pose(self, body: int) -> tuple[Point, Point]:
        """A body's position, and the unit vector along which it faces, in the ground plane."""
        position, (x, y, z, w) = self._client.getBasePositionAndOrientation(body)
        facing = complex(1 - 2 * (y * y + z * z), 2 * (x * y + z * w))
        return complex(position[0], position[1]), facing / abs(facing)

    # Joints. For a sliding joint, read metres for radians, and forces for torques.

    def limit_joint(self, body: int, joint: int, angle: float) -> None:
        """Limit a joint to `angle` radians either way."""
        self._client.changeDynamics(body, joint, jointLowerLimit=-angle, jointUpperLimit=angle)

    def drive_joint_speeds(self, body: int, joints: Sequence[int], speeds: Sequence[float], max_torque: float) -> None:
        """Drive `joints` at `speeds` in rad/s, each with at most `max_torque` N m."""
        self._client.setJointMotorControlArray(
            body, joints, pybullet.VELOCITY_CONTROL, targetVelocities=speeds, forces=[max_torque] * len(joints)
        )

    def drive_joint_angle(self, body: int, joint: int, angle: float, rate: float, max_torque: float) -> None:
        """Drive a joint towards `angle`, at a speed of `rate` (1/s) times its error, with at most `max_torque` N m."""
        gain = min(rate * TIME_STEP, 1.0)
        self._client.setJointMotorControl2(
            body, joint, pybullet.POSITION_CONTROL, angle, positionGain=gain, velocityGain=1.0, force=max_torque
        )

    def joint(self, body: int, joint: int) -> tuple[float, float, float]:
        """A joint's angle in radians, its speed in rad/s, and its motor's torque in N m."""
        angle, speed, _, torque = self._client.getJointState(body, joint)
        return angle, speed, torque

    def reset_joint(self, body: int, joint: int, angle: float) -> None:
        """Put a joint at `angle` radians at once, without simulating its motion."""
        self._client.resetJointState(body, joint, angle)

    # Contacts, distances and rays.

    def bodies_pressing_on(self, body: int, link: int) -> set[int]:
        """The ids of the bodies that push on a link."""
        contacts = self._client.getContactPoints(bodyA=body, linkIndexA=link)
        return {contact[_CONTACT_OTHER_BODY] for contact in contacts if contact[_CONTACT_NORMAL_FORCE] > 0}

    def distance_between(self, body: int, link: int, other: int) -> float:
        """The metres between a link and the body `other`, up to 1, whether or not the two can collide."""
        points = self._client.getClosestPoints(body, other, _MAX_DISTANCE, linkIndexA=link)
        return float(min((point[_CONTACT_DISTANCE] for point in points), default=_MAX_DISTANCE))

    def cast_rays(self, starts: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each ray, the fraction of its length at which it meets something, or 1 if it meets nothing.

        `starts` and `ends` have shape (rays, 3).
        """
        hits = self._client.rayTestBatch(starts, ends)
        return np.array([hit[_RAY_HIT_FRACTION] for hit in hits])
