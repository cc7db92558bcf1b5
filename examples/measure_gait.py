"""Measure how real people start, stop and turn: the figures in `asobi/envs/people/person_model.py`.

python examples/convert_people.py DATA/people tracks
python examples/measure_gait.py tracks
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asobi.envs.people.tracks import STRIDE, Recording, read_tracks

SLOW, FAST = 0.2, 1.0  # m/s: starts and stops are timed between these
TICK = 0.02  # s
STEP_PAIR = 1.0  # s over which a turn is measured, so that the sway of each step cancels


def velocities(person: Recording) -> NDArray[np.complex128]:
    return person.velocities(np.arange(0, person.times[-1] - STRIDE, TICK))


def speeding_up(speeds: NDArray[np.float64]) -> float:
    """The mean acceleration in m/s² of the first rise from `SLOW` to `FAST`; NaN if there is none."""
    slow = np.flatnonzero(speeds <= SLOW)
    fast = np.flatnonzero((speeds >= FAST) & (np.cumsum(speeds <= SLOW) > 0))
    if not len(fast):
        return np.nan
    return float((FAST - SLOW) / (TICK * (fast[0] - slow[slow < fast[0]][-1])))


def hardest_turn(velocity: NDArray[np.complex128]) -> float:
    """The greatest sideways acceleration in m/s²."""
    lag = round(STEP_PAIR / TICK)
    before = velocity[:-lag]
    after = velocity[lag:]
    return float((np.abs(np.angle(after * before.conj())) * (np.abs(before) + np.abs(after)) / 2).max() / STEP_PAIR)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure starts, stops and turns.")
    parser.add_argument("tracks", type=Path, help="the folder that convert_people.py wrote")
    folder = parser.parse_args().tracks
    vru = read_tracks(folder / "vru.csv")
    citr = read_tracks(folder / "citr.csv")
    speeds = {name: np.abs(velocities(person)) for name, person in vru.items()}
    measured = {
        "ACCELERATION": [speeding_up(speed) for name, speed in speeds.items() if name.startswith("starting")],
        "BRAKING": [speeding_up(speed[::-1]) for name, speed in speeds.items() if name.startswith("stopping")],
        "CORNERING": [hardest_turn(velocities(person)) for person in citr.values()],
    }
    for name, values in measured.items():
        low, median, high = np.nanpercentile(values, [10, 50, 90])
        print(f"{name} = ({low:.2f}, {median:.2f}, {high:.2f})  # m/s², {np.isfinite(values).sum()} people")


if __name__ == "__main__":
    main()
