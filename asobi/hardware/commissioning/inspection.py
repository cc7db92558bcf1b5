"""Finding a robot's devices and testing each, with nothing moving."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from asobi.core.errors import AsobiError
from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.safety.supervisor import TICK

WATCH = 1.0  # s for which each device is read

Connectors = dict[str, Callable[[], Any]]
"""By the rig's sections."""
Account = Callable[[Any], str]
"""Puts a device's last reading into words, or raises `Fault` for it."""


class Finding(NamedTuple):
    device: str
    ok: bool
    detail: str


def unset_address(rig: Any, name: str) -> str | None:
    """The setting that should say where a device is, if it is empty."""
    section = getattr(rig, name)
    setting = "port" if hasattr(section, "port") else "source"
    return None if getattr(section, setting) else f"{name}.{setting}"


def require_addresses(rig: Any, *names: str) -> None:
    if missing := [setting for name in names if (setting := unset_address(rig, name))]:
        raise AsobiError(
            f"the rig gives no {', '.join(missing)}; fill it in, or emulate: --emulate for deploy and rig, "
            "--set emulate=true for the other commands, and emulate=True in Python"
        )


def try_devices(rig: Any, connectors: Connectors, accounts: Mapping[str, Account], clock: Clock) -> Iterator[Finding]:
    """A device that fails does not keep the others from being tried."""
    for name, connect in connectors.items():
        try:
            if setting := unset_address(rig, name):
                raise Fault(name, f"the rig gives no {setting}")
            with closing(connect()) as device:
                for _ in range(round(WATCH / TICK)):
                    clock.sleep(TICK)
                    reading = device.read()
                finding = Finding(name, True, f"{device.description}; {accounts[name](reading)}")
        except AsobiError as error:
            finding = Finding(name, False, str(error).removeprefix(f"{name}: "))
        yield finding
