"""`Darumasan-v0`: the whole game, from the first chant until everybody is caught or somebody is touched."""

from collections.abc import Mapping
from math import radians
from typing import Any

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.darumasan.approach_observations import describe_trip
from asobi.envs.darumasan.judge_observations import describe_freeze
from asobi.envs.darumasan.layouts import GameAction, GameObservation
from asobi.envs.darumasan.options import GameOptions
from asobi.envs.darumasan.players import Crowd
from asobi.envs.darumasan.rules import Conduct, Docket, clear_conduct, follow_conduct, referee_freeze
from asobi.envs.darumasan.state import (
    APPROACHING,
    GATHERING,
    JUDGING,
    OBSERVER,
    OVER,
    PERIOD,
    RELEASING,
    Sensed,
    Senses,
    Settings,
    Truth,
)
from asobi.envs.darumasan.state_machine import Belief
from asobi.envs.darumasan.task import DarumasanTask
from asobi.envs.task import Outcome
from asobi.physics.geometry import norm


class Weights(Record):
    right: float
    false_out: float
    missed: float
    delay: float
    success: float
    unsafe: float
    time: float


class Match(Record):
    docket: Docket
    conduct: Conduct
    scored: int  # players, in all the freezes so far
    wrong: int
    missed: int


class Report(Outcome):
    success: bool
    false_out: bool  # in any freeze, or by calling out a target who was neither touched nor stepped away
    accuracy: float  # this and the next are shares of the players scored in all the freezes
    missed: float
    tagged: bool
    touch: bool
    collision: bool
    peak_force: float  # N
    rounds: float
    calls: float
    time: float  # s
    return_error: float  # m
    reward_right: float
    reward_false_out: float
    reward_missed: float
    reward_delay: float
    reward_success: float
    reward_unsafe: float
    reward_time: float


@kernel
def _begin(rows: Indices, matches: Rows[Match]) -> None:
    for row in rows:
        match = matches[row]
        clear_conduct(match.conduct)
        match.docket.open = False
        match.scored = match.wrong = match.missed = 0


@kernel
def _describe(
    rows: Indices, sensed: Rows[Sensed], beliefs: Rows[Belief], settings: Rows[Settings], out: Rows[GameObservation]
) -> None:
    for row in rows:
        belief = beliefs[row]
        observation = out[row]
        observation.judge.freeze.strictness = belief.bench.strictness
        if belief.phase == JUDGING:
            observation.turn.judge = 1.0
            describe_freeze(observation.judge, belief.bench, belief.steps)
        elif belief.phase == APPROACHING and belief.steps > 0:
            observation.turn.approach = 1.0
            describe_trip(observation.approach, belief.trip, belief.tracks, sensed[row].time, settings[0])


@kernel
def _is_finished(belief: Belief, crowd: Crowd, conduct: Conduct, count: int) -> bool:
    """The robot may think that it has won while somebody is still in play."""
    all_caught = True
    for index in range(OBSERVER + 1, count):
        all_caught &= crowd.minds[index].caught
    return belief.phase == OVER and (conduct.out or all_caught)


@kernel
def _score(
    truths: Rows[Truth],
    beliefs: Rows[Belief],
    crowds: Rows[Crowd],
    settings: Rows[Settings],
    all_weights: Rows[Weights],
    matches: Rows[Match],
    reports: Rows[Report],
) -> None:
    weights = all_weights[0]
    for row in range(len(reports)):
        truth = truths[row]
        belief = beliefs[row]
        match = matches[row]
        report = reports[row]
        conduct = match.conduct
        tally = match.docket.tally
        follow_conduct(conduct, belief, crowds[row], truth, settings[0])
        judged = referee_freeze(match.docket, belief, crowds[row], truth, settings[0]) and tally.scored > 0
        each = 1.0 / tally.scored if judged else 0.0
        if judged:
            match.scored += tally.scored
            match.wrong += tally.false_outs + tally.missed
            match.missed += tally.missed
            report.accuracy = 1.0 - match.wrong / match.scored
            report.missed = match.missed / match.scored
        empty_claim = belief.phase == OVER and belief.claimed and not conduct.out
        report.false_out |= empty_claim or (judged and tally.false_outs > 0)
        report.tagged |= belief.phase == RELEASING
        report.touch = conduct.touched
        report.collision = conduct.collision
        report.peak_force = conduct.peak_force
        report.rounds = belief.rounds
        report.calls = belief.calls
        report.time = truth.time
        report.return_error = norm(truth.robot.pose.position)
        clean = not (report.false_out or match.missed > 0 or conduct.unsafe)
        report.success = clean and _is_finished(belief, crowds[row], conduct, truth.count)
        report.terminated = belief.phase == OVER or conduct.unsafe

        report.reward_right = weights.right * (tally.scored - tally.false_outs - tally.missed) * each
        report.reward_false_out = weights.false_out * (tally.false_outs * each + empty_claim)
        report.reward_missed = weights.missed * tally.missed * each
        report.reward_delay = weights.delay * tally.delay * each
        report.reward_success = weights.success * report.success
        report.reward_unsafe = weights.unsafe * conduct.unsafe
        report.reward_time = weights.time * PERIOD
        report.reward = (
            report.reward_right
            + report.reward_false_out
            + report.reward_missed
            + report.reward_delay
            + report.reward_success
            + report.reward_unsafe
            + report.reward_time
        )


class GameTask(DarumasanTask):
    observation_type = GameObservation
    action_type = GameAction
    report_type = Report
    weights_type = Weights
    sparse_metrics = ("accuracy", "missed")
    self_evident = ("tagged", "rounds", "calls", "time")
    start = {"phase": GATHERING, "fan": radians(35), "astray": 0.2}  # noqa: RUF012

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        super().__init__(size, GameOptions.check(options))
        self._matches = Match.zeros(size)

    def begin(self, rows: Indices) -> None:
        _begin(rows, self._matches)

    def _describe(self, rows: Indices, sensed: Senses) -> None:
        self._repeater.call(_describe, rows, sensed.records, self.beliefs, self.settings, self.observations.records)

    def score(self, truth: Rows[Truth]) -> None:
        state = self.beliefs, self.crowds, self.settings, self._weights, self._matches
        self._repeater.call(_score, truth, *state, self.reports)
