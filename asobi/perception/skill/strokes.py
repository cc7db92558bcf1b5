"""Finding when a swing starts and ends, which hand makes it, and whether it is a forehand (FORPHEUS, section 3.1).

A `body` is one swing, as `fuse_skeletons` returns it.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asobi.core.errors import unknown_name_error
from asobi.perception.skill.skeletons import (
    ELBOWS,
    HIPS,
    MAX_SWING_TIME,
    SHOULDERS,
    UPPER_JOINT_COUNT,
    WRISTS,
    Array,
    trunk_vector,
)

SWING_KINDS = ("forehand", "backhand")
RIGHT_ARM = [SHOULDERS[1], ELBOWS[1], WRISTS[1]]
_HANDS = ("left", "right")
_MIRRORED_JOINTS = np.arange(UPPER_JOINT_COUNT) ^ 1  # each left joint is exchanged with the right one after it

# These are all assumed.
_NET_MARGIN = 0.1  # m; the ball has crossed the net once it is this far beyond it
_MAX_CROSSING_GAP = MAX_SWING_TIME / 8  # s; after a longer gap, the ball was lost and another came into play
_MIN_WRIST_MOTION = 0.08  # trunk lengths, r.m.s. from the wrist's mean position, for a swing


class Hmm(NamedTuple):
    """A hidden Markov model with Gaussian emissions, which starts in its first state."""

    transitions: Array  # (from, to)
    means: Array  # (state, feature)
    covariances: Array  # (state, feature, feature)

    def log_likelihood(self, series: Array) -> float:
        """Return the log likelihood of a series of shape (frame, feature), by the forward algorithm."""
        deviations = series[None] - self.means[:, None]
        squared_distances = (deviations @ np.linalg.inv(self.covariances) * deviations).sum(axis=2)
        log_emissions = -0.5 * (squared_distances.T + np.linalg.slogdet(2 * np.pi * self.covariances)[1])
        with np.errstate(divide="ignore"):
            log_transitions = np.log(self.transitions)
            log_alpha = np.log(np.eye(len(self.means))[0]) + log_emissions[0]
        for log_emission in log_emissions[1:]:
            log_alpha = np.logaddexp.reduce(log_alpha[:, None] + log_transitions, axis=0) + log_emission
        return float(np.logaddexp.reduce(log_alpha))


def cut_swings(t: Array, ball_y: Array) -> list[tuple[float, float]]:
    """Return the start and end (s) of each swing, from the ball's position along the table (m) at the times `t`.

    A swing starts when the ball crosses the net towards the player, who is at positive y. It ends at the crossing back.
    """
    away_from_net = np.abs(ball_y) > _NET_MARGIN
    t = t[away_from_net]
    y = ball_y[away_from_net]
    before = np.flatnonzero(y[:-1] * y[1:] < 0)  # the last sample before each crossing
    gaps = t[before + 1] - t[before]
    crossings = t[before] + gaps * y[before] / (y[before] - y[before + 1])
    crossings[gaps > _MAX_CROSSING_GAP] = np.nan
    return [
        (float(start), float(end))
        for (start, end), towards_player in zip(pairwise(crossings), y[before[:-1]] < 0, strict=True)
        if towards_player and end - start <= MAX_SWING_TIME
    ]


def swing_kind(forehand: bool) -> str:
    return "forehand" if forehand else "backhand"


def parse_hand(hand: str | None) -> bool | None:
    """Return True for "right", False for "left", and None if no hand is given."""
    if hand not in (None, *_HANDS):
        raise unknown_name_error("hand", hand, _HANDS)
    return None if hand is None else hand == "right"


def _normalised(body: Array) -> Array:
    """Return the joints' positions relative to the waist, which is between the hips, in trunk lengths."""
    trunk_length = np.median(np.linalg.norm(trunk_vector(body), axis=1))
    return np.asarray((body - body[:, HIPS].mean(axis=1, keepdims=True)) / trunk_length)


def right_hand_evidence(body: Array) -> float:
    """Return one swing's evidence, from -1 to 1, that the racket is in the right hand. Its wrist travels farther."""
    left, right = np.linalg.norm(np.diff(_normalised(body)[:, WRISTS], axis=0), axis=2).sum(axis=0)
    return float(np.nan_to_num((right - left) / (right + left + 1e-9)))


def as_right_handed(body: Array, right_handed: bool) -> Array:
    """Mirror the body of a left-handed player. A right-handed one is returned as it is."""
    if right_handed:
        return body
    dimensions = body.shape[2]
    return np.asarray(body[:, _MIRRORED_JOINTS] * (-1, 1, 1)[:dimensions])


def has_swung(body: Array) -> bool:
    """Whether a right-handed body's racket arm was tracked, and moved."""
    arm = _normalised(body)[:, RIGHT_ARM]
    return bool(np.isfinite(arm).all() and arm[:, -1].var(axis=0).sum() > _MIN_WRIST_MOTION**2)


def stroke_features(body: Array) -> Array:
    """Return the HMMs' input, as (frame, feature), for every second frame.

    The features are the paper's: the vectors from the waist to the shoulder, the elbow and the wrist.
    """
    arm = _normalised(body)[::2, RIGHT_ARM]
    return arm.reshape(len(arm), -1)


def is_forehand(forehand: Hmm, backhand: Hmm, body: Array) -> bool:
    """Classify a right-handed body's swing by the more likely HMM. This is the paper's equation 1."""
    features = stroke_features(body)
    return forehand.log_likelihood(features) > backhand.log_likelihood(features)
