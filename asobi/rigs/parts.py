"""The sections that rigs share. A field's docstring is its comment in the file, and its default the tag paper's."""

from typing import Annotated, Literal

from pydantic import Field

from asobi.core.options import Keywords

Size = Annotated[float, Field(ge=0.05, le=1.0)]
Offset = Annotated[float, Field(ge=-1.0, le=1.0)]
Height = Annotated[float, Field(ge=0.05, le=2.0)]
Angle = Annotated[float, Field(ge=-180, le=180)]
ServoModel = Literal["MX-28", "MX-64", "MX-28(2.0)", "MX-64(2.0)", "XM430-W350"]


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


class WheeledBase(Keywords):
    """The wheeled base. Lengths are from the middle of the axle."""

    driver: Literal["arcos", "ros"] = "arcos"
    """arcos for a Pioneer on a serial port; ros for any base behind rosbridge."""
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
    front: Size = 0.21
    """m"""
    rear: Size = 0.30
    """m"""
    mass: Annotated[float, Field(ge=5, le=100)] = 26
    """kg, of the whole robot"""
    low_battery: Annotated[float, Field(ge=0, le=60)] = 11.5
    """V, below which the robot stops"""
    topics: BaseTopics = BaseTopics()


class Lidar(Keywords):
    """The 2D lidar. It must be level."""

    driver: Literal["scip", "ros"] = "scip"
    """scip for a Hokuyo; ros for any sensor_msgs/LaserScan behind rosbridge."""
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
    range_error: Annotated[float, Field(ge=0, le=0.05)] = 0.015
    """m, one standard deviation. Only simulation uses it."""


class Ros(Keywords):
    """Only for devices with driver = "ros"."""

    version: Literal[1, 2] = 2


class Servo(Keywords):
    id: Annotated[int, Field(ge=0, le=252)] = 1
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
