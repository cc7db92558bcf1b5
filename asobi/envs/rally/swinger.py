"""A simulated player's skeleton, as two depth cameras at the ends of the net report it. All of it is assumed."""

from bisect import bisect_right, insort
from typing import NamedTuple

import numpy as np

from asobi.envs.rally import form
from asobi.perception.skill.skeletons import HIPS, JOINTS, SHOULDERS, Array, unit
from asobi.physics.table_tennis.ball import HALF_LENGTH, HEIGHT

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
        rng, self._side, self._noise = self._rng, 1 if right_handed else -1, noise
        self._limits = forehand_limit, backhand_limit
        shares = [form.LEG, form.TRUNK, form.UPPER_ARM, form.FOREARM, form.HALF_SHOULDERS, form.HALF_HIPS]
        self._sizes = np.clip(rng.normal(1.7, 0.09), 1.5, 1.95) * rng.normal(1, 0.03, len(shares)) * shares
        self._ready = rng.normal(form.READY, HABIT)
        self._styles = rng.normal(0, STYLE, (2, len(form.FOREHAND.cues) + 1))
        self._habits = rng.normal(0, HABIT, (2, *form.FOREHAND.keys.shape))
        self._vigour, self._footwork = rng.normal(1, 0.1), rng.uniform(0.6, 0.9)
        self._offsets = self._errors.normal(0, MISALIGNED * noise, CAMERAS.shape)
        self._films = [self._filmed(-np.inf, np.array([self._ready] * 2), np.zeros(2))]

    def swing(self, start: float, duration: float, x: float, speed: float, forehand: bool) -> None:
        """Swing at a ball that crosses the net at `start`, lands at `x` at `speed`, and is back `duration` later."""
        rng, kind, stroke = self._rng, int(not forehand), form.FOREHAND if forehand else form.BACKHAND
        *cues, readiness = rng.normal(self._limits[kind] - USUAL + self._styles[kind], WOBBLE)
        needed = -self._side * x - stroke.reach
        step = needed * np.clip(rng.normal(self._footwork - 0.05 * (speed - USUAL), 0.08), 0, 1)
        keys = stroke.keys + np.tensordot(cues, stroke.cues, 1) + rng.normal(self._habits[kind], SLIP)
        hurry = 1 - 0.06 * (speed - USUAL)  # a fast ball is met with a shorter stroke
        keys = keys * self._vigour * hurry + (needed - step) * form.STRETCH
        hit = np.clip(rng.normal(0.66, 0.04), 0.55, 0.8)
        wound = hit * np.clip(0.62 - 0.06 * readiness, 0.35, 0.85)  # the skilled have the racket back sooner
        key_times = duration * np.array([0, wound, hit, hit + 0.2, 1 + form.RECOVERY / duration])
        times = np.arange(int(key_times[-1] * RATE) + 3) / RATE
        film = self._filmed(start, *form.poses(times, key_times, self._ready, keys, step))
        insort(self._films, film, key=lambda one: one.start)

    def seen(self, stream: int, time: float) -> tuple[Array, Array]:
        """The joints in the table's frame, and their confidences. One that the table hides is at 0, with 0."""
        film = self._films[bisect_right(self._films, time, key=lambda one: one.start) - 1]
        frame, share = divmod(min((time - film.start) * RATE, len(film.positions) - 2), 1)
        before, after = film.positions[int(frame)], film.positions[int(frame) + 1]
        confidences = film.confidences[stream, int(frame)].copy()
        spread = JITTER * CLEAR / np.maximum(confidences, HIDDEN)
        spread[self._errors.random(len(JOINTS)) < OUTLIERS] = WILD
        errors = self._errors.standard_normal(before.shape) * (self._noise * spread)[:, None] + self._offsets[stream]
        return (before + share * (after - before) + errors) * (confidences > 0)[:, None], confidences

    def _filmed(self, start: float, angles: Array, steps: Array) -> _Film:
        body = form.skeletons(angles, steps, self._sizes)
        if self._side < 0:
            body = body[:, np.arange(len(JOINTS)) ^ 1] * (-1, 1, 1)
        positions = body[..., [0, 2, 1]] * (-1, -1, 1) + (0, STANCE, -HEIGHT)
        return _Film(start, positions, np.array([_confidences(positions, camera) for camera in CAMERAS]))


def _confidences(positions: Array, camera: Array) -> Array:
    rays = positions - camera
    neck, waist = rays[:, SHOULDERS].mean(axis=1, keepdims=True), rays[:, HIPS].mean(axis=1, keepdims=True)
    screens = np.concatenate([rays, *(waist + share * (neck - waist) for share in (0.15, 0.5, 0.85))], axis=1)
    widths = np.array([LIMB] * len(JOINTS) + [CHEST] * 3)
    along = unit(rays) @ screens.swapaxes(1, 2)  # (frame, joint, screen)
    across = (screens**2).sum(axis=2)[:, None] - along**2
    hidden = ((across < widths**2) & (along < np.linalg.norm(rays, axis=2, keepdims=True) - widths)).any(axis=2)
    under_the_table = camera[2] + rays[..., 2] * HALF_LENGTH / rays[..., 1] < 0
    return np.where(under_the_table, 0.0, np.where(hidden, HIDDEN, CLEAR))
