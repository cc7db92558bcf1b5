"""The goalie's `RobotType`, which the game's manifest names."""

from collections.abc import Callable, Iterator
from math import acos, degrees

import numpy as np

from asobi.envs.goalie.task import DecisionTask, DiveTask
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.checks import Plan, Results
from asobi.hardware.commissioning.inspection import Connectors, Describer, Finding, try_devices
from asobi.hardware.commissioning.lens_calibration import Pattern, ask_to_show, calibrate_lens, lens_settings
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.commissioning.settings import require_addresses
from asobi.hardware.devices.dynamixel import Humanoid
from asobi.hardware.devices.dynamixel.opencr import up_vector
from asobi.hardware.devices.interface import Frame
from asobi.hardware.robot import Calibration, RigSession, RobotType, task_with_rig
from asobi.hardware.robots.goalie import calibration
from asobi.hardware.robots.goalie.commissioning import checks_before_standing, goalie_checks
from asobi.hardware.robots.goalie.emulated_setup import (
    BALL_DISTANCE,
    goalie_script,
    miscalibrated,
    place_ball,
    show_chessboard,
)
from asobi.hardware.robots.goalie.emulation import GoalieEmulation
from asobi.hardware.robots.goalie.robot import GoalieRobot, connectors
from asobi.hardware.robots.goalie.subsystems import check_battery
from asobi.perception.camera.boards import find_chessboard
from asobi.perception.football.detector import find_ball
from asobi.rigs.goalie import GoalieRig

CHESSBOARD = Pattern("chessboard of 10 x 7 squares", 12, find_chessboard)
ASK_DISTANCE = "How many millimetres is the ball's centre from the goal line? 1500 is good."


class GoalieRobotType(RobotType[GoalieRig, GoalieEmulation, DecisionTask | DiveTask]):
    """For a calibration, this emulates a `miscalibrated` robot, so that there are errors to find."""

    plan = Plan(goalie_checks)
    recorder = "asobi.hardware.robots.goalie.recording:GoalieRecorder"
    replayer = "asobi.hardware.robots.goalie.recording:GoalieReplayer"

    def connectors(self, rig: GoalieRig, clock: Clock, emulation: GoalieEmulation | None) -> Connectors:
        return connectors(rig, clock, emulation.camera.open) if emulation else connectors(rig, clock)

    def emulate(
        self,
        true_rig: GoalieRig,
        believed: GoalieRig,
        task: DecisionTask | DiveTask | None = None,
        realtime: bool = False,
    ) -> GoalieEmulation:
        true_task = _default_task(true_rig) if task is None else task_with_rig(task, true_rig)
        return GoalieEmulation(true_task, realtime=realtime, believed=believed)

    def check_drivable(self, rig: GoalieRig) -> None:
        rig.servos()

    def prepare(self, rig: GoalieRig, *, will_move: bool) -> None:
        _default_task(rig)

    def operator_script(self, emulation: GoalieEmulation) -> Script:
        return goalie_script(emulation, _default_task(emulation.true_rig).options.ball_diameter / 2)

    def inspect(self, rig: GoalieRig, clock: Clock, emulation: GoalieEmulation | None = None) -> Iterator[Finding]:
        devices = self.connectors(rig, clock, emulation)
        buses = []  # the bus's describer needs the driver itself, and not only its reading

        def connect_bus() -> Humanoid:
            bus: Humanoid = devices["bus"]()
            buses.append(bus)
            warning = ", some with no watchdog" if "no watchdog" in bus.description else ""
            bus.description = f"{len(rig.joints.present)} servos{warning}, and the OpenCR at {rig.bus.baud} baud"
            return bus

        describers: dict[str, Describer] = {
            "bus": lambda joints: _describe_bus(rig, buses[0]),
            "camera": _describe_camera,
        }
        return try_devices(rig, devices | {"bus": connect_bus}, describers, clock)

    def inspect_all(self, session: RigSession[GoalieRig, GoalieEmulation]) -> list[Finding]:
        if session.emulation:
            place_ball(session.emulation, BALL_DISTANCE)
        return super().inspect_all(session)

    def calibrations(self) -> dict[str, Callable[[GoalieRig, bool], Calibration]]:
        return {"offsets": self._calibrate_offsets, "camera": self._calibrate_camera}

    def _calibrate_offsets(self, rig: GoalieRig, emulate: bool) -> Calibration:
        if not emulate:
            require_addresses(rig, "bus")
        task = _default_task(rig)
        with self.open_session(rig, miscalibrated(rig, "offsets") if emulate else None) as session:
            operator = session.operator()
            devices = self.connectors(session.rig, session.clock, session.emulation)
            if session.emulation:
                session.emulation.stand_up(np.zeros(len(task.motion_table.halt)))
            bus = session.close_at_exit(devices["bus"]())
            return calibration.calibrate_offsets(rig, bus, session.clock, operator)

    def _calibrate_camera(self, rig: GoalieRig, emulate: bool) -> Calibration:
        if not emulate:
            self.require_addresses(rig)
            Results(rig).require(checks_before_standing(rig))  # the robot stands during this calibration
        task = _default_task(rig)
        with self.open_session(rig, miscalibrated(rig, "camera") if emulate else None) as session:
            emulation = session.emulation
            operator = session.operator()
            devices = self.connectors(session.rig, session.clock, emulation)
            if emulation:
                show_chessboard(emulation)
                distance = BALL_DISTANCE
                radius = task.options.ball_diameter / 2
            else:
                distance = operator.measure(ASK_DISTANCE) / 1000
                radius = operator.measure(calibration.ASK_DIAMETER) / 2000  # from a diameter in mm
            calibration.check_ball_measurements(distance, radius)
            robot = session.close_at_exit(GoalieRobot(session.rig, task.motion_table, devices, session.clock, operator))
            operator.confirm(ask_to_show(CHESSBOARD, "the camera"))
            lens, rms_error = calibrate_lens(CHESSBOARD, robot.read_image_at_rest, session.clock, operator)
            robot.get_ready()
            if emulation:
                place_ball(emulation, distance)
            aim = calibration.calibrate_aim(robot, lens, distance, radius)
        settings = lens_settings(lens) | {"turned": aim.turned, "pixel_error": aim.pixel_error}
        measured = {"rms_pixels": round(rms_error, 3), "ball_error_before": round(aim.error_before, 3)}
        return measured, {"camera": settings}


def _default_task(rig: GoalieRig) -> DecisionTask:
    """A task with the default options. Making it checks the rig's URDF and keyframes."""
    return DecisionTask(1, {"rig": rig})


def _describe_bus(rig: GoalieRig, bus: Humanoid) -> str:
    check_battery(bus.trunk, rig.bus)
    signs_tested = bus.check_tilt()
    trunk = bus.trunk
    untested = " and ".join(axis for axis, tested in zip(("roll", "pitch"), signs_tested, strict=True) if not tested)
    tilt = degrees(acos(up_vector(trunk.roll, trunk.pitch)[2]))
    advice = f"lean it and check again, to test the sign of its {untested}" if untested else "its signs are right"
    return f"battery {trunk.voltage:.1f} V; the IMU is {tilt:.0f}° from upright; {advice}"


def _describe_camera(frame: Frame) -> str:
    ball = find_ball(frame.image)
    return f"a ball is at pixel ({ball[0]:.0f}, {ball[1]:.0f})" if ball else "no ball is in view"
