"""The ping-pong robot's rig. The paper gives no reach or limits, so the defaults are our assumptions."""

from math import hypot, radians
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from asobi.core.options import Keywords, Span
from asobi.core.records import Rows
from asobi.physics.table_tennis.racket import Reach
from asobi.rigs.file import Rig
from asobi.rigs.parts import Distance, Ros
from asobi.rigs.pingpong_cameras import LEFT, PLAYER, RIGHT, Board, FixedCamera, Markers, Tracking
from asobi.rigs.pingpong_player import FaceCamera, Skeletons

GAP = 0.005  # m between the table and the racket's edge, at least
NARROWEST = 0.2  # m of travel on each axis
STEEPEST = 85  # degrees of pitch in the robot's frame, beyond which yaw swings wildly
LONGEST_DELAY = 0.1  # s

Across = Annotated[float, Field(ge=-2, le=2)]
Along = Annotated[float, Field(ge=-3.5, le=-0.25)]
Above = Annotated[float, Field(ge=0, le=2)]
Askew = Annotated[float, Field(ge=-15, le=15)]


class Bat(Keywords):
    """The robot's racket. Places are of the middle of its face, in the table's frame: from the middle of its top, with
    x to the robot's right, y towards the player and z up."""

    port: str = ""
    """The address of the rosbridge that its controller is behind, such as ws://127.0.0.1:9090."""
    command: str = "/racket/joint_trajectory"
    """The trajectory_msgs/JointTrajectory topic that it is sent."""
    feedback: str = "/racket/joint_states"
    """The sensor_msgs/JointState topic on which it reports, at 50 Hz or more."""
    origin: tuple[Distance, Distance, Distance] = (0.0, 0.0, 0.0)
    """m, of the robot's own frame, which messages use. Measure it to 0.1 m; `asobi rig calibrate` refines it."""
    turned: tuple[Askew, Askew, Askew] = (0, 0, 0)
    """degrees of roll, pitch and yaw, as in a URDF, from the table's axes to the robot's"""
    radius: Annotated[float, Field(ge=0.04, le=0.15)] = 0.075
    """m"""
    x: Annotated[tuple[Across, Across], *Span] = (-1.0, 1.0)
    """m, the ends of its travel"""
    y: Annotated[tuple[Along, Along], *Span] = (-2.0, -0.7)
    z: Annotated[tuple[Above, Above], *Span] = (0.08, 0.9)
    home: tuple[Across, Along, Above] = (0.0, -1.6, 0.3)
    """m, where it waits for a ball"""
    max_speed: Annotated[float, Field(ge=0.2, le=12)] = 6.0
    """m/s"""
    acceleration: Annotated[float, Field(ge=2, le=150)] = 70.0
    """m/s²"""
    max_tilt: Annotated[float, Field(ge=10, le=80)] = 70
    """degrees from facing the player, in yaw and in pitch"""
    tilt_rate: Annotated[float, Field(ge=30, le=2000)] = 720
    """degrees a second"""
    delay: Annotated[float, Field(ge=0, le=LONGEST_DELAY)] = 0.0
    """s by which it lags its commands. It is sent to where the ball will be by then."""
    following_error: Annotated[float, Field(ge=0.005, le=0.2)] = 0.05
    """m by which it may stray from its commands. More is a fault."""

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.z[0] < self.radius + GAP - 1e-9:
            raise ValueError(f"it could touch the table; z must start at {self.radius + GAP:g} m or above")
        if self.max_tilt + hypot(*self.turned[:2]) > STEEPEST:
            raise ValueError(f"max_tilt and the slope of the robot's frame come to over {STEEPEST} degrees")
        for axis, home, (low, high) in zip("xyz", self.home, (self.x, self.y, self.z), strict=True):
            if high - low < NARROWEST:
                raise ValueError(f"{axis} must span at least {NARROWEST} m")
            if not low < home < high:
                raise ValueError(f"home has {axis} = {home:g}, which is not between {low:g} and {high:g}")
        return self

    def reach(self) -> Rows[Reach]:
        low, high = zip(self.x, self.y, self.z, strict=True)
        places = {
            name: dict(zip("xyz", one, strict=True))
            for name, one in (("low", low), ("high", high), ("home", self.home))
        }
        turns = {"max_tilt": radians(self.max_tilt), "tilt_rate": radians(self.tilt_rate)}
        return Reach.one(**dict(self) | places | turns)


class RacketRos(Ros):
    """The racket's ROS."""


class Guard(Keywords):
    """What keeps people out of the racket's workspace: a fence with an interlock on its gate, or a light curtain.
    The robot senses nobody, so a real one keeps to 0.25 m/s unless it has a guard or safety.hold_to_run."""

    fitted: bool = False
    port: str = ""
    """The address of the rosbridge that its signal is behind, such as ws://127.0.0.1:9090."""
    topic: str = "/guard/closed"
    """A std_msgs/Bool topic that is true while the guard is closed. It must come at 20 Hz or more."""


class RacketSafety(Keywords):
    """The supervisor. Nothing here, and no policy, turns it off."""

    hold_to_run: bool = False
    """true to move only while the operator holds down the G key"""


class PingPongRig(Rig):
    """A robot that returns table-tennis balls."""

    game: Literal["pingpong"] = "pingpong"
    racket: Bat = Bat()
    ros: RacketRos = RacketRos()
    guard: Guard = Guard()
    safety: RacketSafety = RacketSafety()
    ball: Tracking = Tracking()
    markers: Markers = Markers()
    board: Board = Board()
    left: FixedCamera = LEFT
    right: FixedCamera = RIGHT
    player: FixedCamera = PLAYER
    face: FaceCamera = FaceCamera()
    skeleton: Skeletons = Skeletons()
