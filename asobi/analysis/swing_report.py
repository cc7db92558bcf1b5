"""What `asobi perceive swings` says and draws."""

from math import ceil, floor, isnan
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from asobi.analysis.flight_report import PICTURES
from asobi.core.errors import unknown
from asobi.core.files import reserved, write_whole
from asobi.envs.rendering.canvas import INK, PAPER, text_bar
from asobi.evaluation.tables import markdown_table
from asobi.perception.skill import RECENT, Tally
from asobi.perception.skill.model import SkillModel
from asobi.perception.skill.strokes import HANDS, KINDS
from asobi.perception.skill.swing_files import Session

WIDTH, HEIGHT, MARGIN = 900, 320, 40  # pixels
COLOURS = {"forehand": (230, 120, 20), "backhand": (120, 70, 190)}
GRID = (215, 215, 215)
LEGEND = "m/s by swing    orange: forehand    purple: backhand    lines: the last ten"


def report(session: Session, model: SkillModel, hand: str | None) -> dict[str, Any]:
    """As `--json` prints it."""
    tally = Tally()
    swings = []
    for one, body in zip(session.swings, session.bodies(hand), strict=True):
        tally.add(swing := None if body is None else model.read(body))
        swings.append(
            {
                "start": round(one.start, 4),
                "end": round(one.end, 4),
                "label": one.kind,
                "kind": swing and KINDS[not swing.forehand],
                "limit": swing and round(swing.limit, 2),
                "average": swing and round(tally.limits[not swing.forehand], 2),
            }
        )
    return {
        "name": session.name,
        "hand": HANDS[session.right_handed(hand)],
        "limits": {kind: None if isnan(one) else round(one, 2) for kind, one in zip(KINDS, tally.limits, strict=True)},
        "counts": dict(zip(KINDS, tally.counts, strict=True)),
        "passed_over": session.passed_over,
        "swings": swings,
    }


def in_words(told: dict[str, Any]) -> str:
    rows = [
        [str(number), f"{one['start']:.2f}", f"{one['end']:.2f}", one["kind"] or "none seen"]
        + [f"{one[name]:.2f}" if one["kind"] else "" for name in ("limit", "average")]
        for number, one in enumerate(told["swings"], 1)
    ]
    headings = ["swing", "start, s", "end, s", "kind", "limit, m/s", "last ten, m/s"]
    lines = [f"{told['name']}: {told['hand']}-handed", "", markdown_table([headings, *rows]), ""]
    for kind, count in told["counts"].items():
        over = f"{told['limits'][kind]} m/s, from the last {min(count, RECENT)} of {count}"
        lines.append(f"The {kind}'s limit speed is {over if count else 'unknown'}.")
    if labelled := [one["kind"] == one["label"] for one in told["swings"] if one["label"]]:
        lines.append(f"The kind agrees with the file's in {sum(labelled)} of {len(labelled)} swings.")
    if told["passed_over"]:
        lines.append(f"{told['passed_over']} clips with other labels are passed over.")
    return "\n".join(lines)


def write_plot(path: Path, players: list[dict[str, Any]]) -> None:
    if path.suffix.lower() not in PICTURES:
        raise unknown("picture format", path.suffix, PICTURES)
    parts = [part for told in players for part in (text_bar(told["name"], WIDTH, INK, PAPER), _chart(told["swings"]))]
    image = np.vstack([*parts, text_bar(LEGEND, WIDTH, PAPER, INK)])
    with reserved(path):
        write_whole(path, cv2.imencode(path.suffix, image[..., ::-1])[1].tobytes())


def _chart(swings: list[dict[str, Any]]) -> Any:
    image = np.full((HEIGHT, WIDTH, 3), PAPER, np.uint8)
    limits = [2, 6, *(one["limit"] for one in swings if one["kind"])]
    low = floor(min(limits))
    high = ceil(max(limits))

    def at(number: float, speed: float) -> tuple[int, int]:
        x = np.interp(number, (0, len(swings) + 1), (MARGIN, WIDTH - MARGIN))
        return round(x), round(np.interp(speed, (low, high), (HEIGHT - MARGIN, MARGIN / 4)))

    def label(value: int, place: tuple[int, int], right: int, down: int) -> None:
        corner = place[0] + right, place[1] + down
        cv2.putText(image, str(value), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, INK, 1, cv2.LINE_AA)

    for speed in range(low, high + 1):
        cv2.line(image, at(0, speed), at(len(swings) + 1, speed), GRID)
        label(speed, at(0, speed), -22, 5)
    for number in range(1, len(swings) + 1, ceil(len(swings) / 12)):
        label(number, at(number, low), -4 * len(str(number)), 22)
    for kind, colour in COLOURS.items():
        own = [(number, one) for number, one in enumerate(swings, 1) if one["kind"] == kind]
        for number, one in own:
            cv2.circle(image, at(number, one["limit"]), 3, colour, cv2.FILLED, cv2.LINE_AA)
        if own:
            line = np.array([at(number, one["average"]) for number, one in own], np.int32)
            cv2.polylines(image, [line], False, colour, 2, cv2.LINE_AA)
    return image
