"""A simulated player's skeleton, as two depth cameras at the ends of the net report it. All of it is assumed.

How a simulated player's body moves through a swing. All of it is assumed; docs/skill.md says what follows.
"""

from bisect import bisect_right, insort
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from asobi.perception.skill.skeletons import ANKLES, ELBOWS, HIPS, JOINTS, KNEES, SHOULDERS, WRISTS, Array, unit
from asobi.physics.table_tennis.ball import HALF_LENGTH, HEIGHT

# Shares of stature.
LEG = 0.49
TRUNK = 0.288
UPPER_ARM = 0.186
FOREARM = 0.146
HALF_SHOULDERS = 0.11
HALF_HIPS = 0.06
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


STANCE = 1.8  # m along y
USUAL = 4.2  # m/s: the limit of a player who swings as `form` has it, and the speed of the ball that they expect
STYLE, WOBBLE = 0.6, 0.5  # m/s of skill that each cue is off by: for a person, and from swing to swing
HABIT, SLIP = 5.0, 4.0  # degrees that each angle is off by, likewise
RATE = 120  # Hz, at which a swing is worked out

CAMERAS = np.array([[-0.9, 0.0, 0.25], [0.9, 0.0, 0.25]])  # m
JITTER, MISALIGNED, WILD = 0.012, 0.01, 0.2  # m along each axis: of a clear joint, of a camera, and of an outlier
OUTLIERS = 0.02  # of sightings, which keep their confidence
CLEAR, HIDDEN = 0.9, 0.2  # confidences. The error is inversely proportional.
CHEST, LIMB = 0.17, 0.07  # m, within which the trunk, or a joint, hides what is behind it


class _Film(NamedTuple):
    start: float
    positions: Array  # (frame, joint, 3)
    confidences: Array  # (stream, frame, joint)


class Swinger:
    """The seed picks the body, the style and the errors. `noise` scales the cameras' errors."""

    def __init__(
        self, seed: int, forehand_limit: float, backhand_limit: float, right_handed: bool, noise: float = 1.0
    ) -> None:
        self._rng, self._errors = np.random.default_rng(seed).spawn(2)
        rng = self._rng
        self._side = 1 if right_handed else -1
        self._noise = noise
        self._limits = forehand_limit, backhand_limit
        shares = [LEG, TRUNK, UPPER_ARM, FOREARM, HALF_SHOULDERS, HALF_HIPS]
        self._sizes = np.clip(rng.normal(1.7, 0.09), 1.5, 1.95) * rng.normal(1, 0.03, len(shares)) * shares
        self._ready = rng.normal(READY, HABIT)
        self._styles = rng.normal(0, STYLE, (2, len(FOREHAND.cues) + 1))
        self._habits = rng.normal(0, HABIT, (2, *FOREHAND.keys.shape))
        self._vigour = rng.normal(1, 0.1)
        self._footwork = rng.uniform(0.6, 0.9)
        self._offsets = self._errors.normal(0, MISALIGNED * noise, CAMERAS.shape)
        self._films = [self._filmed(-np.inf, np.array([self._ready] * 2), np.zeros(2))]

    def swing(self, start: float, duration: float, x: float, speed: float, forehand: bool) -> None:
        """Swing at a ball that crosses the net at `start`, lands at `x` at `speed`, and is back `duration` later."""
        rng = self._rng
        kind = int(not forehand)
        stroke = FOREHAND if forehand else BACKHAND
        *cues, readiness = rng.normal(self._limits[kind] - USUAL + self._styles[kind], WOBBLE)
        needed = -self._side * x - stroke.reach
        step = needed * np.clip(rng.normal(self._footwork - 0.05 * (speed - USUAL), 0.08), 0, 1)
        keys = stroke.keys + np.tensordot(cues, stroke.cues, 1) + rng.normal(self._habits[kind], SLIP)
        hurry = 1 - 0.06 * (speed - USUAL)  # a fast ball is met with a shorter stroke
        keys = keys * self._vigour * hurry + (needed - step) * STRETCH
        hit = np.clip(rng.normal(0.66, 0.04), 0.55, 0.8)
        wound = hit * np.clip(0.62 - 0.06 * readiness, 0.35, 0.85)  # the skilled have the racket back sooner
        key_times = duration * np.array([0, wound, hit, hit + 0.2, 1 + RECOVERY / duration])
        times = np.arange(int(key_times[-1] * RATE) + 3) / RATE
        film = self._filmed(start, *poses(times, key_times, self._ready, keys, step))
        insort(self._films, film, key=lambda one: one.start)

    def seen(self, stream: int, time: float) -> tuple[Array, Array]:
        """The joints in the table's frame, and their confidences. One that the table hides is at 0, with 0."""
        film = self._films[bisect_right(self._films, time, key=lambda one: one.start) - 1]
        frame, share = divmod(min((time - film.start) * RATE, len(film.positions) - 2), 1)
        before = film.positions[int(frame)]
        after = film.positions[int(frame) + 1]
        confidences = film.confidences[stream, int(frame)].copy()
        spread = JITTER * CLEAR / np.maximum(confidences, HIDDEN)
        spread[self._errors.random(len(JOINTS)) < OUTLIERS] = WILD
        errors = self._errors.standard_normal(before.shape) * (self._noise * spread)[:, None] + self._offsets[stream]
        return (before + share * (after - before) + errors) * (confidences > 0)[:, None], confidences

    def _filmed(self, start: float, angles: Array, steps: Array) -> _Film:
        body = skeletons(angles, steps, self._sizes)
        if self._side < 0:
            body = body[:, np.arange(len(JOINTS)) ^ 1] * (-1, 1, 1)
        positions = body[..., [0, 2, 1]] * (-1, -1, 1) + (0, STANCE, -HEIGHT)
        return _Film(start, positions, np.array([_confidences(positions, camera) for camera in CAMERAS]))


def _confidences(positions: Array, camera: Array) -> Array:
    rays = positions - camera
    neck = rays[:, SHOULDERS].mean(axis=1, keepdims=True)
    waist = rays[:, HIPS].mean(axis=1, keepdims=True)
    screens = np.concatenate([rays, *(waist + share * (neck - waist) for share in (0.15, 0.5, 0.85))], axis=1)
    widths = np.array([LIMB] * len(JOINTS) + [CHEST] * 3)
    along = unit(rays) @ screens.swapaxes(1, 2)  # (frame, joint, screen)
    across = (screens**2).sum(axis=2)[:, None] - along**2
    hidden = ((across < widths**2) & (along < np.linalg.norm(rays, axis=2, keepdims=True) - widths)).any(axis=2)
    under_the_table = camera[2] + rays[..., 2] * HALF_LENGTH / rays[..., 1] < 0
    return np.where(under_the_table, 0.0, np.where(hidden, HIDDEN, CLEAR))
