"""A recorded player's swings, and the checks that every file of skeletons gets.

Reading a session with one player: skeletons, and the ball or its crossings. docs/skill.md describes the table.

Reading swings that are already cut, as arrays in an .npz file. docs/skill.md describes it.

Writing a session's skeletons and swings as they come, in the table that docs/skill.md describes.
"""

import re
from dataclasses import dataclass, replace
from math import nan
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import AsobiError
from asobi.core.files import GrowingFile
from asobi.core.table import MAX_BYTES, Table, parse_table, read_text
from asobi.perception.skill import checked_skeleton
from asobi.perception.skill.limit_speed import limit_speed
from asobi.perception.skill.skeletons import (
    HIPS,
    JOINTS,
    LONGEST,
    SHOULDERS,
    UPPER,
    Array,
    Sightings,
    from_the_table,
    fuse,
    trunk,
)
from asobi.perception.skill.strokes import KINDS, as_right_handed, cut_swings, is_right, lean_to_the_right

TRUNKS = 0.15, 1.0  # m, between which everybody's trunk lies


class Recorded(NamedTuple):
    start: float
    end: float
    body: Array | None
    kind: str | None = None
    speed: float = nan  # m/s
    landing_error: float = nan  # m


@dataclass(frozen=True)
class Session:
    name: str
    swings: list[Recorded]
    passed_over: int = 0  # clips of something else

    def right_handed(self, hand: str | None) -> bool:
        if (given := is_right(hand)) is not None:
            return given
        return sum(lean_to_the_right(one.body) for one in self.swings if one.body is not None) >= 0

    def bodies(self, hand: str | None) -> list[Array | None]:
        """Each swing's, as right-handed."""
        right = self.right_handed(hand)
        return [None if one.body is None else as_right_handed(one.body, right) for one in self.swings]

    def drilled_limit(self, kind: str) -> float:
        results = [(one.speed, one.landing_error) for one in self.swings if one.kind == kind and one.speed > 0]
        try:
            return limit_speed(*np.reshape(results, (-1, 2)).T)
        except AsobiError as error:
            raise AsobiError(f"{self.name}, {kind}s: {error}, each with its kind, speed and landing_error") from error


def in_players_axes(name: str, seen: Sightings) -> Sightings:
    """From the table's frame; or from a picture, where the joints show which way is up and which is right."""
    core = SHOULDERS + HIPS
    whole = np.isfinite(seen.positions[:, core]).all(axis=(1, 2)) & (seen.confidences[:, core] > 0).all(axis=1)
    if not whole.any():
        raise AsobiError(f"{name}: no skeleton has both shoulders and both hips")
    bodies = seen.positions[whole]
    up = np.median(trunk(bodies), axis=0)
    right = np.median(bodies[:, SHOULDERS[1]] - bodies[:, SHOULDERS[0]], axis=0)
    size = np.linalg.norm(up)
    streams = seen.stream[whole]
    waists = [np.median(bodies[streams == stream][:, HIPS], axis=(0, 1)) for stream in np.unique(streams)]
    if np.ptp(waists, axis=0).max() > size:
        raise AsobiError(f"{name}: the streams have the player in different places; give them in one frame")
    if len(up) == 2:
        if not abs(up[1]) > abs(up[0]):
            raise AsobiError(f"{name}: the player is not upright; in a picture, x must be across and y up or down")
        return seen._replace(positions=seen.positions * np.copysign(1, [right[0], up[1]]))
    if not TRUNKS[0] < size < TRUNKS[1]:
        raise AsobiError(f"{name}: the player's trunk is {size:.3g} long; x, y and z must be metres")
    if up[2] < size / 2:
        raise AsobiError(f"{name}: the player is not upright; z must be up, as in the table's frame")
    if right[0] > -abs(right[1]) / 2:
        raise AsobiError(f"{name}: the player must face -y, with their right shoulder towards -x")
    return seen._replace(positions=from_the_table(seen.positions))


RATE = 30  # frames a second
FEWEST = 8  # frames of a clip


def read_clips(path: Path) -> list[Session]:
    """A session for each recording. Clips follow one another on one clock."""
    arrays = _load(path)
    xy = arrays["xy"]
    joints = [str(joint).casefold() for joint in arrays["joints"].ravel()]
    if xy.shape[2:] != (len(joints), 2) or xy.dtype.kind not in "fiu" or not len(xy):
        raise AsobiError(f"{path}: xy must be numbers of the shape (clips, frames, {len(joints)}, 2), not {xy.shape}")
    if not FEWEST <= (frames := xy.shape[1]) <= LONGEST * RATE:
        raise AsobiError(f"{path}: a clip must have {FEWEST} to {LONGEST * RATE:g} frames, not {frames}")
    if missing := [joint for joint in JOINTS[:UPPER] if joint not in joints]:
        raise AsobiError(f"{path}: joints lacks {', '.join(missing)}")
    labels, recordings = (arrays.get(name, np.full(len(xy), "")).astype(str) for name in ("label", "recording"))
    if labels.shape != (len(xy),) or recordings.shape != (len(xy),):
        raise AsobiError(f"{path}: label and recording must have one value for each of the {len(xy)} clips")
    xy = xy[:, :, [joints.index(joint) for joint in JOINTS[:UPPER]]].astype(float)
    labels = np.char.lower(labels)
    sessions = []
    for recording in dict.fromkeys(recordings):
        name = f"{path}, recording {recording}" if recording else str(path)
        own = recordings == recording
        if len(clips := np.flatnonzero(own & np.isin(labels, ["", *KINDS]))) == 0:
            raise AsobiError(f"{name}: no clip's label is forehand or backhand")
        t = (clips[:, None] * frames + np.arange(frames)).ravel() / RATE
        seen = Sightings(t, np.zeros(len(t), np.intp), xy[clips].reshape(-1, UPPER, 2), np.ones((len(t), UPPER)))
        parts = zip(*(np.split(column, len(clips)) for column in in_players_axes(name, seen)), strict=True)
        swings = [
            Recorded(one.t[0], one.t[-1], fuse(one, one.t[0], one.t[-1]), str(label) or None)
            for one, label in zip(map(Sightings._make, parts), labels[clips], strict=True)
        ]
        sessions.append(Session(name, swings, int(own.sum()) - len(clips)))
    return sessions


def _load(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file, NpzFile(file) as archive:
            size = sum(member.file_size for member in archive.zip.infolist()) if archive.zip else 0
            wanted = {"xy", "joints", "label", "recording"} & set(archive) if size <= MAX_BYTES else set()
            arrays = {name: np.asarray(archive[name]) for name in wanted}
    except (BadZipFile, ZlibError, EOFError, ValueError) as error:
        raise AsobiError(f"{path} is not an .npz file of plain arrays ({error})") from error
    if size > MAX_BYTES:
        raise AsobiError(f"{path} holds over the limit of {MAX_BYTES // 10**6} MB; split it")
    if missing := [name for name in ("xy", "joints") if name not in arrays]:
        raise AsobiError(f"{path} has no array named {' or '.join(missing)}")
    return arrays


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
    seen = _sightings(table, t)
    swings = []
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
        starts = _numbers(table, "start")
        ends = _numbers(table, "end")
        given = ~np.isnan(starts) | ~np.isnan(ends) | ~np.isnan(_numbers(table, "speed"))
        _refuse(table, given & ~(starts < ends), "a swing needs a start, and an end after it")
        if not ((starts < t.max()) & (ends > t.min()) & (ends - starts <= LONGEST)).any():
            _refuse(table, given, f"start and end must be seconds on the clock of t, at most {LONGEST:g} apart")
        for row in np.flatnonzero(given).tolist():
            swings.setdefault((float(starts[row]), float(ends[row])), []).append(row)
    elif "ball_y" in table.columns:
        y = _numbers(table, "ball_y")
        order = np.argsort(t, kind="stable")
        _refuse(table, np.abs(y) > HALL, f"ball_y is over {HALL:g} m from the net; it must be metres")
        in_order = t[order]
        for swing in cut_swings(in_order, y[order]):
            swings[swing] = order[slice(*np.searchsorted(in_order, swing))].tolist()
    else:
        raise AsobiError(f"{table.path}: to cut the swings, give a column named ball_y, or two named start and end")
    if not swings:
        raise AsobiError(f"{table.path} holds no swing: the ball never crosses the net to positive y, and back")
    return dict(sorted(swings.items()))


RESULTS = ("start", "end", "kind", "speed", "landing_error")
_JOINT_COLUMNS = tuple(f"{joint}_{name}" for joint in JOINTS for name in (*"xyz", "confidence"))
_SKELETON = "%.4f,%d" + ",nan" * len(RESULTS) + ",%.3f,%.3f,%.3f,%.2f" * len(JOINTS)


class SwingLog:
    """A new file. Each row goes to the system in one piece as it comes, and each swing goes on to the disk."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._latest: dict[int, float] = {}
        self._file = GrowingFile(self.path)
        self._file.write(",".join(["t", "stream", *RESULTS, *_JOINT_COLUMNS]) + "\n")

    def see(self, stream: int, stamp: float, positions: ArrayLike, confidences: ArrayLike) -> None:
        """A skeleton that is no newer than its stream's last is a repeat, and is left out."""
        joints = np.column_stack(checked_skeleton(positions, confidences))
        stamp = round(stamp, 4)
        if not stamp > self._latest.get(stream, -np.inf):
            return
        self._latest[stream] = stamp
        joints[~np.isfinite(joints).all(axis=1) | (joints[:, 3] < 0)] = 0
        self._file.write(_SKELETON % (stamp, stream, *joints.ravel().tolist()) + "\n")

    def swing(self, start: float, end: float, forehand: bool, speed: float, landing_error: float) -> None:
        """A ball of `speed` m/s, whose return landed `landing_error` metres from the target, or inf for a miss."""
        if not (start < end and speed > 0 and landing_error >= 0):
            raise AsobiError("a swing needs an end after its start, a speed, and a landing error, which may be inf")
        result = f"{start:.4f},{end:.4f},{KINDS[not forehand]},{speed:.3f},{landing_error:.3f}"
        self._file.write(f"{end:.4f},nan,{result}" + ",nan" * len(_JOINT_COLUMNS) + "\n")
        self._file.sync()

    def close(self) -> None:
        self._file.close()
