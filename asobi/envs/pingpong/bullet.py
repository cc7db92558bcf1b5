"""Ping-pong's PyBullet world. The ball keeps our own models, and is found in rendered frames."""

from math import ceil, dist
from typing import Any

import numpy as np

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows, clear
from asobi.envs.pingpong.ball_simulation import Court
from asobi.envs.pingpong.camera_model import Views
from asobi.envs.pingpong.perception import Onboard
from asobi.envs.pingpong.scene import Film
from asobi.envs.pingpong.state import CAMERAS, IN_PLAY, PERIOD, SENSOR_STREAM, Scenario, Sensed
from asobi.envs.pingpong.task import ReturnTask
from asobi.envs.task import Image, World
from asobi.physics.table_tennis.racket import Racket, StoredRacket
from asobi.physics.vectors import Vec

SCREEN = 0.4  # m from the ball, within which the robot's racket could hide it, and is worth the time to draw


class Watch:
    """One row's cameras. They are not synchronised, and each has seen the empty scene as an episode begins."""

    def __init__(self, task: ReturnTask, court: Court, row: int, delays: dict[str, float]) -> None:
        self._rig = task.rig
        self._court = court
        self._row = row
        self._delays = delays
        self._views = Views(task)
        self._onboard = Onboard(task.rig)

    def reset(self, scenario: Any, key: Any) -> None:
        seeds = np.random.SeedSequence([*key.item(), SENSOR_STREAM]).generate_state(1 + len(CAMERAS)).tolist()
        self._views.reset(scenario, seeds[0])
        self._onboard.reset()
        self._due = {
            name: (seed / 2**32 - 1) / getattr(self._rig, name).rate
            for name, seed in zip(CAMERAS, seeds[1:], strict=True)
        }
        self._rackets: list[Any] = [self._court.truth["racket"].item(self._row)]

    def look(self, sensed: Any) -> None:
        """Take in the frames that have arrived, in the order of their exposures."""
        truth = self._court.truth
        now = float(truth["time"][self._row])
        in_play = truth["fate"][self._row] == IN_PLAY
        self._rackets += [truth["racket"].item(self._row)] * int(in_play)
        while in_play and (
            arrived := [(due, name) for name, due in self._due.items() if due + self._delays[name] <= now]
        ):
            time, name = min(arrived)
            self._due[name] += 1 / getattr(self._rig, name).rate
            if self._onboard.wants(name):
                ball = self._court.ball_at(self._row, time) if time >= 0 else None
                racket = self._racket(time)
                image = self._views.frame(
                    name, time, ball, racket if ball and dist(ball, racket.position) < SCREEN else None
                )
                self._onboard.see(name, time + self._rig.racket.delay, image)  # here the lag is all the cameras'
        self._onboard.report(sensed, now)

    def _racket(self, time: float) -> Racket:
        step = min(max(ceil(time / PERIOD), 0), len(self._rackets) - 1)
        position, velocity, yaw, pitch = self._rackets[step]
        return Racket(Vec(*position) + (time - step * PERIOD) * Vec(*velocity), Vec(*velocity), yaw, pitch)


class BulletWorld(World):
    best_batch = 1

    def __init__(self, task: ReturnTask) -> None:
        late = task.rig.racket.delay + task.options.latency
        delays = {name: getattr(task.rig, name).latency + late for name in CAMERAS}
        self._rig = task.rig
        self._court = Court(task, max(delays.values()))
        self.truth = self._court.truth
        self.sensed = Sensed.zeros(task.size)
        self._watches = [Watch(task, self._court, row, delays) for row in range(task.size)]
        self._film: Film | None = None

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        self._court.reset(rows)
        clear(rows, self.sensed)
        for row in rows.tolist():
            self._watches[row].reset(scenarios[row], keys[row])

    def step(self, commands: Rows[StoredRacket]) -> None:
        self._court.step(commands)
        for watch, sensed in zip(self._watches, self.sensed, strict=True):
            watch.look(sensed)

    def draw(self, row: int) -> Image:
        self._film = self._film or Film(self._rig)
        return self._film.draw(self.truth[row])

    def close(self) -> None:
        self._film = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_film": None}
