"""What emulators have in common, and the simulated bodies that they drive and read."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point


class Emulator(Protocol):
    port: str
    """What a rig would give to reach it."""

    def advance(self, now: float) -> None:
        """Take in the bytes that have come, and send those that are due by `now`. The body is already at that time."""

    def close(self) -> None: ...


class Wheels(Protocol):
    def drive(self, speed: float, turn_rate: float) -> None:
        """Set the speeds, in m/s and rad/s. The body gets to them at its own rate."""

    def odometry(self) -> tuple[Point, float, float, float]:
        """Position, heading, speed and turn rate, as the wheels count them."""
        ...


class Beams(Protocol):
    def scan(self) -> Scan:
        """A sweep with its middle at the present, in the lidar's own frame. Its `time` means nothing here."""
        ...


class Imu(Protocol):
    def inertial(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """The trunk's true turn rate and specific force, in its own frame, and the matrix from that to the world's.

        The frame has x forward, y left and z up. The force is acceleration less gravity: (0, 0, 9.81) standing still.
        """
        ...


class Joint(Protocol):
    def hold(self, angle: float, stiffness: float, max_torque: float) -> None:
        """Pull towards `angle` with `stiffness` N m/rad, up to `max_torque`. At 0 the joint is limp."""

    def state(self) -> tuple[float, float, float]:
        """The angle, the speed, and the torque that the drive exerts."""
        ...
