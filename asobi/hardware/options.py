"""The options that the `robot` backend adds to an environment's own."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from asobi.core.options import Keywords


class RobotOptions(Keywords):
    emulate: bool = False
    """Start emulators for the rig's devices, and ignore its ports. They run in lock step, as fast as they can."""
    emulate_as: Any = None
    """Emulate the robot of this other rig, and treat it as a real one, which must have been commissioned."""
    realtime: bool = False
    """Pace the emulators by the real clock. In a terminal, the keys then work as on a real robot."""
    speed_cap: Annotated[float, Field(ge=0.05)] | None = None
    """m/s. The supervisor holds the robot to this, and any policy runs as it is."""
    dry_run: bool = False
    """Sense and decide, with the motors off. A goalie stands, and lifts an arm in place of a dive."""
    record: Path | None = None
    """A new MCAP file for all of the episodes."""
    tell: Callable[[str], None] | None = None
    """Provisional: it is given a line each second on what the robot sees and decides."""
    operator: Any = None
    """Provisional: an `Operator` in place of the keyboard."""
    clock: Any = None
    """Provisional: a `Clock` in place of the real one."""

    @model_validator(mode="before")
    @classmethod
    def _emulate_as_emulates(cls, values: Mapping[str, Any]) -> Mapping[str, Any]:
        return values if values.get("emulate_as") is None else {**values, "emulate": True}

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.realtime and not self.emulate:
            raise ValueError("realtime is for emulated devices; real ones always run in real time")
        if self.record and self.record.exists():
            raise ValueError(f"{self.record} exists; remove it, or record to another file")
        return self
