"""The split between a game's rules and the world that it is played in. These interfaces are provisional.

    action ─► task.command ─► world.step ─┬─► sensed ─► task.observe ─► observation
                                          └─► truth  ─► task.score   ─► report

Both hold a whole batch, and exchange records. `rows` picks the environments of the batch that a call is about.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from asobi.core.layout import Buffer, Layout
from asobi.core.options import Keywords
from asobi.core.random_streams import Key
from asobi.core.records import Floats, Indices, Record, Rows

Image = NDArray[np.uint8]


class Outcome(Record):
    """The start of every report. A game adds its metrics, then its `reward_…` terms, and `info` gets them all."""

    reward: float
    terminated: bool
    truncated: bool  # the scenario has run out; the registration's time limit is not the task's business


OUTCOME_FIELDS = len(Outcome.hints())


@dataclass(frozen=True)
class Intake:
    """What became of the rows of a user's file."""

    read: int
    left_out: int
    reason: str


class Task(Protocol):
    """A game's rules. It owns no simulator, device or clock.

    One that plays only some of a file also has `intake`: an `Intake` by the option's name, which results then state.
    """

    observation_layout: Layout
    action_layout: Layout
    observations: Buffer
    reports: Rows[Any]
    sparse_metrics: tuple[str, ...]
    """The metrics that are NaN, and left out of `info`, until they have a value."""
    control_period: float

    def __init__(self, size: int, options: Mapping[str, Any]) -> None: ...

    @property
    def options(self) -> Keywords: ...

    @property
    def limits(self) -> dict[str, float]:
        """The robot's nominal limits, which give an action its meaning."""
        ...

    def reset(self, rows: Indices, keys: Rows[Key]) -> Any:
        """Draw new episodes, and return the scenarios."""

    def command(self, actions: Floats) -> Any:
        """Turn actions into commands within the robot's and the game's limits."""

    def observe(self, rows: Indices, sensed: Any) -> None:
        """Fill `observations`, from what the robot sensed and nothing else."""

    def score(self, truth: Any) -> None:
        """Fill `reports`."""

    def draw(self, row: int, truth: Any) -> Image:
        """An RGB diagram of one environment, for a world that has no picture of its own."""
        ...


class World(Protocol):
    """Carries out commands, and reports what the robot `sensed` and what was the `truth`."""

    sensed: Any
    truth: Any
    conditions: Mapping[str, Any] = {}
    """Those of its own options that a result must state."""
    unmeasured: Collection[str] = ()
    """The metrics and reward terms that it has no truth for. They are left out of `info`, the reward and any result."""
    keywords: ClassVar[tuple[str, ...]] = ()
    """The options that are this world's own, and not the task's."""
    best_batch: ClassVar[int] = 1024
    """How many episodes to play at once. A finished one is stepped until all are, which a slow world cannot afford."""

    def __init__(self, task: Any, **keywords: Any) -> None: ...
    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Any) -> None: ...
    def step(self, commands: Any) -> None: ...
    def scored(self, actions: Floats) -> None:
        """The task's reports are now those of the last step, which these actions led to."""
        return

    def finish(self) -> None:
        """Every episode of the batch is over. Until a reset, a step must be harmless."""
        return

    def draw(self, row: int) -> Image: ...
    def close(self) -> None:
        """Release any engine or device."""
        return
