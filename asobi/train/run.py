"""What defines a training run, and the command line that repeats it."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from asobi.core.errors import AsobiError
from asobi.core.options import merged
from asobi.core.registry import find_entry
from asobi.core.seeds import check_seed
from asobi.policies.file import Training
from asobi.train.evaluation import make_batch_env
from asobi.train.recipes import Recipe, make_recipe


@dataclass(frozen=True)
class Run:
    """Every value is checked, spelt out and fit for JSON, so that later changes to the defaults cannot alter a run."""

    env: str
    algo: str
    seed: int
    init: str | None
    parameters: dict[str, Any]
    options: dict[str, Any]
    command: str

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
        """A new run: the default recipe and options, with the given changes."""
        check_seed(seed)
        entry, parameters, options = find_entry(env_id), parameters or {}, options or {}
        recipe = make_recipe(algo, parameters).model_dump(mode="json")
        if init and algo == "supervised":
            raise AsobiError("--init is for ppo and sac; supervised learns from the referee alone")
        env = make_batch_env(entry.id, 1, "fast", options)
        if algo == "sac" and not env.batch.task.action_layout.shape:
            raise AsobiError(f"sac needs continuous actions, and {entry.name}'s is a choice; use ppo")
        arguments = {"algo": algo, "steps": recipe["steps"], "seed": seed, "init": init}
        changes = {name: value for name, value in parameters.items() if name != "steps"}
        command = command_line("train", entry.name, arguments, changes, options)
        return cls(entry.id, algo, seed, init, recipe, env.batch.task.options.model_dump(mode="json"), command)

    def resumed(
        self,
        env_id: str,
        algo: str | None,
        seed: int | None,
        init: str | None,
        parameters: Mapping[str, Any],
        options: Mapping[str, Any],
    ) -> Self:
        """This run, perhaps with other `steps`. Whatever else is given must agree with it."""
        given = {"env": find_entry(env_id).id, "algo": algo, "seed": seed, "init": init}
        _check_same(vars(self), {name: value for name, value in given.items() if value is not None})
        asked = self.plan(
            self.env, self.algo, self.seed, None, {**self.parameters, **parameters}, merged(self.options, options)
        )
        steps = asked.parameters["steps"]
        _check_same(self.parameters | {"steps": steps} | self.options, asked.parameters | asked.options)
        command = self.command.replace(f"--steps {self.parameters['steps']} ", f"--steps {steps} ", 1)
        return replace(self, parameters=asked.parameters, command=command)

    def after(self, steps: int) -> Training:
        taught = self.init is not None or self.algo == "supervised"
        return Training(algo=self.algo, seed=self.seed, steps=steps, taught=taught, parameters=self.parameters)

    @property
    def recipe(self) -> Recipe:
        return make_recipe(self.algo, self.parameters)


def _check_same(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
    for name, value in asked.items():
        if name in stored and stored[name] != value:
            raise AsobiError(f"the run to resume has {name}={stored[name]}, not {value}; only --steps may change")


def command_line(
    verb: str, env: str, arguments: Mapping[str, Any], parameters: Mapping[str, Any], options: Mapping[str, Any]
) -> str:
    """`asobi VERB ENV`, then `--NAME VALUE` for each of `arguments` that is not `None`, `--param`s and `--set`s."""
    named = [word for name, value in arguments.items() if value is not None for word in (f"--{name}", str(value))]
    return shlex.join(["asobi", verb, env, *named, *_flags("--param", parameters), *_flags("--set", options)])


def _flags(flag: str, values: Mapping[str, Any]) -> list[str]:
    """The words that give `values` on a command line, such as `--set noise=0`."""
    words = []
    for name, value in values.items():
        if isinstance(value, Mapping):
            words += _flags(flag, {f"{name}.{inner}": part for inner, part in value.items()})
        else:
            words += [flag, f"{name}={value if isinstance(value, str) else json.dumps(value)}"]
    return words
