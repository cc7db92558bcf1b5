"""A player model that is for scoring only. No shipped policy is trained or tuned on it.

These players enjoy doing better than they expected, are aroused by what is uncertain, and improve with practice. They
remember a session by its average, its best stretch and its end. Every number is assumed.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from asobi.core.records import Indices, Record, Rows, clear
from asobi.envs.rally.players import FOREHAND_OVERLAP
from asobi.envs.rally.state import Ball, Person, Response

RETURN_CHANCE_AT_LIMIT = 0.85  # by the paper's definition of the limit speed
INITIAL_EXPECTED_SUCCESS = 0.8


class PlayerState(Record):
    """What one player remembers, and does not show directly."""

    exchanges: int
    last_x: float  # m, of the last ball
    predicted_x: float  # m, where they expect the next ball
    predicted_speed: float  # m/s
    expected_success: float  # the fraction of balls that they expect to return
    practice_gain: float  # m/s that practice has added to their limit speed
    # An exchange's enjoyment is the mean of the pleasure and the arousal.
    mean_enjoyment: float  # over the whole session
    recent_enjoyment: float  # a moving average
    peak_enjoyment: float  # the highest value of that moving average


class SurprisePlayers:
    """The player model `surprise`. `asobi.envs.rally.players.Players` describes the methods."""

    def __init__(self, size: int) -> None:
        self._states = PlayerState.zeros(size)

    def reset(self, rows: Indices) -> None:
        clear(rows, self._states)
        self._states["expected_success"][rows] = INITIAL_EXPECTED_SUCCESS

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self._states]

    def play(self, people: Rows[Person], balls: Rows[Ball], responses: Rows[Response]) -> None:
        states = self._states
        landed = balls["landed"]
        x_error = np.abs(balls["x"] - states["predicted_x"])
        speed_error = np.abs(balls["speed"] - states["predicted_speed"])
        prediction_error = np.where(states["exchanges"] == 0, 0, x_error / 0.5 + speed_error / 0.8)

        # The chance of a return is a probit function of the ball's speed, and of how far the player must move.
        responses["forehand"] = balls["x"] * people["side"] > -FOREHAND_OVERLAP
        limit = np.where(responses["forehand"], people["forehand"], people["backhand"]) + states["practice_gain"]
        distance = np.abs(balls["x"] - states["last_x"])
        return_chance = ndtr(ndtri(RETURN_CHANCE_AT_LIMIT) + (limit - balls["speed"]) / 0.55 + 0.3 - 0.9 * distance)
        returned = landed & (balls["chance"] < return_chance)
        responses["returned"] = returned

        # The surprise is positive if they did better than this ball, and their recent play, led them to expect.
        expected = states["expected_success"]
        surprise = np.where(returned, 1 - return_chance, -1.5 * return_chance) + 0.5 * (returned - expected)
        joy = 0.5 * (1 - people["aim"]) * expected + people["aim"] * returned * np.sqrt(1 - return_chance) + surprise
        joy -= 0.25 * (1 + 0.3 * people["rhythm"]) * np.maximum(prediction_error - 0.7, 0)
        uncertainty = 3 * return_chance * (1 - return_chance)
        interest = uncertainty + (0.5 + 0.1 * people["restless"]) * np.tanh(2 * prediction_error) - 0.55
        responses["pleasure"] = np.clip(responses["pleasure"] + 0.12 * landed * (joy - responses["pleasure"]), -1, 1)
        responses["arousal"] = np.clip(responses["arousal"] + 0.25 * landed * (interest - responses["arousal"]), -1, 1)

        self._learn(balls, responses, return_chance)
        self._update_motivation(people, responses)
        self._fill_visible_signs(people, balls, responses, surprise)

    def _learn(self, balls: Rows[Ball], responses: Rows[Response], return_chance: NDArray[np.float64]) -> None:
        """Update what the players expect, and improve them by each hard ball that they returned."""
        states = self._states
        learning_rate = np.where(states["exchanges"] == 0, 1, 0.5)
        states["predicted_x"] += learning_rate * (balls["x"] - states["predicted_x"])
        states["predicted_speed"] += learning_rate * (balls["speed"] - states["predicted_speed"])
        states["expected_success"] += 0.1 * (responses["returned"] - states["expected_success"])
        states["practice_gain"] += 0.01 * responses["returned"] * (1 - return_chance)
        states["last_x"] = balls["x"]
        states["exchanges"] += 1

    def _update_motivation(self, people: Rows[Person], responses: Rows[Response]) -> None:
        states = self._states
        enjoyment = (responses["pleasure"] + responses["arousal"]) / 2
        states["mean_enjoyment"] += (enjoyment - states["mean_enjoyment"]) / states["exchanges"]
        states["recent_enjoyment"] += 0.05 * (enjoyment - states["recent_enjoyment"])
        states["peak_enjoyment"] = np.maximum(states["peak_enjoyment"], states["recent_enjoyment"])
        responses["motivation"] = (states["mean_enjoyment"] + states["peak_enjoyment"] + states["recent_enjoyment"]) / 3
        responses["again"] = responses["motivation"] > 0.1 - 0.1 * people["keen"]

    def _fill_visible_signs(
        self, people: Rows[Person], balls: Rows[Ball], responses: Rows[Response], surprise: NDArray[np.float64]
    ) -> None:
        """Fill the fields of the responses that the robot's sensors can measure. Any surprise causes a smile."""
        smile = 0.25 + 0.1 * people["cheerful"] + 0.3 * responses["pleasure"] + 0.2 * np.abs(surprise)
        responses["ball_speed"] = 3.5 + 0.3 * people["level"] + 0.15 * balls["speed"] + 0.5 * balls["whim"]
        responses["smile"] = np.clip(smile, 0, 1)
        responses["seriousness"] = np.clip(0.5 + 0.1 * people["expressive"] + 0.3 * responses["arousal"], 0, 1)
        responses["blinks"] = 0.28 * np.exp(-0.5 * responses["arousal"])
        responses["pulse"] = 85 + 8 * people["heart"] + 4 * self._states["predicted_speed"] + 8 * responses["arousal"]
