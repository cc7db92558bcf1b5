"""A simulated camera's errors: its exposure, its colour cast and its pixel noise. All the values are assumed."""

from functools import lru_cache

import cv2
import numpy as np

from asobi.envs.task import Image

PIXEL_NOISE = 3.0  # the standard deviation in each channel, in levels out of 255
MAX_LOG_EXPOSURE_ERROR = 0.3  # the most by which the logarithm of the exposure is off
MAX_LOG_CHANNEL_ERROR = 0.1  # the most by which the logarithm of each channel's gain is off

# A frame's noise is a slice of one long table of normal samples, from a random start. The table holds bytes.
_TABLE_STARTS = 2**18  # the number of places at which a slice may start
_TABLE_ZERO = 128  # the byte that stands for no noise
_TABLE_STEPS_PER_STD = 32


@lru_cache(maxsize=4)
def _noise_table(image_size: int) -> Image:
    samples = np.random.default_rng(0).standard_normal(image_size + _TABLE_STARTS, np.float32)
    return np.clip(np.rint(_TABLE_ZERO + _TABLE_STEPS_PER_STD * samples), 0, 255).astype(np.uint8)


class CameraNoise:
    """The errors of one camera. `seed` determines all of them, and `noise` scales only the pixel noise."""

    def __init__(self, noise: float, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self.scale = noise * PIXEL_NOISE / _TABLE_STEPS_PER_STD
        """The levels of noise for each step of a value from `noise_image`."""
        log_exposure = self._random.uniform(-MAX_LOG_EXPOSURE_ERROR, MAX_LOG_EXPOSURE_ERROR)
        log_channel_gains = self._random.uniform(-MAX_LOG_CHANNEL_ERROR, MAX_LOG_CHANNEL_ERROR, 3)
        self.gains = np.exp(log_exposure + log_channel_gains)
        """The factor by which the caller must multiply each colour channel."""

    def noise_image(self, image: Image) -> Image:
        """Sample new noise in the shape of `image`. A value of 128 is no noise, and each step is `scale` levels."""
        start = self._random.integers(_TABLE_STARTS)
        return _noise_table(image.size)[start : start + image.size].reshape(image.shape)

    def add_noise(self, image: Image) -> Image:
        """Add new pixel noise to `image` in place, and return it."""
        if self.scale:
            cv2.addWeighted(image, 1, self.noise_image(image), self.scale, -_TABLE_ZERO * self.scale, dst=image)
        return image
