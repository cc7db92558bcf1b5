"""What defines a training run, and the command line that repeats it."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from asobi.core.registry import find_entry
from asobi.core.seeds import check_seed
from asobi.train.evaluation import make_batch_env
from asobi.train.recipes import RECIPE_TYPES, TRAINING_OPTIONS, Recipe, find_recipe


@dataclass(frozen=True)
class Run:
    """Every value is checked, spelt out and fit for JSON, so that later changes to the defaults cannot alter a run."""

    env: str
    algo: str
    seed: int
    init: str | None
    parameters: dict[str, Any]
    options: dict[str, Any]
    command: str = field(compare=False)

    @classmethod
    def plan(
        cls,
        env_id: str,
        algo: str = "ppo",
        seed: int = 0,
        init: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Self:
        """The environment's own recipe and training options, with the given changes."""
        check_seed(seed)
        entry, parameters, options = find_entry(env_id), parameters or {}, options or {}
        recipe = find_recipe(entry, algo, parameters).model_dump(mode="json")
        env = make_batch_env(entry.id, 1, "fast", {**TRAINING_OPTIONS.get(entry.name, {}), **options})
        words = ["asobi", "train", entry.name, "--algo", algo, "--steps", str(recipe["steps"]), "--seed", str(seed)]
        words += ["--init", init] if init else []
        words += flags("--param", {name: value for name, value in parameters.items() if name != "steps"})
        words += flags("--set", options)
        return cls(entry.id, algo, seed, init, recipe, env.batch.task.options.model_dump(mode="json"), shlex.join(words))

    @property
    def recipe(self) -> Recipe:
        return RECIPE_TYPES[self.algo].check(self.parameters, "parameter")


def flags(flag: str, values: Mapping[str, Any]) -> list[str]:
    """The words that give `values` on a command line, such as `--set noise=0`."""
    texts = {name: value if isinstance(value, str) else json.dumps(value, default=str) for name, value in values.items()}
    return [word for name, text in texts.items() for word in (flag, f"{name}={text}")]
