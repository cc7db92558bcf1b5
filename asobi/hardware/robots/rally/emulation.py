"""A simulated player, with the face camera and the skeleton trackers as emulators."""

from contextlib import ExitStack, closing
from functools import partial

import numpy as np
from numpy.typing import NDArray

from asobi.core.options import merged
from asobi.core.random_streams import Key
from asobi.core.records import Rows
from asobi.envs.rally.opponent import Opponent
from asobi.envs.rally.player_sensors import SimulatedPlayerSensors
from asobi.envs.rally.task import RallyTask
from asobi.envs.task import Image
from asobi.hardware.clock import Clock
from asobi.hardware.emulators.camera import CameraEmulator
from asobi.hardware.emulators.interface import Emulator
from asobi.hardware.emulators.rosbridge import RosbridgeEmulator
from asobi.hardware.emulators.rosbridge.messages import MessageFormat
from asobi.hardware.emulators.rosbridge.nodes import SkeletonNode
from asobi.rigs.pingpong import PingPongRig

_POLL_PERIOD = 0.004  # s between the emulators' updates


class PlayerEmulation:
    """Runs beside the ping-pong robot's own emulation, and on its `clock`.

    `rig` is the task's, with the emulators' addresses. Tests inject faults through `camera`, `nodes` and `bridge`.
    """

    def __init__(self, task: RallyTask, clock: Clock) -> None:
        rig = task.rig
        rows = np.arange(1)
        keys = Key.zeros(1)
        self.opponent = Opponent(task)
        self._task = task
        self._clock = clock
        task.reset(rows, keys)
        self.reset(keys)
        self.camera = CameraEmulator(self._face_at, rig.face.rate)
        message_format = MessageFormat(rig.ros.version)
        self.nodes = [
            SkeletonNode(message_format, topic, rig.skeleton.rate, partial(self._skeleton_at, stream))
            for stream, topic in enumerate(rig.skeleton.topics)
        ]
        with ExitStack() as exits:
            self.bridge = exits.enter_context(closing(RosbridgeEmulator(rig.ros, None, None, *self.nodes)))
            for emulator in (self.bridge, self.camera):
                exits.callback(clock.every(_POLL_PERIOD, partial(self._advance, emulator)))
            addresses = {"face": {"source": CameraEmulator.port}, "skeleton": {"port": self.bridge.port}}
            self.rig = PingPongRig.check(merged(rig.model_dump(), addresses))
            self._exits = exits.pop_all()

    def reset(self, keys: Rows[Key]) -> None:
        """Bring the person of the task's scenario to the table now."""
        self.opponent.reset(np.arange(1), keys)
        self.sensors = SimulatedPlayerSensors(self._task, self.opponent.responses, 0, keys.item(0))
        self._episode_start = self._clock.now()

    def close(self) -> None:
        self._exits.close()

    def _advance(self, emulator: Emulator) -> None:
        emulator.advance(self._clock.now())

    def _face_at(self, time: float) -> Image:
        return self.sensors.face(time - self._episode_start)

    def _skeleton_at(self, stream: int, time: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return self.sensors.body.measure(stream, time - self._episode_start)
