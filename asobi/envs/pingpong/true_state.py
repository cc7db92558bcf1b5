"""Ping-pong's true state, which `env.unwrapped.state()` returns. All vectors are in the table's frame."""

from typing import Annotated

from numpy.lib.recfunctions import structured_to_unstructured

from asobi.core.layout import unbounded
from asobi.core.records import Record, Rows, Single
from asobi.envs.pingpong.layouts import AXES, TargetObservation
from asobi.envs.pingpong.state import Scenario, Truth
from asobi.physics.table_tennis.ball import Materials

_Position = Annotated[Rows[Annotated[Single, unbounded("m")]], AXES]
_Velocity = Annotated[Rows[Annotated[Single, unbounded("m/s")]], AXES]


class TrueBall(Record):
    position: _Position
    velocity: _Velocity
    spin: Annotated[Rows[Annotated[Single, unbounded("rad/s")]], AXES]


class TrueRacket(Record):
    position: _Position
    velocity: _Velocity
    yaw: Annotated[Single, unbounded("rad")]
    pitch: Annotated[Single, unbounded("rad")]


class TrueState(Record):
    time: Annotated[Single, unbounded("s")]
    ball: TrueBall
    racket: TrueRacket
    bounces: Annotated[Single, unbounded("", "on the robot's half, before the hit")]
    hit: Annotated[Single, unbounded("", "1 once the racket has touched the ball")]
    target: TargetObservation
    materials: Annotated[Rows[Annotated[Single, unbounded("", "this episode's; drag is in 1/m")]], Materials._fields]


def fill_states(truths: Rows[Truth], scenarios: Rows[Scenario], states: Rows[TrueState]) -> None:
    for name in ("time", "bounces", "hit"):
        states[name] = truths[name]
    for name in ("position", "velocity", "spin"):
        states["ball"][name] = structured_to_unstructured(truths["ball"][name])
    for name in ("position", "velocity"):
        states["racket"][name] = structured_to_unstructured(truths["racket"][name])
    for name in ("yaw", "pitch"):
        states["racket"][name] = truths["racket"][name]
    states["target"] = scenarios["target"]
    states["materials"] = scenarios["materials"]
