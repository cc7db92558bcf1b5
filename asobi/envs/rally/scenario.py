"""Who comes to play. The shares of the levels are those of the paper's 30 people; all else is assumed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, chance, normal_pair, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.rally.state import PERSON_STREAM, Person, Settings
from asobi.physics.geometry import clamp

LEVELS = {"beginner": (8, 3.3), "intermediate": (12, 4.1), "advanced": (5, 4.9), "super-advanced": (5, 5.6)}
"""How many of each there were, and their mean limit speed on the forehand in m/s."""
SPREAD, WEAKER = 0.3, 0.8  # m/s: the standard deviation of that, and the most by which a backhand's is lower
LOWEST, HIGHEST = 2.5, 6.0  # m/s
LEFT_HANDED = 0.1


class Level(Record):
    share: float
    limit: float


def levels_of(names: Sequence[str]) -> Rows[Level]:
    total = sum(LEVELS[name][0] for name in set(names))
    levels: Any = np.array([(count / total * (name in names), at) for name, (count, at) in LEVELS.items()], Level.dtype)
    return levels  # type: ignore[no-any-return]


@kernel
def _traits(stream: Stream, scale: float) -> tuple[float, float]:
    pair = normal_pair(stream)
    return scale * clamp(pair.real, -2.5, 2.5), scale * clamp(pair.imag, -2.5, 2.5)


@kernel
def draw(rows: Indices, keys: Rows[Key], settings: Rows[Settings], levels: Rows[Level], people: Rows[Person]) -> None:
    for row in rows:
        person = people[row]
        scale = settings[0].randomize
        stream = person.stream
        open_stream(stream, keys[row], PERSON_STREAM)
        left = uniform(stream, 0.0, 1.0)
        for index in range(len(levels)):
            if left >= 0 and levels[index].share:
                person.level = index
            left -= levels[index].share
        person.forehand = clamp(levels[person.level].limit + SPREAD * normal_pair(stream).real, LOWEST, HIGHEST)
        person.backhand = max(person.forehand - uniform(stream, 0.0, WEAKER), LOWEST)
        person.side = 1.0 if chance(stream, LEFT_HANDED) else -1.0
        person.aim = uniform(stream, 0.0, 1.0)
        person.rhythm, person.restless = _traits(stream, scale)
        person.stamina, person.keen = _traits(stream, scale)
        person.expressive, person.cheerful = _traits(stream, scale)
        person.heart, _ = _traits(stream, scale)
