"""A trained network as a policy, in NumPy alone."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.options import Keywords
from asobi.core.policy import as_batch

_ACTIVATIONS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
    "silu": lambda values: values / 2 * (1 + np.tanh(values / 2)),
}
_OUTPUTS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "clip": lambda values: values.clip(-1, 1).astype(np.float32),
    "tanh": lambda values: np.tanh(values).astype(np.float32),
    "argmax": lambda values: values.argmax(axis=1),
}


class Architecture(Keywords):
    """What a network is besides its arrays."""

    layers: int
    activation: Literal["relu", "tanh", "silu"]
    output: Literal["clip", "tanh", "argmax"]
    """How the last layer is brought into -1 to 1, or made into a choice."""
    observation_clip: float
    """The bound on a normalised observation."""


class Network:
    """Normalise, clip, apply the layers, and bound the result. It acts deterministically, and has no state.

    The arrays are `observation.mean` and `observation.std`, then `layers.N.weight` (out, in) and `layers.N.bias`.
    The layers sum in 64 bits. In 32 the order of a sum, and so the size of the batch, moves an action by up to 7e-5.
    """

    def __init__(self, architecture: Architecture, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.architecture = architecture
        self.arrays = dict(arrays)
        try:
            self._mean, self._std = (arrays[f"observation.{name}"].astype(float) for name in ("mean", "std"))
            self._layers = [
                (np.ascontiguousarray(arrays[f"layers.{index}.weight"].T, float), arrays[f"layers.{index}.bias"])
                for index in range(architecture.layers)
            ]
        except KeyError as error:
            raise AsobiError(f"the network has no array {error}") from error

    def check(self, inputs: int, outputs: int) -> None:
        """Raise unless the arrays are finite and lead from `inputs` numbers to `outputs`."""
        if broken := [name for name, array in self.arrays.items() if not np.isfinite(array).all()]:
            raise AsobiError(f"the network's {broken[0]} is not finite")
        fits = self._mean.shape == self._std.shape == (inputs,) and bool((self._std > 0).all())
        width = inputs
        for weight, bias in self._layers:
            fits = fits and weight.shape == (width, bias.size) and bias.ndim == 1
            width = bias.size
        if not fits or width != outputs:
            raise AsobiError(f"the network's arrays do not lead from {inputs} observed numbers to {outputs} actions")

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], None]:
        """See `asobi.Policy`."""
        shape = self.architecture
        normalised = (as_batch(observation, len(self._mean)) - self._mean) / self._std
        values = normalised.clip(-shape.observation_clip, shape.observation_clip).astype(float)
        for weight, bias in self._layers[:-1]:
            values = _ACTIVATIONS[shape.activation](values @ weight + bias)
        weight, bias = self._layers[-1]
        values = values @ weight + bias
        actions = _OUTPUTS[shape.output](values)
        return (actions if np.ndim(observation) == 2 else actions[0]), None
