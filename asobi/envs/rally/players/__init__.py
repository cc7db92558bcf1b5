"""Simulated players. Each model is an assumption, and no evidence about people. See docs/rally-players.md."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from asobi.core.errors import AsobiError, imported, takes, unknown
from asobi.core.records import Indices, Rows
from asobi.envs.rally.state import Ball, Person, Response

BUILT_IN = {
    "flow": "asobi.envs.rally.players.flow:FlowPlayers",
    "surprise": "asobi.envs.rally.players.surprise:SurprisePlayers",
    "moods": "asobi.envs.rally.players.moods:MoodPlayers",
}
BACKHAND_FROM = 0.1  # m past the middle, up to which a player takes the ball on the forehand


@runtime_checkable
class Players(Protocol):
    """A batch of them, made with its size. The arguments are NumPy's structured arrays, with a row for each."""

    def reset(self, rows: Indices) -> None:
        """Those rows have new people."""

    def play(self, people: Rows[Person], balls: Rows[Ball], responses: Rows[Response]) -> None:
        """Bring `responses` up to date with one exchange. All chance must come from the draws in `balls`."""


class _Checked:
    """A user's own, whose mistakes are named."""

    def __init__(self, name: str, players: Any) -> None:
        self._name = name
        self._players = players

    def reset(self, rows: Indices) -> None:
        self._players.reset(rows)

    def play(self, people: Rows[Person], balls: Rows[Ball], responses: Rows[Response]) -> None:
        if self._players.play(people, balls, responses) is not None:
            raise AsobiError(f"{self._name}: play must change responses in place, and return nothing")
        for field in Response.dtype.names or ():
            if not np.isfinite(responses[field]).all():
                raise AsobiError(f"{self._name}: play left a response whose {field} is not finite")


def make_players(name: str, size: int) -> Players:
    if name not in BUILT_IN and ":" not in name:
        raise unknown("player model", name, BUILT_IN)
    make = imported("players", BUILT_IN.get(name, name))
    if not (takes(make, size) and isinstance(players := make(size), Players)):
        raise AsobiError(f"{name} must take the size of a batch, and return something with reset and play methods")
    return players if name in BUILT_IN else _Checked(name, players)
