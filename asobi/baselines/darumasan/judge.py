"""The "out" judgment, which is equation 1 of the darumasan paper.

A player is out if max ||P(t0) - P(t0 + t)|| > Dθ. P is the centre of the player's lidar returns, and t0 is the start of
the freeze. The observation's `centre_peak` is the left side.
"""

from typing import Annotated

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows, Single
from asobi.envs.darumasan.state import MAX_PLAYERS


class ThresholdParameters(Keywords):
    threshold: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """Dθ in metres. The paper uses 0.04 and 0.08. At 0, the observed strictness is used."""
    leniency: Annotated[float, Field(gt=0), Search(0.5, 3.0)] = 1.0
    """A factor that multiplies Dθ."""


class Constants(Record):
    threshold: float
    leniency: float


class View(Record):
    """The part of the observation that the controller reads."""

    strictness: Single
    max_displacements: Annotated[Rows[Single], MAX_PLAYERS]  # m, max ||P(t0) - P(t0 + t)|| for each player


class State(Record):
    """The judge remembers nothing, but a controller must have a state."""

    unused: bool


@kernel
def judge_players(view: View, constants: Constants, action: Floats) -> None:
    """Set the action to 1 for each player who is out by equation 1, and to -1 for the others."""
    nominal_threshold = constants.threshold if constants.threshold else float(view.strictness)
    threshold = constants.leniency * nominal_threshold
    for player in range(MAX_PLAYERS):
        is_out = view.max_displacements[player] > threshold
        action[player] = 1.0 if is_out else -1.0


@kernel
def _act_on_batch(views: Rows[View], constants: Rows[Constants], actions: Floats) -> None:
    for row in range(len(views)):
        judge_players(views[row], constants[0], actions[row])


class Threshold(Controller):
    """The policy `threshold`."""

    parameters_type = ThresholdParameters
    constants_type = Constants
    view_type = View
    view_fields = ("freeze.strictness", *(f"players[{slot}].centre_peak" for slot in range(MAX_PLAYERS)))
    state_type = State

    def _act(self, views: Rows[View], constants: Rows[Constants], states: Rows[State], actions: Floats) -> None:
        _act_on_batch(views, constants, actions)
