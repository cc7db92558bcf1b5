"""The "out" judgment: equation 1 of the darumasan paper."""

from typing import Annotated

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows, Single
from asobi.envs.darumasan.state import MAX_PLAYERS


class ThresholdParameters(Keywords):
    threshold: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """m, Dθ. The paper's are 0.04 and 0.08. At 0 it is the observed strictness."""
    leniency: Annotated[float, Field(gt=0), Search(0.5, 3.0)] = 1.0
    """A factor on Dθ."""


class Constants(Record):
    threshold: float
    leniency: float


class View(Record):
    strictness: Single
    peaks: Annotated[Rows[Single], MAX_PLAYERS]  # max ||P(t0) - P(t0 + t)|| of each player


class State(Record):
    unused: bool


@kernel
def judge(view: View, constants: Constants, action: Floats) -> None:
    threshold = constants.leniency * (constants.threshold if constants.threshold else float(view.strictness))
    for player in range(MAX_PLAYERS):
        action[player] = 1.0 if view.peaks[player] > threshold else -1.0


@kernel
def _judge_all(views: Rows[View], constants: Rows[Constants], actions: Floats) -> None:
    for row in range(len(views)):
        judge(views[row], constants[0], actions[row])


class Threshold(Controller):
    parameters_type = ThresholdParameters
    constants_type = Constants
    view_type = View
    view_fields = ("freeze.strictness", *(f"players[{slot}].centre_peak" for slot in range(MAX_PLAYERS)))
    state_type = State

    def _act(self, views: Rows[View], constants: Rows[Constants], states: Rows[State], actions: Floats) -> None:
        _judge_all(views, constants, actions)
