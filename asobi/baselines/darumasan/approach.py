"""The approach: drive to the nearest player, touch them, and return. See sections 6 and 7.1 of the darumasan paper.

The paper gives the rule for the arm. It does not say how the robot steers, so the steering is our own.
"""

from math import cos, sqrt
from typing import Annotated

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.baselines.tag import Positive
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows, Single
from asobi.envs.darumasan.state import PERIOD
from asobi.physics.geometry import clamp
from asobi.rigs.darumasan import ARM_OUT_EXTENSION, SHORTEST_EXTENSION

# The stages of an approach, in order. Every episode starts in the first.
DRIVE_TO_PLAYER, EXTEND_ARM, RETRACT_ARM, FIND_OBSERVER, DRIVE_HOME, FACE_FIELD = range(6)

# The elements of an action.
SPEED, TURN_RATE, ARM = range(3)

# All of these are assumed.
DISTANCE_TOLERANCE = 0.04  # m
BEARING_TOLERANCE = 0.15  # rad
HOME_RADIUS = 0.25  # m; this near to home, the robot has arrived as soon as home is beside it or behind it
DISTANCE_GAIN = 3.0  # m/s for each metre to go, which slows the last few centimetres


class ApproachParameters(Keywords):
    allowance: Annotated[float, Field(ge=0, le=0.2), Search(0.0, 0.2)] = 0.075
    """Metres added to the arm's goal, so that it reaches a player who bends back."""
    updates: Annotated[float, Field(ge=1), Search(5, 50)] = 50
    """How long a touch lasts, in the paper's updates of the arm's goal, which come every 0.1 s."""
    standoff: Annotated[Positive, Search(0.1, 0.3)] = 0.22
    """Metres from the retracted arm's tip to the player when the robot stops. Assumed; the paper's is under 0.3."""
    braking: Annotated[Positive, Search(0.2, 1.2)] = 0.6
    """The fraction of the base's acceleration that it uses to brake for a player, or for home. Assumed."""
    steering_gain: Annotated[Positive, Search(1.0, 8.0)] = 3.0
    """The turn rate in rad/s for each radian of heading error. Assumed."""
    courtesy: Annotated[Positive, Search(0.5, 1.2)] = 0.75
    """The robot waits this many metres from the centre of anybody who blocks its way home. Assumed."""


class Constants(Record):
    """The robot's limits and a step's seconds, followed by the `ApproachParameters`."""

    acceleration: float
    max_speed: float
    max_turn_rate: float
    max_extension: float
    period: float
    allowance: float
    updates: float
    standoff: float
    braking: float
    steering_gain: float
    courtesy: float


class View(Record):
    """The part of the observation that the controller reads, in the order of `Approach.view_fields`."""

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
    steps: int  # spent in this stage


@kernel
def arm_goal(gap: float, allowance: float) -> float:
    """The paper's L_A = L_L - L_dis, plus the allowance, in metres. The observation's `gap` is L_L - L_dis.

    The goal is kept just above the shortest extension, because anything less would leave the arm in.
    """
    return max(gap + allowance, 1.01 * SHORTEST_EXTENSION)


@kernel
def _drive_towards(action: Floats, bearing: float, distance: float, constants: Constants) -> None:
    """Turn towards `bearing`, and drive at a speed from which the robot can stop within `distance` metres."""
    stoppable_speed = sqrt(2.0 * constants.braking * constants.acceleration * max(distance, 0.0))
    alignment = max(cos(bearing), 0.0) ** 4
    speed = min(stoppable_speed, DISTANCE_GAIN * distance) * alignment
    action[SPEED] = clamp(speed / constants.max_speed, 0.0, 1.0)
    action[TURN_RATE] = clamp(constants.steering_gain * bearing / constants.max_turn_rate, -1.0, 1.0)


@kernel
def _turn_towards(action: Floats, bearing: float, constants: Constants) -> None:
    _drive_towards(action, bearing, 0.0, constants)


@kernel
def _has_reached_home(view: View) -> bool:
    distance_ahead = view.home_distance * cos(view.home_bearing)
    return distance_ahead < DISTANCE_TOLERANCE and view.home_distance < HOME_RADIUS


@kernel
def _next_stage(view: View, constants: Constants, state: State) -> int:
    stage = state.stage
    if view.returning and stage < RETRACT_ARM:
        return RETRACT_ARM
    if stage == DRIVE_TO_PLAYER and view.target_known and abs(view.target_bearing) < BEARING_TOLERANCE:
        if view.gap < constants.standoff + DISTANCE_TOLERANCE:
            return EXTEND_ARM
        if view.travel_left < DISTANCE_TOLERANCE:  # the three steps are used up
            return EXTEND_ARM if view.gap < constants.max_extension else RETRACT_ARM
    if stage == EXTEND_ARM and state.steps * constants.period > constants.updates * PERIOD - 1e-9:
        return RETRACT_ARM
    if stage == RETRACT_ARM and view.extension < ARM_OUT_EXTENSION:
        return FIND_OBSERVER
    if stage == FIND_OBSERVER and view.home_known:
        return DRIVE_HOME
    if stage == DRIVE_HOME and _has_reached_home(view):
        return FACE_FIELD
    return stage


@kernel
def step_approach(view: View, constants: Constants, state: State, action: Floats) -> None:
    """Advance one robot's stage, and fill its `action`. That starts as zeros: a stopped base and a retracted arm."""
    stage = _next_stage(view, constants, state)
    state.steps = state.steps + 1 if stage == state.stage else 1
    state.stage = stage

    if stage == DRIVE_TO_PLAYER and view.target_known:
        _drive_towards(action, view.target_bearing, view.gap - constants.standoff, constants)
    elif stage == EXTEND_ARM:
        _turn_towards(action, view.target_bearing, constants)
        action[ARM] = min(arm_goal(view.gap, constants.allowance) / constants.max_extension, 1.0)
    elif stage == FIND_OBSERVER:
        _turn_towards(action, view.home_bearing, constants)
    elif stage == DRIVE_HOME:
        free_distance = min(view.home_distance, view.clear_ahead - constants.courtesy)
        _drive_towards(action, view.home_bearing, free_distance, constants)
    elif stage == FACE_FIELD:
        _turn_towards(action, -view.heading, constants)


@kernel
def _act_on_batch(views: Rows[View], constants: Rows[Constants], states: Rows[State], actions: Floats) -> None:
    for row in range(len(views)):
        step_approach(views[row], constants[0], states[row], actions[row])


class Approach(Controller):
    """The policy `approach`."""

    parameters_type = ApproachParameters
    constants_type = Constants
    view_type = View
    view_fields = (
        "robot.heading",
        "robot.extension",
        "robot.travel_left",
        "robot.returning",
        "target.known",
        "target.bearing",
        "gap",
        "home.known",
        "home.distance",
        "home.bearing",
        "clear_ahead",
    )
    state_type = State

    def _act(self, views: Rows[View], constants: Rows[Constants], states: Rows[State], actions: Floats) -> None:
        _act_on_batch(views, constants, states, actions)
