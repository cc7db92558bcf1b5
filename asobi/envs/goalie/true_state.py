"""The goalie's true states, which `env.unwrapped.state()` returns. Positions are in the field's frame."""

from typing import Annotated, Any

import numpy as np

from asobi.core.layout import unbounded
from asobi.core.records import Record, Rows, Single
from asobi.envs.goalie.observations import Estimate
from asobi.envs.goalie.state import TICK, PhysicsState, Scenario, Truth
from asobi.physics.humanoid import JOINT_ROLES, JOINTS

LATEST_ARRIVAL = 10.0  # s from now, which also stands for never
_AXES = ("x", "y", "z")


class TrueBall(Record):
    x: Annotated[Single, unbounded("m")]
    y: Annotated[Single, unbounded("m")]
    vx: Annotated[Single, unbounded("m/s")]
    vy: Annotated[Single, unbounded("m/s")]
    touched: Annotated[Single, unbounded("", "1 once it has touched the robot")]


class TrueShot(Record):
    """What the ball does if the robot does not touch it."""

    crossing: Annotated[Single, unbounded("m", "the y at which its straight path meets the goal line")]
    arrival: Annotated[Single, unbounded("s", f"until it reaches the line; {LATEST_ARRIVAL:g} if it never will")]
    on_goal: Annotated[Single, unbounded("", "1 if it would go in")]
    deceleration: Annotated[Single, unbounded("m/s²", "while it rolls")]


class _SharedState(Record):
    time: Annotated[Single, unbounded("s")]
    ball: TrueBall
    shot: TrueShot
    decided: Annotated[Single, unbounded("", "1 once the robot has been told to move")]
    since_decision: Annotated[Single, unbounded("s")]
    side: Annotated[Single, unbounded("", "1 once it has dived to the left, and -1 to the right")]
    head_contact: Annotated[Single, unbounded("")]


class DecisionState(_SharedState):
    move: Annotated[Single, unbounded("", "the index of the move that it makes")]


class TrueTrunk(Record):
    position: Annotated[Rows[Annotated[Single, unbounded("m")]], _AXES]
    quaternion: Annotated[Rows[Annotated[Single, unbounded("")]], ("w", *_AXES)]
    velocity: Annotated[Rows[Annotated[Single, unbounded("m/s")]], _AXES]
    spin: Annotated[Rows[Annotated[Single, unbounded("rad/s", "in its own frame")]], _AXES]


class DiveState(_SharedState):
    trunk: TrueTrunk
    angles: Annotated[Rows[Annotated[Single, unbounded("rad")]], JOINT_ROLES]
    speeds: Annotated[Rows[Annotated[Single, unbounded("rad/s")]], JOINT_ROLES]
    payload: Annotated[Single, unbounded("kg", "added to the trunk in this episode")]
    strength: Annotated[Single, unbounded("", "a factor on the servos' torques and speeds")]
    floor_friction: Annotated[Single, unbounded("")]
    servo_delay: Annotated[Single, unbounded("s")]


def fill_shot_states(
    truths: Rows[Truth], scenarios: Rows[Scenario], estimates: Rows[Estimate], states: Rows[Any]
) -> None:
    """Fill the fields that both environments have."""
    time = truths["time"]
    states["time"] = time
    ball = states["ball"]
    ball["x"] = truths["ball"].real
    ball["y"] = truths["ball"].imag
    ball["vx"] = truths["velocity"].real
    ball["vy"] = truths["velocity"].imag
    ball["touched"] = truths["touched"]
    shots = scenarios["shot"]
    states["shot"]["crossing"] = shots["crossing"]
    states["shot"]["arrival"] = np.minimum(shots["arrival"] - time, LATEST_ARRIVAL)
    states["shot"]["on_goal"] = shots["on_goal"]
    states["shot"]["deceleration"] = shots["kick"]["rolling"]
    states["decided"] = estimates["decided"]
    states["since_decision"] = (time - estimates["decided_at"]) * estimates["decided"]
    states["side"] = truths["fall"]["side"]
    states["head_contact"] = truths["fall"]["head_contact"]


def fill_body_states(physics: Rows[PhysicsState], scenarios: Rows[Scenario], states: Rows[DiveState]) -> None:
    """Fill the fields that only GoalieDive has."""
    for name in TrueTrunk.dtype.names or ():
        states["trunk"][name] = physics["trunk"][name]
    for name in ("angles", "speeds"):
        states[name] = physics[name][:, :JOINTS]
    randomization = scenarios["randomization"]
    for name in ("payload", "strength", "floor_friction"):
        states[name] = randomization[name]
    states["servo_delay"] = randomization["delay"] * TICK
