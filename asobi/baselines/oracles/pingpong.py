"""Ping-pong's oracle."""

from typing import Any, cast

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from asobi.baselines.pingpong import Planner
from asobi.core.layout import Buffer
from asobi.core.records import Flags, Floats
from asobi.envs.batch import Batch
from asobi.envs.pingpong.task import ReturnTask
from asobi.physics.table_tennis.ball import NOMINAL_MATERIALS, Materials


class PingPongOracle:
    """The planner, with the ball's true position, velocity, spin and drag in place of the filter's estimates."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._planner = Planner(cast(ReturnTask, batch.task), {})

    def predict(
        self, observation: Floats, state: Any = None, episode_start: Flags | None = None, deterministic: bool = True
    ) -> tuple[NDArray[Any], Any]:
        """See `asobi.Policy`."""
        task = cast(ReturnTask, self._batch.task)
        truth = self._batch.world.truth
        informed = Buffer(task.observation_layout, np.array(observation, np.float32, ndmin=2))
        ball = informed.records["ball"]
        for name in ("position", "velocity", "spin"):
            ball[name] = structured_to_unstructured(truth["ball"][name])
        ball["bounces"] = truth["bounces"]
        ball["drag"] = task.scenarios["materials"][:, Materials._fields.index("drag")] / NOMINAL_MATERIALS.drag
        return self._planner.predict(informed.flat.reshape(observation.shape))
