"""The tag paper's tangent chase (section 2.2), with which each of its three controllers begins.

Points are in the robot's frame, so the robot is the origin. The player is the nearest one.

The go-round mode: Algorithm 1 of the tag paper.

The onward and parallel modes, which the tag paper compares go-round with (section 2.2).

Both count a player who is close enough as touched, leave, and stop. They differ only in which way they leave.
"""

from math import asin, copysign, cos, pi, radians
from typing import Annotated, ClassVar

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows, Single
from asobi.physics.geometry import Point, bearing, clamp, cross, dot, norm, rotate, unit

Positive = Annotated[float, Field(gt=0)]


class ChaseParameters(Keywords):
    chase_radius: Annotated[Positive, Search(0.3, 1.5)] = 0.7
    """m, of the virtual circle whose tangent the robot follows. Assumed."""
    ahead: Annotated[float, Field(ge=0), Search(0.0, 1.0)] = 0.3
    """m either side of the robot's heading within which the player is in area A. Assumed."""
    steering_gain: Annotated[Positive, Search(1.0, 20.0)] = 6.0
    """rad/s of turn for each radian between the heading and the target. Assumed."""


class Chase(Record):
    period: float
    max_turn_rate: float
    chase_radius: float
    ahead: float
    steering_gain: float


class View(Record):
    speed: Single
    turn_rate: Single
    touched: Single
    tracked: Single
    x: Single
    y: Single
    vx: Single
    vy: Single


class TagController(Controller):
    view_type = View
    view_fields = (
        *(f"robot.{name}" for name in ("speed", "turn_rate", "touched")),
        *(f"players[0].{name}" for name in ("tracked", "x", "y", "vx", "vy")),
    )


@kernel
def player_in(view: View) -> Point:
    return complex(float(view.x), float(view.y))


@kernel
def tangent_target(view: View, radius: float, ahead: float) -> Point:
    """A point along the tangent to the circle round the player: the right one for a player on the left.

    For a player straight ahead, in area A, it is the one opposite to the way that their bearing is moving.
    """
    player = player_in(view)
    side = player.imag
    if player.real > 0.0 and abs(player.imag) < ahead:
        relative_velocity = complex(float(view.vx) - float(view.speed), float(view.vy))
        side = cross(player, relative_velocity) / dot(player, player) - view.turn_rate
    return rotate(player, -copysign(asin(min(radius / max(norm(player), 1e-9), 1.0)), side))


@kernel
def steer(action: Floats, angle: float, gain: float, max_turn_rate: float) -> None:
    """Head for a target `angle` radians to the left: at full speed when it is ahead, on the spot when abeam."""
    action[0] = max(cos(angle), 0.0)
    action[1] = clamp(gain * angle / max_turn_rate, -1.0, 1.0)


@kernel
def move_toward(action: Floats, target: Point, gain: float, max_turn_rate: float) -> None:
    steer(action, bearing(target), gain, max_turn_rate)


@kernel
def look_around(action: Floats, view: View) -> None:
    """Turn on the spot until somebody is in view. The paper's robot never loses its player, so this is ours."""
    action[1] = copysign(1.0, view.turn_rate)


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
