"""Ping-pong's fast world: the court, seen through a model of the cameras."""

from asobi.core.kernel import Repeater
from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows, clear
from asobi.envs.pingpong.ball_simulation import Court
from asobi.envs.pingpong.sensor_model import Cameras, Eye, look, open_eyes
from asobi.envs.pingpong.state import Scenario, Sensed
from asobi.envs.pingpong.task import ReturnTask
from asobi.envs.task import Image, World
from asobi.perception.table_tennis.spin_filter import FACE_ERROR
from asobi.physics.table_tennis.racket import StoredRacket


class FastWorld(World):
    def __init__(self, task: ReturnTask) -> None:
        self._task = task
        self._court = Court(task, task.latency)
        self._repeater = Repeater()
        self.truth = self._court.truth
        self.sensed = Sensed.zeros(task.size)
        self._eyes = Eye.zeros(task.size)
        rig = task.rig
        noise = task.options.noise
        self._cameras = Cameras.one(
            period=1 / min(rig.left.rate, rig.right.rate),
            latency=task.latency,
            error=noise * rig.ball.error,
            face_error=noise * FACE_ERROR,
        )

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        self._court.reset(rows)
        clear(rows, self.sensed)
        open_eyes(rows, keys, self._eyes)

    def step(self, commands: Rows[StoredRacket]) -> None:
        court = self._court
        court.step(commands)
        self._repeater.call(
            look, self.truth, self._task.scenarios, court.logs, court.trails, self._cameras, self._eyes, self.sensed
        )

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)
