"""A session, which is the recorded swings of one player, and the checks that every file of skeletons gets."""

from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from asobi.core.errors import AsobiError
from asobi.perception.skill.limit_speed import limit_speed
from asobi.perception.skill.skeletons import (
    HIPS,
    SHOULDERS,
    TRUNK_JOINTS,
    Array,
    Skeletons,
    table_to_player_frame,
    trunk_vector,
)
from asobi.perception.skill.strokes import as_right_handed, parse_hand, right_hand_evidence

# Everybody's trunk is between these lengths.
_MIN_TRUNK_LENGTH = 0.15  # m
_MAX_TRUNK_LENGTH = 1.0  # m


class RecordedSwing(NamedTuple):
    """One swing of a file. The last three fields are the file's labels, if it has them."""

    start: float  # s
    end: float  # s
    body: Array | None  # None if the trunk was not tracked
    kind: str | None = None
    speed: float = nan  # m/s, of the ball
    landing_error: float = nan  # m, of the return


@dataclass(frozen=True)
class Session:
    """One player's swings. A `hand` is "left" or "right", or None to infer it from the swings."""

    name: str
    swings: list[RecordedSwing]
    skipped_clips: int = 0  # whose labels are neither forehand nor backhand

    def resolve_hand(self, hand: str | None) -> str:
        """Return "left" or "right"."""
        right_handed = parse_hand(hand)
        if right_handed is None:
            right_handed = sum(right_hand_evidence(swing.body) for swing in self.swings if swing.body is not None) >= 0
        return "right" if right_handed else "left"

    def right_handed_bodies(self, hand: str | None) -> list[Array | None]:
        """Return each swing's body, mirrored if the player is left-handed."""
        right_handed = self.resolve_hand(hand) == "right"
        return [None if swing.body is None else as_right_handed(swing.body, right_handed) for swing in self.swings]

    def measured_limit(self, kind: str) -> float:
        """Return the limit speed (m/s) that the session's drill shows for one kind of swing."""
        drilled = [swing for swing in self.swings if swing.kind == kind and swing.speed > 0]
        try:
            return limit_speed([swing.speed for swing in drilled], [swing.landing_error for swing in drilled])
        except AsobiError as error:
            raise AsobiError(f"{self.name}, {kind}s: {error}, each with its kind, speed and landing_error") from error


def to_player_frame(name: str, skeletons: Skeletons) -> Skeletons:
    """Check a file's skeletons, and convert them to the player's frame. `name` identifies the file in errors.

    Skeletons in 3D must be in the table's frame. In 2D, the joints show which way is up and which way is right.
    """
    finite = np.isfinite(skeletons.positions[:, TRUNK_JOINTS]).all(axis=(1, 2))
    has_trunk = finite & (skeletons.confidences[:, TRUNK_JOINTS] > 0).all(axis=1)
    if not has_trunk.any():
        raise AsobiError(f"{name}: no skeleton has both shoulders and both hips")
    positions = skeletons.positions[has_trunk]
    streams = skeletons.stream[has_trunk]
    up = np.median(trunk_vector(positions), axis=0)
    right = np.median(positions[:, SHOULDERS[1]] - positions[:, SHOULDERS[0]], axis=0)
    trunk_length = np.linalg.norm(up)
    waists = [np.median(positions[streams == stream][:, HIPS], axis=(0, 1)) for stream in np.unique(streams)]
    if np.ptp(waists, axis=0).max() > trunk_length:
        raise AsobiError(f"{name}: the streams have the player in different places; give them in one frame")

    if len(up) == 2:
        if not abs(up[1]) > abs(up[0]):
            raise AsobiError(f"{name}: the player is not upright; in a picture, x must be across and y up or down")
        return skeletons._replace(positions=skeletons.positions * np.copysign(1, [right[0], up[1]]))

    if not _MIN_TRUNK_LENGTH < trunk_length < _MAX_TRUNK_LENGTH:
        raise AsobiError(f"{name}: the player's trunk is {trunk_length:.3g} long; x, y and z must be metres")
    if up[2] < trunk_length / 2:
        raise AsobiError(f"{name}: the player is not upright; z must be up, as in the table's frame")
    if right[0] > -abs(right[1]) / 2:
        raise AsobiError(f"{name}: the player must face -y, with their right shoulder towards -x")
    return skeletons._replace(positions=table_to_player_frame(skeletons.positions))
