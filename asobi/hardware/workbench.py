"""A real or an emulated robot outside any game, for the `rig` commands."""

from contextlib import ExitStack, closing
from importlib import import_module
from typing import Any, Generic, TypeVar

from asobi.core.options import merged
from asobi.hardware.clock import Clock, WallClock
from asobi.hardware.operators import Keyboard, Nobody, Operator

Calibration = tuple[dict[str, float], dict[str, dict[str, Any]]]
"""What was measured, and the settings that follow from it, by section."""

RigT = TypeVar("RigT")
Closable = TypeVar("Closable", bound=Any)


def workshop(game: str) -> Any:
    """The module with a game's `check` and `calibrate`, and the name of its `REPLAYER`."""
    return import_module(f"asobi.hardware.{game}.workshop")


def unplugged(rig: Any) -> Any:
    """With no port or source, so that a device which an emulation lacks is not looked for on the real robot."""
    sections = ((name, section) for name, section in rig.model_dump().items() if isinstance(section, dict))
    blanks = {name: dict.fromkeys(section.keys() & {"port", "source"}, "") for name, section in sections}
    return type(rig).check(merged(rig.model_dump(), blanks))


class Workbench(ExitStack, Generic[RigT]):
    def __init__(self, rig: RigT, emulation: Any) -> None:
        """`emulation` is `None` for a real robot."""
        super().__init__()
        self._emulated = emulation is not None
        self.rig: RigT = self.keep(emulation).rig if emulation else rig
        self.clock: Clock = emulation.clock if emulation else WallClock()

    def keep(self, thing: Closable) -> Closable:
        """It is closed with the bench."""
        return self.enter_context(closing(thing))

    def operator(self) -> Operator:
        return Nobody() if self._emulated else self.keep(Keyboard(self.clock))
