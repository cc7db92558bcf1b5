"""Commissioning a servo: the operator moves its limp joint by hand, and the readings must follow."""

from collections.abc import Collection, Sequence
from math import degrees, radians, remainder, tau
from typing import NamedTuple

from asobi.core.errors import AsobiError
from asobi.hardware.commissioning.checks import CheckContext
from asobi.hardware.commissioning.polling import poll_device
from asobi.hardware.devices.interface import JointsDevice, JointState

# All assumed.
ZERO_TOLERANCE = radians(10)  # by which the reading of a joint that is held in a named pose may differ from that pose
MIN_MOVE_SHARE = 0.5  # of the move that is asked for, which the joint must make


class HandMove(NamedTuple):
    """A move of one joint that the operator is asked to make."""

    setting: str
    """The servo's section of the rig, such as "arms.left"."""
    request: str
    angle: float  # rad, with its sign


def check_servos(context: CheckContext, servos: JointsDevice, zero_request: str, moves: Sequence[HandMove]) -> str:
    """Check the id, the sign and the offset of each of a few servos, and close them.

    `zero_request` asks the operator for the pose in which all of their angles are 0. `moves` has one for each servo.
    """
    with poll_device(servos, context.clock) as poller:
        for index, move in enumerate(moves):
            context.operator.confirm(zero_request)
            before = poller.next_reading()
            context.operator.confirm(move.request)
            check_moved(moves, index, changes_between(before, poller.next_reading()))
            check_zero(move.setting, before[index].angle)
    return "each servo has its own joint, its sign and its zero"


def check_moved(moves: Sequence[HandMove], index: int, changes: Sequence[float], proved: Collection[int] = ()) -> None:
    """Raise `AsobiError` unless one joint, and no other, made its move.

    Args:
        moves: The move of each joint.
        index: The joint that the operator was asked to move.
        changes: The radians by which each joint turned.
        proved: The joints that have already passed. They are ignored, since they may still be falling back.
    """
    move = moves[index]
    change = changes[index]
    min_change = MIN_MOVE_SHARE * abs(move.angle)
    others = [other for other in range(len(moves)) if other != index and other not in proved]
    most_moved = max(others, key=lambda other: abs(changes[other]), default=None)
    if most_moved is not None and abs(changes[most_moved]) > max(min_change, abs(change)):
        raise AsobiError(
            f"the servo of {moves[most_moved].setting} moved the most; if you moved the right joint alone, "
            f"exchange {move.setting}.id and {moves[most_moved].setting}.id"
        )
    if abs(change) < min_change:
        raise AsobiError(
            f"the servo of {move.setting} turned by only {abs(degrees(change)):.0f}°; check its id and horn"
        )
    if change * move.angle < 0:
        raise AsobiError(f"the servo of {move.setting} counts the other way; reverse {move.setting}.sign")


def changes_between(before: Sequence[JointState], after: Sequence[JointState]) -> list[float]:
    """How far each joint turned, in radians. A limp servo that counts within one turn may have wrapped around."""
    return [remainder(new.angle - old.angle, tau) for old, new in zip(before, after, strict=True)]


def check_zero(setting: str, error: float, tolerance: float = ZERO_TOLERANCE) -> None:
    """Raise `AsobiError` if a joint that is held in a known pose reads too far from it. Angles are in radians."""
    if abs(error) > tolerance:
        raise AsobiError(f"{setting} reads {degrees(error):+.0f}° away from where it is held; correct {setting}.offset")
