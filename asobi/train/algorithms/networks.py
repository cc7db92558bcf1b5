"""What the learners share: a multilayer perceptron in torch, and its conversion to a stored `Network`."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from torch import nn

from asobi.policies.network import Architecture, Network

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "silu": nn.SiLU}
OBSERVATION_CLIP = 10.0  # the largest magnitude of a normalised observation

Output = Literal["argmax", "tanh", "clip"]
"""How an actor's output becomes an action."""


def perceptron(widths: Sequence[int], activation: str) -> nn.Sequential:
    """Linear layers from `widths[0]` inputs to `widths[-1]` outputs, with the activation between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [
            nn.Linear(inputs, outputs),
            nn.ReLU(inplace=True) if activation == "relu" else ACTIVATIONS[activation](),
        ]
    return nn.Sequential(*layers[:-1])


def linear_layers(modules: Iterable[nn.Module]) -> list[nn.Linear]:
    return [module for module in modules if isinstance(module, nn.Linear)]


def stored_network(
    actor: Iterable[nn.Module], activation: str, output: Output, mean: NDArray[np.floating], std: NDArray[np.floating]
) -> Network:
    """A copy of `actor`, whose inputs are observations that were normalised with `mean` and `std`."""
    arrays = {"observation.mean": mean.copy(), "observation.std": std.copy()}
    layers = linear_layers(actor)
    for index, layer in enumerate(layers):
        arrays[f"layers.{index}.weight"] = layer.weight.numpy(force=True).copy()
        arrays[f"layers.{index}.bias"] = layer.bias.numpy(force=True).copy()
    shape = {"layers": len(layers), "activation": activation, "output": output, "observation_clip": OBSERVATION_CLIP}
    return Network(Architecture.check(shape), arrays)
