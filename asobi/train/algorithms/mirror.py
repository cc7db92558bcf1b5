"""Mirror-symmetric networks, which play a mirrored situation in the mirrored way. Each episode then teaches both sides.

The weights start symmetric, and stay so because their gradients are made symmetric. The stored network is an ordinary
one.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import nn

from asobi.core.errors import AsobiError
from asobi.core.layout import Layout
from asobi.envs.task import HasMirrorSymmetry, Task
from asobi.train.algorithms.networks import linear_layers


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
    mirrors = [inputs, *(Mirror.reversing(layer.out_features) for layer in layers[:-1]), outputs]
    for layer, before, after in zip(layers, mirrors[:-1], mirrors[1:], strict=True):
        sources = (after.sources[:, None] * layer.in_features + before.sources).ravel()
        signs = torch.outer(after.signs, before.signs).ravel()
        _keep_symmetric(layer.weight, Mirror(sources, signs).symmetrise)
        _keep_symmetric(layer.bias, after.symmetrise)


def _keep_symmetric(parameter: torch.Tensor, symmetrise: Callable[[torch.Tensor], torch.Tensor]) -> None:
    parameter.data = symmetrise(parameter.data)
    add_gradient_hook: Callable[..., object] = parameter.register_hook  # torch gives this method no types
    add_gradient_hook(symmetrise)
