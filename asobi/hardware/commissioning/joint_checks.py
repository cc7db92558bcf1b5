"""Commissioning a servo: the operator moves its limp joint by hand, and the readings must follow."""

from collections.abc import Collection, Sequence
from math import degrees, radians, remainder, tau
from typing import Any, NamedTuple

from asobi.core.errors import AsobiError
from asobi.hardware.commissioning.checks import Station
from asobi.hardware.commissioning.readings import reading

# All assumed.
ZERO_TOLERANCE = radians(10)  # by which a joint that is held in a named pose may read otherwise
LEAST_SHARE = 0.5  # of the move that is asked for, which the joint must make


class HandMove(NamedTuple):
    """A move that the operator is asked to make."""

    setting: str
    """The servo's section of the rig, such as "arms.left"."""
    request: str
    angle: float  # rad, with its sign


def check_moved(moves: Sequence[HandMove], index: int, changes: Sequence[float], proved: Collection[int] = ()) -> None:
    """Raise `AsobiError` unless joint `index` alone made its move. `changes` are in radians, for all of the joints.

    Those that are already `proved` are passed over, since they may still be falling back.
    """
    move = moves[index]
    own = changes[index]
    least = LEAST_SHARE * abs(move.angle)
    others = [other for other in range(len(moves)) if other != index and other not in proved]
    busiest = max(others, key=lambda other: abs(changes[other]), default=None)
    if busiest is not None and abs(changes[busiest]) > max(least, abs(own)):
        raise AsobiError(
            f"the servo of {moves[busiest].setting} moved the most; if you moved the right joint alone, "
            f"exchange {move.setting}.id and {moves[busiest].setting}.id"
        )
    if abs(own) < least:
        raise AsobiError(f"the servo of {move.setting} turned by only {abs(degrees(own)):.0f}°; check its id and horn")
    if own * move.angle < 0:
        raise AsobiError(f"the servo of {move.setting} counts the other way; reverse {move.setting}.sign")


def changes_between(before: Sequence[Any], after: Sequence[Any]) -> list[float]:
    """How far each joint turned, in radians. A limp servo that counts within one turn may have passed its end."""
    return [remainder(new.angle - old.angle, tau) for old, new in zip(before, after, strict=True)]


def check_zero(setting: str, error: float, tolerance: float = ZERO_TOLERANCE) -> None:
    """Raise `AsobiError` if a joint that is held in a known pose reads `error` radians away from it."""
    if abs(error) > tolerance:
        raise AsobiError(f"{setting} reads {degrees(error):+.0f}° away from where it is held; correct {setting}.offset")


def check_servos(station: Station[Any], servos: Any, zero_pose: str, moves: Sequence[HandMove]) -> str:
    """Check the id, sign and offset of each of a few `servos`. `zero_pose` asks for all of their angles to be 0."""
    with reading(servos, station.clock) as readings:
        for index, move in enumerate(moves):
            station.operator.confirm(zero_pose)
            before = readings.take()
            station.operator.confirm(move.request)
            check_moved(moves, index, changes_between(before, readings.take()))
            check_zero(move.setting, before[index].angle)
    return "each servo has its own joint, its sign and its zero"
