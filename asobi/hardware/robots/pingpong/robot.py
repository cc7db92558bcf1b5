"""The ping-pong robot's devices, connected and under the supervisor, and how its racket goes slowly to a pose."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from math import dist, radians, sqrt
from typing import TYPE_CHECKING

from asobi.core.errors import needs_extra
from asobi.envs.pingpong.state import CAMERAS, CONTROL_PERIOD, STEREO_CAMERAS
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors
from asobi.hardware.devices.camera import Camera, open_with_opencv
from asobi.hardware.devices.interface import Fault, Frame
from asobi.hardware.robot import Robot
from asobi.hardware.robots.pingpong.subsystems import LEAD_TIME, GuardOpened, Interlock, RacketCommand, RacketDrive
from asobi.hardware.safety.limits import Limits
from asobi.hardware.safety.operators import Operator
from asobi.hardware.safety.subsystem import CameraSubsystem, Subsystem
from asobi.physics.table_tennis.racket import BRAKING_CLEARANCE, Racket, step_racket
from asobi.physics.vectors import ZERO, Vec, clip_norm
from asobi.rigs.pingpong import FixedCamera, PingPongRig

if TYPE_CHECKING:
    from asobi.hardware.devices.ros import RosRacket
    from asobi.hardware.devices.ros.switches import RosInterlock
    from asobi.hardware.emulators.camera import CameraEmulator

# What the operator is asked to confirm.
STAND_CLEAR = "Stand clear of the racket's workspace: it will go slowly home, and then swing at every ball that comes."
CLOSE_THE_GUARD = "The guard was opened. See that nobody is inside it, and close it."

# All assumed.
SLOW_LIMITS = {"max_speed": 0.4, "acceleration": 2.0, "tilt_rate": radians(90)}  # m/s, m/s² and rad/s
POSITION_TOLERANCE = 2 * BRAKING_CLEARANCE  # m, within which the racket has reached a goal
TILT_TOLERANCE = 1e-3  # rad, likewise
BACKLOG_TIME = 0.05  # s of frames that may wait for perception; older ones are dropped


def connectors(
    rig: PingPongRig, clock: Clock, camera_emulators: "Mapping[str, CameraEmulator] | None" = None
) -> Connectors:
    """A function that connects each of the robot's devices."""
    epoch = clock.now()

    def connect_camera(name: str) -> Camera:
        settings: FixedCamera = getattr(rig, name)
        return Camera(
            name,
            settings.source,
            clock,
            width=settings.width,
            height=settings.height,
            rate=settings.rate,
            latency=settings.latency,
            backlog=2 + round(BACKLOG_TIME * settings.rate),
            epoch=epoch,
            open_capture=camera_emulators[name].open if camera_emulators else open_with_opencv,
        )

    def connect_racket() -> "RosRacket":
        with needs_extra("ros"):
            from asobi.hardware.devices.ros import RosRacket
        return RosRacket(rig.racket, rig.ros, clock)

    def connect_guard() -> "RosInterlock":
        with needs_extra("ros"):
            from asobi.hardware.devices.ros.switches import RosInterlock
        return RosInterlock(rig.guard, rig.ros, clock)

    devices: Connectors = {"racket": connect_racket, **{name: partial(connect_camera, name) for name in CAMERAS}}
    if rig.guard.fitted:
        devices["guard"] = connect_guard
    return devices


class PingPongRobot(Robot):
    """The racket, its guard and the cameras. The robot plays on if the player's camera fails.

    For each ball, call `get_ready`, then `new_frames` and `submit` in turns, and then the supervisor's `rest`.
    """

    def __init__(
        self,
        rig: PingPongRig,
        devices: Connectors,
        clock: Clock,
        operator: Operator,
        limits: Limits,
        *,
        dry_run: bool = False,
    ) -> None:
        self._rig = rig
        self._devices = devices
        self._limits = limits
        self.operator = operator
        self._confirmed = False
        self.home = Racket(Vec(*rig.racket.home), ZERO, 0.0, 0.0)
        self._slow_limits = rig.racket.reach()
        for name, limit in SLOW_LIMITS.items():
            self._slow_limits[name] = self._slow_limits[name].clip(max=limit)
        self.player_camera_remark = ""
        """Why the player's camera gives no frames. It is empty while the camera works."""
        super().__init__(rig, clock, operator, dry_run=dry_run)

    def _connect(self, exits: ExitStack) -> dict[str, Subsystem]:
        devices = self._devices
        subsystems: dict[str, Subsystem] = {}
        interlock = None
        if "guard" in devices:
            interlock = Interlock(exits.enter_context(closing(devices["guard"]())))
            subsystems["guard"] = interlock
        racket = exits.enter_context(closing(devices["racket"]()))
        self.racket_drive = RacketDrive(racket, self._rig.racket, self.clock, self._limits.speed, interlock)
        subsystems["racket"] = self.racket_drive
        self._cameras = {name: exits.enter_context(closing(devices[name]())) for name in STEREO_CAMERAS}
        subsystems |= {name: CameraSubsystem(camera) for name, camera in self._cameras.items()}
        if "player" in devices:
            try:
                self._cameras["player"] = exits.enter_context(closing(devices["player"]()))
            except Fault as fault:
                self._report_player_camera(fault)
        return subsystems

    def get_ready(self, home_tolerance: float = 0.0, *, ask: bool = False) -> None:
        """Start the robot, and take the racket home unless it is within `home_tolerance` metres of there.

        The operator confirms the first time, after a fault, after the guard has been opened, and if `ask` is true.
        """
        fault = self.supervisor.fault
        confirmed = self._confirmed
        self._confirmed = False
        if fault:
            self.start(f"It was stopped ({fault}). {STAND_CLEAR}")
        elif self.racket_drive.guard_was_opened:
            self.start(f"{CLOSE_THE_GUARD} {STAND_CLEAR}")
        elif ask or not confirmed:
            self.start(STAND_CLEAR)
        else:
            self.supervisor.resume()
        self._confirmed = True
        trajectory = self.racket_drive.trajectory
        if trajectory and dist(trajectory.at(trajectory.end).position, self.home.position) >= home_tolerance:
            try:
                self.go_to(self.home)
            except GuardOpened:
                self.get_ready(home_tolerance)

    def start(self, request: str) -> None:
        """Have the operator confirm `request`. If the guard is still open, they are asked once more."""
        try:
            self.supervisor.start(request)
        except GuardOpened:
            self.supervisor.start(f"The guard is still open. Close it. {request}")

    def go_to(self, goal: Racket, each_step: Callable[[], None] = lambda: None) -> None:
        """Move slowly in a straight line, from a standstill to a standstill. `each_step` is called all the while."""
        trajectory = self.racket_drive.trajectory
        assert trajectory
        self._wait(trajectory.end - LEAD_TIME, each_step)
        due = self.clock.now()
        racket = trajectory.at(due + LEAD_TIME)
        while _is_short_of(racket, goal):
            if self.racket_drive.guard_was_opened:
                raise GuardOpened("guard", "it was opened")
            gap = goal.position - racket.position
            speed = sqrt(SLOW_LIMITS["acceleration"] * dist(gap, ZERO))  # half of that acceleration stops it in time
            velocity = clip_norm(1 / CONTROL_PERIOD * gap, speed)
            self.submit(due, step_racket(racket, velocity, goal.yaw, goal.pitch, self._slow_limits[0], CONTROL_PERIOD))
            due = max(due + CONTROL_PERIOD, self.clock.now() + CONTROL_PERIOD / 2)
            self._wait(due, each_step)
            racket = trajectory.at(due + LEAD_TIME)
        self._wait(trajectory.end, each_step)

    def submit(self, due: float, racket: Racket) -> None:
        """Command the step that starts `LEAD_TIME` after `due`. It is to end with `racket`'s velocity and tilts."""
        command = RacketCommand(due + LEAD_TIME, racket.velocity, racket.yaw, racket.pitch)
        self.supervisor.submit({"racket": command}, CONTROL_PERIOD)

    def new_frames(self) -> Iterator[tuple[str, Frame]]:
        """The frames that have come since the last call, each after its camera's name. The oldest is first."""
        self.supervisor.require_running()
        if player_camera := self._cameras.get("player"):
            try:
                player_camera.read()
                self.player_camera_remark = ""
            except Fault as fault:
                self._report_player_camera(fault)
        frames = [(name, frame) for name, camera in self._cameras.items() for frame in camera.drain()]
        return iter(sorted(frames, key=lambda named: named[1].time))

    def _wait(self, until: float, each_step: Callable[[], None]) -> None:
        while (remaining := until - self.clock.now()) > 1e-9:
            self.supervisor.require_running()
            self.supervisor.extend_deadline()
            each_step()
            self.clock.sleep(min(until - self.clock.now(), remaining, CONTROL_PERIOD))

    def _report_player_camera(self, fault: Fault) -> None:
        """Tell the operator, once, that the player's camera has failed."""
        if not self.player_camera_remark:
            self.player_camera_remark = f"no hint of the spin ({fault})"
            self.operator.announce(f"Playing on with {self.player_camera_remark}.")


def _is_short_of(racket: Racket, goal: Racket) -> bool:
    """Whether the racket has yet to reach the goal's position or its tilts."""
    return (
        dist(racket.position, goal.position) > POSITION_TOLERANCE
        or dist((racket.yaw, racket.pitch), (goal.yaw, goal.pitch)) > TILT_TOLERANCE
    )
