"""Training settings, apart from the tasks. `asobi train ENV` runs the recipe here that made the shipped policy."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from asobi.baselines.controller import Search
from asobi.core.errors import unknown
from asobi.core.options import Keywords, Listed
from asobi.core.registry import Entry

Count = Annotated[int, Field(ge=1)]


class Recipe(Keywords):
    steps: Count
    """Environment steps in all."""
    envs: Count
    """Environments in the batch."""
    network: Annotated[tuple[Count, ...], Listed, Field(min_length=1)] = (128, 128)
    """The widths of the hidden layers, in the actor and in the critic."""
    activation: Literal["relu", "tanh"] = "relu"
    """Between the layers."""
    gamma: Annotated[float, Field(gt=0, le=1), Search(0.95, 0.999)] = 0.99
    """The discount for each step."""
    learning_rate: Annotated[float, Field(gt=0), Search(1e-4, 3e-3, log=True)]
    """At the start. It falls in a straight line to zero."""
    batch_size: Annotated[int, Field(ge=2)]
    """Steps in each gradient update."""


class PpoRecipe(Recipe):
    steps: Count = 10_000_000
    envs: Count = 512
    learning_rate: Annotated[float, Field(gt=0), Search(1e-4, 3e-3, log=True)] = 1.5e-3
    batch_size: Annotated[int, Field(ge=2)] = 2048
    rollout: Annotated[int, Field(ge=2)] = 32
    """PPO: steps of each environment between updates."""
    epochs: Count = 3
    """PPO: passes over each rollout."""
    gae_lambda: Annotated[float, Field(ge=0, le=1), Search(0.8, 0.98)] = 0.9
    """PPO: λ of the advantage estimate."""
    entropy: Annotated[float, Field(ge=0), Search(1e-4, 3e-2, log=True)] = 0.003
    """PPO: the weight of the entropy bonus."""


class SacRecipe(Recipe):
    steps: Count = 1_000_000
    envs: Count = 64
    learning_rate: Annotated[float, Field(gt=0), Search(1e-4, 3e-3, log=True)] = 1e-3
    batch_size: Annotated[int, Field(ge=2)] = 512
    updates: Count = 2
    """SAC: gradient updates for each step of the batch."""
    replay: Count = 300_000
    """SAC: steps kept for replay."""
    tau: Annotated[float, Field(gt=0, le=1), Search(0.002, 0.05, log=True)] = 0.01
    """SAC: how fast the target critics follow."""


RECIPE_TYPES: dict[str, type[Recipe]] = {"ppo": PpoRecipe, "sac": SacRecipe}

_PPO_RECIPES: dict[str, dict[str, Any]] = {
    "Tag-v0": {"steps": 10_000_000},
    "TagArena-v0": {"steps": 30_000_000},
}

TRAINING_OPTIONS: dict[str, dict[str, Any]] = {
    # Harder than the defaults, so that the policy does not count on the paper's three speeds and exact sensing.
    "Tag-v0": {"player_speed": (0.2, 1.2), "noise": 1.0, "randomize": 1.0},
}
"""Environment options that training uses unless the user sets them."""


def find_recipe(entry: Entry, algo: str, changes: Mapping[str, Any]) -> Recipe:
    if algo not in RECIPE_TYPES:
        raise unknown("algorithm", algo, RECIPE_TYPES)
    own = _PPO_RECIPES.get(entry.name, {}) if algo == "ppo" else {}
    return RECIPE_TYPES[algo].check({**own, **changes}, "parameter")
