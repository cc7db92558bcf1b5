"""A video of the people followed in a recording."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from asobi.envs.rendering.scan_plot import ScanPicture
from asobi.evaluation.video import write_video
from asobi.perception.recorded import Moment

RATE_SAMPLE = 20  # scans from which the frame rate is taken
USUAL_RATE = 10.0  # Hz, for a recording too short to tell


def write_people_video(path: Path, moments: Iterator[Moment]) -> None:
    """A frame for each scan, at the lidar's usual rate."""
    first = list(islice(moments, RATE_SAMPLE))
    intervals = np.diff(np.unique([moment.sweep.stamp for moment in first]))
    fps = float(np.clip(round(1 / np.median(intervals), 1), 1, 120)) if len(intervals) else USUAL_RATE
    picture = ScanPicture(first[0].sweep.scan)
    write_video(path, (picture.draw(m.sweep.scan, m.sweep.pose, m.people) for m in chain(first, moments)), fps)
