"""A simulated camera's exposure, colour cast and noise. All are assumed."""

from functools import lru_cache

import cv2
import numpy as np

from asobi.envs.task import Image

SENSOR_NOISE = 3.0  # levels of s.d. in each channel
BRIGHTNESS, CAST = 0.3, 0.1  # the most by which the logarithms of the exposure and of each channel's gain are off
_NOISE_STARTS, _NOISE_UNIT = 2**18, 32  # a frame's noise is a stretch of one long draw, stored in 32nds of its s.d.


@lru_cache(maxsize=4)
def _noise(size: int) -> Image:
    draws = np.random.default_rng(0).standard_normal(size + _NOISE_STARTS, np.float32)
    return np.clip(np.rint(128 + _NOISE_UNIT * draws), 0, 255).astype(np.uint8)


class Sensor:
    """`seed` draws the exposure, the colour cast and the noise, and `noise` scales the last."""

    def __init__(self, noise: float, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self.scale = noise * SENSOR_NOISE / _NOISE_UNIT
        self.gains = np.exp(self._random.uniform(-BRIGHTNESS, BRIGHTNESS) + self._random.uniform(-CAST, CAST, 3))

    def draws(self, image: Image) -> Image:
        """Fresh noise of an image's shape, in which 128 is none and a step is `scale` levels."""
        start = self._random.integers(_NOISE_STARTS)
        return _noise(image.size)[start : start + image.size].reshape(image.shape)

    def add_noise(self, image: Image) -> Image:
        """In place."""
        if self.scale:
            cv2.addWeighted(image, 1, self.draws(image), self.scale, -128 * self.scale, dst=image)
        return image
