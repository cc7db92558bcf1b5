"""An auxiliary loss, by which the actor's last hidden layer learns to estimate some fields of the true state.

The reward alone teaches a network very slowly to read a raw sensor. The estimator is not part of the stored policy.
"""

from torch import Tensor, nn

from asobi.core.layout import Layout
from asobi.train.recipes import PpoRecipe

WEIGHT = 1.0  # beside the policy's loss, for fields that are normalised


class StateEstimator(nn.Module):
    def __init__(self, layout: Layout, recipe: PpoRecipe) -> None:
        super().__init__()
        self._columns = [layout.index(name) for name in recipe.estimate]
        features = recipe.network[-1] + (recipe.memory if len(recipe.network) == 1 else 0)
        self.layer = nn.Linear(features, len(self._columns))

    def loss(self, features: Tensor, states: Tensor) -> Tensor:
        return WEIGHT * nn.functional.smooth_l1_loss(self.layer(features), states[:, self._columns], beta=0.2)
