"""`PingPong-v0`: one ball, to be returned to a given spot with a given speed and spin."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from asobi.core.kernel import Repeater
from asobi.core.layout import Buffer, Layout
from asobi.core.random_streams import Key
from asobi.core.records import Floats, Indices, Rows, clear
from asobi.envs.pingpong import rules, scenario
from asobi.envs.pingpong.layouts import Action, Observation, mirrored
from asobi.envs.pingpong.measured_balls import read_balls
from asobi.envs.pingpong.observations import Belief, watch
from asobi.envs.pingpong.options import ReturnOptions
from asobi.envs.pingpong.scenario import families_of
from asobi.envs.pingpong.state import PERIOD, Report, Scenario, Sensed, Settings, Truth
from asobi.envs.task import Image, RowCounts
from asobi.physics.table_tennis.ball import NOMINAL, StoredBall
from asobi.physics.table_tennis.racket import StoredRacket

DECISIVE, IDLE = 0.06, 0.04  # s before the hit in which actions matter most, and the share that they matter long before


class ReturnTask:
    """See `asobi.envs.task.Task`."""

    control_period = PERIOD
    observation_layout = Layout(Observation)
    action_layout = Layout(Action)
    sparse_metrics = ("landing_error", "speed_error", "spin_error")
    mirrored = staticmethod(mirrored)

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        self.size = size
        self.options = ReturnOptions.check(options)
        self.rig = rig = self.options.rig
        self.reach = rig.racket.reach()
        self.limits = {name: getattr(rig.racket, name) for name in ("max_speed", "max_tilt")}
        self.latency = max(rig.left.latency, rig.right.latency) + rig.racket.delay + self.options.latency
        values = self.options.model_dump()
        spans = {name: dict(zip(("low", "high"), one, strict=True)) for name, one in values.items() if "target" in name}
        error = max(self.options.noise, 0.25) * rig.ball.error
        self.settings = Settings.one(**values | spans | {"error": error, "latency": self.latency})
        self._families = families_of(self.options.level)
        self._recorded = StoredBall.zeros(0)
        if self.options.balls:
            self._recorded, illegal = read_balls(self.options.balls)
            self.row_counts = {"balls": RowCounts(len(self._recorded) + illegal, illegal, "not legal incoming balls")}
        self.observations = Buffer.zeros(self.observation_layout, size)
        self.scenarios = Scenario.zeros(size)
        self.commands = StoredRacket.zeros(size)
        self.reports = Report.zeros(size)
        self.beliefs = Belief.zeros(size)
        self._repeater = Repeater()

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[Scenario]:
        scenario.draw(rows, keys, self.settings, self._families, self._recorded, self.scenarios)
        clear(rows, self.beliefs, self.reports)
        rules.begin(rows, self.reach, self.commands, self.reports)
        return self.scenarios

    def command(self, actions: Floats) -> Rows[StoredRacket]:
        self._repeater.call(rules.steer, actions, self.reach, self.commands)
        return self.commands

    def observe(self, rows: Indices, sensed: Rows[Sensed]) -> None:
        known = self.commands, self.scenarios, self.settings, self.reach
        self._repeater.call(watch, rows, sensed, *known, self.beliefs, self.observations.records)

    def score(self, truth: Rows[Truth]) -> None:
        self._repeater.call(rules.score, truth, self.scenarios, self.settings, self.reports)

    def privileged_observations(self, truth: Rows[Truth]) -> tuple[Floats, Floats]:
        """For `--algo supervised`: the observations with the true `ball`, and how much each next action matters."""
        shown = Buffer(Observation, self.observations.flat.copy())
        ball = shown.records["ball"]
        meeting = shown.records["meeting"]
        for part in ("position", "velocity", "spin"):
            ball[part] = structured_to_unstructured(truth["ball"][part]) * ball["tracked"][:, None]
        ball["bounces"] = truth["bounces"]
        ball["drag"] = self.scenarios["materials"][:, 0] / NOMINAL.drag
        soon = meeting["due"] * np.exp(-np.maximum(meeting["time"], 0) / DECISIVE)
        return shown.flat, (IDLE + (1 - IDLE) * soon) * ~truth["hit"]

    def draw(self, row: int, truth: Any) -> Image:
        from asobi.envs.pingpong.render_2d import picture  # OpenCV loads only when a picture is wanted

        return picture(self, row, truth[row])
