"""What `asobi perceive flight` says and draws."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from asobi.core.errors import unknown
from asobi.core.files import reserved, write_whole
from asobi.envs.pingpong.render_2d import BALL, FORECAST, WIDTH, Diagram
from asobi.envs.rendering.canvas import INK, PAPER, text_bar
from asobi.evaluation.tables import markdown_table
from asobi.perception.table_tennis.flight_fit import ASTRAY, Followed, checked_times
from asobi.physics.table_tennis.ball import HEIGHT

AHEAD = np.linspace(0.05, 0.5, 10)  # s after the last sample
PICTURES = (".png", ".jpg", ".jpeg")
VERBS = {"table": ("bounced", "will bounce"), "net": ("touched the net", "will meet the net")}
LEGEND = "orange: samples    purple: forecast    rings: contacts"


def forecast(followed: Followed, at: list[float] | None) -> dict[str, Any]:
    """As `--json` prints it."""
    flight = followed.flight
    times = checked_times(flight, at or flight.end + AHEAD)
    contacts = flight.contacts(max(times.max(), flight.end))
    return {
        "samples": len(followed.t),
        "start": flight.first,
        "end": flight.end,
        "median_miss": round(float(np.median(followed.misses)), 4),
        "outliers": int((followed.misses >= ASTRAY).sum()),
        "contacts": [_point(time, place) | {"with": "net" if net else "table"} for time, place, net in contacts],
        "positions": list(map(_point, times.tolist(), flight.positions(times).tolist())),
    }


def _point(time: float, position: list[float]) -> dict[str, Any]:
    return {"t": round(time, 6)} | {axis: round(value, 4) for axis, value in zip("xyz", position, strict=True)}


def in_words(told: dict[str, Any]) -> str:
    lines = [
        f"{told['samples']} samples from {told['start']:.3f} to {told['end']:.3f} s, a median of "
        f"{1000 * told['median_miss']:.1f} mm from the fitted flight; outliers: {told['outliers']}"
    ]
    for contact in told["contacts"]:
        verb = VERBS[contact["with"]][contact["t"] > told["end"]]
        lines.append("It {} at {t:.3f} s, at x = {x:.3f} m, y = {y:.3f} m.".format(verb, **contact))
    if not told["contacts"]:
        lines.append("It does not bounce on the table in this time.")
    rows = [[f"{value:.3f}" for value in point.values()] for point in told["positions"]]
    return "\n".join([*lines, "", markdown_table([["t, s", "x, m", "y, m", "z, m"], *rows])])


def write_plot(path: Path, followed: Followed, told: dict[str, Any]) -> None:
    if path.suffix.lower() not in PICTURES:
        raise unknown("picture format", path.suffix, PICTURES)
    flight = followed.flight
    asked = _rows(told["positions"])
    contacts = _rows(told["contacts"])
    ahead = flight.positions(np.linspace(flight.end, max(asked[:, 0].max(), flight.end), 200))
    ahead = ahead[(ahead[:, 2] > -HEIGHT) | (np.arange(len(ahead)) == 0)]
    diagram = Diagram([*followed.xyz[followed.misses < ASTRAY], *ahead])
    diagram.line(flight.positions(np.linspace(flight.first, flight.end, 200)), INK)
    diagram.dots(followed.xyz, BALL, 2)
    diagram.line(ahead, FORECAST)
    diagram.dots(asked[:, 1:], FORECAST, 3)
    diagram.dots(contacts[:, 1:], INK, 7, hollow=True)
    image = np.vstack([diagram.image, text_bar(LEGEND, WIDTH, PAPER, INK)])
    with reserved(path):
        write_whole(path, cv2.imencode(path.suffix, image[..., ::-1])[1].tobytes())


def _rows(points: list[dict[str, Any]]) -> Any:
    return np.reshape([[point[name] for name in "txyz"] for point in points], (-1, 4))
