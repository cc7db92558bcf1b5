"""A run's learning curve, as a table and a picture."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from asobi.core.files import replacing
from asobi.evaluation.tables import write_csv

CURVE_FILES = TABLE, PICTURE = "curve.csv", "curve.png"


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
    with replacing(folder / PICTURE) as scratch:
        figure.savefig(scratch, dpi=110)
