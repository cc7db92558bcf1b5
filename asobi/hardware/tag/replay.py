"""A recording, through today's perception and any policy. The robot moves as it did, whatever that policy says."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from asobi.core.errors import AsobiError
from asobi.core.policy import Policy, act
from asobi.core.records import Floats
from asobi.core.streams import Key
from asobi.envs.tag.onboard import Onboard
from asobi.envs.tag.records import blank_senses
from asobi.envs.tag.task import TagTask
from asobi.hardware.recording import Recording
from asobi.hardware.tag.recording import read_steps


def replay(recording: Recording, task: TagTask, policy: Policy | None) -> Iterator[dict[str, Any]]:
    """For each step, what `asobi replay --json` prints."""
    rows, senses, episode = np.arange(1), blank_senses(1, task.beams), -1
    for step in read_steps(recording):
        starts = step.number == 0 or episode < 0
        if starts:
            task.reset(rows, Key.zeros(1))
            onboard, state, episode = Onboard(task.rig, task.robots_field), None, episode + 1
        onboard.sense(step.raw, senses.records[0], senses.ranges[0])
        task.observe(rows, senses)
        command = None
        if policy:
            actions, state = act(policy, task.observations.flat.copy(), state, np.array([starts]))
            command = task.command(_checked(actions, task)).item(0)
        yield {
            "episode": episode,
            "t": step.raw.time,
            "people": [{"x": person.real, "y": person.imag} for person in onboard.people],
            "touched": onboard.touched,
            "recorded": _named(step.command),
            "command": _named(command),
        }


def _checked(actions: Any, task: TagTask) -> Floats:
    given = np.ascontiguousarray(actions, np.float32)
    if given.shape != (1, len(task.action_layout)) or not np.isfinite(given).all():
        raise AsobiError(f"an action must be {len(task.action_layout)} finite numbers, not {actions}")
    return given


def _named(command: tuple[float, ...] | None) -> dict[str, float] | None:
    return {"speed": command[0], "turn_rate": command[1]} if command else None
