"""Working out a humanoid's anatomy from its URDF: which way it faces, each joint's role and rest angle, and its camera.

It goes by the shape of the tree and the directions of the axes. Names only help to tell left from right, and to find
the camera.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product
from math import atan2, cos, degrees, log, pi, radians
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError
from asobi.envs.goalie.body import Array
from asobi.envs.goalie.meshes import link_meshes
from asobi.envs.goalie.urdf import PLACEHOLDER_MASS, compile_urdf, read_urdf_without_rig

FORWARD, LEFT, UP = np.eye(3)
ALIGNED = 0.75  # the least cosine between a joint's axis and its role's. A joint at 45° to both is left out.
MIN_BRANCH_MASS = 0.02  # as a share of the robot's. A lighter branch, such as a finger, does not split a limb.
MIN_LEG_JOINTS = 5
MAX_PAIR_MISMATCH = 0.25  # the share by which the masses of two arms may differ
SHOULDER_LENGTH = 0.3  # as a share of an arm's length: a joint that is nearer to its first belongs to the shoulder
SOLE_FLATNESS = cos(radians(3))  # facets of a foot are one face if the cosine between their normals is above this
# A rest angle is rounded to a multiple of the first angle, if it is within the second of it. An arm's joints are often
# set off from its line on purpose, and an error there is harmless.
LEG_ROUNDING = (radians(15), radians(0.5))
ARM_ROUNDING = (radians(45), radians(15))
MAX_SOLE_NORMAL = -0.3  # the upward part of the normal of a face that may be a sole
HEAD_HEIGHT = 0.12  # as a share of the robot's. A camera that has no link is put at the middle of its front.
# The weights of the clues to which leg is the left. That of the toes' direction is 1.
NAME_WEIGHT = 1.5
CONVENTION_WEIGHT = 1.1
# The weights of what makes a pose of the shoulder the hanging one. That of the axes' alignment is 1.
HANGING_WEIGHT = 3.0
BEYOND_LIMITS_WEIGHT = 0.1  # for each radian
TURNED_WEIGHT = 0.01  # for each radian from the URDF's zero

_LEFT_NAME = re.compile(r"(?i:left|^l[_\W]|[_\W]l($|[_\W]))|^L[A-Z]")
_CAMERA_NAME = re.compile(r"(?i)camera|(^|_)(cam|eye)($|_)|optical|realsense|(^|_)zed")
_RIGHT_ANGLES = Rotation.create_group("O")  # the 24 rotations that take axes to axes

Limb = list[str]
"""The names of a limb's joints, from the trunk outwards."""


class CameraMount(NamedTuple):
    link: str
    position: Array  # m, in the link's frame
    turned: Rotation  # in the link's frame
    pitch: float  # rad by which it looks up, at rest
    is_named: bool  # whether the link's name says that it is a camera


class Anatomy(NamedTuple):
    turned: Rotation
    """The root link's rotation, in a frame that has x forward and z up."""
    names: dict[str, str]
    """The joint of each role that the robot has."""
    rests: dict[str, float]
    """Each joint's rest angle in the URDF, in degrees."""
    unused: list[str]
    """The joints that can turn and have no role."""
    without_limits: list[str]
    massless: list[str]
    """The links that have a collision shape and no mass."""
    ratings: dict[str, tuple[float, float]]
    """The effort in N m and the velocity in rad/s that the URDF gives each joint."""
    mass: float
    """In kg."""
    camera: CameraMount


class _Skeleton:
    """The URDF's robot in one pose, with every joint free. Its vectors are in the frame that `turn_root` sets."""

    def __init__(self, path: Path) -> None:
        self.urdf, self.without_limits = read_urdf_without_rig(path)
        self.model = model = compile_urdf(self.urdf, path)
        self.data = mujoco.MjData(model)
        self.joints: list[str] = [model.joint(index).name for index in range(1, model.njnt)]  # 0 is the root's
        self.links: list[str] = [model.body(index).name for index in range(1, model.nbody)]
        self._meshes = link_meshes(model)
        self.turn_root(Rotation.identity())

    def turn_root(self, rotation: Rotation) -> None:
        self.data.qpos[3:7] = rotation.as_quat(scalar_first=True)
        self._update()

    def angle(self, joint: str) -> float:
        return float(self.data.joint(joint).qpos[0])

    def set_angle(self, joint: str, angle: float) -> None:
        self.data.joint(joint).qpos = angle
        self._update()

    def _update(self) -> None:
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    def anchor(self, joint: str) -> Array:
        return np.array(self.data.joint(joint).xanchor)

    def axis(self, joint: str) -> Array:
        return np.array(self.data.joint(joint).xaxis)

    def alignment(self, joint: str, direction: Array) -> float:
        """The cosine between a joint's axis and a line along a unit vector."""
        return abs(float(self.axis(joint) @ direction))

    def link_of(self, joint: str) -> str:
        return str(self.model.body(self.model.joint(joint).bodyid[0]).name)

    def mass(self, joint: str) -> float:
        """Of all that the joint moves."""
        return float(self.model.body(self.link_of(joint)).subtreemass[0])

    def centre_of_mass(self, joint: str) -> Array:
        """Of all that the joint moves."""
        return np.array(self.data.body(self.link_of(joint)).subtree_com)

    def joints_above(self, link: str) -> list[str]:
        """The joints that move a link, the nearest first."""
        body = self.model.body(link)
        if body.parentid[0] == 0:
            return []
        own = [self.model.joint(body.jntadr[0]).name] if body.jntnum[0] else []
        return own + self.joints_above(self.model.body(body.parentid[0]).name)

    def children(self, joint: str | None) -> list[str]:
        """The joints next below a joint, or below the root, with the heaviest first."""
        parent = [joint] if joint else []
        found = [other for other in self.joints if self.joints_above(self.link_of(other))[1:2] == parent]
        return sorted(found, key=self.mass, reverse=True)

    def vertices(self, joint: str | None) -> Array:
        """The corners of the collision shapes that a joint moves, or of all of them."""
        found = [np.empty((0, 3))]
        for link, mesh in self._meshes.items():
            if joint is None or joint in self.joints_above(link):
                found.append(mesh.vertices @ self.data.body(link).xmat.reshape(3, 3).T + self.data.body(link).xpos)
        return np.concatenate(found)

    def aim_joint(self, joint: str, vector: Array, direction: Array, rounding: tuple[float, float]) -> None:
        """Turn a joint, and so `vector`, until that points as nearly along `direction` as it can."""
        axis = self.axis(joint)
        turn = atan2(axis @ np.cross(vector, direction), vector @ direction - (vector @ axis) * (direction @ axis))
        angle = (self.angle(joint) + turn + pi) % (2 * pi) - pi
        step, tolerance = rounding
        rounded = step * round(angle / step)
        self.set_angle(joint, rounded if abs(angle - rounded) < tolerance else angle)


def find_anatomy(path: Path) -> Anatomy:
    """Work out the anatomy of the humanoid in a URDF. Raise `AsobiError` if it is not one that can keep goal."""
    skeleton = _Skeleton(path)
    try:
        legs, arms, others = _sort_limbs(skeleton, list(_limbs(skeleton, None)))
        turned = _find_upright(skeleton, legs, arms)
        skeleton.turn_root(turned)
        names = _head_roles(skeleton, others, arms)
        for pair, find_roles in ((arms, _arm_roles), (legs, _leg_roles)):
            left_first = sorted(pair, key=lambda limb: -skeleton.centre_of_mass(limb[0])[1])
            for side, limb in zip(("left", "right"), left_first, strict=True):
                names |= {f"{side}_{joint}": name for joint, name in find_roles(skeleton, limb).items()}
    except AsobiError as error:
        raise AsobiError(f"{path}: {error}") from error
    ratings = {}
    for joint in skeleton.urdf.findall("joint[limit]"):
        limit = joint.findall("limit")[0]
        ratings[joint.attrib["name"]] = (float(limit.get("effort", 0)), float(limit.get("velocity", 0)))
    return Anatomy(
        turned=turned,
        names=names,
        rests={name: round(degrees(skeleton.angle(name)), 1) + 0.0 for name in names.values()},
        unused=[name for name in skeleton.joints if name not in names.values()],
        without_limits=skeleton.without_limits,
        massless=[link for link in link_meshes(skeleton.model) if skeleton.model.body(link).mass == PLACEHOLDER_MASS],
        ratings=ratings,
        mass=float(skeleton.model.body_mass.sum()),
        camera=_find_camera(skeleton, names),
    )


def _limbs(skeleton: _Skeleton, joint: str | None) -> Iterator[Limb]:
    """The limbs below a joint, or below the root. A joint that carries several, as a waist does, is in none."""
    least_mass = MIN_BRANCH_MASS * skeleton.model.body_mass.sum()
    for first in skeleton.children(joint):
        limb = [first]
        while children := skeleton.children(limb[-1]):
            if len(children) > 1 and skeleton.mass(children[1]) > least_mass:
                yield from _limbs(skeleton, limb[-1])
                break
            limb.append(children[0])
        else:
            yield limb


def _sort_limbs(skeleton: _Skeleton, limbs: list[Limb]) -> tuple[Sequence[Limb], Sequence[Limb], list[Limb]]:
    """The two legs, the two arms, and any other limbs."""
    limbs = sorted(limbs, key=lambda limb: skeleton.mass(limb[0]), reverse=True)
    legs = [limb for limb in limbs if len(limb) >= MIN_LEG_JOINTS][:2]
    if len(legs) < 2:
        raise AsobiError(
            f"a goalie needs two legs of {MIN_LEG_JOINTS} or more revolute joints, and it has no such pair"
        )
    others = [limb for limb in limbs if limb not in legs]

    def mismatch(pair: tuple[Limb, Limb]) -> float:
        return abs(log(skeleton.mass(pair[0][0]) / skeleton.mass(pair[1][0])))

    pairs = [pair for pair in combinations(others, 2) if mismatch(pair) < MAX_PAIR_MISMATCH]
    if not pairs:
        raise AsobiError("a goalie needs two arms that turn at the shoulder, and it has no such pair")
    arms = min(pairs, key=lambda pair: (-min(map(len, pair)), mismatch(pair)))
    return legs, arms, [limb for limb in others if limb not in arms]


def _nearest_axis(vector: Array) -> Array:
    axis = np.abs(vector).argmax()
    return np.asarray(np.sign(vector[axis]) * np.eye(3)[axis])


def _find_upright(skeleton: _Skeleton, legs: Sequence[Limb], arms: Sequence[Limb]) -> Rotation:
    """The rotation by right angles that puts the shoulders above the hips, and the robot's left towards y."""
    hips = np.array([skeleton.anchor(leg[0]) for leg in legs])
    shoulders = np.array([skeleton.anchor(arm[0]) for arm in arms])
    left = _nearest_axis(skeleton.centre_of_mass(legs[0][0]) - skeleton.centre_of_mass(legs[1][0]))
    rise = shoulders.mean(axis=0) - hips.mean(axis=0)
    up = _nearest_axis(rise - (rise @ left) * left)
    forward = np.cross(left, up)

    # Three clues say whether the first leg is the left one.
    named_left = [any(map(_LEFT_NAME.search, leg)) for leg in legs]
    ankle = legs[0][-1]
    foot = (np.vstack([skeleton.vertices(ankle), skeleton.anchor(ankle)]) - skeleton.anchor(ankle)) @ forward
    toes_point_forward = np.sign(round(foot.max() + foot.min(), 3))
    follows_convention = forward[0]
    if NAME_WEIGHT * (named_left[0] - named_left[1]) + toes_point_forward + CONVENTION_WEIGHT * follows_convention < 0:
        return Rotation.from_matrix([-forward, -left, up])
    return Rotation.from_matrix([forward, left, up])


def _best_aligned(skeleton: _Skeleton, joints: Sequence[str], direction: Array) -> str | None:
    """The one of `joints` whose axis lies most nearly along `direction`, if any does."""
    aligned = [joint for joint in joints if skeleton.alignment(joint, direction) > ALIGNED]
    return max(aligned, key=lambda joint: round(skeleton.alignment(joint, direction), 2), default=None)


def _described(limb: Limb) -> str:
    return f"the one of {', '.join(limb)} (mimic joints are left out)"


def _leg_roles(skeleton: _Skeleton, leg: Limb) -> dict[str, str]:
    """The joint of each role in a leg, which this straightens."""
    pitches = [joint for joint in leg if skeleton.alignment(joint, LEFT) > ALIGNED]
    if len(pitches) < 3:
        raise AsobiError(f"a leg needs a hip, a knee and an ankle that pitch, and {_described(leg)} has not all three")

    def span(upper: str, lower: str) -> Array:
        return skeleton.anchor(lower) - skeleton.anchor(upper)

    def shorter_bone(joints: tuple[str, str, str]) -> float:
        return float(min(np.linalg.norm(span(*joints[:2])), np.linalg.norm(span(*joints[1:]))))

    def straighten() -> None:
        skeleton.aim_joint(hip, span(hip, knee), -UP, LEG_ROUNDING)
        skeleton.aim_joint(knee, span(knee, ankle), -UP, LEG_ROUNDING)

    hip, knee, ankle = max(combinations(pitches, 3), key=shorter_bone)
    straighten()
    above_knee = leg[: leg.index(knee)]
    hip_yaw = _best_aligned(skeleton, above_knee, UP)
    hip_roll = _best_aligned(skeleton, above_knee, FORWARD)
    for joint in filter(None, (hip_yaw, hip_roll)):
        skeleton.aim_joint(joint, skeleton.axis(knee) * np.sign(skeleton.axis(knee)[1]), LEFT, LEG_ROUNDING)
    straighten()
    skeleton.aim_joint(ankle, _sole_normal(skeleton, ankle), -UP, LEG_ROUNDING)
    ankle_roll = _best_aligned(skeleton, leg[leg.index(knee) :], FORWARD)
    if not hip_roll or not ankle_roll:
        raise AsobiError(f"a leg needs a hip and an ankle that roll, and {_described(leg)} does not have both")
    skeleton.aim_joint(ankle_roll, _sole_normal(skeleton, ankle), -UP, LEG_ROUNDING)
    roles = {"hip_roll": hip_roll, "hip_pitch": hip, "knee": knee, "ankle_pitch": ankle, "ankle_roll": ankle_roll}
    return roles | ({"hip_yaw": hip_yaw} if hip_yaw else {})


def _sole_normal(skeleton: _Skeleton, ankle: str) -> Array:
    """The outward normal of the largest downward face of the convex hull of all that an ankle moves."""
    vertices = skeleton.vertices(ankle)
    if not len(vertices):
        raise AsobiError(f"the foot below {ankle} has no collision shape")
    hull = ConvexHull(vertices)
    is_downward = hull.equations[:, 2] < MAX_SOLE_NORMAL
    normals = hull.equations[is_downward, :3]
    corners = vertices[hull.simplices[is_downward]]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    same_face = normals @ normals.T > SOLE_FLATNESS
    sole = same_face[(same_face @ areas).argmax()]
    return np.asarray(normals[(areas * sole).argmax()])


def _arm_roles(skeleton: _Skeleton, arm: Limb) -> dict[str, str]:
    """The joint of each role in an arm, which this lets hang."""
    start = skeleton.anchor(arm[0])
    points = np.vstack([skeleton.vertices(arm[0]), skeleton.centre_of_mass(arm[-1])])
    length = np.linalg.norm(points - start, axis=1).max()
    shoulder = [joint for joint in arm[:2] if np.linalg.norm(skeleton.anchor(joint) - start) < SHOULDER_LENGTH * length]

    def bends_arm(joint: str) -> bool:
        """Whether the joint lies well down the arm, and does not merely twist it."""
        offset = skeleton.anchor(joint) - skeleton.anchor(shoulder[-1])
        distance = np.linalg.norm(offset)
        return bool(distance > SHOULDER_LENGTH * length / 2 and skeleton.alignment(joint, offset / distance) < ALIGNED)

    elbow = next(filter(bends_arm, arm[len(shoulder) :]), None)

    def upper_arm() -> Array:
        end = skeleton.anchor(elbow) if elbow else skeleton.centre_of_mass(shoulder[-1])
        offset = end - skeleton.anchor(shoulder[-1])
        if not offset.any():
            raise AsobiError(
                f"the arm's link {skeleton.link_of(shoulder[-1])} needs an inertial, with its centre of mass"
            )
        return np.asarray(offset / np.linalg.norm(offset))

    def pose_shoulder(angles: tuple[float, ...]) -> None:
        for joint, angle in zip(shoulder, angles, strict=True):
            skeleton.set_angle(joint, angle)

    def misfit(angles: tuple[float, ...]) -> float:
        """This is low if the arm hangs at these angles, from joints that pitch and roll within their limits."""
        pose_shoulder(angles)
        ranges = np.array([skeleton.model.joint(joint).range for joint in shoulder])
        excess = np.abs(angles - np.clip(angles, *ranges.T)).sum()
        alignment = max(sum(map(skeleton.alignment, order, (LEFT, FORWARD))) for order in permutations(shoulder))
        turned = np.abs(angles).sum()
        return float(
            HANGING_WEIGHT * upper_arm()[2] - alignment + BEYOND_LIMITS_WEIGHT * excess + TURNED_WEIGHT * turned
        )

    pose_shoulder(min(product(np.linspace(-pi, pi, 9), repeat=len(shoulder)), key=misfit))
    pitch = _best_aligned(skeleton, shoulder, LEFT)
    roll = _best_aligned(skeleton, shoulder, FORWARD)
    if not pitch:
        raise AsobiError(f"an arm needs a shoulder that pitches, and {_described(arm)} has none")
    for joint in set(shoulder) - {pitch, roll}:
        skeleton.set_angle(joint, 0)
    skeleton.aim_joint(roll or pitch, upper_arm(), -UP, ARM_ROUNDING)
    if elbow:
        skeleton.aim_joint(elbow, skeleton.centre_of_mass(elbow) - skeleton.anchor(elbow), -UP, ARM_ROUNDING)
    roles = {"shoulder_pitch": pitch, "shoulder_roll": roll, "elbow": elbow}
    return {role: joint for role, joint in roles.items() if joint}


def _head_roles(skeleton: _Skeleton, limbs: list[Limb], arms: Sequence[Limb]) -> dict[str, str]:
    """The joint of each role in the heaviest of `limbs` that is above the shoulders, if any is."""
    shoulder_height = skeleton.anchor(arms[0][0])[2]
    neck = next((limb for limb in limbs if skeleton.centre_of_mass(limb[0])[2] > shoulder_height), [])
    roles = {"head_pan": _best_aligned(skeleton, neck, UP), "head_tilt": _best_aligned(skeleton, neck, LEFT)}
    return {role: joint for role, joint in roles.items() if joint}


def _find_camera(skeleton: _Skeleton, names: dict[str, str]) -> CameraMount:
    """The link that is named as a camera, or else the front of the head. It looks along its most forward axis."""
    neck = [joint for joint in skeleton.joints if joint in (names.get("head_pan"), names.get("head_tilt"))]
    named = [link for link in skeleton.links if _CAMERA_NAME.search(link)]
    if named:  # a robot may have several, and a simulator's own link has a longer name than the real one
        link = min(named, key=lambda link: (-len(set(neck) & set(skeleton.joints_above(link))), len(link)))
    else:
        link = skeleton.link_of(neck[-1]) if neck else skeleton.links[0]
    rotation = Rotation.from_matrix(skeleton.data.body(link).xmat.reshape(3, 3))
    position = np.zeros(3)
    if not named:
        everything = skeleton.vertices(None)
        top = everything[:, 2].max()
        head_height = HEAD_HEIGHT * np.ptp(everything[:, 2])
        head = everything[everything[:, 2] > top - head_height]
        middle = (head.min(axis=0) + head.max(axis=0)) / 2
        face = np.array([head[:, 0].max(), middle[1], top - head_height / 2])
        position = rotation.inv().apply(face - skeleton.data.body(link).xpos)
    turned = _RIGHT_ANGLES[int((rotation * _RIGHT_ANGLES).magnitude().argmin())]
    pitch = float(np.arcsin((rotation * turned).apply(FORWARD)[2]))
    return CameraMount(link, position, turned, pitch, bool(named))
