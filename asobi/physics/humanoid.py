"""A humanoid's joints, and motions that are made of keyframes.

A joint is named by its role, such as `left_knee`, whatever the robot's maker calls it. Every angle is zero when the
robot stands straight with its arms hanging, and has the same meaning on both sides. A pose is therefore mirrored by
exchanging the two sides and turning the head the other way.
"""

from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows

LIMB_AXES = {
    "shoulder_pitch": (0, -1, 0),  # a positive angle moves the arm forwards
    "shoulder_roll": (1, 0, 0),  # moves the arm outwards
    "elbow": (1, -1, 0),  # moves the forearm outwards or forwards, depending on how the elbow is built
    "hip_yaw": (0, 0, 1),  # turns the toes outwards
    "hip_roll": (1, 0, 0),  # moves the leg outwards
    "hip_pitch": (0, -1, 0),  # moves the thigh forwards
    "knee": (0, 1, 0),  # bends the knee
    "ankle_pitch": (0, -1, 0),  # lifts the toes
    "ankle_roll": (1, 0, 0),  # lifts the foot's outer edge
}
"""The axis of rotation of each joint on the left side, with x forward, y to the left and z up."""
HEAD_AXES = {
    "head_pan": (0, 0, 1),  # turns the head to the left
    "head_tilt": (0, -1, 0),  # tilts the head up
}
JOINT_AXES = {
    **{f"left_{joint}": axis for joint, axis in LIMB_AXES.items()},
    **{f"right_{joint}": (-x, y, -z) for joint, (x, y, z) in LIMB_AXES.items()},
    **HEAD_AXES,
}
JOINT_ROLES = tuple(JOINT_AXES)
"""The order of the joints in every array: the left side, the right side, and then the head."""
JOINTS = len(JOINT_ROLES)  # the number of joints
JOINTS_PER_SIDE = len(LIMB_AXES)
HEAD_PAN = JOINT_ROLES.index("head_pan")
MAX_FRAMES = 32  # keyframes in a motion, not counting its starting pose

_TIME_TOLERANCE = 1e-6  # s, so that rounding does not delay a keyframe


LIMBS = {"leg": ("hip", "knee", "ankle"), "arm": ("shoulder", "elbow")}


def without_side(role: str) -> str:
    """The joint of a role, such as `knee` for `left_knee`."""
    return role.removeprefix("left_").removeprefix("right_")


class Keyframe(Record):
    at: float  # s from the start of the motion until the goals start moving to `angles`
    over: float  # s that the goals take to get there; at 0 the servos go as fast as they can
    limp: bool  # whether the servos' torque is off
    angles: Annotated[Rows[float], JOINTS]  # rad


class KeyframeMotion(Record):
    """Keyframes in order of time, of which the first is the starting pose. A sideways motion goes to the left."""

    count: int  # how many of the frames are in use
    frames: Annotated[Rows[Keyframe], MAX_FRAMES + 1]


@kernel
def _opposite_joint(joint: int) -> int:
    """The index of the same joint on the other side. A joint of the head is its own opposite."""
    if joint >= 2 * JOINTS_PER_SIDE:
        return joint
    return (joint + JOINTS_PER_SIDE) % (2 * JOINTS_PER_SIDE)


@kernel
def interpolate_keyframes(motion: KeyframeMotion, time: float, mirrored: bool, goals: Rows[float]) -> bool:
    """Fill `goals` with the joint angles in radians, `time` seconds into the motion or into its mirror image.

    Returns whether the servos should be limp at that time.
    """
    index = 0
    while index + 1 < motion.count and motion.frames[index + 1].at <= time + _TIME_TOLERANCE:
        index += 1
    frame = motion.frames[index]
    previous = motion.frames[max(index - 1, 0)]
    fraction = min((time - frame.at) / frame.over, 1.0) if frame.over else 1.0
    for joint in range(JOINTS):
        source = _opposite_joint(joint) if mirrored else joint
        angle = previous.angles[source] + fraction * (frame.angles[source] - previous.angles[source])
        goals[joint] = -angle if mirrored and joint == HEAD_PAN else angle
    return frame.limp
