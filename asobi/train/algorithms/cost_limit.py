"""The Lagrange multiplier that keeps an episode's mean cost under a limit.

PPO maximises the reward minus the multiplier times the cost, as in reward constrained policy optimisation (Tessler,
Mankowitz and Mannor, 2019). The multiplier's logarithm rises while the cost is over the limit, and falls while it is
under. It starts small, so the policy learns to play before it learns to avoid the cost. Its bounds assume that a
success earns a reward of about `TYPICAL_MULTIPLIER`.
"""

from math import exp, log

import numpy as np
import torch
from numpy.typing import NDArray

FIRST_MULTIPLIER = 0.1
MIN_MULTIPLIER = 0.01
TYPICAL_MULTIPLIER = 3.0  # at which a cost of 1 weighs about as much as a success
MAX_MULTIPLIER = 30.0  # beyond which a limit that cannot be met would drown the reward
GROWTH = 20.0  # by which the logarithm would rise in a whole run whose cost is always far over the limit
SMOOTHING = 0.1  # the weight of the newest rollout in the running means


class CostLimit:
    def __init__(self, limit: float) -> None:
        self._limit = limit
        self.state = {
            "log_multiplier": torch.tensor(log(FIRST_MULTIPLIER), dtype=torch.float64),
            "cost": torch.zeros((), dtype=torch.float64),
            "episodes": torch.zeros((), dtype=torch.float64),
        }

    @property
    def multiplier(self) -> float:
        return exp(self.state["log_multiplier"])

    def penalised(self, rewards: NDArray[np.float64], costs: NDArray[np.float64]) -> NDArray[np.float64]:
        """The rewards that PPO maximises. They shrink as the multiplier grows, so that the values keep their size."""
        return (rewards - self.multiplier * costs) / (1 + self.multiplier / TYPICAL_MULTIPLIER)

    def update(self, cost: float, episodes: int, share_of_run: float) -> None:
        """Take in a rollout, with its total `cost`, and the number of `episodes` that ended in it."""
        self.state["cost"] += SMOOTHING * (cost - self.state["cost"])
        self.state["episodes"] += SMOOTHING * (episodes - self.state["episodes"])
        spent = float(self.state["cost"])
        allowed = self._limit * float(self.state["episodes"])
        excess = (spent - allowed) / (spent + allowed) if spent + allowed else 0.0
        self.state["log_multiplier"] += GROWTH * share_of_run * excess
        self.state["log_multiplier"].clamp_(log(MIN_MULTIPLIER), log(MAX_MULTIPLIER))
