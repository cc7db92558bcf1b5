"""When a real robot takes a shot to be over. It cannot know how the shot ended."""

from collections.abc import Sequence
from typing import Any

from asobi.envs.goalie.layouts import LONG
from asobi.envs.goalie.perception import Raw
from asobi.envs.goalie.state import DOWN

# All assumed.
KICKED = 0.3  # m that a ball has to come towards the line, beyond any error of a sighting
HEADWAY, STALLED = 0.05, 1.0  # m, and the s without that much after which it has stopped, rebounded or gone by


def has_run_its_course(sightings: Sequence[tuple[float, complex]], time: float) -> bool:
    if not sightings:
        return False
    last, nearest = sightings[0][0], sightings[0][1].real
    for stamp, place in sightings:
        if place.real < nearest - HEADWAY:
            last, nearest = stamp, place.real
    return nearest < sightings[0][1].real - KICKED and time > last + STALLED


def judge(truth: Any, raw: Raw, sightings: Sequence[tuple[float, complex]], arrival: float | None) -> None:
    """Fill a row of `Truth`. Once the robot has stopped looking, `arrival` is its forecast's."""
    over = has_run_its_course(sightings, raw.time) if arrival is None else not 0 < arrival < LONG
    truth["time"], truth["ball"] = raw.time, sightings[-1][1] if sightings else 0j
    truth["velocity"], truth["fall"]["settled"] = 0.0 if over else -1.0, True  # the rules ask only whether it rolls
    if raw.up[2] < DOWN and not truth["fall"]["side"]:
        truth["fall"]["side"] = 1 if raw.up[1] < 0 else -1
