"""A drawn face before a camera, with a pulse in its skin. Every size, colour and motion is assumed.

Drawing a head and its expression. Places are in widths of the face, from its middle, to the right and down.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from asobi.perception.football.field_segmentation import Pixels

FACE, WIDTH, HEIGHT = 128, 150, 196  # pixels: the face's width, and the drawing's size
CENTRE = (75.0, 92.0)
TONES = ((172, 192, 226), (140, 170, 212), (112, 146, 192), (88, 120, 168), (66, 92, 136), (50, 68, 102))  # BGR
EYE = (0.185, -0.11)
BROW = -0.215
MOUTH = 0.29
# Light and shade on the skin, on both sides: the place, the radii, and the gain.
RELIEF = (
    (0.18, -0.125, 0.125, 0.075, -0.42),  # the eye's socket
    (0.22, 0.07, 0.13, 0.08, 0.08),  # the cheek
    (0.0, -0.02, 0.04, 0.13, 0.05),  # the ridge of the nose
    (0.085, 0.06, 0.03, 0.09, -0.14),  # its side
    (0.05, 0.15, 0.04, 0.02, -0.45),  # the nostril
    (0.0, 0.42, 0.11, 0.025, -0.1),  # under the lip
    (0.0, -0.36, 0.25, 0.1, 0.03),  # the forehead
)
_BITS = 4  # of a pixel's fraction
_ALONG = np.linspace(-1, 1, 13)
_BOW = 1 - _ALONG**2


class Features:
    """One person. `outline` and `skin` are masks of the drawing."""

    def __init__(self, tone: int, random: np.random.Generator) -> None:
        self._tone = np.array(TONES[tone % len(TONES)]) * random.uniform(0.97, 1.03, 3)
        self._hair = self._tone * random.uniform(0.15, 0.3)
        x, y = np.meshgrid((np.arange(WIDTH) - CENTRE[0]) / FACE, (np.arange(HEIGHT) - CENTRE[1]) / FACE)
        radius = np.hypot(x / (0.44 - 0.3 * np.maximum(y, 0) ** 2), (y - 0.02) / 0.56)
        shade = 1 - 0.3 * np.minimum(radius, 1) ** 4 + random.uniform(-0.15, 0.15) * x
        for across, down, wide, high, gain in RELIEF:
            for side in (-1, 1):
                shade *= 1 + gain * np.exp(-(((x - side * across) / wide) ** 2) - ((y - down) / high) ** 2)
        face = (radius < 1) & (y > 0.9 * x**2 - 0.5)
        hair = (np.hypot(x / 0.5, (y + 0.12) / 0.56) < 1) & (y < 0.1) & ~face
        neck = (abs(x) < 0.2) & (y > 0) & (y < 0.78) & ~face
        shade = np.where(neck, 0.6, shade) * random.normal(1, 0.015, shade.shape)
        self._bare = np.where((face | neck)[..., None], shade[..., None] * self._tone, self._hair)
        self._bare = np.clip(self._bare, 0, 255).astype(np.uint8)
        self.outline = (face | hair | neck).astype(np.uint8)
        self.skin = (face | neck).astype(np.uint8)
        self.corners = np.array([[[0, 0], [WIDTH, 0], [0, HEIGHT], [WIDTH, HEIGHT]]], np.float32)

    def draw(self, smile: float, seriousness: float, eyes_closed: bool) -> Pixels:
        image = self._bare.copy()
        smile = min(max(smile, 0), 1)
        seriousness = min(max(seriousness, 0), 1)
        for side in (-1, 1):
            self._brow(image, side, seriousness)
            self._eye(image, side, eyes_closed)
        self._mouth(image, smile)
        return np.asarray(cv2.GaussianBlur(image, (5, 5), 0.9))

    def _brow(self, image: Pixels, side: int, seriousness: float) -> None:
        """Seriousness lowers its inner end, and puts a furrow beside it."""
        y = BROW - 0.02 * _BOW + 0.012 * seriousness * (1 - _ALONG)
        _lens(image, side * (0.2 + 0.105 * _ALONG), y - 0.016 * _BOW**0.5, y + 0.014 * _BOW**0.5, self._hair)
        rows = slice(round(CENTRE[1] - 0.31 * FACE), round(CENTRE[1] - 0.16 * FACE))
        column = round(CENTRE[0] + side * 0.025 * FACE)
        image[rows, column - 1 : column + 2] = image[rows, column - 1 : column + 2] * (1 - 0.3 * seriousness)

    def _eye(self, image: Pixels, side: int, closed: bool) -> None:
        x = side * EYE[0] + 0.075 * _ALONG
        y = EYE[1]
        if closed:
            _lens(image, x, y - 0.05 * _BOW, y + 0.025 * _BOW, self._tone * 0.78)
            _lens(image, x, y + 0.02 * _BOW + 0.005, y + 0.025 * _BOW + 0.007, self._tone * 0.4)
            return
        _lens(image, x, y - 0.045 * _BOW - 0.004, y + 0.026 * _BOW, self._hair)
        _lens(image, x, y - 0.026 * _BOW, y + 0.026 * _BOW, 0.4 * self._tone + 80)
        iris = 0.03 * _BOW**0.5
        _lens(image, side * EYE[0] + 0.032 * _ALONG, y - 0.004 - iris, y - 0.004 + iris, self._hair * 0.6)

    def _mouth(self, image: Pixels, smile: float) -> None:
        """A smile widens it, lifts its corners, bares the teeth and folds the cheeks."""
        half = 0.125 + 0.075 * smile
        x = half * _ALONG
        y = MOUTH + 0.012 - (0.07 * smile - 0.012) * (1 - _BOW)
        upper = y - 0.035 * smile * _BOW
        lower = y + 0.035 * smile * _BOW
        _lens(image, x, upper - 0.022 * _BOW, lower + 0.035 * _BOW, self._tone * (0.66, 0.6, 0.78))
        _lens(image, x, upper - 0.003, lower + 0.003, self._tone * 0.3)
        if smile:
            teeth = self._tone * 0.3 + min(4 * smile, 1) * (0.2 * self._tone + 110)
            _lens(image, 0.8 * x, upper + 0.02 * smile * (1 - _BOW), y + 0.02 * smile, teeth)


def _lens(image: Pixels, x: Pixels, top: Pixels, bottom: Pixels, colour: ArrayLike) -> None:
    """Fill the shape between two curves."""
    points = np.column_stack([np.concatenate([x, x[::-1]]), np.concatenate([top, bottom[::-1]])])
    pixels = ((points * FACE + CENTRE) * 2**_BITS).astype(np.int32)
    cv2.fillPoly(image, [pixels], np.asarray(colour).tolist(), cv2.LINE_AA, _BITS)


BLOOD = np.array([0.53, 0.77, 0.33])  # the pulse's direction in blue, green and red; de Haan and van Leest, 2014
PULSE, OVERTONE = 0.005, 0.3  # its amplitude along that, so 0.39 % in green; and its first overtone's share of that
SENSOR_NOISE = 2.0  # grey levels, at `noise=1`
FACE_SHARE = 0.3  # of the picture's shorter side
# The reach of each slow change: across and down in faces, the size, the tilt in radians, the light and its warmth.
REACH = np.array([0.7, 0.2, 0.08, 0.08, 0.1, 0.01])
SWAYS = np.array([[0.03, 0.1], [0.2, 0.4], [0.5, 1.2]])  # Hz, the ranges of three sines in each
SWAY_SHARES = np.array([0.55, 0.37, 0.08])
_SPARE = 4096  # pixels of noise beyond a frame's, so that each frame can begin elsewhere


class Mien(NamedTuple):
    smile: float  # 0 to 1
    seriousness: float  # 0 to 1
    eyes_closed: bool
    pulse_phase: float  # rad


class Portrait:
    """`seed` picks the skin's tone, the room and the motion. `noise` scales the sensor's."""

    def __init__(self, width: int, height: int, seed: int, noise: float = 1.0) -> None:
        random = np.random.default_rng(seed)
        self._features = Features(seed, random)
        self._seed = seed
        self._look: tuple[float, float, bool] | None = None  # as last drawn, which lasts for many frames
        self._hertz = random.uniform(SWAYS[:, 0], SWAYS[:, 1], (len(REACH), len(SWAYS)))
        self._phases = random.uniform(0, 2 * np.pi, self._hertz.shape)
        walls = random.uniform(70, 170, (4, 5, 1)) * random.uniform([1.0, 0.95, 0.85], [1.15, 1.05, 1.0], (4, 5, 3))
        self._room = cv2.resize(walls.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
        self._noise = random.normal(0, SENSOR_NOISE * noise, (width * height + _SPARE, 3)).astype(np.float32)
        self._coarse_noise = np.clip(self._noise + 128.5, 0, 255).astype(np.uint8)  # quicker, and enough for the room

    def frame(self, time: float, mien: Mien | None) -> Pixels:
        """The BGR picture at `time` seconds. With no `mien`, the room is empty."""
        sway = REACH * (np.sin(2 * np.pi * self._hertz * time + self._phases) @ SWAY_SHARES)
        across, down, size, tilt, light, warmth = sway
        height, width, _ = self._room.shape
        start = np.random.default_rng([self._seed, abs(round(time * 1e4))]).integers(_SPARE)
        noise, coarse = (
            one[start : start + width * height].reshape(height, width, 3) for one in (self._noise, self._coarse_noise)
        )
        image = cv2.addWeighted(self._room, 1 + light, coarse, 1, -128)
        if mien is None:
            return image
        face = FACE_SHARE * min(width, height)
        place = cv2.getRotationMatrix2D(CENTRE, np.degrees(tilt), face / FACE * (1 + size))
        place[:, 2] += np.array([width / 2 + across * face, height / 2 + down * face]) - CENTRE
        corners = cv2.transform(self._features.corners, place)[0]
        left, top = np.maximum(corners.min(axis=0), 0).astype(int)
        part = np.s_[top : int(corners[:, 1].max()), left : int(corners[:, 0].max())]
        place[:, 2] -= left, top
        extent = image[part].shape[1::-1]
        head = cv2.warpAffine(self._head(mien, (1 + light) * (1 + warmth * np.array([-1, 0, 1]))), place, extent)
        mask = cv2.warpAffine(self._features.outline, place, extent, flags=cv2.INTER_NEAREST)
        # The noise goes in before the rounding, or a pulse of under a grey level would be lost.
        cv2.copyTo(cv2.add(head, noise[part], dtype=cv2.CV_8U), mask, image[part])
        return image

    def _head(self, mien: Mien, light: Pixels) -> Pixels:
        if (look := mien[:3]) != self._look:
            self._look, self._drawn = look, self._features.draw(*look).astype(np.float32)
        beat = PULSE * (np.sin(mien.pulse_phase) + OVERTONE * np.sin(2 * mien.pulse_phase))
        lit, flushed = (cv2.transform(self._drawn, np.diag(gains)) for gains in (light, light * (1 + beat * BLOOD)))
        return cv2.copyTo(flushed, self._features.skin, lit)
