"""A drawn face before a camera, with a pulse in its skin. Every size, colour and motion is assumed."""

from typing import NamedTuple

import cv2
import numpy as np

from asobi.envs.rally.features import CENTRE, FACE, Features
from asobi.perception.football.field_segmentation import Pixels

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
        self._features, self._seed = Features(seed, random), seed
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
