"""The darumasan paper's whole robot: its judge during a freeze, and its approach after "Stop!"."""

from collections.abc import Mapping
from typing import Any

from asobi.baselines.controller import Controller
from asobi.baselines.darumasan import approach
from asobi.baselines.darumasan import judge as threshold
from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows, Single
from asobi.envs.darumasan.state import MAX_PLAYERS
from asobi.envs.task import Task


class ItParameters(approach.ApproachParameters, threshold.ThresholdParameters):
    pass


class Constants(Record):
    judge: threshold.Constants
    approach: approach.Constants


class View(Record):
    approaching: Single
    judge: threshold.View
    approach: approach.View


@kernel
def _play(views: Rows[View], constants: Rows[Constants], states: Rows[approach.State], actions: Floats) -> None:
    for row in range(len(views)):
        threshold.judge(views[row].judge, constants[0].judge, actions[row])
        if views[row].approaching:
            approach.approach(views[row].approach, constants[0].approach, states[row], actions[row, MAX_PLAYERS:])
        else:
            states[row].stage = approach.GOING
            states[row].steps = 0


class It(Controller):
    parameters_type = ItParameters
    constants_type = Constants
    view_type = View
    view_fields = (
        "turn.approach",
        *(f"judge.{name}" for name in threshold.Threshold.view_fields),
        *(f"approach.{name}" for name in approach.Approach.view_fields),
    )
    state_type = approach.State

    def _constant_values(self, task: Task) -> Mapping[str, Any]:
        return dict.fromkeys(Constants.hints(), super()._constant_values(task))

    def _act(
        self, views: Rows[View], constants: Rows[Constants], states: Rows[approach.State], actions: Floats
    ) -> None:
        _play(views, constants, states, actions)
