"""Results as text."""

from collections.abc import Sequence

from asobi.train.evaluation import Evaluation
from asobi.train.intervals import Estimate, are_flags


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
