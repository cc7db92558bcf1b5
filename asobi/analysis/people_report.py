"""The output of `asobi perceive people`: the people in a lidar recording as JSON, as a summary and as a video."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from asobi.envs.rendering.scan_plot import ScanDiagram
from asobi.evaluation.video import write_video
from asobi.perception.lidar.bags import RecordedScan
from asobi.perception.lidar.multi_tracker import PeopleTracker, Person

_SCANS_FOR_FRAME_RATE = 20  # the first scans, from which the video's frame rate is measured
_DEFAULT_FRAME_RATE = 10.0  # Hz, for a recording that is too short to measure
_FRAME_RATE_RANGE = (1, 120)  # Hz


@dataclass(frozen=True)
class TrackedScan:
    """A scan, and the people whom the tracker reported at its time."""

    recorded: RecordedScan
    people: list[Person]

    def as_json(self) -> dict[str, Any]:
        people = [
            {"id": person.id, "x": round(person.local.real, 3), "y": round(person.local.imag, 3)}
            for person in self.people
        ]
        return {"t": self.recorded.stamp, "people": people}


def track_people(scans: Iterable[RecordedScan]) -> Iterator[TrackedScan]:
    """Run one `PeopleTracker` over the scans, as they are read."""
    tracker = PeopleTracker()
    return (TrackedScan(recorded, tracker.update(recorded.scan, recorded.pose)) for recorded in scans)


@dataclass
class _TrackSpan:
    """The first and the last report of one person."""

    start: float  # s into the recording
    first: Person
    end: float  # s into the recording
    last: Person
    scans: int = 0


class TrackSummary:
    """Collects when and where each person came and went. `str` gives it as a table."""

    def __init__(self) -> None:
        self._spans: dict[int, _TrackSpan] = {}
        self._first_stamp = 0.0
        self._elapsed = 0.0
        self._scans = 0
        self._empty_scans = 0

    def add(self, tracked: TrackedScan) -> None:
        if not self._scans:
            self._first_stamp = tracked.recorded.stamp
        self._elapsed = tracked.recorded.stamp - self._first_stamp
        self._scans += 1
        if not tracked.people:
            self._empty_scans += 1
        for person in tracked.people:
            span = self._spans.setdefault(person.id, _TrackSpan(self._elapsed, person, self._elapsed, person))
            span.end = self._elapsed
            span.last = person
            span.scans += 1

    def __str__(self) -> str:
        lines = [
            f"{self._scans} scans in {self._elapsed:.1f} s, {self._empty_scans} with nobody; tracks: {len(self._spans)}"
        ]
        if self._spans:
            lines += ["", "  id  from (s)    to (s)   scans  first x, y (m)   last x, y (m)"]
        for person_id, span in self._spans.items():
            ends = "".join(f"{person.local.real:9.2f},{person.local.imag:6.2f}" for person in (span.first, span.last))
            lines.append(f"{person_id:4}{span.start:10.1f}{span.end:10.1f}{span.scans:8}{ends}")
        return "\n".join(lines)


def write_people_video(path: Path, scans: Iterator[TrackedScan]) -> None:
    """Write a video that has a frame for each scan, at the lidar's usual rate."""
    first_scans = list(islice(scans, _SCANS_FOR_FRAME_RATE))
    periods = np.diff(np.unique([tracked.recorded.stamp for tracked in first_scans]))
    fps = float(np.clip(round(1 / np.median(periods), 1), *_FRAME_RATE_RANGE)) if len(periods) else _DEFAULT_FRAME_RATE
    plot = ScanDiagram(first_scans[0].recorded.scan)
    all_scans = chain(first_scans, scans)
    frames = (plot.draw(tracked.recorded.scan, tracked.recorded.pose, tracked.people) for tracked in all_scans)
    write_video(path, frames, fps)
