"""A trained multi-layer perceptron as a policy. It needs only NumPy."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.options import Keywords
from asobi.core.policy import as_batch

_ACTIVATIONS: dict[str, Callable[[NDArray[np.float64]], NDArray[np.float64]]] = {
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
    "silu": lambda values: values / 2 * (1 + np.tanh(values / 2)),
}
_OUTPUT_FUNCTIONS: dict[str, Callable[[NDArray[np.float64]], NDArray[np.float32] | NDArray[np.intp]]] = {
    "clip": lambda values: values.clip(-1, 1).astype(np.float32),
    "tanh": lambda values: np.tanh(values).astype(np.float32),
    "argmax": lambda values: values.argmax(axis=1),
}


class Architecture(Keywords):
    """The settings of a network, apart from its arrays."""

    layers: int
    """The number of linear layers, including the output layer."""
    activation: Literal["relu", "tanh", "silu"]
    output: Literal["clip", "tanh", "argmax"]
    """`clip` and `tanh` bound a continuous action to [-1, 1]. `argmax` picks a discrete action."""
    observation_clip: float
    """The largest magnitude of a normalised observation."""


class Network:
    """A deterministic policy with no state. It normalises and clips the observation, and then applies its layers.

    The arrays are `observation.mean` and `observation.std`, then `layers.N.weight` (out, in) and `layers.N.bias`.

    The layers compute in float64. In float32 the order of a sum, which depends on the size of the batch, would change
    an action by up to 7e-5.
    """

    def __init__(self, architecture: Architecture, arrays: Mapping[str, NDArray[np.floating]]) -> None:
        self.architecture = architecture
        self.arrays = dict(arrays)
        self._layers: list[tuple[NDArray[np.float64], NDArray[np.floating]]] = []
        try:
            self._mean = arrays["observation.mean"].astype(np.float64)
            self._std = arrays["observation.std"].astype(np.float64)
            for index in range(architecture.layers):
                weight = np.ascontiguousarray(arrays[f"layers.{index}.weight"].T, np.float64)
                self._layers.append((weight, arrays[f"layers.{index}.bias"]))
        except KeyError as error:
            raise AsobiError(f"the network has no array {error}") from error

    def check(self, inputs: int, outputs: int) -> None:
        """Raise an `AsobiError` unless the arrays are finite, and map `inputs` numbers to `outputs` numbers."""
        for name, array in self.arrays.items():
            if not np.isfinite(array).all():
                raise AsobiError(f"the network's {name} is not finite")
        if not self._has_shape(inputs, outputs):
            raise AsobiError(f"the network's arrays do not lead from {inputs} observed numbers to {outputs} actions")

    def _has_shape(self, inputs: int, outputs: int) -> bool:
        if self._mean.shape != (inputs,) or self._std.shape != (inputs,) or not (self._std > 0).all():
            return False
        width = inputs
        for weight, bias in self._layers:
            if weight.shape != (width, bias.size) or bias.ndim != 1:
                return False
            width = bias.size
        return width == outputs

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], None]:
        """See `asobi.Policy`."""
        architecture = self.architecture
        normalised = (as_batch(observation, len(self._mean)) - self._mean) / self._std
        values = normalised.clip(-architecture.observation_clip, architecture.observation_clip).astype(np.float64)
        for weight, bias in self._layers[:-1]:
            values = _ACTIVATIONS[architecture.activation](values @ weight + bias)
        weight, bias = self._layers[-1]
        actions = _OUTPUT_FUNCTIONS[architecture.output](values @ weight + bias)
        is_batch = np.ndim(observation) == 2
        return (actions if is_batch else actions[0]), None
