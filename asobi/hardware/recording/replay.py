"""A recording, through today's perception and any policy. The robot moves as it did, whatever that policy says."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from asobi.core.policy import Policy, act, checked_action
from asobi.hardware.recording.file import Recording


def paired(played: list[dict[str, Any]]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """The policy's command and the recorded one, of each step that has both."""
    return [(step["command"], step["recorded"]) for step in played if step["command"] and step["recorded"]]


class Replayer(ABC):
    """Each `step` is one of the game's step messages, and its `view` is what the other messages add to it."""

    def __init__(self, task: Any) -> None:
        self._task = task
        self._rows = np.arange(1)

    @abstractmethod
    def _steps(self, recording: Recording) -> Iterator[tuple[Any, Any]]:
        """Each `view` and `step`."""

    @abstractmethod
    def _begin(self, step: Any) -> None:
        """Reset the task and the perception."""

    @abstractmethod
    def _observe(self, view: Any, step: Any) -> dict[str, Any]:
        """Have the task observe a step, and return what the game adds to its JSON."""

    @abstractmethod
    def _recorded(self, step: Any) -> Any:
        """The command, as a row of the task's would give it."""

    @abstractmethod
    def _named(self, command: Any) -> dict[str, Any]: ...

    @abstractmethod
    def summary(self, played: list[dict[str, Any]]) -> dict[str, str]:
        """An episode's cells in the table, by heading."""

    def play(self, recording: Recording, policy: Policy | None) -> Iterator[dict[str, Any]]:
        """For each step, what `asobi replay --json` prints."""
        task = self._task
        episode = -1
        for view, step in self._steps(recording):
            starts = step.number == 0 or episode < 0
            if starts:
                self._begin(step)
                state = None
                episode = episode + 1
            seen = {"episode": episode, "t": step.time, **self._observe(view, step)}
            command = None
            if policy:
                actions, state = act(policy, task.observations.flat.copy(), state, np.array([starts]))
                command = self._named(task.command(checked_action(actions, task.action_layout)).item(0))
            yield seen | {"recorded": self._named(self._recorded(step)) if step.answered else None, "command": command}
