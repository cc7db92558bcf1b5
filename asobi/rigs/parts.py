"""The sections that rigs share. A field's docstring is its comment in the file, and its default the tag paper's.

From a lidar's own angles to the robot's.

What every rig says of a camera. The defaults are a Logitech C920's.
"""

import re
from cmath import phase, rect
from math import pi, radians, remainder, sqrt, tau
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from asobi.core.options import Keywords, Span
from asobi.perception.camera.lens import C920, Lens
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Area

# Heights as shares of a person's own, after Drillis and Contini (1966).
CROTCH = 0.47
HIP = 0.53
SHOULDER = 0.818
WAIST = 0.6  # assumed
STEEPEST_BEND = 1.0  # m back for each metre above the waist; assumed
BENT_SHOULDER = WAIST + (SHOULDER - WAIST) / sqrt(1 + STEEPEST_BEND**2)  # of somebody who bends back that far
TALLEST_PLAYER = 1.9  # m
LOW = 0.35  # m. A lidar up to this height sees the legs of a child of 0.8 m, and anybody who sits or crouches.
BEAM_DROPOUT = 0.005  # the share of its beams that a simulated lidar loses; assumed

Size = Annotated[float, Field(ge=0.05, le=1.0)]
Offset = Annotated[float, Field(ge=-1.0, le=1.0)]
Height = Annotated[float, Field(ge=0.05, le=2.0)]
Distance = Annotated[float, Field(ge=-50, le=50)]
Angle = Annotated[float, Field(ge=-180, le=180)]
ServoId = Annotated[int, Field(ge=0, le=252)]
ServoModel = Literal["MX-28", "MX-64", "MX-28(2.0)", "MX-64(2.0)", "XM430-W350"]


def _ours_or_own(*ours: str) -> AfterValidator:
    def check(driver: str) -> str:
        if driver not in ours and not re.fullmatch(r"\w[\w.]*:[\w.]+", driver):
            raise ValueError(f"give {' or '.join(map(repr, ours))}, or a driver of your own as module:Class")
        return driver

    return AfterValidator(check)


class BaseTopics(Keywords):
    """Only for driver = "ros"."""

    command: str = "/cmd_vel"
    stamped: bool = False
    """true for geometry_msgs/TwistStamped, which diff_drive_controller needs from Jazzy on; false for Twist."""
    odometry: str = "/odom"
    rate: Annotated[float, Field(ge=5, le=100)] = 40
    """Hz of odometry. A faster topic is throttled to this."""
    battery: str = ""
    """A sensor_msgs/BatteryState topic. Without one there is no low-battery stop."""
    stop_switch: str = ""
    """A std_msgs/Bool topic that is true while the robot's own stop switch is pressed, if it has one."""
    watchdog: Annotated[float, Field(ge=0, le=2)] = 0.0
    """s after which your base's own node drops a command. Set it there first: at 0, asobi refuses to drive."""
    watchdog_parameter: str = ""
    """The node's parameter for that time, if rosapi can read it. asobi then drives only if it is within watchdog."""


class WheeledBase(Keywords):
    """The wheeled base. Lengths are from the middle of the axle."""

    driver: Annotated[str, _ours_or_own("arcos", "ros")] = "arcos"
    """arcos for a Pioneer on a serial port; ros for any base behind rosbridge; or your own, as module:Class."""
    port: str = ""
    """The serial port, or the bridge's address, such as ws://127.0.0.1:9090."""
    baud: Literal[9600, 19200, 38400, 57600, 115200] = 9600
    max_speed: Annotated[float, Field(ge=0.1, le=1.5)] = 0.75
    """m/s"""
    max_turn_rate: Annotated[float, Field(ge=20, le=300)] = 110
    """degrees/s"""
    acceleration: Annotated[float, Field(ge=0.2, le=4)] = 1.0
    """m/s², speeding up and braking. Stopping distances count on it, so give no more than the base can do."""
    turn_acceleration: Annotated[float, Field(ge=30, le=2000)] = 300
    """degrees/s²"""
    width: Size = 0.425
    """m"""
    radius: Size = 0.33
    """m to the farthest part of the body, foam arms aside"""
    mass: Annotated[float, Field(ge=5, le=100)] = 26
    """kg, of the whole robot"""
    low_battery: Annotated[float, Field(ge=0, le=60)] = 11.5
    """V, below which the robot stops"""
    topics: BaseTopics = BaseTopics()

    @property
    def motors(self) -> dict[str, float]:
        """The fields of its nominal `Motors`, in SI units."""
        return {"acceleration": self.acceleration, "turn_acceleration": radians(self.turn_acceleration), "gain": 1.0}

    @model_validator(mode="after")
    def _fits_its_radius(self) -> Self:
        if self.width > 2 * self.radius:
            raise ValueError(f"a body {self.width} m wide cannot have a radius of {self.radius} m")
        return self


class Lidar(Keywords):
    """The 2D lidar. It must be level."""

    driver: Annotated[str, _ours_or_own("scip", "ros")] = "scip"
    """scip for a Hokuyo; ros for any sensor_msgs/LaserScan behind rosbridge; or your own, as module:Class."""
    port: str = ""
    """The serial port, socket://HOST:PORT for a Hokuyo on Ethernet, or the bridge's address."""
    topic: str = "/scan"
    """Only for driver = "ros"."""
    height: Height = 1.0
    """m above the floor"""
    x: Offset = 0.0
    """m ahead of the axle"""
    y: Offset = 0.0
    """m to the left"""
    yaw: Angle = 0
    """degrees from straight ahead to the lidar's own zero, anticlockwise"""
    upside_down: bool = False
    field_of_view: Annotated[float, Field(ge=180, le=360)] = 270
    """degrees, centred on straight ahead. Beams outside it are ignored, so leave out any that hit the robot."""
    resolution: Annotated[float, Field(ge=0.1, le=1.5)] = 0.25
    """degrees between beams"""
    rate: Annotated[float, Field(ge=5, le=100)] = 40
    """scans a second"""
    max_range: Annotated[float, Field(ge=3, le=60)] = 30
    """m"""
    trust_no_echo: bool = True
    """false for a lidar that reports a lost beam as "nothing in range", as Slamtec's do. The protective stop then
    takes such beams as unknown, so the robot needs walls within max_range. Commissioning tests it."""
    range_error: Annotated[float, Field(ge=0, le=0.05)] = 0.015
    """m, one standard deviation. Only simulation uses it."""

    @property
    def position(self) -> complex:
        return complex(self.x, self.y)

    @property
    def facing(self) -> complex:
        return rect(1.0, radians(self.yaw))

    @property
    def beams(self) -> int:
        return round(self.field_of_view / self.resolution) + (self.field_of_view < 360)

    def sees_small_children(self, base: WheeledBase) -> bool:
        """Whether it is low, and sees all that is ahead of the axle. A robot could spiral into what it cannot see."""
        flanks = (side * 1j * base.radius - self.position for side in (1, -1))
        widest = max(abs(phase(flank)) for flank in flanks)
        return self.height <= LOW and widest <= radians(self.field_of_view) / 2


class LowLidar(Lidar):
    """A second level lidar, for the protective stop alone. It sees small children, whom the first one may miss.
    With no lidar at 0.35 m or lower, a real robot keeps to 0.25 m/s unless its field is closed."""

    height: Annotated[float, Field(ge=0.05, le=LOW)] = 0.3
    """m above the floor"""
    topic: str = "/scan_low"
    """Only for driver = "ros"."""
    max_range: Annotated[float, Field(ge=3, le=60)] = 10
    """m"""
    fitted: bool = False
    """false for a robot that has none"""

    def check_mount(self, base: WheeledBase) -> None:
        """Raise `ValueError` if it is fitted where it cannot do its job."""
        if not self.fitted:
            return
        if abs(self.position) > base.radius:
            raise ValueError(f"low_lidar lies outside the base's radius of {base.radius} m")
        if not self.sees_small_children(base):
            raise ValueError(
                "low_lidar must see all that is ahead of the axle; widen its field_of_view, or move it back"
            )


class Ros(Keywords):
    """Only for devices with driver = "ros"."""

    version: Literal[1, 2] = 2


class Servo(Keywords):
    id: ServoId = 1
    model: ServoModel = "MX-28"
    """MX-28 or MX-64 with 1.0 firmware; MX-28(2.0), MX-64(2.0) or XM430-W350"""
    sign: Literal[1, -1] = 1
    """1 if the joint's angle grows as the servo's position does, else -1"""
    offset: Angle = 0
    """degrees from the servo's centre (2048) to the joint's zero, as the servo counts"""


class ServoBus(Keywords):
    """Dynamixel servos on one bus."""

    port: str = ""
    """The serial port of the bus adapter."""
    baud: Literal[9600, 57600, 115200, 1_000_000, 2_000_000, 3_000_000, 4_000_000] = 1_000_000
    """A new servo is at 57600."""
    protocol: Literal[1, 2] = 1


class Ground(Keywords):
    """Where the game is played, in metres from the mark on which the robot starts: x ahead of it, y to its left."""

    x: Annotated[tuple[Distance, Distance], *Span] = (-4.0, 14.0)
    """The robot never leaves this rectangle, and anybody outside it is a spectator. Shrink it to your own floor."""
    y: Annotated[tuple[Distance, Distance], *Span] = (-9.0, 11.0)
    shortest_player: Annotated[float, Field(ge=0.8, le=TALLEST_PLAYER)] = 1.5
    """m. A rig is refused if its lidar would miss this player, or an arm would be at their neck or head."""
    tallest_player: Annotated[float, Field(ge=0.8, le=2.2)] = TALLEST_PLAYER
    """m. A real robot makes no contact if an arm would be below this player's waist."""

    @property
    def area(self) -> Area:
        return Area(complex(self.x[0], self.y[0]), complex(self.x[1], self.y[1]))

    def why_no_contact(self, bottom: float, top: float) -> str:
        """Why an arm between these heights, in metres, may not touch the players; or "" if it may."""
        waist = WAIST * self.tallest_player
        shoulder = BENT_SHOULDER * self.shortest_player
        if bottom < waist:
            return f"its arm is below the waist of a player of {self.tallest_player:g} m, which is at {waist:.2f} m"
        if top > shoulder:
            return (
                f"its arm is above the shoulders of a player of {self.shortest_player:g} m who bends, "
                f"which are at {shoulder:.2f} m"
            )
        return ""

    @model_validator(mode="after")
    def _has_heights_in_order(self) -> Self:
        if self.tallest_player < self.shortest_player:
            raise ValueError(
                f"tallest_player, {self.tallest_player} m, is under shortest_player, {self.shortest_player} m"
            )
        return self


class Safety(Keywords):
    """The supervisor. Nothing here, and no policy, turns it off."""

    margin: Annotated[float, Field(ge=0.05, le=0.5)] = 0.07
    """m beyond the base's radius that the robot keeps from lidar returns ahead, and from the edge of the field"""
    hold_to_run: bool = False
    """true to move only while the operator holds down the G key"""
    open_space: bool = False
    """true to take beams with no reading as free space. Dark clothes and a covered lidar then look like a clear way,
    so a real robot keeps to 0.25 m/s unless its field is closed."""


def aligned(scan: Scan, lidar: Lidar, turn_rate: float) -> Scan:
    """`scan` with the robot's own axes, though still from the lidar, as if all of it were made at its middle.

    Beams outside the rig's field of view become unknown, and so do those that were too close to measure.
    """
    sense = -1 if lidar.upside_down else 1
    count = len(scan.ranges)
    middle = remainder(radians(lidar.yaw) + sense * (scan.first_angle + scan.step * (count - 1) / 2), tau)
    ranges = np.where(scan.ranges == -np.inf, np.float32(np.nan), scan.ranges)
    edge_of_view = (radians(lidar.field_of_view) + abs(scan.step)) / 2
    if edge_of_view < min(pi, abs(middle) + abs(scan.step) * (count - 1) / 2):
        bearings = middle + sense * scan.step * (np.arange(count) - (count - 1) / 2)
        ranges = np.where(np.abs((bearings + pi) % tau - pi) <= edge_of_view, ranges, np.float32(np.nan))
    step = sense * scan.step + turn_rate * scan.beam_interval
    return Scan(scan.time, middle - step * (count - 1) / 2, step, ranges, scan.beam_interval)


Pixels = Annotated[float, Field(gt=0, le=10_000)]


class Optics(Keywords):
    source: str = ""
    """OpenCV's number for the camera, or its device's path."""
    width: Annotated[int, Field(ge=160, le=4096)] = C920.width
    height: Annotated[int, Field(ge=120, le=4096)] = C920.height
    focal_length: tuple[Pixels, Pixels] = (round(C920.fx, 1), round(C920.fy, 1))
    """pixels, across and down"""
    centre: tuple[Pixels, Pixels] = (C920.cx, C920.cy)
    """pixels"""
    distortion: tuple[float, float, float, float, float] = (0.0, 0.0, 0.0, 0.0, 0.0)
    """OpenCV's k1, k2, p1, p2, k3"""
    latency: Annotated[float, Field(ge=0, le=0.2)] = 0.05
    """s from an exposure until its frame arrives"""

    @property
    def lens(self) -> Lens:
        return Lens(self.width, self.height, *self.focal_length, *self.centre, self.distortion)
