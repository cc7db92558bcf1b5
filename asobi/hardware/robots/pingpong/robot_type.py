"""The ping-pong robot's `RobotType`, which the game's manifest names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial

from asobi.core.errors import AsobiError
from asobi.envs.pingpong.perception import Perception
from asobi.envs.pingpong.state import CAMERAS, STEREO_CAMERAS
from asobi.envs.pingpong.task import ReturnTask
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.checks import Plan
from asobi.hardware.commissioning.inspection import Connectors, Describer, Finding, try_devices
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.commissioning.settings import require_addresses
from asobi.hardware.devices.interface import Frame
from asobi.hardware.robot import Calibration, RigSession, RobotType, task_with_rig
from asobi.hardware.robots.pingpong import extrinsics, racket_calibration
from asobi.hardware.robots.pingpong.commissioning import pingpong_checks, pingpong_limits
from asobi.hardware.robots.pingpong.emulated_setup import EmulatedOperator, miscalibrated
from asobi.hardware.robots.pingpong.emulation import PingPongEmulation
from asobi.hardware.robots.pingpong.extrinsics import CameraSession
from asobi.hardware.robots.pingpong.robot import connectors
from asobi.hardware.robots.pingpong.subsystems import check_start_position, describe_pose
from asobi.hardware.robots.pingpong.trajectory import Waypoint
from asobi.hardware.robots.pingpong.warm_up import warm_up
from asobi.hardware.robots.rally.player_sensors import inspect_player_sensors
from asobi.hardware.robots.rally.studies import ONLY_ONE_EPISODE
from asobi.rigs.pingpong import PingPongRig

BOARD_CALIBRATIONS: dict[str, tuple[Callable[[CameraSession], Calibration], Sequence[str]]] = {
    **{name: (extrinsics.calibrate_intrinsics, (name,)) for name in CAMERAS},
    "table": (extrinsics.calibrate_poses, CAMERAS),
    "clock": (extrinsics.calibrate_clock_offset, STEREO_CAMERAS),
}
"""For each part that is calibrated with the board, the function that does so, and the cameras that it needs."""


class PingPongRobotType(RobotType[PingPongRig, PingPongEmulation, ReturnTask]):
    """For a calibration, this emulates a `miscalibrated` robot, so that there are errors to find."""

    plan = Plan(pingpong_checks, pingpong_limits)
    recorder = "asobi.hardware.robots.pingpong.recording:PingPongRecorder"
    replayer = "asobi.hardware.robots.pingpong.recording:PingPongReplayer"

    def connectors(self, rig: PingPongRig, clock: Clock, emulation: PingPongEmulation | None) -> Connectors:
        return connectors(rig, clock, emulation.cameras if emulation else None)

    def emulate(
        self, true_rig: PingPongRig, believed: PingPongRig, task: ReturnTask | None = None, realtime: bool = False
    ) -> PingPongEmulation:
        true_task = ReturnTask(1, {"rig": true_rig}) if task is None else task_with_rig(task, true_rig)
        return PingPongEmulation(true_task, realtime=realtime, believed=believed)

    def required_devices(self, rig: PingPongRig) -> list[str]:
        devices = ["racket", *STEREO_CAMERAS]
        if rig.guard.fitted:
            devices.append("guard")
        return devices

    def describers(self, rig: PingPongRig) -> dict[str, Describer]:
        return {
            "racket": partial(_describe_racket, rig),
            "guard": lambda closed: "it is closed" if closed else "it is open",
            **dict.fromkeys(CAMERAS, _describe_camera),
        }

    def prepare(self, rig: PingPongRig, *, will_move: bool) -> None:
        if will_move:
            warm_up(ReturnTask(1, {"rig": rig}), emulated=False)
            Perception(rig)  # making one compiles the stereo tracker

    def operator_script(self, emulation: PingPongEmulation) -> Script:
        return EmulatedOperator(emulation.true_rig, emulation).script()

    def check_deployment(self, options: Mapping[str, object], episodes: int) -> None:
        if episodes > 1 and (options.get("drill") or options.get("questionnaire")):
            raise AsobiError(ONLY_ONE_EPISODE)

    def inspect(self, rig: PingPongRig, clock: Clock, emulation: PingPongEmulation | None = None) -> Iterator[Finding]:
        devices = self.connectors(rig, clock, emulation)
        if not rig.player.source:
            del devices["player"]
        yield from try_devices(rig, devices, self.describers(rig), clock)
        if not rig.player.source:
            yield Finding("player", True, "the rig gives no player.source, so there will be no hint of the spin")

    def inspect_all(self, session: RigSession[PingPongRig, PingPongEmulation]) -> list[Finding]:
        if session.emulation:
            session.emulation.show_racket(racket_calibration.fixed_ball_position)
        findings = super().inspect_all(session)
        if session.emulation:
            session.emulation.clear()
        return findings + inspect_player_sensors(session)

    def calibrations(self) -> dict[str, Callable[[PingPongRig, bool], Calibration]]:
        with_board = {part: partial(self._calibrate_with_board, part) for part in BOARD_CALIBRATIONS}
        return {**with_board, "racket": self._calibrate_racket}

    def _calibrate_with_board(self, part: str, rig: PingPongRig, emulate: bool) -> Calibration:
        calibrate, camera_names = BOARD_CALIBRATIONS[part]
        if not emulate:
            if part == "table" and not rig.player.source:
                camera_names = STEREO_CAMERAS
            require_addresses(rig, *camera_names)
        with self.open_session(rig, miscalibrated(rig, part) if emulate else None) as session:
            operator = session.technician(self.operator_script)
            devices = self.connectors(session.rig, session.clock, session.emulation)
            cameras = {name: session.close_at_exit(devices[name]()) for name in camera_names}
            return calibrate(CameraSession(rig, cameras, session.clock, operator))

    def _calibrate_racket(self, rig: PingPongRig, emulate: bool) -> Calibration:
        """The racket keeps to a reduced speed, so this needs no commissioning."""
        true_rig = racket_calibration.miscalibrated(rig) if emulate else None
        with self.open_check_context(rig, true_rig) as context:
            robot = racket_calibration.connect_slow_robot(context.rig, context.devices, context.clock, context.operator)
            with closing(robot):
                return racket_calibration.calibrate_frame(rig, robot)


def _describe_racket(rig: PingPongRig, reading: Waypoint) -> str:
    _, racket = reading
    check_start_position(racket, rig.racket)
    return f"it is at {describe_pose(racket)}"


def _describe_camera(frame: Frame) -> str:
    return f"its mean brightness is {frame.image.mean():.0f} of 255"
