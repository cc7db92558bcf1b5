"""What code that works for every robot needs from a rig: a few members, and settings by their dotted names."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, Protocol, Self

from typing_extensions import TypeVar

from asobi.core.errors import AsobiError
from asobi.core.options import merged
from asobi.core.privacy import ADDRESS_SETTINGS
from asobi.rigs.file import PassedCheck


class SafetySettings(Protocol):
    """A rig's `safety` section."""

    @property
    def hold_to_run(self) -> bool: ...


class RobotRig(Protocol):
    """A subclass of `asobi.rigs.file.Rig` that has a `safety` section.

    It also has a section for each device, with the device's address as `port` or `source`.
    """

    @property
    def game(self) -> str: ...
    @property
    def safety(self) -> SafetySettings: ...
    @property
    def commissioning(self) -> tuple[PassedCheck, ...]: ...
    @classmethod
    def check(cls, values: Mapping[str, Any], kind: str = ...) -> Self: ...
    def model_dump(self) -> dict[str, Any]: ...


RigT = TypeVar("RigT", bound=RobotRig, default=Any)

Addresses = Mapping[str, Mapping[str, str]]
"""The `port` or `source` of each device, by its section of the rig: `{"base": {"port": "/dev/pts/3"}}`."""


def setting_value(rig: RobotRig, name: str) -> Any:
    """The value of a setting, or a whole section, by a dotted name such as "arms.left.id"."""
    return reduce(getattr, name.split("."), rig)


def unset_address(rig: RobotRig, device: str) -> str | None:
    """The name of the setting that should give a device's address, if that setting is empty."""
    section = setting_value(rig, device)
    setting = "port" if hasattr(section, "port") else "source"
    return None if getattr(section, setting) else f"{device}.{setting}"


def require_addresses(rig: RobotRig, *devices: str) -> None:
    """Raise `AsobiError` unless the rig gives the address of each of these devices."""
    missing = list(filter(None, (unset_address(rig, device) for device in devices)))
    if missing:
        raise AsobiError(
            f"the rig gives no {', '.join(missing)}; fill it in, or emulate: --emulate for deploy and rig, "
            "--set emulate=true for the other commands, and emulate=True in Python"
        )


def with_addresses(rig: RigT, addresses: Addresses) -> RigT:
    """A copy of `rig` with the emulators' addresses.

    Every other address is blank, so a device that the emulation lacks is not looked for on the real robot.
    """
    blanks = {}
    for name, section in rig.model_dump().items():
        if isinstance(section, dict):
            blanks[name] = {setting: "" for setting in ADDRESS_SETTINGS if setting in section}
    return type(rig).check(merged(rig.model_dump(), merged(blanks, addresses)))
