"""The recurrent layer of an actor with memory: an LSTM (Hochreiter and Schmidhuber, 1997) that forgets at a reset."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

FORGET_BIAS = 1.0  # so that it starts by keeping most of what it holds


@dataclass
class Sequences:
    """Consecutive steps of some environments. A `Memory` takes their rows in order of step, and then of environment."""

    state: Tensor
    """For each environment, the LSTM's output and its cell side by side. A pass leaves those of the last step here."""
    continues: Tensor
    """Indexed by step and by environment: 0 where an episode begins, and otherwise 1."""


class Memory(nn.Module):
    """It passes its input on beside its own output, so the layers after it need not learn to see through it."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.units = units
        self.gates = nn.Linear(inputs + units, 4 * units)  # input, forget, cell and output, in torch's order
        nn.init.orthogonal_(self.gates.weight)
        nn.init.zeros_(self.gates.bias)
        self.gates.bias.data[units : 2 * units] = FORGET_BIAS

    def forward(self, inputs: Tensor, sequences: Sequences | None = None) -> Tensor:
        """Without `sequences`, as in imitation, its own output is zero."""
        inputs = inputs.float()
        if sequences is None:
            return nn.functional.pad(inputs, (0, self.units))
        input_weight = self.gates.weight[:, : -self.units].contiguous()
        output_weight = self.gates.weight[:, -self.units :].contiguous()
        output, cell = sequences.state.chunk(2, dim=1)
        outputs = []
        with torch.autocast(inputs.device.type, enabled=False):
            for step, keep in zip(inputs.chunk(len(sequences.continues)), sequences.continues[..., None], strict=True):
                state = (output * keep, cell * keep)
                output, cell = torch.lstm_cell(step, state, input_weight, output_weight, self.gates.bias)
                outputs.append(output)
            sequences.state = torch.cat([output, cell], dim=1).detach()
            return torch.cat([inputs, torch.cat(outputs)], dim=1)
