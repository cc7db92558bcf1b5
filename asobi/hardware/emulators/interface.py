"""The interface of an emulator, and those of the simulated bodies that emulators drive and read.

    driver ◄─ bytes ─► emulator ◄─ method calls ─► simulated body

An emulator plays a device's firmware on a pseudo-terminal, a pipe or a loopback port, so that the real driver runs
unchanged. It has no thread and never waits: all of its work happens in `advance`. Write it from the maker's manual,
without the driver's tables or encoders, so that the two cannot agree on a mistake.

To add the emulator of a lidar or a base, whose driver follows `asobi.hardware.devices.interface`:

1. Write a class that has the members of `Emulator`. It is constructed as `Emulator(rig, body)`. `rig` is its section of
   the rig file, and `body` is a `Beams` for a lidar or a `Wheels` for a base. `emulators/hokuyo.py` and
   `emulators/pioneer.py` are complete emulators.
2. For a serial device, keep a `Wire` from `wire.py` as the attribute `wire`, and take `port` from it. A `Wire` takes
   the time that its baud rate needs, at ten bits a byte. Tests inject faults of the line through it, and set the
   emulator's attribute `frozen` to make it repeat its last reading.
3. Let `--emulate` find the class. Either set the driver's class attribute `emulator` to it, if the rig names the driver
   as "module:Class" (see `examples/own_driver.py`), or add it under the driver's short name to `_BUILT_IN_EMULATORS`
   in `robots/wheeled/emulation.py`.

Another Hokuyo model needs only a `HokuyoModel` in `emulators/hokuyo.py`. A robot's other emulators are chosen in
`asobi/hardware/robots/GAME/emulation.py`.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point


class Emulator(Protocol):
    """The members that every emulator has."""

    port: str
    """The address that the driver connects to. It replaces the `port` in the rig."""

    def advance(self, now: float) -> None:
        """Handle the bytes that have arrived, and send those that are due by `now`, in seconds.

        The simulated body has already been advanced to that time.
        """

    def close(self) -> None:
        """Release the port."""


class Wheels(Protocol):
    """A simulated wheeled base."""

    def drive(self, speed: float, turn_rate: float) -> None:
        """Set the target speeds, in m/s and rad/s. The body reaches them with its own acceleration."""

    def odometry(self) -> tuple[Point, float, float, float]:
        """Return the position (m), heading (rad), speed (m/s) and turn rate (rad/s), as the wheels measure them."""
        ...


class Beams(Protocol):
    """A simulated 2D lidar."""

    def scan(self) -> Scan:
        """Return a sweep whose middle is at the present time, in the lidar's own frame. Its `time` has no meaning.

        Call this once for each scan. It has the rig's number of beams, but they need not start at the device's first
        angle, so resample them with `Scan.beams_at`. A range may be NaN or +inf.
        """
        ...


class Imu(Protocol):
    """A simulated IMU in a humanoid's trunk."""

    def inertial(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Return the true turn rate (rad/s), the specific force (m/s²), and the rotation matrix from trunk to world.

        The vectors are in the trunk's frame, which has x forward, y left and z up. The specific force is acceleration
        minus gravity, so it is (0, 0, 9.81) when the robot stands still.
        """
        ...


class Joint(Protocol):
    """A simulated joint, which a servo drives."""

    def hold(self, angle: float, stiffness: float, max_torque: float) -> None:
        """Pull towards `angle` (rad) with `stiffness` (N m/rad), up to `max_torque` (N m). At 0 the joint is limp."""

    def state(self) -> tuple[float, float, float]:
        """Return the angle (rad), the speed (rad/s), and the torque that the motor exerts (N m)."""
        ...
