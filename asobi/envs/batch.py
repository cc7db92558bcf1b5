"""The one step loop: a task and a world, for a batch of environments."""

import secrets
from collections.abc import Mapping
from math import isfinite, isnan
from pkgutil import resolve_name
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from asobi.core.errors import AsobiError, unknown_name_error
from asobi.core.kernel import kernel
from asobi.core.layout import Choice
from asobi.core.random_streams import Key
from asobi.core.records import Floats, Indices
from asobi.core.registry import find_entry
from asobi.core.seeds import training_seed
from asobi.envs.task import OUTCOME_FIELDS, Image, Task, World

RENDER_MODES = ["rgb_array"]


@kernel
def all_finite(actions: Floats) -> bool:
    finite = True
    for row in range(actions.shape[0]):
        for column in range(actions.shape[1]):
            finite &= isfinite(actions[row, column])
    return finite


@kernel
def first_invalid_choice(actions: Floats, choices: int) -> int:
    """The first row that is not the index of a choice, or -1."""
    for row in range(len(actions)):
        if not 0 <= actions[row, 0] < choices or actions[row, 0] != int(actions[row, 0]):
            return row
    return -1


class Batch:
    """`size` copies of one environment. The caller resets them, and may go on stepping a finished one."""

    def __init__(self, env_id: str, size: int, backend: str, options: Mapping[str, Any]) -> None:
        self.entry = find_entry(env_id)
        world = world_type(env_id, backend)
        if size < 1:
            raise AsobiError(f"num_envs must be at least 1, not {size}")
        world_options = {name: options[name] for name in world.keywords if name in options}
        task_options = {name: value for name, value in options.items() if name not in world_options}
        self.task: Task = resolve_name(self.entry.task)(size, task_options)
        self.world = world(self.task, **world_options)
        self.all_rows: Indices = np.arange(size)
        self._report_names: tuple[str, ...] = self.task.reports.dtype.names[OUTCOME_FIELDS:]
        self.info_names = tuple(name for name in self._report_names if name not in self.world.unmeasured)
        self.metric_names = [name for name in self.info_names if not name.startswith("reward_")]
        self.reward_is_complete = not any(name.startswith("reward_") for name in self.world.unmeasured)
        self._actions = np.zeros((size, len(self.task.action_layout)), np.float32)
        layout = self.task.action_layout
        self._choices = layout.names if isinstance(layout, Choice) else ()
        self._keys = Key.zeros(size)
        self._keys["seed"] = training_seed(secrets.randbits(64), "unseeded") + self.all_rows
        self._started = False

    def seed(self, row: int, seed: int) -> None:
        """Make the row's next episode the first one of `seed`."""
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise AsobiError(f"a seed must be a whole number from 0 up, not {seed!r}")
        self._keys[row] = (int(seed) % 2**64, 0)

    def reset(self, rows: Indices) -> None:
        """Start the next episode in each of `rows`."""
        if not self._started and len(rows) < len(self.all_rows):
            raise ResetNeeded("the first reset must reset every environment")
        self.world.reset(rows, self._keys, self.task.reset(rows, self._keys))
        self.task.observe(rows, self.world.sensed)
        self._keys["episode"][rows] += 1
        self._started = True

    def step(self, actions: ArrayLike, shape: tuple[int, ...]) -> None:
        """Advance every environment. Actions that are not of `shape`, or not finite, are refused and change nothing."""
        if not self._started:
            raise ResetNeeded("call reset before step")
        given = np.asarray(actions)
        if given.shape != shape or given.dtype.kind not in "fiu":
            raise AsobiError(f"an action must be numbers of shape {shape}, not {given.dtype} of shape {given.shape}")
        self._actions[...] = given[..., None] if self._choices else given
        row = first_invalid_choice(self._actions, len(self._choices)) if self._choices else -1
        if row >= 0:
            known = ", ".join(f"{index} ({name})" for index, name in enumerate(self._choices))
            raise AsobiError(f"an action must be one of {known}, not {self._actions[row, 0]:g} (environment {row})")
        if not all_finite(self._actions):
            row = int(np.argmin(np.isfinite(self._actions).all(axis=1)))
            raise AsobiError(f"an action must be finite, not {self._actions[row]} (environment {row})")
        task = self.task
        world = self.world
        world.step(task.command(self._actions))
        task.observe(self.all_rows, world.sensed)
        task.score(world.truth)
        if not self.reward_is_complete:
            task.reports["reward"] = sum(task.reports[name] for name in self.info_names if name.startswith("reward_"))
        world.scored(self._actions)

    def report(self, row: int) -> tuple[float, bool, bool, dict[str, Any]]:
        """One environment's last `reward`, `terminated`, `truncated` and `info`."""
        values = self.task.reports.item(row)
        info = dict(zip(self._report_names, values[OUTCOME_FIELDS:]))  # noqa: B905
        for name in self.task.sparse_metrics:
            if isnan(info[name]):
                del info[name]
        for name in self.world.unmeasured:
            info.pop(name, None)
        return values[0], values[1], values[2], info

    def draw(self, row: int) -> Image:
        if not self._started:
            raise ResetNeeded("call reset before render")
        return self.world.draw(row)


def world_type(env_id: str, backend: str) -> type[World]:
    worlds = find_entry(env_id).worlds
    if backend not in worlds:
        raise unknown_name_error("backend", backend, worlds)
    found: type[World] = resolve_name(worlds[backend])
    return found


def check_render_mode(render_mode: str | None) -> str | None:
    if render_mode is not None and render_mode not in RENDER_MODES:
        raise unknown_name_error("render_mode", render_mode, RENDER_MODES)
    return render_mode


def check_reset_options(options: Mapping[str, Any] | None, allowed: tuple[str, ...] = ()) -> None:
    for name in options or ():
        if name not in allowed:
            raise AsobiError(f"reset has no option {name!r}; pass an environment's options to make")
