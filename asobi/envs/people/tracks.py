"""Recorded people: reading a table of `t, id, x, y`, and measuring how they move."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asobi.core.table import Table, read_table

TOP_SPEED = 12.0  # m/s: nobody runs faster
JITTER = 1.0  # m by which one sample may be off
CRAWL = 0.02  # m/s: nobody crosses a room this slowly
WALKING = 0.3  # m/s, above which a person is taken to be on the move
STRIDE = 0.4  # s over which a velocity is measured, to see past jitter and sway


@dataclass(frozen=True)
class Recording:
    """One person: `times` in seconds from their first sample, and `positions` in metres as x + iy."""

    times: NDArray[np.float64]
    positions: NDArray[np.complex128]

    def velocities(self, at: NDArray[np.float64]) -> NDArray[np.complex128]:
        """The mean velocity in m/s over the `STRIDE` that follows each time."""
        before, after = (np.interp(times, self.times, self.positions) for times in (at, at + STRIDE))
        return np.asarray((after - before) / STRIDE)

    def walking_speed(self) -> float | None:
        """The mean speed in m/s while on the move, or `None` for a person who only stands."""
        last = self.times[-1] - STRIDE
        if last <= 0:
            speeds = np.abs(np.diff(self.positions)) / np.diff(self.times)
        else:
            speeds = np.abs(self.velocities(np.linspace(0, last, max(len(self.times), 100))))
        moving = speeds[speeds > WALKING]
        return float(moving.mean()) if len(moving) else None


def read_tracks(path: Path) -> dict[str, Recording]:
    """Every person in the file by id, in the order of the ids, so that the order of people's rows does not matter."""
    table = read_table(path, {"t": "s", "id": "", "x": "m", "y": "m"})
    times = table.numbers("t")
    positions = table.numbers("x") + 1j * table.numbers("y")
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, person in enumerate(table.columns["id"]):
        rows_of[person].append(row)
    people = {}
    for person in sorted(rows_of, key=lambda person: (len(person), person)):
        rows = rows_of[person]
        people[person] = Recording(times[rows] - times[rows[0]], positions[rows])
        _check(people[person], person, table, rows)
    return people


def _check(recording: Recording, person: str, table: Table, rows: list[int]) -> None:
    durations, distances = np.diff(recording.times), np.abs(np.diff(recording.positions))
    if (durations <= 0).any():
        step = int(np.argmax(durations <= 0))
        fault = "runs backwards" if durations[step] < 0 else "stands still"
        raise table.error(rows[step + 1], f"time {fault} for person {person!r}, since row {table.lines[rows[step]]}")
    speeds = distances / durations
    jumps = distances > JITTER + TOP_SPEED * durations
    if jumps.any() or distances.sum() > JITTER + TOP_SPEED * recording.times[-1]:
        step = int(np.argmax(jumps if jumps.any() else speeds > TOP_SPEED))
        cause = f"person {person!r} moves at {speeds[step]:.0f} m/s; x and y must be in metres, not centimetres"
        raise table.error(rows[step + 1], cause)
    if abs(recording.positions[-1] - recording.positions[0]) > JITTER and speeds.max() < CRAWL:
        cause = (
            f"person {person!r} never moves faster than {speeds.max():.2g} m/s; t must be in seconds, not milliseconds"
        )
        raise table.error(rows[1], cause)
