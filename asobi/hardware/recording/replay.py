"""Running a recording through the present perception code and any policy.

The robot moves as it did in the recording, whatever that policy commands.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic

import numpy as np
from typing_extensions import TypeVar

from asobi.core.policy import Policy
from asobi.envs.pacing import PacedPolicy
from asobi.envs.task import Task
from asobi.hardware.recording.file import Recording

Json = dict[str, Any]


ReplayedTaskT = TypeVar("ReplayedTaskT", bound=Task, default=Any)
SensorDataT = TypeVar("SensorDataT", default=Any)


class Replayer(ABC, Generic[ReplayedTaskT, SensorDataT]):
    """Replays the recordings of one type of robot, with a task of one environment.

    In every method, `step` is a message of the recorder's `step_type`. Its `number` is 0 at the start of an episode,
    its `time` is in seconds from then, and `answered` says whether it holds a command. `sensor_data` is what the other
    topics add to that step, such as a scan or a frame.
    """

    def __init__(self, task: ReplayedTaskT) -> None:
        self._task = task
        self._rows = np.arange(1)

    @abstractmethod
    def _read_steps(self, recording: Recording) -> Iterator[tuple[SensorDataT, Any]]:
        """Yield `sensor_data` and `step` for each step."""

    @abstractmethod
    def _begin_episode(self, step: Any) -> None:
        """Reset the task and the perception."""

    @abstractmethod
    def _observe(self, sensor_data: SensorDataT, step: Any) -> Json:
        """Run perception, have the task observe the result, and return what the game adds to the step's JSON."""

    @abstractmethod
    def _recorded_command(self, step: Any) -> tuple[Any, ...]:
        """The step's command, as `Rows.item` would give it from the task's commands."""

    @abstractmethod
    def _command_json(self, command: tuple[Any, ...]) -> Json:
        """Such a command, with a name for each value."""

    @abstractmethod
    def summary(self, steps: list[Json]) -> dict[str, str]:
        """The cells of one episode's row in the table, by heading. `steps` are what `play` gave for that episode."""

    def play(self, recording: Recording, policy: Policy | None) -> Iterator[Json]:
        """Yield what `asobi replay --json` prints for each step. Without a policy, its `command` is `None`."""
        task = self._task
        episode = -1
        paced_policy = None
        for sensor_data, step in self._read_steps(recording):
            if step.number == 0 or episode < 0:
                self._begin_episode(step)
                paced_policy = policy and PacedPolicy(policy, task)
                episode += 1
            observed = self._observe(sensor_data, step)
            command = None
            if paced_policy:
                command = self._command_json(task.command(paced_policy.action()).item(0))
            recorded = self._command_json(self._recorded_command(step)) if step.answered else None
            yield {"episode": episode, "t": step.time, **observed, "recorded": recorded, "command": command}


def command_pairs(steps: list[Json]) -> list[tuple[Json, Json]]:
    """The policy's command and the recorded one, for each step that has both."""
    return [(step["command"], step["recorded"]) for step in steps if step["command"] and step["recorded"]]
