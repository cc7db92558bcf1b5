"""Convolution filters along a lidar's beams, as extra units of the actor's first layer.

A person far away is a dip of two or three beams in front of a wall. A dense layer must learn to find that anew at each
bearing, and a filter learns it once. The units of one filter start with the same weights, and keep them because their
gradients are averaged. The stored network is an ordinary one.
"""

from math import sqrt

import torch
from torch import Tensor, nn

from asobi.core.layout import Layout

WIDTH = 9  # beams that a filter spans
STRIDE = 3  # beams


def beam_windows(layout: Layout) -> Tensor:
    """A row for each place of a filter, with the columns of the observation that it reads there."""
    beams = [column for column, name in enumerate(layout.fields) if name.startswith("ranges[")]
    return torch.tensor(beams).unfold(0, WIDTH, STRIDE)


def add_filters(layer: nn.Linear, windows: Tensor, filters: int) -> None:
    """Turn some of the layer's units into `filters` filters. They lie at both ends, where a mirror exchanges them."""
    windows = windows.to(layer.weight.device)
    count = len(windows) * filters
    units = torch.arange(count, device=windows.device)
    units[count // 2 :] += layer.out_features - count
    units = units.view(len(windows), filters)
    entries = (units[:, :, None], windows[:, None, :])

    def with_kernels(weight: Tensor, kernels: Tensor) -> Tensor:
        weight = weight.index_fill(0, units.ravel(), 0)
        weight[entries] = kernels
        return weight

    def shared_bias(gradient: Tensor) -> Tensor:
        return gradient.index_put((units,), gradient[units].mean(0))

    # Each starts with a sum of zero, so that it answers to a change along the scan, and not to a wall.
    kernels = torch.randn((filters, WIDTH), device=windows.device) * sqrt(2 / WIDTH)
    layer.weight.data = with_kernels(layer.weight.data, kernels - kernels.mean(1, keepdim=True))
    layer.weight.register_hook(lambda gradient: with_kernels(gradient, gradient[entries].mean(0)))  # type: ignore[no-untyped-call]
    layer.bias.register_hook(shared_bias)  # type: ignore[no-untyped-call]
