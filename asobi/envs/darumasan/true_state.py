"""Darumasan's true state, which `env.unwrapped.state()` returns. Positions are from the observer's spot."""

from typing import Annotated

import numpy as np

from asobi.core.layout import unbounded
from asobi.core.records import Record, Rows, Single
from asobi.envs.darumasan.people import Crowd
from asobi.envs.darumasan.rules import FreezeReferee
from asobi.envs.darumasan.state import JUDGING, MAX_PEOPLE, OBSERVER, PERIOD, Truth
from asobi.envs.darumasan.state_machine import GameState


class TrueRobot(Record):
    x: Annotated[Single, unbounded("m", "from the observer's spot, along the field")]
    y: Annotated[Single, unbounded("m")]
    heading: Annotated[Single, unbounded("rad")]
    speed: Annotated[Single, unbounded("m/s")]
    turn_rate: Annotated[Single, unbounded("rad/s")]
    extension: Annotated[Single, unbounded("m", "of the arm")]
    force: Annotated[Single, unbounded("N", "with which the arm pushes somebody")]


class TruePerson(Record):
    present: Annotated[Single, unbounded("", "1 if the slot holds somebody; the first is the observer")]
    x: Annotated[Single, unbounded("m")]
    y: Annotated[Single, unbounded("m")]
    speed: Annotated[Single, unbounded("m/s")]
    height: Annotated[Single, unbounded("m")]
    bend: Annotated[Single, unbounded("", "how far the chest goes back for each metre above the waist")]
    caught: Annotated[Single, unbounded("", "1 while they are out of play")]
    moved: Annotated[Single, unbounded("m", "the torso's largest shift in this freeze; 0 outside a freeze")]
    out: Annotated[Single, unbounded("", "1 once they have stepped, or moved too far, in this freeze")]


class TrueState(Record):
    time: Annotated[Single, unbounded("s")]
    phase: Annotated[Single, unbounded("", "the number of the game's phase, as in `state.py`")]
    phase_time: Annotated[Single, unbounded("s", "since the phase began")]
    strictness: Annotated[Single, unbounded("m")]
    robot: TrueRobot
    people: Annotated[Rows[TruePerson], MAX_PEOPLE]


def fill_states(
    truths: Rows[Truth],
    crowds: Rows[Crowd],
    games: Rows[GameState],
    referees: Rows[FreezeReferee] | None,
    states: Rows[TrueState],
) -> None:
    states["time"] = truths["time"]
    states["phase"] = games["phase"]
    states["phase_time"] = games["phase_steps"] * PERIOD
    states["strictness"] = crowds["strictness"]

    robot = states["robot"]
    base = truths["robot"]
    robot["x"] = base["pose"]["position"].real
    robot["y"] = base["pose"]["position"].imag
    robot["heading"] = np.angle(base["pose"]["facing"])
    robot["speed"] = base["speed"]
    robot["turn_rate"] = base["turn_rate"]
    robot["extension"] = truths["extension"]
    robot["force"] = truths["contact"]["force"]

    people = states["people"]
    bodies = truths["people"]
    people["present"] = 1
    people["x"] = bodies["position"].real
    people["y"] = bodies["position"].imag
    for name in ("speed", "height", "bend"):
        people[name] = bodies[name]
    people["caught"][:, OBSERVER + 1 :] = crowds["players"]["caught"][:, OBSERVER + 1 :]
    if referees is not None:
        in_freeze = (referees["active"] & (games["phase"] == JUDGING))[:, None]
        people["moved"] = referees["rulings"]["max_displacement"] * in_freeze
        people["out"] = np.isfinite(referees["rulings"]["out_at"]) & in_freeze
    people[np.arange(MAX_PEOPLE) >= truths["count"][:, None]] = 0
