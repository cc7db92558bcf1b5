"""PPO's optimiser: Muon (Jordan et al., 2024) for the hidden layers' matrices, and Adam for all other parameters.

Muon steps along the momentum with its singular values set to 1, so that rare directions are learned as fast as common
ones. The step is scaled to the size of Adam's (Liu et al., 2025), and so one learning rate serves both.

torch has both optimisers. Its Muon computes in bfloat16, which most processors do slowly, and its first use of any
optimiser imports its compiler, which takes a fifth of a short run.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

MOMENTUM = 0.9
SQUARES_MOMENTUM = 0.999
EPSILON = 1e-5
MAX_GRADIENT_NORM = 0.5
TYPICAL_ADAM_STEP = 0.2  # the root mean square of its elements, in learning rates
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_ITERATIONS = 5


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with the same singular vectors, and with singular values near 1."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if is_tall else matrix
    wide = wide / (wide.norm() + 1e-12)
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_ITERATIONS):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return wide.T if is_tall else wide


class Optimiser:
    """Minimises a loss over `parameters`. Those that are also among `matrices` take Muon's steps.

    The parameters become views of one vector, so that a step is a few operations however many layers there are.
    """

    def __init__(self, parameters: Sequence[Tensor], matrices: Sequence[Tensor]) -> None:
        self._parameters = parameters
        self._vector = torch.nn.utils.parameters_to_vector(parameters).detach()
        torch.nn.utils.vector_to_parameters(self._vector, parameters)
        self._matrices = []
        start = 0
        for parameter in parameters:
            if any(parameter is matrix for matrix in matrices):
                self._matrices.append((slice(start, start + parameter.numel()), parameter.shape))
            start += parameter.numel()
        self.state = {
            "steps": torch.zeros((), dtype=torch.int64),
            "momentum": torch.zeros_like(self._vector),
            "squares": torch.zeros_like(self._vector),
        }

    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(loss, self._parameters)])
        gradient *= (MAX_GRADIENT_NORM / gradient.norm()).clamp(max=1)
        steps = int(self.state["steps"].add_(1))
        momentum = self.state["momentum"].lerp_(gradient, 1 - MOMENTUM)
        squares = self.state["squares"].lerp_(gradient.square(), 1 - SQUARES_MOMENTUM)
        deviation = (squares / (1 - SQUARES_MOMENTUM**steps)).sqrt_().add_(EPSILON)
        direction = (momentum / (1 - MOMENTUM**steps)).div_(deviation)
        for place, shape in self._matrices:
            look_ahead = gradient[place].lerp(momentum[place], MOMENTUM).view(shape)  # Nesterov's momentum
            scale = TYPICAL_ADAM_STEP * max(shape) ** 0.5
            torch.mul(orthogonalised(look_ahead), scale, out=direction[place].view(shape))
        self._vector.sub_(direction, alpha=learning_rate)
