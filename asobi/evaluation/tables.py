"""Results as text."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from asobi.core.files import replacing
from asobi.evaluation.evaluate import Evaluation
from asobi.evaluation.statistics import Estimate, are_flags

_FORMULA = re.compile(r"(?![+-]?[\d.]+(e[+-]?\d+)?\Z)\s*[=+@-]", re.IGNORECASE)  # how one starts, unless it is a number


def format_estimate(value: Estimate, is_share: bool) -> str:
    """Such as `91.2 % (89.9–92.4)`, or `2.31 (2.27–2.35)`."""
    if value.mean is None:
        return "none"
    scale, digits, unit = (100, 1, " %") if is_share else (1, 2, "")
    mean = f"{scale * value.mean:.{digits}f}{unit}"
    if value.low is None or value.high is None:
        return mean
    return f"{mean} ({scale * value.low:.{digits}f}{' to ' if value.low < 0 else '–'}{scale * value.high:.{digits}f})"


def cells(result: Evaluation) -> dict[str, str]:
    """Each metric as text."""
    return {name: format_estimate(value, are_flags(result.episodes[name])) for name, value in result.metrics.items()}


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """A table that reads well as plain text too. The first row holds the headings."""
    texts = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in texts)


def write_csv(path: Path, headings: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a table with each of the `headings` once. Text that a spreadsheet would run gets a `'` before it."""
    columns = list(dict.fromkeys(headings))
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(map(_as_text, columns))
        table.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
