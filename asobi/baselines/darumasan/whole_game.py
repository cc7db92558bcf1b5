"""The darumasan paper's complete robot, which runs its judge during a freeze and its approach after "Stop!"."""

from collections.abc import Mapping

from asobi.baselines.controller import Controller
from asobi.baselines.darumasan import approach, judge
from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows, Single
from asobi.envs.darumasan.state import MAX_PLAYERS
from asobi.envs.task import Task


class WholeGameParameters(approach.ApproachParameters, judge.ThresholdParameters):
    """The parameters of both controllers."""


class Constants(Record):
    judge: judge.Constants
    approach: approach.Constants


class View(Record):
    approaching: Single
    judge: judge.View
    approach: approach.View


@kernel
def _act_on_batch(views: Rows[View], constants: Rows[Constants], states: Rows[approach.State], actions: Floats) -> None:
    """An action has the judge's number for each player, followed by the approach's numbers."""
    for row in range(len(views)):
        view = views[row]
        state = states[row]
        judge.judge_players(view.judge, constants[0].judge, actions[row])
        if view.approaching:
            approach.step_approach(view.approach, constants[0].approach, state, actions[row, MAX_PLAYERS:])
        else:
            state.stage = approach.DRIVE_TO_PLAYER
            state.steps = 0


class WholeGame(Controller):
    """The policy `it`, which is named after the robot's role in the game."""

    parameters_type = WholeGameParameters
    constants_type = Constants
    view_type = View
    view_fields = (
        "turn.approach",
        *(f"judge.{name}" for name in judge.Threshold.view_fields),
        *(f"approach.{name}" for name in approach.Approach.view_fields),
    )
    state_type = approach.State

    def _constant_values(self, task: Task) -> Mapping[str, object]:
        """Each of the two nested records picks its own fields from the same values."""
        values = super()._constant_values(task)
        return {"judge": values, "approach": values}

    def _act(
        self, views: Rows[View], constants: Rows[Constants], states: Rows[approach.State], actions: Floats
    ) -> None:
        _act_on_batch(views, constants, states, actions)
