"""The onward and parallel modes, which the tag paper compares go-round with (section 2.2).

Both count a player who is close enough as touched, leave, and stop. They differ only in which way they leave.
"""

from math import copysign
from typing import ClassVar

from asobi.baselines.chase import (
    Chase,
    ChaseParameters,
    Positive,
    TagController,
    View,
    look_around,
    move_toward,
    player_in,
    steer,
    tangent_target,
)
from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows
from asobi.physics.geometry import Point, bearing, norm


class AwayParameters(ChaseParameters):
    leave_distance: Positive = 1.0
    """m from the player at which they count as touched."""
    leave_time: Positive = 2.0
    """s for which the robot then drives away. The paper gives it for onward; it is assumed for parallel."""
    passing_radius: Positive = 0.8
    """m, r in equation 1. Assumed to be the arms' reach."""


class AwayConstants(Chase):
    leave_distance: float
    leave_time: float
    passing_radius: float


class AwayState(Record):
    leaving: bool
    since_leaving: float  # s
    turn_left: float  # rad still to turn


@kernel
def departure_angle(player: Point, radius: float) -> float:
    """θW of equation 1: the direction to the player from the nearer of the two points `radius` to either side.

    With θL and θR taken from the line that joins those points, θL - 90° and 90° - θR are just that direction.
    """
    return bearing(player - complex(0.0, copysign(radius, player.imag)))


@kernel
def _touch_and_away(view: View, constants: AwayConstants, parallel: bool, state: AwayState, action: Floats) -> None:
    if state.leaving:
        state.since_leaving += constants.period
        state.turn_left -= view.turn_rate * constants.period
    elif not view.tracked:
        look_around(action, view)
    elif norm(player_in(view)) >= constants.leave_distance:
        target = tangent_target(view, constants.chase_radius, constants.ahead)
        move_toward(action, target, constants.steering_gain, constants.max_turn_rate)
    else:
        state.leaving = True
        state.turn_left = departure_angle(player_in(view), constants.passing_radius)
    if state.leaving and state.since_leaving < constants.leave_time - 1e-9:
        steer(action, state.turn_left if parallel else 0.0, constants.steering_gain, constants.max_turn_rate)


@kernel
def _touch_and_away_all(
    views: Rows[View], constants: Rows[AwayConstants], parallel: bool, states: Rows[AwayState], actions: Floats
) -> None:
    for row in range(len(views)):
        _touch_and_away(views[row], constants[0], parallel, states[row], actions[row])


class Onward(TagController):
    parameters_type = AwayParameters
    constants_type = AwayConstants
    state_type = AwayState
    _parallel: ClassVar[bool] = False

    def _act(self, views: Rows[View], constants: Rows[AwayConstants], states: Rows[AwayState], actions: Floats) -> None:
        _touch_and_away_all(views, constants, self._parallel, states, actions)


class Parallel(Onward):
    _parallel = True
