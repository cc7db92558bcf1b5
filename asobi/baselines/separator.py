"""The goalie paper's one-second separator (its Figure 2), fitted from the tracks of simulated or recorded shots."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream
from asobi.core.records import Rows
from asobi.core.seeds import practice_seed
from asobi.core.table import read_table
from asobi.envs.goalie.layouts import FAR
from asobi.envs.goalie.scenario import Shooting, ball_at, draw_shot
from asobi.envs.goalie.state import FRAME_PERIOD, ROLLING, Shot
from asobi.physics.rolling import time_to_slow_over

HORIZON = 1.0  # s, the paper's
SHOTS, FRAMES = 200, 120  # that are simulated
COMING = 0.2  # m/s towards the line, below which a sighting tells nothing
SLOWEST = 0.5  # s between a shot's sightings, beyond which t is not in seconds
LEAST_SIGHTINGS = 10  # on each side of the line

Track = tuple[NDArray[np.floating], NDArray[np.complexfloating]]
"""One shot's times and places."""


class Separator(NamedTuple):
    """A ball arrives within the horizon if it is faster than `speed + slope * distance`."""

    speed: float  # m/s
    slope: float  # 1/s
    accuracy: float  # on the sightings that it was fitted to
    sightings: int


@kernel
def _simulate(shooting: Rows[Shooting], streams: Rows[Stream], shots: Rows[Shot], places: Any) -> None:
    for index in range(len(places)):
        draw_shot(shots[0], streams[0], shooting[0])
        for frame in range(FRAMES):
            places[index, frame] = ball_at(shots[0], shots[0].wait + frame * FRAME_PERIOD)[0]


def simulated_tracks(shooting: Rows[Shooting]) -> list[Track]:
    places = np.zeros((SHOTS, FRAMES), complex)
    _simulate(shooting, Stream.one(counter=practice_seed(0, "separator")), Shot.zeros(1), places)
    return [(FRAME_PERIOD * np.flatnonzero(shot.real > 0), shot[shot.real > 0]) for shot in places]


def recorded_tracks(path: Path) -> list[Track]:
    """From a table of `shot, t, x, y`, as `asobi deploy --dry-run` logs them."""
    table = read_table(path, {"shot": "", "t": "s", "x": "m", "y": "m"})
    times, places = table.numbers("t"), table.numbers("x") + 1j * table.numbers("y")
    if len(far := np.flatnonzero(np.abs(places) > 2 * FAR)):
        raise table.error(far[0], f"the ball is {abs(places[far[0]]):.0f} from the goal; are x and y in metres?")
    shots: dict[str, list[int]] = {}
    for row, shot in enumerate(table.columns["shot"]):
        rows = shots.setdefault(shot, [])
        if rows and times[row] <= times[rows[-1]]:
            raise table.error(row, f"t does not increase within shot {shot}")
        rows.append(row)
    steps = np.concatenate([np.diff(times[rows]) for rows in shots.values()])
    if len(steps) and (step := np.median(steps)) > SLOWEST:
        raise AsobiError(f"{path}: sightings come {step:g} apart; t must be seconds, not frames or milliseconds")
    return [(times[rows], places[rows]) for rows in shots.values()]


def _labelled(times: NDArray[Any], places: NDArray[Any]) -> NDArray[np.float64]:
    """Distance, speed, and whether it did arrive within the horizon. Out of sight, it is taken to roll on."""
    end = int(np.argmin(places.real)) + 1  # what follows is a rebound
    times, places = times[:end], places[:end]
    if end < 3:
        return np.empty((0, 3))
    velocities = (places[2:] - places[:-2]) / (times[2:] - times[:-2])
    last, arrival = velocities[-1], np.inf
    if last.real < 0:
        arrival = times[-1] + time_to_slow_over(-places[-1].real * abs(last) / last.real, abs(last), ROLLING)
    sightings = np.column_stack([np.abs(places[2:]), np.abs(velocities), arrival < times[2:] + HORIZON])
    return np.asarray(sightings[velocities.real < -COMING])


def fit_separator(tracks: Iterable[Track]) -> Separator:
    """By logistic regression."""
    sightings = np.concatenate([np.empty((0, 3)), *(_labelled(*track) for track in tracks)])
    soon = int(sightings[:, 2].sum())
    if min(soon, len(sightings) - soon) < LEAST_SIGHTINGS:
        raise AsobiError(
            f"the ball is under a second from the line in {soon} sightings, and over in {len(sightings) - soon}; "
            f"a separator needs {LEAST_SIGHTINGS} of each, so kick both fast and slow balls"
        )
    signed = np.column_stack([np.ones(len(sightings)), sightings[:, :2]]) * (2 * sightings[:, 2:] - 1)
    weights = minimize(lambda weights: np.logaddexp(0, -signed @ weights).mean(), (0, -1, 1)).x
    if weights[2] <= 0:
        raise AsobiError("in these shots faster balls do not arrive sooner; is x the distance out from the goal line?")
    speed, slope = (-weights[:2] / weights[2]).round(3).tolist()
    return Separator(speed, slope, float((signed @ weights > 0).mean()), len(sightings))
