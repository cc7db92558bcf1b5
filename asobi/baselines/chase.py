"""The tag paper's tangent chase (section 2.2), with which each of its three controllers begins.

Points are in the robot's frame, so the robot is the origin. The player is the nearest one.
"""

from math import asin, copysign, cos
from typing import Annotated

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Single
from asobi.physics.geometry import Point, bearing, clamp, cross, dot, norm, rotate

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
