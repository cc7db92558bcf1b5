"""Sampling the person who plays an episode.

The proportions of the levels are those of the paper's 30 participants. Everything else is assumed.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, bernoulli, normal_pair, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.rally.state import PERSON_STREAM, Person, Settings
from asobi.physics.geometry import clamp


class LevelDescription(NamedTuple):
    participants: int  # in the paper's experiment
    mean_limit_speed: float  # m/s, on the forehand


LEVELS = {
    "beginner": LevelDescription(8, 3.3),
    "intermediate": LevelDescription(12, 4.1),
    "advanced": LevelDescription(5, 4.9),
    "super-advanced": LevelDescription(5, 5.6),
}
LIMIT_SPEED_STD = 0.3  # m/s, between the forehands of the people of one level
MAX_BACKHAND_DEFICIT = 0.8  # m/s, the most by which a person's backhand is slower than their forehand
LOWEST_LIMIT_SPEED = 2.5  # m/s
HIGHEST_LIMIT_SPEED = 6.0  # m/s
LEFT_HANDED_FRACTION = 0.1
MAX_TRAIT = 2.5  # standard deviations


class LevelSettings(Record):
    """One level, as kernels read it."""

    probability: float
    mean_limit_speed: float  # m/s


def level_distribution(names: Sequence[str]) -> Rows[LevelSettings]:
    """Return a record for each of `LEVELS`. A level that is not among `names` has a probability of zero."""
    total = sum(LEVELS[name].participants for name in set(names))
    levels = []
    for name, level in LEVELS.items():
        probability = level.participants / total if name in names else 0.0
        levels.append((probability, level.mean_limit_speed))
    return cast(Rows[LevelSettings], np.array(levels, LevelSettings.dtype))


@kernel
def _sample_level(levels: Rows[LevelSettings], stream: Stream) -> int:
    """Sample the index of a level. Rounding can never select a level whose probability is zero."""
    remaining = uniform(stream, 0.0, 1.0)
    chosen = 0
    for index in range(len(levels)):
        if remaining >= 0 and levels[index].probability > 0:
            chosen = index
        remaining -= levels[index].probability
    return chosen


@kernel
def _sample_two_traits(stream: Stream, randomize: float) -> tuple[float, float]:
    pair = normal_pair(stream)
    return randomize * clamp(pair.real, -MAX_TRAIT, MAX_TRAIT), randomize * clamp(pair.imag, -MAX_TRAIT, MAX_TRAIT)


@kernel
def sample_people(
    rows: Indices, keys: Rows[Key], settings: Rows[Settings], levels: Rows[LevelSettings], people: Rows[Person]
) -> None:
    """Fill the person of each of `rows` from its key."""
    randomize = settings[0].randomize
    for row in rows:
        person = people[row]
        stream = person.stream
        open_stream(stream, keys[row], PERSON_STREAM)
        person.level = _sample_level(levels, stream)
        forehand = levels[person.level].mean_limit_speed + LIMIT_SPEED_STD * normal_pair(stream).real
        person.forehand = clamp(forehand, LOWEST_LIMIT_SPEED, HIGHEST_LIMIT_SPEED)
        person.backhand = max(person.forehand - uniform(stream, 0.0, MAX_BACKHAND_DEFICIT), LOWEST_LIMIT_SPEED)
        person.side = 1.0 if bernoulli(stream, LEFT_HANDED_FRACTION) else -1.0
        person.aim = uniform(stream, 0.0, 1.0)
        person.rhythm, person.restless = _sample_two_traits(stream, randomize)
        person.stamina, person.keen = _sample_two_traits(stream, randomize)
        person.expressive, person.cheerful = _sample_two_traits(stream, randomize)
        person.heart, _ = _sample_two_traits(stream, randomize)
