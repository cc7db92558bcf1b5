"""The rally's true state, which `env.unwrapped.state()` returns. What a player model remembers is left out."""

from typing import Annotated

from asobi.core.layout import unbounded
from asobi.core.records import Record, Rows, Single
from asobi.envs.rally.state import Person, Truth

_TRAITS = ("rhythm", "restless", "stamina", "keen", "expressive", "cheerful", "heart")


class TruePerson(Record):
    level: Annotated[Single, unbounded("", "from 0 for a beginner to 3")]
    forehand: Annotated[Single, unbounded("m/s", "the limit speed")]
    backhand: Annotated[Single, unbounded("m/s")]
    side: Annotated[Single, unbounded("", "the sign of x on the forehand's side")]
    aim: Annotated[Single, unbounded("", "from 0, to keep the rally going, to 1, to win")]


class TrueResponse(Record):
    returned: Annotated[Single, unbounded("", "1 if they returned the last ball")]
    pleasure: Annotated[Single, unbounded("")]
    arousal: Annotated[Single, unbounded("")]
    motivation: Annotated[Single, unbounded("")]


class TrueBall(Record):
    speed: Annotated[Single, unbounded("m/s", "of the robot's last return, as it landed")]
    x: Annotated[Single, unbounded("m")]


class TrueState(Record):
    time: Annotated[Single, unbounded("s")]
    person: TruePerson
    traits: Annotated[Rows[Annotated[Single, unbounded("", "in standard deviations")]], _TRAITS]
    player: TrueResponse
    ball: TrueBall


def fill_states(truths: Rows[Truth], people: Rows[Person], states: Rows[TrueState]) -> None:
    states["time"] = truths["time"]
    for part, source in (("person", people), ("player", truths["player"]), ("ball", truths["ball"])):
        for name in states[part].dtype.names:
            states[part][name] = source[name]
    for index, name in enumerate(_TRAITS):
        states["traits"][:, index] = people[name]
