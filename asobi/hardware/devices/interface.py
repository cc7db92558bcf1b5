"""What the supervisor asks of a device. These interfaces are provisional.

Making a driver connects it and moves nothing. It has no thread that writes, so a hung program feeds no watchdog. Its
caller uses it from one thread at a time. Times are the clock's, and say when a thing was measured, not when it arrived.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point

Vector = tuple[float, float, float]


class Fault(AsobiError):
    """A reason to stop the robot. The message starts with the name of the device, or of whatever else is at fault."""

    def __init__(self, source: str, problem: str) -> None:
        super().__init__(source, problem)
        self.source = source

    def __str__(self) -> str:
        return ": ".join(self.args)


@dataclass(frozen=True)
class BaseState:
    time: float  # s
    position: Point  # m, in the base's own odometry frame, which may start anywhere
    heading: float  # rad, anticlockwise
    speed: float  # m/s
    turn_rate: float  # rad/s
    voltage: float | None  # V, if the base reports it


@dataclass(frozen=True)
class JointState:
    angle: float  # rad, with the rig's sign and offset
    speed: float  # rad/s
    torque: float  # N m that the servo exerts, by its own estimate, positive towards a larger angle


@dataclass(frozen=True)
class JointGoal:
    angle: float  # rad
    max_torque: float  # N m; at 0 the joint is limp


@dataclass(frozen=True)
class TrunkState:
    """In the body's frame: x forward, y left, z up."""

    time: float  # s
    turn_rate: Vector  # rad/s
    specific_force: Vector  # m/s²; at rest it points up
    roll: float  # rad about x, positive with the right side down. The body is turned by yaw, then pitch, then roll.
    pitch: float  # rad about y, positive with the face down
    voltage: float  # V


@dataclass(frozen=True, eq=False)
class Frame:
    time: float  # s, of the exposure
    image: NDArray[np.uint8]  # BGR, and not to be drawn on


class Device(Protocol):
    description: str
    """One line on what answered, for `asobi rig check`."""

    def close(self) -> None:
        """Go to the safe state as far as the link allows, and let go of it. Never raises, and may be repeated."""


class BaseDevice(Device, Protocol):
    def read(self) -> BaseState:
        """The newest state, without waiting. Raises `Fault` if it is stale or frozen, or the base cannot drive."""
        ...

    def enable(self) -> None:
        """Turn the motors on, at rest."""

    def drive(self, speed: float, turn_rate: float) -> None:
        """Set the speeds, without waiting. It must be called at least ten times a second while the motors are on."""

    def stop(self) -> None:
        """Brake at once, without waiting. Never raises."""


class LidarDevice(Device, Protocol):
    def read(self) -> Scan:
        """The newest scan, without waiting: the same object until another comes. Raises `Fault` if stale or frozen."""
        ...


class CameraDevice(Device, Protocol):
    def read(self) -> Frame:
        """The newest frame, without waiting: the same object until another comes. Raises `Fault` if stale or frozen."""
        ...


class ButtonDevice(Device, Protocol):
    def read(self) -> bool:
        """Whether it has been pressed since the last read, however briefly. Raises `Fault` if it is unplugged."""
        ...


class JointsDevice(Device, Protocol):
    def read(self) -> Sequence[JointState]:
        """One group read. After a lost reply it returns the last good states; a run of them raises `Fault`."""
        ...

    def enable(self) -> None:
        """Make the joints ready for goals. They stay limp until `write` gives them some."""

    def write(self, goals: Sequence[JointGoal]) -> None:
        """One group write, with a goal for each joint."""

    def stop(self) -> None:
        """Make every joint limp at once, until the next `enable`. Never raises."""
