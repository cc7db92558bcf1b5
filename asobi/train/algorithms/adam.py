"""Adam (Kingma and Ba, 2015) with a clipped gradient, on one flat vector.

torch's own optimisers import its compiler at their first use, which takes a fifth of a short run.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from asobi.train.algorithms.mirror import Mirror

MOMENTUM = 0.9
SQUARES_MOMENTUM = 0.999
EPSILON = 1e-5
MAX_GRADIENT_NORM = 0.5


class Adam:
    """The `parameters` become views of one vector, so that a step is a few operations however many layers there are.

    A `mirror` keeps the gradient of a symmetric network symmetric. That network's parameters must come last.
    """

    def __init__(self, parameters: Sequence[Tensor], mirror: Mirror | None = None) -> None:
        self._mirror = mirror
        self._parameters = parameters
        self._vector = torch.nn.utils.parameters_to_vector(parameters).detach()
        torch.nn.utils.vector_to_parameters(self._vector, parameters)
        self.state = {
            "steps": torch.zeros((), dtype=torch.int64),
            "momentum": torch.zeros_like(self._vector),
            "squares": torch.zeros_like(self._vector),
        }

    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(loss, self._parameters)])
        if self._mirror:
            tied = gradient[-len(self._mirror.sources) :]
            tied.copy_(self._mirror.symmetrise(tied))
        gradient *= (MAX_GRADIENT_NORM / gradient.norm()).clamp_(max=1)
        steps = int(self.state["steps"].add_(1))
        momentum = self.state["momentum"].lerp_(gradient, 1 - MOMENTUM)
        squares = self.state["squares"].lerp_(gradient.square_(), 1 - SQUARES_MOMENTUM)
        deviation = (squares / (1 - SQUARES_MOMENTUM**steps)).sqrt_().add_(EPSILON)
        self._vector.addcdiv_(momentum, deviation, value=-learning_rate / (1 - MOMENTUM**steps))
