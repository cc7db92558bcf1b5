"""Mirror-symmetric networks, which play a mirrored situation in the mirrored way. Each episode then teaches both sides.

The weights start symmetric, and stay so because their gradients are made symmetric. The stored network is an ordinary
one.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import torch
from torch import nn

from asobi.core.errors import AsobiError
from asobi.core.layout import ImageLayout, Layout
from asobi.envs.task import HasMirrorSymmetry, Task
from asobi.train.algorithms.memory import Memory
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
        if isinstance(layout, ImageLayout):
            return cls(torch.arange(len(layout)).view(layout.shape).flip(1).ravel(), torch.ones(len(layout)))
        names = [name for name, _ in layout.units()]
        images = [task.mirrored(name) for name in names]
        sources = torch.tensor([names.index(name) for name, _ in images])
        return cls(sources, torch.tensor([sign for _, sign in images]))

    @classmethod
    def reversing(cls, width: int) -> "Mirror":
        """The mirror of a hidden layer, which reverses the order of its units."""
        return cls(torch.arange(width).flip(0), torch.ones(width))

    def followed_by(self, other: "Mirror") -> "Mirror":
        """The mirror of two vectors side by side."""
        sources = torch.cat([self.sources, len(self.sources) + other.sources])
        return Mirror(sources, torch.cat([self.signs, other.signs]))

    def symmetrise(self, tensor: torch.Tensor) -> torch.Tensor:
        """The mean of a tensor and its mirror image. A matrix counts as the vector of its rows."""
        vector = tensor.ravel()
        image = self.signs.to(vector.device) * vector.take(self.sources.to(vector.device))
        return ((vector + image) / 2).view_as(tensor)

    def is_symmetric(self, vector: torch.Tensor) -> bool:
        return torch.allclose(vector, self.symmetrise(vector), atol=SYMMETRY_TOLERANCE)


def tie_weights(modules: Iterable[nn.Module], inputs: Mirror, outputs: Mirror) -> Mirror:
    """Make the network of `modules` symmetric: mirrored inputs then give mirrored outputs.

    Return the mirror of all its parameters as one vector, with which each gradient must be made symmetric.
    """
    mirrors = []
    for layer, before, after in _layers_with_mirrors(modules, inputs, outputs):
        sources = (after.sources[:, None] * len(before.sources) + before.sources).ravel()
        weight_mirror = Mirror(sources, torch.outer(after.signs, before.signs).ravel())
        layer.weight.data = weight_mirror.symmetrise(layer.weight.data)
        layer.bias.data = after.symmetrise(layer.bias.data)
        mirrors += [weight_mirror, after]
    whole = reduce(Mirror.followed_by, mirrors)
    return Mirror(whole.sources.to(layer.weight.device), whole.signs.to(layer.weight.device))


def _layers_with_mirrors(
    modules: Iterable[nn.Module], inputs: Mirror, outputs: Mirror
) -> Iterator[tuple[nn.Linear, Mirror, Mirror]]:
    """Each linear layer, with the mirrors of what it takes and of what it gives."""
    output_layer = linear_layers(modules)[-1]
    before = inputs
    for module in modules:
        if isinstance(module, Memory):
            units = Mirror.reversing(module.units)
            before = before.followed_by(units)
            yield module.gates, before, reduce(Mirror.followed_by, [units] * 4)
        elif isinstance(module, nn.Linear):
            after = outputs if module is output_layer else Mirror.reversing(module.out_features)
            yield module, before, after
            before = after
