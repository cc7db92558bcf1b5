"""The report's plots, as SVG, since a benchmark must run without the training extra and its matplotlib."""

from collections.abc import Sequence
from html import escape
from itertools import cycle

import numpy as np

from asobi.evaluation.benchmark.results import Json

COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#56b4e9",
    "#555555",
    "#8c6d31",
)  # after Okabe and Ito
WIDTH, MARGIN, ROW, HEIGHT = 560, 150, 24, 220  # pixels
LONGEST = 22  # letters of a name


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = "#222") -> str:
    short = text if len(text) <= LONGEST or anchor == "middle" else "…" + text[1 - LONGEST :]
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(short)}</text>'


def _line(points: Sequence[tuple[float, float]], colour: str, width: float = 1) -> str:
    places = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{places}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _point(start: tuple[float, float], middle: tuple[float, float], end: tuple[float, float], colour: str) -> str:
    return _line([start, end], colour, 2) + f'<circle cx="{middle[0]:.1f}" cy="{middle[1]:.1f}" r="4" fill="{colour}"/>'


def _svg(title: str, height: float, parts: Sequence[str]) -> str:
    size = f'viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
    return f'<svg {size} role="img" aria-label="{escape(title)}" font-size="12">{"".join(parts)}</svg>'


def _ends(value: Json) -> list[float]:
    return [value["mean"] if value[end] is None else value[end] for end in ("low", "mean", "high")]


def intervals(title: str, values: dict[str, Json], *, shares: bool) -> str:
    """A row for each name, with its mean and its interval."""
    ends = [end for value in values.values() for end in _ends(value)]
    low, high = (0.0, 1.0) if shares else (min(0.0, *ends), max(1.0, *ends))
    bottom = ROW * (len(values) + 0.5)

    def across(value: float) -> float:
        return MARGIN + (WIDTH - MARGIN - 25) * (value - low) / (high - low)

    parts = [_text((WIDTH + MARGIN) / 2, bottom + 30, title)]
    for tick in np.linspace(0, 1, 5):
        parts += [_line([(across(tick), 0), (across(tick), bottom)], "#ddd")]
        parts += [_text(across(tick), bottom + 10, f"{tick:.0%}" if shares else f"{tick:g}")]
    for row, ((name, value), colour) in enumerate(zip(values.items(), cycle(COLOURS), strict=False)):
        start, middle, end = ((across(one), ROW * (row + 0.75)) for one in _ends(value))
        parts += [_text(MARGIN - 10, middle[1], name, "end"), _point(start, middle, end, colour)]
    return _svg(title, bottom + 42, parts)


def robustness(option: str, sweeps: dict[str, dict[str, Json]]) -> str:
    """Each name's success at each value. Numbers are spaced as they are, and anything else evenly."""
    texts = list(next(iter(sweeps.values())))
    try:
        values = np.array(texts, float)
    except ValueError:
        values = np.arange(len(texts), dtype=float)
    xs = 60 + (WIDTH - MARGIN - 80) * (values - values.min()) / (np.ptp(values) or 1)

    def down(share: float) -> float:
        return 10 + HEIGHT * (1 - share)

    parts = [_text(x, HEIGHT + 22, text) for x, text in zip(xs, texts, strict=True)]
    parts.append(_text((WIDTH - MARGIN + 40) / 2, HEIGHT + 42, f"success against {option}"))
    for tick in np.linspace(0, 1, 5):
        parts += [_line([(48, down(tick)), (WIDTH - MARGIN - 10, down(tick))], "#ddd")]
        parts += [_text(42, down(tick), f"{tick:.0%}", "end")]
    for row, ((name, sweep), colour) in enumerate(zip(sweeps.items(), cycle(COLOURS), strict=False)):
        points = sorted((x, [down(end) for end in _ends(one)]) for x, one in zip(xs, sweep.values(), strict=True))
        parts += [_line([(x, ys[1]) for x, ys in points], colour, 1.5)]
        parts += [_point((x, low), (x, mean), (x, high), colour) for x, (low, mean, high) in points]
        parts += [_text(WIDTH - MARGIN, 16 + 18 * row, name, "start", colour)]
    return _svg(f"success against {option}", HEIGHT + 54, parts)
