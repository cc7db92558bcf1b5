"""Whether a wheeled base is frozen or stuck, by its odometry.

No two poses are compared for equality. A heading from an IMU, such as a TurtleBot3's, always changes a little.
"""

from dataclasses import dataclass
from math import remainder, tau

from asobi.hardware.devices.interface import BaseState

# All assumed.
_HALF_TRACK = 0.2  # m from the middle of a base to a wheel, by which a turn is weighed against travel
_LEAST_SHARE = 0.1  # of the way that its speeds claim, which a pose that is not frozen has gone


def is_frozen(before: BaseState, after: BaseState, period: float) -> bool:
    """Whether the pose has gone almost none of the way that the later speeds give in `period` seconds."""
    gone = abs(after.position - before.position) + _HALF_TRACK * _turned(before, after)
    claimed = (abs(after.speed) + _HALF_TRACK * abs(after.turn_rate)) * period
    return gone < _LEAST_SHARE * claimed


def _turned(before: BaseState, after: BaseState) -> float:
    return abs(remainder(after.heading - before.heading, tau))


@dataclass
class _Axis:
    """Travel or turning, in m or rad."""

    creep: float  # a second; a slower command need show no motion
    progress: float  # that is more than noise
    direction: int = 0  # of the command: 1, -1, or 0 if it only creeps
    since: float = 0.0  # s, when that began, or the base last made progress
    start: BaseState | None = None  # the first report since then

    def command(self, value: float, now: float) -> None:
        direction = (value >= self.creep) - (value <= -self.creep)
        if direction != self.direction:
            self.direction = direction
            self.since = now
            self.start = None

    def stalled_for(self, state: BaseState, gone: float) -> float:
        """Seconds without progress, given how far it has `gone` from `start`."""
        if gone >= self.progress:
            self.since = max(self.since, state.time)
        if gone >= self.progress or self.start is None:
            self.start = state
        return state.time - self.since if self.direction else 0.0


class StallDetector:
    """Finds a base that does not follow its commands. Travel and turning are judged apart, so neither hides the other.

    `creep` is the speed and the turn rate (m/s, rad/s) from which a command must show in the odometry. It shows once
    the base has gone or turned by `progress` (m, rad), and that must happen every `timeout` seconds.
    """

    def __init__(self, creep: tuple[float, float], progress: tuple[float, float], timeout: float) -> None:
        self._travel, self._turning = map(_Axis, creep, progress)
        self._timeout = timeout

    def command(self, speed: float, turn_rate: float, now: float) -> None:
        self._travel.command(speed, now)
        self._turning.command(turn_rate, now)

    def is_stalled(self, state: BaseState) -> bool:
        """Give it every new state."""
        distance = abs(state.position - (self._travel.start or state).position)
        angle = _turned(self._turning.start or state, state)
        return max(self._travel.stalled_for(state, distance), self._turning.stalled_for(state, angle)) > self._timeout
