"""When the policy is asked for an action. This is all that sets a `-v1` apart from its `-v0`, besides reward weights.

A task advances in *ticks* of its `control_period`, in every world. A *step* of the environment is one or more ticks:

1. The policy's action is held for `action_repeat` ticks, or until the task needs no action.
2. With `skip_idle`, ticks then go by with an action of zeros, until the task needs an action again.

A step's reward and its cost are sums over its ticks. Whether a task needs an action depends on its observation alone.
"""

from collections.abc import Callable
from math import inf
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from asobi.core.kernel import kernel
from asobi.core.layout import checked_action
from asobi.core.options import Keywords
from asobi.core.policy import Policy, act
from asobi.core.records import Flags, Floats, Indices, Record, Rows, clear
from asobi.envs.task import HasIdleTicks, Task

ActionRepeat = Annotated[int, Field(ge=1, le=20)]
TimeLimit = Annotated[float, Field(ge=0.1, le=3600)] | None


class PacingOptions(Keywords):
    """The options of a task that can be paced. Each game gives its own defaults."""

    action_repeat: ActionRepeat = 1
    """The number of ticks for which each action is held."""
    skip_idle: bool = True
    """Whether the ticks in which there is nothing to decide go by without asking the policy."""
    time_limit: TimeLimit = None
    """The seconds after which an episode is truncated, however few steps it has taken."""

    @model_validator(mode="after")
    def _skipping_must_end(self) -> Self:
        if self.skip_idle and self.time_limit is None:
            raise ValueError("skip_idle needs a time_limit, since a step could otherwise last for ever")
        return self


UNPACED = PacingOptions(skip_idle=False)
"""A step is one tick."""


def pacing_of(task: Task) -> PacingOptions:
    return task.options if isinstance(task.options, PacingOptions) else UNPACED


def is_paced(task: Task) -> bool:
    """Whether a step is anything other than one tick of the task."""
    pacing = pacing_of(task)
    return pacing.action_repeat > 1 or pacing.skip_idle or pacing.time_limit is not None


def step_period(task: Task) -> float:
    """The seconds for which an action is held."""
    return task.control_period * pacing_of(task).action_repeat


def _task_to_skip_in(task: Task, pacing: PacingOptions) -> HasIdleTicks | None:
    """The task, if it has idle ticks and `pacing` skips them."""
    return task if pacing.skip_idle and isinstance(task, HasIdleTicks) else None


class Progress(Record):
    """How far one environment is in its episode and in its step."""

    ticks: int  # since the episode began
    ticks_to_hold: int  # for which the policy's last action still applies
    ended: bool


@kernel
def _count_tick(
    rows: Indices,
    tick_limit: float,
    reward_columns: Indices,
    reports: NDArray[np.float64],
    terminated: Flags,
    truncated: Flags,
    rewards: NDArray[np.float64],
    all_progress: Rows[Progress],
) -> None:
    """Count a tick of `rows`, and move its reward, its terms and its cost from `reports` to the sums in `rewards`."""
    for row in rows:
        progress = all_progress[row]
        progress.ticks += 1
        progress.ticks_to_hold -= 1
        truncated[row] |= progress.ticks >= tick_limit
        progress.ended = terminated[row] or truncated[row]
        for term, column in enumerate(reward_columns):
            rewards[row, term] += reports[row, column]
            reports[row, column] = 0.0


@kernel
def _keep_running(rows: Indices, needs_action: Flags, all_progress: Rows[Progress], actions: Floats) -> int:
    """Find the `rows` that need another tick in this step, and return their number.

    They are written to the start of `rows`. The action of a row that needs none is set to zeros.
    """
    count = 0
    for row in rows:
        progress = all_progress[row]
        if not needs_action[row]:
            progress.ticks_to_hold = 0
            for column in range(actions.shape[1]):
                actions[row, column] = 0.0
        if not progress.ended and (progress.ticks_to_hold > 0 or not needs_action[row]):
            rows[count] = row
            count += 1
    return count


@kernel
def _report_rewards(
    rows: Indices, reward_columns: Indices, rewards: NDArray[np.float64], reports: NDArray[np.float64]
) -> None:
    for row in rows:
        for term, column in enumerate(reward_columns):
            reports[row, column] = rewards[row, term]
            rewards[row, term] = 0.0


class Pacer:
    """Runs the ticks of a batch's steps. Each environment takes as many as it needs, while the others wait.

    Several threads may call it at once, for different rows. In each method, `actions` is the batch's own array, and
    `tick` advances some rows by one tick with those actions.
    """

    def __init__(self, task: Task) -> None:
        pacing = pacing_of(task)
        self._task = task
        self._repeat = pacing.action_repeat
        self._idle_task = _task_to_skip_in(task, pacing)
        self._tick_limit = float(round(pacing.time_limit / task.control_period)) if pacing.time_limit else inf
        fields = task.reports.dtype.fields
        offsets = [fields[name][1] for name in fields if name in ("reward", "cost") or name.startswith("reward_")]
        self._reward_columns = np.array(offsets) // np.dtype(np.float64).itemsize
        self._rewards = np.zeros((task.size, len(offsets)))
        self._needs_action = np.ones(task.size, np.bool_)
        self._progress = Progress.zeros(task.size)
        # Compile the kernels now, with no rows, since a robot could not wait for that in its first step.
        no_rows = np.arange(0)
        self._finish_tick(no_rows, self._outcomes())
        self.step(no_rows, np.zeros((task.size, len(task.action_layout)), np.float32), lambda _: None)

    def reset(self, rows: Indices, actions: Floats, tick: Callable[[Indices], None]) -> None:
        """Play the episodes that have just begun, until each needs an action.

        The reward of those ticks goes to the first step. So does the ending of an episode that never needs an action.
        """
        clear(rows, self._progress, self._rewards)
        self._task.reports["truncated"][rows] = False
        self._run(rows, actions, tick)

    def step(self, rows: Indices, actions: Floats, tick: Callable[[Indices], None]) -> None:
        """Take one step in each of `rows`, and leave the sums of its rewards in the task's reports."""
        self._progress["ticks_to_hold"][rows] = self._repeat
        self._run(rows, actions, tick)
        _report_rewards(rows, self._reward_columns, self._rewards, self._report_numbers())

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self._rewards, self._progress]

    def _run(self, rows: Indices, actions: Floats, tick: Callable[[Indices], None]) -> None:
        outcomes = self._outcomes()
        running = rows.copy()
        while True:
            if self._idle_task:
                self._idle_task.fill_needs_action(running, self._needs_action)
            count = _keep_running(running, self._needs_action, self._progress, actions)
            if not count:
                return
            running = running[:count]
            tick(running)
            self._finish_tick(running, outcomes)

    def _finish_tick(self, rows: Indices, outcomes: tuple[NDArray[np.float64], Flags, Flags]) -> None:
        _count_tick(rows, self._tick_limit, self._reward_columns, *outcomes, self._rewards, self._progress)

    def _outcomes(self) -> tuple[NDArray[np.float64], Flags, Flags]:
        """Views of the reports. They are not kept, because in a copy of the batch they would be views no more."""
        reports = self._task.reports
        return self._report_numbers(), reports["terminated"], reports["truncated"]

    def _report_numbers(self) -> NDArray[np.float64]:
        """The reports' memory as a table of floats. Only the rewards' columns have a meaning."""
        return np.asarray(self._task.reports).view(np.float64).reshape(self._task.size, -1)


class PacedPolicy:
    """Gives the action of every tick of one episode, and asks `policy` only when the environment would.

    This is for the loops that feed a task's `observe` themselves, such as the replay of a recording. `pacing`
    replaces the task's own.
    """

    def __init__(self, policy: Policy, task: Task, pacing: PacingOptions | None = None) -> None:
        pacing = pacing or pacing_of(task)
        self._policy = policy
        self._task = task
        self._repeat = pacing.action_repeat
        self._idle_task = _task_to_skip_in(task, pacing)
        self._needs_action = np.ones(1, np.bool_)
        self._idle_action = np.zeros((1, len(task.action_layout)), np.float32)
        self._action = self._idle_action
        self._ticks_to_hold = 0
        self._is_first = True
        self._state: Any = None

    def action(self) -> Floats:
        """The action for the task's present observation, in the shape that the task's `command` takes."""
        task = self._task
        if self._idle_task:
            self._idle_task.fill_needs_action(np.arange(1), self._needs_action)
        if not self._needs_action[0]:
            self._ticks_to_hold = 0
            return self._idle_action
        if not self._ticks_to_hold:
            observations = task.observations.shaped.copy()
            actions, self._state = act(self._policy, observations, self._state, np.array([self._is_first]))
            self._action = checked_action(actions, task.action_layout)
            self._ticks_to_hold = self._repeat
            self._is_first = False
        self._ticks_to_hold -= 1
        return self._action
