"""What the supervisor watches over."""

from typing import Any, Protocol

from asobi.hardware.devices.interface import CameraDevice


class Part(Protocol):
    """Devices that work together, with the limits that they are held to."""

    def read(self) -> None:
        """Take in what the devices say. Raises `Fault` on any doubt."""

    def enable(self) -> None: ...

    def act(self, command: Any, permitted: bool) -> None:
        """Do as much of `command`, which may be `None`, as is safe now. Without hold-to-run's leave, move nothing."""

    def stop(self) -> None:
        """Go to the safe state. Never raises."""


class Eye:
    """A camera, which can only fail."""

    def __init__(self, camera: CameraDevice) -> None:
        self._camera = camera

    def read(self) -> None:
        self.frame = self._camera.read()

    def enable(self) -> None:
        pass

    def act(self, command: Any, permitted: bool) -> None:
        pass

    def stop(self) -> None:
        pass
