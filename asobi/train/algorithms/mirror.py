"""Networks that play mirrored situations in mirrored ways, so that each episode teaches both sides.

The weights are tied, and stay so because their gradients are. What is stored is a network like any other.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import nn

from asobi.core.errors import AsobiError
from asobi.core.layout import Layout
from asobi.envs.task import HasMirrorSymmetry


class Mirror(NamedTuple):
    """A vector's mirror image is `signs * vector[sources]`."""

    sources: torch.Tensor
    signs: torch.Tensor

    @classmethod
    def of(cls, layout: Layout, task: Any) -> "Mirror":
        if not isinstance(task, HasMirrorSymmetry):
            raise AsobiError("this environment has no mirror image of its observations; leave out mirror")
        names = [name for name, _ in layout.units()]
        images = [task.mirrored(name) for name in names]
        return cls(torch.tensor([names.index(name) for name, _ in images]), torch.tensor([sign for _, sign in images]))

    @classmethod
    def reversing(cls, width: int) -> "Mirror":
        return cls(torch.arange(width).flip(0), torch.ones(width))

    def even(self, vector: torch.Tensor) -> torch.Tensor:
        return (vector + self.signs * vector[self.sources]) / 2


def tie(modules: Iterable[nn.Module], inputs: Mirror, outputs: Mirror) -> None:
    layers = [layer for layer in modules if isinstance(layer, nn.Linear)]
    mirrors = [inputs, *(Mirror.reversing(layer.out_features) for layer in layers[:-1]), outputs]
    for layer, before, after in zip(layers, mirrors[:-1], mirrors[1:], strict=True):
        signs = torch.outer(after.signs, before.signs).ravel()
        whole = Mirror((after.sources[:, None] * layer.in_features + before.sources).ravel(), signs)
        keep_even(layer.weight, lambda weight, whole=whole: whole.even(weight.ravel()).view_as(weight))
        keep_even(layer.bias, after.even)


def keep_even(parameter: Any, even: Callable[..., torch.Tensor]) -> None:
    parameter.data = even(parameter.data)
    parameter.register_hook(even)
