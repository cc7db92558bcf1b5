"""Goalie's oracle. The dive's is in `asobi.train.shipped.goalie`, with the motions that it plays."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from asobi.core.records import Flags
from asobi.envs.batch import Batch
from asobi.envs.goalie.state import HOLD, LEFT, RIGHT, SQUAT
from asobi.envs.goalie.task import DecisionTask


class GoalieOracle:
    """Knows whether and where the shot will go in, and makes the move for it as soon as it is asked."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def predict(
        self,
        observation: NDArray[Any],
        state: Any = None,
        episode_start: Flags | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[np.int64], None]:
        """See `asobi.Policy`."""
        task = cast(DecisionTask, self._batch.task)
        shots = task.scenarios["shot"]
        is_kicked = self._batch.world.truth["time"] >= shots["wait"]
        is_near = np.abs(shots["crossing"]) < task.motion_table.covered_half_width
        moves = np.select([~(shots["on_goal"] & is_kicked), is_near, shots["crossing"] > 0], [HOLD, SQUAT, LEFT], RIGHT)
        is_batch = observation.ndim > len(task.observation_layout.shape)
        return (moves if is_batch else moves[0]), None
