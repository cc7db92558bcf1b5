"""What the `rig` and `replay` commands do for the goalie."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import acos, degrees

import numpy as np

from asobi.core.errors import unknown
from asobi.envs.goalie.task import DecisionTask
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning import Results, Station
from asobi.hardware.devices.dynamixel import Humanoid
from asobi.hardware.devices.dynamixel.tilt import vertical
from asobi.hardware.devices.interface import Frame
from asobi.hardware.goalie import assistant, calibration, commissioning
from asobi.hardware.goalie.emulation import Emulation
from asobi.hardware.goalie.parts import check_battery
from asobi.hardware.goalie.robot import GoalieRobot, connectors
from asobi.hardware.inspection import Connectors, Finding, require_addresses, try_devices
from asobi.hardware.lenses import Pattern, calibrate_lens, lens_settings, show_it
from asobi.hardware.workbench import Calibration, Workbench
from asobi.perception.camera.boards import find_chessboard
from asobi.perception.football.detector import find_ball
from asobi.rigs.goalie import GoalieRig

REPLAYER = "asobi.hardware.goalie.recording:GoalieReplayer"
PLAN = commissioning.PLAN
PARTS = {"offsets": ("bus",), "camera": ("bus", "camera")}
"""The devices that each calibration needs."""
CHESSBOARD = Pattern("chessboard of 10 x 7 squares", 12, find_chessboard)
RULER = "How many millimetres is the ball's centre from the goal line? 1500 is good."


def _task(rig: GoalieRig) -> DecisionTask:
    """Making it checks the URDF and the keyframes."""
    return DecisionTask(1, {"rig": rig})


def _devices(rig: GoalieRig, clock: Clock, emulation: Emulation | None) -> Connectors:
    return connectors(rig, clock, emulation.camera.open) if emulation else connectors(rig, clock)


def inspect(rig: GoalieRig, clock: Clock, emulation: Emulation | None = None) -> Iterator[Finding]:
    devices, buses = _devices(rig, clock, emulation), []

    def connect_bus() -> Humanoid:
        buses.append(bus := devices["bus"]())
        unguarded = ", some with no watchdog" * ("no watchdog" in bus.description)
        bus.description = f"{len(rig.joints.present)} servos{unguarded}, and the OpenCR at {rig.bus.baud} baud"
        return bus  # type: ignore[no-any-return]

    accounts = {"bus": lambda joints: _bus(rig, buses[0]), "camera": _camera}
    return try_devices(rig, devices | {"bus": connect_bus}, accounts, clock)


def _bus(rig: GoalieRig, bus: Humanoid) -> str:
    check_battery(bus.trunk, rig.bus)
    shown, trunk = bus.check_tilt(), bus.trunk
    unproved = " and ".join(name for name, proved in zip(("roll", "pitch"), shown, strict=True) if not proved)
    tilt = degrees(acos(vertical(trunk.roll, trunk.pitch)[2]))
    advice = f"lean it and check again, to test the sign of its {unproved}" if unproved else "its signs are right"
    return f"battery {trunk.voltage:.1f} V; the IMU is {tilt:.0f}° from upright; {advice}"


def _camera(frame: Frame) -> str:
    ball = find_ball(frame.image)
    return f"a ball is at pixel ({ball[0]:.0f}, {ball[1]:.0f})" if ball else "no ball is in view"


def check(rig: GoalieRig, emulated: GoalieRig | None) -> list[Finding]:
    _task(rig)
    with Workbench(rig, emulation := Emulation(_task(emulated), believed=rig) if emulated else None) as bench:
        if emulation:
            assistant.place_ball(emulation, assistant.SPOT)
        return list(inspect(bench.rig, bench.clock, emulation))


@contextmanager
def open_station(rig: GoalieRig, emulated: GoalieRig | None) -> Iterator[Station[GoalieRig]]:
    if not emulated:
        require_addresses(rig, "bus", "camera")
    task = _task(rig)
    with Workbench(rig, emulation := Emulation(_task(emulated), believed=rig) if emulated else None) as bench:
        operator = bench.technician(assistant.operator_script(emulation, task.radius) if emulation else None)
        devices = _devices(bench.rig, bench.clock, emulation)
        yield Station(bench.rig, devices, bench.clock, operator, partial(inspect, bench.rig, bench.clock, emulation))


def calibrate(rig: GoalieRig, part: str, emulate: bool) -> Calibration:
    """An emulated robot has the errors in `assistant`, for the calibration to find."""
    if part not in PARTS:
        raise unknown("part", part, PARTS)
    if not emulate:
        require_addresses(rig, *PARTS[part])
    if part == "camera" and not emulate:  # for which it stands
        Results(rig).require(commissioning.checks_before_standing(rig))
    task = _task(rig)
    emulation = Emulation(_task(assistant.miscalibrated(rig, part)), believed=rig) if emulate else None
    with Workbench(rig, emulation) as bench:
        operator, devices = bench.operator(), _devices(bench.rig, bench.clock, emulation)
        if part == "offsets":
            if emulation:
                emulation.stand_up(np.zeros(len(task.rehearsal.halt)))
            return calibration.find_offsets(rig, bench.keep(devices["bus"]()), bench.clock, operator)
        if emulation:
            assistant.wave_board(emulation)
            distance, radius = assistant.SPOT, task.radius
        else:
            distance, radius = operator.measure(RULER) / 1000, operator.measure(calibration.CALIPERS) / 2000
        calibration.check_spot(distance, radius)
        robot = bench.keep(GoalieRobot(bench.rig, task.rehearsal, devices, bench.clock, operator))
        operator.confirm(show_it(CHESSBOARD, "the camera"))
        lens, error = calibrate_lens(CHESSBOARD, robot.look_at_rest, bench.clock, operator)
        robot.get_ready()
        if emulation:
            assistant.place_ball(emulation, distance)
        aim = calibration.find_aim(robot, lens, distance, radius)
    settings = lens_settings(lens) | {"turned": aim.turned, "pixel_error": aim.pixel_error}
    return {"rms_pixels": round(error, 3), "ball_error_before": round(aim.miss, 3)}, {"camera": settings}
