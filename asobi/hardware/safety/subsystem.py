"""The interface between the supervisor and a robot's devices. It is provisional."""

from abc import ABC, abstractmethod
from typing import Any, Generic

from typing_extensions import TypeVar

from asobi.hardware.devices.interface import CameraDevice, Frame

CommandT = TypeVar("CommandT", default=Any)


class Subsystem(ABC, Generic[CommandT]):
    """Devices that work together, and the limits on what they may do. The type parameter is that of its command.

    The supervisor calls these methods, from one thread at a time. At every tick it calls `read`. It then calls `act`
    if the robot is running. While the robot is stopped, it calls `stop` before each `read`.
    """

    @abstractmethod
    def read(self) -> None:
        """Read the devices. Raise `Fault` if there is any doubt that they work."""

    @abstractmethod
    def enable(self) -> None:
        """Make the devices ready to move, without moving them. Raise `Fault` if they may not move."""

    @abstractmethod
    def act(self, command: CommandT | None, permitted: bool) -> None:
        """Carry out as much of `command` as is safe now.

        Args:
            command: The latest command, which is repeated at every tick. It is `None` if there is none.
            permitted: False if the rig needs the hold-to-run key and the key is up. In that case, command no motion.
        """

    @abstractmethod
    def stop(self) -> None:
        """Go to the safe state. This method must never raise."""


class ReadOnlySubsystem(Subsystem[None]):
    """A subsystem of sensors. It takes no command, and it stops the robot by raising `Fault` from `read`."""

    def enable(self) -> None:
        pass

    def act(self, command: None, permitted: bool) -> None:
        pass

    def stop(self) -> None:
        pass


class CameraSubsystem(ReadOnlySubsystem):
    """A read-only subsystem that faults if the camera fails."""

    frame: Frame
    """The newest frame, as of the last `read`."""

    def __init__(self, camera: CameraDevice) -> None:
        self._camera = camera

    def read(self) -> None:
        self.frame = self._camera.read()
