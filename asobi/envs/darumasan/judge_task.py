"""`DarumasanJudge-v0`: one freeze."""

from collections.abc import Mapping
from math import inf, radians
from typing import Any

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.darumasan.judge_observations import describe_freeze
from asobi.envs.darumasan.layouts import JudgeAction, JudgeObservation
from asobi.envs.darumasan.options import JudgeOptions
from asobi.envs.darumasan.players import Crowd
from asobi.envs.darumasan.rules import Docket, open_docket, referee_freeze
from asobi.envs.darumasan.state import FREEZE_SCANS, JUDGING, MAX_PLAYERS, OVER, Scenario, Senses, Settings, Truth
from asobi.envs.darumasan.state_machine import Belief
from asobi.envs.darumasan.task import DarumasanTask
from asobi.envs.task import Outcome

# What it costs a pupil not to call somebody who is out, and to call somebody who is not.
# Until the last step it can wait, so a false call costs far more than a late one.
EARLIER = (0.1, -4.0)
AT_LAST = (6.0, -9.0)


class Weights(Record):
    right: float
    false_out: float
    missed: float
    delay: float


class Report(Outcome):
    success: bool
    accuracy: float  # this and the next two are shares of the scored players
    false_out: float
    missed: float
    time_to_call: float  # s
    calls: float
    reward_right: float
    reward_false_out: float
    reward_missed: float
    reward_delay: float


@kernel
def _begin(rows: Indices, scenarios: Rows[Scenario], dockets: Rows[Docket]) -> None:
    for row in rows:
        open_docket(dockets[row], scenarios[row].people, scenarios[row].count)


@kernel
def _describe(rows: Indices, beliefs: Rows[Belief], out: Rows[JudgeObservation]) -> None:
    for row in rows:
        belief = beliefs[row]
        describe_freeze(out[row], belief.bench, FREEZE_SCANS if belief.phase == OVER else belief.steps)


@kernel
def _score(
    truths: Rows[Truth],
    beliefs: Rows[Belief],
    crowds: Rows[Crowd],
    settings: Rows[Settings],
    all_weights: Rows[Weights],
    dockets: Rows[Docket],
    reports: Rows[Report],
) -> None:
    weights = all_weights[0]
    for row in range(len(reports)):
        report = reports[row]
        tally = dockets[row].tally
        ended = referee_freeze(dockets[row], beliefs[row], crowds[row], truths[row], settings[0])
        each = 1.0 / tally.scored if ended and tally.scored else 0.0
        right = tally.scored - tally.false_outs - tally.missed
        if each:
            report.accuracy = right * each
            report.false_out = tally.false_outs * each
            report.missed = tally.missed * each
            report.success = right == tally.scored
        if ended and tally.rightly_out:
            report.time_to_call = tally.delay / tally.rightly_out
        report.calls = beliefs[row].calls
        report.terminated = beliefs[row].phase == OVER
        report.reward_right = weights.right * right * each
        report.reward_false_out = weights.false_out * tally.false_outs * each
        report.reward_missed = weights.missed * tally.missed * each
        report.reward_delay = weights.delay * tally.delay * each
        report.reward = report.reward_right + report.reward_false_out + report.reward_missed + report.reward_delay


@kernel
def _answer(beliefs: Rows[Belief], dockets: Rows[Docket], labels: Floats) -> None:
    for row in range(len(dockets)):
        docket = dockets[row]
        last = beliefs[row].steps >= FREEZE_SCANS
        for slot in range(MAX_PLAYERS):
            if docket.meant[slot] >= 0:
                out = docket.cases[docket.meant[slot]].out_at < inf
                labels[row, slot] = (AT_LAST if last else EARLIER)[0 if out else 1]


class JudgeTask(DarumasanTask):
    observation_type = JudgeObservation
    action_type = JudgeAction
    report_type = Report
    weights_type = Weights
    sparse_metrics = ("accuracy", "false_out", "missed", "time_to_call")
    self_evident = ("calls",)
    # The paper's experiment has players at 30 degrees either side.
    start = {"phase": JUDGING, "fan": radians(35), "astray": 0.0}  # noqa: RUF012

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        super().__init__(size, JudgeOptions.check(options))
        self.dockets = Docket.zeros(size)

    def begin(self, rows: Indices) -> None:
        _begin(rows, self.scenarios, self.dockets)

    def _describe(self, rows: Indices, sensed: Senses) -> None:
        self._repeater.call(_describe, rows, self.beliefs, self.observations.records)

    def labels(self) -> Floats:
        """See `asobi.envs.task.HasLabels`."""
        answers = np.zeros((self.size, MAX_PLAYERS), np.float32)
        _answer(self.beliefs, self.dockets, answers)
        return answers

    def score(self, truth: Rows[Truth]) -> None:
        state = self.beliefs, self.crowds, self.settings, self._weights, self.dockets
        self._repeater.call(_score, truth, *state, self.reports)
