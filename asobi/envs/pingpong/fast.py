"""Ping-pong's fast world: the simulated ball, measured by the model of the cameras in `sensor_model`."""

from typing import Any

from asobi.core.kernel import DispatchCache
from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows, clear, rows_or_all
from asobi.envs.pingpong.ball_simulation import BallSimulator
from asobi.envs.pingpong.sensor_model import CameraModel, SensorState, reset_sensors, sense
from asobi.envs.pingpong.state import Scenario, Sensed, Truth
from asobi.envs.pingpong.task import ReturnTask
from asobi.envs.task import Image, World
from asobi.perception.table_tennis.spin_filter import RACKET_NORMAL_STD
from asobi.physics.table_tennis.racket import StoredRacket


class FastWorld(World[Rows[Scenario], Rows[StoredRacket], Rows[Sensed], Rows[Truth]]):
    """The backend `fast`, in which a step is two compiled kernels."""

    steps_rows = True
    rows_per_thread = 256

    def __init__(self, task: ReturnTask) -> None:
        rig = task.rig
        noise = task.options.noise
        self._task = task
        self._simulator = BallSimulator(task, history_seconds=task.latency)
        self._dispatch = DispatchCache()
        self.truth = self._simulator.truth
        self.sensed = Sensed.zeros(task.size)
        self._sensors = SensorState.zeros(task.size)
        self._camera_model = CameraModel.one(
            frame_period=1 / min(rig.left.rate, rig.right.rate),
            latency=task.latency,
            position_std=noise * rig.ball.error,
            racket_normal_std=noise * RACKET_NORMAL_STD,
        )

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        self._simulator.reset(rows)
        clear(rows, self.sensed)
        reset_sensors(rows, keys, self._sensors)

    def step(self, commands: Rows[StoredRacket], rows: Indices | None = None) -> None:
        rows = rows_or_all(rows, self._task.size)
        simulator = self._simulator
        simulator.step(commands, rows)
        self._dispatch.call(
            sense,
            rows,
            self.truth,
            self._task.scenarios,
            simulator.counters,
            simulator.histories,
            self._camera_model,
            self._sensors,
            self.sensed,
        )

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self.truth, self.sensed, self._sensors, self._simulator.counters, self._simulator.histories]

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)
