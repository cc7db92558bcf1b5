"""The players of the benchmark's hard track. Each is of the model `surprise` or of `moods`, with equal chances."""

from typing import Any

import numpy as np

from asobi.core.records import Indices, Rows
from asobi.envs.rally.players.moods import MoodPlayers
from asobi.envs.rally.players.surprise import SurprisePlayers
from asobi.envs.rally.state import Ball, Person, Response

_RANDOM_BIT = np.uint64(1 << 32)  # of the counter of the stream that a person was sampled from


class HeldOutPlayers:
    """The player model `held-out`. `asobi.envs.rally.players.Players` describes the methods."""

    def __init__(self, size: int) -> None:
        self._surprise = SurprisePlayers(size)
        self._moods = MoodPlayers(size)

    def reset(self, rows: Indices) -> None:
        self._surprise.reset(rows)
        self._moods.reset(rows)

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return self._surprise.episode_arrays() + self._moods.episode_arrays()

    def play(self, people: Rows[Person], balls: Rows[Ball], responses: Rows[Response]) -> None:
        mood_responses = responses.copy()
        self._moods.play(people, balls, mood_responses)
        self._surprise.play(people, balls, responses)
        has_moods = people["stream"]["counter"] & _RANDOM_BIT > 0
        responses[has_moods] = mood_responses[has_moods]
