"""The running normalisation of PPO's observations."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asobi.core.records import Floats
from asobi.train.algorithms.mirror import Mirror
from asobi.train.algorithms.networks import OBSERVATION_CLIP
from asobi.train.algorithms.slots import Columns

VARIANCE_EPSILON = 1e-8
MIN_VARIANCE = 1e-12  # below this, a field counts as constant
CONSTANT_FIELD_STD = 1e6
IMAGE_SAMPLES = 64  # of a batch, about. Each has many pixels, and they share their variance.
IMAGE_STD_FACTOR = 6.0  # so that an image's many pixels move the first layer about as far as a vector's few fields do


class Normaliser:
    """The running mean and variance of the observations."""

    def __init__(
        self, width: int, mirror: Mirror | None = None, slots: Columns | None = None, *, is_image: bool = False
    ) -> None:
        self._is_image = is_image
        self._mirror = mirror
        self._slots = slots
        self.state = {
            "mean": torch.zeros(width, dtype=torch.float64),
            "var": torch.zeros(width, dtype=torch.float64),
            "count": torch.tensor(0, dtype=torch.float64),
        }

    @property
    def mean(self) -> NDArray[np.float64]:
        return self.state["mean"].numpy()

    @property
    def std(self) -> NDArray[np.float64]:
        """A constant field gets a huge standard deviation, so that a later change in it is ignored, not magnified."""
        variance = self.state["var"].numpy()
        if self._is_image:  # the pixels share one scale, or the ones that are seldom lit would be magnified
            variance = np.full_like(variance, IMAGE_STD_FACTOR**2 * variance.mean())
        return np.where(variance < MIN_VARIANCE, CONSTANT_FIELD_STD, np.sqrt(variance + VARIANCE_EPSILON))

    def update(self, observations: Floats) -> None:
        """Add a batch of observations.

        Fields that share weights must share statistics, so each observation also counts mirrored, and with its slots
        in each rotation.
        """
        if self._is_image:
            observations = observations[:: max(len(observations) // IMAGE_SAMPLES, 1)]
        if self._slots is not None:
            rotations = np.repeat(observations[None], len(self._slots), axis=0)
            for offset, rotation in enumerate(rotations):
                rotation[:, self._slots] = observations[:, np.roll(self._slots, offset, axis=0)]
            observations = np.concatenate(rotations)
        batch = torch.from_numpy(observations).double()
        if self._mirror:
            batch = torch.cat([batch, batch[:, self._mirror.sources] * self._mirror.signs])
        self.state["count"] += len(batch)
        share = len(batch) / float(self.state["count"])
        batch_mean = batch.mean(0)
        batch_variance = (batch - batch_mean).square_().mean(0)
        shift = batch_mean - self.state["mean"]
        self.state["mean"] += share * shift
        self.state["var"].lerp_(batch_variance, share).add_(share * (1 - share) * shift.square())

    def frozen(self) -> Callable[[Floats, Tensor | None], Tensor]:
        """A function that normalises observations with the present statistics. It fills its second argument, if any."""
        scale = torch.from_numpy(1 / self.std).float()
        mean = torch.from_numpy(self.mean).float()

        def normalise(raw: Floats, out: Tensor | None) -> Tensor:
            out = torch.empty(raw.shape) if out is None else out
            out.copy_(torch.from_numpy(raw)).sub_(mean.to(out.device)).mul_(scale.to(out.device))
            return out.clamp_(-OBSERVATION_CLIP, OBSERVATION_CLIP)

        return normalise

    def copy_from(self, mean: NDArray[np.floating], std: NDArray[np.floating]) -> None:
        self.state["mean"].copy_(torch.tensor(mean))
        self.state["var"].copy_(torch.tensor(std) ** 2 - VARIANCE_EPSILON)
        if self._is_image:
            self.state["var"] /= IMAGE_STD_FACTOR**2
