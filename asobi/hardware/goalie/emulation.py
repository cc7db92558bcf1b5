"""The goalie's servos, its OpenCR and its camera as emulators, round the PyBullet scene."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from math import inf
from threading import RLock
from typing import Any

import numpy as np

from asobi.envs.goalie.body import Array
from asobi.envs.goalie.bullet import HeadCamera
from asobi.envs.goalie.motion_table import no_shot
from asobi.envs.goalie.scene import Scene
from asobi.envs.goalie.state import FRAME_PERIOD, TICK
from asobi.envs.goalie.task import Keeping
from asobi.envs.task import Image
from asobi.hardware.clock import Clock, SteppedClock, WallClock
from asobi.hardware.emulators.camera import CameraEmulator
from asobi.hardware.emulators.dynamixel import HumanoidEmulator
from asobi.hardware.goalie.puppet import Puppet
from asobi.hardware.workbench import plugged_into
from asobi.physics.humanoid import JOINTS
from asobi.physics.servo import SUPPLY
from asobi.rigs.goalie import GoalieRig

_ROUNDING = 1e-5  # s by which a clock's sums may miss a tick
_POLL = 0.002  # s between the emulators' turns in real time


class Emulation:
    """`bus` and `camera` have the handles for faults. The robot is the task's, whatever the `believed` rig says."""

    def __init__(self, task: Keeping, *, realtime: bool = False, believed: GoalieRig | None = None) -> None:
        self._task, self._lock, rig = task, RLock(), task.rig
        self.clock: Clock = WallClock() if realtime else SteppedClock(self.advance)
        self._next_tick, self._realtime = inf, realtime
        self._blank = np.zeros((rig.camera.height, rig.camera.width, 3), np.uint8)
        self.shows: Callable[[float], Image] | None = None
        """What draws the frame for a time. While nobody looks at them, frames are blank."""
        with ExitStack() as exits:
            self.puppet = puppet = exits.enter_context(closing(Puppet(task.rehearsal)))
            self.bus = exits.enter_context(closing(HumanoidEmulator(rig.bus, puppet.joints, puppet, voltage=SUPPLY)))
            self.camera = CameraEmulator(self._frame, 1 / FRAME_PERIOD, rig.camera.latency)
            ports = {"bus": {"port": self.bus.port}, "camera": {"source": self.camera.port}}
            self.rig: GoalieRig = plugged_into(believed or rig, ports)
            if realtime:
                exits.callback(self.clock.every(_POLL, self._keep_up))
            self._exits = exits.pop_all()

    def stand_up(self, angles: Array | None = None) -> None:
        """Do as an operator is asked to: hold the robot on its mark, in its halt pose or with these angles."""
        with self._lock:
            self.puppet.place(no_shot(self._task.rig, 1))
            self._next_tick, self.shows = inf, None
            if angles is not None:
                self.puppet.state["angles"][:JOINTS] = angles

    def stage(self, scenarios: Any, key: Any, bus_delay: float = 0.0, *, settle: bool = False) -> None:
        """Put the robot and the ball where a scenario has them. The scene adds the rest of its servos' delay.

        A robot that is to watch while it moves has to `settle` first, or its head would nod as the physics begins.
        """
        scenarios = scenarios.copy()
        scenarios["build"]["delay"] = np.maximum(scenarios["build"]["delay"] - int(bus_delay / TICK), 0)
        with self._lock:
            self.puppet.place(scenarios)
            self._next_tick, self.shows = inf, None
            self._head = HeadCamera(self._task, self.puppet.scene, 0, key)
        if settle or self._realtime:  # in real time the bus could not wait for the first tick or the first frame
            self.puppet.settle()
            self._head.frame()

    def watch(self, start: float = -inf) -> None:
        """Have the camera show the staged scene from then on."""
        self.shows = lambda time: self._head.frame()[0] if time > start - _ROUNDING else self._blank

    def let_go(self, start: float) -> None:
        """The staged scene's time is 0 at `start`."""
        with self._lock:
            self.puppet.held, self._next_tick = False, start + TICK
            self.watch(start)

    @contextmanager
    def paused(self) -> Iterator[Scene]:
        with self._lock:
            yield self.puppet.scene

    def advance(self, now: float) -> None:
        """In lock step. A packet meets the robot as it was at the last tick, and acts during the one that is next."""
        while self._next_tick <= now + _ROUNDING:
            self._advance_devices(self._next_tick - _ROUNDING)
            self._tick()
        self._advance_devices(now)

    def close(self) -> None:
        self._exits.close()

    def _keep_up(self) -> None:
        """In real time a device must not answer from the past, however late the scene is."""
        with self._lock:
            if self._next_tick <= self.clock.now():
                self._tick()
            self._advance_devices(self.clock.now())

    def _tick(self) -> None:
        self.puppet.tick()
        self._next_tick += TICK

    def _advance_devices(self, now: float) -> None:
        self.bus.advance(now)
        self.camera.advance(now)

    def _frame(self, time: float) -> Image:
        shows = self.shows
        return shows(time) if shows else self._blank
