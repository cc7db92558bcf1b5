"""The ping-pong robot's rig. The paper gives no reach or limits, so the defaults are our assumptions.

Ping-pong's cameras, and what they look for. Sizes and rates are the paper's; lenses and places are ours.

The sensors with which the ping-pong robot reads its player. Only `PingPongRally-v0` uses them.
"""

from itertools import combinations
from math import cos, dist, hypot, radians, sin, tau
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.spatial.transform import Rotation

from asobi.core.options import Keywords, Span
from asobi.core.records import Rows
from asobi.perception.camera.lens import Eye, Pose
from asobi.physics.table_tennis.racket import Reach
from asobi.rigs.file import Rig
from asobi.rigs.parts import Angle, Distance, Optics, Ros


class FixedCamera(Optics):
    """A camera that does not move. `asobi rig calibrate` finds its lens and its place."""

    rate: Annotated[float, Field(ge=25, le=400)] = 220
    """frames a second"""
    position: tuple[Distance, Distance, Distance] = (0.0, 0.0, 0.0)
    """m, in the table's frame"""
    turned: tuple[Angle, Angle, Angle] = (0, 0, 0)
    """degrees of roll, pitch and yaw, as in a URDF, from looking along the table's x with its z up"""

    @property
    def pose(self) -> Pose:
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("xyz", self.turned, degrees=True).as_matrix()
        pose[:3, 3] = self.position
        return pose

    @property
    def eye(self) -> Eye:
        return Eye(self.lens, self.pose, self.rate)


class Tracking(Keywords):
    """The ball, as `left` and `right` see it."""

    colour: Literal["orange", "white"] = "orange"
    error: Annotated[float, Field(ge=0.0005, le=0.03)] = 0.004
    """m, one standard deviation of a position on each axis. The filter relies on it."""


class Board(Keywords):
    """The ChArUco board that 'asobi rig board' draws, as it was printed, trimmed and mounted."""

    square: Annotated[float, Field(ge=0.03, le=0.2)] = 0.11
    """m. Measure across all seven: an error of 1 % here is 1 % of every distance."""
    thickness: Annotated[float, Field(ge=0, le=0.05)] = 0.005
    """m"""


OnFace = Annotated[float, Field(ge=-0.15, le=0.15)]
_RING = tuple((round(0.05 * cos(turn * tau / 8), 4), round(0.05 * sin(turn * tau / 8), 4)) for turn in range(8))


class Markers(Keywords):
    """Nine round stickers on one face of the player's racket, as `player` sees them."""

    colour: Literal["green", "magenta"] = "green"
    diameter: Annotated[float, Field(ge=0.005, le=0.03)] = 0.016
    """m"""
    layout: Annotated[tuple[tuple[OnFace, OnFace], ...], Field(min_length=9, max_length=9)] = ((0.0, 0.0), *_RING)
    """m from the middle of the face to each one's centre, to the right and up as one looks at it"""

    @model_validator(mode="after")
    def _are_apart(self) -> Self:
        if min(dist(*pair) for pair in combinations(self.layout, 2)) < 2 * self.diameter:
            raise ValueError(f"their centres must be at least two diameters apart, which is {2 * self.diameter:g} m")
        if np.linalg.eigvalsh(np.cov(np.transpose(self.layout)))[0] < self.diameter**2:
            raise ValueError("they lie too nearly in a line to show a tilt")
        return self


_PAPERS: dict[str, Any] = {"width": 1440, "height": 1080, "centre": (719.5, 539.5), "latency": 0.02}
_WIDE: dict[str, Any] = {**_PAPERS, "distortion": (-0.12, 0.03, 0, 0, 0)}
# The longest lenses, and nearest places, from which both see all of the racket's reach, the table and the player.
LEFT = FixedCamera(**_WIDE, focal_length=(1100, 1100), position=(-0.6, -3.2, 1.5), turned=(0, 28, 72))
RIGHT = FixedCamera(**_WIDE, focal_length=(1100, 1100), position=(0.6, -3.2, 1.5), turned=(0, 28, 108))
PLAYER = FixedCamera(**_WIDE, focal_length=(1300, 1300), position=(0, -0.55, 1.25), turned=(0, 27, 90))


class FaceCamera(Keywords):
    """It faces the player from the net. Fix its exposure and its white balance, or they will hide the pulse."""

    source: str = ""
    """OpenCV's number for the camera, or its device's path. Without it, play goes on with no face."""
    width: Annotated[int, Field(ge=160, le=4096)] = 640
    height: Annotated[int, Field(ge=120, le=4096)] = 480
    rate: Annotated[float, Field(ge=10, le=120)] = 40
    """frames a second"""


class Skeletons(Keywords):
    """One or two trackers of the player's body, whose joints are in the table's frame."""

    port: str = ""
    """The address of their rosbridge, such as ws://127.0.0.1:9090. Without it, play goes on with no skeleton."""
    topics: Annotated[tuple[str, ...], Field(min_length=1, max_length=2)] = ("/skeleton/left", "/skeleton/right")
    """A sensor_msgs/PointCloud topic for each."""
    rate: Annotated[float, Field(ge=15, le=120)] = 90
    """Hz"""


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
