"""Where a swing starts and ends, which hand makes it, and whether it is a forehand (FORPHEUS, section 3.1)."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asobi.core.errors import unknown
from asobi.perception.skill.skeletons import ELBOWS, HIPS, LONGEST, SHOULDERS, UPPER, WRISTS, Array, trunk

KINDS = ("forehand", "backhand")
HANDS = ("left", "right")
ARM = [SHOULDERS[1], ELBOWS[1], WRISTS[1]]

# Both assumed.
CLEAR = 0.1  # m beyond the net, at which the ball has crossed it
STILL = 0.08  # trunk lengths: a wrist that keeps nearer to its mean place, r.m.s., has not swung


class Hmm(NamedTuple):
    """A hidden Markov model that starts in its first state, with a Gaussian for each."""

    transitions: Array  # (from, to)
    means: Array  # (state, feature)
    covariances: Array  # (state, feature, feature)

    def log_likelihood(self, series: Array) -> float:
        """By the forward algorithm."""
        misses = series[None] - self.means[:, None]
        distances = (misses @ np.linalg.inv(self.covariances) * misses).sum(axis=2)
        emitted = -0.5 * (distances.T + np.linalg.slogdet(2 * np.pi * self.covariances)[1])
        with np.errstate(divide="ignore"):
            steps = np.log(self.transitions)
            forward = np.log(np.eye(len(self.means))[0]) + emitted[0]
        for frame in emitted[1:]:
            forward = np.logaddexp.reduce(forward[:, None] + steps, axis=0) + frame
        return float(np.logaddexp.reduce(forward))


def cut_swings(t: Array, ball_y: Array) -> list[tuple[float, float]]:
    """From each crossing of the net towards the player, at positive y, to the ball's crossing back."""
    clear = np.abs(ball_y) > CLEAR
    t = t[clear]
    y = ball_y[clear]
    before = np.flatnonzero(y[:-1] * y[1:] < 0)
    gaps = t[before + 1] - t[before]
    times = t[before] + gaps * y[before] / (y[before] - y[before + 1])
    times[gaps > LONGEST / 8] = np.nan  # the ball was lost, and another came into play
    return [
        (float(start), float(end))
        for (start, end), outwards in zip(pairwise(times), y[before[:-1]] < 0, strict=True)
        if outwards and end - start <= LONGEST
    ]


def is_right(hand: str | None) -> bool | None:
    if hand not in (None, *HANDS):
        raise unknown("hand", hand, HANDS)
    return None if hand is None else hand == "right"


def from_the_waist(body: Array) -> Array:
    """The joints in trunk lengths from between the hips."""
    size = np.median(np.linalg.norm(trunk(body), axis=1))
    return np.asarray((body - body[:, HIPS].mean(axis=1, keepdims=True)) / size)


def lean_to_the_right(body: Array) -> float:
    """One swing's evidence, from -1 to 1, that the racket is in the right hand, whose wrist travels the farther."""
    left, right = np.linalg.norm(np.diff(from_the_waist(body)[:, WRISTS], axis=0), axis=2).sum(axis=0)
    return float(np.nan_to_num((right - left) / (right + left + 1e-9)))


def as_right_handed(body: Array, right_handed: bool) -> Array:
    if right_handed:
        return body
    return np.asarray(body[:, np.arange(UPPER) ^ 1] * (-1, 1, 1)[: body.shape[2]])


def has_swung(body: Array) -> bool:
    """Whether a right-handed body's racket arm was followed, and moved."""
    arm = from_the_waist(body)[:, ARM]
    return bool(np.isfinite(arm).all() and arm[:, -1].var(axis=0).sum() > STILL**2)


def stroke_series(body: Array) -> Array:
    """The paper's vectors from the waist to the shoulder, the elbow and the wrist, as (frame, feature)."""
    return from_the_waist(body)[::2, ARM].reshape(len(body[::2]), -1)


def is_forehand(forehand: Hmm, backhand: Hmm, body: Array) -> bool:
    """The paper's equation 1."""
    series = stroke_series(body)
    return forehand.log_likelihood(series) > backhand.log_likelihood(series)
