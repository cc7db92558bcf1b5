"""A robot's URDF, made fit for both engines to read alike, with Dynaped's protections added if it has them.

Faults in a URDF that an engine would pass over in silence, or report without saying where.
"""

from collections import Counter
from difflib import get_close_matches
from math import isfinite, tau
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from asobi.core.errors import AsobiError, unknown
from asobi.envs.goalie.state import SPRINGS
from asobi.rigs.goalie import GoalieRig

HEAVIEST = 200.0  # kg, beyond which masses are not in kilograms
WIDEST = 2.5  # m, of a radius of gyration, beyond which inertias are not in kg m²
TURN = tau + 0.02  # rad, rounded up, beyond which angles are not in radians
_COUNTS = {
    **dict.fromkeys(("xyz", "rpy", "size", "scale"), 3),
    **dict.fromkeys(("value", "radius", "length", "ixx", "iyy", "izz", "ixy", "ixz", "iyz"), 1),
    **dict.fromkeys(("lower", "upper", "soft_lower_limit", "soft_upper_limit"), 1),
}
"""How many numbers an attribute holds."""
NOT_PLAIN = "not a plain URDF; if it is a xacro file, expand it first"


def end_of(joint: Element, end: str) -> str:
    """The name of a joint's "parent" or "child" link."""
    return next((element.get("link", "") for element in joint.findall(end)), "")


def soft_limits(joint: Element) -> list[float]:
    """The least and the greatest goal for a joint: within its stops, and within its safety controller's limits."""
    (low, high) = _declared_limits(joint)
    (lower, upper) = _stops(joint)[:2]
    return [max(low, lower), min(high, upper)]


def _stops(joint: Element) -> list[float]:
    return [float(limit.get(end, 0)) for limit in joint.findall("limit") for end in ("lower", "upper")] or [0, 0]


def _declared_limits(joint: Element) -> list[float]:
    """Its safety controller's, or else its stops."""
    given = {key: value for element in joint for key, value in element.items()}
    return [float(given.get(f"soft_{end}_limit", given.get(end, 0))) for end in ("lower", "upper")]


def mass_of(link: Element) -> float:
    return sum(float(mass.get("value", 0)) for mass in link.iter("mass"))


def check_numbers(robot: Element) -> None:
    for owner in robot:
        where = f"{owner.tag} {owner.get('name')}"
        for key, text in (pair for element in owner.iter() for pair in element.items()):
            if "${" in text:
                raise AsobiError(NOT_PLAIN)
            if (count := _COUNTS.get(key)) and not _are_numbers(text.split(), count):
                raise AsobiError(f"{where}: {key} must be {'a number' if count == 1 else '3 numbers'}, not {text!r}")
        for origin in owner.iter("origin"):
            if strays := [key for key in origin.attrib if key not in ("xyz", "rpy")]:
                raise unknown(f"attribute of an origin in {where}:", strays[0], ("xyz", "rpy"))
            if any(abs(float(angle)) > TURN for angle in origin.get("rpy", "").split()):
                raise AsobiError(f"{where}: rpy is {origin.get('rpy')!r}; is it in radians?")
        if owner.find("inertial/*") is not None and owner.find("inertial/mass[@value]") is None:
            raise AsobiError(f'{where}: its inertial needs a <mass value="..."/>')
        if mass_of(owner) < 0:
            raise AsobiError(f"{where}: its mass is negative")
    if (mass := mass_of(robot)) > HEAVIEST:
        raise AsobiError(f"its masses add up to {mass:g}; are they in kilograms?")
    for link in filter(mass_of, robot):
        if (moment := max((float(one.get("ixx", 0)) for one in link.iter("inertia")), default=0)) > mass * WIDEST**2:
            raise AsobiError(f"link {link.get('name')}: ixx is {moment:g}; is it in kg m²?")


def _are_numbers(words: list[str], count: int) -> bool:
    try:
        return len(words) == count and all(isfinite(float(word)) for word in words)
    except ValueError:
        return False


def check_tree(robot: Element) -> None:
    links = [link.get("name", "") for link in robot.findall("link")]
    joints = robot.findall("joint")
    children = [end_of(joint, "child") for joint in joints]
    for what, names in [
        ("links are named", links),
        ("joints are named", [joint.get("name", "") for joint in joints]),
        ("joints have the child", children),
    ]:
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise AsobiError(f"{count} {what} {name!r}")
    for joint in joints:
        for end in ("parent", "child"):
            if end_of(joint, end) not in links:
                raise unknown(f"{end} link for {joint.get('name')}:", end_of(joint, end), links)
    parents = {end_of(joint, "child"): end_of(joint, "parent") for joint in joints}
    joined = [link for link in links if link not in parents][:1]
    for link in joined:
        joined += [child for child, parent in parents.items() if parent == link]
    if loose := [link for link in links if link not in joined]:
        raise AsobiError(f"no joints lead from the root link to {', '.join(loose)}")


def check_servo_joint(joint: Element, role: str) -> None:
    name = joint.get("name")
    (low, high) = soft_limits(joint)
    if joint.get("type") != "revolute" or low >= high:
        raise AsobiError(f"{name}, the {role}, must be a revolute joint with limits, the lower below the upper")
    low, high = _declared_limits(joint)
    if max(-low, high) > TURN:
        raise AsobiError(f"{name}'s limits are {low:g} and {high:g}; are they in radians?")


Axis = tuple[int, int, int]

MAX_BYTES = 5_000_000
TOKEN_MASS = 1e-3  # kg for a link with none, to which PyBullet would give 1 kg
TOKEN_INERTIA = 1e-7  # kg m², likewise
STRUT_TRAVEL = 0.04  # m; assumed. With half of it the OP3 bottoms out, and lands harder than on no struts.
HIP_TRAVEL = 0.35  # rad; assumed
_MISSPELT = 0.8  # of likeness to a kept element's name. Others are extensions, such as collision_checking.
_KEPT = {
    "link": ("inertial", "collision"),
    "joint": ("parent", "child", "origin", "axis", "limit", "safety_controller"),
}


def read_urdf(rig: GoalieRig) -> Element:
    """Joints with no role are fixed, what is only for show is left out, and meshes have absolute paths."""
    path = rig.urdf
    try:
        if path.stat().st_size > MAX_BYTES:
            raise AsobiError(f"over {MAX_BYTES:,} bytes, so not a URDF")
        robot = _tidied(ElementTree.fromstring(path.read_bytes().lstrip()), rig)
    except OSError as error:
        raise AsobiError(f"{path}: {error.strerror}") from error
    except (ElementTree.ParseError, ValueError, LookupError) as error:  # the last is an unknown encoding
        raise AsobiError(f"{path}: {error}") from error
    joints = {joint.get("name"): joint for joint in robot.findall("joint")}
    if rig.body.yielding_shoulder:
        for strut, shoulder in zip(
            SPRINGS, (rig.joints.left_shoulder_pitch, rig.joints.right_shoulder_pitch), strict=False
        ):
            _interpose(robot, [joints[shoulder.name]], strut, "prismatic", (0, 1, 0), STRUT_TRAVEL)
    if rig.body.spring_hip:
        hips = {joint.name for role, joint in rig.joints.present.items() if "_hip_" in role}
        carried = {end_of(joints[name], "child") for name in hips}
        tops = [joint for name, joint in joints.items() if name in hips and end_of(joint, "parent") not in carried]
        _interpose(robot, tops, SPRINGS[-1], "revolute", (1, 0, 0), HIP_TRAVEL)
    return robot


def self_contained_urdf(path: Path) -> dict[str, bytes]:
    """What `read_urdf` uses of a URDF, and its collision meshes, by the names that they need in one folder."""
    robot = _links_and_joints(ElementTree.fromstring(path.read_bytes().lstrip()))
    copies: dict[Path, str] = {}
    for mesh in robot.iter("mesh"):
        file = _mesh_file(mesh.get("filename", ""), path)
        mesh.set("filename", copies.setdefault(file, f"mesh-{len(copies)}{file.suffix}"))
    return {path.name: ElementTree.tostring(robot)} | {name: file.read_bytes() for file, name in copies.items()}


def mesh_names(path: Path) -> list[str]:
    """The collision meshes that a URDF names, as it spells them. None is opened."""
    try:
        robot = _links_and_joints(ElementTree.fromstring(path.read_bytes().lstrip()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise AsobiError(f"{path}: {error}") from error
    return [mesh.get("filename", "") for mesh in robot.iter("mesh")]


def add_link(robot: Element, name: str, parent: str, kind: str, axis: str, inertia: float = TOKEN_INERTIA) -> Element:
    """Add a link of next to no mass on a joint of the same name, and return the joint."""
    _weigh(SubElement(robot, "link", name=name), inertia)
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=name)
    SubElement(joint, "axis", xyz=axis)
    return joint


def _tidied(source: Element, rig: GoalieRig) -> Element:
    robot = _links_and_joints(source)
    check_numbers(robot)
    check_tree(robot)
    joints = {joint.get("name", ""): joint for joint in robot.findall("joint")}
    for role, wanted in rig.joints.present.items():
        if wanted.name not in joints:
            raise unknown(f"joint for {role}:", wanted.name, joints)
        check_servo_joint(joints[wanted.name], role)
    moving = {joint.name for joint in rig.joints.present.values()}
    for name, joint in joints.items():
        joint.set("type", "revolute" if name in moving else "fixed")
        if name in moving and joint.find("axis") is None:
            SubElement(joint, "axis", xyz="1 0 0")  # URDF's default, but not MuJoCo's
    for link in robot.findall("link"):
        _weigh(link, TOKEN_INERTIA)
    if robot.find("link/collision") is None:
        raise AsobiError("it has no collision shapes")
    for shape in robot.iter("collision"):
        shape.attrib.clear()  # MuJoCo wants their names to differ
    for mesh in robot.iter("mesh"):
        mesh.set("filename", str(_mesh_file(mesh.get("filename", ""), rig.urdf)))
    return robot


def _links_and_joints(source: Element) -> Element:
    """With only what bears on the physics. A link named world is what Gazebo ties a robot to, and no part of it."""
    if any("xacro" in element.tag for element in source.iter()):
        raise AsobiError(NOT_PLAIN)
    for element in source.iter():
        element.tag = element.tag.rpartition("}")[-1]
    robot = Element("robot", name="goalie")
    robot.extend(link for link in source.findall("link") if link.get("name") != "world")
    robot.extend(joint for joint in source.findall("joint") if end_of(joint, "parent") != "world")
    if not len(robot):
        raise AsobiError(NOT_PLAIN)
    for owner in robot:
        kept = _KEPT[owner.tag]
        for tag in (element.tag for element in owner if element.tag not in kept):
            if get_close_matches(tag.lower(), kept, cutoff=_MISSPELT):
                raise unknown(f"element in {owner.tag} {owner.get('name')}:", tag, kept)
        owner[:] = [element for element in owner if element.tag in kept]
    return robot


def _mesh_file(name: str, urdf: Path) -> Path:
    """A `package://` is taken to be one of the folders that hold the URDF."""
    if not name.lower().endswith((".stl", ".obj")):
        raise AsobiError(f"the collision mesh {name} must be binary STL or OBJ, for both engines to read it")
    inside = name.replace("\\", "/")
    inside = inside.split("/", 3)[-1] if name.startswith("package://") else inside.removeprefix("file://")
    for folder in urdf.absolute().parents:
        if (folder / inside).is_file():
            return folder / inside
    raise AsobiError(f"cannot find the mesh {name}")


def _weigh(link: Element, inertia: float) -> None:
    """Give a link the mass or the inertia that it lacks."""
    if not mass_of(link):
        link[:] = link.findall("collision")
        SubElement(SubElement(link, "inertial"), "mass", value=str(TOKEN_MASS))
    inertial = link.findall("inertial")[0]
    if inertial.find("inertia") is None:
        moments = dict.fromkeys(("ixx", "iyy", "izz"), str(inertia)) | dict.fromkeys(("ixy", "ixz", "iyz"), "0")
        SubElement(inertial, "inertia", moments)


def _in_frame_of(robot: Element, link: str, direction: Axis) -> str:
    """A direction in the root link's frame, as a link of the trunk has it."""
    joints = {end_of(joint, "child"): joint for joint in robot.findall("joint")}
    turn = np.array([1.0, 0, 0, 0])
    step = np.zeros(4)
    turned = np.zeros(3)
    while link in joints:
        for origin in joints[link].findall("origin"):
            mujoco.mju_euler2Quat(step, np.array(origin.get("rpy", "0 0 0").split(), float), "XYZ")
            mujoco.mju_mulQuat(turn, step, turn.copy())
        link = end_of(joints[link], "parent")
    mujoco.mju_rotVecQuat(turned, np.array(direction, float), turn * (1, -1, -1, -1))
    return " ".join(map(str, turned))


def _interpose(robot: Element, joints: list[Element], name: str, kind: str, axis: Axis, travel: float) -> None:
    """Hang `joints` from a new link midway between them, which gives way by up to `travel`."""
    origins = [joint.find("origin") for joint in joints]
    origins = [SubElement(joint, "origin") if one is None else one for joint, one in zip(joints, origins, strict=True)]
    places = [[float(part) for part in origin.get("xyz", "0 0 0").split()] for origin in origins if origin is not None]
    middle = [sum(parts) / len(parts) for parts in zip(*places, strict=True)]
    parent = end_of(joints[0], "parent")
    added = add_link(robot, name, parent, kind, _in_frame_of(robot, parent, axis))
    SubElement(added, "origin", xyz=" ".join(map(str, middle)))
    SubElement(added, "limit", lower=str(-travel), upper=str(travel), effort="0", velocity="100")
    for joint, place in zip(joints, places, strict=True):
        joint.findall("parent")[0].set("link", name)
        joint.findall("origin")[0].set("xyz", " ".join(str(own - mid) for own, mid in zip(place, middle, strict=True)))
