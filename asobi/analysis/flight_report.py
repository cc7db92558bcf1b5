"""The output of `asobi perceive flight`: a ball's predicted flight as JSON, as text and as a plot."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import unknown_name_error
from asobi.core.files import reserved, write_atomically
from asobi.envs.pingpong.render_2d import BALL_COLOUR, PREDICTION_COLOUR, WIDTH, Diagram
from asobi.envs.rendering.canvas import text_bar
from asobi.envs.rendering.style import DARK_GREY, OFF_WHITE
from asobi.evaluation.tables import markdown_table
from asobi.perception.table_tennis.flight_prediction import OUTLIER_DISTANCE, FittedSamples, checked_times
from asobi.physics.table_tennis.ball import TABLE_HEIGHT

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
_DEFAULT_HORIZONS = np.linspace(0.05, 0.5, 10)  # s after the last sample
_PAST_VERBS = {"table": "bounced", "net": "touched the net"}
_FUTURE_VERBS = {"table": "will bounce", "net": "will meet the net"}
_CURVE_POINTS = 200
_LEGEND = "orange: samples    purple: forecast    rings: contacts"


def make_report(fitted: FittedSamples, at: list[float] | None) -> dict[str, Any]:
    """Return what `--json` prints. `at` has the times to predict (s), which by default cover the next half second."""
    flight = fitted.flight
    times = checked_times(flight, at or flight.end + _DEFAULT_HORIZONS)
    contacts = [
        _json_point(contact.time, contact.position) | {"with": "net" if contact.is_net else "table"}
        for contact in flight.contacts(max(times.max(), flight.end))
    ]
    return {
        "samples": len(fitted.t),
        "start": flight.earliest,
        "end": flight.end,
        "median_miss": round(float(np.median(fitted.residuals)), 4),
        "outliers": int((fitted.residuals >= OUTLIER_DISTANCE).sum()),
        "contacts": contacts,
        "positions": list(map(_json_point, times.tolist(), flight.positions(times).tolist())),
    }


def _json_point(time: float, position: list[float]) -> dict[str, Any]:
    return {"t": round(time, 6)} | {axis: round(value, 4) for axis, value in zip("xyz", position, strict=True)}


def format_report(result: dict[str, Any]) -> str:
    """Turn the result of `make_report` into text."""
    lines = [
        f"{result['samples']} samples from {result['start']:.3f} to {result['end']:.3f} s, a median of "
        f"{1000 * result['median_miss']:.1f} mm from the fitted flight; outliers: {result['outliers']}"
    ]
    for contact in result["contacts"]:
        verbs = _FUTURE_VERBS if contact["t"] > result["end"] else _PAST_VERBS
        lines.append("It {} at {t:.3f} s, at x = {x:.3f} m, y = {y:.3f} m.".format(verbs[contact["with"]], **contact))
    if not result["contacts"]:
        lines.append("It does not bounce on the table in this time.")
    rows = [[f"{value:.3f}" for value in point.values()] for point in result["positions"]]
    return "\n".join([*lines, "", markdown_table([["t, s", "x, m", "y, m", "z, m"], *rows])])


def write_plot(path: Path, fitted: FittedSamples, result: dict[str, Any]) -> None:
    """Draw the samples, the fitted flight and the result of `make_report` into a new image file."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise unknown_name_error("picture format", path.suffix, IMAGE_SUFFIXES)
    flight = fitted.flight
    predictions = _to_array(result["positions"])
    contacts = _to_array(result["contacts"])
    past = flight.positions(np.linspace(flight.earliest, flight.end, _CURVE_POINTS))
    future = flight.positions(np.linspace(flight.end, max(predictions[:, 0].max(), flight.end), _CURVE_POINTS))
    shown = future[:, 2] > -TABLE_HEIGHT  # above the floor
    shown[0] = True
    future = future[shown]
    diagram = Diagram([*fitted.xyz[fitted.residuals < OUTLIER_DISTANCE], *future])
    diagram.line(past, DARK_GREY)
    diagram.dots(fitted.xyz, BALL_COLOUR, 2)
    diagram.line(future, PREDICTION_COLOUR)
    diagram.dots(predictions[:, 1:], PREDICTION_COLOUR, 3)
    diagram.dots(contacts[:, 1:], DARK_GREY, 7, hollow=True)
    image = np.vstack([diagram.image, text_bar(_LEGEND, WIDTH, OFF_WHITE, DARK_GREY)])
    with reserved(path):
        write_atomically(path, cv2.imencode(path.suffix, image[..., ::-1])[1].tobytes())


def _to_array(points: list[dict[str, Any]]) -> NDArray[np.float64]:
    """Return a row of t, x, y and z for each point."""
    return np.reshape([[point[name] for name in "txyz"] for point in points], (-1, 4))
