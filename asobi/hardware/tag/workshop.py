"""What the `rig` and `replay` commands do for tag. Each game's robot has a module with these three functions."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from asobi.core.errors import unknown
from asobi.hardware.clock import WallClock
from asobi.hardware.operators import Keyboard, Nobody
from asobi.hardware.tag.calibration import calibrate_touch, lean_on
from asobi.hardware.tag.emulation import Emulation
from asobi.hardware.tag.inspection import Finding, inspect
from asobi.hardware.tag.robot import TagRobot, check_ports
from asobi.hardware.tag.warm_up import warm_up_guard
from asobi.rigs.tag import TagRig


def check(rig: TagRig, emulate: bool) -> list[Finding]:
    if not emulate:
        return list(inspect(rig, WallClock()))
    with closing(Emulation(rig, rig.field.arena / 2)) as emulation:
        return list(inspect(emulation.rig, emulation.clock))


def calibrate(rig: TagRig, part: str, emulate: bool) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """What was measured, and the settings that follow from it, by section."""
    if part != "touch":
        raise unknown("part", part, ["touch"])
    warm_up_guard(rig)
    with ExitStack() as exits:
        if emulate:
            emulation = exits.enter_context(closing(Emulation(rig, rig.field.arena / 2)))
            robot = TagRobot(emulation.rig, rig.field.area, emulation.clock, Nobody())
        else:
            check_ports(rig)
            clock = WallClock()
            robot = TagRobot(rig, rig.field.area, clock, exits.enter_context(closing(Keyboard(clock))))
        exits.callback(robot.close)
        loads = calibrate_touch(rig, robot, partial(lean_on, emulation) if emulate else lambda arm: None)
    measured = {f"{name}_load": getattr(loads, name) for name in ("free", "left", "right")}
    return measured, {"arms": {"touch_threshold": loads.touch_threshold}}


def replay(*arguments: Any) -> Iterator[dict[str, Any]]:
    from asobi.hardware.tag import replay  # it needs the extra

    return replay.replay(*arguments)
