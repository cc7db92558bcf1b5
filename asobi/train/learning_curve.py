"""A run's learning curve: as a table, as a picture, and as a log for TensorBoard."""

import time
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from asobi.core.files import AppendOnlyFile, replacing_atomically
from asobi.evaluation.tables import write_csv

TABLE = "curve.csv"
PICTURE = "curve.png"
CURVE_FILES = (TABLE, PICTURE)


def write_curve(folder: Path, curve: list[dict[str, float]], title: str) -> None:
    """Write `curve.csv` and `curve.png`. The points are means over training episodes, exploration noise included."""
    write_csv(folder / TABLE, ["steps", "seconds", *(name for point in curve for name in point)], curve)

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    figure.suptitle(f"{title}: training episodes")
    plots = figure.subplots(1, 2)
    for plot, name in zip(plots, ("success", "return"), strict=True):
        plot.plot([point["steps"] for point in curve], [point[name] for point in curve], marker=".")
        plot.set(xlabel="environment steps", ylabel=name, xlim=(0, None))
        plot.xaxis.set_major_formatter(EngFormatter(sep=""))
        plot.grid(alpha=0.3)
    plots[0].set(ylim=(0, 1))
    plots[0].yaxis.set_major_formatter(PercentFormatter(1))
    with replacing_atomically(folder / PICTURE) as scratch:
        figure.savefig(scratch, dpi=110)


class TensorBoardWriter:
    """Writes named numbers to a new event file in `folder`.

    TensorBoard's own writer reports a full disk with a traceback from another thread, and names its file for the host.
    """

    def __init__(self, folder: Path) -> None:
        self._file = AppendOnlyFile(folder / f"events.out.tfevents.{time.time():.6f}")
        self._records = RecordWriter(self._file)
        self._add(file_version="brain.Event:2")

    def write(self, numbers: Mapping[str, float], step: int) -> None:
        values = [Summary.Value(tag=name, simple_value=float(value)) for name, value in numbers.items()]
        self._add(step=step, summary=Summary(value=values))

    def close(self) -> None:
        self._file.close()

    def _add(self, **fields: object) -> None:
        self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())
