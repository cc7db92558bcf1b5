"""The keyframe file, which has a goalie's halt pose and its motions, in degrees and seconds. See docs/files.md."""

from collections.abc import Container, Iterable, Mapping
from math import pi, radians
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

import numpy as np
import tomlkit
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from asobi.core.errors import AsobiError, unknown_name_error
from asobi.core.options import Keywords, merged
from asobi.physics.humanoid import HEAD_AXES, JOINT_ROLES, LIMB_AXES, MAX_FRAMES, KeyframeMotion
from asobi.rigs.file import read_toml
from asobi.rigs.parts import Angle

FORMAT: Final = 1
MAX_MOTION_DURATION = 2.0  # s. A policy's observation of the time since its decision is clipped to this.
DEFAULT_KEYFRAMES = Path(__file__).with_name("keyframes.toml")
GET_UP_MOTIONS = ("get_up", "get_up_front", "get_up_back")
GROUP_PREFIXES = {"both": ("left_", "right_"), "yielding": ("left_",), "support": ("right_",), "head": ("",)}
"""For each group of angles in a keyframe, the prefixes of the roles that it sets in a motion to the left."""


def _joint_validator(known_joints: Iterable[str]) -> AfterValidator:
    def validate(angles: dict[str, float]) -> dict[str, float]:
        for name in angles:
            if name not in known_joints:
                raise unknown_name_error("joint", name, known_joints)
        return angles

    return AfterValidator(validate)


LimbAngles = Annotated[dict[str, Angle], _joint_validator(LIMB_AXES)]
HeadAngles = Annotated[dict[str, Angle], _joint_validator(HEAD_AXES)]
Seconds = Annotated[float, Field(ge=0, le=60)]


class SymmetricPose(Keywords):
    """Goal angles in degrees. A joint that is not named keeps its earlier goal."""

    both: LimbAngles = {}  # noqa: RUF012
    """The angles of the arms and legs on both sides."""
    head: HeadAngles = {}  # noqa: RUF012

    def angles(self) -> dict[str, float]:
        """The named angles in rad, by role. A group for one side overrides `both`."""
        by_role = {}
        for group, prefixes in GROUP_PREFIXES.items():
            for joint, angle in getattr(self, group, {}).items():
                for prefix in prefixes:
                    by_role[prefix + joint] = radians(angle)
        return by_role


class Keyframe(SymmetricPose):
    """One step of a motion, in which the two sides may differ."""

    at: Seconds
    """When the keyframe starts, in s from the start of the motion."""
    over: Seconds = 0.0
    """The time over which the goals move to these angles, in s. At 0 the servos move as fast as they can."""
    relax: bool = False
    """Whether every servo is switched off."""
    yielding: LimbAngles = {}  # noqa: RUF012
    """The angles on the side that the robot falls to."""
    support: LimbAngles = {}  # noqa: RUF012
    """The angles on the other side, whose leg pushes."""


NamedKeyframes = Annotated[dict[str, Keyframe], Field(max_length=MAX_FRAMES)]


class Keyframes(Keywords):
    """The contents of a keyframe file."""

    format: Literal[1]
    halt: SymmetricPose
    dive: Annotated[NamedKeyframes, Field(min_length=1)]
    squat: Annotated[NamedKeyframes, Field(min_length=1)]
    get_up: NamedKeyframes = {}  # noqa: RUF012
    """From the robot's side, and from its front or its back if that has no motion of its own."""
    get_up_front: NamedKeyframes = {}  # noqa: RUF012
    get_up_back: NamedKeyframes = {}  # noqa: RUF012

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and check a keyframe file."""
        return read_toml(path, FORMAT, cls._from_file_values)

    @classmethod
    def _from_file_values(cls, values: dict[str, Any]) -> Self:
        keyframes = cls.check(values, "entry")
        keyframes._check_units()
        return keyframes

    def text(self) -> str:
        """The text of a file with these keyframes."""
        return tomlkit.dumps(self.model_dump(exclude_defaults=True))

    def with_values(self, values: Mapping[str, float]) -> Self:
        """A copy with some numbers changed, by names such as `dive.hip_swing.at` and `dive.hip_swing.both.knee`."""
        fields = self.model_dump()
        for name, value in values.items():
            # A keyframe's own name may have dots in it, so the keys after it are split off from the right.
            motion, rest = name.split(".", 1)
            keys = [motion, *rest.rsplit(".", 1 if rest.endswith(".at") else 2)]
            change: dict[str, object] = {keys[-1]: value}
            for key in reversed(keys[:-1]):
                change = {key: change}
            fields = merged(fields, change)
        return self.check(fields, "entry")

    def with_get_up(self, motions: Mapping[str, Mapping[str, Keyframe]]) -> Self:
        """A copy that has these of the `GET_UP_MOTIONS`, and no others."""
        return self.model_copy(update={name: dict(motions.get(name, {})) for name in GET_UP_MOTIONS})

    def motion(self, frames: Mapping[str, Keyframe], roles: Container[str]) -> NDArray[np.void]:
        """A batch of one motion, which starts in the halt pose and plays `frames`, for a robot with these `roles`."""
        halt = Keyframe(at=0, **dict(self.halt))
        in_order = [halt, *sorted(frames.values(), key=lambda frame: frame.at)]
        motions = np.zeros(1, KeyframeMotion.dtype)
        motions["count"] = len(in_order)
        pose = dict.fromkeys(JOINT_ROLES, 0.0)
        for index, frame in enumerate(in_order):
            pose |= frame.angles()
            angles = pose if "left_shoulder_roll" in roles else _with_arms_forwards(pose, roles)
            motions["frames"][0, index] = frame.at, frame.over, frame.relax, list(angles.values())
        return motions

    def _check_units(self) -> None:
        frames = [*self.dive.values(), *self.squat.values()]
        largest = max((abs(angle) for pose in (self.halt, *frames) for angle in pose.angles().values()), default=0)
        if 0 < largest < radians(pi):  # which is 3.14 in the file
            raise AsobiError("no angle is above 3.14; are they in degrees?")
        if any(frame.at + frame.over > MAX_MOTION_DURATION for frame in frames):
            raise AsobiError(f"a dive or a squat must be over in {MAX_MOTION_DURATION:g} s; are its times in seconds?")


def _with_arms_forwards(pose: Mapping[str, float], roles: Container[str]) -> dict[str, float]:
    """Adapt a pose to a robot with no shoulder roll, whose arms must rise forwards, as the paper's do.

    The roll's angle is added to the shoulder's pitch. So is the elbow's angle, if the robot has no elbows either.
    """
    adapted = dict(pose)
    for side in ("left", "right"):
        missing = [role for role in (f"{side}_shoulder_roll", f"{side}_elbow") if role not in roles]
        adapted[f"{side}_shoulder_pitch"] += sum(pose[role] for role in missing)
    return adapted
