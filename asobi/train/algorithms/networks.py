"""What the learners share: a multilayer perceptron in torch, and its conversion to a stored `Network`."""

from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from torch import nn

from asobi.policies.network import Architecture, Network
from asobi.train.algorithms.memory import Memory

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


def stored_parameters(actor: Iterable[nn.Module]) -> dict[str, nn.Parameter]:
    """The actor's parameters in order, by their names in a policy file."""
    parameters: dict[str, nn.Parameter] = {}
    linear_count = 0
    for module in actor:
        if isinstance(module, Memory):
            parameters |= dict(module.gates.named_parameters("memory.0"))
        elif isinstance(module, nn.Linear):
            parameters |= dict(module.named_parameters(f"layers.{linear_count}"))
            linear_count += 1
    return parameters


def stored_network(
    actor: Iterable[nn.Module],
    activation: str,
    output: Output,
    mean: NDArray[np.floating],
    std: NDArray[np.floating],
    image: tuple[int, ...] | None = None,
) -> Network:
    """A copy of `actor`, whose inputs are observations that were normalised with `mean` and `std`."""
    arrays = {"observation.mean": mean.copy(), "observation.std": std.copy()}
    arrays |= {name: parameter.numpy(force=True).copy() for name, parameter in stored_parameters(actor).items()}
    memory = None
    for place, module in enumerate(actor):
        if isinstance(module, Memory):
            memory = {"layers": 1, "before": len(linear_layers(islice(actor, place))), "passes_input": True}
    architecture = {
        "layers": len(linear_layers(actor)),
        "activation": activation,
        "output": output,
        "observation_clip": OBSERVATION_CLIP,
        "memory": memory,
        "image": image,
    }
    return Network(Architecture.check(architecture), arrays)
