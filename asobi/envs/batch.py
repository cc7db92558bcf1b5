"""The one step loop: a task and a world, for a batch of environments."""

import secrets
from collections.abc import Callable, Mapping
from functools import partial
from math import isfinite, isnan
from pkgutil import resolve_name
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from asobi.core.errors import AsobiError, unknown_name_error
from asobi.core.kernel import kernel
from asobi.core.layout import Choice
from asobi.core.options import merged
from asobi.core.random_streams import Key
from asobi.core.records import Floats, Indices
from asobi.core.registry import find_entry
from asobi.core.seeds import training_seed
from asobi.core.threads import MAX_THREADS, default_threads, map_in_threads
from asobi.envs.pacing import Pacer, is_paced
from asobi.envs.task import OUTCOME_FIELDS, Image, Task, World

RENDER_MODES = ["rgb_array"]
_ENV_ID = "asobi_env_id"  # the attribute with which a batch marks its task
RESET_COST = 8  # a reset takes about as long as this many steps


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
    """`size` copies of one environment. The caller resets them, and may go on stepping a finished one.

    Slices of the batch are played on up to `threads` threads, if the world allows that. The default is a thread for
    each core, as far as the batch is large enough to gain. The episodes are the same on any number of threads.
    """

    def __init__(
        self, env_id: str, size: int, backend: str, options: Mapping[str, Any], threads: int | None = None
    ) -> None:
        self.entry = find_entry(env_id)
        world = world_type(env_id, backend)
        if size < 1:
            raise AsobiError(f"num_envs must be at least 1, not {size}")
        world_options = {name: options[name] for name in world.keywords if name in options}
        task_options = {name: value for name, value in options.items() if name not in world_options}
        self.task: Task = resolve_name(self.entry.task)(size, merged(self.entry.defaults, task_options))
        setattr(self.task, _ENV_ID, self.entry.id)
        self._pacer = Pacer(self.task) if is_paced(self.task) else None
        if self._pacer and size > 1 and not world.steps_rows and backend != "robot":
            raise AsobiError(f"{self.entry.name} is paced, so its world must have steps_rows for more than one row")
        self.all_rows: Indices = np.arange(size)
        self.threads = _thread_count(threads, size, world.rows_per_thread if world.allows_threads(self.task) else None)
        self._slices = np.array_split(self.all_rows, self.threads)
        self.world = world(self.task, **world_options)
        self.on_tick: Callable[[], None] | None = None
        """Called after the start of an episode and after every tick, as for a video. It needs a single thread."""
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

    @property
    def changed_options(self) -> dict[str, Any]:
        """The task's options that differ from this environment's defaults."""
        return self.task.options.changed(self.entry.defaults)

    def seed(self, row: int, seed: int) -> None:
        """Make the row's next episode the first one of `seed`."""
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise AsobiError(f"a seed must be a whole number from 0 up, not {seed!r}")
        self._keys[row] = (int(seed) % 2**64, 0)

    def reset(self, rows: Indices) -> None:
        """Start the next episode in each of `rows`."""
        if not self._started and len(rows) < len(self.all_rows):
            raise ResetNeeded("the first reset must reset every environment")
        threads = min(self.threads, RESET_COST * len(rows) // len(self._slices[0]), len(rows))
        if threads > 1:
            map_in_threads(self.reset_on_this_thread, np.array_split(rows, threads))
        else:
            self.reset_on_this_thread(rows)

    def reset_on_this_thread(self, rows: Indices) -> None:
        self.world.reset(rows, self._keys, self.task.reset(rows, self._keys))
        self.task.observe(rows, self.world.sensed)
        self._keys["episode"][rows] += 1
        self._started = True
        if self.on_tick:
            self.on_tick()
        if self._pacer:
            self._pacer.reset(rows, self._actions, self._tick)

    def step(self, actions: ArrayLike, shape: tuple[int, ...], then: Callable[[Indices], None] | None = None) -> None:
        """Advance every environment. Actions that are not of `shape`, or not finite, are refused and change nothing.

        `then` is called with the rows of each slice of the batch, on its thread, once they have been advanced.
        """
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
        if self.threads > 1:
            map_in_threads(partial(self._step_rows, then=then), self._slices)
        else:
            self._step_rows(self.all_rows, then)

    def _step_rows(self, rows: Indices, then: Callable[[Indices], None] | None) -> None:
        if self._pacer:
            self._pacer.step(rows, self._actions, self._tick)
        else:
            self._tick(rows)
        if then:
            then(rows)

    def _tick(self, rows: Indices) -> None:
        """Advance `rows` by one control period. Unless the world `steps_rows`, they are the whole batch."""
        task = self.task
        world = self.world
        only_rows: Any = (rows,) if world.steps_rows else ()
        world.step(task.command(self._actions, *only_rows), *only_rows)
        task.observe(rows, world.sensed)
        task.score(world.truth, *only_rows)
        if not self.reward_is_complete:
            task.reports["reward"] = sum(task.reports[name] for name in self.info_names if name.startswith("reward_"))
        world.scored(self._actions)
        if self.on_tick:
            self.on_tick()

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


def env_id_of(task: object) -> str:
    """The id of the environment whose batch made `task`. One class of task may serve several versions."""
    return str(getattr(task, _ENV_ID))


def _thread_count(threads: int | None, size: int, rows_per_thread: int | None) -> int:
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MAX_THREADS):
        raise AsobiError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
    if rows_per_thread is None:
        return 1
    return min(threads, size) if threads else default_threads(size, rows_per_thread)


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
