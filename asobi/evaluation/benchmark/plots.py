"""The report's plots. They are written as SVG, because a benchmark must run without the `train` extra's matplotlib.

All lengths and positions are in pixels, and y points down.
"""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from asobi.evaluation.statistics import Estimate

# After Okabe and Ito's palette for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#555555", "#8c6d31")
TEXT_COLOUR = "#222"
GRID_COLOUR = "#ddd"
TICKS = (0.0, 0.25, 0.5, 0.75, 1.0)
MAX_NAME_LENGTH = 22  # characters

WIDTH = 560
NAMES_WIDTH = 150  # of the margin that holds the policies' names
ROW_HEIGHT = 24  # in an interval plot
INTERVAL_AXIS_WIDTH = WIDTH - NAMES_WIDTH - 25
SWEEP_AXIS_LEFT = 60
SWEEP_AXIS_TOP = 10
SWEEP_AXIS_WIDTH = WIDTH - NAMES_WIDTH - 80
SWEEP_AXIS_HEIGHT = 220
LEGEND_ROW_HEIGHT = 18

Point = tuple[float, float]


def interval_plot(title: str, estimates: Mapping[str, Estimate], *, as_percent: bool) -> str:
    """Plot a row for each policy, with its mean and its interval. The axis always includes 0 and 1."""
    axis_min = 0.0
    axis_max = 1.0
    if not as_percent:
        values = [value for estimate in estimates.values() for value in _low_mean_high(estimate)]
        axis_min = min(axis_min, *values)
        axis_max = max(axis_max, *values)
    bottom = ROW_HEIGHT * (len(estimates) + 0.5)

    def x_of(value: float) -> float:
        return NAMES_WIDTH + INTERVAL_AXIS_WIDTH * (value - axis_min) / (axis_max - axis_min)

    elements = [_text((WIDTH + NAMES_WIDTH) / 2, bottom + 30, title)]
    for tick in TICKS:
        elements.append(_line([(x_of(tick), 0), (x_of(tick), bottom)], GRID_COLOUR))
        elements.append(_text(x_of(tick), bottom + 10, f"{tick:.0%}" if as_percent else f"{tick:g}"))
    colours = cycle(COLOURS)
    for row, (name, estimate) in enumerate(estimates.items()):
        y = ROW_HEIGHT * (row + 0.75)
        low, mean, high = _low_mean_high(estimate)
        elements.append(_text(NAMES_WIDTH - 10, y, _shorten(name), "end"))
        elements.append(_error_bar((x_of(low), y), (x_of(mean), y), (x_of(high), y), next(colours)))
    return _svg(title, bottom + 42, elements)


def sweep_plot(option: str, curves: Mapping[str, Mapping[str, Estimate]]) -> str:
    """Plot each policy's success against a swept option. `curves` is by the policy's name, then by the value's text."""
    title = f"success against {option}"
    labels = list(next(iter(curves.values())))
    xs = _sweep_positions(labels)
    legend_left = WIDTH - NAMES_WIDTH

    def y_of(success: float) -> float:
        return SWEEP_AXIS_TOP + SWEEP_AXIS_HEIGHT * (1 - success)

    elements = [_text(x, SWEEP_AXIS_HEIGHT + 22, label) for x, label in zip(xs, labels, strict=True)]
    elements.append(_text(SWEEP_AXIS_LEFT + SWEEP_AXIS_WIDTH / 2, SWEEP_AXIS_HEIGHT + 42, title))
    for tick in TICKS:
        elements.append(_line([(SWEEP_AXIS_LEFT - 12, y_of(tick)), (legend_left - 10, y_of(tick))], GRID_COLOUR))
        elements.append(_text(SWEEP_AXIS_LEFT - 18, y_of(tick), f"{tick:.0%}", "end"))
    colours = cycle(COLOURS)
    for row, (name, curve) in enumerate(curves.items()):
        colour = next(colours)
        bars = []
        for x, estimate in zip(xs, curve.values(), strict=True):
            low, mean, high = _low_mean_high(estimate)
            bars.append(((x, y_of(low)), (x, y_of(mean)), (x, y_of(high))))
        bars.sort()
        elements.append(_line([middle for _, middle, _ in bars], colour, width=1.5))
        elements += [_error_bar(start, middle, end, colour) for start, middle, end in bars]
        elements.append(_text(legend_left, 16 + LEGEND_ROW_HEIGHT * row, _shorten(name), "start", colour))
    return _svg(title, SWEEP_AXIS_HEIGHT + 54, elements)


def _sweep_positions(labels: list[str]) -> NDArray[np.float64]:
    """Return the x of each swept value. Numbers are placed to scale, and any other values are spaced evenly."""
    try:
        values = np.array(labels, np.float64)
    except ValueError:
        values = np.arange(len(labels), dtype=np.float64)
    span = float(np.ptp(values)) or 1.0
    return SWEEP_AXIS_LEFT + SWEEP_AXIS_WIDTH * (values - float(values.min())) / span


def _low_mean_high(estimate: Estimate) -> tuple[float, float, float]:
    """If an estimate has no interval, both of its ends are the mean."""
    assert estimate.mean is not None, "success and the score always have a mean"
    low = estimate.mean if estimate.low is None else estimate.low
    high = estimate.mean if estimate.high is None else estimate.high
    return low, estimate.mean, high


def _shorten(name: str) -> str:
    """Keep the end of a long name, since paths differ most there."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    return "…" + name[-(MAX_NAME_LENGTH - 1) :]


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = TEXT_COLOUR) -> str:
    baseline = y + 4  # this centres the text on y
    return f'<text x="{x:.1f}" y="{baseline:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'


def _line(points: Sequence[Point], colour: str, width: float = 1) -> str:
    coordinates = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{coordinates}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _error_bar(start: Point, middle: Point, end: Point, colour: str) -> str:
    x, y = middle
    return _line([start, end], colour, width=2) + f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"/>'


def _svg(title: str, height: float, elements: Sequence[str]) -> str:
    size = f'viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
    return f'<svg {size} role="img" aria-label="{escape(title)}" font-size="12">{"".join(elements)}</svg>'
