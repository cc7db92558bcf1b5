"""The tables of paths that the player of `Tag-v0` walks: random, from the paper's real experiments, or recorded.

Every path starts at the origin of its own frame. `paper_task.py` picks a path for each episode and places it on the
field. A new real path also needs its name in the option `path`, in `options.py`.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from asobi.core.records import Record, Rows
from asobi.envs.people.routes import Waypoint
from asobi.envs.people.tracks import Recording

RealPathName = Literal["straight", "curve", "zigzag"]

# The paper gives these three only in a figure, so their shapes are assumed. Each is about 4 m long.
_REAL_PATHS = {
    "straight": np.array([0, 4], complex),
    "curve": 2.5j - 2.5j * np.exp(1j * np.linspace(0, np.pi / 2, 31)),  # a quarter circle to the left
    "zigzag": np.array([0, 0.75 + 0.5j, 2.25 - 0.5j, 3.75 + 0.5j]),
}


class PathEntry(Record):
    """Where one path is in a table of waypoints."""

    first: int  # the index of its first waypoint
    last: int  # the index of its last waypoint
    speed: float  # m/s at a playback rate of 1; 0 for a person who only stands


@dataclass(frozen=True)
class PathTable:
    """Several paths, with all of their waypoints in one array so that a kernel can read them."""

    waypoints: Rows[Waypoint]
    paths: Rows[PathEntry]
    stride: int = 0
    """The waypoints from one environment's own table to the next one's. It is 0 if they share one table."""


def empty_paths(count: int, legs: int) -> PathTable:
    """Allocate a path of `legs` straight legs for each of `count` environments. The caller times them for 1 m/s."""
    return PathTable(Waypoint.zeros(count * (legs + 1)), PathEntry.one(first=0, last=legs, speed=1.0), legs + 1)


def real_path(name: RealPathName) -> PathTable:
    """One of the paths of the paper's real experiments, timed for 1 m/s."""
    points = _REAL_PATHS[name]
    distances = np.concatenate([[0], np.abs(np.diff(points)).cumsum()])
    return _make_table([Recording(times=distances, positions=points)], speeds=[1.0])


def recorded_paths(people: list[Recording]) -> PathTable:
    """A path for each recorded person, moved to start at the origin and turned to end on the x axis."""
    paths = []
    for person in people:
        offsets = person.positions - person.positions[0]
        paths.append(Recording(person.times, offsets * np.exp(-1j * np.angle(offsets[-1]))))
    return _make_table(paths, speeds=[person.walking_speed or 0.0 for person in people])


def _make_table(paths: list[Recording], speeds: list[float]) -> PathTable:
    lengths = np.array([len(path.times) for path in paths])
    table = PathTable(Waypoint.zeros(lengths.sum()), PathEntry.zeros(len(paths)))
    table.waypoints["time"] = np.concatenate([path.times for path in paths])
    table.waypoints["position"] = np.concatenate([path.positions for path in paths])
    table.paths["first"] = lengths.cumsum() - lengths
    table.paths["last"] = lengths.cumsum() - 1
    table.paths["speed"] = speeds
    return table
