from collections.abc import Mapping
from math import radians

from asobi.core.records import Indices, Rows
from asobi.envs.darumasan.judge_observations import fill_game_observations
from asobi.envs.darumasan.layouts import GameAction, GameObservation
from asobi.envs.darumasan.options import GameOptions
from asobi.envs.darumasan.rewards import GameReport, GameRewardWeights, GameScore, reset_game_scores, score_games
from asobi.envs.darumasan.state import GATHERING, SensedBatch, Truth
from asobi.envs.darumasan.task import DarumasanTask, StartConditions


class GameTask(DarumasanTask):
    """`Darumasan-v0`, the whole game, which lasts until everybody is caught or somebody is touched."""

    observation_type = GameObservation
    action_type = GameAction
    reports: Rows[GameReport]
    sparse_metrics = ("accuracy", "missed")
    sensed_metrics = ("tagged", "rounds", "calls", "time")
    start_conditions = StartConditions(GATHERING, max_bearing=radians(35), max_robot_offset=0.2)

    def __init__(self, size: int, options: Mapping[str, object]) -> None:
        checked = GameOptions.check(options)
        super().__init__(size, checked, GameReport.zeros(size))
        self._weights = GameRewardWeights.one(**dict(checked.reward_weights))
        self._scores = GameScore.zeros(size)

    def begin(self, rows: Indices) -> None:
        reset_game_scores(rows, self._scores)

    def _fill_observations(self, rows: Indices, sensed: SensedBatch) -> None:
        self._dispatch.call(
            fill_game_observations, rows, sensed.records, self.game_states, self.settings, self.observations.records
        )

    def score(self, truth: Rows[Truth]) -> None:
        self._dispatch.call(
            score_games, truth, self.game_states, self.crowds, self.settings, self._weights, self._scores, self.reports
        )
