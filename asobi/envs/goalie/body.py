"""A rig's robot as figures: its joints by role, its parts, and where they are in a pose. MuJoCo reads the URDF.

Whether a rig's roles make a humanoid of its URDF. The hip and the knee turn alike, so an axis cannot tell.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple
from xml.etree import ElementTree

import mujoco
import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError, unknown
from asobi.envs.goalie.state import ARMS, HEAD, LEGS, SLOTS, SPRINGS, TRUNK
from asobi.envs.goalie.urdf import read_urdf, soft_limits
from asobi.physics.humanoid import AXES, JOINTS, ROLES
from asobi.physics.servo import MOTORS, Drive, Gearing
from asobi.rigs.goalie import GoalieRig

_ABOVE = {"knee": "hip_pitch", "ankle_pitch": "knee"}
HANGING = 0.5  # the least share of an arm's direction that is downwards, at rest


class Placed(NamedTuple):
    """The joint that has a role, at rest."""

    name: str
    chain: Sequence[str]  # the roles from itself to the trunk
    anchor: Any  # m
    carried: Any  # m, the centre of mass of all that it moves


def check_anatomy(joints: Mapping[str, Placed], solid: Sequence[Sequence[str]]) -> None:
    """`joints` go by role, and `solid` has the chain of each link with a collision shape."""
    for role, joint in joints.items():
        side, _, part = role.partition("_")
        for other in joint.chain:
            if _limb(other) != _limb(role):
                raise AsobiError(f"{joint.name}, the {role}, hangs from {joints[other].name}, the {other}")
        if part in _ABOVE and f"{side}_{_ABOVE[part]}" not in joint.chain:
            raise AsobiError(f"{joint.name}, the {role}, does not hang from the {side}_{_ABOVE[part]}")
    for role, joint in joints.items():
        if role.startswith("left") and joint.anchor[1] < joints[role.replace("left", "right")].anchor[1]:
            raise AsobiError(f"{joint.name}, the {role}, is on the right; y must point to the robot's left")
    for side in ("left", "right"):
        shoulder = joints.get(f"{side}_shoulder_roll", joints[f"{side}_shoulder_pitch"])
        arm = shoulder.carried - shoulder.anchor
        if -arm[2] < HANGING * np.linalg.norm(arm):
            raise AsobiError(f"at rest, the {side} arm does not hang; give its joints their rest in the rig")
        if not any({f"{side}_ankle_pitch", f"{side}_ankle_roll"} <= set(chain) for chain in solid):
            raise AsobiError(f"the {side} foot has no collision shape")


def _limb(role: str) -> tuple[str, bool]:
    return role.partition("_")[0], "shoulder" in role or "elbow" in role


Array = NDArray[np.float64]

HEIGHTS = (0.2, 2.5)  # m, between which a URDF is in metres
STRUT_RATE, STRUT_DAMPING = 100.0, 0.6  # rad/s at which an arm rings on its struts, and of critical damping; assumed
HIP_SLACK, HIP_DAMPING = 0.04, 0.008  # rad in which the hip's preload builds up, and s of damping; assumed
_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


class Body:
    """A slot is a role or a spring. Its angle in the URDF is `rests + signs * angle`; with no joint, its sign is 0."""

    def __init__(self, rig: GoalieRig) -> None:
        self.rig = rig
        self._robot = read_urdf(rig)
        self.urdf = ElementTree.tostring(self._robot, "unicode")
        try:
            self._model = model = self.spec().compile()
        except ValueError as error:
            raise AsobiError(f"{rig.urdf}: {' '.join(str(error).split())}") from error
        self._data = mujoco.MjData(model)
        self.links = [model.body(link).name for link in range(1, model.nbody)]
        if rig.camera.link not in self.links:
            raise unknown("camera.link", rig.camera.link, self.links)
        joints = rig.joints.present
        known = {model.joint(index).name for index in range(model.njnt)}
        names = [*(joints[role].name if role in joints else "" for role in ROLES), *SPRINGS]
        self.names = {slot: name for slot, name in enumerate(names) if name and name in known}
        self.rests = np.zeros(SLOTS)
        self.signs = np.zeros(SLOTS)
        self.rests[:JOINTS] = np.radians([getattr(rig.joints, role).rest for role in ROLES])
        self._slots = list(self.names)
        self._places = [model.joint(name).qposadr[0] for name in self.names.values()]
        self.pose(np.zeros(SLOTS))
        self._find_directions()
        self._check_anatomy()
        self.parts = {link: self._part_of(link) for link in self.links}
        self.heaviest = max((link for link in self.links if self.parts[link] == TRUNK), key=self._mass_of)
        self.mass, self.height = float(model.body_mass.sum()), float(np.ptp(self.corners()[:, 2]))
        if not HEIGHTS[0] < self.height < HEIGHTS[1]:
            raise AsobiError(f"{rig.urdf}: its collision shapes are {self.height:.3g} m tall; are they in metres?")
        self.half_width = float(np.abs(self.corners()[:, 1]).max())
        self.apart = self._never_collide()
        self.drives, self.gearings = self._mechanisms()

    def spec(self) -> Any:
        """A new MuJoCo specification of the robot alone, free to move."""
        spec = mujoco.MjSpec.from_string(self.urdf)
        spec.compiler.fusestatic = False
        spec.compiler.balanceinertia = True
        spec.compiler.usethread = False
        for joint in spec.joints:
            joint.actfrclimited = False  # the servo's own curve limits it
        spec.worldbody.first_body().add_freejoint()
        return spec

    def pose(self, angles: Array, position: Any = (0, 0, 0), turn: Any = (1, 0, 0, 0)) -> None:
        """Set the pose that the other methods are about. `angles` go by slot, and may stop at the roles."""
        angles = np.r_[angles, np.zeros(SLOTS - len(angles))]
        self._data.qpos[:7] = *position, *turn
        self._data.qpos[self._places] = (self.rests + self.signs * angles)[self._slots]
        mujoco.mj_kinematics(self._model, self._data)

    def stance(self, angles: Array, up: Any = (0, 0, 1)) -> tuple[Array, Array]:
        """Stand the robot on its mark, with the vertical along `up` in its trunk. Returns its position and its turn."""
        turn = np.zeros(4)
        mujoco.mju_quatZ2Vec(turn, np.array(up, float))
        turn[1:] *= -1
        self.pose(angles, turn=turn)
        ankles = [
            self._data.joint(self.names[ROLES.index(f"{side}_ankle_pitch")]).xanchor for side in ("left", "right")
        ]
        position = -np.r_[np.mean(ankles, axis=0)[:2], self.corners()[:, 2].min()]
        self.pose(angles, position, turn)
        return position, turn

    def frame(self, link: str) -> Array:
        """A link's pose, as a 4 x 4 matrix."""
        found = self._data.body(link)
        frame = np.eye(4)
        frame[:3, :3] = found.xmat.reshape(3, 3)
        frame[:3, 3] = found.xpos
        return frame

    def camera(self) -> Array:
        mount = self.rig.camera
        turn = np.zeros(4)
        frame = np.eye(4)
        mujoco.mju_euler2Quat(turn, np.radians(mount.turned), "XYZ")
        frame[:3, :3] = matrix_of(turn)
        frame[:3, 3] = mount.position
        return self.frame(mount.link) @ frame

    def boxes(self) -> Array:
        """The eight corners of the box round each collision shape."""
        bounds = self._model.geom_aabb
        data = self._data
        own = bounds[:, None, :3] + _CORNERS * bounds[:, None, 3:]
        return np.asarray(own @ data.geom_xmat.reshape(-1, 3, 3).transpose(0, 2, 1) + data.geom_xpos[:, None])

    def box_parts(self) -> list[int]:
        return [self.parts[self.links[link - 1]] for link in self._model.geom_bodyid]

    def corners(self) -> Array:
        return self.boxes().reshape(-1, 3)

    def hits(self, source: Any, targets: Array) -> NDArray[np.bool_]:
        """Whether the ray from `source` through each of `targets` meets the robot."""
        count = len(targets)
        found = np.zeros(count, np.int32)
        lengths = np.zeros(count)
        rays = (targets - source).ravel()
        mujoco.mj_multiRay(self._model, self._data, source, rays, None, True, -1, found, lengths, None, count, 1e9)
        return found >= 0

    def _mass_of(self, link: str) -> float:
        return float(self._model.body(link).mass[0])

    def _find_directions(self) -> None:
        self.limits, joints = np.zeros((JOINTS, 2)), {joint.get("name"): joint for joint in self._robot.iter("joint")}
        for slot, name in self.names.items():
            self.signs[slot] = 1
            if slot < JOINTS:
                along = float(self._data.joint(name).xaxis @ AXES[ROLES[slot]])
                if abs(along) < 0.5:
                    raise AsobiError(f"at rest, {name} does not turn as a {ROLES[slot]} does; check its role and rest")
                self.signs[slot] = np.sign(along)
                self.limits[slot] = np.sort(self.signs[slot] * (soft_limits(joints[name]) - self.rests[slot]))

    def _check_anatomy(self) -> None:
        model = self._model
        data = self._data
        joints = {}
        mujoco.mj_comPos(model, data)
        for role, joint in self.rig.joints.present.items():
            link = data.body(model.joint(joint.name).bodyid[0])
            joints[role] = Placed(joint.name, self._chain(link.name), data.joint(joint.name).xanchor, link.subtree_com)
        try:
            check_anatomy(joints, [self._chain(self.links[link - 1]) for link in model.geom_bodyid])
        except AsobiError as error:
            raise AsobiError(f"{self.rig.urdf}: {error}") from error

    def _chain(self, link: str) -> list[str]:
        """The joints of roles between the trunk and a link."""
        model = self._model
        index = self._model.body(link).id
        chain = []
        roles = {name: ROLES[slot] for slot, name in self.names.items() if slot < JOINTS}
        while index:
            if model.body_jntnum[index] and (name := model.joint(model.body_jntadr[index]).name) in roles:
                chain.append(roles[name])
            index = model.body_parentid[index]
        return chain

    def _part_of(self, link: str) -> int:
        if not (chain := self._chain(link)):
            return TRUNK
        return HEAD if chain[-1].startswith("head") else ARMS if "shoulder" in chain[-1] else LEGS

    def _never_collide(self) -> list[tuple[str, str]]:
        """Links with at most two joints between them, whose boxes overlap by design; and any that overlap at rest."""
        model = self._model
        chains = {link: set(self._chain(link)) for link in self.links}
        mujoco.mj_forward(model, self._data)
        touching = {
            frozenset(self.links[link - 1] for link in model.geom_bodyid[pair]) for pair in self._data.contact.geom
        }
        pairs = combinations([link for link in self.links if model.body(link).geomnum[0]], 2)
        return [(a, b) for a, b in pairs if len(chains[a] ^ chains[b]) <= 2 or frozenset((a, b)) in touching]

    def _mechanisms(self) -> tuple[Any, Any]:
        """Each slot's nominal `Drive`, towards zero, and its `Gearing`."""
        drives = Drive.zeros(SLOTS)
        gearings = Gearing.zeros(SLOTS)
        for role, joint in self.rig.joints.present.items():
            motor = MOTORS[joint.model]
            slot = ROLES.index(role)
            drives[slot] = 0.0, motor.gain * motor.stall_torque, motor.stall_torque
            gearings[slot] = motor.stall_torque / motor.free_speed, motor.armature, motor.friction
        arm = sum(self._mass_of(link) for link in self.links if self.parts[link] == ARMS) / 2
        drives[JOINTS:-1] = (0, arm * STRUT_RATE**2, np.inf)
        gearings[JOINTS:-1] = (2 * STRUT_DAMPING * arm * STRUT_RATE, 0, 0)
        if SLOTS - 1 in self.names:
            shoulder, hip = (self._data.joint(self.names[slot]).xanchor[2] for slot in (0, SLOTS - 1))
            preload = self.rig.body.spring_hip * (shoulder - hip)
            drives[-1] = (0, preload / HIP_SLACK, preload)
            gearings[-1] = (HIP_DAMPING * preload / HIP_SLACK, 0, 0)
        return drives, gearings


def matrix_of(turn: Array) -> Array:
    """The rotation matrix of a quaternion w, x, y, z."""
    matrix = np.zeros(9)
    mujoco.mju_quat2Mat(matrix, turn)
    return matrix.reshape(3, 3)
