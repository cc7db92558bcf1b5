"""What `asobi perceive vitals` says and draws."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from asobi.core.files import reserved, write_whole
from asobi.envs.rendering.canvas import BAR, INK, PAPER, Colour, text_bar
from asobi.envs.task import Image
from asobi.evaluation.tables import markdown_table
from asobi.perception.faces import Face
from asobi.perception.faces.pulse import SHORTEST, USABLE
from asobi.perception.faces.vitals import Stretch
from asobi.perception.football.field_segmentation import Pixels

COLUMNS = {
    "t": ("until, s", "{:.1f}"),
    "face": ("face", "{:.0%}"),
    "smile": ("smile", "{:.2f}"),
    "seriousness": ("seriousness", "{:.2f}"),
    "blinks": ("blinks", "{}"),
    "bpm": ("pulse, a minute", "{:.1f}"),
    "confidence": ("confidence", "{:.2f}"),
}
WIDTH, HEIGHT, LEFT, EDGE = 900, 110, 60, 14  # pixels: a panel, and its margins
NARROWEST = 160  # pixels that a caption needs
LINE: Colour = (200, 70, 50)
RULE: Colour = (205, 205, 205)
BOX: Colour = (60, 220, 90)


def report(stretches: list[Stretch]) -> dict[str, Any]:
    """As `--json` prints it. What was not measured, or is not to be used, is None."""
    rows = [{"t": end, **signs._asdict()} for end, _, signs in stretches]
    for row in rows:
        row |= {} if row["face"] else {"smile": None, "seriousness": None}
        row |= {} if row["confidence"] >= USABLE else {"bpm": None}
    ends, frames, signs = zip(*stretches, strict=True)
    shares, smiles, seriousness, blinks, _, _ = np.transpose(signs)
    faces = shares * frames
    pulses = [row["bpm"] for row in rows if row["bpm"]]
    summary = {
        "duration": ends[-1],
        "frames": sum(frames),
        "face": faces.sum() / sum(frames),
        "smile": np.average(smiles, weights=faces) if faces.any() else None,
        "seriousness": np.average(seriousness, weights=faces) if faces.any() else None,
        "blinks": int(blinks.sum()),
        "bpm": np.median(pulses) if pulses else None,
        "usable": len(pulses) / len(rows),
    }
    return _rounded(summary) | {"rows": list(map(_rounded, rows))}


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {name: round(float(value), 4) if isinstance(value, float) else value for name, value in values.items()}


def in_words(path: Path, told: dict[str, Any]) -> str:
    start = f"{path}: {told['frames']:,} frames in {told['duration']:.1f} s"
    if not told["face"]:
        return f"{start}, and no face was found. It must be upright, from the front, and over a ninth of the picture."
    rows = [
        ["-" if row[name] is None else form.format(row[name]) for name, (_, form) in COLUMNS.items()]
        for row in told["rows"]
    ]
    pulse = (
        f"Pulse: a median of {told['bpm']:.0f} a minute, usable in {told['usable']:.0%} of the rows."
        if told["bpm"]
        else f"No usable pulse. It takes over {SHORTEST:g} s of skin in colour, steady light and little compression."
    )
    signs = "with a face in {face:.0%}. Smile {smile:.2f}, seriousness {seriousness:.2f}, blinks {blinks}."
    table = markdown_table([[heading for heading, _ in COLUMNS.values()], *rows])
    return f"{table}\n\n{start}, {signs.format(**told)}\n{pulse}"


def marked(image: Pixels, face: Face | None, stretches: list[Stretch]) -> Image:
    """An RGB copy of a frame, with the face's box, and what was read along the bottom."""
    picture = np.ascontiguousarray(image[..., ::-1])
    words = "no face"
    if face:
        cv2.rectangle(picture, [round(side) for side in face.box], BOX, 2)
        words = f"smile {face.smile:.2f}  serious {face.seriousness:.2f}" + "  eyes closed" * bool(face.eyes_closed)
        if stretches and (signs := stretches[-1].signs).confidence >= USABLE:
            words = f"pulse {signs.bpm:.0f}  {words}"
    picture[-BAR:] = text_bar(words, max(picture.shape[1], NARROWEST), PAPER, INK)[-len(picture) :, : picture.shape[1]]
    return picture


def write_plot(path: Path, told: dict[str, Any]) -> None:
    """A panel for each column, over time. It shows no face."""
    times = np.array([row["t"] for row in told["rows"]])
    parts = []
    for name in ("bpm", "confidence", "smile", "seriousness", "blinks", "face"):
        values = np.array([row[name] for row in told["rows"]], float)
        low = 0.0
        high = np.nanmax([*values, 1])
        if name == "bpm" and told["bpm"]:
            low = 10 * np.floor(np.nanmin(values) / 10 - 0.2)
            high = 10 * np.ceil(high / 10 + 0.2)
        parts += [text_bar(COLUMNS[name][0], WIDTH, INK, PAPER), _panel(times / times[-1], values, low, high)]
    axis = text_bar("s", WIDTH, INK, PAPER)
    for share in np.linspace(0, 1, 5):
        _label(axis, f"{share * times[-1]:.4g}", LEFT + share * (WIDTH - 2 * LEFT) - 8, 22)
    with reserved(path):
        write_whole(path, cv2.imencode(path.suffix, np.vstack([*parts, axis])[..., ::-1])[1].tobytes())


def _panel(shares: Pixels, values: Pixels, low: float, high: float) -> Image:
    panel = np.full((HEIGHT, WIDTH, 3), PAPER, np.uint8)
    for level, y in zip(np.linspace(high, low, 3), (EDGE, HEIGHT // 2, HEIGHT - EDGE), strict=True):
        cv2.line(panel, (LEFT, y), (WIDTH - LEFT, y), RULE)
        _label(panel, f"{level:g}", 20, y + 5)
    ys = np.interp(values, [low, high], [HEIGHT - EDGE, EDGE])
    before = None
    for x, y in zip(LEFT + shares * (WIDTH - 2 * LEFT), ys, strict=True):
        point = None if np.isnan(y) else (round(x), round(y))
        if point:
            cv2.line(panel, before or point, point, LINE, 1, cv2.LINE_AA)
            cv2.circle(panel, point, 2, LINE, cv2.FILLED, cv2.LINE_AA)
        before = point
    return panel


def _label(image: Image, text: str, x: float, y: float) -> None:
    cv2.putText(image, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, 0.45, INK, 1, cv2.LINE_AA)
