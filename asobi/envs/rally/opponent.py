"""The simulated player's side of an exchange, in every simulated world."""

from typing import Any

from asobi.core.kernel import Repeater, kernel
from asobi.core.random_streams import Key, Stream, normal_pair, open_stream, uniform
from asobi.core.records import Indices, Rows, clear
from asobi.envs.rally.players import make_players
from asobi.envs.rally.state import LUCK_STREAM, Ball, Response

UNMOVED = {"smile": 0.3, "seriousness": 0.45, "blinks": 0.3, "pulse": 88.0, "ball_speed": 4.2}
"""A player's response before the first ball."""


@kernel
def open_streams(rows: Indices, keys: Rows[Key], purpose: int, streams: Rows[Stream]) -> None:
    for row in rows:
        open_stream(streams[row], keys[row], purpose)


@kernel
def _cast_lots(streams: Rows[Stream], balls: Rows[Ball]) -> None:
    for row in range(len(balls)):
        ball = balls[row]
        stream = streams[row]
        ball.chance = uniform(stream, 0.0, 1.0)
        ball.fancy = uniform(stream, 0.0, 1.0)
        ball.whim = normal_pair(stream).real


class Opponent:
    """A world fills in what became of the robot's return in `balls`, and then has it `play`."""

    def __init__(self, task: Any) -> None:
        self._people = task.people
        self._players = make_players(task.options.players, task.size)
        self.balls = Ball.zeros(task.size)
        self.responses = Response.zeros(task.size)
        self._streams = Stream.zeros(task.size)
        self._repeater = Repeater()

    def reset(self, rows: Indices, keys: Rows[Key]) -> None:
        clear(rows, self.balls, self.responses)
        for name, value in UNMOVED.items():
            self.responses[name][rows] = value
        open_streams(rows, keys, LUCK_STREAM, self._streams)
        self._players.reset(rows)

    def play(self) -> None:
        self._repeater.call(_cast_lots, self._streams, self.balls)
        self._players.play(self._people, self.balls, self.responses)
