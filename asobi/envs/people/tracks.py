"""Recorded people: reading and checking a table of `t, id, x, y`, and measuring how fast they move."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asobi.core.table import Table, read_table

STRIDE = 0.4  # s over which a velocity is measured, so that jitter and sway average out
MIN_WALKING_SPEED = 0.3  # m/s above which a person counts as moving
MIN_SPEED_SAMPLES = 100  # the fewest times at which a person's speed is measured for its mean

# Limits beyond which a file is taken to be faulty, or in the wrong units.
MAX_HUMAN_SPEED = 12.0  # m/s; nobody runs faster
MAX_POSITION_ERROR = 1.0  # m by which one sample may be off
MIN_GROUP_SIZE = 5  # if most of at least this many people never move, the file has probably been misread


@dataclass(frozen=True)
class Recording:
    """One person's track: `times` in seconds from their first sample, and `positions` in metres as x + iy."""

    times: NDArray[np.float64]
    positions: NDArray[np.complex128]

    def velocities(self, at: NDArray[np.float64]) -> NDArray[np.complex128]:
        """The mean velocity in m/s over the `STRIDE` seconds that follow each of the times `at`."""
        before = np.interp(at, self.times, self.positions)
        after = np.interp(at + STRIDE, self.times, self.positions)
        return np.asarray((after - before) / STRIDE)

    @cached_property
    def walking_speed(self) -> float | None:
        """The mean speed in m/s while the person is moving, or `None` for a person who only stands."""
        last_start = self.times[-1] - STRIDE
        if last_start <= 0:
            speeds = np.abs(np.diff(self.positions)) / np.diff(self.times)
        else:
            starts = np.linspace(0, last_start, max(len(self.times), MIN_SPEED_SAMPLES))
            speeds = np.abs(self.velocities(starts))
        moving = speeds[speeds > MIN_WALKING_SPEED]
        return float(moving.mean()) if len(moving) else None


def read_tracks(path: Path) -> dict[str, Recording]:
    """Read every person's track from a file, and return them by id.

    They are sorted by id, so the order of people in the file does not matter. A faulty file raises an `AsobiError`
    that names the row.
    """
    table = read_table(path, {"t": "s", "id": "", "x": "m", "y": "m"})
    times = table.numbers("t")
    positions = table.numbers("x") + 1j * table.numbers("y")
    rows_by_person: dict[str, list[int]] = defaultdict(list)
    for row, person in enumerate(table.columns["id"]):
        rows_by_person[person].append(row)
    people = {}
    for person in sorted(rows_by_person, key=lambda person: (len(person), person)):  # so that 9 comes before 10
        rows = rows_by_person[person]
        recording = Recording(times[rows] - times[rows[0]], positions[rows])
        _check_times(recording, person, table, rows)
        _check_speeds(recording, person, table, rows)
        people[person] = recording
    _check_somebody_walks(people, table, rows_by_person)
    return people


def _check_times(recording: Recording, person: str, table: Table, rows: list[int]) -> None:
    """Refuse a track whose times do not increase. `rows` are this person's rows of the table."""
    durations = np.diff(recording.times)
    if (durations <= 0).any():
        step = int(np.argmax(durations <= 0))
        fault = "runs backwards" if durations[step] < 0 else "stands still"
        raise table.error(rows[step + 1], f"time {fault} for person {person!r}, since row {table.lines[rows[step]]}")


def _check_speeds(recording: Recording, person: str, table: Table, rows: list[int]) -> None:
    """Refuse a track that is too fast for a person, either throughout or in one jump."""
    durations = np.diff(recording.times)
    distances = np.abs(np.diff(recording.positions))
    speeds = distances / durations
    too_long = distances.sum() > MAX_POSITION_ERROR + MAX_HUMAN_SPEED * recording.times[-1]
    if too_long and np.median(speeds) > MAX_HUMAN_SPEED:
        step = int(np.argmax(speeds > MAX_HUMAN_SPEED))
        message = f"person {person!r} moves at {speeds[step]:.0f} m/s; x and y must be metres, not centimetres"
        raise table.error(rows[step + 1], message)
    jumps = distances > MAX_POSITION_ERROR + MAX_HUMAN_SPEED * durations
    if jumps.any():
        step = int(np.argmax(jumps))
        jump = f"{distances[step]:.1f} m in {durations[step]:.3g} s"
        message = f"person {person!r} jumps {jump}; correct the row, or check that x and y are metres"
        raise table.error(rows[step + 1], message)


def _check_somebody_walks(people: dict[str, Recording], table: Table, rows_by_person: dict[str, list[int]]) -> None:
    """Refuse a file in which most people never walk, if there are many or if some still cover a distance."""
    standing = [person for person, recording in people.items() if recording.walking_speed is None]
    creeping = []
    for person in standing:
        positions = people[person].positions
        if abs(positions[-1] - positions[0]) > MAX_POSITION_ERROR:
            creeping.append(person)
    if len(standing) > len(people) / 2 and (creeping or len(people) >= MIN_GROUP_SIZE):
        example = creeping[0] if creeping else standing[0]
        raise table.error(
            rows_by_person[example][0],
            f"{len(standing)} of {len(people)} people never pass {MIN_WALKING_SPEED} m/s; t must be seconds, not "
            "frames or milliseconds, x and y must be metres, and id must name a person",
        )
