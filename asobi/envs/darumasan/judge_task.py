from collections.abc import Mapping
from math import radians

import numpy as np

from asobi.core.records import Floats, Indices, Rows
from asobi.envs.darumasan.judge_observations import fill_judge_observations
from asobi.envs.darumasan.layouts import JudgeAction, JudgeObservation
from asobi.envs.darumasan.options import JudgeOptions
from asobi.envs.darumasan.rewards import (
    JudgeReport,
    JudgeRewardWeights,
    fill_judge_labels,
    reset_judge_scores,
    score_judges,
)
from asobi.envs.darumasan.rules import FreezeReferee
from asobi.envs.darumasan.state import JUDGING, MAX_PLAYERS, SensedBatch, Truth
from asobi.envs.darumasan.task import DarumasanTask, StartConditions


class JudgeTask(DarumasanTask):
    """`DarumasanJudge-v0`, in which an episode is one freeze."""

    observation_type = JudgeObservation
    action_type = JudgeAction
    reports: Rows[JudgeReport]
    sparse_metrics = ("accuracy", "false_out", "missed", "time_to_call")
    sensed_metrics = ("calls",)
    # The paper's experiment has players at 30 degrees to either side.
    start_conditions = StartConditions(JUDGING, max_bearing=radians(35), max_robot_offset=0.0)

    def __init__(self, size: int, options: Mapping[str, object]) -> None:
        checked = JudgeOptions.check(options)
        super().__init__(size, checked, JudgeReport.zeros(size))
        self._weights = JudgeRewardWeights.one(**dict(checked.reward_weights))
        self.referees = FreezeReferee.zeros(size)

    def begin(self, rows: Indices) -> None:
        reset_judge_scores(rows, self.scenarios, self.referees)

    def _fill_observations(self, rows: Indices, sensed: SensedBatch) -> None:
        self._dispatch.call(fill_judge_observations, rows, self.game_states, self.observations.records)

    def score(self, truth: Rows[Truth]) -> None:
        self._dispatch.call(
            score_judges,
            truth,
            self.game_states,
            self.crowds,
            self.settings,
            self._weights,
            self.referees,
            self.reports,
        )

    def labels(self) -> Floats:
        """See `asobi.envs.task.HasLabels`."""
        labels = np.zeros((self.size, MAX_PLAYERS), np.float32)
        fill_judge_labels(self.game_states, self.referees, labels)
        return labels
