"""The darumasan robot's rig. The defaults are the paper's robot (section 3), and our assumptions where it is silent.

The sections for what the darumasan robot shows and is told: its avatar and its button. The paper details neither.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from asobi.core.options import Keywords
from asobi.rigs.file import Rig
from asobi.rigs.parts import (
    BENT_SHOULDER,
    CROTCH,
    BaseTopics,
    Ground,
    Height,
    Lidar,
    LowLidar,
    Ros,
    Safety,
    Servo,
    ServoBus,
    ServoId,
    WheeledBase,
)


class Button(Keywords):
    """What a player presses to tag the robot. The paper's is a mouse."""

    driver: Literal["evdev", "ros"] = "evdev"
    """evdev for a mouse or a USB button, on Linux; ros for a std_msgs/Bool topic behind rosbridge."""
    port: str = ""
    """Its file in /dev/input/by-id, with "event" in the name, or the bridge's address. Never your own keyboard."""
    topic: str = "/button"
    """Only for driver = "ros". It is true while the button is down."""
    timeout: Annotated[float, Field(ge=0, le=60)] = 2.0
    """s of silence on the topic that mean unplugged. 0 for a node that sends only clicks: each true is then a press."""


class PointingServo(Servo):
    id: ServoId = 2


class Figure(ServoBus):
    """The avatar, on a bus of its own. The body's zero faces the robot's left, and its angle grows anticlockwise.
    The arm's zero hangs down, and its angle grows as it rises."""

    fitted: bool = True
    """false for a robot with no avatar. It still speaks."""
    voice: Literal["auto", "espeak-ng", "text"] = "auto"
    """auto is espeak-ng where that is installed, and else text."""
    max_torque: Annotated[float, Field(ge=0.05, le=1.5)] = 0.3
    """N m with which either servo may push when it is held still"""
    max_speed: Annotated[float, Field(ge=60, le=330)] = 260
    """degrees/s"""
    body: Servo = Servo()
    arm: PointingServo = PointingServo()

    @model_validator(mode="after")
    def _can_turn(self) -> Self:
        if self.body.id == self.arm.id:
            raise ValueError(f"the body and the arm both have the servo id {self.body.id}")
        if max(abs(self.body.offset), abs(self.arm.offset)) >= 90:
            raise ValueError("an offset of 90 degrees or more leaves its servo too little travel; refit the horn")
        return self


FORCE_LIMIT = 20.0  # N, the paper's
SHORTEST_EXTENSION = 0.06  # m; the paper calibrates no shorter one, so anything less leaves the arm in

# All assumed.
TIP_RADIUS = 0.015  # m
OBSERVER_HEIGHT = 1.7  # m
SMALLEST_FIELD = ((-2.0, 4.5), (-2.5, 2.5))  # m along x and y: room for the observer, the caught and the players
ARM_OUT = 0.02  # m of extension from which ...
CAREFUL_SPEED, CAREFUL_TURN_RATE = 0.25, 0.5  # ... the base keeps within these, in m/s and rad/s


class Arm(ServoBus):
    """The telescopic arm, which points straight ahead. A Dynamixel servo drives its rack over several turns."""

    height: Height = 1.19
    """m above the floor"""
    x: Annotated[float, Field(ge=0.05, le=1.0)] = 0.28
    """m from the axle to the tip, with the arm drawn in"""
    max_extension: Annotated[float, Field(ge=0.2, le=0.6)] = 0.36
    """m. The arm is never told to go farther."""
    speed: Annotated[float, Field(ge=0.05, le=0.5)] = 0.25
    """m/s, out and in"""
    travel_per_turn: Annotated[float, Field(ge=0.06, le=1.0)] = 0.25
    """m that the tip moves for one turn of the servo. `asobi rig calibrate RIG arm` finds it."""
    bias: Annotated[float, Field(ge=-0.05, le=0.05)] = 0.012
    """m by which the tip falls short of what the turns predict. It is added to each goal; calibration finds it too."""
    stiffness: Annotated[float, Field(ge=5, le=50)] = 20
    """N/m with which the rubber bands resist when the tip is pushed back. Only simulation uses it."""
    max_force: Annotated[float, Field(ge=3, le=FORCE_LIMIT)] = 10
    """N with which the servo may push a rack that is held still. The rubber bands are what keep a touch soft."""
    servo: Servo = Servo(model="MX-64")


class DarumasanRig(Rig):
    """A robot that is "it" in darumasan."""

    game: Literal["darumasan"] = "darumasan"
    base: WheeledBase = WheeledBase(
        driver="ros",
        max_speed=0.8,
        max_turn_rate=120,
        width=0.4,
        radius=0.28,
        mass=11.5,
        topics=BaseTopics(watchdog=0.2, watchdog_parameter="/ypspur_ros/cmd_vel_expire"),
    )
    lidar: Lidar = Lidar(height=1.1, x=0.1)
    low_lidar: LowLidar = LowLidar()
    arm: Arm = Arm()
    button: Button = Button()
    avatar: Figure = Figure()
    ros: Ros = Ros(version=1)
    field: Ground = Ground(x=(-2.5, 8.0), y=(-5.0, 5.0), shortest_player=1.6)
    safety: Safety = Safety()

    recommended: ClassVar[dict[str, Any]] = {
        "base": {"topics": {"command": "/ypspur_ros/cmd_vel", "odometry": "/ypspur_ros/odom"}},  # that node's own names
        "low_lidar": {"fitted": True},
    }

    @property
    def why_no_contact(self) -> str:
        """Why its arm may not touch its players, or "" if it may."""
        return self.field.why_no_contact(self.arm.height - TIP_RADIUS, self.arm.height + TIP_RADIUS)

    @property
    def keep_away(self) -> float:
        """m from the robot's middle to anything solid."""
        return self.base.radius + self.safety.margin

    @model_validator(mode="after")
    def _suits_its_players(self) -> Self:
        shortest = self.field.shortest_player
        tallest = self.field.tallest_player
        lidar = self.lidar.height
        arm = self.arm.height
        highest = BENT_SHOULDER * shortest
        if lidar > highest:
            raise ValueError(f"a lidar at {lidar} m would miss a player of {shortest} m; {highest:.2f} m is the most")
        if arm + TIP_RADIUS > highest:
            raise ValueError(
                f"an arm at {arm} m would be at the neck or head of a player of {shortest} m who bends back; "
                f"{highest - TIP_RADIUS - 0.005:.2f} m is the most"
            )
        if min(lidar, arm) < CROTCH * tallest:
            raise ValueError(
                f"at {min(lidar, arm)} m a player of {tallest} m has only legs; "
                f"set field.tallest_player to {min(lidar, arm) / CROTCH - 0.005:.2f} m or less"
            )
        return self

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        self.low_lidar.check_mount(self.base)
        if not 3 * TIP_RADIUS <= self.arm.height - self.lidar.height <= 0.15:
            raise ValueError(f"the lidar aims the arm, so it must be {3 * TIP_RADIUS} to 0.15 m below it")
        if max(abs(self.lidar.position), self.arm.x) > self.base.radius:
            raise ValueError(f"the lidar and the arm's tip must lie within the base's radius of {self.base.radius} m")
        if self.arm.x + self.arm.max_extension < self.keep_away + 0.15:
            raise ValueError(f"the arm must reach 0.15 m beyond the {self.keep_away:.2f} m that the robot keeps clear")
        for axis, (low, high) in zip("xy", SMALLEST_FIELD, strict=True):
            if getattr(self.field, axis)[0] > low or getattr(self.field, axis)[1] < high:
                raise ValueError(f"field.{axis} must reach from {low} to {high} m at least")
        return self
