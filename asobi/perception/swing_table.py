"""Reading a session with one player: skeletons, and the ball or its crossings. docs/skill.md describes the table."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from asobi.core.errors import AsobiError
from asobi.core.table import Table, parse_table, read_text
from asobi.perception.sessions import Recorded, Session, in_players_axes
from asobi.perception.skeletons import JOINTS, LONGEST, UPPER, Array, Sightings, fuse
from asobi.perception.strokes import KINDS, cut_swings
from asobi.perception.swing_clips import read_clips

NONE = ("nan", "na")
SLOWEST = 0.2  # s between a stream's skeletons
HALL, WIDEST, FASTEST = 10.0, 5.0, 30.0  # m to the ball, m from the target, and m/s, which nothing in play exceeds
_UPPER_JOINTS = JOINTS[:UPPER]
_OPTIONAL = (  # each group comes whole or not at all
    {"stream": ""},
    {"ball_y": "m"},
    {"start": "s", "end": "s"},
    {"kind": ""},
    {f"{joint}_confidence": "" for joint in _UPPER_JOINTS},
    {f"{joint}_z": "m" for joint in _UPPER_JOINTS},
)
_DRILL = {"start": "s", "end": "s", "kind": "", "speed": "m/s", "landing_error": "m"}


def read_sessions(path: Path) -> list[Session]:
    return read_clips(path) if path.suffix.lower() == ".npz" else [read_session(path)]


def read_session(path: Path) -> Session:
    table = _read(path)
    t = table.numbers("t")
    seen, swings = _sightings(table, t), []
    results = [_numbers(table, name) for name in ("speed", "landing_error")]
    _refuse(table, np.isnan(results[0]) != np.isnan(results[1]), "give both speed and landing_error, or neither")
    _refuse(table, (results[0] <= 0) | (results[0] > FASTEST), f"speed must be m/s, above 0 and up to {FASTEST:g}")
    wide = (results[1] < 0) | (np.isfinite(results[1]) & (results[1] > WIDEST))
    _refuse(table, wide, f"landing_error must be metres, from 0 to {WIDEST:g}, or inf for a miss")
    kinds = [kind.casefold() for kind in table.columns.get("kind", ["nan"] * len(t))]
    _refuse(table, [kind not in KINDS + NONE for kind in kinds], "kind must be forehand, backhand or nan")
    facts = np.column_stack([[KINDS.index(kind) if kind in KINDS else np.nan for kind in kinds], *results])
    for (start, end), rows in _swings(table, t).items():
        told = [np.unique(column[~np.isnan(column)]) for column in facts[rows].T]
        if max(map(len, told)) > 1:
            raise table.error(rows[0], "the swing that starts here has more than one kind, speed or landing_error")
        kind, speed, error = (float(one[0]) if len(one) else np.nan for one in told)
        near = slice(*np.searchsorted(seen.t, [start - SLOWEST, end + SLOWEST]))
        body = fuse(Sightings._make(column[near] for column in seen), start, end)
        swings.append(Recorded(start, end, body, None if np.isnan(kind) else KINDS[int(kind)], speed, error))
    return Session(str(path), swings)


def _read(path: Path) -> Table:
    text = read_text(path)
    lines = re.findall(r"^.*right_wrist_x.*$", text[:100_000].casefold(), re.MULTILINE)  # a title may name it too
    names = set(re.findall(r"\w+", max(lines, key=lambda line: line.count("_x"), default="")))
    units = {"t": "s"} | {
        f"{joint}_{axis}": "m" * ("right_wrist_z" in names) for joint in _UPPER_JOINTS for axis in "xy"
    }
    for group in _OPTIONAL:
        units |= group if names & set(group) else {}
    try:
        return parse_table(path, text, units | (_DRILL if "landing_error" in names else {}))
    except AsobiError as error:
        raise AsobiError(f"{error}" + "; write nan where there is none" * (": no value for" in str(error))) from error


def _numbers(table: Table, name: str, default: float = np.nan) -> Array:
    """A column in which a value may be missing."""
    if name not in table.columns:
        return np.full(len(table.lines), default)
    words = dict.fromkeys(NONE, np.nan) | ({"inf": np.inf} if name == "landing_error" else {})
    meant = np.array([words.get(cell.casefold(), 0.0) for cell in table.columns[name]])
    cells = ["0" if word else cell for cell, word in zip(table.columns[name], meant != 0, strict=True)]
    return np.asarray(replace(table, columns={name: cells}).numbers(name) + meant)


def _refuse(table: Table, faulty: ArrayLike, cause: str) -> None:
    if np.any(faulty):
        raise table.error(int(np.argmax(faulty)), cause)


def _sightings(table: Table, t: Array) -> Sightings:
    """In order of time."""
    axes = "xyz" if "right_wrist_z" in table.columns else "xy"
    positions = np.array([[_numbers(table, f"{joint}_{axis}") for axis in axes] for joint in _UPPER_JOINTS])
    positions = positions.transpose(2, 0, 1)
    confidences = np.column_stack([_numbers(table, f"{joint}_confidence", 1.0) for joint in _UPPER_JOINTS])
    _refuse(table, ((confidences < 0) | (confidences > 1)).any(axis=1), "a confidence must be from 0 to 1")
    streams = np.unique(table.columns.get("stream", [""] * len(t)), return_inverse=True)[1]
    rows = np.flatnonzero(np.isfinite(positions).any(axis=(1, 2)))
    if len(present := np.unique(streams[rows])) > 2:
        raise AsobiError(f"{table.path}: the skeletons are of {len(present)} streams; give one or two")
    for stream in present:
        own = rows[streams[rows] == stream]
        steps = np.diff(t[own])
        if (steps <= 0).any():
            cause = "time does not go forwards; give one session, with a column named stream if there are two"
            raise table.error(own[np.argmax(steps <= 0) + 1], cause)
        if len(steps) and np.median(steps) > SLOWEST:
            raise table.error(own[1], f"skeletons come {np.median(steps):g} apart; t must be seconds")
    rows = rows[np.argsort(t[rows], kind="stable")]
    return in_players_axes(str(table.path), Sightings(t[rows], streams[rows], positions[rows], confidences[rows]))


def _swings(table: Table, t: Array) -> dict[tuple[float, float], list[int]]:
    """Each swing's two crossings, and the rows that tell of it."""
    swings: dict[tuple[float, float], list[int]] = {}
    if "start" in table.columns:
        starts, ends = _numbers(table, "start"), _numbers(table, "end")
        given = ~np.isnan(starts) | ~np.isnan(ends) | ~np.isnan(_numbers(table, "speed"))
        _refuse(table, given & ~(starts < ends), "a swing needs a start, and an end after it")
        if not ((starts < t.max()) & (ends > t.min()) & (ends - starts <= LONGEST)).any():
            _refuse(table, given, f"start and end must be seconds on the clock of t, at most {LONGEST:g} apart")
        for row in np.flatnonzero(given).tolist():
            swings.setdefault((float(starts[row]), float(ends[row])), []).append(row)
    elif "ball_y" in table.columns:
        y, order = _numbers(table, "ball_y"), np.argsort(t, kind="stable")
        _refuse(table, np.abs(y) > HALL, f"ball_y is over {HALL:g} m from the net; it must be metres")
        in_order = t[order]
        for swing in cut_swings(in_order, y[order]):
            swings[swing] = order[slice(*np.searchsorted(in_order, swing))].tolist()
    else:
        raise AsobiError(f"{table.path}: to cut the swings, give a column named ball_y, or two named start and end")
    if not swings:
        raise AsobiError(f"{table.path} holds no swing: the ball never crosses the net to positive y, and back")
    return dict(sorted(swings.items()))
