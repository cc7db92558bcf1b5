"""The paths of `Tag-v0`'s player: random, from the paper's real experiments, or recorded."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from asobi.core.records import Record, Rows
from asobi.envs.people.gait import Waypoint
from asobi.envs.people.tracks import Recording

RealPath = Literal["straight", "curve", "zigzag"]

# The paper gives these three only in a figure, so their shapes are assumed: about 4 m each, from the player's start.
_REAL_PATHS = {
    "straight": np.array([0, 4], complex),
    "curve": 2.5j - 2.5j * np.exp(1j * np.linspace(0, np.pi / 2, 31)),  # a quarter circle to the left
    "zigzag": np.array([0, 0.75 + 0.5j, 2.25 - 0.5j, 3.75 + 0.5j]),
}


class Stored(Record):
    """One path in a table of waypoints. It starts at the origin."""

    first: int
    last: int
    speed: float  # m/s at a pace of 1; 0 for a person who only stands


@dataclass(frozen=True)
class Library:
    waypoints: Rows[Waypoint]
    paths: Rows[Stored]


def real_path(name: RealPath) -> Library:
    points = _REAL_PATHS[name]
    lengths = np.concatenate([[0], np.abs(np.diff(points)).cumsum()])
    return _library([Recording(lengths, points)], speeds=[1.0])


def recorded_paths(people: list[Recording]) -> Library:
    """Each person moved to the origin, and turned so that they end up on the x axis."""
    paths = []
    for person in people:
        offsets = person.positions - person.positions[0]
        paths.append(Recording(person.times, offsets * np.exp(-1j * np.angle(offsets[-1]))))
    return _library(paths, speeds=[person.walking_speed or 0.0 for person in people])


def _library(paths: list[Recording], speeds: list[float]) -> Library:
    lengths = np.array([len(path.times) for path in paths])
    library = Library(Waypoint.zeros(lengths.sum()), Stored.zeros(len(paths)))
    library.waypoints["time"] = np.concatenate([path.times for path in paths])
    library.waypoints["position"] = np.concatenate([path.positions for path in paths])
    library.paths["first"] = lengths.cumsum() - lengths
    library.paths["last"] = lengths.cumsum() - 1
    library.paths["speed"] = speeds
    return library
