"""Checks of a user's URDF, for faults that an engine would accept silently, or would report without saying where."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import isfinite, tau
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError, unknown_name_error

# Values beyond these are probably in the wrong unit.
MAX_MASS = 200.0  # kg, of the whole robot
MAX_GYRATION_RADIUS = 2.5  # m
MAX_ANGLE = tau + 0.02  # rad, a full turn with room for rounding

MIN_ARM_DOWNWARDNESS = 0.5  # the least cosine between an arm at rest and straight down
NOT_PLAIN_URDF = "not a plain URDF; if it is a xacro file, expand it first"

_NUMBERS_IN_ATTRIBUTE = {
    **dict.fromkeys(("xyz", "rpy", "size", "scale"), 3),
    **dict.fromkeys(("value", "radius", "length", "ixx", "iyy", "izz", "ixy", "ixz", "iyz"), 1),
    **dict.fromkeys(("lower", "upper", "soft_lower_limit", "soft_upper_limit"), 1),
}
_ORIGIN_ATTRIBUTES = ("xyz", "rpy")
# These joints turn about parallel axes, so only their order in the leg can show that two have been exchanged.
_JOINT_ABOVE = {"knee": "hip_pitch", "ankle_pitch": "knee"}


def joint_link(joint: Element, end: str) -> str:
    """The name of the link at one `end` of a joint, which is "parent" or "child"."""
    element = joint.find(end)
    return "" if element is None else element.get("link", "")


def total_mass(element: Element) -> float:
    """The mass of a link or of a whole robot, in kg."""
    return sum(float(mass.get("value", 0)) for mass in element.iter("mass"))


def goal_limits(joint: Element) -> list[float]:
    """The lowest and the highest goal of a joint, in rad: within both its hard stops and its soft limits."""
    soft_low, soft_high = _soft_limits(joint)
    hard_low, hard_high = _hard_limits(joint)
    return [max(soft_low, hard_low), min(soft_high, hard_high)]


def has_limits(joint: Element) -> bool:
    """Whether a joint is revolute and has a range. A CAD program often leaves both of its limits at 0."""
    return joint.get("type") == "revolute" and _hard_limits(joint) != [0, 0]


def _hard_limits(joint: Element) -> list[float]:
    limit = joint.find("limit")
    if limit is None:
        return [0, 0]
    return [float(limit.get(end, 0)) for end in ("lower", "upper")]


def _soft_limits(joint: Element) -> list[float]:
    """The limits of a joint's safety controller, or its hard stops where it has none."""
    attributes = {key: value for element in joint for key, value in element.items()}
    return [float(attributes.get(f"soft_{end}_limit", attributes.get(end, 0))) for end in ("lower", "upper")]


def check_numbers(robot: Element) -> None:
    """Refuse numbers that are malformed, or that seem to be in the wrong unit."""
    for link_or_joint in robot:
        label = f"{link_or_joint.tag} {link_or_joint.get('name')}"
        _check_attributes(link_or_joint, label)
        _check_origins(link_or_joint, label)
        has_inertial = link_or_joint.find("inertial/*") is not None
        if has_inertial and link_or_joint.find("inertial/mass[@value]") is None:
            raise AsobiError(f'{label}: its inertial needs a <mass value="..."/>')
        if total_mass(link_or_joint) < 0:
            raise AsobiError(f"{label}: its mass is negative")
    robot_mass = total_mass(robot)
    if robot_mass > MAX_MASS:
        raise AsobiError(f"its masses add up to {robot_mass:g}; are they in kilograms?")
    for link in filter(total_mass, robot):
        moment = max((float(inertia.get("ixx", 0)) for inertia in link.iter("inertia")), default=0)
        if moment > robot_mass * MAX_GYRATION_RADIUS**2:
            raise AsobiError(f"link {link.get('name')}: ixx is {moment:g}; is it in kg m²?")


def _check_attributes(link_or_joint: Element, label: str) -> None:
    for element in link_or_joint.iter():
        for key, text in element.items():
            if "${" in text:
                raise AsobiError(NOT_PLAIN_URDF)
            count = _NUMBERS_IN_ATTRIBUTE.get(key)
            if count and not _are_numbers(text.split(), count):
                expected = "a number" if count == 1 else f"{count} numbers"
                raise AsobiError(f"{label}: {key} must be {expected}, not {text!r}")


def _are_numbers(words: list[str], count: int) -> bool:
    try:
        return len(words) == count and all(isfinite(float(word)) for word in words)
    except ValueError:
        return False


def _check_origins(link_or_joint: Element, label: str) -> None:
    for origin in link_or_joint.iter("origin"):
        for key in origin.attrib:
            if key not in _ORIGIN_ATTRIBUTES:
                raise unknown_name_error(f"attribute of an origin in {label}:", key, _ORIGIN_ATTRIBUTES)
        if any(abs(float(angle)) > MAX_ANGLE for angle in origin.get("rpy", "").split()):
            raise AsobiError(f"{label}: rpy is {origin.get('rpy')!r}; is it in radians?")


def check_tree(robot: Element) -> None:
    """Refuse links and joints that do not form a single tree."""
    links = [link.get("name", "") for link in robot.findall("link")]
    joints = robot.findall("joint")
    _check_unique(links, "links are named")
    _check_unique([joint.get("name", "") for joint in joints], "joints are named")
    _check_unique([joint_link(joint, "child") for joint in joints], "joints have the child")
    for joint in joints:
        for end in ("parent", "child"):
            if joint_link(joint, end) not in links:
                raise unknown_name_error(f"{end} link for {joint.get('name')}:", joint_link(joint, end), links)
    parents = {joint_link(joint, "child"): joint_link(joint, "parent") for joint in joints}
    roots = [link for link in links if link not in parents]
    reached = roots[:1]
    for link in reached:  # a breadth-first search: the list grows as it is read
        reached += [child for child, parent in parents.items() if parent == link]
    unreached = [link for link in links if link not in reached]
    if unreached:
        raise AsobiError(f"no joints lead from the root link to {', '.join(unreached)}")


def _check_unique(names: list[str], description: str) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise AsobiError(f"{count} {description} {name!r}")


def check_servo_joint(joint: Element, role: str) -> None:
    """Refuse a joint that a servo could not drive in this role."""
    name = joint.get("name")
    low, high = goal_limits(joint)
    if joint.get("type") != "revolute" or low >= high:
        raise AsobiError(f"{name}, the {role}, must be a revolute joint with limits, the lower below the upper")
    low, high = _soft_limits(joint)
    if max(-low, high) > MAX_ANGLE:
        raise AsobiError(f"{name}'s limits are {low:g} and {high:g}; are they in radians?")


class JointAtRest(NamedTuple):
    """A joint that has a role, while the robot stands straight with its arms hanging."""

    name: str
    chain: Sequence[str]  # the roles from this joint up to the trunk
    anchor: NDArray[np.float64]  # m, the joint's position
    subtree_com: NDArray[np.float64]  # m, the centre of mass of everything that it moves


def check_anatomy(joints: Mapping[str, JointAtRest], shape_chains: Sequence[Sequence[str]]) -> None:
    """Refuse a rig whose roles do not make a humanoid of its URDF.

    `joints` are by role. `shape_chains` has, for each collision shape, the roles from its link up to the trunk.
    """
    for role, joint in joints.items():
        side, _, part = role.partition("_")
        for other in joint.chain:
            if _limb_of(other) != _limb_of(role):
                raise AsobiError(f"{joint.name}, the {role}, hangs from {joints[other].name}, the {other}")
        if part in _JOINT_ABOVE and f"{side}_{_JOINT_ABOVE[part]}" not in joint.chain:
            raise AsobiError(f"{joint.name}, the {role}, does not hang from the {side}_{_JOINT_ABOVE[part]}")
    for role, joint in joints.items():
        if role.startswith("left") and joint.anchor[1] < joints[role.replace("left", "right")].anchor[1]:
            raise AsobiError(f"{joint.name}, the {role}, is on the right; y must point to the robot's left")
    for side in ("left", "right"):
        shoulder = joints.get(f"{side}_shoulder_roll", joints[f"{side}_shoulder_pitch"])
        arm = shoulder.subtree_com - shoulder.anchor
        if -arm[2] < MIN_ARM_DOWNWARDNESS * np.linalg.norm(arm):
            raise AsobiError(f"at rest, the {side} arm does not hang; give its joints their rest in the rig")
        ankle = {f"{side}_ankle_pitch", f"{side}_ankle_roll"}
        if not any(ankle <= set(chain) for chain in shape_chains):
            raise AsobiError(f"the {side} foot has no collision shape")


def _limb_of(role: str) -> str:
    """The limb that a role belongs to, such as "left arm", or "head"."""
    side, _, part = role.partition("_")
    if side == "head":
        return "head"
    return f"{side} arm" if part.startswith(("shoulder", "elbow")) else f"{side} leg"
