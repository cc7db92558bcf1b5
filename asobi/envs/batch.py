"""A batch of environments: its seeds, its threads, its changes of options, and its saved states."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import isfinite, isnan
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import AsobiError, unknown_name_error
from asobi.core.kernel import kernel
from asobi.core.layout import Choice, Layout
from asobi.core.options import merged
from asobi.core.random_streams import Key
from asobi.core.records import Flags, Floats, Indices, as_bytes
from asobi.core.registry import find_entry
from asobi.core.seeds import training_seed
from asobi.core.threads import MAX_THREADS, default_threads, map_in_threads
from asobi.envs.configuration import Configuration
from asobi.envs.pacing import step_period
from asobi.envs.saved_state import SavedState, pack
from asobi.envs.task import OUTCOME_FIELDS, HasTrueState, Image, Task

RENDER_MODES = ["rgb_array"]
# These describe the robot, the spaces or the pace, on which a trainer or a policy has come to rely.
FIXED_OPTIONS = ("rig", "observation", "control_period", "action_repeat", "skip_idle")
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
        self.backend = backend
        if size < 1:
            raise AsobiError(f"num_envs must be at least 1, not {size}")
        _check_threads(threads)
        self._make_current(Configuration(self.entry, size, backend, options))
        self._earlier: dict[Configuration, Flags] = {}  # the rows whose episodes began under earlier options
        self.all_rows: Indices = np.arange(size)
        self._wanted_threads = threads
        self._divide_among_threads()
        self._report_names: tuple[str, ...] = self.task.reports.dtype.names[OUTCOME_FIELDS:]
        self.info_names = self._current.info_names
        self.metric_names = [name for name in self.info_names if name != "cost" and not name.startswith("reward_")]
        self.has_cost = "cost" in self.info_names
        self.reward_is_complete = self._current.reward_is_complete
        layout = self.task.action_layout
        self._choices = layout.names if isinstance(layout, Choice) else ()
        self._keys = Key.zeros(size)
        self._keys["seed"] = training_seed(secrets.randbits(64), "unseeded") + self.all_rows
        self._started = False

    def _make_current(self, configuration: Configuration) -> None:
        self._current = configuration
        self.task = configuration.task
        """The task with the newest options. Its `observations` and `reports` are those of the whole batch."""
        self.world = configuration.world

    def _divide_among_threads(self) -> None:
        size = len(self.all_rows)
        rows_per_thread = self.world.rows_per_thread
        if rows_per_thread is None or not all(self.world.allows_threads(one.task) for one in self._configurations()):
            self.threads = 1
        elif self._wanted_threads:
            self.threads = min(self._wanted_threads, size)
        else:
            self.threads = default_threads(size, rows_per_thread)
        self._slices = np.array_split(self.all_rows, self.threads)

    def _configurations(self) -> list[Configuration]:
        return [self._current, *self._earlier]

    def call_on_tick(self, function: Callable[[], None] | None) -> None:
        """Call `function` after the start of an episode and after every tick, as for a video. It needs one thread."""
        self._current.on_tick = function

    @property
    def changed_options(self) -> dict[str, Any]:
        """The task's options that differ from this environment's defaults."""
        return self.task.options.changed(self.entry.defaults)

    @property
    def costs(self) -> NDArray[np.float64]:
        """The cost of each environment's last step. It is zero unless the batch `has_cost`."""
        return self.task.reports["cost"] if self.has_cost else np.zeros(len(self.all_rows))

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
        self._current.reset(rows, self._keys)
        self._started = True
        for is_earlier in self._earlier.values():
            is_earlier[rows] = False

    def step(self, actions: ArrayLike, shape: tuple[int, ...], then: Callable[[Indices], None] | None = None) -> None:
        """Advance every environment. Actions that are not of `shape`, or not finite, are refused and change nothing.

        `then` is called with the rows of each slice of the batch, on its thread, once they have been advanced.
        """
        if not self._started:
            raise ResetNeeded("call reset before step")
        given = np.asarray(actions)
        if given.shape != shape or given.dtype.kind not in "fiu":
            raise AsobiError(f"an action must be numbers of shape {shape}, not {given.dtype} of shape {given.shape}")
        actions = self._current.actions
        actions[...] = given[..., None] if self._choices else given
        row = first_invalid_choice(actions, len(self._choices)) if self._choices else -1
        if row >= 0:
            known = ", ".join(f"{index} ({name})" for index, name in enumerate(self._choices))
            raise AsobiError(f"an action must be one of {known}, not {actions[row, 0]:g} (environment {row})")
        if not all_finite(actions):
            row = int(np.argmin(np.isfinite(actions).all(axis=1)))
            raise AsobiError(f"an action must be finite, not {actions[row]} (environment {row})")
        if self._earlier:
            self._close_unused_configurations()
        if self.threads > 1:
            map_in_threads(partial(self._step_rows, then=then), self._slices)
        else:
            self._step_rows(self.all_rows, then)

    def _step_rows(self, rows: Indices, then: Callable[[Indices], None] | None) -> None:
        if self._earlier:
            for configuration, own_rows in self._rows_by_configuration(rows):
                configuration.actions[own_rows] = self._current.actions[own_rows]
                configuration.step(own_rows)
                self._copy_results(configuration, own_rows)
        else:
            self._current.step(rows)
        if then:
            then(rows)

    def _rows_by_configuration(self, rows: Indices) -> Iterator[tuple[Configuration, Indices]]:
        """The current one comes first, since its world may step every row, and so overwrite the others' results."""
        is_current = np.ones(len(rows), np.bool_)
        for is_earlier in self._earlier.values():
            is_current &= ~is_earlier[rows]
        if is_current.any():
            yield self._current, rows[is_current]
        for configuration, is_earlier in self._earlier.items():
            if is_earlier[rows].any():
                yield configuration, rows[is_earlier[rows]]

    def _copy_results(self, source: Configuration, rows: Indices) -> None:
        """Copy the observations and the reports of `rows` into `task`."""
        self.task.observations.flat[rows] = source.task.observations.flat[rows]
        as_bytes(self.task.reports)[rows] = as_bytes(source.task.reports)[rows]

    def _close_unused_configurations(self) -> None:
        for configuration in [one for one, is_earlier in self._earlier.items() if not is_earlier.any()]:
            del self._earlier[configuration]
            configuration.world.close()
            self._divide_among_threads()

    def set_options(self, changes: Mapping[str, Any]) -> None:
        """Change some options for the episodes that begin from now on. Those in progress keep their own."""
        previous = self._current
        of_world = {"backend": self.backend, **dict.fromkeys(self.world.keywords), **previous.world_options}
        of_task = {name: value for name, value in changes.items() if name not in of_world}
        options = merged(self.task.options.model_dump(), of_task)
        asked = of_world | dict(changes) | dict(self.task.options.check(options))
        changed = [name for name, value in (of_world | dict(self.task.options)).items() if asked[name] != value]
        if not changed:
            return
        for name in changed:
            if self.backend == "robot":
                raise AsobiError(f"{name} cannot change while a robot is connected; close it, and make it again")
            if name in FIXED_OPTIONS or name in of_world:
                raise AsobiError(f"{name} cannot change once the environment is made; pass it to make")
        new = Configuration(self.entry, len(self.all_rows), self.backend, options | previous.world_options)
        if _interface(new.task) != _interface(self.task):
            new.world.close()
            raise AsobiError(f"{', '.join(changed)} cannot change, since the spaces, the limits or the pace would too")
        new.reset(self.all_rows, self._keys.copy())  # so that a world which steps every row has an episode in each
        new.on_tick = previous.on_tick
        is_previous = np.full(len(self.all_rows), self._started)
        for is_earlier in self._earlier.values():
            is_previous &= ~is_earlier
        self._earlier[previous] = is_previous
        self._make_current(new)
        self._copy_results(previous, self.all_rows)
        self._close_unused_configurations()
        self._divide_among_threads()

    @property
    def state_layout(self) -> Layout:
        """The names and units of the elements of a true state."""
        if not isinstance(self.task, HasTrueState):
            raise AttributeError(f"{self.entry.name} has no state_layout")
        return self.task.state_layout

    def true_states(self) -> Floats:
        """A new array with each environment's true state."""
        if not self._started:
            raise ResetNeeded("call reset before state")
        if self.backend == "robot" and not self.world.conditions.get("emulate"):
            raise AsobiError("a real robot does not know the true state")
        states = self._current.true_states()
        for configuration, is_earlier in self._earlier.items():
            states[is_earlier] = configuration.true_states()[is_earlier]
        return states

    def save(self, steps: Indices, finished: Flags) -> SavedState:
        """The state of every episode, with the caller's count of its `steps`, and whether it has `finished`."""
        self._check_is_fast("get_state")
        if not self._started:
            raise ResetNeeded("call reset before get_state")
        (configuration, _), *others = self._rows_by_configuration(self.all_rows)
        if others:
            raise AsobiError("some episodes began before set_options and some after; reset, or wait until those end")
        episodes = pack(configuration.episode_arrays())
        options = configuration.task.options
        return SavedState(self.entry.id, options, episodes, self._keys.copy(), steps.copy(), finished.copy())

    def restore(self, state: SavedState) -> None:
        """Put each environment in its own saved state, or all of them in a single one."""
        self._check_is_fast("set_state")
        size = len(self.all_rows)
        if not isinstance(state, SavedState):
            raise AsobiError(f"set_state takes what get_state returns, not {type(state).__name__}")
        if state.env != self.entry.id:
            raise AsobiError(f"the state is of {state.env}, not {self.entry.id}")
        if len(state) not in (1, size):
            raise AsobiError(f"the state is of {len(state)} environments, not {size}; choose one with state[i]")
        configuration = next((one for one in self._configurations() if one.task.options == state.options), None)
        if configuration is None:
            name = next(name for name, value in state.options if value != getattr(self.task.options, name))
            raise AsobiError(
                f"the state was saved with another {name}; give this environment the same, by make or by set_options"
            )
        configuration.restore(state.episodes)
        for earlier, is_earlier in self._earlier.items():
            is_earlier[:] = earlier is configuration
        if configuration is not self._current:
            self._copy_results(configuration, self.all_rows)
        if state.keys is not None and len(state) == size:
            self._keys[:] = state.keys
        self._started = True

    def _check_is_fast(self, method: str) -> None:
        if self.backend != "fast":
            raise AsobiError(f"{method} needs the backend fast, not {self.backend}")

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
        configuration, _ = next(self._rows_by_configuration(self.all_rows[[row]]))
        return configuration.draw(row)

    def close(self) -> None:
        for configuration in self._configurations():
            configuration.world.close()


def _interface(task: Task) -> tuple[object, ...]:
    """What a policy relies on."""
    return task.observation_layout.fields, task.action_layout.units(), dict(task.limits), step_period(task)


def _check_threads(threads: int | None) -> None:
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MAX_THREADS):
        raise AsobiError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")


def check_render_mode(render_mode: str | None) -> str | None:
    if render_mode is not None and render_mode not in RENDER_MODES:
        raise unknown_name_error("render_mode", render_mode, RENDER_MODES)
    return render_mode
