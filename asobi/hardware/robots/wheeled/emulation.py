"""A wheeled robot's devices as emulators, moved by a game's PyBullet scene."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from math import inf, nan
from threading import RLock
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from asobi.core.errors import needs_extra
from asobi.envs.bullet.engine import TIME_STEP, Engine
from asobi.envs.bullet.wheeled_base import Chassis
from asobi.hardware.clock import Clock, SteppedClock, WallClock
from asobi.hardware.commissioning.workbench import plugged_into
from asobi.hardware.devices.interface import Fault
from asobi.hardware.emulators.hokuyo import HokuyoEmulator
from asobi.hardware.emulators.interface import Emulator
from asobi.hardware.emulators.pioneer import PioneerEmulator
from asobi.hardware.robots.wheeled.robot import WheeledRig
from asobi.hardware.safety.wheeled_drive import own_driver
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point
from asobi.rigs.parts import Lidar, Ros, WheeledBase

SLICE = TIME_STEP / 3  # s, at most, between the emulators' turns
_EMULATORS: dict[str, Any] = {"arcos": PioneerEmulator, "scip": HokuyoEmulator}


class WheeledScene(Protocol):
    chassis: Chassis

    def advance(self, time: float) -> None: ...
    def scan(self) -> Scan: ...
    def low_scan(self) -> Scan: ...


RigT = TypeVar("RigT", bound=WheeledRig)
SceneT = TypeVar("SceneT", bound=WheeledScene)


class _LowBeams:
    """The `Beams` of the low lidar, which stay the same from scene to scene."""

    def __init__(self, emulation: "WheeledEmulation[Any, Any]") -> None:
        self._emulation = emulation

    def scan(self) -> Scan:
        return self._emulation.as_reported("low_lidar", self._emulation.scene.low_scan())


class WheeledEmulation(ABC, Generic[RigT, SceneT]):
    """It emulates the robot of `true_rig`. Its `rig` is that one, or the `believed` one, with the emulators' ports.

    `base`, `lidar` and, if it is fitted, `low_lidar` have the handles for faults.
    """

    def __init__(self, rig: RigT, *, realtime: bool, believed: RigT | None) -> None:
        self.true_rig = rig
        self.covered: set[str] = set()
        """The lidars that have a dark cloth over them, by their sections of the rig."""
        self._lock = RLock()
        self.clock: Clock = WallClock() if realtime else SteppedClock(self.advance)
        self._now = self.clock.now()
        with ExitStack() as exits:
            self._engine = exits.enter_context(closing(Engine()))
            self.scene = self._empty_scene()
            self.staged_at = self._now
            self.scan()  # it may have to compile, which the devices could not wait for
            emulators = self._wheeled_emulators(exits) | self._own_emulators(exits)
            self._emulators = list(dict.fromkeys(emulators.values()))
            self.rig: RigT = plugged_into(
                believed or rig, {name: {"port": one.port} for name, one in emulators.items()}
            )
            if realtime:
                exits.callback(self.clock.every(SLICE / 2, self._keep_up))
            self._exits = exits.pop_all()

    @abstractmethod
    def _empty_scene(self) -> SceneT: ...

    @abstractmethod
    def _scene_of(self, scenario: Any, key: Any) -> SceneT: ...

    @abstractmethod
    def _own_emulators(self, exits: ExitStack) -> dict[str, Emulator]:
        """Those beside the base's and the lidar's, by their sections of the rig."""

    def stage(self, scenario: Any, key: Any) -> None:
        """Put the robot, which must be at rest and limp, and the people where a scenario has them."""
        with self._lock:
            self.scene = self._scene_of(scenario, key)
            self.staged_at = self._now

    @contextmanager
    def paused(self) -> Iterator[SceneT]:
        with self._lock:
            yield self.scene

    def close(self) -> None:
        self._exits.close()

    # The emulators' `Wheels` and `Beams`.

    def drive(self, speed: float, turn_rate: float) -> None:
        self.scene.chassis.drive(speed, turn_rate)

    def odometry(self) -> tuple[Point, float, float, float]:
        return self.scene.chassis.odometry()

    def scan(self) -> Scan:
        return self.as_reported("lidar", self.scene.scan())

    def as_reported(self, name: str, scan: Scan) -> Scan:
        """A lidar that cannot be trusted with "nothing in range" says that of every beam that it loses."""
        if name in self.covered:
            scan.ranges[:] = nan
        if not getattr(self.true_rig, name).trust_no_echo:
            scan.ranges[np.isnan(scan.ranges)] = inf
        return scan

    def _wheeled_emulators(self, exits: ExitStack) -> dict[str, Emulator]:
        rig = self.true_rig
        made: dict[str, Any] = {}
        if "ros" in (rig.base.driver, rig.lidar.driver):
            base, lidar = ((part, self) if part.driver == "ros" else None for part in (rig.base, rig.lidar))
            self.bridge = exits.enter_context(closing(_bridge(rig.ros, base, lidar)))
            made = {"base": self.bridge, "lidar": self.bridge}
        for name in ("base", "lidar"):
            if (part := getattr(rig, name)).driver != "ros":
                made[name] = exits.enter_context(closing(_emulator(name, part, self)))
        if rig.low_lidar.fitted:
            low = rig.low_lidar
            beams = _LowBeams(self)
            on_ros = low.driver == "ros"
            emulator = _bridge(rig.ros, None, (low, beams)) if on_ros else _emulator("low_lidar", low, beams)
            made["low_lidar"] = exits.enter_context(closing(emulator))
            self.low_lidar: Any = emulator.lidar if on_ros else emulator
        self.base: Any = self.bridge.base if rig.base.driver == "ros" else made["base"]
        self.lidar: Any = self.bridge.lidar if rig.lidar.driver == "ros" else made["lidar"]
        return made

    def _keep_up(self) -> None:
        """In real time a device must not answer from the past, however late this thread is."""
        with self._lock:
            self._now = self.clock.now()
            self.scene.advance(self._now - self.staged_at)
            for emulator in self._emulators:
                emulator.advance(self.clock.now())

    def advance(self, now: float) -> None:
        """Bring the scene and the devices up to `now`, in lock step."""
        with self._lock:
            now = max(now, self._now)
            while True:
                self._now = min(self._now + SLICE, now)
                self.scene.advance(self._now - self.staged_at)
                for emulator in self._emulators:
                    emulator.advance(self._now)
                if self._now >= now:
                    return


def _bridge(ros: Ros, base: Any, lidar: Any) -> Any:
    with needs_extra("ros"):
        from asobi.hardware.emulators.rosbridge import RosbridgeEmulator
    return RosbridgeEmulator(ros, base, lidar)


def _emulator(name: str, part: WheeledBase | Lidar, body: Any) -> Any:
    """That of a device which is not behind ROS."""
    emulator = _EMULATORS.get(part.driver) or getattr(own_driver(name, part), "emulator", None)
    if emulator is None:
        raise Fault(name, f"{part.driver} has no emulator; examples/own_driver.py shows one")
    return emulator(part, body)
