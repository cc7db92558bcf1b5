"""The racket's commanded trajectory. Every trajectory ends in a standstill inside the workspace."""

from bisect import bisect_left, bisect_right
from math import ceil, sqrt

import numpy as np
from numpy.typing import NDArray

from asobi.envs.pingpong.state import CONTROL_PERIOD
from asobi.physics.table_tennis.racket import Racket, interpolate_racket
from asobi.physics.vectors import Vec

Waypoint = tuple[float, Racket]
"""A time in seconds on the clock, and the racket's state at that time."""

_MIN_SPACING = 1e-4  # s between two waypoints
_MAX_WAYPOINTS = 64  # older ones are forgotten


def axis_positions(racket: Racket) -> tuple[float, ...]:
    """The racket's x, y and z in metres, and its yaw and pitch in radians."""
    return (*racket.position, racket.yaw, racket.pitch)


def braking_waypoints(time: float, racket: Racket, acceleration: float) -> list[Waypoint]:
    """The waypoints that bring `racket` to a standstill, starting at `time`. Its yaw and pitch do not change.

    Each axis brakes on its own, at `acceleration` / √3 in m/s². `step_racket` has left room for that.
    """
    durations = [_MIN_SPACING * ceil(abs(speed) * sqrt(3) / acceleration / _MIN_SPACING) for speed in racket.velocity]
    waypoints = []
    # There is a waypoint where each axis stops, and a last one a period after all have stopped.
    for elapsed in sorted({*durations, max(durations) + CONTROL_PERIOD} - {0.0}):
        distances = []
        speeds = []
        for speed, duration in zip(racket.velocity, durations, strict=True):
            fraction = min(elapsed / duration, 1.0) if duration else 1.0
            distances.append(speed * fraction * duration * (1 - fraction / 2))
            speeds.append(speed * (1 - fraction))
        position = racket.position + Vec(*distances)
        waypoints.append((time + elapsed, Racket(position, Vec(*speeds), racket.yaw, racket.pitch)))
    return waypoints


class Trajectory:
    """The latest waypoints that the racket has been sent. It starts with a `racket` that is at rest at `time`."""

    def __init__(self, time: float, racket: Racket) -> None:
        self._waypoints = [(time, racket)]

    @property
    def end(self) -> float:
        """The time of the last waypoint."""
        return self._waypoints[-1][0]

    def at(self, time: float) -> Racket:
        """The commanded state at `time`. Before the first waypoint and after the last, it is that waypoint's."""
        waypoints = self._waypoints
        index = bisect_right(waypoints, time, key=_time_of)
        if index == 0:
            return waypoints[0][1]
        if index == len(waypoints):
            return waypoints[-1][1]
        start, first = waypoints[index - 1]
        end, second = waypoints[index]
        return interpolate_racket(first, second, time - start, end - start)

    def splice(self, waypoints: list[Waypoint]) -> None:
        """Append `waypoints`, in place of whatever was to come from the first of them on."""
        kept = bisect_left(self._waypoints, waypoints[0][0] - _MIN_SPACING / 2, key=_time_of)
        self._waypoints = (self._waypoints[:kept] + waypoints)[-_MAX_WAYPOINTS:]

    def following_errors(self, racket: Racket, start: float, end: float) -> NDArray[np.float64]:
        """For each of its `axis_positions`, how far `racket` is outside the range commanded between two times."""
        commanded = [self.at(start), self.at(end)]
        commanded += [state for time, state in self._waypoints if start < time < end]
        gaps = np.array([axis_positions(state) for state in commanded]) - axis_positions(racket)
        return np.asarray(np.maximum(gaps.min(axis=0), 0) - np.minimum(gaps.max(axis=0), 0))


def _time_of(waypoint: Waypoint) -> float:
    return waypoint[0]
