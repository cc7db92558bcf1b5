"""The rally's PyBullet world: each return is played in ping-pong's, and the player is seen through perception."""

from functools import partial
from math import ceil
from typing import Any

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows, clear
from asobi.envs.rally.opponent import Opponent
from asobi.envs.rally.perception import Onboard
from asobi.envs.rally.player_sensors import Performer, deliver
from asobi.envs.rally.returner import Returner
from asobi.envs.rally.state import PAUSE, Person, Return, Sensed, Truth
from asobi.envs.rally.task import RallyTask
from asobi.envs.task import Image, World


def _ticks(start: float, end: float, rate: float, phase: float = 0.0) -> list[float]:
    return [(tick + phase) / rate for tick in range(max(ceil(start * rate - phase), 0), ceil(end * rate - phase))]


class BulletWorld(World):
    best_batch = 1

    def __init__(self, task: RallyTask) -> None:
        self._task = task
        self._opponent = Opponent(task)
        self._returner = Returner(task, "bullet", {})
        self.truth = Truth.zeros(task.size)
        self.sensed = Sensed.zeros(task.size)
        self._onboards = [Onboard(task) for _ in range(task.size)]
        self._watched = [0.0] * task.size
        self._performers: dict[int, Performer] = {}

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Person]) -> None:
        self._opponent.reset(rows, keys)
        clear(rows, self.truth, self.sensed)
        for row in rows.tolist():
            self._performers[row] = Performer(self._task, self._opponent.responses, row, keys.item(row))
            self._onboards[row] = Onboard(self._task)
            self._watched[row] = 0.0

    def step(self, commands: Rows[Return]) -> None:
        opponent = self._opponent
        for row in range(len(commands)):
            self._play(row, *commands.item(row))
        opponent.play()
        self.truth["ball"] = opponent.balls
        self.truth["player"] = opponent.responses
        self.truth["time"] += opponent.balls["seconds"] + PAUSE * ~opponent.responses["returned"]
        self.sensed["time"] = self.truth["time"]
        self.sensed["returned"] = opponent.responses["returned"]

    def _play(self, row: int, speed: float, x: float) -> None:
        returner = self._returner
        performer = self._performers[row]
        start = float(self.truth["time"][row])
        court: Any = returner.batch.world

        def now() -> float:
            return start + float(court.truth["time"][0])

        returner.choose_ball(performer.random, self._opponent.responses["ball_speed"][row])
        returner.batch.reset(returner.batch.all_rows)
        stroke = returner.play(speed, x, now, partial(performer.swing, speed, x))
        self._watch(row, now())
        self._onboards[row].report(self.sensed[row], stroke, now())
        deliver(self._opponent.balls, row, stroke, now() - start)

    def _watch(self, row: int, until: float) -> None:
        rig = self._task.rig
        late = self._task.options.latency
        performer = self._performers[row]
        onboard = self._onboards[row]
        since = self._watched[row]
        self._watched[row] = until
        for time in _ticks(since - late, until - late, rig.face.rate):
            onboard.vitals.see(time, performer.face(time))
        for stream in range(len(rig.skeleton.topics)):
            for time in _ticks(since, until, rig.skeleton.rate, stream / 2):
                onboard.see_skeleton(stream, time, *performer.body.seen(stream, time))

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)

    def close(self) -> None:
        self._returner.batch.world.close()
