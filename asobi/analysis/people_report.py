"""The people in a recording, scan by scan, and what to print about them.

A video of the people followed in a recording.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from asobi.envs.rendering.scan_plot import ScanPicture
from asobi.evaluation.video import write_video
from asobi.perception.lidar.bags import Sweep
from asobi.perception.lidar.multi_tracker import PeopleTracker, Person


@dataclass(frozen=True)
class Moment:
    sweep: Sweep
    people: list[Person]

    def as_json(self) -> dict[str, Any]:
        people = [{"id": one.id, "x": round(one.local.real, 3), "y": round(one.local.imag, 3)} for one in self.people]
        return {"t": self.sweep.stamp, "people": people}


def follow_people(sweeps: Iterable[Sweep]) -> Iterator[Moment]:
    tracker = PeopleTracker()
    return (Moment(sweep, tracker.update(sweep.scan, sweep.pose)) for sweep in sweeps)


@dataclass
class _Visit:
    start: float  # s into the recording
    first: Person
    end: float  # s into the recording
    last: Person
    scans: int = 0


class Summary:
    """When and where each person came and went."""

    def __init__(self) -> None:
        self._visits: dict[int, _Visit] = {}
        self._start = 0.0
        self._time = 0.0
        self._scans = 0
        self._empty = 0

    def add(self, moment: Moment) -> None:
        if not self._scans:
            self._start = moment.sweep.stamp
        self._time = moment.sweep.stamp - self._start
        self._scans += 1
        self._empty += not moment.people
        for person in moment.people:
            visit = self._visits.setdefault(person.id, _Visit(self._time, person, self._time, person))
            visit.end = self._time
            visit.last = person
            visit.scans = visit.scans + 1

    def __str__(self) -> str:
        lines = [f"{self._scans} scans in {self._time:.1f} s, {self._empty} with nobody; tracks: {len(self._visits)}"]
        if self._visits:
            lines += ["", "  id  from (s)    to (s)   scans  first x, y (m)   last x, y (m)"]
        for number, visit in self._visits.items():
            places = "".join(f"{one.local.real:9.2f},{one.local.imag:6.2f}" for one in (visit.first, visit.last))
            lines.append(f"{number:4}{visit.start:10.1f}{visit.end:10.1f}{visit.scans:8}{places}")
        return "\n".join(lines)


RATE_SAMPLE = 20  # scans from which the frame rate is taken
USUAL_RATE = 10.0  # Hz, for a recording too short to tell


def write_people_video(path: Path, moments: Iterator[Moment]) -> None:
    """A frame for each scan, at the lidar's usual rate."""
    first = list(islice(moments, RATE_SAMPLE))
    intervals = np.diff(np.unique([moment.sweep.stamp for moment in first]))
    fps = float(np.clip(round(1 / np.median(intervals), 1), 1, 120)) if len(intervals) else USUAL_RATE
    picture = ScanPicture(first[0].sweep.scan)
    write_video(path, (picture.draw(m.sweep.scan, m.sweep.pose, m.people) for m in chain(first, moments)), fps)
