from collections.abc import Mapping
from math import radians

from asobi.core.records import Indices, Rows
from asobi.envs.darumasan.judge_observations import fill_approach_observations
from asobi.envs.darumasan.layouts import ApproachAction, ApproachObservation
from asobi.envs.darumasan.options import ApproachOptions
from asobi.envs.darumasan.rewards import (
    ApproachReport,
    ApproachRewardWeights,
    ApproachScore,
    reset_approach_scores,
    score_approaches,
)
from asobi.envs.darumasan.state import APPROACHING, SensedBatch, Truth
from asobi.envs.darumasan.task import DarumasanTask, StartConditions


class ApproachTask(DarumasanTask):
    """`DarumasanApproach-v0`, in which an episode lasts from "Stop!" until the robot is home again."""

    observation_type = ApproachObservation
    action_type = ApproachAction
    reports: Rows[ApproachReport]
    sensed_metrics = ("time",)
    # The robot starts so far from the observer's spot that odometry alone often cannot bring it there.
    start_conditions = StartConditions(APPROACHING, max_bearing=radians(55), max_robot_offset=0.4)

    def __init__(self, size: int, options: Mapping[str, object]) -> None:
        checked = ApproachOptions.check(options)
        super().__init__(size, checked, ApproachReport.zeros(size))
        self._weights = ApproachRewardWeights.one(**dict(checked.reward_weights))
        self._scores = ApproachScore.zeros(size)

    def begin(self, rows: Indices) -> None:
        reset_approach_scores(rows, self.scenarios, self.crowds, self.settings, self._scores)

    def _fill_observations(self, rows: Indices, sensed: SensedBatch) -> None:
        self._dispatch.call(
            fill_approach_observations, rows, sensed.records, self.game_states, self.settings, self.observations.records
        )

    def score(self, truth: Rows[Truth]) -> None:
        self._dispatch.call(
            score_approaches,
            truth,
            self.game_states,
            self.crowds,
            self.settings,
            self._weights,
            self._scores,
            self.reports,
        )
