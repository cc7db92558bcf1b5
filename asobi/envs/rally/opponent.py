"""The simulated player's half of an exchange. Every simulated world uses this to run the chosen player model."""

from typing import Any

from asobi.core.kernel import DispatchCache, kernel
from asobi.core.random_streams import Key, Stream, normal_pair, open_stream, uniform
from asobi.core.records import Indices, Rows, clear, rows_or_all
from asobi.envs.rally.players import make_players
from asobi.envs.rally.players.flow import FlowPlayers
from asobi.envs.rally.state import RESPONSE_STREAM, Ball, Response
from asobi.envs.rally.task import RallyTask
from asobi.envs.task import HasEpisodeArrays

INITIAL_RESPONSE = {"smile": 0.3, "seriousness": 0.45, "blinks": 0.3, "pulse": 88.0, "ball_speed": 4.2}
"""The fields of a player's `Response` that are not zero before the first ball."""


@kernel
def _open_streams(rows: Indices, keys: Rows[Key], streams: Rows[Stream]) -> None:
    for row in rows:
        open_stream(streams[row], keys[row], RESPONSE_STREAM)


@kernel
def _sample_random_numbers(rows: Indices, streams: Rows[Stream], balls: Rows[Ball]) -> None:
    """Give each ball the random numbers for the player model, so that with one seed every policy gets the same ones."""
    for row in rows:
        ball = balls[row]
        stream = streams[row]
        ball.chance = uniform(stream, 0.0, 1.0)
        ball.fancy = uniform(stream, 0.0, 1.0)
        ball.whim = normal_pair(stream).real


class Opponent:
    """A batch of simulated players.

    In each exchange, a world writes the robot's returns into `balls`, calls `play`, and then reads `responses`.
    """

    def __init__(self, task: RallyTask) -> None:
        self._people = task.people
        self._model = make_players(task.options.players, task.size)
        self.balls = Ball.zeros(task.size)
        self.responses = Response.zeros(task.size)
        self._streams = Stream.zeros(task.size)
        self._dispatch = DispatchCache()

    def reset(self, rows: Indices, keys: Rows[Key]) -> None:
        """Start play with the task's new person in each of `rows`."""
        clear(rows, self.balls, self.responses)
        for name, value in INITIAL_RESPONSE.items():
            self.responses[name][rows] = value
        _open_streams(rows, keys, self._streams)
        self._model.reset(rows)

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        assert isinstance(self._model, HasEpisodeArrays), "`make_players` wraps a user's model in one"
        return [self.balls, self.responses, self._streams, *self._model.episode_arrays()]

    def play(self, rows: Indices | None = None) -> None:
        """Have each player respond to their ball. Only `flow` and `varied` leave the other rows alone."""
        rows = rows_or_all(rows, len(self.balls))
        self._dispatch.call(_sample_random_numbers, rows, self._streams, self.balls)
        if isinstance(self._model, FlowPlayers):
            self._model.play(self._people, self.balls, self.responses, rows)
        else:
            self._model.play(self._people, self.balls, self.responses)
