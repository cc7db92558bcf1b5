"""A real or an emulated robot outside any game, for the `rig` commands."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from asobi.core.errors import AsobiError
from asobi.core.options import merged
from asobi.core.registry import games_with_rigs
from asobi.hardware.clock import Clock, WallClock
from asobi.hardware.commissioning.scripted_operator import Script, ScriptedOperator
from asobi.hardware.safety.operators import Keyboard, Nobody, Operator, Technician
from asobi.rigs.file import Rig, read_rig

Calibration = tuple[dict[str, float], dict[str, dict[str, Any]]]
"""What was measured, and the settings that follow from it, by section."""

RigT = TypeVar("RigT")
Closable = TypeVar("Closable", bound=Any)


def workshop(game: str) -> Any:
    """The module with a game's `check`, `calibrate`, `open_station` and `PLAN`, and the name of its `REPLAYER`."""
    return resolve_name(str(games_with_rigs()[game].robot))


def true_rig(rig: Rig, emulate_as: Any) -> Rig:
    """The rig of the robot that is emulated in place of `rig`'s. It is given as a file, settings or a `Rig`."""
    if isinstance(emulate_as, Mapping):
        return type(rig).check(emulate_as, "setting")
    other = emulate_as if isinstance(emulate_as, Rig) else read_rig(emulate_as)
    if other.game != rig.game:
        raise AsobiError(f"the rig to emulate is of a {other.game} robot, and this one is for {rig.game}")
    return other


def plugged_into(rig: Any, ports: Mapping[str, Mapping[str, str]]) -> Any:
    """`rig` with the emulators' `ports`, by section.

    Every other port and source is blank, so a device that the emulation lacks is not looked for on the real robot.
    """
    sections = ((name, section) for name, section in rig.model_dump().items() if isinstance(section, dict))
    blanks = {name: dict.fromkeys(section.keys() & {"port", "source"}, "") for name, section in sections}
    return type(rig).check(merged(rig.model_dump(), merged(blanks, ports)))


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

    def technician(self, script: Script | None) -> Technician:
        """The one at the keyboard; or, in a rehearsal, one who follows the `script`."""
        return ScriptedOperator(script) if self._emulated else self.keep(Keyboard(self.clock))
