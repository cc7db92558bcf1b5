"""Where the racket has been told to be, and when. Every course ends in a standstill inside the workspace."""

from bisect import bisect_left, bisect_right
from math import ceil, sqrt

import numpy as np
from numpy.typing import NDArray

from asobi.envs.pingpong.state import CONTROL_PERIOD
from asobi.physics.table_tennis.racket import Racket, interpolate_racket
from asobi.physics.vectors import Vec

Waypoint = tuple[float, Racket]

_GRAIN = 1e-4  # s between two waypoints, at least
_KEPT = 64  # waypoints


def axes(racket: Racket) -> tuple[float, ...]:
    return (*racket.position, racket.yaw, racket.pitch)


def braking(time: float, racket: Racket, acceleration: float) -> list[Waypoint]:
    """What follows a waypoint. Each axis brakes on its own, as `steered` has left room for, and the tilts hold."""
    durations = [_GRAIN * ceil(abs(speed) * sqrt(3) / acceleration / _GRAIN) for speed in racket.velocity]
    waypoints = []
    for since in sorted({*durations, max(durations) + CONTROL_PERIOD} - {0.0}):
        shares = [min(since / duration, 1.0) if duration else 1.0 for duration in durations]
        ways = zip(racket.velocity, shares, durations, strict=True)
        moved, velocity = zip(*((v * s * whole * (1 - s / 2), v * (1 - s)) for v, s, whole in ways), strict=True)
        waypoints.append((time + since, Racket(racket.position + Vec(*moved), Vec(*velocity), *racket[2:])))
    return waypoints


class Course:
    def __init__(self, time: float, racket: Racket) -> None:
        """`racket` is at rest."""
        self._waypoints = [(time, racket)]

    @property
    def end(self) -> float:
        return self._waypoints[-1][0]

    def at(self, time: float) -> Racket:
        waypoints = self._waypoints
        index = bisect_right(waypoints, time, key=_time)
        if index in (0, len(waypoints)):
            return waypoints[max(index - 1, 0)][1]
        (start, first), (end, second) = waypoints[index - 1 : index + 1]
        return interpolate_racket(first, second, time - start, end - start)

    def turn_to(self, waypoints: list[Waypoint]) -> None:
        """Drop whatever was to come from the first of them on."""
        kept = bisect_left(self._waypoints, waypoints[0][0] - _GRAIN / 2, key=_time)
        self._waypoints = (self._waypoints[:kept] + waypoints)[-_KEPT:]

    def stray(self, racket: Racket, start: float, end: float) -> NDArray[np.float64]:
        """For each axis, how far `racket` is from all that was asked of it between two times."""
        passed = [self.at(start), self.at(end), *(one for time, one in self._waypoints if start < time < end)]
        gaps = np.array([axes(one) for one in passed]) - axes(racket)
        return np.asarray(np.maximum(gaps.min(axis=0), 0) - np.minimum(gaps.max(axis=0), 0))


def _time(waypoint: Waypoint) -> float:
    return waypoint[0]
