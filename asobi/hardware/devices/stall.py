"""Detects from its odometry that a wheeled base is frozen or stuck.

Poses are never compared for equality, because a heading from an IMU, such as a TurtleBot3's, always changes a little.
"""

from dataclasses import dataclass
from math import remainder, tau

from asobi.hardware.devices.interface import BaseState

# Both are assumed.
_HALF_TRACK = 0.2  # m from the middle of a base to a wheel, which converts a turn into a distance
_MIN_MOVED_FRACTION = 0.1  # of the distance that the reported speeds imply; a pose that moves less is frozen


def is_frozen(before: BaseState, after: BaseState, period: float) -> bool:
    """Whether the pose has moved far less than the speeds of `after` would move it in `period` seconds."""
    moved = abs(after.position - before.position) + _HALF_TRACK * _angle_turned(before, after)
    expected = (abs(after.speed) + _HALF_TRACK * abs(after.turn_rate)) * period
    return moved < _MIN_MOVED_FRACTION * expected


def _angle_turned(before: BaseState, after: BaseState) -> float:
    return abs(remainder(after.heading - before.heading, tau))


@dataclass
class _Axis:
    """The progress of one kind of motion: travel in metres, or turning in radians."""

    min_command: float  # m/s or rad/s; a slower command need not show in the odometry
    min_progress: float  # m or rad; a smaller movement may be noise
    direction: int = 0  # the sign of the command, or 0 if it is slower than `min_command`
    since: float = 0.0  # s, when the direction last changed or the base last made progress
    start: BaseState | None = None  # the first report since then

    def command(self, speed: float, now: float) -> None:
        direction = (speed >= self.min_command) - (speed <= -self.min_command)
        if direction != self.direction:
            self.direction = direction
            self.since = now
            self.start = None

    def stalled_for(self, state: BaseState, moved: float) -> float:
        """Return the seconds without progress. `moved` is how far `state` is from `start`."""
        if moved >= self.min_progress:
            self.since = max(self.since, state.time)
        if moved >= self.min_progress or self.start is None:
            self.start = state
        return state.time - self.since if self.direction else 0.0


class StallDetector:
    """Detects a base that does not follow its commands. Travel and turning are checked separately.

    Args:
        min_command: The speed (m/s) and the turn rate (rad/s) from which a command must show in the odometry.
        min_progress: The distance (m) and the angle (rad) that count as movement.
        timeout: The base must move by that much every `timeout` seconds.
    """

    def __init__(self, min_command: tuple[float, float], min_progress: tuple[float, float], timeout: float) -> None:
        self._travel = _Axis(min_command[0], min_progress[0])
        self._turning = _Axis(min_command[1], min_progress[1])
        self._timeout = timeout

    def command(self, speed: float, turn_rate: float, now: float) -> None:
        """Record a command that was sent to the base."""
        self._travel.command(speed, now)
        self._turning.command(turn_rate, now)

    def is_stalled(self, state: BaseState) -> bool:
        """Whether the base has made no progress for longer than the time-out. Call this with every new state."""
        distance = abs(state.position - (self._travel.start or state).position)
        angle = _angle_turned(self._turning.start or state, state)
        return max(self._travel.stalled_for(state, distance), self._turning.stalled_for(state, angle)) > self._timeout
