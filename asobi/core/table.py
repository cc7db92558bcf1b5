"""Reading a table of named columns from a text file, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError

MAX_BYTES = 100_000_000
_MAX_TITLE_ROWS = 50
_SEPARATORS = ",;\t| "
_UNIT_NAMES = {"s": ("sec", "secs", "second", "seconds"), "m": ("metre", "metres", "meter", "meters")}
_HEADING = re.compile(r"(.*?)\s*(?:[(\[](.*)[)\]])?\s*", re.DOTALL)  # a name, then perhaps a bracketed unit


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file as text, and the line on which each row stands."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]

    def error(self, row: int, cause: str) -> AsobiError:
        return AsobiError(f"{self.path}, row {self.lines[row]}: {cause}")

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as finite numbers, written with decimal points or with decimal commas."""
        cells = self.columns[name]
        has_points = any("." in cell for cell in cells)
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            if has_points and "," in cell:
                raise self.error(row, f"{name} is {cell!r} in a column with decimal points; remove the comma")
            try:
                values[row] = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            except ValueError:
                values[row] = math.nan
            if not math.isfinite(values[row]):
                raise self.error(row, f"{name} is {cell!r}, which is not a number")
        return values


def read_table(path: Path, units: Mapping[str, str]) -> Table:
    """Read the columns that `units` names; it gives each one's unit, or "" for none. Other columns are ignored."""
    return parse_table(path, read_text(path), units)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise AsobiError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB; split it or thin it out")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise AsobiError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        kind = "" if path.suffix.lower() == ".json" else "CSV "
        raise AsobiError(f"{path} is not UTF-8 text; save it as {kind}UTF-8") from error


def parse_table(path: Path, text: str, units: Mapping[str, str]) -> Table:
    try:
        return _parse(path, text.split("\n"), units)
    except csv.Error as error:
        raise AsobiError(f"{path} is not a table: {error}") from error


def _parse(path: Path, lines: list[str], units: Mapping[str, str]) -> Table:
    start, separator = _find_header(path, lines, units)
    header = _split_header(lines[start], separator)
    indices = _column_indices(f"{path}, row {start + 1}", header, units)
    table = Table(path, {name: [] for name in units}, [])
    for offset, cells in _rows(lines[start + 1 :], separator):
        if not any(cells):
            continue
        if not set(cells).isdisjoint(header) and _split_header(lines[start + offset], separator) == header:
            continue  # the headings are repeated
        table.lines.append(start + 1 + offset)
        if any(cells[len(header) :]):
            raise table.error(-1, f"{len(cells)} values under {len(header)} headings")
        for name, index in indices.items():
            if index >= len(cells) or not cells[index]:
                raise table.error(-1, f"no value for {name}")
            table.columns[name].append(cells[index])
    if not table.lines:
        raise AsobiError(f"{path} has no rows below its headings")
    return table


def _rows(lines: list[str], separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. Unless `strict`, an unclosed quote would swallow the rows after it."""
    tidy = (line.replace("\t", " ").strip() if separator == " " else line.strip(" ") for line in lines)
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)


def _split_header(line: str, separator: str) -> list[str]:
    """The cells of a line, less a comment mark before it, and with each bracketed unit joined to its name."""
    return next(_rows([re.sub(r"^#+ *| +(?=[(\[])", "", line)], separator, strict=False))[1]


def _heading(cell: str) -> tuple[str, str | None]:
    match = _HEADING.fullmatch(cell.casefold())
    assert match, "the pattern matches any text"
    return match[1], match[2]


def _find_header(path: Path, lines: list[str], units: Mapping[str, str]) -> tuple[int, str]:
    """The line and the separator that give every wanted heading."""
    fewest_missing = list(units)
    where = f"{path}"
    for number, line in enumerate(islice(lines, _MAX_TITLE_ROWS)):
        for separator in _SEPARATORS:
            names = {_heading(cell)[0] for cell in _split_header(line, separator)}
            missing = [name for name in units if name not in names]
            # A title such as "columns: t id x y" has the words, but not as many as the row below it has values.
            if not missing and (separator != " " or _is_as_wide_as_next(lines[number : number + _MAX_TITLE_ROWS])):
                return number, separator
            if missing and len(missing) < len(fewest_missing):
                fewest_missing = missing
                where = f"{path}, row {number + 1}"
    raise AsobiError(
        f"{where}: no column named {', '.join(fewest_missing)}; the headings must include {', '.join(units)}"
    )


def _is_as_wide_as_next(lines: list[str]) -> bool:
    widths = [len(_split_header(line, " ")) for line in lines if line.strip()]
    return len(set(widths[:2])) == 1


def _column_indices(where: str, header: list[str], units: Mapping[str, str]) -> dict[str, int]:
    """The position of each wanted column."""
    indices: dict[str, int] = {}
    for index, cell in enumerate(header):
        name, unit = _heading(cell)
        if name in indices:
            raise AsobiError(f"{where}: two columns are named {name}")
        if name in units:
            if units[name] and unit not in (None, units[name], *_UNIT_NAMES.get(units[name], ())):
                raise AsobiError(f"{where}: {name} is in {unit}, and must be in {units[name]}")
            indices[name] = index
    return indices
