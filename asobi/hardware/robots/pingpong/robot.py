"""The ping-pong robot's devices, connected and under the supervisor, and how its racket goes slowly to a place."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from math import dist, radians, sqrt
from typing import Any

from asobi.core.errors import needs_extra
from asobi.envs.pingpong.state import CAMERAS, CONTROL_PERIOD, STEREO_CAMERAS
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors
from asobi.hardware.devices.camera import Camera, open_with_opencv
from asobi.hardware.devices.interface import Fault, Frame
from asobi.hardware.robot import Robot
from asobi.hardware.robots.pingpong.subsystems import LEAD, GuardOpened, Interlock, Order, RacketDrive
from asobi.hardware.safety.limits import Limits
from asobi.hardware.safety.operators import Operator
from asobi.hardware.safety.subsystem import CameraSubsystem, Subsystem
from asobi.physics.table_tennis.racket import BRAKING_CLEARANCE, Racket, step_racket
from asobi.physics.vectors import ZERO, Vec, clip_norm
from asobi.rigs.pingpong import PingPongRig

STAND_CLEAR = "Stand clear of the racket's workspace: it will go slowly home, and then swing at every ball that comes."
CLOSE_THE_GUARD = "The guard was opened. See that nobody is inside it, and close it."

# All assumed.
SLOW = {"max_speed": 0.4, "acceleration": 2.0, "tilt_rate": radians(90)}  # m/s, m/s² and rad/s
ARRIVED = 2 * BRAKING_CLEARANCE  # m
BACKLOG = 0.05  # s of frames that may wait for perception; older ones are dropped


def connectors(rig: PingPongRig, clock: Clock, emulated: Mapping[str, Any] | None = None) -> Connectors:
    """`emulated` has the cameras' emulators."""
    epoch = clock.now()

    def camera(name: str) -> Camera:
        one = getattr(rig, name)
        opener = emulated[name].open if emulated else open_with_opencv
        mode = {setting: getattr(one, setting) for setting in ("width", "height", "rate", "latency")}
        backlog = 2 + round(BACKLOG * one.rate)
        return Camera(name, one.source, clock, backlog=backlog, epoch=epoch, open_capture=opener, **mode)

    def racket() -> Any:
        with needs_extra("ros"):
            from asobi.hardware.devices.ros import RosRacket
        return RosRacket(rig.racket, rig.ros, clock)

    def guard() -> Any:
        with needs_extra("ros"):
            from asobi.hardware.devices.ros.switches import RosInterlock
        return RosInterlock(rig.guard, rig.ros, clock)

    devices: Connectors = {"racket": racket, **{name: partial(camera, name) for name in CAMERAS}}
    return devices | ({"guard": guard} if rig.guard.fitted else {})


class PingPongRobot(Robot):
    """A ball is `get_ready`, then `frames` and `order` in turns, and the supervisor's `rest`."""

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
        self._slow = rig.racket.reach()
        for name, limit in SLOW.items():
            self._slow[name] = self._slow[name].clip(max=limit)
        self.no_hint = ""
        """Why the player's camera gives no frames, if it does not."""
        super().__init__(rig, clock, operator, dry_run=dry_run)

    def _connect(self, exits: ExitStack) -> dict[str, Subsystem]:
        devices = self._devices
        interlock = Interlock(exits.enter_context(closing(devices["guard"]()))) if "guard" in devices else None
        racket = exits.enter_context(closing(devices["racket"]()))
        self.racket_drive = RacketDrive(racket, self._rig.racket, self.clock, self._limits.speed, interlock)
        self._cameras = {name: exits.enter_context(closing(devices[name]())) for name in STEREO_CAMERAS}
        subsystems: dict[str, Subsystem] = {"guard": interlock} if interlock else {}
        subsystems["racket"] = self.racket_drive
        subsystems |= {name: CameraSubsystem(camera) for name, camera in self._cameras.items()}
        if "player" in devices:
            try:
                self._cameras["player"] = exits.enter_context(closing(devices["player"]()))
            except Fault as fault:
                self._lose_hint(fault)
        return subsystems

    def get_ready(self, slack: float = 0.0, *, ask: bool = False) -> None:
        """Go home, unless within `slack` metres of it.

        The operator confirms at first, after a fault, after the guard has been opened, or on `ask`.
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
        course = self.racket_drive.course
        if course and dist(course.at(course.end).position, self.home.position) >= slack:
            try:
                self.go_to(self.home)
            except GuardOpened:
                self.get_ready(slack)

    def start(self, request: str) -> None:
        """Have the operator confirm. If the guard is still open, they are asked once more."""
        try:
            self.supervisor.start(request)
        except GuardOpened:
            self.supervisor.start(f"The guard is still open. Close it. {request}")

    def go_to(self, goal: Racket, each_step: Callable[[], None] = lambda: None) -> None:
        """Slowly, in a straight line, from a standstill to a standstill."""
        course = self.racket_drive.course
        assert course
        self._wait(course.end - LEAD, each_step)
        due = self.clock.now()
        while dist((now := course.at(due + LEAD)).position, goal.position) > ARRIVED or dist(now[2:], goal[2:]) > 1e-3:
            if self.racket_drive.guard_was_opened:
                raise GuardOpened("guard", "it was opened")
            gap = goal.position - now.position
            speed = sqrt(SLOW["acceleration"] * dist(gap, ZERO))  # from which half of its braking will do
            step = step_racket(
                now, clip_norm(1 / CONTROL_PERIOD * gap, speed), goal.yaw, goal.pitch, self._slow[0], CONTROL_PERIOD
            )
            self.order(due, step)
            due = max(due + CONTROL_PERIOD, self.clock.now() + CONTROL_PERIOD / 2)
            self._wait(due, each_step)
        self._wait(course.end, each_step)

    def order(self, due: float, racket: Racket) -> None:
        """`racket` is to end the step that was `due` to be decided then."""
        self.supervisor.submit({"racket": Order(due + LEAD, *racket[1:])}, CONTROL_PERIOD)

    def frames(self) -> Iterator[tuple[str, Frame]]:
        """Those that have come since the last call, the oldest first."""
        self.supervisor.require_running()
        if player := self._cameras.get("player"):
            try:
                player.read()
                self.no_hint = ""
            except Fault as fault:
                self._lose_hint(fault)
        frames = [(name, frame) for name, camera in self._cameras.items() for frame in camera.drain()]
        return iter(sorted(frames, key=lambda named: named[1].time))

    def _wait(self, until: float, each_step: Callable[[], None]) -> None:
        while (left := until - self.clock.now()) > 1e-9:
            self.supervisor.require_running()
            self.supervisor.extend_deadline()
            each_step()
            self.clock.sleep(min(until - self.clock.now(), left, CONTROL_PERIOD))

    def _lose_hint(self, fault: Fault) -> None:
        if not self.no_hint:
            self.no_hint = f"no hint of the spin ({fault})"
            self.operator.announce(f"Playing on with {self.no_hint}.")
