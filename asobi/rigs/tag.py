"""The tag robot's rig. The defaults are the paper's robot (section 5.2.1), and our assumptions where it is silent."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from asobi.rigs.file import Rig
from asobi.rigs.parts import (
    CROTCH,
    SHOULDER,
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

LARGEST_ARENA = 10.0  # m
ARM_RADIUS = 0.025  # m; assumed
SHOULDER_ROOM = 0.08  # m below the shortest player's shoulders, who stoops as they run; assumed


class RightServo(Servo):
    id: ServoId = 2


class Arms(ServoBus):
    """Two foam arms, on Dynamixel servos that turn them about the vertical. An arm's zero is straight out sideways."""

    height: Height = 0.9
    """m above the floor"""
    reach: Annotated[float, Field(ge=0.5, le=1.2)] = 0.82
    """m from the middle of the robot to each tip"""
    max_torque: Annotated[float, Field(ge=0.1, le=2.0)] = 0.6
    """N m, the force cap: about 1 N at the tip"""
    touch_threshold: Annotated[float, Field(gt=0)] = 0.2
    """N m of load that count as a touch. `asobi rig calibrate RIG touch` finds it."""
    left: Servo = Servo()
    right: RightServo = RightServo()

    @model_validator(mode="after")
    def _can_feel(self) -> Self:
        if self.left.id == self.right.id:
            raise ValueError(f"both arms have the servo id {self.left.id}")
        if self.touch_threshold >= self.max_torque:
            raise ValueError(f"touch_threshold must be under max_torque, {self.max_torque}, or no touch is ever felt")
        return self


class TagGround(Ground):
    """Where the game is played, in metres from the mark on which the robot starts: x ahead of it, y to its left."""

    arena: Annotated[float, Field(ge=5, le=LARGEST_ARENA)] = 8.0
    """m, the side of TagArena's square. It is centred on the mark, and must lie within the rectangle."""


class TagRig(Rig):
    """A robot that plays tag."""

    game: Literal["tag"] = "tag"
    base: WheeledBase = WheeledBase()
    lidar: Lidar = Lidar()
    low_lidar: LowLidar = LowLidar()
    arms: Arms = Arms()
    ros: Ros = Ros()
    field: TagGround = TagGround()
    safety: Safety = Safety()

    recommended: ClassVar[dict[str, Any]] = {
        "low_lidar": {"fitted": True},
        "arms": {"height": 1.17},
        "field": {"shortest_player": 1.6},
    }

    @property
    def why_no_contact(self) -> str:
        """Why its arms may not touch its players, or "" if they may."""
        return self.field.why_no_contact(self.arms.height - ARM_RADIUS, self.arms.height + ARM_RADIUS)

    @property
    def keep_away(self) -> float:
        """m from the robot's middle to anything solid."""
        return self.base.radius + self.safety.margin

    @property
    def lidar_sees(self) -> Literal["torsos", "legs", "either"]:
        if self.lidar.height > CROTCH * self.field.tallest_player:
            return "torsos"
        return "legs" if self.lidar.height < CROTCH * self.field.shortest_player else "either"

    @model_validator(mode="after")
    def _suits_its_players(self) -> Self:
        shortest = self.field.shortest_player
        lidar = self.lidar.height
        arms = self.arms.height
        highest = SHOULDER * shortest - SHOULDER_ROOM
        if lidar > highest:
            raise ValueError(f"a lidar at {lidar} m would miss a player of {shortest} m; {highest:.2f} m is the most")
        if arms + ARM_RADIUS > highest:
            raise ValueError(
                f"arms at {arms} m would be at the neck or head of a player of {shortest} m; "
                f"{highest - ARM_RADIUS:.2f} m is the most"
            )
        return self

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        self.low_lidar.check_mount(self.base)
        if abs(self.lidar.height - self.arms.height) < 2 * ARM_RADIUS:
            raise ValueError(f"the arms would block the lidar; keep their heights {2 * ARM_RADIUS} m apart")
        if abs(self.lidar.position) > self.base.radius:
            raise ValueError(f"the lidar lies outside the base's radius of {self.base.radius} m")
        if self.arms.reach <= self.keep_away:
            raise ValueError(f"arms that reach {self.arms.reach} m end within the {self.keep_away:.2f} m kept clear")
        speed = self.base.max_speed
        if (needed := 2 * self.keep_away + speed / 2 + speed**2 / self.base.acceleration) > self.lidar.max_range:
            raise ValueError(f"to stop in time from {speed} m/s, the lidar's max_range must be {needed:.1f} m or more")
        if any(low > -self.keep_away or high < self.keep_away for low, high in (self.field.x, self.field.y)):
            raise ValueError(f"field.x and field.y must reach {self.keep_away:.2f} m or more either side of the mark")
        return self
