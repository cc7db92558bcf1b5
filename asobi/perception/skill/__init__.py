"""A player's limit speeds, from their skeleton as they play (FORPHEUS, section 3.1)."""

from collections import deque
from math import nan
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from asobi.core.errors import AsobiError
from asobi.perception.skill.model import Swing, read_model
from asobi.perception.skill.skeletons import JOINTS, Array, Sightings, from_the_table, fuse
from asobi.perception.skill.strokes import as_right_handed, is_right, lean_to_the_right

RECENT = 10  # swings of each kind, as in the paper
MEMORY = 2000  # skeletons: 11 s of two streams at 90 Hz


class Tally:
    """The swings of one hand."""

    def __init__(self) -> None:
        self.counts = [0, 0]
        self._recent: list[deque[float]] = [deque(maxlen=RECENT), deque(maxlen=RECENT)]

    def add(self, swing: Swing | None) -> None:
        if swing:
            self.counts[not swing.forehand] += 1
            self._recent[not swing.forehand].append(swing.limit)

    @property
    def limits(self) -> tuple[float, float]:
        forehand, backhand = (fmean(recent) if recent else nan for recent in self._recent)
        return forehand, backhand


class Skill:
    """Follows one player. `model` is a file from `asobi fit`; `hand` is "left" or "right", or is found as they play."""

    def __init__(self, model: Path | str | None = None, hand: str | None = None) -> None:
        self._model = read_model(model)
        self._given = is_right(hand)
        self._lean = 0.0
        self._seen: deque[tuple[float, int, Array, Array]] = deque(maxlen=MEMORY)
        # Both hands are read, so that early swings still count if the hand turns out to be the other.
        self._tallies = {False: Tally(), True: Tally()}

    def see(self, stream: int, stamp: float, positions: ArrayLike, confidences: ArrayLike) -> None:
        """Take a skeleton: 12 joints in metres in the table's frame, and confidences from 0 (unseen) to 1."""
        self._seen.append((stamp, stream, *checked_skeleton(positions, confidences)))

    def swing(self, start: float, end: float) -> Swing | None:
        """Read the swing between the ball's two crossings of the net. None if it was not seen, or not made."""
        if not self._seen:
            return None
        t, streams, positions, confidences = map(np.array, zip(*self._seen, strict=True))
        body = fuse(Sightings(t, streams, from_the_table(positions), confidences), start, end)
        if body is None:
            return None
        self._lean += lean_to_the_right(body)
        swings = {right: self._model.read(as_right_handed(body, right)) for right in self._tallies}
        for right, swing in swings.items():
            self._tallies[right].add(swing)
        return swings[self.right_handed]

    @property
    def right_handed(self) -> bool:
        return self._lean >= 0 if self._given is None else self._given

    @property
    def limits(self) -> tuple[float, float]:
        """The forehand's and the backhand's in m/s, over the last ten swings of each. NaN before the first."""
        return self._tallies[self.right_handed].limits

    @property
    def counts(self) -> tuple[int, int]:
        """How many forehands and backhands were read."""
        forehands, backhands = self._tallies[self.right_handed].counts
        return forehands, backhands


def checked_skeleton(positions: ArrayLike, confidences: ArrayLike) -> tuple[Array, Array]:
    """Copies, since a driver may use its arrays again."""
    positions = np.array(positions, float)
    confidences = np.array(confidences, float)
    if positions.shape != (len(JOINTS), 3) or confidences.shape != (len(JOINTS),):
        raise AsobiError(f"a skeleton has the shapes (12, 3) and (12,), not {positions.shape} and {confidences.shape}")
    if confidences.max() > 1:
        raise AsobiError(f"a joint's confidence is from 0 to 1, not {confidences.max():g}")
    return positions, confidences
