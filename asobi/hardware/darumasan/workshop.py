"""What the `rig` and `replay` commands do for darumasan."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from math import degrees

from asobi.core.errors import AsobiError, unknown
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning import Station
from asobi.hardware.darumasan.calibration import calibrate_arm
from asobi.hardware.darumasan.commissioning import PLAN, operator_script
from asobi.hardware.darumasan.emulation import Emulation
from asobi.hardware.darumasan.robot import DarumasanRobot, check_ports, connectors
from asobi.hardware.devices.avatar import AvatarState
from asobi.hardware.devices.voice import Voice
from asobi.hardware.inspection import Account, Finding
from asobi.hardware.limits import UNRESTRICTED
from asobi.hardware.wheeled.inspection import inspect_devices
from asobi.hardware.wheeled.limits import limits_for_contact
from asobi.hardware.wheeled.warm_up import warm_up_guard
from asobi.hardware.workbench import Calibration, Workbench
from asobi.rigs.darumasan import DarumasanRig

REPLAYER = "asobi.hardware.darumasan.recording:DarumasanReplayer"
RULER = "How many millimetres has the tip come out?"


def _avatar(state: AvatarState) -> str:
    return f"it faces {degrees(state.heading):+.0f}° from straight ahead, its arm raised {degrees(state.raised):+.0f}°"


_ACCOUNTS: dict[str, Account] = {
    "arm": lambda state: "it is homed when the robot is started",
    "avatar": _avatar,
    "button": lambda pressed: "a dry run shows whether a press is heard",
}


def inspect(rig: DarumasanRig, clock: Clock) -> Iterator[Finding]:
    devices = {name: make for name, make in connectors(rig, clock).items() if name != "avatar" or rig.avatar.fitted}
    yield from inspect_devices(rig, "torsos", devices, _ACCOUNTS, clock)
    try:
        with closing(Voice(rig.avatar.voice)) as voice:
            yield Finding("voice", True, voice.description)
    except AsobiError as error:
        yield Finding("voice", False, str(error).removeprefix("voice: "))


def check(rig: DarumasanRig, emulated: DarumasanRig | None) -> list[Finding]:
    warm_up_guard(rig)
    with Workbench(rig, Emulation(emulated, believed=rig) if emulated else None) as bench:
        return list(inspect(bench.rig, bench.clock))


@contextmanager
def open_station(rig: DarumasanRig, emulated: DarumasanRig | None) -> Iterator[Station[DarumasanRig]]:
    if not emulated:
        check_ports(rig)
    warm_up_guard(rig)
    with Workbench(rig, emulation := Emulation(emulated, believed=rig) if emulated else None) as bench:
        operator = bench.technician(operator_script(emulation) if emulation else None)
        devices = connectors(bench.rig, bench.clock)
        yield Station(bench.rig, devices, bench.clock, operator, partial(inspect, bench.rig, bench.clock))


def calibrate(rig: DarumasanRig, part: str, emulate: bool) -> Calibration:
    if part != "arm":
        raise unknown("part", part, ["arm"])
    if not emulate:
        check_ports(rig)
    limits = UNRESTRICTED if emulate else limits_for_contact(rig, PLAN.checks(rig))
    warm_up_guard(rig)
    with Workbench(rig, emulation := Emulation(rig) if emulate else None) as bench:
        operator = bench.operator()
        robot = bench.keep(DarumasanRobot(bench.rig, bench.clock, operator, limits))
        fit = calibrate_arm(
            rig.arm, robot, lambda: emulation.arm.extension if emulation else operator.measure(RULER) / 1000
        )
    measured = {"rms_error_before": fit.rms_error_before, "rms_error": fit.rms_error}
    return measured, {"arm": {"travel_per_turn": fit.travel_per_turn, "bias": fit.bias}}
