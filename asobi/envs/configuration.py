"""The one tick loop: a task and its world, made with one set of options."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from asobi.core.errors import AsobiError, unknown_name_error
from asobi.core.layout import Buffer
from asobi.core.options import merged
from asobi.core.random_streams import Key
from asobi.core.records import Floats, Indices, Rows
from asobi.core.registry import Entry, find_entry
from asobi.envs.pacing import Pacer, is_paced
from asobi.envs.saved_state import unpack
from asobi.envs.task import OUTCOME_FIELDS, HasEpisodeArrays, HasTrueState, Image, Task, World

_ENV_ID = "asobi_env_id"  # the attribute with which a task is marked


class Configuration:
    """Plays the episodes of a batch that began under these options. It acts on `actions`, which the batch fills."""

    def __init__(self, entry: Entry, size: int, backend: str, options: Mapping[str, Any]) -> None:
        world = world_type(entry.id, backend)
        self.world_options = {name: options[name] for name in world.keywords if name in options}
        task_options = {name: value for name, value in options.items() if name not in self.world_options}
        self.task: Task = resolve_name(entry.task)(size, merged(entry.defaults, task_options))
        setattr(self.task, _ENV_ID, entry.id)
        self._name = entry.name
        self._pacer = Pacer(self.task) if is_paced(self.task) else None
        if self._pacer and size > 1 and not world.steps_rows and backend != "robot":
            raise AsobiError(f"{entry.name} is paced, so its world must have steps_rows for more than one row")
        self.world = world(self.task, **self.world_options)
        self.on_tick: Callable[[], None] | None = None
        self._has_reset = False
        self.actions: Floats = np.zeros((size, len(self.task.action_layout)), np.float32)
        names = self.task.reports.dtype.names[OUTCOME_FIELDS:]
        self.info_names = tuple(name for name in names if name not in self.world.unmeasured)
        self.reward_is_complete = not any(name.startswith("reward_") for name in self.world.unmeasured)

    def reset(self, rows: Indices, keys: Rows[Key]) -> None:
        """Start the episode of each of `rows` that its key names, and count it in the key."""
        self.world.reset(rows, keys, self.task.reset(rows, keys))
        self.task.observe(rows, self.world.sensed)
        keys["episode"][rows] += 1
        self._has_reset = True
        if self.on_tick:
            self.on_tick()
        if self._pacer:
            self._pacer.reset(rows, self.actions, self._tick)

    def step(self, rows: Indices) -> None:
        """Take one step in `rows`. Unless the world `steps_rows`, the other rows take it too."""
        if self._pacer:
            self._pacer.step(rows, self.actions, self._tick)
        else:
            self._tick(rows)

    def _tick(self, rows: Indices) -> None:
        """Advance `rows` by one control period."""
        task = self.task
        world = self.world
        only_rows: Any = (rows,) if world.steps_rows else ()
        world.step(task.command(self.actions, *only_rows), *only_rows)
        task.observe(rows, world.sensed)
        task.score(world.truth, *only_rows)
        if not self.reward_is_complete:
            task.reports["reward"] = sum(task.reports[name] for name in self.info_names if name.startswith("reward_"))
        world.scored(self.actions)
        if self.on_tick:
            self.on_tick()

    def draw(self, row: int) -> Image:
        if not self._has_reset:
            raise ResetNeeded("call reset before render")
        return self.world.draw(row)

    def restore(self, episodes: NDArray[np.uint8]) -> None:
        """Fill `episode_arrays` from a `SavedState`'s."""
        unpack(episodes, self.episode_arrays())
        self._has_reset = True

    def true_states(self) -> Floats:
        """A new array with each row's true state."""
        if not isinstance(self.task, HasTrueState):
            raise AsobiError(f"{self._name} has no true state, since its task has no fill_states")
        states = Buffer.zeros(self.task.state_layout, len(self.actions))
        self.task.fill_states(self.world, states.records)
        return states.flat

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        task = self.task
        if not (isinstance(task, HasEpisodeArrays) and isinstance(self.world, HasEpisodeArrays)):
            raise AsobiError(f"a state of {self._name} can be saved only if its task and its world have episode_arrays")
        arrays = [task.observations.flat, *task.episode_arrays(), *self.world.episode_arrays()]
        return arrays + (self._pacer.episode_arrays() if self._pacer else [])


def env_id_of(task: object) -> str:
    """The id of the environment that made `task`. One class of task may serve several versions."""
    return str(getattr(task, _ENV_ID))


def world_type(env_id: str, backend: str) -> type[World]:
    worlds = find_entry(env_id).worlds
    if backend not in worlds:
        raise unknown_name_error("backend", backend, worlds)
    found: type[World] = resolve_name(worlds[backend])
    return found
