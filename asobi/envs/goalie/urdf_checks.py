"""Faults in a URDF that an engine would pass over in silence, or report without saying where."""

from collections import Counter
from math import isfinite, tau
from xml.etree.ElementTree import Element

from asobi.core.errors import AsobiError, unknown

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
    (low, high), (lower, upper) = _declared_limits(joint), _stops(joint)[:2]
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
    links, joints = [link.get("name", "") for link in robot.findall("link")], robot.findall("joint")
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
    name, (low, high) = joint.get("name"), soft_limits(joint)
    if joint.get("type") != "revolute" or low >= high:
        raise AsobiError(f"{name}, the {role}, must be a revolute joint with limits, the lower below the upper")
    low, high = _declared_limits(joint)
    if max(-low, high) > TURN:
        raise AsobiError(f"{name}'s limits are {low:g} and {high:g}; are they in radians?")
