"""The racket's controller and the three cameras as emulators, round a `BallSimulator`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from functools import partial
from math import inf

import numpy as np

from asobi.core.errors import needs_extra
from asobi.core.random_streams import Key
from asobi.envs.pingpong.ball_simulation import BallSimulator
from asobi.envs.pingpong.camera_model import SimulatedCameras
from asobi.envs.pingpong.state import CAMERAS, CONTROL_PERIOD
from asobi.envs.pingpong.task import ReturnTask
from asobi.envs.task import Image
from asobi.hardware.commissioning.settings import Addresses
from asobi.hardware.emulators.camera import CameraEmulator
from asobi.hardware.robot import Emulation
from asobi.physics.table_tennis.racket import Racket
from asobi.physics.vectors import ZERO, Vec
from asobi.rigs.pingpong import PingPongRig

PARKED = 0.3  # of the way from home to the workspace's right, back and top, where the racket is found
_ROUNDING = 1e-6  # s
_POLL = 0.001  # s between the emulators' turns in real time
_MEMORY = 0.5  # s of the ball's trail, for cameras that fall behind in real time


class PingPongEmulation(Emulation[PingPongRig]):
    """The robot is the task's, whatever is `believed`.

    `node`, `guard`, `bridge` and `cameras` have the handles for faults.
    """

    def __init__(self, task: ReturnTask, *, realtime: bool = False, believed: PingPongRig | None = None) -> None:
        self._task = task
        super().__init__(task.rig, realtime=realtime, believed=believed)

    def _start(self, exits: ExitStack) -> Addresses:
        with needs_extra("ros"):
            from asobi.hardware.devices.ros.racket import RobotFrame
            from asobi.hardware.emulators.rosbridge import RosbridgeEmulator
            from asobi.hardware.emulators.rosbridge.messages import MessageFormat
            from asobi.hardware.emulators.rosbridge.racket import RacketNode
            from asobi.hardware.emulators.rosbridge.switches import InterlockNode
        task = self._task
        rig = task.rig
        bat = task.rig.racket
        self._court = BallSimulator(task, _MEMORY)
        self._views = SimulatedCameras(task)
        self._rackets = task.commands.copy()
        self.placement = RobotFrame(bat)
        self._served = inf
        self._next_tick = inf
        self.wanted: Callable[[str], bool] = lambda name: True
        """Whether anybody looks at a camera's frames. If not, they are blank."""
        self.shows: Callable[[str, float], Image | None] = lambda name, time: None
        """What draws a camera's frame for a time."""
        parked = Vec(*bat.home) + PARKED * (Vec(bat.x[1], bat.y[0], bat.z[1]) - Vec(*bat.home))
        self.node = RacketNode(
            MessageFormat(rig.ros.version), bat, self.placement.to_robot(Racket(parked, ZERO, 0.1, 0.1))
        )
        self.guard = InterlockNode(MessageFormat(rig.ros.version), rig.guard.topic)
        self.cameras = {name: self._camera(name) for name in CAMERAS}
        self._views.reset(deepcopy(task).reset(np.arange(1), Key.zeros(1))[0], 0)
        for name in CAMERAS:  # the first frames compile, which connected devices could not wait for
            self._views.frame(name, 0.0, parked)
        nodes = [self.node, self.guard] if rig.guard.fitted else [self.node]
        self.bridge = exits.enter_context(closing(RosbridgeEmulator(rig.ros, None, None, *nodes)))
        return {
            "racket": {"port": self.bridge.port},
            "guard": {"port": self.bridge.port},
            **{name: {"source": CameraEmulator.port} for name in CAMERAS},
        }

    def _start_threads(self, exits: ExitStack) -> None:
        """There are two, since the bridge must not wait for a frame to be drawn."""
        exits.callback(self.clock.every(_POLL, lambda: self._move(self.clock.now())))
        exits.callback(self.clock.every(_POLL, lambda: self._film(self.clock.now())))

    def racket(self, time: float) -> Racket:
        """Where it truly is."""
        with self._lock:
            return self.placement.to_table(self.node.racket(time))

    def serve(self, time: float, seed: int) -> None:
        """The task's ball leaves the player's racket then."""
        with self._lock:
            self._court.reset(np.arange(1))
            self._views.reset(self._task.scenarios[0], seed)
            self._served = time
            self._next_tick = time + CONTROL_PERIOD
            self.shows = self._play

    def put_racket(self, racket: Racket) -> None:
        """As its own controls would, to a place in the table's frame."""
        with self._lock:
            self.node.place(self.placement.to_robot(racket))

    def hold(self, ball: Callable[[Racket], Vec | None]) -> None:
        """Show the racket, and any ball whose place follows from the racket's."""
        self.shows = lambda name, time: self._views.frame(name, time, ball(self.racket(time)), self.racket(time))

    def clear(self) -> None:
        with self._lock:
            self._next_tick = inf
            self.shows = lambda name, time: None

    @contextmanager
    def paused(self) -> Iterator[BallSimulator]:
        with self._lock:
            yield self._court

    def advance(self, now: float) -> None:
        self._move(now)
        self._film(now)

    def _camera(self, name: str) -> CameraEmulator:
        """It draws each frame a little after its exposure, when the court has been stepped past that."""
        one = getattr(self._task.rig, name)
        wait = min(one.latency, CONTROL_PERIOD)
        blank = np.zeros((one.height, one.width, 3), np.uint8)
        return CameraEmulator(partial(self._frame, name, wait, blank), one.rate, one.latency - wait)

    def _frame(self, name: str, wait: float, blank: Image, time: float) -> Image:
        image = self.shows(name, time - wait) if self.wanted(name) else None
        return blank if image is None else image

    def _play(self, name: str, time: float) -> Image:
        with self._lock:
            since = time - self._served
            ball = self._court.ball_position_at(0, since) if since >= 0 else None
        return self._views.frame(name, since, ball, self.racket(time))

    def _move(self, now: float) -> None:
        with self._lock:
            self.bridge.advance(now)
            while self._next_tick <= now + _ROUNDING:
                self._rackets[0] = self.racket(self._next_tick)
                self._court.step(self._rackets)
                self._next_tick += CONTROL_PERIOD

    def _film(self, now: float) -> None:
        for camera in self.cameras.values():
            camera.advance(now)
