"""A humanoid's joints by their roles, whatever its maker calls them, and motions that are made of keyframes.

Every angle is zero when the robot stands straight with its arms hanging, and means the same on either side. So a pose
is mirrored by exchanging the sides, and turning the head the other way.
"""

from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows

LIMB_AXES = {
    "shoulder_pitch": (0, -1, 0),  # the arm forwards
    "shoulder_roll": (1, 0, 0),  # the arm outwards
    "elbow": (1, -1, 0),  # the forearm outwards or forwards, as the elbow is built
    "hip_yaw": (0, 0, 1),  # the toes outwards
    "hip_roll": (1, 0, 0),  # the leg outwards
    "hip_pitch": (0, -1, 0),  # the thigh forwards
    "knee": (0, 1, 0),  # bent
    "ankle_pitch": (0, -1, 0),  # the toes up
    "ankle_roll": (1, 0, 0),  # the foot's outer edge up
}
"""What a positive angle turns about, on the left side, with x forward, y to the left and z up."""
HEAD_AXES = {"head_pan": (0, 0, 1), "head_tilt": (0, -1, 0)}  # to the left, and up
AXES = {
    **{f"left_{part}": axis for part, axis in LIMB_AXES.items()},
    **{f"right_{part}": (-x, y, -z) for part, (x, y, z) in LIMB_AXES.items()},
    **HEAD_AXES,
}
ROLES = tuple(AXES)
JOINTS = len(ROLES)
SIDE = len(LIMB_AXES)
HEAD_PAN = ROLES.index("head_pan")
MAX_FRAMES = 32


class Frame(Record):
    at: float  # s from the start of the motion
    over: float  # s in which the goals move on from the frame before; at 0 the servos go as fast as they can
    limp: bool
    angles: Annotated[Rows[float], JOINTS]  # rad


class Motion(Record):
    """Its frames are in order, and the first is the pose that it starts from. It leans to the left, if either way."""

    count: int
    frames: Annotated[Rows[Frame], MAX_FRAMES + 1]


@kernel
def mirror_of(joint: int) -> int:
    return joint if joint >= 2 * SIDE else (joint + SIDE) % (2 * SIDE)


@kernel
def play(motion: Motion, time: float, mirrored: bool, goals: Rows[float]) -> bool:
    """Fill in the joints' goals at `time`, and say whether they are to be limp."""
    index = 0
    while index + 1 < motion.count and motion.frames[index + 1].at <= time + 1e-6:
        index += 1
    frame = motion.frames[index]
    before = motion.frames[max(index - 1, 0)]
    share = min((time - frame.at) / frame.over, 1.0) if frame.over else 1.0
    for joint in range(JOINTS):
        source = mirror_of(joint) if mirrored else joint
        angle = before.angles[source] + share * (frame.angles[source] - before.angles[source])
        goals[joint] = -angle if mirrored and joint == HEAD_PAN else angle
    return frame.limp
