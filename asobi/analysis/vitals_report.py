"""The output of `asobi perceive vitals`: a face's vital signs as JSON, as text, as a plot and on the video's frames."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from asobi.core.files import reserved, write_atomically
from asobi.envs.rendering.canvas import text_bar
from asobi.envs.rendering.style import BAR_HEIGHT, DARK_GREY, OFF_WHITE, Colour
from asobi.envs.task import Image
from asobi.evaluation.tables import markdown_table
from asobi.perception.camera.frames import BgrImage
from asobi.perception.faces import Face
from asobi.perception.faces.pulse import MIN_DURATION, MIN_PULSE_CONFIDENCE
from asobi.perception.faces.vitals import Interval


class _Column(NamedTuple):
    heading: str
    template: str


_COLUMNS = {
    "t": _Column("until, s", "{:.1f}"),
    "face": _Column("face", "{:.0%}"),
    "smile": _Column("smile", "{:.2f}"),
    "seriousness": _Column("seriousness", "{:.2f}"),
    "blinks": _Column("blinks", "{}"),
    "bpm": _Column("pulse, a minute", "{:.1f}"),
    "confidence": _Column("confidence", "{:.2f}"),
}
_PLOTTED_COLUMNS = ("bpm", "confidence", "smile", "seriousness", "blinks", "face")
_PANEL_WIDTH = 900  # px
_PANEL_HEIGHT = 110  # px
_SIDE_MARGIN = 60  # px
_VERTICAL_MARGIN = 14  # px
_PLOT_WIDTH = _PANEL_WIDTH - 2 * _SIDE_MARGIN
_MIN_CAPTION_WIDTH = 160  # px
_LINE_COLOUR: Colour = (200, 70, 50)
_GRID_COLOUR: Colour = (205, 205, 205)
_BOX_COLOUR: Colour = (60, 220, 90)


def make_report(parts: list[Interval]) -> dict[str, Any]:
    """Return what `--json` prints for the parts of a video. A value that was not measured, or is unusable, is None."""
    rows = [_to_row(part) for part in parts]
    frames = [part.frames for part in parts]
    face_frames = np.array([part.signs.face * part.frames for part in parts])
    smiles = [part.signs.smile for part in parts]
    seriousness = [part.signs.seriousness for part in parts]
    pulses = [row["bpm"] for row in rows if row["bpm"]]
    summary = {
        "duration": parts[-1].end,
        "frames": sum(frames),
        "face": face_frames.sum() / sum(frames),
        "smile": np.average(smiles, weights=face_frames) if face_frames.any() else None,
        "seriousness": np.average(seriousness, weights=face_frames) if face_frames.any() else None,
        "blinks": sum(part.signs.blinks for part in parts),
        "bpm": np.median(pulses) if pulses else None,
        "usable": len(pulses) / len(rows),
    }
    return _rounded(summary) | {"rows": [_rounded(row) for row in rows]}


def _to_row(part: Interval) -> dict[str, Any]:
    row = {"t": part.end, **part.signs._asdict()}
    if not part.signs.face:
        row["smile"] = None
        row["seriousness"] = None
    if not part.signs.confidence >= MIN_PULSE_CONFIDENCE:
        row["bpm"] = None
    return row


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {name: round(float(value), 4) if isinstance(value, float) else value for name, value in values.items()}


def format_report(path: Path, result: dict[str, Any]) -> str:
    """Turn the result of `make_report` for the video at `path` into text."""
    opening = f"{path}: {result['frames']:,} frames in {result['duration']:.1f} s"
    if not result["face"]:
        return f"{opening}, and no face was found. It must be upright, from the front, and over a ninth of the picture."
    rows = [[column.heading for column in _COLUMNS.values()]]
    for row in result["rows"]:
        rows.append(["-" if row[key] is None else column.template.format(row[key]) for key, column in _COLUMNS.items()])
    signs = "with a face in {face:.0%}. Smile {smile:.2f}, seriousness {seriousness:.2f}, blinks {blinks}."
    if result["bpm"]:
        pulse = f"Pulse: a median of {result['bpm']:.0f} a minute, usable in {result['usable']:.0%} of the rows."
    else:
        pulse = (
            f"No usable pulse. It takes over {MIN_DURATION:g} s of skin in colour, steady light and little compression."
        )
    return f"{markdown_table(rows)}\n\n{opening}, {signs.format(**result)}\n{pulse}"


def annotate_frame(image: BgrImage, face: Face | None, parts: list[Interval]) -> Image:
    """Return an RGB copy of a frame, with the face's box and a caption. The pulse is that of the last of `parts`."""
    annotated = np.ascontiguousarray(image[..., ::-1])
    height, width, _ = annotated.shape
    caption = "no face"
    if face:
        cv2.rectangle(annotated, [round(side) for side in face.box], _BOX_COLOUR, 2)
        caption = f"smile {face.smile:.2f}  serious {face.seriousness:.2f}"
        if face.eyes_closed:
            caption += "  eyes closed"
        if parts and parts[-1].signs.confidence >= MIN_PULSE_CONFIDENCE:
            caption = f"pulse {parts[-1].signs.bpm:.0f}  {caption}"
    annotated[-BAR_HEIGHT:] = text_bar(caption, max(width, _MIN_CAPTION_WIDTH), OFF_WHITE, DARK_GREY)[-height:, :width]
    return annotated


def write_plot(path: Path, result: dict[str, Any]) -> None:
    """Draw each sign over time into a new image file. The image does not show the face."""
    times = np.array([row["t"] for row in result["rows"]])
    strips = []
    for name in _PLOTTED_COLUMNS:
        values = np.array([row[name] for row in result["rows"]], float)
        low = 0.0
        high = np.nanmax([*values, 1])
        if name == "bpm" and result["bpm"]:  # round outwards to tens, with a margin
            low = 10 * np.floor(np.nanmin(values) / 10 - 0.2)
            high = 10 * np.ceil(high / 10 + 0.2)
        strips.append(text_bar(_COLUMNS[name].heading, _PANEL_WIDTH, DARK_GREY, OFF_WHITE))
        strips.append(_draw_panel(times / times[-1], values, low, high))
    time_axis = text_bar("s", _PANEL_WIDTH, DARK_GREY, OFF_WHITE)
    for fraction in np.linspace(0, 1, 5):
        _draw_label(time_axis, f"{fraction * times[-1]:.4g}", _SIDE_MARGIN + fraction * _PLOT_WIDTH - 8, 22)
    image = np.vstack([*strips, time_axis])
    with reserved(path):
        write_atomically(path, cv2.imencode(path.suffix, image[..., ::-1])[1].tobytes())


def _draw_panel(fractions: NDArray[np.float64], values: NDArray[np.float64], low: float, high: float) -> Image:
    """Draw `values`, from `low` to `high`, at these `fractions` of the video's duration. A NaN breaks the line."""
    panel = np.full((_PANEL_HEIGHT, _PANEL_WIDTH, 3), OFF_WHITE, np.uint8)
    top = _VERTICAL_MARGIN
    bottom = _PANEL_HEIGHT - _VERTICAL_MARGIN
    for level, y in zip(np.linspace(high, low, 3), (top, _PANEL_HEIGHT // 2, bottom), strict=True):
        cv2.line(panel, (_SIDE_MARGIN, y), (_PANEL_WIDTH - _SIDE_MARGIN, y), _GRID_COLOUR)
        _draw_label(panel, f"{level:g}", 20, y + 5)
    xs = _SIDE_MARGIN + fractions * _PLOT_WIDTH
    ys = np.interp(values, [low, high], [bottom, top])
    previous = None
    for x, y in zip(xs, ys, strict=True):
        point = None if np.isnan(y) else (round(x), round(y))
        if point:
            cv2.line(panel, previous or point, point, _LINE_COLOUR, 1, cv2.LINE_AA)
            cv2.circle(panel, point, 2, _LINE_COLOUR, cv2.FILLED, cv2.LINE_AA)
        previous = point
    return panel


def _draw_label(image: Image, text: str, x: float, y: float) -> None:
    cv2.putText(image, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, 0.45, DARK_GREY, 1, cv2.LINE_AA)
