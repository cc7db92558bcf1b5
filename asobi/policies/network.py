"""A trained network as a policy: a multi-layer perceptron, perhaps with memory. It needs only NumPy."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from asobi.core.errors import AsobiError
from asobi.core.options import Keywords
from asobi.core.policy import as_batch

Doubles = NDArray[np.float64]
Positive = Annotated[int, Field(ge=1)]

_ACTIVATIONS: dict[str, Callable[[Doubles], Doubles]] = {
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
    "silu": lambda values: values / 2 * (1 + np.tanh(values / 2)),
}
_OUTPUT_FUNCTIONS: dict[str, Callable[[Doubles], NDArray[np.float32] | NDArray[np.intp]]] = {
    "clip": lambda values: values.clip(-1, 1).astype(np.float32),
    "tanh": lambda values: np.tanh(values).astype(np.float32),
    "argmax": lambda values: values.argmax(axis=1),
}


class Lstm(Keywords):
    """Where a network's recurrent layers are."""

    layers: Positive
    before: Annotated[int, Field(ge=0)]
    """The index of the linear layer that takes their output."""
    passes_input: bool
    """Whether that layer also takes their input, which then comes first."""


class Architecture(Keywords):
    """The settings of a network, apart from its arrays."""

    layers: Positive
    """The number of linear layers, including the output layer."""
    activation: Literal["relu", "tanh", "silu"]
    output: Literal["clip", "tanh", "argmax"]
    """`clip` and `tanh` bound a continuous action to [-1, 1]. `argmax` picks a discrete action."""
    observation_clip: float
    """The largest magnitude of a normalised observation."""
    memory: Lstm | None = None
    frames: Annotated[int, Field(ge=2)] | None = None
    """How many of the latest observations it takes, side by side and the oldest first."""
    image: tuple[Positive, Positive, Positive] | None = None
    """The shape of an observation that is an image. Its pixels are taken row by row."""

    @model_validator(mode="after")
    def _memory_is_inside(self) -> Self:
        if self.memory and self.memory.before >= self.layers:
            raise ValueError(f"its memory comes before layer {self.memory.before}, which it lacks")
        return self


class Network:
    """A deterministic policy. It normalises and clips the observation, and then applies its layers.

    The arrays are `observation.mean` and `observation.std`, then `layers.N.weight` (out, in) and `layers.N.bias`. An
    LSTM has `memory.N.weight` and `memory.N.bias`. With `frames`, `observation.padding` stands for each observation
    before an episode's first. docs/files.md has the details.

    The `state` of `predict` has a row for each environment: the earlier frames, then each LSTM layer's output and cell.
    Zeros start an episode. A network that remembers nothing has the state `None`.

    The layers compute in float64. In float32 the order of a sum, which depends on the size of the batch, would change
    an action by up to 7e-5.
    """

    def __init__(self, architecture: Architecture, arrays: Mapping[str, NDArray[np.floating]]) -> None:
        self.architecture = architecture
        self.arrays = dict(arrays)
        try:
            self._mean = arrays["observation.mean"].astype(np.float64)
            self._std = arrays["observation.std"].astype(np.float64)
            self._padding = arrays["observation.padding"] if architecture.frames else None
            self._layers = self._read_layers("layers", architecture.layers)
            self._lstm_layers = self._read_layers("memory", architecture.memory.layers if architecture.memory else 0)
        except KeyError as error:
            raise AsobiError(f"the network has no array {error}") from error
        self._width = self._mean.size // (architecture.frames or 1)
        self.state_widths = [self._mean.size - self._width, *(bias.size // 2 for _, bias in self._lstm_layers)]
        """Of the parts of a state: the earlier frames, and each LSTM layer's."""

    def _read_layers(self, prefix: str, count: int) -> list[tuple[Doubles, NDArray[np.floating]]]:
        names = (f"{prefix}.{index}" for index in range(count))
        arrays = self.arrays
        return [
            (np.ascontiguousarray(arrays[f"{name}.weight"].T, np.float64), arrays[f"{name}.bias"]) for name in names
        ]

    def check(self, fields: int, outputs: int) -> None:
        """Raise an `AsobiError` unless the arrays are finite, and map an observation to `outputs` numbers.

        `fields` is the number of the observation's fields, if it is no image.
        """
        inputs = prod(self.architecture.image or (fields,))
        for name, array in self.arrays.items():
            if not np.isfinite(array).all():
                raise AsobiError(f"the network's {name} is not finite")
        if not self._has_shape(inputs, outputs):
            raise AsobiError(f"the network's arrays do not lead from {inputs} observed numbers to {outputs} actions")

    def _has_shape(self, inputs: int, outputs: int) -> bool:
        memory = self.architecture.memory
        width = inputs * (self.architecture.frames or 1)
        if self._mean.shape != (width,) or self._std.shape != (width,) or not (self._std > 0).all():
            return False
        if self._padding is not None and self._padding.shape != (inputs,):
            return False
        for index, (weight, bias) in enumerate(self._layers):
            if memory and index == memory.before:
                passed_on = width if memory.passes_input else 0
                for gate_weight, gate_bias in self._lstm_layers:
                    units = gate_bias.size // 4
                    if gate_weight.shape != (width + units, 4 * units) or gate_bias.shape != (4 * units,):
                        return False
                    width = units
                width += passed_on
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
    ) -> tuple[NDArray[Any], Doubles | None]:
        """See `asobi.Policy`. The `state` that is passed in is left as it was."""
        architecture = self.architecture
        if architecture.image:
            observation = _flattened(observation, architecture.image)
        values: NDArray[Any] = as_batch(observation, self._width)
        lstm_states: list[Doubles] = []
        if architecture.frames or architecture.memory:
            state = self._copy_of_state(state, episode_start, len(values))
            earlier_frames, *lstm_states = np.hsplit(state, np.cumsum(self.state_widths[:-1]))
            values = self._stack_frames(values, earlier_frames)
        else:
            state = None
        values = ((values - self._mean) / self._std).clip(-architecture.observation_clip, architecture.observation_clip)
        for index, (weight, bias) in enumerate(self._layers):
            if index:
                values = _ACTIVATIONS[architecture.activation](values)
            if architecture.memory and index == architecture.memory.before:
                remembered = self._step_lstm(values, lstm_states)
                values = np.hstack([values, remembered]) if architecture.memory.passes_input else remembered
            values = values @ weight + bias
        actions = _OUTPUT_FUNCTIONS[architecture.output](values)
        is_batch = np.ndim(observation) == 2
        return (actions if is_batch else actions[0]), state

    def _copy_of_state(self, state: Any, episode_start: NDArray[Any] | None, count: int) -> Doubles:
        shape = (count, sum(self.state_widths))
        copy = np.zeros(shape) if state is None else np.array(state, np.float64)
        if copy.shape != shape:
            raise AsobiError(f"for these observations the state must have the shape {shape}, not {copy.shape}")
        if episode_start is not None:
            copy[np.atleast_1d(episode_start).astype(bool)] = 0
        return copy

    def _stack_frames(self, observations: NDArray[Any], earlier_frames: Doubles) -> NDArray[Any]:
        """Update `earlier_frames`, which holds each frame minus the padding, and return all the frames."""
        if self._padding is None:
            return observations
        frames = np.hstack([earlier_frames, observations - self._padding.astype(np.float64)])
        earlier_frames[:] = frames[:, self._width :]
        return frames + np.resize(self._padding, frames.shape[1])

    def _step_lstm(self, values: Doubles, states: list[Doubles]) -> Doubles:
        """Update each layer's state, and return the last one's output."""
        for (weight, bias), state in zip(self._lstm_layers, states, strict=True):
            output, cell = np.hsplit(state, 2)
            gates = np.hstack([values, output]) @ weight + bias
            input_gate, forget_gate, candidate, output_gate = np.hsplit(gates, 4)
            cell[:] = _sigmoid(forget_gate) * cell + _sigmoid(input_gate) * np.tanh(candidate)
            output[:] = _sigmoid(output_gate) * np.tanh(cell)
            values = output
        return values


def _sigmoid(values: Doubles) -> Doubles:
    return np.asarray((1 + np.tanh(values / 2)) / 2)


def _flattened(observation: NDArray[Any], shape: tuple[int, int, int]) -> NDArray[Any]:
    """One image as a vector, or a batch of them as rows."""
    images = np.asarray(observation)
    if images.shape[-3:] != shape:
        raise AsobiError(f"this policy takes images of shape {shape}, not observations of shape {images.shape}")
    return images.reshape(*images.shape[:-3], -1)
