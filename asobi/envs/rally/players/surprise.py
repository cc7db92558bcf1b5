"""A player for scoring only. They enjoy doing better than they expected, wake up to what is uncertain, and improve.

They remember a session by its average, its best stretch and its end. Every figure is assumed.
"""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from asobi.core.records import Indices
from asobi.envs.rally.players import BACKHAND_FROM

STATE = ("count", "x", "guess", "speed", "expected", "practice", "mean", "lately", "peak")


class SurprisePlayers:
    def __init__(self, size: int) -> None:
        self._state = np.zeros(size, [(name, float) for name in STATE])

    def reset(self, rows: Indices) -> None:
        self._state[rows] = 0
        self._state["expected"][rows] = 0.8

    def play(self, people: Any, balls: Any, responses: Any) -> None:
        own = self._state
        now = responses
        speed = balls["speed"]
        x = balls["x"]
        landed = balls["landed"]
        first = own["count"] == 0
        unforeseen = np.where(first, 0, np.abs(x - own["guess"]) / 0.5 + np.abs(speed - own["speed"]) / 0.8)
        now["forehand"] = x * people["side"] > -BACKHAND_FROM
        limit = np.where(now["forehand"], people["forehand"], people["backhand"]) + own["practice"]
        hope = ndtr(ndtri(0.85) + (limit - speed) / 0.55 + 0.3 - 0.9 * np.abs(x - own["x"]))
        now["returned"] = won = landed & (balls["chance"] < hope)
        relief = np.where(won, 1 - hope, -1.5 * hope) + 0.5 * (won - own["expected"])
        joy = 0.5 * (1 - people["aim"]) * own["expected"] + people["aim"] * won * np.sqrt(1 - hope) + relief
        joy -= 0.25 * (1 + 0.3 * people["rhythm"]) * np.maximum(unforeseen - 0.7, 0)
        interest = 3 * hope * (1 - hope) + (0.5 + 0.1 * people["restless"]) * np.tanh(2 * unforeseen) - 0.55
        now["pleasure"] = np.clip(now["pleasure"] + 0.12 * landed * (joy - now["pleasure"]), -1, 1)
        now["arousal"] = np.clip(now["arousal"] + 0.25 * landed * (interest - now["arousal"]), -1, 1)
        own["guess"] += np.where(first, 1, 0.5) * (x - own["guess"])
        own["speed"] += np.where(first, 1, 0.5) * (speed - own["speed"])
        own["expected"] += 0.1 * (won - own["expected"])
        own["practice"] += 0.01 * won * (1 - hope)
        own["x"] = x
        own["count"] = own["count"] + 1
        self._remember(people, now)
        now["ball_speed"] = 3.5 + 0.3 * people["level"] + 0.15 * speed + 0.5 * balls["whim"]
        now["smile"] = np.clip(0.25 + 0.1 * people["cheerful"] + 0.3 * now["pleasure"] + 0.2 * np.abs(relief), 0, 1)
        now["seriousness"] = np.clip(0.5 + 0.1 * people["expressive"] + 0.3 * now["arousal"], 0, 1)
        now["blinks"] = 0.28 * np.exp(-0.5 * now["arousal"])
        now["pulse"] = 85 + 8 * people["heart"] + 4 * own["speed"] + 8 * now["arousal"]

    def _remember(self, people: Any, now: Any) -> None:
        own = self._state
        moment = (now["pleasure"] + now["arousal"]) / 2
        own["mean"] += (moment - own["mean"]) / own["count"]
        own["lately"] += 0.05 * (moment - own["lately"])
        own["peak"] = np.maximum(own["peak"], own["lately"])
        now["motivation"] = (own["mean"] + own["peak"] + own["lately"]) / 3
        now["again"] = now["motivation"] > 0.1 - 0.1 * people["keen"]
