"""A player for scoring only, who is bored, engaged or frustrated, and changes mood by chance after runs of balls.

They judge by their last twelve balls, miss more when they are not engaged, and may show nothing. All is assumed.
"""

from typing import Any

import numpy as np

from asobi.core.records import Indices
from asobi.envs.rally.players import BACKHAND_FROM

ENGAGED, BORED, FRUSTRATED = range(3)
PLEASURE, AROUSAL, HANDICAP = np.array(
    [(0.6, 0.0, -0.6), (0.5, -0.6, 0.2), (0.0, 0.15, 0.25)]
)  # by mood; the last in m/s
MEMORY = 12  # balls
SPEED, X, MISSED, EASY = range(4)


class MoodPlayers:
    def __init__(self, size: int) -> None:
        self._moods = np.zeros(size, int)
        self._counts = np.zeros(size, int)
        self._balls = np.zeros((size, MEMORY, 4))

    def reset(self, rows: Indices) -> None:
        self._moods[rows] = ENGAGED
        self._counts[rows] = 0

    def play(self, people: Any, balls: Any, responses: Any) -> None:
        now = responses
        speed = balls["speed"]
        x = balls["x"]
        now["forehand"] = x * people["side"] > -BACKHAND_FROM
        over = speed - np.where(now["forehand"], people["forehand"], people["backhand"]) + HANDICAP[self._moods]
        now["returned"] = balls["landed"] & (balls["chance"] < np.interp(over, (-1, 0, 1.2), (0.98, 0.85, 0.1)))
        self._note(np.column_stack([speed, x, balls["landed"] & ~now["returned"], over < -0.8 + 0.4 * people["aim"]]))
        self._change_mood(people, balls["fancy"])
        moods = self._moods
        self._counts = self._counts + 1
        now["pleasure"] += 0.5 * (PLEASURE[moods] - now["pleasure"])
        now["arousal"] += 0.5 * (AROUSAL[moods] - now["arousal"])
        now["motivation"] += np.where(moods == ENGAGED, 0.5, -0.5) * balls["seconds"] / 300
        now["again"] = now["motivation"] > -0.05 * people["keen"]
        shown = people["expressive"] > -0.7
        now["ball_speed"] = 3.9 + 0.25 * people["level"] + 0.8 * (moods == FRUSTRATED) + 0.4 * balls["whim"]
        now["smile"] = np.clip(0.3 + 0.08 * people["cheerful"] + 0.35 * shown * now["pleasure"], 0, 1)
        now["seriousness"] = 0.45 + 0.35 * shown * now["arousal"]
        now["blinks"] = np.where(moods == BORED, 0.45, 0.22)
        now["pulse"] = 95 + 8 * people["heart"] + 6 * now["arousal"] - 5 * now["pleasure"]

    def _note(self, ball: Any) -> None:
        self._balls = np.concatenate([self._balls[:, 1:], ball[:, None]], axis=1)
        new = self._counts == 0
        self._balls[new] = (ball[new] * (1, 1, 0, 0))[:, None]

    def _change_mood(self, people: Any, draw: Any) -> None:
        seen = self._balls
        lurches = (np.abs(np.diff(seen[..., SPEED])) > 0.5) | (np.abs(np.diff(seen[..., X])) > 0.5)
        vexed = seen[..., MISSED].sum(axis=1) + (0.4 + 0.1 * people["rhythm"]) * lurches.sum(axis=1) > 3 + people["aim"]
        same = np.ptp(seen[..., SPEED], axis=1) + 2 * np.ptp(seen[..., X], axis=1) < 0.9 + 0.15 * people["restless"]
        wanted = np.select([vexed, same | (seen[..., EASY].mean(axis=1) > 0.7)], [FRUSTRATED, BORED], ENGAGED)
        self._moods = np.where(draw < np.where(wanted == FRUSTRATED, 0.3, 0.12), wanted, self._moods)
