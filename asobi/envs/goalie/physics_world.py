"""The worlds in which the real motions run, and GoalieDive's fast one, which is MuJoCo."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from asobi.core.kernel import Repeater, kernel
from asobi.core.random_streams import Key, Stream
from asobi.core.records import Indices, Rows
from asobi.envs.goalie.engine import Engine
from asobi.envs.goalie.mujoco_engine import MujocoEngine
from asobi.envs.goalie.scene import Constants, Player, tell
from asobi.envs.goalie.sensor_model import Eye, eye_of, feel, look, open_senses
from asobi.envs.goalie.state import HOLD, JOINT_TICKS, RIGHT, TICK, Command, Scenario, Sensed, State, Truth
from asobi.envs.goalie.task import Keeping
from asobi.envs.task import Image, World
from asobi.physics.humanoid import Motion, play


@kernel
def _pass_on(
    rows: Indices,
    commands: Rows[Command],
    motions: Rows[Motion],
    constants: Rows[Constants],
    players: Rows[Player],
    moved: Indices,
) -> None:
    """Give the servos their goals, when they are due. `moved` counts the ticks since the decision."""
    for row in rows:
        command = commands[row]
        if command.moving and moved[row] % JOINT_TICKS == 0:
            if command.move != HOLD:
                command.limp = play(motions[command.move], moved[row] * TICK, command.move == RIGHT, command.goals)
            tell(players[row], constants[0], command.goals, command.limp)
        moved[row] += command.moving


@kernel
def _feel_all(
    rows: Indices, truths: Rows[Truth], states: Rows[State], noise: float, streams: Rows[Stream], senses: Rows[Sensed]
) -> None:
    for row in rows:
        senses[row].time = truths[row].time
        feel(senses[row], states[row], noise, streams[row])


@kernel
def _look_all(
    rows: Indices, eyes: Rows[Eye], scenarios: Rows[Scenario], streams: Rows[Stream], senses: Rows[Sensed]
) -> None:
    for row in rows:
        look(senses[row], eyes[0], scenarios[row], streams[row])


class PhysicalWorld(World):
    engine_type: ClassVar[type[Engine]]

    def __init__(self, task: Keeping) -> None:
        self._task = task
        self._repeater = Repeater()
        self.scene = task.rehearsal.scene(self.engine_type, task.size)
        self.truth = self.scene.truth
        self.sensed = Sensed.zeros(task.size)
        self._streams = Stream.zeros(task.size)
        self._moved = np.zeros(task.size, np.int64)
        self._rows = np.arange(task.size)

    @abstractmethod
    def _look(self, rows: Indices) -> None:
        """Put the newest sighting in `sensed`."""

    def _tick(self, rows: Indices) -> None:
        self.scene.tick(rows)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        self.scene.reset(rows, scenarios)
        self._moved[rows] = 0
        open_senses(rows, keys, self._streams, self.sensed)
        self._sense(rows)

    def step(self, commands: Rows[Command]) -> None:
        scene = self.scene
        motions = self._task.rehearsal.motions
        over = self._task.all_reports["terminated"]
        rows = np.flatnonzero(~over) if over.any() else self._rows
        for _ in range(round(self._task.control_period / TICK)):
            self._repeater.call(_pass_on, rows, commands, motions, scene.constants, scene.players, self._moved)
            self._tick(rows)
        scene.measure_reach()
        self._sense(rows)

    def _sense(self, rows: Indices) -> None:
        noise = self._task.options.noise
        self._repeater.call(_feel_all, rows, self.truth, self.scene.states, noise, self._streams, self.sensed)
        self._look(rows)

    def draw(self, row: int) -> Image:
        state: Any = self.scene.states[row]
        return self._task.draw(row, self.truth, state)

    def close(self) -> None:
        self.scene.engine.close()


class MujocoWorld(PhysicalWorld):
    engine_type = MujocoEngine

    def __init__(self, task: Keeping) -> None:
        super().__init__(task)
        self._eye = eye_of(task)

    def _look(self, rows: Indices) -> None:
        self._repeater.call(_look_all, rows, self._eye, self._task.scenarios, self._streams, self.sensed)
