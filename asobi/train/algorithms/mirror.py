"""Mirror-symmetric networks, which play a mirrored situation in the mirrored way. Each episode then teaches both sides.

The weights start symmetric, and stay so because their gradients are made symmetric. The stored network is an ordinary
one.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import nn

from asobi.core.errors import AsobiError
from asobi.core.layout import Layout
from asobi.envs.task import HasMirrorSymmetry, Task
from asobi.policies.network import Network
from asobi.train.algorithms.networks import linear_layers

SYMMETRY_TOLERANCE = 1e-2  # of a weight; rounding errors add up over a long run


class Mirror(NamedTuple):
    """A vector's mirror image is `signs * vector[sources]`."""

    sources: torch.Tensor
    signs: torch.Tensor

    @classmethod
    def of(cls, layout: Layout, task: Task) -> "Mirror":
        """The mirror of one of the task's layouts."""
        if not isinstance(task, HasMirrorSymmetry):
            raise AsobiError("this environment has no mirror image of its observations; leave out mirror")
        names = [name for name, _ in layout.units()]
        images = [task.mirrored(name) for name in names]
        sources = torch.tensor([names.index(name) for name, _ in images])
        return cls(sources, torch.tensor([sign for _, sign in images]))

    @classmethod
    def reversing(cls, width: int) -> "Mirror":
        """The mirror of a hidden layer, which reverses the order of its units."""
        return cls(torch.arange(width).flip(0), torch.ones(width))

    def symmetrise(self, tensor: torch.Tensor) -> torch.Tensor:
        """The mean of a tensor and its mirror image. A matrix counts as the vector of its rows."""
        vector = tensor.ravel()
        image = self.signs.to(vector.device) * vector.take(self.sources.to(vector.device))
        return ((vector + image) / 2).view_as(tensor)


def tie_weights(modules: Iterable[nn.Module], inputs: Mirror, outputs: Mirror) -> Mirror:
    """Make the network of `modules` symmetric: mirrored inputs then give mirrored outputs.

    Return the mirror of all its parameters as one vector, with which each gradient must be made symmetric.
    """
    layers = linear_layers(modules)
    mirrors = _weight_mirrors([layer.weight for layer in layers], inputs, outputs)
    sources = []
    signs = []
    start = 0
    for layer, layer_mirrors in zip(layers, mirrors, strict=True):
        for parameter, mirror in zip((layer.weight, layer.bias), layer_mirrors, strict=True):
            parameter.data = mirror.symmetrise(parameter.data)
            sources.append(start + mirror.sources)
            signs.append(mirror.signs)
            start += parameter.numel()
    device = layers[0].weight.device
    return Mirror(torch.cat(sources).to(device), torch.cat(signs).to(device))


def is_symmetric(network: Network, inputs: Mirror, outputs: Mirror) -> bool:
    """Whether a stored network has weights that `tie_weights` could have made."""
    count = network.architecture.layers
    weights = [torch.tensor(network.arrays[f"layers.{index}.weight"]).float() for index in range(count)]
    mirrors = _weight_mirrors(weights, inputs, outputs)
    return all(
        torch.allclose(weight, mirror.symmetrise(weight), atol=SYMMETRY_TOLERANCE)
        for weight, (mirror, _) in zip(weights, mirrors, strict=True)
    )


def _weight_mirrors(weights: Sequence[torch.Tensor], inputs: Mirror, outputs: Mirror) -> list[tuple[Mirror, Mirror]]:
    """The mirrors of each layer's weights and of its bias."""
    vectors = [inputs, *(Mirror.reversing(len(weight)) for weight in weights[:-1]), outputs]
    mirrors = []
    for before, after in pairwise(vectors):
        sources = (after.sources[:, None] * len(before.sources) + before.sources).ravel()
        mirrors.append((Mirror(sources, torch.outer(after.signs, before.signs).ravel()), after))
    return mirrors
