"""Estimates the pulse in each 10 s window of the public colour traces."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from asobi.perception import estimate_pulse
from asobi.perception.faces.pulse import Array
from asobi.perception.faces.vitals import PULSE_WINDOW
from tests.support.csv_columns import read_columns

FINGER_RATE = 30  # Hz
PATCH_RATE = 15  # Hz


def finger_windows(data: Path) -> Iterator[tuple[float, ...]]:
    """Yield the recording's number, the oximeters' pulse, the estimate and its confidence, for each window."""
    colours = read_columns(data / "vitals" / "finger_rgb.csv", ["recording", *"rgb"])
    pulses = read_columns(data / "vitals" / "finger_pulse.csv", ["recording", "second", "bpm"])
    for recording in np.unique(colours[:, 0]):
        _, seconds, truth = pulses[pulses[:, 0] == recording].T
        for at, window in enumerate(_split_into_windows(colours[colours[:, 0] == recording, 1:], FINGER_RATE)):
            yield recording, truth[seconds // PULSE_WINDOW == at].mean(), *estimate_pulse(window, FINGER_RATE)


def patch_windows(data: Path) -> Iterator[tuple[float, ...]]:
    """Yield the trace's number, the true pulse, the estimate and its confidence, for each window."""
    with np.load(data / "vitals" / "face_patches_hard.npz") as traces:
        for name in traces:
            if not name.endswith("bpm"):
                for window in _split_into_windows(traces[name], PATCH_RATE):
                    yield int(name[3:5]), float(traces[f"{name[:5]}_bpm"]), *estimate_pulse(window, PATCH_RATE)


def _split_into_windows(colours: Array, rate: float) -> Array:
    length = round(PULSE_WINDOW * rate)
    return colours[: len(colours) // length * length].reshape(-1, length, 3)
