"""Moving to the nearest player, touching them and returning: sections 6 and 7.1 of the darumasan paper.

The paper gives the arm's rule. It does not say how the robot steers, so that is ours.
"""

from math import cos, sqrt
from typing import Annotated

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.baselines.tag import Positive
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows, Single
from asobi.physics.geometry import clamp
from asobi.rigs.darumasan import ARM_OUT, SHORTEST_EXTENSION

GOING, TOUCHING, RETRACTING, SEEKING, RETURNING, FACING = range(6)

# All assumed.
THERE = 0.04  # m
AIMED = 0.15  # rad
PASSED = 0.25  # m from home, within which it is reached once it lies abeam


class ApproachParameters(Keywords):
    allowance: Annotated[float, Field(ge=0, le=0.2), Search(0.0, 0.2)] = 0.075
    """m added to the arm's goal, for a player who bends back."""
    updates: Annotated[float, Field(ge=1), Search(5, 50)] = 50
    """Of the arm's goal, one each 0.1 s."""
    standoff: Annotated[Positive, Search(0.1, 0.3)] = 0.22
    """m from the drawn-in tip to the player at which the robot stops. Assumed; the paper's is under 0.3."""
    braking: Annotated[Positive, Search(0.2, 1.2)] = 0.6
    """The share of the base's acceleration with which it slows for a player, or for home. Assumed."""
    steering_gain: Annotated[Positive, Search(1.0, 8.0)] = 3.0
    """rad/s of turn for each radian off course. Assumed."""
    courtesy: Annotated[Positive, Search(0.5, 1.2)] = 0.75
    """m from the centre of anybody in its way home at which it waits. Assumed."""


class Constants(Record):
    acceleration: float
    max_speed: float
    max_turn_rate: float
    max_extension: float
    allowance: float
    updates: float
    standoff: float
    braking: float
    steering_gain: float
    courtesy: float


class View(Record):
    heading: Single
    extension: Single
    travel_left: Single
    returning: Single
    target_known: Single
    target_bearing: Single
    gap: Single
    home_known: Single
    home_distance: Single
    home_bearing: Single
    clear_ahead: Single


class State(Record):
    stage: int
    steps: int  # in it


@kernel
def _go(action: Floats, bearing: float, distance: float, constants: Constants) -> None:
    """Turn towards a place, and drive so as to stop after `distance`."""
    speed = (
        min(sqrt(2.0 * constants.braking * constants.acceleration * max(distance, 0.0)), 3.0 * distance)
        * max(cos(bearing), 0.0) ** 4
    )
    action[0] = clamp(speed / constants.max_speed, 0.0, 1.0)
    action[1] = clamp(constants.steering_gain * bearing / constants.max_turn_rate, -1.0, 1.0)


@kernel
def _next_stage(view: View, constants: Constants, state: State) -> int:
    stage = state.stage
    if view.returning and stage < RETRACTING:
        return RETRACTING
    if stage == GOING and view.target_known and abs(view.target_bearing) < AIMED:
        if view.gap < constants.standoff + THERE:
            return TOUCHING
        if view.travel_left < THERE:
            return TOUCHING if view.gap < constants.max_extension else RETRACTING
    if stage == TOUCHING and state.steps >= constants.updates:
        return RETRACTING
    if stage == RETRACTING and view.extension < ARM_OUT:
        return SEEKING
    if stage == SEEKING and view.home_known:
        return RETURNING
    if stage == RETURNING and view.home_distance * cos(view.home_bearing) < THERE and view.home_distance < PASSED:
        return FACING
    return stage


@kernel
def approach(view: View, constants: Constants, state: State, action: Floats) -> None:
    stage = _next_stage(view, constants, state)
    state.stage, state.steps = stage, state.steps + 1 if stage == state.stage else 1
    if stage == GOING and view.target_known:
        _go(action, view.target_bearing, view.gap - constants.standoff, constants)
    elif stage == TOUCHING:
        _go(action, view.target_bearing, 0.0, constants)
        reach = max(view.gap + constants.allowance, 1.01 * SHORTEST_EXTENSION)  # L_A = L_L - L_dis, and the allowance
        action[2] = min(reach / constants.max_extension, 1.0)
    elif stage == SEEKING:
        _go(action, view.home_bearing, 0.0, constants)
    elif stage == RETURNING:
        _go(action, view.home_bearing, min(view.home_distance, view.clear_ahead - constants.courtesy), constants)
    elif stage == FACING:
        _go(action, -view.heading, 0.0, constants)


@kernel
def _approach_all(views: Rows[View], constants: Rows[Constants], states: Rows[State], actions: Floats) -> None:
    for row in range(len(views)):
        approach(views[row], constants[0], states[row], actions[row])


class Approach(Controller):
    parameters_type = ApproachParameters
    constants_type = Constants
    view_type = View
    view_fields = (
        *(f"robot.{name}" for name in ("heading", "extension", "travel_left", "returning")),
        *("target.known", "target.bearing", "gap", "home.known", "home.distance", "home.bearing", "clear_ahead"),
    )
    state_type = State

    def _act(self, views: Rows[View], constants: Rows[Constants], states: Rows[State], actions: Floats) -> None:
        _approach_all(views, constants, states, actions)
