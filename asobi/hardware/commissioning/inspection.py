"""Finding a robot's devices and testing each one, with nothing moving. This is what `asobi rig check` does."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from asobi.core.errors import AsobiError
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.settings import RobotRig, unset_address
from asobi.hardware.devices.interface import Fault
from asobi.hardware.safety.supervisor import TICK

READING_TIME = 1.0  # s for which each device is read

Connectors = dict[str, Callable[[], Any]]
"""For each device, by its section of the rig, a function that connects it and returns its driver.

The drivers are of different classes. Each is a `Device`, and has a method `read`.
"""
Describer = Callable[[Any], str]
"""Describes what a device's `read` last returned, or raises `Fault` if that reading shows a problem."""


class Finding(NamedTuple):
    """The result of testing one device, or of one commissioning check."""

    device: str  # or the name of the check
    ok: bool
    detail: str

    @classmethod
    def failed(cls, name: str, error: AsobiError) -> "Finding":
        """The finding for an error. The detail does not repeat the name."""
        return cls(name, False, str(error).removeprefix(f"{name}: "))


def try_devices(
    rig: RobotRig, connectors: Connectors, describers: Mapping[str, Describer], clock: Clock
) -> Iterator[Finding]:
    """Connect each device in turn, read it for a moment, and close it. A failure does not stop the later tests."""
    for name, connect in connectors.items():
        try:
            if setting := unset_address(rig, name):
                raise Fault(name, f"the rig gives no {setting}")
            with closing(connect()) as device:
                for _ in range(round(READING_TIME / TICK)):
                    clock.sleep(TICK)
                    reading = device.read()
                detail = device.description
                if name in describers:
                    detail += f"; {describers[name](reading)}"
                finding = Finding(name, True, detail)
        except AsobiError as error:
            finding = Finding.failed(name, error)
        yield finding
