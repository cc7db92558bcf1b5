"""Simulated table tennis players, their skeletons in the rig's two streams, and the skill estimator's scores on them.

Every number about the players is assumed.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from asobi.envs.rally.players.flow import TASTES
from asobi.envs.rally.scenario import LEFT_HANDED_FRACTION, LEVELS, LIMIT_SPEED_STD, MAX_BACKHAND_DEFICIT
from asobi.envs.rally.skeleton_model import SkeletonModel
from asobi.perception.skill import RECENT_SWINGS, Skill
from asobi.perception.skill.limit_speed import MIN_HIT_RATE, TARGET_RADIUS
from asobi.perception.skill.skeletons import Array

LEVEL_COUNTS, LEVEL_MEANS = np.transpose(list(LEVELS.values()))
SPEEDS = np.arange(2, 6.1, 0.5)  # m/s
PERIOD = 2.5  # s from one ball to the next


class PlayedBall(NamedTuple):
    """One ball, with the fields in the order of the arguments of `SwingLog.swing`."""

    start: float
    end: float
    forehand: bool
    speed: float
    landing_error: float


class SimulatedPlayer:
    """A player with a random level and handedness. `limits` holds the forehand and backhand limit speeds."""

    def __init__(self, seed: int, noise: float = 1.0) -> None:
        self._rng = rng = np.random.default_rng([1, seed])
        forehand = rng.normal(rng.choice(LEVEL_MEANS, p=LEVEL_COUNTS / LEVEL_COUNTS.sum()), LIMIT_SPEED_STD)
        self.limits = (forehand, forehand - rng.uniform(0, MAX_BACKHAND_DEFICIT))
        self.right_handed = rng.random() > LEFT_HANDED_FRACTION
        self.body = SkeletonModel(seed, *self.limits, self.right_handed, noise)

    def landing_error(self, speed: float, forehand: bool) -> float:
        """Sample the distance of a return from its target, in metres. It is infinite for a miss."""
        chance = expit(logit(MIN_HIT_RATE) - (speed - self.limits[not forehand]) / TASTES["speed_scale"][0])
        return self._rng.uniform(0, TARGET_RADIUS) if self._rng.random() < chance else np.inf

    def play(
        self, balls: int, see: Callable[[int, float, Array, Array], None], rates: tuple[float, ...] = (30, 31)
    ) -> Iterator[PlayedBall]:
        """Play forehands and backhands in turn, at random places and speeds.

        Each ball is yielded after its skeletons have been passed to `see`. `rates` gives each stream's rate in Hz.
        """
        for number in range(balls):
            forehand = number % 2 == 0
            speed = self._rng.choice(SPEEDS)
            start = PERIOD * number + 0.5
            duration = np.clip(self._rng.normal(0.3 + 2.3 / speed, 0.08), 0.6, 1.5)
            self.body.swing(start, duration, self._rng.uniform(-0.6, 0.6), speed, forehand)
            for stream, rate in enumerate(rates):
                for time in np.arange(start - self._rng.uniform(0.1, 0.2), start + duration, 1 / rate):
                    see(stream, time, *self.body.measure(stream, time))
            yield PlayedBall(start, start + duration, forehand, speed, self.landing_error(speed, forehand))


def skill_scores(
    seeds: Iterable[int], rates: tuple[float, ...], noise: float, model: Path | None = None
) -> dict[str, float]:
    """Return the errors of `Skill` after ten swings of each kind, in m/s or as fractions.

    The swings go through the streaming interface, and the player's hand is not given.
    """
    truths = []
    estimates = []
    singles = []
    wrong = []
    hands = []
    for seed in seeds:
        person = SimulatedPlayer(seed, noise)
        skill = Skill(model)
        read = [(ball, skill.swing(ball.start, ball.end)) for ball in person.play(2 * RECENT_SWINGS, skill.see, rates)]
        wrong += [np.nan if swing is None else swing.forehand != ball.forehand for ball, swing in read]
        errors = [swing.limit - person.limits[not ball.forehand] if swing else np.nan for ball, swing in read]
        singles += [errors[::2], errors[1::2]]
        truths.append(person.limits)
        estimates.append(skill.limits)
        hands.append(skill.right_handed == person.right_handed)
    misses = np.subtract(estimates, truths)
    scatter = np.nanvar(singles, axis=1, ddof=1).mean()
    guesses = np.abs(truths - np.mean(truths, axis=0))
    return {
        "mean error": np.abs(misses).mean(),
        "within 0.5": (np.abs(misses) <= 0.5).mean(),
        "mean's error": guesses.mean(),
        "mean's within 0.5": (guesses <= 0.5).mean(),
        "offset": misses.mean(),
        "slope": np.polyfit(np.ravel(truths), np.ravel(estimates), 1)[0],
        "player's bias, s.d.": np.sqrt(np.nanmean(singles, axis=1).var() - scatter / RECENT_SWINGS),
        "swing's noise, s.d.": np.sqrt(scatter),
        "kind wrong": float(np.nanmean(wrong)),
        "not read": np.isnan(wrong).mean(),
        "hand wrong": 1 - fmean(hands),
    }
