"""Mirror-symmetric networks, which play a mirrored situation in the mirrored way. Each episode then teaches both sides.

The weights start symmetric, and stay so because their gradients are made symmetric. The stored network is an ordinary
one.
"""

from collections.abc import Callable, Iterable, Sequence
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
        return ((vector + self.signs.to(vector.device) * vector[self.sources]) / 2).view_as(tensor)


def tie_weights(modules: Iterable[nn.Module], inputs: Mirror, outputs: Mirror) -> None:
    """Make the network of `modules` symmetric: mirrored inputs then give mirrored outputs."""
    layers = linear_layers(modules)
    mirrors = _weight_mirrors([layer.weight for layer in layers], inputs, outputs)
    for layer, (weight_mirror, bias_mirror) in zip(layers, mirrors, strict=True):
        _keep_symmetric(layer.weight, weight_mirror.symmetrise)
        _keep_symmetric(layer.bias, bias_mirror.symmetrise)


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


def _keep_symmetric(parameter: torch.Tensor, symmetrise: Callable[[torch.Tensor], torch.Tensor]) -> None:
    parameter.data = symmetrise(parameter.data)
    add_gradient_hook: Callable[..., object] = parameter.register_hook  # torch gives this method no types
    add_gradient_hook(symmetrise)
