"""What the `rig` and `replay` commands do for tag."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import degrees

from asobi.core.errors import unknown
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning import Station
from asobi.hardware.devices.interface import JointState
from asobi.hardware.inspection import Finding
from asobi.hardware.limits import UNRESTRICTED
from asobi.hardware.tag.calibration import calibrate_touch, lean_on
from asobi.hardware.tag.commissioning import PLAN, operator_script
from asobi.hardware.tag.emulation import Emulation
from asobi.hardware.tag.robot import TagRobot, check_ports, connectors
from asobi.hardware.wheeled.inspection import inspect_devices
from asobi.hardware.wheeled.limits import limits_for_contact
from asobi.hardware.wheeled.warm_up import warm_up_guard
from asobi.hardware.workbench import Calibration, Workbench
from asobi.rigs.tag import TagRig

REPLAYER = "asobi.hardware.tag.recording:TagReplayer"


def _emulation(rig: TagRig, emulated: TagRig | None) -> Emulation | None:
    return Emulation(emulated, emulated.field.arena / 2, believed=rig) if emulated else None


def inspect(rig: TagRig, clock: Clock) -> Iterator[Finding]:
    return inspect_devices(rig, rig.lidar_sees, connectors(rig, clock), {"arms": _arms}, clock)


def _arms(joints: list[JointState]) -> str:
    return f"the arms are {' and '.join(f'{degrees(joint.angle):+.0f}°' for joint in joints)} from straight out"


def check(rig: TagRig, emulated: TagRig | None) -> list[Finding]:
    warm_up_guard(rig)
    with Workbench(rig, _emulation(rig, emulated)) as bench:
        return list(inspect(bench.rig, bench.clock))


@contextmanager
def open_station(rig: TagRig, emulated: TagRig | None) -> Iterator[Station[TagRig]]:
    if not emulated:
        check_ports(rig)
    warm_up_guard(rig)
    with Workbench(rig, emulation := _emulation(rig, emulated)) as bench:
        operator = bench.technician(operator_script(emulation) if emulation else None)
        devices = connectors(bench.rig, bench.clock)
        yield Station(bench.rig, devices, bench.clock, operator, partial(inspect, bench.rig, bench.clock))


def calibrate(rig: TagRig, part: str, emulate: bool) -> Calibration:
    if part != "touch":
        raise unknown("part", part, ["touch"])
    if not emulate:
        check_ports(rig)
    limits = UNRESTRICTED if emulate else limits_for_contact(rig, PLAN.checks(rig))
    warm_up_guard(rig)
    with Workbench(rig, emulation := _emulation(rig, rig if emulate else None)) as bench:
        robot = bench.keep(TagRobot(bench.rig, rig.field.area, bench.clock, bench.operator(), limits))
        loads = calibrate_touch(rig, robot, partial(lean_on, emulation) if emulation else lambda arm: None)
    measured = {f"{name}_load": getattr(loads, name) for name in ("free", "left", "right")}
    return measured, {"arms": {"touch_threshold": loads.touch_threshold}}
