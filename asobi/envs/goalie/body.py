"""The kinematic model of a rig's robot: its joints by role, its parts, and where they are in a given pose.

MuJoCo reads the URDF and does the forward kinematics. Nothing here simulates.
"""

from collections.abc import Sequence
from itertools import combinations
from xml.etree import ElementTree

import mujoco
import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError, unknown_name_error
from asobi.core.records import Flags, Rows
from asobi.envs.goalie.state import ARMS, DOFS, HEAD, LEGS, SPRING_JOINTS, TRUNK, PhysicsState
from asobi.envs.goalie.urdf import compile_urdf, read_urdf
from asobi.envs.goalie.urdf_checks import JointAtRest, check_anatomy, goal_limits
from asobi.perception.camera.lens import Pose
from asobi.physics.humanoid import JOINT_AXES, JOINT_ROLES, JOINTS
from asobi.physics.servo import Gearing, JointDrive
from asobi.rigs.goalie import GoalieRig

Array = NDArray[np.float64]

# A robot outside these heights, in m, probably has a URDF that is not in metres.
MIN_HEIGHT = 0.2
MAX_HEIGHT = 2.5
MIN_AXIS_ALIGNMENT = 0.5  # the least cosine between a joint's axis and the axis of its role

# The springs of Dynaped's fall protection. All are assumed.
STRUT_NATURAL_FREQUENCY = 100.0  # rad/s, of an arm on its struts
STRUT_DAMPING_RATIO = 0.6  # a share of critical damping
HIP_PRELOAD_ANGLE = 0.04  # rad over which the spring hip's torque builds up to its preload
HIP_DAMPING_TIME = 0.008  # s, the spring hip's damping divided by its stiffness

_STRUT_DOFS = slice(JOINTS, DOFS - 1)
_SPRING_HIP_DOF = DOFS - 1
_UNIT_BOX = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


def quaternion_to_matrix(quaternion: Array) -> Array:
    """The 3 x 3 rotation matrix of a quaternion w, x, y, z."""
    matrix = np.zeros(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


class Body:
    """A robot in one pose, which `set_pose` changes.

    A degree of freedom (dof) is the index of a role in `JOINT_ROLES`, or of a spring after those. Our angle of a dof
    is 0 at rest, and its angle in the URDF is `rest_angles + signs * angle`. A dof that the robot lacks has sign 0.

    Attributes:
        urdf: The text of the URDF that both engines load.
        model: MuJoCo's model of the robot alone.
        data: MuJoCo's data for that model, in the present pose.
        links: The links' names, with the root first.
        names: The joint's name in the URDF, for each dof that the robot has.
        limits: The lowest and the highest goal of each role, in rad.
        parts: Each link's part of the body: `ARMS`, `TRUNK`, `HEAD` or `LEGS`.
        main_link: The trunk's heaviest link.
        mass: In kg.
        height: In m, at rest.
        half_width: In m, at rest.
        collision_exclusions: The pairs of links that never collide.
        drives: Each dof's nominal `JointDrive`, with a goal of zero.
        gearings: Each dof's `Gearing`.
    """

    def __init__(self, rig: GoalieRig) -> None:
        self.rig = rig
        self._urdf_tree = read_urdf(rig)
        self.urdf = ElementTree.tostring(self._urdf_tree, "unicode")
        self.model = model = compile_urdf(self._urdf_tree, rig.urdf)
        self.data = mujoco.MjData(model)
        self.links: list[str] = [model.body(body_id).name for body_id in range(1, model.nbody)]  # 0 is the world
        if rig.camera.link not in self.links:
            raise unknown_name_error("camera.link", rig.camera.link, self.links)

        self.names = self._find_joint_names()
        self._dofs = list(self.names)
        self._qpos_addresses = [model.joint(name).qposadr[0] for name in self.names.values()]
        self.rest_angles = np.zeros(DOFS)
        self.rest_angles[:JOINTS] = np.radians([getattr(rig.joints, role).rest for role in JOINT_ROLES])
        self.signs = np.zeros(DOFS)
        self.limits = np.zeros((JOINTS, 2))
        self.set_pose(np.zeros(DOFS))
        self._find_signs_and_limits()
        self._check_anatomy()

        self.parts = {link: self._part_of(link) for link in self.links}
        self.main_link = max(self._links_of(TRUNK), key=self._mass_of)
        self.mass = float(model.body_mass.sum())
        self.height = float(np.ptp(self.corners()[:, 2]))
        if not MIN_HEIGHT < self.height < MAX_HEIGHT:
            raise AsobiError(f"{rig.urdf}: its collision shapes are {self.height:.3g} m tall; are they in metres?")
        self.half_width = float(np.abs(self.corners()[:, 1]).max())
        self.collision_exclusions = self._find_collision_exclusions()
        self.drives: Rows[JointDrive] = JointDrive.zeros(DOFS)
        self.gearings: Rows[Gearing] = Gearing.zeros(DOFS)
        self._set_servos()
        self._set_springs()

    def set_pose(
        self,
        angles: Array,
        position: Array | Sequence[float] = (0, 0, 0),
        quaternion: Array | Sequence[float] = (1, 0, 0, 0),
    ) -> None:
        """Set the pose that the other methods describe.

        `angles` are by dof, and may leave out the springs. `position` and `quaternion` are those of the root link.
        """
        angles = np.r_[angles, np.zeros(DOFS - len(angles))]
        self.data.qpos[:7] = *position, *quaternion
        self.data.qpos[self._qpos_addresses] = (self.rest_angles + self.signs * angles)[self._dofs]
        mujoco.mj_kinematics(self.model, self.data)

    def set_state(self, state: PhysicsState) -> None:
        """Take the pose of a simulated robot."""
        self.set_pose(state["angles"], state["trunk"]["position"], state["trunk"]["quaternion"])

    def stand_on_mark(self, angles: Array, up: Array | Sequence[float] = (0, 0, 1)) -> tuple[Array, Array]:
        """Pose the robot on the floor, with the point between its ankles over the origin.

        `up` is the world's up direction in the trunk's frame. The result is the root link's position and quaternion.
        """
        quaternion = np.zeros(4)
        mujoco.mju_quatZ2Vec(quaternion, np.array(up, float))
        quaternion[1:] *= -1  # the inverse, which turns `up` to z
        self.set_pose(angles, (0, 0, 0), quaternion)
        ankles = [self.anchor_of(JOINT_ROLES.index(role)) for role in ("left_ankle_pitch", "right_ankle_pitch")]
        position = -np.r_[np.mean(ankles, axis=0)[:2], self.corners()[:, 2].min()]
        self.set_pose(angles, position, quaternion)
        return position, quaternion

    def link_pose(self, link: str) -> Pose:
        """A link's pose in the field's frame, as a 4 x 4 matrix."""
        link_data = self.data.body(link)
        pose = np.eye(4)
        pose[:3, :3] = link_data.xmat.reshape(3, 3)
        pose[:3, 3] = link_data.xpos
        return pose

    def camera(self) -> Pose:
        """The camera's pose in the field's frame, as a 4 x 4 matrix."""
        camera = self.rig.camera
        quaternion = np.zeros(4)
        mujoco.mju_euler2Quat(quaternion, np.radians(camera.turned), "XYZ")
        mount = np.eye(4)
        mount[:3, :3] = quaternion_to_matrix(quaternion)
        mount[:3, 3] = camera.position
        return self.link_pose(camera.link) @ mount

    def boxes(self) -> Array:
        """The corners of each collision shape's bounding box, in m, with the shape (shapes, 8, 3)."""
        bounds = self.model.geom_aabb  # a centre and a half size, in each shape's own frame
        local_corners = bounds[:, None, :3] + _UNIT_BOX * bounds[:, None, 3:]
        rotations = self.data.geom_xmat.reshape(-1, 3, 3)
        return np.asarray(local_corners @ rotations.transpose(0, 2, 1) + self.data.geom_xpos[:, None])

    def shape_parts(self) -> list[int]:
        """The part of the body that each collision shape belongs to."""
        return [self.parts[self.link_name(body_id)] for body_id in self.model.geom_bodyid]

    def corners(self) -> Array:
        """The corners of all of the `boxes`, with one in each row."""
        return self.boxes().reshape(-1, 3)

    def ray_hits(self, origin: Array, targets: Array) -> Flags:
        """For each of `targets`, whether the ray from `origin` through it hits the robot."""
        count = len(targets)
        geom_ids = np.zeros(count, np.int32)
        distances = np.zeros(count)
        rays = (targets - origin).ravel()
        mujoco.mj_multiRay(self.model, self.data, origin, rays, None, True, -1, geom_ids, distances, None, count, 1e9)
        return geom_ids >= 0

    def link_name(self, body_id: int) -> str:
        """The link that is MuJoCo's body of this id."""
        return self.links[body_id - 1]

    def _links_of(self, part: int) -> list[str]:
        return [link for link in self.links if self.parts[link] == part]

    def _mass_of(self, link: str) -> float:
        return float(self.model.body(link).mass[0])

    def anchor_of(self, dof: int) -> Array:
        """The position of a joint, in m."""
        return np.asarray(self.data.joint(self.names[dof]).xanchor)

    def _find_joint_names(self) -> dict[int, str]:
        in_model = {self.model.joint(index).name for index in range(self.model.njnt)}
        servo_names = [getattr(self.rig.joints, role).name for role in JOINT_ROLES]
        return {dof: name for dof, name in enumerate([*servo_names, *SPRING_JOINTS]) if name and name in in_model}

    def _find_signs_and_limits(self) -> None:
        """Compare each joint's axis at rest with the axis of its role."""
        urdf_joints = {joint.get("name"): joint for joint in self._urdf_tree.iter("joint")}
        for dof, name in self.names.items():
            if dof >= JOINTS:
                self.signs[dof] = 1
                continue
            alignment = float(self.data.joint(name).xaxis @ JOINT_AXES[JOINT_ROLES[dof]])
            if abs(alignment) < MIN_AXIS_ALIGNMENT:
                raise AsobiError(f"at rest, {name} does not turn as a {JOINT_ROLES[dof]} does; check its role and rest")
            self.signs[dof] = np.sign(alignment)
            self.limits[dof] = np.sort(self.signs[dof] * (goal_limits(urdf_joints[name]) - self.rest_angles[dof]))
            if narrower := self.rig.limits.of(JOINT_ROLES[dof]):
                self.limits[dof] = self.limits[dof].clip(*np.radians(narrower))
                if not np.ptp(self.limits[dof]):
                    raise AsobiError(f"the rig's limits leave {name}, the {JOINT_ROLES[dof]}, no range of its own")

    def _check_anatomy(self) -> None:
        model = self.model
        data = self.data
        mujoco.mj_comPos(model, data)
        joints = {}
        for role, joint in self.rig.joints.present.items():
            link = data.body(model.joint(joint.name).bodyid[0])
            anchor = data.joint(joint.name).xanchor
            joints[role] = JointAtRest(joint.name, self.chain(link.name), anchor, link.subtree_com)
        shape_chains = [self.chain(self.link_name(body_id)) for body_id in model.geom_bodyid]
        try:
            check_anatomy(joints, shape_chains)
        except AsobiError as error:
            raise AsobiError(f"{self.rig.urdf}: {error}") from error

    def chain(self, link: str) -> list[str]:
        """The roles of the joints on the way from a link to the trunk, in that order."""
        model = self.model
        roles = {name: JOINT_ROLES[dof] for dof, name in self.names.items() if dof < JOINTS}
        chain = []
        body_id = model.body(link).id
        while body_id:
            if model.body_jntnum[body_id]:
                name = model.joint(model.body_jntadr[body_id]).name
                if name in roles:
                    chain.append(roles[name])
            body_id = model.body_parentid[body_id]
        return chain

    def _part_of(self, link: str) -> int:
        chain = self.chain(link)
        if not chain:
            return TRUNK
        role_at_trunk = chain[-1]
        if role_at_trunk.startswith("head"):
            return HEAD
        return ARMS if "shoulder" in role_at_trunk else LEGS

    def _find_collision_exclusions(self) -> list[tuple[str, str]]:
        """The links that touch at rest, and those within two joints of each other, whose boxes overlap by design."""
        model = self.model
        mujoco.mj_forward(model, self.data)
        touching = [set(map(self.link_name, model.geom_bodyid[geoms])) for geoms in self.data.contact.geom]
        chains = {link: set(self.chain(link)) for link in self.links}
        solid_links = [link for link in self.links if model.body(link).geomnum[0]]
        exclusions = []
        for first, second in combinations(solid_links, 2):
            joints_between = len(chains[first] ^ chains[second])
            if joints_between <= 2 or {first, second} in touching:
                exclusions.append((first, second))
        return exclusions

    def _set_servos(self) -> None:
        for role, joint in self.rig.joints.present.items():
            motor = self.rig.motor(joint)
            dof = JOINT_ROLES.index(role)
            stiffness = motor.gain * motor.stall_torque
            damping = motor.stall_torque / motor.free_speed
            self.drives[dof] = 0.0, stiffness, motor.stall_torque
            self.gearings[dof] = damping, motor.armature, motor.friction

    def _set_springs(self) -> None:
        """A spring is a drive whose goal is 0, and whose torque is limited by its preload, if it has one."""
        arm_mass = sum(map(self._mass_of, self._links_of(ARMS))) / 2
        self.drives[_STRUT_DOFS] = (0, arm_mass * STRUT_NATURAL_FREQUENCY**2, np.inf)
        self.gearings[_STRUT_DOFS] = (2 * STRUT_DAMPING_RATIO * arm_mass * STRUT_NATURAL_FREQUENCY, 0, 0)
        if _SPRING_HIP_DOF in self.names:
            shoulder_height = self.anchor_of(JOINT_ROLES.index("left_shoulder_pitch"))[2]
            hip_height = self.anchor_of(_SPRING_HIP_DOF)[2]
            preload = self.rig.body.spring_hip * (shoulder_height - hip_height)  # N m
            self.drives[_SPRING_HIP_DOF] = (0, preload / HIP_PRELOAD_ANGLE, preload)
            self.gearings[_SPRING_HIP_DOF] = (HIP_DAMPING_TIME * preload / HIP_PRELOAD_ANGLE, 0, 0)
