"""The go-round mode: Algorithm 1 of the tag paper."""

from math import copysign, pi, radians
from typing import Annotated

from pydantic import Field

from asobi.baselines.chase import (
    Chase,
    ChaseParameters,
    Positive,
    TagController,
    View,
    look_around,
    move_toward,
    player_in,
    tangent_target,
)
from asobi.baselines.controller import Search
from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows
from asobi.physics.geometry import Point, norm, rotate, unit


class GoRoundParameters(ChaseParameters):
    switch_distance: Annotated[Positive, Search(0.6, 4.0)] = 1.2
    """m from the player at which the chase becomes an orbit."""
    orbit_radius: Annotated[Positive, Search(0.4, 1.2)] = 0.8
    """m, Dc at first."""
    lead: Annotated[float, Field(gt=0, lt=pi), Search(0.05, 1.6)] = radians(20)
    """rad, θV."""
    retreat_rate: Annotated[Positive, Search(0.2, 10.0)] = 1.0
    """m/s at which Dc grows after the touch."""
    retreat_radius: Annotated[Positive, Search(1.0, 6.0)] = 2.0
    """m, Dc at most."""
    stop_after: Annotated[Positive, Search(0.5, 6.0)] = 6.0
    """s from the touch until the robot stops."""


class GoRoundConstants(Chase):
    switch_distance: float
    orbit_radius: float
    lead: float
    retreat_rate: float
    retreat_radius: float
    stop_after: float


class GoRoundState(Record):
    orbiting: bool
    since_touch: float  # s. As printed, the algorithm restarts this at every contact; it runs from the first


@kernel
def orbit_target(player: Point, radius: float, lead: float) -> Point:
    """C: the point on the circle round the player, `lead` radians on from Q, the one nearest the robot."""
    nearest = -radius * unit(player)
    return player + rotate(nearest, copysign(lead, player.imag))


@kernel
def _go_round(view: View, constants: GoRoundConstants, state: GoRoundState, action: Floats) -> None:
    radius = min(constants.orbit_radius + constants.retreat_rate * state.since_touch, constants.retreat_radius)
    if view.touched:
        state.since_touch += constants.period
    if state.since_touch > constants.stop_after:
        return
    if not view.tracked:
        look_around(action, view)
        return
    player = player_in(view)
    if norm(player) < constants.switch_distance:
        state.orbiting = True
    if state.orbiting:
        target = orbit_target(player, radius, constants.lead)
    else:
        target = tangent_target(view, constants.chase_radius, constants.ahead)
    move_toward(action, target, constants.steering_gain, constants.max_turn_rate)


@kernel
def _go_round_all(
    views: Rows[View], constants: Rows[GoRoundConstants], states: Rows[GoRoundState], actions: Floats
) -> None:
    for row in range(len(views)):
        _go_round(views[row], constants[0], states[row], actions[row])


class GoRound(TagController):
    parameters_type = GoRoundParameters
    constants_type = GoRoundConstants
    state_type = GoRoundState

    def _act(
        self, views: Rows[View], constants: Rows[GoRoundConstants], states: Rows[GoRoundState], actions: Floats
    ) -> None:
        _go_round_all(views, constants, states, actions)
