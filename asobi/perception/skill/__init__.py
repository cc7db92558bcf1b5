"""Estimating a player's limit speeds from their skeleton as they play (the FORPHEUS paper, section 3.1).

A limit speed is that of the fastest ball which the player returns reliably. There is one for the forehand, and one for
the backhand.
"""

from collections import deque
from math import nan
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from asobi.perception.skill.model import Swing, read_model
from asobi.perception.skill.skeletons import Array, Skeletons, checked_skeleton, fuse_skeletons, table_to_player_frame
from asobi.perception.skill.strokes import as_right_handed, parse_hand, right_hand_evidence

RECENT_SWINGS = 10  # of each kind, over which a limit speed is averaged, as in the paper
_MAX_SKELETONS = 2000  # that are kept, which is 11 s of two streams at 90 Hz


class SwingStatistics:
    """The counts and the recent limit speeds of one hand's swings. Each pair has the forehand first."""

    def __init__(self) -> None:
        self.counts = [0, 0]
        self._recent_limits: list[deque[float]] = [deque(maxlen=RECENT_SWINGS), deque(maxlen=RECENT_SWINGS)]

    def add(self, swing: Swing) -> None:
        index = 0 if swing.forehand else 1
        self.counts[index] += 1
        self._recent_limits[index].append(swing.limit)

    @property
    def limits(self) -> tuple[float, float]:
        """The mean limit speeds (m/s) of the recent swings. Each is NaN until there has been a swing of its kind."""
        forehand, backhand = (fmean(limits) if limits else nan for limits in self._recent_limits)
        return forehand, backhand


class Skill:
    """Estimates the limit speeds of one player.

    Args:
        model: A file from `asobi fit`. By default, the shipped model is used.
        hand: "left" or "right". By default, the hand is inferred as they play.
    """

    def __init__(self, model: Path | str | None = None, hand: str | None = None) -> None:
        self._model = read_model(model)
        self._given_right_handed = parse_hand(hand)
        self._right_hand_evidence = 0.0
        self._skeletons: deque[tuple[float, int, Array, Array]] = deque(maxlen=_MAX_SKELETONS)
        # Each swing is read for both hands, so that early swings still count if the hand turns out to be the other.
        self._statistics = {False: SwingStatistics(), True: SwingStatistics()}  # the key is `right_handed`

    def see(self, stream: int, stamp: float, positions: ArrayLike, confidences: ArrayLike) -> None:
        """Take in one skeleton.

        Args:
            stream: The number of the tracker that it comes from.
            stamp: Its time, in seconds.
            positions: The 12 joints, of shape (12, 3), in metres in the table's frame.
            confidences: One for each joint, from 0 (not seen) to 1.
        """
        self._skeletons.append((stamp, stream, *checked_skeleton(positions, confidences)))

    def swing(self, start: float, end: float) -> Swing | None:
        """Read the swing between the ball's two crossings of the net (s). Return None if no swing was seen."""
        if not self._skeletons:
            return None
        t, streams, positions, confidences = map(np.array, zip(*self._skeletons, strict=True))
        body = fuse_skeletons(Skeletons(t, streams, table_to_player_frame(positions), confidences), start, end)
        if body is None:
            return None
        self._right_hand_evidence += right_hand_evidence(body)
        swings = {}
        for right_handed, statistics in self._statistics.items():
            swing = self._model.evaluate(as_right_handed(body, right_handed))
            if swing:
                statistics.add(swing)
            swings[right_handed] = swing
        return swings[self.right_handed]

    @property
    def right_handed(self) -> bool:
        """Whether the racket is in the right hand, as was given or as the swings so far suggest."""
        if self._given_right_handed is None:
            return self._right_hand_evidence >= 0
        return self._given_right_handed

    @property
    def limits(self) -> tuple[float, float]:
        """The forehand's and the backhand's limit speeds (m/s) over the last ten swings of each, or NaN if none."""
        return self._statistics[self.right_handed].limits

    @property
    def counts(self) -> tuple[int, int]:
        """The numbers of forehands and of backhands that have been read."""
        forehands, backhands = self._statistics[self.right_handed].counts
        return forehands, backhands
