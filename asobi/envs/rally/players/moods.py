"""A player model that is for scoring only. No shipped policy is trained or tuned on it.

These players are engaged, bored or frustrated. Their mood changes at random, towards the one that their last twelve
balls call for. They miss more when they are not engaged, and some show nothing in their face. Every number is assumed.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.records import Flags, Indices, Record, Rows
from asobi.envs.rally.players import FOREHAND_OVERLAP
from asobi.envs.rally.state import Ball, Person, Response

ENGAGED, BORED, FRUSTRATED = range(3)
# These three arrays are indexed by the mood.
PLEASURE_BY_MOOD = np.array([0.6, 0.0, -0.6])
AROUSAL_BY_MOOD = np.array([0.5, -0.6, 0.2])
HANDICAP_BY_MOOD = np.array([0.0, 0.15, 0.25])  # m/s by which the limit speed is lower

# The chance of a return is a piecewise linear function of the ball's speed above the player's limit.
EXCESS_SPEEDS = (-1, 0, 1.2)  # m/s
RETURN_CHANCES = (0.98, 0.85, 0.1)

BALLS_REMEMBERED = 12
FRUSTRATION_CHANCE = 0.3  # in each exchange, of becoming frustrated when the last balls call for it
OTHER_MOOD_CHANCE = 0.12  # of changing to either other mood, when they call for that


class RememberedBall(Record):
    speed: float  # m/s
    x: float  # m
    missed: bool  # by the player
    easy: bool


class MoodPlayers:
    """The player model `moods`. `asobi.envs.rally.players.Players` describes the methods."""

    def __init__(self, size: int) -> None:
        self._moods = np.zeros(size, np.int64)
        self._has_played = np.zeros(size, np.bool_)
        self._history = np.zeros((size, BALLS_REMEMBERED), RememberedBall.dtype)  # the oldest ball first

    def reset(self, rows: Indices) -> None:
        self._moods[rows] = ENGAGED
        self._has_played[rows] = False

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self._moods, self._has_played, self._history]

    def play(self, people: Rows[Person], balls: Rows[Ball], responses: Rows[Response]) -> None:
        responses["forehand"] = balls["x"] * people["side"] > -FOREHAND_OVERLAP
        limit = np.where(responses["forehand"], people["forehand"], people["backhand"])
        excess_speed = balls["speed"] - limit + HANDICAP_BY_MOOD[self._moods]
        return_chance = np.interp(excess_speed, EXCESS_SPEEDS, RETURN_CHANCES)
        responses["returned"] = balls["landed"] & (balls["chance"] < return_chance)

        missed = balls["landed"] & ~responses["returned"]
        easy = excess_speed < -0.8 + 0.4 * people["aim"]
        self._remember(balls, missed, easy)
        self._change_moods(people, balls["fancy"])

        moods = self._moods
        responses["pleasure"] += 0.5 * (PLEASURE_BY_MOOD[moods] - responses["pleasure"])
        responses["arousal"] += 0.5 * (AROUSAL_BY_MOOD[moods] - responses["arousal"])
        responses["motivation"] += np.where(moods == ENGAGED, 0.5, -0.5) * balls["seconds"] / 300
        responses["again"] = responses["motivation"] > -0.05 * people["keen"]
        self._fill_visible_signs(people, balls, responses)

    def _remember(self, balls: Rows[Ball], missed: Flags, easy: Flags) -> None:
        """Add each player's ball to their history, and drop the oldest."""
        history = self._history
        history[:, :-1] = history[:, 1:]
        history["speed"][:, -1] = balls["speed"]
        history["x"][:, -1] = balls["x"]
        history["missed"][:, -1] = missed
        history["easy"][:, -1] = easy
        # A new player's history is filled with their first ball, as neither missed nor easy.
        new = ~self._has_played
        history[new] = history[new, -1:]
        history["missed"][new] = False
        history["easy"][new] = False
        self._has_played[:] = True

    def _change_moods(self, people: Rows[Person], uniform_samples: NDArray[np.float64]) -> None:
        """Misses and sudden changes call for frustration. Balls that are all alike, or easy, call for boredom."""
        history = self._history
        sudden_changes = (np.abs(np.diff(history["speed"])) > 0.5) | (np.abs(np.diff(history["x"])) > 0.5)
        annoyance = history["missed"].sum(axis=1) + (0.4 + 0.1 * people["rhythm"]) * sudden_changes.sum(axis=1)
        frustrating = annoyance > 3 + people["aim"]
        variety = np.ptp(history["speed"], axis=1) + 2 * np.ptp(history["x"], axis=1)
        boring = (variety < 0.9 + 0.15 * people["restless"]) | (history["easy"].mean(axis=1) > 0.7)
        next_moods = np.select([frustrating, boring], [FRUSTRATED, BORED], ENGAGED)
        change_chance = np.where(next_moods == FRUSTRATED, FRUSTRATION_CHANCE, OTHER_MOOD_CHANCE)
        self._moods = np.where(uniform_samples < change_chance, next_moods, self._moods)

    def _fill_visible_signs(self, people: Rows[Person], balls: Rows[Ball], responses: Rows[Response]) -> None:
        """Fill the fields of the responses that the robot's sensors can measure."""
        moods = self._moods
        shows_feelings = people["expressive"] > -0.7  # true of three players in four
        smile = 0.3 + 0.08 * people["cheerful"] + 0.35 * shows_feelings * responses["pleasure"]
        responses["ball_speed"] = 3.9 + 0.25 * people["level"] + 0.8 * (moods == FRUSTRATED) + 0.4 * balls["whim"]
        responses["smile"] = np.clip(smile, 0, 1)
        responses["seriousness"] = 0.45 + 0.35 * shows_feelings * responses["arousal"]
        responses["blinks"] = np.where(moods == BORED, 0.45, 0.22)
        responses["pulse"] = 95 + 8 * people["heart"] + 6 * responses["arousal"] - 5 * responses["pleasure"]
