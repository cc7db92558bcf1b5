"""How a simulated player's body moves through a swing. All of it is assumed; docs/skill.md says what follows."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from asobi.perception.skill.skeletons import ANKLES, ELBOWS, HIPS, KNEES, SHOULDERS, WRISTS, Array

# Shares of stature.
LEG, TRUNK, UPPER_ARM, FOREARM, HALF_SHOULDERS, HALF_HIPS = 0.49, 0.288, 0.186, 0.146, 0.11, 0.06
RECOVERY = 0.3  # s after the ball is back over the net, until the player is ready again

# A pose, in degrees: the trunk's turn to the right and its lean; then for the racket's upper arm and forearm, and for
# the other's, the heading from the chest's front towards that arm's own side, and the rise from hanging down.
READY = np.array([0, 15, 35, 25, -10, 95, 35, 22, -15, 90.0])


def _keys(*poses: list[float]) -> Array:
    """The backswing, the hit and the follow-through, as changes from the ready pose."""
    return np.array([pose + [0] * (len(READY) - len(pose)) for pose in poses], float)


class Stroke(NamedTuple):
    reach: float  # m to the racket's side, at which the ball is best met
    keys: Array
    cues: Array  # what each m/s of skill adds to the keys, in four ways


FOREHAND = Stroke(
    0.5,
    _keys([25, 3, 50, 8, 65, -25, 0, 8, -10], [3, 3, 20, 20, 35, -10, 5, 4], [-18, 0, -20, 42, -25, 25, 20, 0, 15]),
    np.array([
        _keys([9], [1], [-7]),  # the trunk turns more
        _keys([0, 0, 0, 0, 7, -8], [0], [0, 0, 0, 0, -8, 6]),  # the elbow opens and snaps shut
        _keys([0, 0, 0, 0, 0, -5], [0], [0, 0, 0, 0, 0, 9]),  # the racket brushes upwards
        _keys([0, 0, -7, -3], [0, 0, 0, -5], [0, 0, 0, -7]),  # the upper arm flails less
    ]),
)  # fmt: skip
BACKHAND = Stroke(
    -0.05,
    _keys([-10, 4, -5, 10, -60, -12, 10], [-2, 3, -10, 25, -30, 3, 8], [6, 0, -12, 42, 25, 18, 8]),
    np.array([
        _keys([-5], [0], [4]),
        _keys([0, 0, 0, 0, -7], [0], [0, 0, 0, 0, 12]),
        _keys([0, 0, 0, 0, 0, -7], [0], [0, 0, 0, 0, 0, 7]),
        _keys([0], [0, 0, 0, -4], [0, 0, 0, -8]),
    ]),
)  # fmt: skip
STRETCH = _keys([8, 4, 20, 25, 25], [5, 8, 35, 40, 50], [0, 4, 20, 15, 25])  # for each metre that the feet fall short


def poses(times: Array, key_times: Array, ready: Array, keys: Array, step: float) -> tuple[Array, Array]:
    """The poses through a swing, and the metres that the player has stepped to the racket's side."""
    changes = np.column_stack([keys, step * np.array([0.8, 1, 1])])
    changes = PchipInterpolator(key_times, np.pad(changes, ((1, 1), (0, 0))))(times.clip(*key_times[[0, -1]]))
    return ready + changes[:, :-1], changes[:, -1]


def skeletons(angles: Array, steps: Array, sizes: Array) -> Array:
    """A right-handed body as (frame, joint, 3): to its right, up from the floor, and forward."""
    leg, back, upper_arm, forearm, half_shoulders, half_hips = sizes
    turn, lean, *arms = np.radians(angles).T
    body = np.zeros((len(angles), 12, 3))
    waist = np.column_stack([steps, np.full_like(steps, leg), np.zeros_like(steps)])
    neck = waist + back * _pointing(turn, np.pi - lean)
    for index, side, (heading, rise, fore_heading, fore_rise) in ((1, 1, arms[:4]), (0, -1, arms[4:])):
        shoulder = neck + half_shoulders * _pointing(turn + side * np.pi / 2, np.full_like(turn, np.pi / 2))
        body[:, SHOULDERS[index]] = shoulder
        body[:, ELBOWS[index]] = elbow = shoulder + upper_arm * _pointing(turn + side * heading, rise)
        body[:, WRISTS[index]] = elbow + forearm * _pointing(turn + side * fore_heading, fore_rise)
        hip = waist + half_hips * _pointing(turn / 2 + side * np.pi / 2, np.full_like(turn, np.pi / 2))
        body[:, HIPS[index]] = hip
        body[:, KNEES[index]] = hip + leg * np.array([0.1 * side, -0.45, 0.2])
        body[:, ANKLES[index]] = hip + leg * np.array([0.2 * side, -0.92, 0])
    return body


def _pointing(heading: Array, rise: Array) -> Array:
    return np.column_stack([np.sin(rise) * np.sin(heading), -np.cos(rise), np.sin(rise) * np.cos(heading)])
