"""What the benchmark fixes for each environment. Its options are the defaults, and its episodes those of seed 0."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from asobi.core.registry import Entry

VERSION = 1
QUICK = 20  # times fewer episodes, with --quick
MILLION = 1_000_000


class Terms(NamedTuple):
    episodes: int
    slow_episodes: int
    """In PyBullet, or on a robot."""
    budget: int | None = None
    """The steps of the environment that an entry may train for. PPO takes about ten minutes of one core over them."""
    hard: Mapping[str, Any] | None = None
    """The options of the hard setting."""


_FAST_PLAYERS = {"player_speed": (1.5, 2.0), "behaviours": ("flee", "charge")}
_STRICT = {"strictness": 0.03, "players": 4, "noise": 2}
_WIDE_GOAL = {"goal_width": 2.6, "aim": (0.0, 1.0)}

TERMS = {
    "asobi/Tag-v0": Terms(2000, 100, 25 * MILLION),
    "asobi/TagArena-v0": Terms(2000, 100, 25 * MILLION, _FAST_PLAYERS),
    "asobi/DarumasanJudge-v0": Terms(2000, 100, 15 * MILLION, _STRICT),
    "asobi/DarumasanApproach-v0": Terms(2000, 100, 20 * MILLION),
    "asobi/Darumasan-v0": Terms(2000, 20, 15 * MILLION, _STRICT),
    "asobi/Goalie-v0": Terms(20_000, 100, 25 * MILLION, _WIDE_GOAL),
    "asobi/GoalieDive-v0": Terms(2000, 100, 5 * MILLION, _WIDE_GOAL),
    "asobi/PingPong-v0": Terms(5000, 100, 25 * MILLION, {"level": "elite"}),
    "asobi/PingPongRally-v0": Terms(2000, 2, 25 * MILLION),
}


def terms_of(entry: Entry) -> Terms:
    """A user's own game has no budget."""
    return TERMS.get(entry.id, Terms(2000, 100))


def episodes_of(entry: Entry, backend: str, *, quick: bool) -> int:
    terms = terms_of(entry)
    return max((terms.episodes if backend == "fast" else terms.slow_episodes) // (QUICK if quick else 1), 2)
