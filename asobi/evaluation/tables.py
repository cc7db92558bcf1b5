"""Formatting results as text, as Markdown tables and as CSV files."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from asobi.core.files import replacing_atomically
from asobi.evaluation.evaluate import Evaluation
from asobi.evaluation.statistics import Estimate, is_binary

# A spreadsheet runs a cell that starts with =, +, @ or -, unless the whole cell is a number.
_FORMULA_START = re.compile(r"(?![+-]?[\d.]+(e[+-]?\d+)?\Z)\s*[=+@-]", re.IGNORECASE)


def format_estimate(value: Estimate, as_percent: bool) -> str:
    """Format a mean and its interval as `2.31 (2.27–2.35)`, or with `as_percent` as `91.2 % (89.9–92.4)`."""
    if value.mean is None:
        return "none"
    scale = 100 if as_percent else 1
    digits = 1 if as_percent else 2
    unit = " %" if as_percent else ""
    mean = f"{scale * value.mean:.{digits}f}{unit}"
    if value.low is None or value.high is None:
        return mean
    separator = " to " if value.low < 0 else "–"  # a dash would be hard to tell from a minus sign
    return f"{mean} ({scale * value.low:.{digits}f}{separator}{scale * value.high:.{digits}f})"


def format_metrics(result: Evaluation) -> dict[str, str]:
    """Format each metric of an evaluation, and return the texts by the metric's name."""
    return {name: format_estimate(value, is_binary(result.episodes[name])) for name, value in result.metrics.items()}


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Format a Markdown table, with aligned columns so that it reads well as plain text. The first row is the head."""
    escaped = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*escaped, strict=True)]
    escaped.insert(1, ["-" * width for width in widths])
    lines = []
    for row in escaped:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append(f"| {' | '.join(padded)} |")
    return "\n".join(lines)


def write_csv(path: Path, headings: Iterable[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write a CSV file with one column for each distinct heading. A cell is empty if its row lacks that heading.

    Text that a spreadsheet would run as a formula gets a `'` before it.
    """
    columns = list(dict.fromkeys(headings))
    with replacing_atomically(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_escape_formula, columns))
        for row in rows:
            writer.writerow([_escape_formula(row.get(column)) for column in columns])


def _escape_formula(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA_START.match(cell):
        return f"'{cell}"
    return cell
