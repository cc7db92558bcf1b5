"""The goalie's rig. The defaults are a ROBOTIS OP3's (figures from ROBOTIS), and our assumptions where it has none."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from asobi.core.options import Keywords
from asobi.physics.humanoid import ROLES
from asobi.rigs.file import FilePath, Inline, Rig
from asobi.rigs.keyframes import PAPERS, Keyframes
from asobi.rigs.parts import Angle, Offset, Optics, Servo, ServoBus, ServoModel

OP3 = Path(__file__).with_name("op3.urdf")
OPENCR_ID = 200
_OPTIONAL = ("shoulder_roll", "elbow", "hip_yaw", "head_pan", "head_tilt")


class Body(Keywords):
    """The robot's build. Paths are relative to this file."""

    urdf: FilePath = ""
    """Your robot, with x forward and z up in its root link. Without one, the OP3."""
    keyframes: FilePath = ""
    """Its halt pose, its dive and its squat, and perhaps how it gets up. Without a file, ours after the paper."""
    pad_stiffness: Annotated[float, Field(ge=500, le=100_000)] = 3000
    """N/m of the arms' padding"""
    yielding_shoulder: bool = False
    """true if each shoulder sits on rubber struts, as Dynaped's do"""
    spring_hip: Annotated[float, Field(ge=0, le=200)] = 0.0
    """N at the shoulder that tip the trunk on its hips. Dynaped's is 12.8; at 0 the trunk is bolted on."""
    servo_delay: Annotated[float, Field(ge=0, le=0.04)] = 0.02
    """s from a reading of the joints until the servos act on the answer. Only simulation uses it."""


class Joint(Servo, Inline):
    model: ServoModel = "XM430-W350"
    name: str = ""
    rest: Angle = 0


def _op3(name: str, servo: int, rest: float = 0) -> Joint:
    return Joint(name=name, id=servo, rest=rest)


class Joints(Keywords):
    """For each role: the joint's name in the URDF, or "" if the robot has none; its angle there, in degrees, at rest
    (standing straight, arms hanging); and its servo. sign is 1 if the URDF's angle grows as the servo's position does,
    else -1; offset is the degrees from the servo's centre (2048) to the URDF's zero. Other joints are held at zero.
    """

    left_shoulder_pitch: Joint = _op3("l_sho_pitch", 2)
    left_shoulder_roll: Joint = _op3("l_sho_roll", 4, 90)
    left_elbow: Joint = _op3("l_el", 6)
    left_hip_yaw: Joint = _op3("l_hip_yaw", 8)
    left_hip_roll: Joint = _op3("l_hip_roll", 10)
    left_hip_pitch: Joint = _op3("l_hip_pitch", 12)
    left_knee: Joint = _op3("l_knee", 14)
    left_ankle_pitch: Joint = _op3("l_ank_pitch", 16)
    left_ankle_roll: Joint = _op3("l_ank_roll", 18)
    right_shoulder_pitch: Joint = _op3("r_sho_pitch", 1)
    right_shoulder_roll: Joint = _op3("r_sho_roll", 3, -90)
    right_elbow: Joint = _op3("r_el", 5)
    right_hip_yaw: Joint = _op3("r_hip_yaw", 7)
    right_hip_roll: Joint = _op3("r_hip_roll", 9)
    right_hip_pitch: Joint = _op3("r_hip_pitch", 11)
    right_knee: Joint = _op3("r_knee", 13)
    right_ankle_pitch: Joint = _op3("r_ank_pitch", 15)
    right_ankle_roll: Joint = _op3("r_ank_roll", 17)
    head_pan: Joint = _op3("head_pan", 19)
    head_tilt: Joint = _op3("head_tilt", 20)

    @property
    def present(self) -> dict[str, Joint]:
        """Those that the robot has, in the order of `ROLES`."""
        return {role: joint for role in ROLES if (joint := getattr(self, role)).name}

    @model_validator(mode="after")
    def _make_a_goalie(self) -> Self:
        present = self.present
        for role in ROLES:
            if role not in present and not role.endswith(_OPTIONAL):
                raise ValueError(f"a goalie needs a {role}; it can do without {', '.join(_OPTIONAL)}")
            if (role in present) != (role.replace("left_", "right_") in present):
                raise ValueError(f"{role.removeprefix('left_')} is on one side only, so no motion could be mirrored")
        for field in ("name", "id"):
            owners: dict[object, str] = {OPENCR_ID: "the OpenCR"}
            for role, joint in present.items():
                if (other := owners.setdefault(value := getattr(joint, field), role)) != role:
                    raise ValueError(f"{other} and {role} both have the {field} {value!r}")
        return self


class Bus(ServoBus):
    """The servos and the OpenCR board, with its IMU, on one bus."""

    low_battery: Annotated[float, Field(ge=0, le=20)] = 10.5
    """V, below which the robot goes limp"""
    tilt_signs: tuple[Literal[1, -1], Literal[1, -1]] = (-1, -1)
    """What turns the OpenCR's roll and pitch into the body's. `asobi rig check` tests them if the robot leans."""


class Camera(Optics):
    """The head camera. `asobi rig calibrate RIG camera` finds its lens."""

    pixel_error: Annotated[float, Field(ge=0.01, le=5)] = 0.06
    """pixels, one standard deviation of a still ball's centre. The forecast relies on it. The default is that of our
    rendered frames, and a real camera's will be several times more."""
    link: str = "head_tilt"
    """The URDF's link that carries it."""
    position: tuple[Offset, Offset, Offset] = (0.01425, -0.019, 0.04975)
    """m, in that link's frame"""
    turned: tuple[Angle, Angle, Angle] = (0, 0, 0)
    """degrees of roll, pitch and yaw, as in a URDF, from looking along that link's x with its z up"""


class Safety(Keywords):
    """The supervisor. Nothing here, and no policy, turns it off."""

    hold_to_run: bool = False
    """true to move only while the operator holds down the G key. Letting go during a dive makes the robot limp."""


class GoalieRig(Rig):
    """A humanoid that keeps goal."""

    game: Literal["goalie"] = "goalie"
    body: Body = Body()
    joints: Joints = Joints()
    bus: Bus = Bus(baud=2_000_000, protocol=2)
    camera: Camera = Camera()
    safety: Safety = Safety()

    @property
    def urdf(self) -> Path:
        return Path(self.body.urdf or OP3)

    def read_keyframes(self) -> Keyframes:
        return Keyframes.read(Path(self.body.keyframes or PAPERS))
