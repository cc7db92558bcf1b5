"""The output of `asobi perceive swings`: a player's swings and limit speeds as JSON, as text and as a plot."""

from math import ceil, floor, isnan
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from asobi.analysis.flight_report import IMAGE_SUFFIXES
from asobi.core.errors import unknown_name_error
from asobi.core.files import reserved, write_atomically
from asobi.envs.rendering.canvas import text_bar
from asobi.envs.rendering.style import DARK_GREY, OFF_WHITE
from asobi.envs.task import Image
from asobi.evaluation.tables import markdown_table
from asobi.perception.skill import RECENT_SWINGS, SwingStatistics
from asobi.perception.skill.model import SkillModel
from asobi.perception.skill.sessions import Session
from asobi.perception.skill.strokes import SWING_KINDS, swing_kind

_CHART_WIDTH = 900  # px
_CHART_HEIGHT = 320  # px
_CHART_MARGIN = 40  # px
_MIN_SPEED_AXIS = (2, 6)  # m/s that the vertical axis always covers
_MAX_SWING_LABELS = 12
_KIND_COLOURS = {"forehand": (230, 120, 20), "backhand": (120, 70, 190)}
_GRID_COLOUR = (215, 215, 215)
_LEGEND = "m/s by swing    orange: forehand    purple: backhand    lines: the last ten"


def make_report(session: Session, model: SkillModel, hand: str | None) -> dict[str, Any]:
    """Return what `--json` prints for one player. A `hand` of None is inferred from the swings."""
    statistics = SwingStatistics()
    rows = []
    for recorded, body in zip(session.swings, session.right_handed_bodies(hand), strict=True):
        row = {
            "start": round(recorded.start, 4),
            "end": round(recorded.end, 4),
            "label": recorded.kind,
            "kind": None,
            "limit": None,
            "average": None,
        }
        swing = None if body is None else model.evaluate(body)
        if swing:
            statistics.add(swing)
            forehand_limit, backhand_limit = statistics.limits
            row["kind"] = swing_kind(swing.forehand)
            row["limit"] = round(swing.limit, 2)
            row["average"] = round(forehand_limit if swing.forehand else backhand_limit, 2)
        rows.append(row)
    limits = [None if isnan(limit) else round(limit, 2) for limit in statistics.limits]
    return {
        "name": session.name,
        "hand": session.resolve_hand(hand),
        "limits": dict(zip(SWING_KINDS, limits, strict=True)),
        "counts": dict(zip(SWING_KINDS, statistics.counts, strict=True)),
        "passed_over": session.skipped_clips,
        "swings": rows,
    }


def format_report(result: dict[str, Any]) -> str:
    """Turn the result of `make_report` into text."""
    rows = [["swing", "start, s", "end, s", "kind", "limit, m/s", "last ten, m/s"]]
    for number, swing in enumerate(result["swings"], 1):
        row = [str(number), f"{swing['start']:.2f}", f"{swing['end']:.2f}"]
        if swing["kind"]:
            row += [swing["kind"], f"{swing['limit']:.2f}", f"{swing['average']:.2f}"]
        else:
            row += ["none seen", "", ""]
        rows.append(row)
    lines = [f"{result['name']}: {result['hand']}-handed", "", markdown_table(rows), ""]
    for kind, count in result["counts"].items():
        estimate = f"{result['limits'][kind]} m/s, from the last {min(count, RECENT_SWINGS)} of {count}"
        lines.append(f"The {kind}'s limit speed is {estimate if count else 'unknown'}.")
    agreements = [swing["kind"] == swing["label"] for swing in result["swings"] if swing["label"]]
    if agreements:
        lines.append(f"The kind agrees with the file's in {sum(agreements)} of {len(agreements)} swings.")
    if result["passed_over"]:
        lines.append(f"{result['passed_over']} clips with other labels are passed over.")
    return "\n".join(lines)


def write_plot(path: Path, players: list[dict[str, Any]]) -> None:
    """Draw a chart for each result of `make_report` into a new image file."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise unknown_name_error("picture format", path.suffix, IMAGE_SUFFIXES)
    parts = []
    for player in players:
        parts += [text_bar(player["name"], _CHART_WIDTH, DARK_GREY, OFF_WHITE), _draw_chart(player["swings"])]
    image = np.vstack([*parts, text_bar(_LEGEND, _CHART_WIDTH, OFF_WHITE, DARK_GREY)])
    with reserved(path):
        write_atomically(path, cv2.imencode(path.suffix, image[..., ::-1])[1].tobytes())


def _draw_chart(swings: list[dict[str, Any]]) -> Image:
    """Draw each swing's limit speed as a dot, and the running average of each kind as a line."""
    image = np.full((_CHART_HEIGHT, _CHART_WIDTH, 3), OFF_WHITE, np.uint8)
    speeds = [*_MIN_SPEED_AXIS, *(swing["limit"] for swing in swings if swing["kind"])]
    low = floor(min(speeds))
    high = ceil(max(speeds))

    def pixel_of(number: float, speed: float) -> tuple[int, int]:
        x = np.interp(number, (0, len(swings) + 1), (_CHART_MARGIN, _CHART_WIDTH - _CHART_MARGIN))
        y = np.interp(speed, (low, high), (_CHART_HEIGHT - _CHART_MARGIN, _CHART_MARGIN / 4))
        return round(x), round(y)

    def draw_label(value: int, pixel: tuple[int, int], right: int, down: int) -> None:
        corner = (pixel[0] + right, pixel[1] + down)
        cv2.putText(image, str(value), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, DARK_GREY, 1, cv2.LINE_AA)

    for speed in range(low, high + 1):
        cv2.line(image, pixel_of(0, speed), pixel_of(len(swings) + 1, speed), _GRID_COLOUR)
        draw_label(speed, pixel_of(0, speed), right=-22, down=5)
    for number in range(1, len(swings) + 1, ceil(len(swings) / _MAX_SWING_LABELS)):
        draw_label(number, pixel_of(number, low), right=-4 * len(str(number)), down=22)
    for kind, colour in _KIND_COLOURS.items():
        of_kind = [(number, swing) for number, swing in enumerate(swings, 1) if swing["kind"] == kind]
        for number, swing in of_kind:
            cv2.circle(image, pixel_of(number, swing["limit"]), 3, colour, cv2.FILLED, cv2.LINE_AA)
        if of_kind:
            averages = np.array([pixel_of(number, swing["average"]) for number, swing in of_kind], np.int32)
            cv2.polylines(image, [averages], False, colour, 2, cv2.LINE_AA)
    return image
