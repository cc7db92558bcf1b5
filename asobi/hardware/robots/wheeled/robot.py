"""A wheeled robot's devices, connected and under the supervisor."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors, require_addresses
from asobi.hardware.safety.limits import Limits
from asobi.hardware.safety.operators import Operator
from asobi.hardware.safety.subsystem import Part
from asobi.hardware.safety.supervisor import Supervisor
from asobi.hardware.safety.wheeled_drive import Driving, Guard, LowLidarDevice, connect_base, connect_lidar, kept_fresh
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Area, Point
from asobi.physics.wheeled import Motion
from asobi.rigs.parts import CROTCH, Ground, Lidar, LowLidar, Ros, Safety, WheeledBase

ON_ITS_MARK = "Put the robot on its mark, facing along x, and stand clear."
# m that a robot which may touch nobody keeps from every return. It is how far the head of somebody who bends back can
# be from the legs that a low lidar sees, at the heights that the robot has any part at; assumed.
NO_CONTACT_MARGIN = 0.4
TURNING_ROOM = 0.25  # m of that which arms also need, to swing past somebody as the robot turns; assumed
OVERHANG = 0.11  # m by which an adult's arms stand out beyond their legs; assumed


class WheeledRig(Protocol):
    @property
    def base(self) -> WheeledBase: ...
    @property
    def lidar(self) -> Lidar: ...
    @property
    def low_lidar(self) -> LowLidar: ...
    @property
    def ros(self) -> Ros: ...
    @property
    def field(self) -> Ground: ...
    @property
    def safety(self) -> Safety: ...
    @property
    def why_no_contact(self) -> str: ...


class View(NamedTuple):
    """The first fields of every game's `Raw`."""

    time: float
    motion: Motion
    scan: Scan
    scan_motion: Motion


def fitted_lidars(rig: WheeledRig) -> dict[str, Lidar]:
    """By their sections of the rig."""
    return {"lidar": rig.lidar} | ({"low_lidar": rig.low_lidar} if rig.low_lidar.fitted else {})


def wheeled_connectors(rig: WheeledRig, clock: Clock) -> Connectors:
    """These come after a game's own, and the lidars last, since their scans go stale while they are not read."""
    connectors: Connectors = {
        "base": lambda: connect_base(rig.base, rig.ros, clock),
        "lidar": lambda: connect_lidar(rig.lidar, rig.ros, clock),
    }
    if rig.low_lidar.fitted:
        connectors["low_lidar"] = lambda: LowLidarDevice(rig.low_lidar, rig.ros, clock)
    return connectors


def require_ports(rig: WheeledRig, own: Iterable[str]) -> None:
    require_addresses(rig, "base", *fitted_lidars(rig), *own)


class WheeledRobot(ABC):
    def __init__(
        self,
        rig: WheeledRig,
        field: Area,
        connectors: Connectors,
        clock: Clock,
        operator: Operator,
        limits: Limits,
        *,
        dry_run: bool = False,
    ) -> None:
        self.clock = clock
        self.started = clock.now()
        self.limits = limits
        lidars = fitted_lidars(rig)
        with ExitStack() as exits:
            devices: dict[str, Any] = {}
            for name, connect in connectors.items():
                with kept_fresh([devices[one] for one in lidars if one in devices], clock):
                    devices[name] = exits.enter_context(closing(connect()))
            self.driving = Driving(devices, rig.base, lidars, self._guard(rig, field), clock)
            parts = {"driving": self.driving, **self._own_parts(devices)}
            self.supervisor = Supervisor(parts, clock, operator, hold_to_run=rig.safety.hold_to_run, dry_run=dry_run)
            exits.callback(self.supervisor.close)
            exits.callback(self.rest)
            self._exits = exits.pop_all()

    def _guard(self, rig: WheeledRig, field: Area) -> Guard:
        """It stops `margin` short of a circle of `radius`, and does not even turn with anything inside that."""
        radius = rig.base.radius
        margin = rig.safety.margin
        if not self.limits.contact:
            margin = max(margin, NO_CONTACT_MARGIN)
            if arms := self._radius_of_arms():
                radius = arms + TURNING_ROOM
                margin = margin - TURNING_ROOM
        elif rig.lidar.height < CROTCH * rig.field.tallest_player:
            radius += OVERHANG
        base = rig.base.model_copy(update={"radius": radius})
        return Guard(base, rig.safety.model_copy(update={"margin": margin}), field, self.limits.speed)

    def _radius_of_arms(self) -> float:
        """Metres from the middle of the axle to the farthest part of arms that stick out even when they are in."""
        return 0.0

    @abstractmethod
    def _own_parts(self, devices: Mapping[str, Any]) -> dict[str, Part]:
        """The parts beside `driving`, from the connected devices."""

    @abstractmethod
    def drive(self, command: Any, period: float) -> None:
        """Carry out one of the task's commands, until the next is due."""

    @abstractmethod
    def raw(self) -> Any:
        """The game's `Raw`."""

    def held_back(self) -> list[str]:
        """Why the robot now does less than it was told to."""
        return [self.driving.held_back] if self.driving.held_back else []

    def start(self, request: str, position: Point, facing: Point) -> None:
        """Have the operator confirm that the robot stands there, and make it ready."""
        self.rest()
        self.supervisor.start(f"{request} {self.limits.confirmation}".rstrip())
        self._set_out(position, facing)

    def _set_out(self, position: Point, facing: Point) -> None:
        """Time is counted from the end of this."""
        with self.supervisor.reading("driving"):
            self.driving.place(position, facing)
        self.started = self.clock.now()

    def view(self) -> View:
        with self.supervisor.reading("driving"):
            now = self.clock.now()
            scan = self.driving.scan
            motion = self.driving.motion(now)
            scan_motion = self.driving.scan_motion()
        return View(now - self.started, motion, replace(scan, time=scan.time - self.started), scan_motion)

    def rest(self) -> None:
        """Stop, and wait until the base has braked: one whose motors are turned off at speed may coast."""
        self.supervisor.rest()
        self.clock.sleep(self.driving.braking_time())

    def close(self) -> None:
        self._exits.close()
