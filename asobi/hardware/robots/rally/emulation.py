"""A simulated player, with the face's camera and the skeleton trackers as emulators, on the robot's clock."""

from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import numpy as np

from asobi.core.options import merged
from asobi.core.random_streams import Key
from asobi.core.records import Rows
from asobi.envs.rally.opponent import Opponent
from asobi.envs.rally.player_sensors import SimulatedPlayerSensors
from asobi.envs.rally.task import RallyTask
from asobi.hardware.clock import Clock
from asobi.hardware.emulators.camera import CameraEmulator
from asobi.hardware.emulators.rosbridge import RosbridgeEmulator
from asobi.hardware.emulators.rosbridge.messages import MessageFormat
from asobi.hardware.emulators.rosbridge.nodes import SkeletonNode
from asobi.rigs.pingpong import PingPongRig

_POLL = 0.004  # s


class Emulation:
    """`camera`, `nodes` and `bridge` have the handles for faults."""

    def __init__(self, task: RallyTask, clock: Clock) -> None:
        rig = task.rig
        rows = np.arange(1)
        keys = Key.zeros(1)
        self.opponent = Opponent(task)
        self._task = task
        self._clock = clock
        task.reset(rows, keys)
        self.meet(keys)
        self.camera = CameraEmulator(self._face, rig.face.rate)
        dialect = MessageFormat(rig.ros.version)
        self.nodes = [
            SkeletonNode(dialect, topic, rig.skeleton.rate, partial(self._skeleton, stream))
            for stream, topic in enumerate(rig.skeleton.topics)
        ]
        with ExitStack() as exits:
            self.bridge = exits.enter_context(closing(RosbridgeEmulator(rig.ros, None, None, *self.nodes)))
            for emulator in (self.bridge, self.camera):
                exits.callback(clock.every(_POLL, partial(_advance, emulator, clock)))
            ports = {"face": {"source": CameraEmulator.port}, "skeleton": {"port": self.bridge.port}}
            self.rig = PingPongRig.check(merged(rig.model_dump(), ports))
            self._exits = exits.pop_all()

    def meet(self, keys: Rows[Key]) -> None:
        """The task's person comes to the table now."""
        self.opponent.reset(np.arange(1), keys)
        self.performer = SimulatedPlayerSensors(self._task, self.opponent.responses, 0, keys.item(0))
        self._began = self._clock.now()

    def close(self) -> None:
        self._exits.close()

    def _face(self, time: float) -> Any:
        return self.performer.face(time - self._began)

    def _skeleton(self, stream: int, time: float) -> tuple[Any, Any]:
        return self.performer.body.measure(stream, time - self._began)


def _advance(emulator: Any, clock: Clock) -> None:
    emulator.advance(clock.now())
