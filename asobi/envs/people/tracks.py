"""Recorded people: reading a table of `t, id, x, y`, and measuring how they move."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asobi.core.table import Table, read_table

TOP_SPEED = 12.0  # m/s: nobody runs faster
JITTER = 1.0  # m by which one sample may be off
CROWD = 5  # people: if most of so many never move, the file is more likely misread than true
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

    @cached_property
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
    _check_somebody_walks(people, table, rows_of)
    return people


def _check(recording: Recording, person: str, table: Table, rows: list[int]) -> None:
    durations = np.diff(recording.times)
    distances = np.abs(np.diff(recording.positions))
    if (durations <= 0).any():
        step = int(np.argmax(durations <= 0))
        fault = "runs backwards" if durations[step] < 0 else "stands still"
        raise table.error(rows[step + 1], f"time {fault} for person {person!r}, since row {table.lines[rows[step]]}")
    speeds = distances / durations
    if distances.sum() > JITTER + TOP_SPEED * recording.times[-1] and np.median(speeds) > TOP_SPEED:
        step = int(np.argmax(speeds > TOP_SPEED))
        speed = f"{speeds[step]:.0f} m/s"
        raise table.error(
            rows[step + 1], f"person {person!r} moves at {speed}; x and y must be metres, not centimetres"
        )
    if (jumps := distances > JITTER + TOP_SPEED * durations).any():
        step = int(np.argmax(jumps))
        jump = f"{distances[step]:.1f} m in {durations[step]:.3g} s"
        raise table.error(
            rows[step + 1], f"person {person!r} jumps {jump}; mend the row, or check that x and y are metres"
        )


def _check_somebody_walks(people: dict[str, Recording], table: Table, rows_of: dict[str, list[int]]) -> None:
    still = [person for person, recording in people.items() if recording.walking_speed is None]
    creeping = [person for person in still if abs(people[person].positions[-1] - people[person].positions[0]) > JITTER]
    if len(still) > len(people) / 2 and (creeping or len(people) >= CROWD):
        raise table.error(
            rows_of[(creeping or still)[0]][0],
            f"{len(still)} of {len(people)} people never pass {WALKING} m/s; t must be seconds, not frames or "
            "milliseconds, x and y must be metres, and id must name a person",
        )
