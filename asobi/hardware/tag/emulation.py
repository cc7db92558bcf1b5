"""The tag robot's devices as emulators, moved by a PyBullet scene."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from math import inf
from threading import RLock
from typing import Any

from asobi.core.errors import needs_extra
from asobi.envs.scene.engine import TIME_STEP, Engine
from asobi.envs.tag.scene import Scene
from asobi.hardware.clock import Clock, SteppedClock, WallClock
from asobi.hardware.emulators.dynamixel import ServoBusEmulator
from asobi.hardware.emulators.hokuyo import HokuyoEmulator
from asobi.hardware.emulators.interface import Emulator
from asobi.hardware.emulators.pioneer import PioneerEmulator
from asobi.perception.scan import Scan
from asobi.physics.plane import Point
from asobi.rigs.tag import TagRig

SLICE = TIME_STEP / 3  # s, at most, between the emulators' turns


class _Arm:
    """A `Joint` that stays the same from scene to scene."""

    def __init__(self, emulation: "Emulation", index: int) -> None:
        self._emulation, self._index = emulation, index

    def hold(self, angle: float, stiffness: float, max_torque: float) -> None:
        self._emulation.scene.arms[self._index].hold(angle, stiffness, max_torque)

    def state(self) -> tuple[float, float, float]:
        return self._emulation.scene.arms[self._index].state()


class Emulation:
    """`rig` is the given one with the emulators' ports. `base`, `lidar` and `arms` have the handles for faults."""

    def __init__(self, rig: TagRig, half_field: float, *, realtime: bool = False) -> None:
        self._given, self._half_field = rig, half_field
        self._lock = RLock()
        self.clock: Clock = WallClock() if realtime else SteppedClock(self.advance)
        self._now = self.clock.now()
        with ExitStack() as exits:
            self._engine = exits.enter_context(closing(Engine()))
            self.scene, self.staged_at = Scene.empty(self._engine, rig, half_field), self._now
            self.scan()  # it may have to compile, which the devices could not wait for
            self._emulators = self._make_emulators(rig, exits)
            ports = {name: {**dict(getattr(rig, name)), "port": one.port} for name, one in self._emulators.items()}
            # Round open ground there is nothing at all, and the rig of a robot with a ROS lidar would have to say so.
            open_space = rig.safety.open_space or (half_field == inf and rig.lidar.driver == "ros")
            self.rig = TagRig.check(dict(rig) | ports | {"safety": dict(rig.safety) | {"open_space": open_space}})
            if realtime:
                exits.callback(self.clock.every(SLICE / 2, self._keep_up))
            self._exits = exits.pop_all()

    def stage(self, scenario: Any, key: Any) -> None:
        """Put the robot, which must be at rest and limp, and the players where a scenario has them."""
        with self._lock:
            self.scene = Scene(self._engine, self._given, self._half_field, scenario, key, noise=1.0)
            self.staged_at = self._now

    @contextmanager
    def paused(self) -> Iterator[Scene]:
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
        return self.scene.scan()

    def _make_emulators(self, rig: TagRig, exits: ExitStack) -> dict[str, Emulator]:
        made: dict[str, Any] = {}
        if "ros" in (rig.base.driver, rig.lidar.driver):
            with needs_extra("ros"):
                from asobi.hardware.emulators.rosbridge import RosbridgeEmulator
            base, lidar = ((part, self) if part.driver == "ros" else None for part in (rig.base, rig.lidar))
            self.bridge = exits.enter_context(closing(RosbridgeEmulator(rig.ros, base, lidar)))  # type: ignore[arg-type]
            made = {"base": self.bridge, "lidar": self.bridge}
        if rig.base.driver == "arcos":
            made["base"] = exits.enter_context(closing(PioneerEmulator(rig.base, self)))
        if rig.lidar.driver == "scip":
            made["lidar"] = exits.enter_context(closing(HokuyoEmulator(rig.lidar, self)))
        servos = [(rig.arms.left, _Arm(self, 0)), (rig.arms.right, _Arm(self, 1))]
        made["arms"] = self.arms = exits.enter_context(closing(ServoBusEmulator(rig.arms, servos)))
        self.base: Any = self.bridge.base if rig.base.driver == "ros" else made["base"]
        self.lidar: Any = self.bridge.lidar if rig.lidar.driver == "ros" else made["lidar"]
        return made

    def _keep_up(self) -> None:
        """In real time a device must not answer from the past, however late this thread is."""
        with self._lock:
            self._now = self.clock.now()
            self.scene.advance(self._now - self.staged_at)
            for emulator in dict.fromkeys(self._emulators.values()):
                emulator.advance(self.clock.now())

    def advance(self, now: float) -> None:
        """Bring the scene and the devices up to `now`, in lock step."""
        with self._lock:
            now = max(now, self._now)
            while True:
                self._now = min(self._now + SLICE, now)
                self.scene.advance(self._now - self.staged_at)
                for emulator in dict.fromkeys(self._emulators.values()):
                    emulator.advance(self._now)
                if self._now >= now:
                    return
